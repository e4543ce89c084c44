"""How long an operation on a SQL store may take, and how threads take turns on a connection."""

import contextvars
import functools
import math
import threading
import time
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from sagafsm.errors import StoreError, StoreUnavailable

P = ParamSpec("P")
T = TypeVar("T")

OPERATION_SECONDS = 22.0
"""An operation ends after this in all, unless it is `long_work`."""
QUEUE_SECONDS = 18.0
"""The part of that which it may spend waiting for a connection that other threads are using."""
_TRIAL_SECONDS = 0.5
"""After an outage, a thread that has been at work for this long is taken to be in it still."""

_is_long_work = contextvars.ContextVar("is_long_work", default=False)


def long_work(function: Callable[P, T]) -> Callable[P, T]:
    """Let an operation go on for as long as the database is seen to work on it."""

    @functools.wraps(function)
    def marked(*arguments: P.args, **options: P.kwargs) -> T:
        token = _is_long_work.set(True)
        try:
            return function(*arguments, **options)
        finally:
            _is_long_work.reset(token)

    return marked


def deadline() -> float:
    """When an operation that begins now must end, by `time.monotonic`."""
    return math.inf if _is_long_work.get() else time.monotonic() + OPERATION_SECONDS


class Turns:
    """The lock of a connection that threads share.

    In an outage one thread at a time finds out whether it is over, and the others fail at once.
    If each waited for its own timeout, the last of many would wait for hours.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._outage: str | None = None
        """What the latest turn raised, if that was an outage."""
        self._taken_at = 0.0

    def take(self, store: str) -> None:
        """Acquire `lock`. Raises `StoreUnavailable`, with this name, if waiting is of no use."""
        give_up_at = time.monotonic() + QUEUE_SECONDS
        while not self.lock.acquire(timeout=_TRIAL_SECONDS / 5):
            now = time.monotonic()
            if (outage := self._outage) and now - self._taken_at > _TRIAL_SECONDS:
                raise StoreUnavailable(outage)
            if now > give_up_at:
                raise StoreUnavailable(
                    f"The store {store} is unavailable: other threads have kept its connection "
                    f"for {QUEUE_SECONDS:.0f} s."
                )
        self._taken_at = time.monotonic()

    def end(self, failure: StoreError | None) -> None:
        """Release `lock` after a turn, which may have failed."""
        self._outage = str(failure) if type(failure) is StoreUnavailable else None
        self.lock.release()
