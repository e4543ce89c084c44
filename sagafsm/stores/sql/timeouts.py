"""How long an operation on a SQL store may take, and how threads take turns on a connection."""

import contextlib
import contextvars
import functools
import math
import threading
import time
from collections.abc import Callable, Iterator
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

    @contextlib.contextmanager
    def take(self, store: str) -> Iterator[None]:
        """Hold `lock`. Raises `StoreUnavailable`, with this name, if waiting is of no use."""
        give_up_at, tries = time.monotonic() + QUEUE_SECONDS, [False]
        try:
            while True:
                # Ctrl-C can come as soon as a call returns, and would lose the result of a plain
                # one. Here the result is in the list by then, so the lock is never left held.
                tries.extend(map(self.lock.acquire, [True], [_TRIAL_SECONDS / 5]))
                if tries[-1]:
                    break
                self._raise_unless_worth_waiting(store, give_up_at)
            self._taken_at = time.monotonic()
            yield
        finally:
            if tries[-1]:
                self.lock.release()

    def _raise_unless_worth_waiting(self, store: str, give_up_at: float) -> None:
        now = time.monotonic()
        if (outage := self._outage) and now - self._taken_at > _TRIAL_SECONDS:
            raise StoreUnavailable(outage)
        if now > give_up_at:
            raise StoreUnavailable(
                f"The store {store} is unavailable: other threads have kept its connection "
                f"for {QUEUE_SECONDS:.0f} s."
            )

    def note_ending(self, failure: StoreError | None) -> None:
        """Call this at the end of a turn, which may have failed."""
        self._outage = str(failure) if type(failure) is StoreUnavailable else None
