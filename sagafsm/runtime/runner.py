"""`Runner`: runs sagas durably, inside your own event loop."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Iterable, Mapping
from typing import Any, Self, TypeVar, cast

from sagafsm import telemetry
from sagafsm.client import arguments, damage, locks
from sagafsm.client.asynchronous import AsyncMethods
from sagafsm.client.blocking import SIGNAL_TTL, Client, Receipt
from sagafsm.client.masking import refuse_plaintext
from sagafsm.client.typed import Read, require_saga
from sagafsm.core.events import WAKE
from sagafsm.core.records import ENDED
from sagafsm.definition import Duration, seconds
from sagafsm.definition.inputs import input_text
from sagafsm.dsl.options import is_count, is_duration
from sagafsm.dsl.parts import TransitionName
from sagafsm.dsl.saga import Saga, definition_of
from sagafsm.errors import BadData, DefinitionError, SagaError
from sagafsm.runtime.advancing import Advancer
from sagafsm.runtime.callers import Sent
from sagafsm.runtime.health import Health
from sagafsm.runtime.inbox import RunnersInbox, RunnersInboxWithProgress
from sagafsm.runtime.inflight import ActiveInstance, SagaQuota
from sagafsm.runtime.lifetime import Lifetime
from sagafsm.runtime.loop import LAST_COMMIT_SECONDS, STOPPED, StoreLoop
from sagafsm.runtime.participants import routes_to, transports_of
from sagafsm.runtime.policy import Policy
from sagafsm.runtime.reporting import Listener, Reporter
from sagafsm.runtime.resources import Participants, enter_participants
from sagafsm.runtime.retention import Retention, retained_seconds
from sagafsm.runtime.stopping import StopRequests
from sagafsm.storage import rows
from sagafsm.storage.keyed import KeyedStore
from sagafsm.storage.keyring import Keys
from sagafsm.stores import Store, StoreAddress
from sagafsm.stores.clocks import Clock, following
from sagafsm.stores.progress import KeepsProgress
from sagafsm.stores.protocol import Row
from sagafsm.support.threads import in_thread
from sagafsm.transports.bus import trouble_of
from sagafsm.validation import runnable
from sagafsm.validation.handlers import is_given_by_a_function
from sagafsm.views import Instance

Data = TypeVar("Data")

DEFAULT_CONCURRENCY = 256
DEFAULT_DRAIN = 5.0
DEFAULT_LEASE = 10.0

_VERDICT_SECONDS = 10.0
"""How long a runner's own requests wait for their verdicts, unless `wait=` says otherwise."""


class Runner(AsyncMethods):
    """Use it with `async with`. It takes up the store's unfinished work by itself.

    `participants` is a mapping, a function that gives one, or a context manager function that
    yields one, sync or async. The runner enters that at its start, and leaves it after the drain.

    `concurrency` bounds the calls in flight for each saga. On leaving the block, those get
    `drain` seconds to finish. A runner that dies loses its instances after `lease` seconds.
    With `retain`, it purges the families that were completed or compensated that long ago.
    `encryption_keys`, `allow_plaintext` and `clock` are as for `Client`.
    `policy` is how `Peer` makes a runner a peer; programs leave it out.
    """

    def __init__(
        self,
        sagas: Iterable[type[Saga[Any]]],
        participants: Participants,
        store: StoreAddress | Store,
        on_event: Listener | Iterable[Listener] | None = None,
        *,
        concurrency: int = DEFAULT_CONCURRENCY,
        drain: Duration = DEFAULT_DRAIN,
        lease: Duration = DEFAULT_LEASE,
        retain: Duration | None = None,
        encryption_keys: Keys | None = None,
        allow_plaintext: bool = False,
        clock: Clock | None = None,
        policy: Policy | None = None,
    ) -> None:
        super().__init__()
        if not (is_count(concurrency) and is_duration(drain) and is_duration(lease, zero=False)):
            raise SagaError("concurrency= and lease= must be above 0, and drain= at least 0.")
        self._policy = policy or Policy()
        self._sagas: list[object] = [sagas] if isinstance(sagas, type) else list(sagas)
        self._participants = participants
        if is_given_by_a_function(participants):
            runnable(self._sagas)  # The handlers are checked at the start.
        else:
            self._take(cast(Mapping[str, object], participants))
        self._new_client = functools.partial(
            Client,
            store,
            encryption_keys=encryption_keys,
            allow_plaintext=allow_plaintext,
            clock=clock,
        )
        self._allow_plaintext, self._clock = allow_plaintext, clock
        self._on_event, self._concurrency = on_event, concurrency
        self._drain, self._lease = seconds(drain), seconds(lease)
        self._retained = retained_seconds(retain)
        self._client: Client | None = None
        self._store_loop: StoreLoop | None = None
        self._has_run = False
        self._lifetime = Lifetime("runner")

    def _take(self, participants: Mapping[str, object]) -> None:
        """Check the sagas against the participants, and choose the transports."""
        self._definitions = self._policy.checked_definitions(self._sagas, participants)
        used = {spec.at for each in self._definitions.values() for spec in each.commands()}
        self._routes = routes_to(
            {name: source for name, source in participants.items() if name in used}
        )

    @property
    def client(self) -> Client:  # type: ignore[override]
        if self._client is None:
            raise self._not_running()
        return self._client

    def _not_running(self) -> SagaError:
        return SagaError(STOPPED if self._has_run else "Use the runner inside `async with`.")

    @property
    def store_loop(self) -> StoreLoop:
        if self._store_loop is None or self._store_loop.task.done():
            raise self._not_running()
        return self._store_loop

    async def __aenter__(self) -> Self:
        await self._lifetime.begin(self._open)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._lifetime.end()

    async def _open(self, stack: contextlib.AsyncExitStack) -> None:
        """Start each part, and leave its closing on `stack`, which closes them in reverse."""
        if is_given_by_a_function(self._participants):
            self._take(await enter_participants(stack, self._participants))
        client = self._client = await in_thread(self._new_client)
        client.know(self._definitions)
        stack.push_async_callback(self._close_client, client)
        for definition in self._definitions.values():
            locks.require_support(client.store, definition)
        if not self._allow_plaintext:
            for definition in self._definitions.values():
                refuse_plaintext(definition, client.store)
        retention = Retention(client.store, self._retained) if self._retained else None
        await in_thread(self._policy.prepare, client.store, self._definitions)
        store_loop = self._new_store_loop(stack, client.store)
        if self._clock:
            store = following(client.store, self._clock)
            self._advancer = Advancer(
                self._clock, store, self._definitions, store_loop.come_to_rest
            )
        await store_loop.take_lease()
        await self._policy.open(stack, store_loop.schedule.poll_soon)
        client.patience = _VERDICT_SECONDS

        # Transports may deliver as soon as they are open, but are sent nothing until all are.
        store_loop.active.is_paused = True
        store_loop.start()
        self._store_loop = store_loop
        stack.push_async_callback(store_loop.stop)
        inbox = (
            RunnersInboxWithProgress if isinstance(client.store, KeepsProgress) else RunnersInbox
        )
        for transport in transports_of(self._routes):
            await transport.open(inbox(lambda: self.store_loop, client.store))
            stack.push_async_callback(transport.close)
        self._has_drained = False
        stack.push_async_callback(self.drain_calls, store_loop)
        store_loop.active.is_paused = False
        store_loop.schedule.poll_soon()
        if retention:
            await stack.enter_async_context(retention.running())

    def _new_store_loop(self, stack: contextlib.AsyncExitStack, store: KeyedStore) -> StoreLoop:
        self._telemetry = telemetry.for_runner(store)
        if self._telemetry:
            stack.callback(self._telemetry.close)
        reporter = Reporter(self._on_event, self._telemetry)
        stack.push_async_callback(reporter.close)
        return StoreLoop(
            store,
            {key: SagaQuota(each, self._concurrency) for key, each in self._definitions.items()},
            self._routes,
            lease_seconds=self._lease,
            reporter=reporter,
            policy=self._policy,
            telemetry=self._telemetry,
        )

    async def drain_calls(self, store_loop: StoreLoop) -> None:
        """Drain once, whether `serve`, a `BlockingRunner` or the end of the block asks first."""
        if not self._has_drained:
            self._has_drained = self._lifetime.is_draining = True
            await store_loop.active.drain(self._drain)

    async def _close_client(self, client: Client) -> None:
        self._client, self._store_loop, self._has_run = None, None, True
        await asyncio.wait([in_thread(client.close)], timeout=LAST_COMMIT_SECONDS)

    async def start(
        self,
        saga: type[Saga[Data]],
        data: Data | Mapping[str, Any],
        id: str | None = None,
        *,
        connection: object = None,
    ) -> Instance[Data]:
        """Start a saga and return once that is committed. The same id and input is harmless."""
        quota = self._quota(saga)
        if connection is not None:
            return await self._store_start(saga, data, id, connection=connection)
        try:
            instance = self._begin(quota, data, id)
        except BadData as error:
            return self.client.view(await self._earlier_start(quota, data, id, error))
        row = await self._started(instance, data)
        if quota.definition.lock:
            async with self._threads:
                return await in_thread(self.client.view_of_start, row)
        return self.client.view(row)

    async def run(
        self, saga: type[Saga[Data]], data: Data | Mapping[str, Any], id: str | None = None
    ) -> Instance[Data]:
        """Start a saga, and wait until it has ended or is stuck."""
        quota = self._quota(saga)
        try:
            instance = self._begin(quota, data, id)
        except BadData as error:
            return await self.wait((await self._earlier_start(quota, data, id, error)).id)
        waiters, client, id = self.store_loop.waiters, self.client, instance.machine.id
        settled = waiters.add(id)
        try:
            row = await self._started(instance, data)
            if row.status not in ENDED:
                row = await settled
                # Meanwhile the id can pass to another instance: by a purge, or from another peer.
                rows.require_same_start(row, quota.definition, instance.machine.input, data)
            return client.view(row)
        finally:
            waiters.remove(id, settled)

    async def wait(
        self, id: str, timeout: Duration | None = None, *, saga: type[Saga[Read]] | None = None
    ) -> Instance[Read]:
        """The instance, once it has ended or is stuck. Raises `TimeoutError`."""
        store_loop, client = self.store_loop, self.client
        waiters = store_loop.waiters
        settled = waiters.add(arguments.instance_id(id))
        try:
            waiters.watch(id)
            row = await store_loop.callers.row(id)
            if row and row.status in ENDED:
                return client.view(row, saga)
            if row and row.status != "stuck" and damage.needs_no_check(client.store, row):
                require_saga(row, saga)
            elif instance := await self._settled(id, saga):
                return instance
            async with asyncio.timeout(None if timeout is None else seconds(timeout)):
                return client.view(await settled, saga)
        except TimeoutError:
            raise TimeoutError(f"Instance '{id}' has not ended within the timeout.") from None
        finally:
            waiters.remove(id, settled)

    async def signal(
        self,
        id: str,
        name: TransitionName,
        payload: object = None,
        signal_id: str | None = None,
        *,
        ttl: Duration = SIGNAL_TTL,
        by: str | None = None,
        connection: object = None,
        wait: Duration | None = None,
    ) -> Receipt:
        """Send a signal, as `Client.signal` does. Those of many tasks share one transaction."""
        client, store_loop = self.client, self._store_loop
        if connection is None and store_loop:
            post_for = functools.partial(
                arguments.post_of_signal, client.store, id, name, payload, signal_id, ttl, by
            )
            if sent := await store_loop.callers.signal(arguments.instance_id(id), post_for):
                wait = client.patience if wait is None else wait
                return await self._judged(sent, store_loop, wait)
        return await super().signal(
            id, name, payload, signal_id, ttl=ttl, by=by, connection=connection, wait=wait
        )

    async def _judged(self, sent: Sent, store_loop: StoreLoop, wait: Duration) -> Receipt:
        """Wait for this runner's verdict on a signal and then, in the store, for another's."""
        receipt, patience = sent.receipt, seconds(wait)
        if not (patience and sent.has_instance and receipt.status == "pending"):
            return receipt
        until = time.monotonic() + patience
        receipt = await store_loop.callers.verdict(receipt, patience)
        if receipt.status == "pending" and self._client:
            receipt = await self.verdict(receipt, max(0.0, until - time.monotonic()))
        return receipt

    async def serve(self, *, signals: bool = False) -> None:
        """Run until cancelled. It raises if the runner dies.

        With `signals`, SIGTERM or Ctrl-C drains the runner, and this then returns. A second
        signal cuts the drain short. The program's own signal handlers are put back afterwards.
        """
        if signals:
            stops = StopRequests()
            with stops.from_signals():
                await self.serve_until(stops)
            return
        if self._store_loop is None:
            raise self._not_running()
        task = self._store_loop.task
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()
        if not self._lifetime.was_asked_to_end:
            raise SagaError(STOPPED)

    async def serve_until(self, stops: StopRequests) -> None:
        """`serve(signals=True)`, for a caller that takes the signals on another thread."""
        store_loop = self._store_loop
        if store_loop is None:
            raise self._not_running()

        async def serve_and_drain() -> None:
            try:
                await self.serve()
            except asyncio.CancelledError:
                await self.drain_calls(store_loop)
                raise

        await stops.cancelling(serve_and_drain())

    def health(self) -> Health:
        """Whether it is live and ready, and why not. It never waits, and any thread may ask."""
        store_loop = self._store_loop
        if store_loop is None:
            return self._lifetime.health()
        if store_loop.task.done() and not self._lifetime.was_asked_to_end:
            return Health(False, False, ("The runner has stopped; see the log.",))
        parts = store_loop, self._policy, *transports_of(self._routes)
        return self._lifetime.health(map(trouble_of, parts))

    async def advance(self, duration: Duration = 0) -> None:
        """Move the virtual clock, and fire what falls due on the way, in order.

        It returns when nothing is left to do, so without a duration it only waits for that.
        """
        if self._clock is None:
            raise SagaError(
                "advance needs Runner(..., clock=VirtualClock()), from sagafsm.testing."
            )
        if not is_duration(duration):
            raise BadData(f"advance takes seconds or a timedelta, at least 0, not {duration!r}.")
        if self._store_loop is None:
            raise self._not_running()
        await self._advancer.advance(seconds(duration))

    def _quota(self, saga: object) -> SagaQuota:
        definition = definition_of(saga)
        quota = self.store_loop.quotas.get((definition.name, definition.version))
        if quota is None or quota.definition is not definition:
            raise DefinitionError(
                f"This runner does not have saga '{definition.name}' version "
                f"{definition.version}; add it to the runner's sagas."
            )
        return quota

    def _begin(self, quota: SagaQuota, data: object, id: str | None) -> ActiveInstance:
        """Make a new instance in memory. Its first calls share the commit that stores it."""
        active, definition, now = self.store_loop.active, quota.definition, self.client.store.now()
        machine = rows.new_machine(definition, input_text(definition, data), id, now)
        if self._telemetry:
            telemetry.begin_saga(definition, machine)
        instance = ActiveInstance(quota, machine, revision=0)
        active.mark_changed(instance).started = asyncio.get_running_loop().create_future()
        if ticket := rows.first_ticket(machine):
            active.mark_changed(instance).ensure_effects().tickets.append(ticket)
        # It waits for a poll if there is no room, or if signals may have been stored ahead of it.
        if quota.busy >= quota.capacity or quota.has_backlog or definition.takes_signals:
            instance.due = now
        else:
            active.add(instance)
            active.apply(instance, WAKE)
        return instance

    async def _earlier_start(
        self, quota: SagaQuota, data: object, id: str | None, refusal: BadData
    ) -> Row:
        """The instance that a start with invalid input repeats. Otherwise the refusal stands."""
        async with self._threads:
            row = await in_thread(rows.earlier_start, self.client.store, quota.definition, data, id)
        if row is None:
            raise refusal
        return row

    async def _started(self, instance: ActiveInstance, data: object) -> Row:
        """Wait for a new instance's commit. If its id is taken, return the same start's row."""
        definition, machine = instance.quota.definition, instance.machine
        if instance.unsaved is None or instance.unsaved.started is None:
            raise SagaError(f"Saga '{definition.name}' could not start; see the log.")
        row = await instance.unsaved.started
        if row is None:
            async with self._threads:
                row = await in_thread(self.client.row, machine.id)
            rows.require_same_start(row, definition, machine.input, data)
        return row
