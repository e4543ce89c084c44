"""How a client waits, written once for callers that sleep and callers that await.

A method that waits is a generator, which yields a `Sleep` whenever it has to. `Client` sleeps
through that. An async caller runs each stretch on a thread, and holds none in between.
"""

import asyncio
import contextlib
import functools
import inspect
import math
import threading
import time
import typing
from collections.abc import Callable, Generator
from typing import Any, ParamSpec, TypeAlias, TypeVar

from sagafsm.definition import Duration, seconds
from sagafsm.stores.news import News

P = ParamSpec("P")
T = TypeVar("T")
Waiting: TypeAlias = Generator["Sleep", None, T]

_FIRST_PAUSE = 0.001
_LONGEST_PAUSE = 0.1


class Sleep:
    """So many seconds of waiting, which any thread can cut short, even before they begin."""

    def __init__(self, seconds: float = 0.0) -> None:
        self.seconds = seconds
        self._is_cut_short = threading.Event()
        self._wake_task: Callable[[], object] | None = None

    def cut_short(self) -> None:
        self._is_cut_short.set()
        if wake_task := self._wake_task:
            with contextlib.suppress(RuntimeError):  # Its event loop has closed.
                wake_task()

    def block(self) -> None:
        self._is_cut_short.wait(self.seconds)
        self._is_cut_short.clear()

    async def on_the_loop(self) -> None:
        loop, is_over = asyncio.get_running_loop(), asyncio.Event()
        self._wake_task = functools.partial(loop.call_soon_threadsafe, is_over.set)
        timer = loop.call_later(0 if self._is_cut_short.is_set() else self.seconds, is_over.set)
        try:
            await is_over.wait()
        finally:
            timer.cancel()
            self._wake_task = None
        self._is_cut_short.clear()


def poll(
    ask: Callable[[], T | None], timeout: Duration | None, news: News, id: str
) -> Waiting[T | None]:
    """Ask until there is an answer, or give None at the timeout. None waits for ever.

    It asks at any news of the instance and, since news can be lost, ever less often by the clock.
    """
    until = math.inf if timeout is None else time.monotonic() + seconds(timeout)
    # To watch can take a thread and a connection, which an answer that is ready does not need.
    if (answer := ask()) is not None or time.monotonic() >= until:
        return answer
    pause = Sleep()
    news.watch(id, pause.cut_short)
    try:
        # Many who wait begin with longer pauses, or their questions would crowd out the work.
        length = _FIRST_PAUSE * news.watched_topics
        while (answer := ask()) is None and (left := until - time.monotonic()) > 0:
            pause.seconds = length = min(length, _LONGEST_PAUSE, left)
            yield pause
            length *= 1.25
    finally:
        news.unwatch(id, pause.cut_short)
    return answer


def advance(waiting: Waiting[T]) -> tuple[Sleep | None, T]:
    """Run up to the next pause, and give that. At the end, give None and the result."""
    try:
        return next(waiting), typing.cast(T, None)
    except StopIteration as end:
        return None, end.value


def finish(waiting: Waiting[T], sleep: Callable[[Sleep], object] = Sleep.block) -> T:
    with contextlib.closing(waiting):
        while True:
            pause, result = advance(waiting)
            if pause is None:
                return result
            sleep(pause)


def waits(generator: Callable[P, Waiting[T]]) -> Callable[P, T]:
    """Make a blocking method of a generator. `generator_of` gives the generator back."""

    @functools.wraps(generator)
    def method(*arguments: P.args, **options: P.kwargs) -> T:
        return finish(generator(*arguments, **options))

    signature = inspect.signature(generator)
    result = typing.get_args(signature.return_annotation)[-1]
    method.__annotations__ = generator.__annotations__ | {"return": result}
    vars(method)["__signature__"] = signature.replace(return_annotation=result)
    return method


def generator_of(method: Callable[..., T]) -> Callable[..., Waiting[T]] | None:
    """The generator behind a method that waits, or None for any other method."""
    generator: Any = getattr(method, "__wrapped__", None)
    return generator if inspect.isgeneratorfunction(generator) else None
