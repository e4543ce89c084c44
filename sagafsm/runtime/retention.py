"""`retain=`: a runner purges the families that were completed or compensated long enough ago."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator

from sagafsm.client.purging import purging_in_batches
from sagafsm.definition import Duration, seconds
from sagafsm.dsl.options import is_duration
from sagafsm.errors import SagaError, StoreError
from sagafsm.runtime.loop import LAST_COMMIT_SECONDS
from sagafsm.stores.protocol import NOT_LIVE, Store
from sagafsm.stores.purges import Purge
from sagafsm.support.threads import in_thread

log = logging.getLogger("sagafsm.runner")

_SWEEPS_PER_RETENTION = 10
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.25, 600.0
"""The bounds of the seconds between two sweeps."""
_REST_PER_WORK = 3
"""After a batch, the store is left to the runner for this many times as long as the batch took."""


def retained_seconds(retain: Duration | None) -> float | None:
    """Check `retain=`. Zero is refused, because it could be meant as "never purge"."""
    if retain is not None and not is_duration(retain, zero=False):
        raise SagaError(f"retain= is {retain!r}; give a time above 0, or None to keep everything.")
    return None if retain is None else seconds(retain)


class Retention:
    """Sweeps through the store, oldest first, in a task of its own beside the runner's loop."""

    def __init__(self, store: Store, retained: float) -> None:
        """Raises `StoreError` if the store lacks the ability."""
        self._store = purging_in_batches(store, "retain=")
        self._now, self._retained = store.now, retained
        self._stopping = asyncio.Event()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Sweep now and then during the block. A batch that is under way at its end may finish."""
        task = asyncio.create_task(self._run(), name="sagafsm retention")
        try:
            yield
        finally:
            self._stopping.set()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(task, LAST_COMMIT_SECONDS)

    async def _run(self) -> None:
        pause = min(max(self._retained / _SWEEPS_PER_RETENTION, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        while not self._stopping.is_set():
            try:
                if count := await self.sweep():
                    log.info("Purged %d instance(s) that were older than retain=.", count)
            except Exception as error:  # Sagas go on, whatever becomes of their purging.
                shown = error if isinstance(error, StoreError) else type(error).__name__
                log.warning("Purging for retain= failed, and will be tried again: %s", shown)
            await self._rest(pause)

    async def sweep(self) -> int:
        """Purge what is old enough now, and count it. An abandoned member keeps its family."""
        purge = Purge(before=self._now() - self._retained, statuses=NOT_LIVE)
        count, after = 0, ""
        while not self._stopping.is_set():
            began = time.monotonic()
            purged = await in_thread(self._store.purge_batch, purge, after)
            count += purged.count
            if purged.after is None or purged.has_reached_young:
                break
            after = purged.after
            await self._rest((time.monotonic() - began) * _REST_PER_WORK)
        return count

    async def _rest(self, pause: float) -> None:
        """Sleep, but not beyond the runner's stop."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), pause)
