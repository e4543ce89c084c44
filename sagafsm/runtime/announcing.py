"""Tells other runners of the work that this one leaves, and clients of what they wait for."""

import asyncio
import time

from sagafsm.runtime.releases import Releases
from sagafsm.stores.news import WORK, News

_SECONDS_FOR_EACH_URGENT = 0.05
_URGENT_IN_A_ROW = 8
"""A runner cannot know whether a client waits, so a busy one treats only so much as urgent."""


class Announcer:
    """It gathers the news of one commit.

    News is urgent only if another process is likely to wait for it. The rest goes out a moment
    later and in larger lots, so a runner that works alone pays next to nothing.
    """

    def __init__(self, news: News, releases: Releases) -> None:
        self._news, self._releases = news, releases
        self._ids: list[str] = []
        self._is_urgent = False
        self._urgency_used_until = 0.0
        self.has_left_work = False

    def note(self, id: str, *, was_awaited_here: bool) -> None:
        """The instance has ended, is stuck, or has judged a request."""
        self._ids.append(id)
        self._is_urgent = self._is_urgent or not was_awaited_here

    def announce_soon(self) -> None:
        """The calls that the commit has released go out first."""
        if self._ids or self.has_left_work:
            asyncio.get_running_loop().call_soon(self._announce)

    def _announce(self) -> None:
        if self._ids:
            self._news.announce(self._ids, is_urgent=self._is_urgent and self._may_be_urgent())
            self._ids, self._is_urgent = [], False
        if self.has_left_work:
            self._news.tell_others([WORK], is_urgent=not self._releases.is_alone)
            self.has_left_work = False

    def _may_be_urgent(self) -> bool:
        now = time.monotonic()
        used_until = max(self._urgency_used_until, now) + _SECONDS_FOR_EACH_URGENT
        if used_until > now + _URGENT_IN_A_ROW * _SECONDS_FOR_EACH_URGENT:
            return False
        self._urgency_used_until = used_until
        return True

    def announce_requests(self) -> None:
        """The runner's own callers have stored some. Any thread may call this."""
        self._news.announce([WORK], is_urgent=not self._releases.is_alone)
