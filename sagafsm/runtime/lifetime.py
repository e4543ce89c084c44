"""The task in which a runner, an observer or a served participant opens and closes its parts."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from sagafsm.errors import SagaError
from sagafsm.runtime.health import Health

Opener = Callable[[contextlib.AsyncExitStack], Awaitable[None]]
"""Starts each part, and leaves its closing on the stack, which closes them in reverse."""

BLOCKED_SECONDS = 60.0
"""An event loop that has not turned for this long is taken to be blocked for good."""
_PULSE_SECONDS = 1.0


class Lifetime:
    """One task opens the parts, waits, and closes them, whichever tasks call `begin` and `end`.

    An app's resources need that: a context variable can be reset, and a task group left, only in
    the task that began it. What they set reaches all that is opened later, and not the caller.
    """

    def __init__(self, what: str) -> None:
        self._what = what
        self._task: asyncio.Task[BaseException | None] | None = None
        """It gives its error as a result, because a `SystemExit` would stop the event loop."""
        self._pulse = time.monotonic()
        """When the event loop was last seen to turn."""
        self._is_open = self.is_draining = False

    @property
    def was_asked_to_end(self) -> bool:
        return self._task is not None and self._ending.done()

    async def begin(self, open_parts: Opener) -> None:
        """Return once all parts are open. If one fails, the others are closed first."""
        if self._task and not self._task.done():
            raise SagaError(f"This {self._what} is running already.")
        self._is_open = self.is_draining = False
        loop = asyncio.get_running_loop()
        opened: asyncio.Future[Any] = loop.create_future()
        self._ending: asyncio.Future[None] = loop.create_future()
        self._beat()
        self._task = task = loop.create_task(self._live(open_parts, opened))
        task.add_done_callback(lambda _: self._next_beat.cancel())
        try:
            await asyncio.wait([opened, task], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            task.cancel()
            await self.end()
            raise
        if not opened.done():
            await self.end()

    def _beat(self) -> None:
        """It beats during the start and the drain too, because the app's code can block in both."""
        self._pulse = time.monotonic()
        self._next_beat = asyncio.get_running_loop().call_later(_PULSE_SECONDS, self._beat)

    async def end(self) -> None:
        """Close the parts. Cancelling this cuts short only the closing that is under way."""
        self.is_draining = True
        if self._task is None or self._ending.done():
            return
        self._ending.set_result(None)
        error, caller = await self._task, asyncio.current_task()
        if isinstance(error, asyncio.CancelledError) and not (caller and caller.cancelling()):
            raise SagaError(f"The {self._what} has stopped, because other code cancelled its task.")
        if error:
            raise error

    async def _live(
        self, open_parts: Opener, opened: "asyncio.Future[None]"
    ) -> BaseException | None:
        stack = contextlib.AsyncExitStack()

        async def stay_open() -> None:
            await open_parts(stack)
            opened.set_result(None)
            self._is_open = True
            await asyncio.wait([self._ending])

        error = await _error_of(stay_open())
        self.is_draining = True
        closing_error = await _error_of(stack.aclose())
        if error is None or (closing_error and isinstance(error, asyncio.CancelledError)):
            return closing_error
        return error

    def health(self, troubles: Iterable[str | None] = ()) -> Health:
        """Any thread may ask. `troubles` are those of the parts, and count once all are open."""
        what = f"The {self._what}"
        if self._task is None:
            return Health(True, False, (f"{what} has not started.",))
        if self._task.done():
            return Health(False, False, (f"{what} has stopped.",))
        if (silence := time.monotonic() - self._pulse) > BLOCKED_SECONDS:
            return Health(False, False, (f"The event loop has been blocked for {silence:.0f} s.",))
        if self.is_draining:
            return Health(True, False, (f"{what} is draining.",))
        if not self._is_open:
            return Health(True, False, (f"{what} is starting.",))
        reasons = tuple(dict.fromkeys(filter(None, troubles)))
        return Health(True, not reasons, reasons)


async def _error_of(work: Awaitable[None]) -> BaseException | None:
    try:
        await work
    except GeneratorExit:  # The event loop is gone, so nothing more can be awaited.
        raise
    except BaseException as error:
        return error
    return None
