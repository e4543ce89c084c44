"""`Health`: what a platform's probes ask of a process."""

import asyncio
import time

import attrs

from sagafsm.errors import StoreError
from sagafsm.stores.protocol import Store
from sagafsm.support.threads import in_thread

SILENT_SECONDS = 5.0
"""A store that takes longer than this over a small read counts as out of reach."""
_SECONDS_BETWEEN_READS = 1.0


@attrs.frozen
class Health:
    live: bool
    """False only if a restart would help. An outage of the store or a broker leaves it true."""
    ready: bool
    """Whether it does its work just now."""
    reasons: tuple[str, ...] = ()
    """Why it is not ready, in sentences with no payload or password."""


class StoreWatch:
    """Keeps reading from a store, for a process that would not notice an outage while idle."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._failure: str | None = None
        self._asked_at: float | None = None

    @property
    def trouble(self) -> str | None:
        asked_at = self._asked_at
        if asked_at is not None and (silence := time.monotonic() - asked_at) > SILENT_SECONDS:
            return f"The store has not answered for {silence:.0f} s."
        return self._failure

    async def run(self) -> None:
        while True:
            self._asked_at = time.monotonic()
            try:
                await in_thread(self._store.runners)
                self._failure = None
            except Exception as error:
                self._failure = str(error) if isinstance(error, StoreError) else "The store fails."
            self._asked_at = None
            await asyncio.sleep(_SECONDS_BETWEEN_READS)
