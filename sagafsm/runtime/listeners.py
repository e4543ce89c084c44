"""Gives events to `on_event` listeners, so that one that hangs or raises harms only itself."""

import asyncio
import contextlib
import functools
import inspect
import logging
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Self

from sagafsm.handlers.endings import ends_this_task, is_ctrl_c
from sagafsm.messages import frames_of
from sagafsm.support.log_limit import LogLimit
from sagafsm.support.loop_thread import LoopThread
from sagafsm.views import Event

log = logging.getLogger("sagafsm.saga")

Listener = Callable[[Event], object]

MOST_RUNNING = 2_000
"""The most unfinished calls of one async listener. Further events wait."""
MOST_WAITING = 100_000
"""The most events that wait for one listener. Beyond that, it loses the oldest."""
HUNG_SECONDS = 30.0
"""An async listener's call is cancelled after this long, if events wait for its place."""
SLOW_SECONDS = 1.0
"""A listener is named in the log if it holds up the event loop, or its own events, this long."""
_SECONDS_BETWEEN_LOGS = 30.0
_SECONDS_BETWEEN_TURNS = 0.05
_CATCH_UP_SECONDS = 0.25
"""A caller waits for a listener on a thread only while that is less than this far behind."""


def listeners_in(on_event: Listener | Iterable[Listener] | None) -> list[Listener]:
    return [on_event] if callable(on_event) else list(on_event or ())


def is_async(listener: Listener) -> bool:
    return any(map(inspect.iscoroutinefunction, (listener, type(listener).__call__)))


class _Delivery:
    """One listener, and the events that wait for it, each with the time at which it came."""

    def __init__(self, listener: Callable[[Any], object], name: str | None = None) -> None:
        self._listener = listener
        self._name = name or getattr(listener, "__qualname__", type(listener).__name__)
        self._waiting: deque[tuple[float, Event]] = deque(maxlen=MOST_WAITING)
        self._lost = 0
        self._log_limit = LogLimit(_SECONDS_BETWEEN_LOGS)

    def _call(self, event: Event) -> object:
        try:
            return self._listener(event)
        except BaseException as error:
            if is_ctrl_c(error):
                raise
            log_failure(error)
            return None

    def _keep(self, event: Event) -> None:
        if len(self._waiting) == MOST_WAITING:
            self._lost += 1
            self._complain(logging.ERROR, "is %d events behind, and loses the oldest", MOST_WAITING)
        self._waiting.append((time.monotonic(), event))

    def _seconds_behind(self) -> float:
        try:
            since, _ = self._waiting[0]
        except IndexError:
            return 0.0
        return time.monotonic() - since

    def _log_if_behind(self) -> None:
        if self._seconds_behind() >= SLOW_SECONDS:
            self._complain(logging.WARNING, "is slow or hangs: %d events wait", len(self._waiting))

    def _log_losses(self, unfinished: int) -> None:
        if lost := self._lost + len(self._waiting) + unfinished:
            self._complain(logging.ERROR, "has missed or not finished %d events", lost)
        self._waiting.clear()

    def _complain(self, level: int, problem: str, number: float) -> None:
        if self._log_limit.allows(problem):
            log.log(level, "The on_event listener %s %s.", self._name, problem % number)


class LoopDelivery(_Delivery):
    """Calls a listener on the runner's event loop. What it gives to await runs in a task."""

    def __init__(self, listener: Callable[[Any], object], name: str | None = None) -> None:
        super().__init__(listener, name)
        self._running: dict[asyncio.Task[None], float] = {}
        """Each task with the time of its start, oldest first."""
        self._watch: asyncio.TimerHandle | None = None

    def tell(self, event: Event) -> None:
        if self._waiting or len(self._running) >= MOST_RUNNING:
            self._keep(event)
            self._watch_while_behind()
        else:
            self._begin(event)

    def _begin(self, event: Event) -> None:
        began = time.monotonic()
        result = self._call(event)
        if (took := time.monotonic() - began) >= SLOW_SECONDS:
            problem = "held up all sagas for %.1f s; make it async, and await what is slow"
            self._complain(logging.WARNING, problem, took)
        if result is not None and inspect.isawaitable(result):
            task = asyncio.create_task(_guarded(result))
            self._running[task] = began
            task.add_done_callback(functools.partial(self._finished, result))

    def _finished(self, awaited: object, task: "asyncio.Task[None]") -> None:
        if task.cancelled() and inspect.iscoroutine(awaited):
            awaited.close()  # If it never began, Python would warn of that.
        self._running.pop(task, None)
        while self._waiting and len(self._running) < MOST_RUNNING:
            self._begin(self._waiting.popleft()[1])

    def _watch_while_behind(self) -> None:
        if self._waiting and self._watch is None:
            self._watch = asyncio.get_running_loop().call_later(SLOW_SECONDS, self._look)

    def _look(self) -> None:
        """Calls that hang for good would otherwise keep a listener that has recovered deaf."""
        self._watch = None
        self._log_if_behind()
        too_old = time.monotonic() - HUNG_SECONDS
        if self._waiting and (hung := [t for t, began in self._running.items() if began < too_old]):
            self._complain(logging.ERROR, "hangs, so %d of its calls are cancelled", len(hung))
            for task in hung:
                task.cancel()
        self._watch_while_behind()

    async def close(self, seconds: float) -> None:
        """Give the listener so long to finish, and cancel the rest."""
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while self._running:
                        await asyncio.wait(self._running)
        finally:
            if self._watch:
                self._watch.cancel()
            self._log_losses(len(self._running))
            for task in self._running:
                task.cancel()


class ThreadDelivery(_Delivery):
    """Stands in for a sync listener, and calls that on a thread of its own, in order.

    The thread runs an event loop, because a sync listener may start tasks. What it gives to await
    runs on the runner's loop, where an async listener would.
    """

    def __init__(self, listener: Listener) -> None:
        super().__init__(listener)
        self.grace = 0.0
        """The seconds that the listener gets to hear the rest, once the runner has stopped."""
        self._progress = threading.Condition()
        self._told = self._done = 0
        self._busy_since: float | None = None
        """When the event came that the thread is at, or None while the thread rests."""

    def open(self) -> Self:
        self._runners_loop = asyncio.get_running_loop()
        self._awaiting = LoopDelivery(lambda awaitable: awaitable, self._name)
        self._thread = LoopThread("sagafsm-listener", log_failure)
        return self

    def tell(self, event: Event) -> None:
        with self._progress:
            self._keep(event)
            self._told += 1
            if self._busy_since is None:
                self._busy_since = time.monotonic()
                self._thread.loop.call_soon_threadsafe(self._work)
        self._log_if_behind()

    __call__ = tell

    def _work(self) -> None:
        """Call the listener for a while, and then give the tasks that it has started a turn."""
        until = time.monotonic() + _SECONDS_BETWEEN_TURNS
        while event := self._next_event():
            result = self._call(event)
            if inspect.isawaitable(result) and not asyncio.isfuture(result):
                self._on_runners_loop(self._awaiting.tell, result)
            if self._waiting and time.monotonic() > until:
                self._thread.loop.call_soon(self._work)
                break
        # The listener may have set an `asyncio.Event` that a handler awaits, which wakes no loop.
        self._on_runners_loop(lambda: None)

    def _on_runners_loop(self, function: Callable[..., object], *arguments: object) -> None:
        with contextlib.suppress(RuntimeError):  # That loop has closed.
            self._runners_loop.call_soon_threadsafe(function, *arguments)

    def _next_event(self) -> Event | None:
        with self._progress:
            self._done = self._told - len(self._waiting)
            self._progress.notify_all()
            self._busy_since, event = self._waiting.popleft() if self._waiting else (None, None)
            return event

    def catch_up(self) -> None:
        """Let a quick listener hear all that has happened so far. A slow one is not waited for."""
        since, told = self._busy_since, self._told
        if since is not None and not self._thread.is_current:
            with self._progress:
                seconds = since + _CATCH_UP_SECONDS - time.monotonic()
                self._progress.wait_for(lambda: self._done >= told, seconds)

    async def close(self, seconds: float) -> None:
        began = time.monotonic()
        try:
            while self._done < self._told and time.monotonic() - began < self.grace:
                await asyncio.sleep(_SECONDS_BETWEEN_TURNS / 10)
        finally:
            with self._progress:
                self._log_losses(int(self._busy_since is not None))
            self._thread.stop(0)
        await asyncio.sleep(0)  # What the listener gave to await last is on its way here.
        await self._awaiting.close(seconds)


async def _guarded(awaitable: Awaitable[object]) -> None:
    """A `SystemExit` that left a task would stop the event loop."""
    try:
        await awaitable
    except BaseException as error:
        if ends_this_task(error) or is_ctrl_c(error):
            raise
        log_failure(error)


def log_failure(error: BaseException) -> None:
    log.error("An on_event listener raised %s\n%s", type(error).__name__, frames_of(error))
