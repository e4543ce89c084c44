"""From a peer's store to the bus: an event is committed first, and published afterwards."""

import asyncio
import contextlib
import functools
import logging

from sagafsm import limits
from sagafsm.choreography import events
from sagafsm.choreography.bus import BusConnection
from sagafsm.errors import SagaError
from sagafsm.runtime.retry import StoreRetry
from sagafsm.stores.peer_protocol import PeerStore
from sagafsm.stores.protocol import Outgoing

log = logging.getLogger("sagafsm.peer")

_EVENTS_AT_ONCE = 256
_LOOK_AGAIN_SECONDS = 1.0
_LAST_EVENTS_SECONDS = 3.0


class Outbox:
    """An event leaves the store only once the bus has it, so a crash can only repeat it."""

    def __init__(self, store: PeerStore) -> None:
        self._store, self._retry = store, StoreRetry()
        self._has_events = asyncio.Event()
        self._is_stopping = False

    def wake(self) -> None:
        self._has_events.set()

    async def run(self, connection: BusConnection) -> None:
        published: list[int] = []
        while True:
            self._has_events.clear()
            waiting = await self._retry.in_thread(functools.partial(self._next_events, published))
            errors = await asyncio.gather(
                *(_publish(connection, event) for event in waiting.values()), return_exceptions=True
            )
            published = [number for number, error in zip(waiting, errors, strict=True) if not error]
            if error := next(filter(None, errors), None):
                why = error if isinstance(error, SagaError) else type(error).__name__
                log.error("An event stays in the outbox for now: %s", limits.printable(str(why)))
                await asyncio.sleep(_LOOK_AGAIN_SECONDS)
            elif not waiting and not self._has_events.is_set():
                if self._is_stopping:
                    return
                # Another process of this peer may have died with events unpublished.
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._has_events.wait(), _LOOK_AGAIN_SECONDS)

    def _next_events(self, published: list[int]) -> dict[int, Outgoing]:
        if published:
            self._store.remove_from_outbox(published)
        return self._store.outbox(_EVENTS_AT_ONCE)

    async def stop(self, running: "asyncio.Task[None]") -> None:
        """Give the task of `run` a moment to publish what is left."""
        self._is_stopping = True
        self.wake()
        try:
            await asyncio.wait_for(running, _LAST_EVENTS_SECONDS)
        except TimeoutError:
            log.warning("Some events stay in the outbox until this peer runs again.")


async def _publish(connection: BusConnection, event: Outgoing) -> None:
    saga, kind, name, body = event.saga, event.kind, event.name, event.body.encode()
    if kind == events.TO_A_PEER and name:
        await connection.send(events.mailbox_of(name, saga), body)
    else:
        await connection.publish((saga, kind, name) if name else (saga, kind), body)
