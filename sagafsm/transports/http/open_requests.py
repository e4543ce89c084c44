"""Keeps one participant's open requests within its share of the connections.

A request stays open after its attempt's timeout, because a late success counts. But a silent
connection looks just the same, so such requests are the first to go when there is no room.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Sequence
from typing import NamedTuple

from sagafsm.errors import NoCapacity
from sagafsm.messages import Command
from sagafsm.transports.http.outages import OutageLog
from sagafsm.transports.http.pools import Pool

REVIEW_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 1.0


class _Request(NamedTuple):
    command: Command
    deadline: float


class OpenRequests:
    """Each request is known by the `asyncio.Timeout` around it, which is how it is ended."""

    def __init__(self, pools: Sequence[Pool], outages: OutageLog) -> None:
        self._pools, self._outages = pools, outages
        self.is_awaited: Callable[[Command], bool] = lambda _: False
        """Whether progress keeps a request's attempt alive past its deadline."""
        self._loop = asyncio.get_running_loop()
        self._in_time: dict[asyncio.Timeout, _Request] = {}
        self._overdue: dict[asyncio.Timeout, _Request] = {}
        self._line, self._has_changed = asyncio.Lock(), asyncio.Event()
        self._next_review: asyncio.TimerHandle | None = None
        for pool in pools:
            pool.users.add(self)

    @contextlib.asynccontextmanager
    async def place_for(self, command: Command, deadline: float) -> AsyncIterator[None]:
        """Hold a place for one request. Raises `NoCapacity` if none comes free soon.

        Once it is past `deadline`, the block may be ended with a `TimeoutError`.
        """
        if self._line.locked() or not self._make_room():
            await self._wait_for_room(min(command.timeout / 10, _LONGEST_WAIT_SECONDS))
        async with asyncio.timeout(None) as ending:
            self._in_time[ending] = _Request(command, deadline)
            for pool in self._pools:
                pool.requests.add(ending)
            self._review_later()
            try:
                yield
            finally:
                self._forget(ending)

    def close(self) -> None:
        if self._next_review:
            self._next_review.cancel()
        for pool in self._pools:
            pool.users.discard(self)

    async def _wait_for_room(self, seconds: float) -> None:
        """A healthy participant frees a place in a moment, which costs less than a withdrawal."""
        try:
            async with asyncio.timeout(seconds), self._line:
                while not self._make_room():
                    self._has_changed.clear()
                    await self._has_changed.wait()
        except TimeoutError:
            held = self._held()
            pool = min(self._pools, key=lambda pool: pool.room_for(held))
            raise NoCapacity(f"its {held:,} open requests are its share of {pool.what}") from None

    def _held(self) -> int:
        return len(self._in_time) + len(self._overdue)

    def _room(self) -> int:
        held = self._held()
        return min(pool.room_for(held) for pool in self._pools)

    def _make_room(self) -> bool:
        """Whether another request may be opened."""
        self._end_overdue_until(room=1)
        return self._room() > 0

    def _end_overdue_until(self, room: int) -> None:
        while self._overdue and self._room() < room:
            ending, request = next(iter(self._overdue.items()))
            self._forget(ending)
            ending.reschedule(self._loop.time())
            self._outages.stopped_listening(request.command)

    def _forget(self, ending: asyncio.Timeout) -> None:
        self._in_time.pop(ending, None)
        self._overdue.pop(ending, None)
        for pool in self._pools:
            pool.requests.discard(ending)
        self._has_changed.set()

    def _review_later(self) -> None:
        if self._next_review is None and self._held():
            self._next_review = self._loop.call_later(REVIEW_SECONDS, self._review)

    def _review(self) -> None:
        """Note the requests that are overdue, and give up those that others need the room of."""
        now, self._next_review = self._loop.time(), None
        for ending, request in list(self._in_time.items()):
            if request.deadline <= now and not self.is_awaited(request.command):
                self._overdue[ending] = self._in_time.pop(ending)
                why = f"no answer within {request.command.timeout:g} s"
                self._outages.failed(request.command, why)
        self._end_overdue_until(room=0)
        self._has_changed.set()
        self._review_later()
