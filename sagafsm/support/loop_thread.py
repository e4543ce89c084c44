"""An event loop on a thread of its own, which nothing that runs on it can end."""

import asyncio
import concurrent.futures
import contextlib
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from sagafsm.errors import SagaError

T = TypeVar("T")


class LoopThread:
    """asyncio lets a task's `SystemExit` or `KeyboardInterrupt` out of the loop that runs it.

    That would end the thread, and leave all who wait for it hanging. Here it goes to `escaped`
    and the loop runs on, so the task has failed as with any other exception.
    """

    def __init__(self, name: str, escaped: Callable[[BaseException], None]) -> None:
        self.loop = asyncio.new_event_loop()
        self._escaped = escaped
        self._lock = threading.Lock()
        self._takes_work = self._runs_on = True
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        try:
            self._thread.start()
        except RuntimeError:
            self.loop.close()
            raise SagaError("This process can start no further thread; raise its limit.") from None

    @property
    def is_alive(self) -> bool:
        """A process that was forked has this object, but not its thread."""
        return self._thread.is_alive()

    @property
    def is_current(self) -> bool:
        return threading.current_thread() is self._thread

    def submit(self, coroutine: Coroutine[Any, Any, T]) -> concurrent.futures.Future[T]:
        """Run a coroutine on the loop. Its future is cancelled if the loop stops first."""
        with self._lock:
            if self._takes_work:
                return asyncio.run_coroutine_threadsafe(coroutine, self.loop)
        coroutine.close()
        refused: concurrent.futures.Future[T] = concurrent.futures.Future()
        refused.cancel()
        return refused

    def stop(self, seconds: float) -> None:
        """Cancel what is left on the loop, and wait so long for it: a task may refuse to end."""
        with self._lock:
            if self._takes_work:
                self._takes_work = False
                self.loop.call_soon_threadsafe(self._end)
        if not self.is_current:
            self._thread.join(seconds)

    def _end(self) -> None:
        self._runs_on = False
        self.loop.stop()

    def _run(self) -> None:
        # On leaving its block, `asyncio.Runner` cleans up. That can need a thread, and find none.
        cleaning = asyncio.Runner(loop_factory=lambda: self.loop)
        with contextlib.suppress(SystemExit, KeyboardInterrupt, RuntimeError), cleaning:
            while self._runs_on:
                try:
                    self.loop.run_forever()
                except (SystemExit, KeyboardInterrupt) as error:
                    self._escaped(error)
