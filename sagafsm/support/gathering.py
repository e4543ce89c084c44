"""Lets the blocking work of many tasks share one trip to a thread."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from sagafsm.support.threads import in_thread

Item = TypeVar("Item")
Result = TypeVar("Result")

_LARGEST_GROUP = 500
_SECONDS_FOR_THE_GROUP_BEFORE = 0.25
"""After this the next group begins anyway, so that the times of failing groups do not add up."""


class Gathering(Generic[Item, Result]):
    """While one group of items is on a thread, the next one gathers."""

    def __init__(self, work: Callable[[list[Item]], Sequence[Result | Exception]]) -> None:
        """`work` gives a result or an error for each item. What it raises is the error of all."""
        self._work = work
        self._loop = asyncio.get_running_loop()
        self._waiting: list[tuple[Item, asyncio.Future[Result]]] = []
        self._running = 0
        self._next_start: asyncio.Handle | None = None

    def add(self, item: Item) -> "asyncio.Future[Result]":
        future: asyncio.Future[Result] = self._loop.create_future()
        self._waiting.append((item, future))
        self._plan_start()
        return future

    def _plan_start(self) -> None:
        if self._waiting and not self._next_start:
            pause = _SECONDS_FOR_THE_GROUP_BEFORE if self._running else 0
            self._next_start = self._loop.call_later(pause, self._start)

    def _start(self) -> None:
        group = [each for each in self._waiting[:_LARGEST_GROUP] if not each[1].cancelled()]
        del self._waiting[:_LARGEST_GROUP]
        self._running, self._next_start = self._running + 1, None
        work = in_thread(self._work, [item for item, _ in group])
        work.add_done_callback(lambda _: self._finish([future for _, future in group], work))
        self._plan_start()

    def _finish(
        self,
        futures: list["asyncio.Future[Result]"],
        work: "asyncio.Future[Sequence[Result | Exception]]",
    ) -> None:
        error = work.exception()
        outcomes = [error] * len(futures) if error else work.result()
        for future, outcome in zip(futures, outcomes, strict=True):
            if future.done():
                continue
            if isinstance(outcome, BaseException):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)
        self._running -= 1
        if self._next_start:
            self._next_start.cancel()
            self._next_start = None
        self._plan_start()
