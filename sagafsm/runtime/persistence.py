"""Waits out a store that is locked, full or restarting."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from typing import TypeVar

from sagafsm.errors import StoreError
from sagafsm.messages import frames_of
from sagafsm.support.threads import in_thread

log = logging.getLogger("sagafsm.runner")
T = TypeVar("T")


class Persistence:
    def __init__(self) -> None:
        self.recovered = -math.inf
        """When the last outage ended, by `time.monotonic`."""

    async def run(self, operation: Callable[[], T], *, head_start: bool = False) -> T:
        """Try until the store takes it. Meanwhile nothing is sent, and nothing is lost."""
        pause, said = 0.0, -math.inf
        while True:
            try:
                result = await in_thread(operation, head_start=head_start)
            except Exception as error:
                if time.monotonic() - said > 30:
                    said = time.monotonic()
                    problem = error if isinstance(error, StoreError) else type(error).__name__
                    where = "" if isinstance(error, StoreError) else "\n" + frames_of(error)
                    log.error("%s Sagas wait until it is back.%s", problem, where)
                pause = min(2 * pause + 0.01, 1.0)
                await asyncio.sleep(pause)
            else:
                if pause:
                    log.warning("The store is back.")
                    self.recovered = time.monotonic()
                return result
