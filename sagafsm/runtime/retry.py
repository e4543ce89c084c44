"""Waits out a store that is locked, full or restarting."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from sagafsm.errors import StoreError
from sagafsm.messages import frames_of
from sagafsm.support.threads import in_thread

log = logging.getLogger("sagafsm.runner")
T = TypeVar("T")

_SHORTEST_PAUSE_SECONDS = 0.01
_LONGEST_PAUSE_SECONDS = 1.0
_SECONDS_BETWEEN_LOGS = 30.0


class StoreRetry:
    """Tries an operation until the store takes it. Meanwhile nothing is sent, or lost."""

    def __init__(self) -> None:
        self.recovered_at = -math.inf
        """When the last outage ended, by `time.monotonic`."""
        self.trouble: str | None = None
        """Why the store is out of reach just now, in a sentence with no password or payload."""

    def in_thread(self, operation: Callable[[], T]) -> Awaitable[T]:
        """Run a blocking operation."""
        return self.run(lambda: in_thread(operation))

    async def run(self, operation: Callable[[], Awaitable[T]]) -> T:
        pause, logged_at = 0.0, -math.inf
        while True:
            try:
                result = await operation()
            except Exception as error:
                self.trouble = str(error) if isinstance(error, StoreError) else "The store fails."
                if time.monotonic() - logged_at > _SECONDS_BETWEEN_LOGS:
                    logged_at = time.monotonic()
                    _log_outage(error)
                pause = min(2 * pause + _SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS)
                await asyncio.sleep(pause)
            else:
                if pause:
                    self.trouble = None
                    log.warning("The store is back.")
                    self.recovered_at = time.monotonic()
                return result


def _log_outage(error: Exception) -> None:
    if isinstance(error, StoreError):
        log.error("%s Sagas wait until it is back.", error)
    else:  # Its message could quote a payload.
        log.error("%s Sagas wait until it is back.\n%s", type(error).__name__, frames_of(error))
