"""Between the bus and a store: commit, then acknowledge; and commit, then publish."""

import asyncio
import contextlib
import logging
from collections.abc import Callable

from sagafsm import limits
from sagafsm.choreography import events
from sagafsm.choreography.bus import Line
from sagafsm.choreography.events import Forwarded, Part, Progress
from sagafsm.errors import BadData, SagaError
from sagafsm.runtime.persistence import Persistence
from sagafsm.storage.rows import undecodable
from sagafsm.stores.protocol import Effects
from sagafsm.stores.sql.session import Session
from sagafsm.stores.sql.store import SqlStore

log = logging.getLogger("sagafsm.peer")

Apply = Callable[[Session, Effects, Progress | Part | Forwarded], None]
_AT_ONCE = 256
_LOOK_AGAIN_SECONDS = 1.0


class Incoming:
    """Events that arrive together share a commit."""

    def __init__(self, store: SqlStore, apply: Apply, committed: Callable[[], None]) -> None:
        self._store, self._apply, self._committed = store, apply, committed
        self._waiting: list[bytes] = []
        self._next: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()
        self._persistence = Persistence()
        self._tasks: set[asyncio.Task[None]] = set()

    async def receive(self, body: bytes) -> None:
        self._waiting.append(body)
        if self._next is None:
            self._next = asyncio.create_task(self._commit())
            self._tasks.add(self._next)
            self._next.add_done_callback(self._tasks.discard)
        await asyncio.shield(self._next)

    async def _commit(self) -> None:
        async with self._turn:
            bodies, self._waiting, self._next = self._waiting, [], None
            await self._persistence.run(lambda: self._write(bodies))
        self._committed()

    def _write(self, bodies: list[bytes]) -> None:
        effects = Effects()
        with self._store.writing() as session:
            for body in bodies:
                try:
                    self._apply(session, effects, events.read(body))
                except BadData as error:
                    effects.dead_letters.append(undecodable(str(error), body, self._store.now()))
            self._store.write_effects(session, effects)
        if effects.dead_letters:
            log.warning("An event became a dead letter; see `sagafsm list --dead-letters`.")

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


class Outbox:
    """An event leaves the store only once the bus has it, so a crash can only repeat it."""

    def __init__(self, store: SqlStore) -> None:
        self._store, self._persistence = store, Persistence()
        self._filled, self.is_closing = asyncio.Event(), False

    def wake(self) -> None:
        self._filled.set()

    async def run(self, line: Line) -> None:
        sent: list[int] = []
        while True:
            self._filled.clear()
            waiting = await self._persistence.run(lambda: self._exchange(sent))
            outcomes = await asyncio.gather(
                *(self._publish(line, *each[1:]) for each in waiting), return_exceptions=True
            )
            sent[:] = [each[0] for each, error in zip(waiting, outcomes, strict=True) if not error]
            if error := next(filter(None, outcomes), None):
                why = error if isinstance(error, SagaError) else type(error).__name__
                log.error("An event stays in the outbox for now: %s", limits.printable(str(why)))
                await asyncio.sleep(_LOOK_AGAIN_SECONDS)
            elif not waiting and not self._filled.is_set():
                if self.is_closing:
                    return
                # Another process of this peer may have died with events unpublished.
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._filled.wait(), _LOOK_AGAIN_SECONDS)

    def _exchange(self, sent: list[int]) -> list[tuple[int, str, str, str | None, str]]:
        if sent:
            with self._store.writing() as session:
                session.run("DELETE FROM {t}outbox WHERE number {in}", sent)
        with self._store.reading() as session:
            select = "SELECT number, saga, kind, name, body FROM {t}outbox ORDER BY number LIMIT ?"
            return session.run(select, _AT_ONCE)

    @staticmethod
    async def _publish(line: Line, saga: str, kind: str, name: str | None, body: str) -> None:
        if kind == events.TO_A_PEER and name:
            await line.send(events.mailbox_of(name, saga), body.encode())
        else:
            await line.publish((saga, kind, name) if name else (saga, kind), body.encode())
