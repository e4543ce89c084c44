"""Holds an async handler at an `asyncio.sleep`, so that another call can run in the middle of it.

A sleep is how a fake service says that time passes, and it comes at the same place in every run.
Any other wait depends on real I/O or on other tasks, which a search can neither steer nor replay.
"""

import asyncio
import functools
import types
from collections.abc import Awaitable, Callable, Generator
from typing import Any

MOST_SLEEPS = 5
"""A handler that sleeps more often may be polling, even for the end of the one that is held."""

Interlude = Callable[[], None]
"""What happens while a handler is held."""

_SLEEP = asyncio.sleep.__code__


class Overlap:
    """Follows one call of a handler. After each sleep, `choose` may give an interlude."""

    def __init__(self, choose: Callable[[], Interlude | None], held: "Overlap | None") -> None:
        self._choose, self._held = choose, held
        self.interlude: Interlude | None = None
        self.has_stopped = asyncio.Event()
        """The handler has ended, or is held."""
        self.may_go_on = asyncio.Event()

    async def follow(self, started: Awaitable[Any]) -> Any:
        """Await what the handler gave."""
        return await self._step_through(_awaited(started))

    @types.coroutine
    def _step_through(self, handler: Any) -> Generator[Any, None, Any]:
        sleeps, has_only_slept = 0, True
        step = functools.partial(handler.send, None)
        while True:
            try:
                awaited = step()
            except StopIteration as end:
                return end.value
            sleeps += 1
            has_only_slept = has_only_slept and sleeps <= MOST_SLEEPS and _is_asleep(handler)
            if self._held and not has_only_slept:
                self._held.may_go_on.set()  # That one may have a lock which this one waits for.
            try:
                yield awaited
                if has_only_slept and not self.interlude and (chosen := self._choose()):
                    self.interlude = chosen
                    self.has_stopped.set()
                    yield from self.may_go_on.wait().__await__()
            except BaseException as error:
                step = functools.partial(handler.throw, error)
            else:
                step = functools.partial(handler.send, None)


async def _awaited(started: Awaitable[Any]) -> Any:
    return await started


def _is_asleep(coroutine: object) -> bool:
    while isinstance(coroutine, types.CoroutineType):
        if coroutine.cr_code is _SLEEP:
            return True
        coroutine = coroutine.cr_await
    return False
