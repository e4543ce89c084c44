"""`Peer`: one service's part in sagas that have no coordinator."""

import asyncio
import contextlib
import logging
from collections.abc import Iterable, Mapping
from typing import Any

from sagafsm.choreography import copies, events, ledger
from sagafsm.choreography.bus import Bus, bus_for
from sagafsm.choreography.directory import Directory
from sagafsm.choreography.events import Forwarded, Part, Progress
from sagafsm.choreography.mail import Incoming, Outbox
from sagafsm.choreography.relay import PeerBench, PeerPump
from sagafsm.core.handover import peers
from sagafsm.definition import Definition, Duration
from sagafsm.dsl.saga import Saga, definition_of
from sagafsm.errors import DefinitionError
from sagafsm.runtime.pump import Pump
from sagafsm.runtime.reporting import Listener, Reporter
from sagafsm.runtime.runner import Runner
from sagafsm.stores import Store, StoreAddress
from sagafsm.stores.protocol import Effects, SagaKey
from sagafsm.stores.sql.session import Session
from sagafsm.validation import check, refuse_errors, runnable
from sagafsm.validation.findings import finding, listed
from sagafsm.validation.handlers import handler_flaws

log = logging.getLogger("sagafsm.peer")
_LAST_EVENTS_SECONDS = 3.0


class Peer(Runner):
    """A `Runner` for the one participant `name`, with a store that is its alone.

    It has an instance only while its own steps or compensations are next. A service that only
    starts sagas is a peer too, with None for its `handlers`.
    """

    def __init__(
        self,
        sagas: Iterable[type[Saga[Any]]],
        name: str,
        handlers: object,
        bus: Bus | str,
        store: StoreAddress | Store,
        on_event: Listener | Iterable[Listener] | None = None,
        *,
        concurrency: int = 256,
        drain: Duration = 5.0,
        lease: Duration = 10.0,
    ) -> None:
        self.name, self._bus = name, bus_for(bus)
        super().__init__(
            sagas,
            {name: handlers},
            store,
            on_event,
            concurrency=concurrency,
            drain=drain,
            lease=lease,
        )

    def _runnable(
        self, sagas: Iterable[object], participants: Mapping[str, object]
    ) -> dict[SagaKey, Definition]:
        definitions = [definition_of(saga) for saga in sagas]
        refuse_errors(
            found
            for each in definitions
            for found in (
                *check(each, choreography=True),
                *(finding(each, flaw) for flaw in handler_flaws(each, participants, self.name)),
            )
        )
        known = [name for each in definitions for name in peers(each)]
        if self.name not in known and participants[self.name] is not None:
            raise DefinitionError(
                f"No step goes to '{self.name}'; the participants are {listed(known)}. "
                "For a peer that only starts sagas, pass None as its handlers."
            )
        return runnable(definitions)

    def _prepare(self, store: Store) -> None:
        self._sql = ledger.dedicate(store, f"peer '{self.name}'")
        self._directory = Directory(self.name, self._sql, self._definitions)
        super()._prepare(store)

    def _new_pump(self, runner: str, store: Store, reporter: Reporter) -> Pump:
        bench = PeerBench(runner, self._transports, store.now, self._telemetry)
        bench.name, bench.reach = self.name, (self.name,)
        bench.directory, bench.leaving = self._directory, {}
        pump = PeerPump(runner, store, self._lanes, self._lease, reporter, bench)
        self._outbox = Outbox(self._sql)
        pump.published = self._outbox.wake
        return pump

    async def _before_work(self, stack: contextlib.AsyncExitStack, pump: Pump) -> None:
        def committed() -> None:
            pump.poll_soon()
            self._outbox.wake()

        incoming = Incoming(self._sql, self._take, committed)
        stack.push_async_callback(incoming.close)
        sagas = dict.fromkeys(name for name, _ in self._definitions)
        mailboxes = [events.mailbox_of(self.name, saga) for saga in sagas]
        line = await self._bus.join(mailboxes, incoming.receive)
        stack.push_async_callback(line.close)
        stack.push_async_callback(
            self._stop_publishing, asyncio.create_task(self._outbox.run(line))
        )

    def _take(self, session: Session, effects: Effects, event: Progress | Part | Forwarded) -> None:
        if isinstance(event, Progress):
            copies.mirror(session, effects, self.name, event)
            return
        own = ledger.Ledger(session, effects, self.name, self._directory)
        if isinstance(event, Part):
            own.take_over(event)
        else:
            own.take_answer(event, self._sql.now())

    async def _stop_publishing(self, publishing: "asyncio.Task[None]") -> None:
        self._outbox.is_closing = True
        self._outbox.wake()
        try:
            await asyncio.wait_for(publishing, _LAST_EVENTS_SECONDS)
        except TimeoutError:
            log.warning("Some events stay in the outbox until this peer runs again.")
