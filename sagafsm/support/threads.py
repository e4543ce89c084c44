"""Threads for sync handlers and for the store.

`ThreadPoolExecutor` will not do: it joins its threads at exit, so one hung handler would keep
the process from ever stopping.
"""

import asyncio
import contextlib
import contextvars
import os
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
_IDLE_SECONDS = 30


class _Threads:
    """Runs each job at once, on an idle thread or a new one. The caller bounds their number."""

    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._idle = 0
        """How many threads wait for a job and have not been promised one."""

    def run(
        self, function: Callable[..., T], *arguments: Any, head_start: bool = False
    ) -> "asyncio.Future[T]":
        """Call a function on a thread, in a copy of the current context.

        With `head_start`, this returns only once the thread runs. The function then has the
        interpreter until its first I/O, and need not wait for a busy event loop to let go of it.
        """
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()
        context = contextvars.copy_context()

        begun = threading.Event() if head_start else None

        def finish(settle: Callable[[Any], None], value: object) -> None:
            if not future.cancelled():
                settle(value)

        def job() -> None:
            if begun:
                begun.set()
            ending: tuple[Callable[[Any], None], object]
            try:
                ending = future.set_result, context.run(function, *arguments)
            except BaseException as error:
                ending = future.set_exception, error
            with self._lock:
                self._idle += 1
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(finish, *ending)

        with self._lock:
            if self._idle:
                self._idle -= 1
            else:
                threading.Thread(target=self._work, name="sagafsm", daemon=True).start()
            self._jobs.put(job)
        if begun:
            begun.wait()
        return future

    def _work(self) -> None:
        """Run jobs, and end after an idle spell unless a job was promised at the last moment."""
        while True:
            try:
                self._jobs.get(timeout=_IDLE_SECONDS)()
            except queue.Empty:
                with self._lock:
                    if self._idle:
                        self._idle -= 1
                        return


in_thread = _Threads().run
