"""The server's clock as this process knows it, so that all hosts agree on deadlines and timers."""

import functools
import math
import sys
import time
from collections.abc import Callable

_TOLERATED_SKEW = 0.02
"""The seconds by which our reading may differ from the server's before it is corrected."""
_TOLERATED_STEP = 0.5
_TRUSTED_SECONDS = 60.0
_SECONDS_BETWEEN_TRIES = 1.0

# Nobody can set this clock. Linux's usual one stands still while the host sleeps.
_steady: Callable[[], float] = time.monotonic
if sys.platform == "linux":
    _steady = functools.partial(time.clock_gettime, time.CLOCK_BOOTTIME)


class ServerClock:
    """Counts on from the server's latest answer, whatever is done to the host's own clock."""

    def __init__(self) -> None:
        self._offset = self._hosts_offset = time.time() - _steady()
        self._set_at = self._tried_at = -math.inf

    def now(self) -> float:
        return _steady() + self._offset

    def wants_setting(self) -> bool:
        """Whether the last answer is old, or the host's clock has jumped since.

        A jump can be a mistake or its correction. It can also make up for a time in which a
        virtual machine stood still, and only the server can tell which.
        """
        steady = _steady()
        has_jumped = abs(time.time() - steady - self._hosts_offset) > _TOLERATED_STEP
        is_doubtful = has_jumped or steady - self._set_at > _TRUSTED_SECONDS
        return is_doubtful and steady - self._tried_at > _SECONDS_BETWEEN_TRIES

    def set(self, ask_server: Callable[[], float]) -> None:
        """Follow the server's clock, but not its latency."""
        before = self.now()
        try:
            theirs = ask_server()
        except BaseException:
            self._tried_at = _steady()
            raise
        after = self.now()
        if not before - _TOLERATED_SKEW <= theirs <= after + _TOLERATED_SKEW:
            self._offset += theirs - min(max(theirs, before), after)
        self._set_at = _steady()
        self._hosts_offset = time.time() - self._set_at
