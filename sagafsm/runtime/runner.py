"""`Runner`: runs sagas durably, inside your own event loop."""

import asyncio
import contextlib
import logging
import os
from collections.abc import Iterable, Mapping
from typing import Any, Self, TypeVar

from sagafsm import telemetry
from sagafsm.client.asynchronous import AsyncMethods
from sagafsm.client.blocking import Client
from sagafsm.core import keys
from sagafsm.core.events import WAKE, Answer
from sagafsm.core.records import ENDED
from sagafsm.definition import Definition, Duration, seconds
from sagafsm.definition.inputs import input_text
from sagafsm.dsl.options import is_count, is_duration
from sagafsm.dsl.saga import Saga, definition_of
from sagafsm.errors import DefinitionError, SagaError, StoreError
from sagafsm.messages import Reply
from sagafsm.runtime import versions
from sagafsm.runtime.dispatcher import storable
from sagafsm.runtime.holding import Held, Lane
from sagafsm.runtime.participants import transports_for
from sagafsm.runtime.pump import STOPPED, Pump
from sagafsm.runtime.reporting import Listener, Reporter
from sagafsm.runtime.workbench import NOBODY, Workbench
from sagafsm.storage import rows
from sagafsm.stores import Store, StoreAddress
from sagafsm.stores.protocol import Row, SagaKey
from sagafsm.support.threads import in_thread
from sagafsm.validation import runnable
from sagafsm.views import Instance

log = logging.getLogger("sagafsm.runner")
Data = TypeVar("Data")

_VERDICT_SECONDS = 10.0
_LAST_COMMIT_SECONDS = 5.0


class Runner(AsyncMethods):
    """Use it with `async with`. It takes up the store's unfinished work by itself.

    `concurrency` bounds the calls in flight for each saga. On leaving the block, those get
    `drain` seconds to finish. A runner that dies loses its instances after `lease` seconds.
    """

    def __init__(
        self,
        sagas: Iterable[type[Saga[Any]]],
        participants: Mapping[str, object],
        store: StoreAddress | Store,
        on_event: Listener | Iterable[Listener] | None = None,
        *,
        concurrency: int = 256,
        drain: Duration = 5.0,
        lease: Duration = 10.0,
    ) -> None:
        super().__init__()
        if not (is_count(concurrency) and is_duration(drain) and is_duration(lease, zero=False)):
            raise SagaError("concurrency= and lease= must be above 0, and drain= at least 0.")
        self._definitions = self._runnable(
            [sagas] if isinstance(sagas, type) else sagas, participants
        )
        used = {rules.at for each in self._definitions.values() for rules in each.commands()}
        self._transports = transports_for({n: p for n, p in participants.items() if n in used})
        self._address, self._on_event, self._concurrency = store, on_event, concurrency
        self._drain, self._lease = seconds(drain), seconds(lease)
        self._client: Client | None = None
        self._pump: Pump | None = None
        self._is_used = False

    def _runnable(
        self, sagas: Iterable[object], participants: Mapping[str, object]
    ) -> dict[SagaKey, Definition]:
        return runnable(sagas, participants)

    @property
    def client(self) -> Client:  # type: ignore[override]
        if self._client is None:
            raise self._not_running()
        return self._client

    def _not_running(self) -> SagaError:
        return SagaError(STOPPED if self._is_used else "Use the runner inside `async with`.")

    @property
    def pump(self) -> Pump:
        if self._pump is None or self._pumping.done():
            raise self._not_running()
        return self._pump

    async def __aenter__(self) -> Self:
        if self._client:
            raise SagaError("This runner is running already.")
        async with contextlib.AsyncExitStack() as stack:
            await self._open(stack)
            self._closing = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._closing.aclose()

    async def _open(self, stack: contextlib.AsyncExitStack) -> None:
        loop, runner = asyncio.get_running_loop(), os.urandom(6).hex()
        client = self._client = await in_thread(Client, self._address, self._definitions.values())
        stack.push_async_callback(self._close_client, client)
        store = client.store
        await in_thread(self._prepare, store)
        await in_thread(lambda: store.heartbeat(runner, self._lease, reap=True))
        self._telemetry = telemetry.for_runner(store)
        if self._telemetry:
            stack.callback(self._telemetry.close)
        reporter = Reporter(self._on_event, self._telemetry)
        stack.push_async_callback(reporter.close)
        self._lanes = {
            key: Lane(each, self._concurrency) for key, each in self._definitions.items()
        }
        pump = self._pump = self._new_pump(runner, store, reporter)
        await pump.heartbeat()
        await self._before_work(stack, pump)

        def nudge() -> None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(pump.poll_soon)

        client.patience, client.posted = _VERDICT_SECONDS, nudge
        # Transports may deliver as soon as they are open, but are sent nothing until all are.
        reach, pump.bench.reach = pump.bench.reach, NOBODY
        self._pumping = loop.create_task(pump.run(), name="sagafsm")
        stack.push_async_callback(self._stop_pump, runner, store)
        for transport in {id(each): each for each in self._transports.values()}.values():
            await transport.open(_Inbox(self, store))
            stack.push_async_callback(transport.close)
        stack.push_async_callback(self._drain_calls, pump.bench)
        pump.bench.reach = reach
        pump.poll_soon()

    def _prepare(self, store: Store) -> None:
        versions.register(store, self._definitions)

    def _new_pump(self, runner: str, store: Store, reporter: Reporter) -> Pump:
        bench = Workbench(runner, self._transports, store.now, self._telemetry)
        return Pump(runner, store, self._lanes, self._lease, reporter, bench)

    async def _before_work(self, stack: contextlib.AsyncExitStack, pump: Pump) -> None:
        """For a subclass. What it puts on the stack closes after the last commit."""

    async def _drain_calls(self, bench: Workbench) -> None:
        try:
            bench.interrupt(dispatched_too=False)
            await bench.dispatcher.drain(self._drain)
        finally:
            bench.interrupt(dispatched_too=True)
            await bench.dispatcher.close()

    async def _stop_pump(self, runner: str, store: Store) -> None:
        assert self._pump is not None
        self._pump.is_closing = True
        self._pump.wake()
        try:
            await asyncio.wait_for(self._pumping, _LAST_COMMIT_SECONDS)
            await in_thread(store.release, runner, (), store.now())
            await in_thread(lambda: store.heartbeat(runner, -1, reap=False))
        except (TimeoutError, StoreError):
            log.error("The store is unavailable, so the next runner will repeat the last calls.")

    async def _close_client(self, client: Client) -> None:
        self._client, self._pump, self._is_used = None, None, True
        await asyncio.wait([in_thread(client.close)], timeout=_LAST_COMMIT_SECONDS)

    async def start(
        self,
        saga: type[Saga[Data]],
        data: Data | Mapping[str, Any],
        id: str | None = None,
        *,
        connection: object = None,
    ) -> Instance[Data]:
        """Start a saga and return once that is committed. The same id and input is harmless."""
        lane = self._lane(saga)
        if connection is not None:
            return await self._store_start(saga, data, id, connection=connection)
        return self.client.view(await self._started(self._begin(lane, data, id)))

    async def run(
        self, saga: type[Saga[Data]], data: Data | Mapping[str, Any], id: str | None = None
    ) -> Instance[Data]:
        """Start a saga, and wait until it has ended or is stuck."""
        held = self._begin(self._lane(saga), data, id)
        waiters, client, id = self.pump.waiters, self.client, held.machine.id
        settled = waiters.add(id)
        try:
            row = await self._started(held)
            if row.status not in ENDED:
                row = await settled
                # Meanwhile the id can pass to another instance: by a purge, or from another peer.
                rows.require_same_start(row, held.lane.definition, held.machine.values[0])
            return client.view(row)
        finally:
            waiters.remove(id, settled)

    async def wait(self, id: str, timeout: Duration | None = None) -> Instance[Any]:
        """The instance, once it has ended or is stuck. Raises `TimeoutError`."""
        waiters, client = self.pump.waiters, self.client
        settled = waiters.add(id)
        try:
            if instance := await self._settled(id):
                return instance
            async with asyncio.timeout(None if timeout is None else seconds(timeout)):
                return client.view(await settled)
        except TimeoutError:
            raise TimeoutError(f"Instance '{id}' has not ended within the timeout.") from None
        finally:
            waiters.remove(id, settled)

    async def serve(self) -> None:
        """Run until cancelled."""
        if self._pump is None:
            raise self._not_running()
        await asyncio.shield(self._pumping)

    def _lane(self, saga: object) -> Lane:
        definition = definition_of(saga)
        lane = self.pump.lanes.get((definition.name, definition.version))
        if lane is None or lane.definition is not definition:
            raise DefinitionError(
                f"This runner does not have saga '{definition.name}' version "
                f"{definition.version}; add it to the runner's sagas."
            )
        return lane

    def _begin(self, lane: Lane, data: object, id: str | None) -> Held:
        pump, definition, now = self.pump, lane.definition, self.client.store.now()
        machine = rows.new_machine(definition, input_text(definition, data), id, now)
        if self._telemetry:
            telemetry.begin_saga(definition, machine)
        held, bench = Held(lane, machine, 0), pump.bench
        bench.touch(held).started = asyncio.get_running_loop().create_future()
        # Through the store if there is no room, or if signals may have come ahead of it.
        if lane.held >= lane.capacity or lane.has_backlog or definition.takes_signals:
            held.due = now
        else:
            bench.hold(held)
            bench.apply(held, WAKE, bench.reach)
        return held

    async def _started(self, held: Held) -> Row:
        if held.unsaved is None or held.unsaved.started is None:
            raise SagaError(f"Saga '{held.lane.definition.name}' could not start; see the log.")
        row: Row | None = await held.unsaved.started
        if row is None:
            async with self.threads:
                row = await in_thread(self.client.row, held.machine.id)
            rows.require_same_start(row, held.lane.definition, held.machine.values[0])
        return row


class _Inbox:
    def __init__(self, runner: Runner, store: Store) -> None:
        self._runner, self._store = runner, store
        self.application = store.identity

    async def deliver(self, reply: Reply) -> None:
        bench, saved = self._runner.pump.bench, asyncio.get_running_loop().create_future()
        answer = Answer(reply.key, reply.attempt, storable(reply.outcome))
        if (parts := keys.split_key(reply.key)) is None:
            await self.set_aside("no instance has a call with this key", rows.text(answer).encode())
        else:
            bench.answer(answer, parts[0], saved)
            await saved

    async def set_aside(self, reason: str, body: bytes) -> None:
        pump, saved = self._runner.pump, asyncio.get_running_loop().create_future()
        pump.dead_letters.append((rows.undecodable(reason, body, self._store.now()), saved))
        pump.wake()
        await saved
