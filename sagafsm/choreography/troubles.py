"""How the inbox and the outbox tell the log of trouble that lasts, without flooding it."""

import asyncio
import logging
import math
import time
import traceback
from collections.abc import Coroutine, Hashable
from typing import Any

from sagafsm import limits
from sagafsm.errors import SagaError
from sagafsm.stores.failures import StoreGone

log = logging.getLogger("sagafsm.peer")

_SECONDS_BETWEEN_WARNINGS = 30.0


class Troubles:
    def __init__(self) -> None:
        self._warned_at: dict[Hashable, float] = {}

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


def watched(work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
    """A task that nobody awaits for a long time. If it fails, the log says so at once."""

    def report(task: "asyncio.Task[None]") -> None:
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, StoreGone):  # `StoreRetry` has logged that one.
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
