"""Threads for sync handlers and for the store.

A process may have only so many threads, and nothing tells how many until one fails to start. A
handler that hangs never gives its thread back. So a handler gets a thread only while others stand
idle, and the more it holds, the more it must leave. The store's work may take the last one.

`ThreadPoolExecutor` will not do: it joins its threads at exit, so one hung handler would keep
the process from ever stopping.
"""

import asyncio
import contextlib
import contextvars
import itertools
import math
import os
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

from sagafsm.errors import NoCapacity

T = TypeVar("T")

MOST_OVERDUE = 1000
"""A handler that holds so many threads past their timeouts gets no more."""

_IDLE_SECONDS = 30.0
_SECONDS_AT_CEILING = 5.0
"""After a thread has failed to start, handlers start none for this long."""
_SECONDS_BETWEEN_TRIES = 0.05
_LEFT_FOR_THE_STORE = 2
_HELD_FOR_EACH_LEFT = 4
_MOST_LEFT = 12
"""A participant leaves up to so many threads to other participants, and each of its handlers as
many again to its other handlers."""


_running = threading.local()
"""Its `job` is the one that this thread runs."""


_Ending = tuple["asyncio.Future[Any]", Callable[[Any], None], object]
"""A job's future, the method that settles it, and the result or the exception."""


class _Endings:
    """Brings the endings of jobs to their event loop.

    Those that come close together wake it once, because each waking makes the threads take turns.
    """

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self._unsettled: deque[_Ending] = deque()
        self._has_woken = False

    def add(self, ending: _Ending) -> None:
        """Any thread may call this."""
        self._unsettled.append(ending)
        if not self._has_woken:
            self._has_woken = True
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                self.loop.call_soon_threadsafe(self._settle_all)

    def _settle_all(self) -> None:
        self._has_woken = False  # This comes first, so an ending that it misses wakes it again.
        while self._unsettled:
            future, settle, value = self._unsettled.popleft()
            if not future.cancelled():
                settle(value)


class _Job:
    """A call to make on a thread, in a copy of the current context, and its future."""

    __slots__ = ("_arguments", "_context", "_function", "begun", "endings", "future", "holders")

    def __init__(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], endings: _Endings
    ) -> None:
        self._function, self._arguments, self.endings = function, arguments, endings
        self._context = contextvars.copy_context()
        self.future: asyncio.Future[Any] = endings.loop.create_future()
        self.begun: threading.Event | None = None
        self.holders: tuple[dict[_Job, float], ...] = ()
        """Where it counts as a thread held, until it ends."""

    def run(self) -> _Ending:
        future = self.future
        if self.begun:
            self.begun.set()
        try:
            return future, future.set_result, self._context.run(self._function, *self._arguments)
        except StopIteration:  # A future refuses this one, and would never be done.
            return future, future.set_exception, RuntimeError("A function raised StopIteration.")
        except BaseException as error:
            return future, future.set_exception, error


class _Pool:
    """All of sagafsm's threads in this process. Any event loop may use them."""

    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._count = 0
        self._idle = 0
        """How many threads wait for a job and have not been promised one."""
        self._promised: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        """A thread that finishes takes the next job without sleeping. None ends a thread."""
        self._waiting: deque[_Job] = deque()
        """The store's jobs for which no thread could be started."""
        self._ceiling, self._ceiling_ends = 0, -math.inf

    def run(self, job: _Job) -> None:
        """Give a job of sagafsm's own a thread, at once or as soon as there is one."""
        with self._lock:
            if self._waiting or not (self._idle or self._start_thread()):
                self._waiting.append(job)
                job.future.get_loop().call_later(_SECONDS_BETWEEN_TRIES, self._try_again, job)
                return
            self._promise(job)
        if job.begun:
            job.begun.wait()

    def _try_again(self, job: _Job) -> None:
        """The rest of the process may have ended some threads, while none of ours came free."""
        with self._lock:
            while self._waiting and self._start_thread():
                self._promise(self._waiting.popleft())
            if job in self._waiting:
                job.future.get_loop().call_later(_SECONDS_BETWEEN_TRIES, self._try_again, job)

    def run_handler(self, job: _Job, name: str, timeout: float) -> None:
        """Give a handler's job a thread at once, or raise `NoCapacity`."""
        of_participant, of_handler = job.holders
        now = time.monotonic()
        with self._lock:
            if len(of_handler) >= MOST_OVERDUE and _are_overdue(of_handler, now):
                raise NoCapacity(f"{name} holds {MOST_OVERDUE:,} threads past their timeouts")
            to_leave = _LEFT_FOR_THE_STORE + _to_leave(of_participant) + _to_leave(of_handler)
            while self._idle <= to_leave:
                is_at_ceiling = now < self._ceiling_ends and self._count >= self._ceiling
                if self._waiting or is_at_ceiling or not self._start_thread():
                    raise NoCapacity(f"this process can start no further thread for {name}")
            of_participant[job] = of_handler[job] = now + timeout
            self._promise(job)

    def restart_timeout(self, job: _Job, timeout: float) -> None:
        """The job goes to the end, so that its holders stay in the order of the timeouts."""
        with self._lock:
            for holder in job.holders:
                del holder[job]
                holder[job] = time.monotonic() + timeout

    def _promise(self, job: _Job | None) -> None:
        """Give a job to an idle thread. The caller has the lock."""
        self._idle -= 1
        self._promised.put(job)

    def _start_thread(self) -> bool:
        """Add an idle thread. The caller has the lock."""
        try:
            threading.Thread(target=self._work, name="sagafsm", daemon=True).start()
        except (RuntimeError, MemoryError):
            self._leave_room()
            return False
        self._count += 1
        self._idle += 1
        return True

    def _leave_room(self) -> None:
        """End a few idle threads at the limit, because a name lookup or a handler may need one."""
        ending = min(self._count // 10, self._idle // 6)
        self._end_idle(ending)
        if ending:
            self._ceiling, self._ceiling_ends = self._count, time.monotonic() + _SECONDS_AT_CEILING

    def _work(self) -> None:
        while job := self._next_job():
            self._do(job)
            del job  # An idle thread must not keep its last job's event loop and result alive.

    def _next_job(self) -> _Job | None:
        """None if the thread is to end. Those that handlers have left idle stay while they run."""
        while True:
            try:
                return self._promised.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                with self._lock:
                    are_some_held = self._idle < self._count
                    kept = _LEFT_FOR_THE_STORE + 2 * _MOST_LEFT if are_some_held else 0
                    self._end_idle(max(self._idle - kept, 0))

    def _end_idle(self, count: int) -> None:
        self._count -= count
        for _ in range(count):
            self._promise(None)

    def _do(self, job: _Job) -> None:
        """The thread is idle before the caller hears, so that the caller's next job finds it."""
        _running.job = job
        ending = job.run()
        _running.job = None
        with self._lock:
            for holder in job.holders:
                del holder[job]
            self._idle += 1
            if self._waiting:
                self._promise(self._waiting.popleft())
        job.endings.add(ending)


def _to_leave(held: dict[_Job, float]) -> int:
    return min(math.ceil(len(held) / _HELD_FOR_EACH_LEFT), _MOST_LEFT) if held else 0


def _are_overdue(held: dict[_Job, float], now: float) -> bool:
    """Whether the `MOST_OVERDUE` oldest jobs are past their timeouts. They are in order of age."""
    return next(itertools.islice(held.values(), MOST_OVERDUE - 1, None)) <= now


_pool = _Pool()


def in_thread(
    function: Callable[..., T], *arguments: Any, head_start: bool = False
) -> "asyncio.Future[T]":
    """Do sagafsm's own work on a thread. If there is none to be had, it waits for one.

    With `head_start`, this returns only once the thread runs. The function then has the
    interpreter until its first I/O, and need not wait for a busy event loop to let go of it.
    """
    job = _Job(function, arguments, _Endings())
    job.begun = threading.Event() if head_start else None
    _pool.run(job)
    return job.future


def restart_timeout(timeout: float) -> None:
    """If this thread runs a handler, that has shown itself to be alive, and so is not overdue."""
    if job := getattr(_running, "job", None):
        _pool.restart_timeout(job, timeout)


class HandlerThreads:
    """The threads that one participant's sync handlers hold."""

    def __init__(self, participant: str) -> None:
        self._participant = participant
        self._held: dict[_Job, float] = {}
        """Each running job, with the time at which it becomes overdue."""
        self._held_by_handler: dict[str, dict[_Job, float]] = {}
        self._endings: _Endings | None = None

    def run(
        self, handler: str, timeout: float, function: Callable[..., T], *arguments: Any
    ) -> "asyncio.Future[T]":
        """Call a function on a thread at once. Raises `NoCapacity`, and then calls nothing."""
        endings = self._endings  # It is read once, as a loop on another thread may replace it.
        if endings is None or endings.loop is not asyncio.get_running_loop():
            endings = self._endings = _Endings()
        job = _Job(function, arguments, endings)
        job.holders = self._held, self._held_by_handler.setdefault(handler, {})
        _pool.run_handler(job, f"{self._participant}.{handler}", timeout)
        return job.future
