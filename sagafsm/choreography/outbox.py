"""From a peer's store to the bus: an event is committed first, and published afterwards.

Each event in the outbox gets one try, whatever becomes of the others. Then it is deleted, or
moves to one of the `piles`, where `follow_ups` sees to it.
"""

import asyncio
import contextlib
import functools
import math
from dataclasses import dataclass

from sagafsm.choreography import events, sending
from sagafsm.choreography.bus import BusConnection
from sagafsm.choreography.follow_ups import FollowUps
from sagafsm.choreography.sending import Fate, Sender
from sagafsm.choreography.troubles import Troubles, log, watched
from sagafsm.runtime.retry import StoreRetry
from sagafsm.stores.failures import StoreGone
from sagafsm.stores.peer_protocol import Move, PeerStore
from sagafsm.stores.protocol import Outgoing
from sagafsm.transports.bus import trouble_of

_EVENTS_AT_ONCE = 256
_MOST_TRIES, _MOST_CHARACTERS = 2048, 32_000_000
"""The bounds on the tries that are awaited, and again on those that are overdue."""
_OVERDUE_SECONDS = 2.0
"""An event whose try takes longer moves to a pile, so that it takes no other event's place."""
_GATHER_SECONDS = 0.1
"""The tries that end within this time share one write to the store."""
_LOOK_AGAIN_SECONDS = 1.0
"""Another process of this peer may have died with events unpublished."""
_LAST_EVENTS_SECONDS = 3.0


@dataclass(slots=True)
class _Try:
    event: Outgoing | None
    task: "asyncio.Future[Fate]"
    began: float


class Outbox:
    """An event leaves the store only once the bus has it, so a crash can only repeat it."""

    def __init__(self, peer: str, store: PeerStore, connection: BusConnection) -> None:
        self._store, self._connection, self._troubles = store, connection, Troubles()
        self._sender, self._retry = Sender(connection, self._troubles), StoreRetry()
        self.follow_ups = FollowUps(peer, store, connection, self._troubles)
        self._clock = asyncio.get_running_loop().time
        self._awaited: dict[int, _Try] = {}
        """The tries of events that are still in the outbox, by their numbers."""
        self._overdue: dict[int, _Try] = {}
        """The tries that go on although their events have moved to a pile."""
        self._gathering_until = -math.inf
        self._has_events = asyncio.Event()
        self._is_stopping = False
        self._task = watched(self._run())

    def wake(self) -> None:
        self._has_events.set()

    async def _run(self) -> None:
        look_at = -math.inf
        while True:
            if self._has_events.is_set() or self._is_stopping:
                self._has_events.clear()
                look_at = -math.inf
            if self._is_stopping or self._clock() >= self._gathering_until:
                await self._record_tries()
            if self._clock() >= look_at and self._has_room():
                if await self._try_next_events() == _EVENTS_AT_ONCE:
                    continue
                if self._is_stopping and not (self._awaited or self._has_events.is_set()):
                    return
                look_at = self._clock() + _LOOK_AGAIN_SECONDS
            is_busy = self._awaited or self._overdue
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_GATHER_SECONDS if is_busy else _LOOK_AGAIN_SECONDS):
                    await self._has_events.wait()

    def _has_room(self) -> bool:
        if (self._awaited or self._overdue) and trouble_of(self._connection):
            return False  # The rest can wait in the outbox until the broker is back.
        return not _is_full(self._awaited)

    async def _try_next_events(self) -> int:
        read = functools.partial(self._store.outbox, _EVENTS_AT_ONCE, but=list(self._awaited))
        found = await self._retry.in_thread(read)
        now, loop = self._clock(), asyncio.get_running_loop()
        if found and not self._awaited:
            self._gathering_until = now + _GATHER_SECONDS
        for number, event in found.items():
            task: asyncio.Future[Fate]
            if event and event.kind == events.IF_MISSED:
                task = loop.create_future()
                task.set_result(self._sender.fate_once_sent(number, event))
            else:
                task = loop.create_task(self._sender.send(number, event))
            self._awaited[number] = _Try(event, task, now)
        return len(found)

    async def _record_tries(self) -> None:
        """Write down what has become of the tries that are over, or overdue."""
        now, turn = self._clock(), self._store.now()
        self._gathering_until = now + _GATHER_SECONDS
        between_piles = self._end_overdue_tries(now, turn)
        from_outbox: list[Move] = []
        for number, each in list(self._awaited.items()):
            if each.task.done():
                from_outbox.append(self._sender.fate_of(each.task, each.event).move(number, turn))
            elif now - each.began > _OVERDUE_SECONDS:
                # Its turn comes when this try is given up, so that two never run at once.
                its_turn = turn + sending.LONGEST_TRY_SECONDS - (now - each.began)
                fate = self._sender.fate_of(each.task, each.event)
                from_outbox.append(fate.move(number, its_turn))
                self._overdue[number] = each
            else:
                continue
            del self._awaited[number]
        if from_outbox or between_piles:
            await self._retry.in_thread(lambda: self._store.move_events(from_outbox, between_piles))
            self.follow_ups.notice([*from_outbox, *between_piles])

    def _end_overdue_tries(self, now: float, turn: float) -> list[Move]:
        moves, is_full = [], _is_full(self._overdue)
        for number, each in list(self._overdue.items()):
            if each.task.done():
                moves.append(self._sender.fate_of(each.task, each.event).move(number, turn))
            elif is_full or now - each.began > sending.LONGEST_TRY_SECONDS:
                each.task.cancel()
            else:
                continue
            del self._overdue[number]
        return moves

    async def stop(self) -> None:
        """Take a moment to publish what is left."""
        self._is_stopping = True
        self.wake()
        try:
            await asyncio.wait_for(self._task, _LAST_EVENTS_SECONDS)
        except TimeoutError:
            log.warning("Some events stay in the outbox until this peer runs again.")
        except StoreGone:
            pass  # The runner reports that.
        finally:
            for each in (*self._awaited.values(), *self._overdue.values()):
                each.task.cancel()
            await self.follow_ups.close()


def _is_full(tries: dict[int, _Try]) -> bool:
    characters = sum(len(each.event.body) for each in tries.values() if each.event)
    return len(tries) >= _MOST_TRIES or characters >= _MOST_CHARACTERS
