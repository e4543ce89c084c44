"""Stopping on SIGTERM or Ctrl-C: the first drains, and the second cuts that short."""

import asyncio
import contextlib
import logging
import signal
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, TypeVar

from sagafsm.errors import SagaError

T = TypeVar("T")
log = logging.getLogger("sagafsm.runner")

UNHEEDED_SECONDS = 3.0
"""An event loop that has not taken a request up in this time is blocked."""
_SIGNALS = signal.SIGINT, signal.SIGTERM


def log_end_of_drain(cut_off: int) -> None:
    log.info("The drain has ended. Calls that were cut off: %d.", cut_off)


class StopRequests:
    """Carries requests to stop from the main thread to a task, which may run on another thread.

    `when_blocked` is called at a request that comes while the event loop ignores an earlier one.
    """

    def __init__(self, when_blocked: Callable[[], object] = lambda: None) -> None:
        self._when_blocked = when_blocked
        self._unheeded_since: float | None = None
        self._came_early = False
        self._wake: Callable[[], object] | None = None

    def ask(self) -> None:
        if (since := self._unheeded_since) is None:
            self._unheeded_since = time.monotonic()
        elif time.monotonic() - since >= UNHEEDED_SECONDS:
            self._when_blocked()
        if wake := self._wake:
            with contextlib.suppress(RuntimeError):  # The event loop has closed.
                wake()
        else:
            self._came_early = True

    @contextlib.contextmanager
    def from_signals(self) -> Iterator[None]:
        """Inside this block, each SIGTERM or Ctrl-C is a request."""
        if threading.current_thread() is not threading.main_thread():
            raise SagaError("Only the main thread can take signals; leave signals=True out here.")
        before = [signal.signal(each, lambda *_: self.ask()) for each in _SIGNALS]
        try:
            yield
        finally:
            for each, handler in zip(_SIGNALS, before, strict=True):
                # Python gives None for a handler that it did not install, and cannot put it back.
                signal.signal(each, signal.SIG_DFL if handler is None else handler)

    async def cancelling(self, work: Coroutine[Any, Any, T]) -> T | None:
        """Run `work`, and cancel it at each request. Returns None if a request ended it."""
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(work)
        caller, heeded = asyncio.current_task(), 0
        cancels_before = caller.cancelling() if caller else 0

        def heed() -> None:
            nonlocal heeded
            self._unheeded_since = None
            if not task.cancel():
                return
            heeded += 1
            if heeded == 1:
                log.info("Stopping once the calls in flight are done. Signal again to stop now.")

        self._wake = lambda: loop.call_soon_threadsafe(heed)
        if self._came_early:
            loop.call_soon(heed)
        try:
            return await task
        except asyncio.CancelledError:
            if not heeded or (caller and caller.cancelling() > cancels_before):
                raise
            return None
        finally:
            self._wake = None
