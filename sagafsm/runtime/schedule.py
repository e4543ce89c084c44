"""When the store loop has to run next."""

import asyncio
import contextlib
import math

_SECONDS_BETWEEN_POLLS_FOR_NEWS = 0.005
"""A poll holds up a busy runner's commits, so there it waits for more news to gather."""


class Schedule:
    """The parts of a runner ask for a turn here, so none of them needs to know the loop."""

    def __init__(self) -> None:
        self.has_work = asyncio.Event()
        self.poll_at = 0.0
        """When the next poll is due, on the event loop's clock."""
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._poll_for_news_at = 0.0
        self._has_news = False

    def begin_poll(self, *, is_busy: bool) -> None:
        """The poll that begins sees all that was asked for until now."""
        self.poll_at, self._has_news = math.inf, False
        self._poll_for_news_at = self._loop.time() + is_busy * _SECONDS_BETWEEN_POLLS_FOR_NEWS

    def poll_for_news(self) -> None:
        """There may be something new in the store. Any thread may call this."""
        if not self._has_news:
            self._has_news = True
            with contextlib.suppress(RuntimeError):  # The event loop has closed.
                self._loop.call_soon_threadsafe(self._plan_poll_for_news)

    def _plan_poll_for_news(self) -> None:
        if self._has_news:
            self.poll_by(self._poll_for_news_at)
            self.wake()

    def wake(self) -> None:
        self.has_work.set()

    def poll_soon(self) -> None:
        """Make a poll due at once, and wake the loop for it."""
        self.poll_next()
        self.wake()

    def poll_next(self) -> None:
        """Make a poll due at once. This is for code that runs in the loop, which is awake."""
        self.poll_at = 0.0

    def poll_by(self, time: float) -> None:
        self.poll_at = min(self.poll_at, time)

    async def sleep(self, until: float) -> None:
        """Wait for work, or until that time. The timer is kept, as the time seldom changes."""
        if self._timer is None or self._timer.when() != until:
            self.cancel_timer()
            self._timer = self._loop.call_at(until, self._ring)
        await self.has_work.wait()

    def cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _ring(self) -> None:
        self._timer = None
        self.wake()
