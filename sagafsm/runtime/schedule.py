"""When the store loop has to run next."""

import asyncio


class Schedule:
    """The parts of a runner ask for a turn here, so none of them needs to know the loop."""

    def __init__(self) -> None:
        self.has_work = asyncio.Event()
        self.poll_at = 0.0
        """When the next poll is due, on the event loop's clock."""
        self._timer: asyncio.TimerHandle | None = None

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
            self._timer = asyncio.get_running_loop().call_at(until, self._ring)
        await self.has_work.wait()

    def cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _ring(self) -> None:
        self._timer = None
        self.wake()
