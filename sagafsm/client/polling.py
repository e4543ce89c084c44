"""How often a client asks the store about something that it waits for."""

import math
import time
from collections.abc import Iterator

from sagafsm.definition import Duration, seconds

_FIRST_PAUSE = 0.001
_LONGEST_PAUSE = 0.1


def longer_pause(pause: float) -> float:
    """Most answers come within milliseconds, and a long wait should cost the store little."""
    return min(pause * 1.5, _LONGEST_PAUSE)


def polls(timeout: Duration | None) -> Iterator[None]:
    """Yield at once, and then after ever longer sleeps until the timeout. None waits for ever."""
    until = math.inf if timeout is None else time.monotonic() + seconds(timeout)
    pause = _FIRST_PAUSE
    yield
    while (left := until - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        pause = longer_pause(pause)
        yield
