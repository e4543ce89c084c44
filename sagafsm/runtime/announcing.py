"""Tells other runners of the work that this one leaves, and clients of what they wait for."""

import asyncio

from sagafsm.runtime.releases import Releases
from sagafsm.stores.news import WORK, News


class Announcer:
    """It gathers the news of one commit.

    News is urgent only if another process is likely to wait for it. The rest goes out a moment
    later and in larger lots, so a runner that works alone pays next to nothing.
    """

    def __init__(self, news: News, releases: Releases) -> None:
        self._news, self._releases = news, releases
        self._ids: list[str] = []
        self._is_urgent = False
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
            self._news.announce(self._ids, is_urgent=self._is_urgent)
            self._ids, self._is_urgent = [], False
        if self.has_left_work:
            self._news.tell_others([WORK], is_urgent=not self._releases.is_alone)
            self.has_left_work = False

    def announce_requests(self) -> None:
        """The runner's own callers have stored some. Any thread may call this."""
        self._news.announce([WORK], is_urgent=not self._releases.is_alone)
