"""What the inbox and the outbox do about trouble that lasts: they say so, and they go on."""

import asyncio
import logging
import math
import time
import traceback
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, TypeVar

from sagafsm import limits
from sagafsm.errors import SagaError
from sagafsm.support.threads import in_thread

log = logging.getLogger("sagafsm.peer")
T = TypeVar("T")

_SECONDS_BETWEEN_WARNINGS = 30.0
_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.01, 1.0


class Troubles:
    def __init__(self) -> None:
        self._warned_at: dict[Hashable, float] = {}
        self.with_store: str | None = None
        """Why the latest operation on the store failed, or None if it did not."""

    def warn(self, about: Hashable, message: str) -> None:
        """Log a warning, unless there has just been one about the same thing."""
        now = time.monotonic()
        if now - self._warned_at.get(about, -math.inf) >= _SECONDS_BETWEEN_WARNINGS:
            self._warned_at[about] = now
            log.warning("%s", limits.printable(message))

    def end(self, about: Hashable, message: str) -> None:
        """Say that a trouble is over, if there was a warning about it."""
        if self._warned_at.pop(about, None) is not None:
            log.warning("%s", limits.printable(message))

    async def in_store(self, operation: Callable[[], T]) -> T:
        """Run a blocking operation, again and again until the store takes it."""
        pause = 0.0
        while True:
            try:
                result = await in_thread(operation)
            except Exception as error:
                self.with_store = f"Events wait until the store works again: {described(error)}"
                self.warn("store", self.with_store)
            else:
                self.with_store = None
                return result
            pause = min(2 * pause + _SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS)
            await asyncio.sleep(pause)


def watched(work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
    """A task that nobody awaits for a long time. If it fails, the log says so at once."""

    def report(task: "asyncio.Task[None]") -> None:
        if not task.cancelled() and (error := task.exception()):
            log.critical("A task that moves this peer's events has failed: %s", described(error))

    task = asyncio.create_task(work)
    task.add_done_callback(report)
    return task


def described(error: BaseException) -> str:
    """Only our own errors have messages that are sure to quote no payload."""
    if isinstance(error, SagaError):
        return str(error)
    last = traceback.extract_tb(error.__traceback__)[-1:]
    return type(error).__name__ + "".join(f" at {at.filename}:{at.lineno}" for at in last)
