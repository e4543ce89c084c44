"""Tells the log of a trouble for as long as it lasts, without a line for each message."""

import logging
import time

log = logging.getLogger("sagafsm.rabbitmq")

SECONDS_BETWEEN_WARNINGS = 30.0


class Warnings:
    """The troubles that the log has been told of, each under the name of what it concerns."""

    def __init__(self) -> None:
        self._warned_at: dict[str, float] = {}

    def warn(self, subject: str, text: str) -> None:
        now, last = time.monotonic(), self._warned_at.get(subject)
        if last is None or now - last >= SECONDS_BETWEEN_WARNINGS:
            self._warned_at[subject] = now
            log.warning("%s", text)

    def is_over(self, subject: str) -> bool:
        """Forget a trouble. Returns whether there was one."""
        return self._warned_at.pop(subject, None) is not None
