"""Keeps a trouble that lasts from filling the log."""

import math
import time


class LogLimit:
    """Allows one line about each topic in so many seconds.

    Any thread may use it. It has no lock, because a race costs only a repeated line.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._quiet_until: dict[str, float] = {}
        self._forget_at = -math.inf

    def allows(self, topic: str = "") -> bool:
        """Whether to log now. If so, the topic's quiet time begins."""
        now = time.monotonic()
        if now < self._quiet_until.get(topic, -math.inf):
            return False
        if now >= self._forget_at:  # A topic can name an instance, so there may be no end of them.
            known, self._forget_at = self._quiet_until.copy(), now + self._seconds
            self._quiet_until = {each: until for each, until in known.items() if until > now}
        self._quiet_until[topic] = now + self._seconds
        return True
