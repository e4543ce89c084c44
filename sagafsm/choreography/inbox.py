"""From the bus to a store: an event is committed first, and acknowledged afterwards."""

import asyncio
import logging
from collections.abc import Callable

from sagafsm.choreography import events
from sagafsm.choreography.events import PeerEvent
from sagafsm.errors import BadData
from sagafsm.runtime.retry import StoreRetry
from sagafsm.storage.rows import undecodable
from sagafsm.stores.peer_protocol import PeerStore, PeerTransaction
from sagafsm.stores.protocol import Effects

log = logging.getLogger("sagafsm.peer")

Apply = Callable[[PeerTransaction, Effects, PeerEvent], None]
"""Writes one event to the store. If it raises `BadData`, the event becomes a dead letter."""


class Inbox:
    """Events that arrive together share a commit."""

    def __init__(self, store: PeerStore, apply: Apply, on_commit: Callable[[], None]) -> None:
        self._store, self._apply, self._on_commit = store, apply, on_commit
        self._waiting: list[bytes] = []
        self._next_commit: asyncio.Task[None] | None = None
        """The task that will commit the waiting events, once the commit before it is done."""
        self._one_at_a_time = asyncio.Lock()
        self._retry = StoreRetry()
        self._tasks: set[asyncio.Task[None]] = set()

    async def receive(self, body: bytes) -> None:
        """Return once the event is in the store."""
        self._waiting.append(body)
        if self._next_commit is None:
            self._next_commit = asyncio.create_task(self._commit())
            self._tasks.add(self._next_commit)
            self._next_commit.add_done_callback(self._tasks.discard)
        await asyncio.shield(self._next_commit)

    async def _commit(self) -> None:
        async with self._one_at_a_time:
            bodies, self._waiting, self._next_commit = self._waiting, [], None
            await self._retry.in_thread(lambda: self._write(bodies))
        self._on_commit()

    def _write(self, bodies: list[bytes]) -> None:
        effects = Effects()
        with self._store.transaction() as transaction:
            for body in bodies:
                try:
                    self._apply(transaction, effects, events.read(body))
                except BadData as error:
                    effects.dead_letters.append(undecodable(str(error), body, self._store.now()))
            transaction.write_effects(effects)
        if effects.dead_letters:
            log.warning("An event became a dead letter; see `sagafsm list --dead-letters`.")

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
