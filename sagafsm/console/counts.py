"""The overview's counts of instances, by saga and status."""

import threading
import time
from collections import Counter, defaultdict

from sagafsm.stores import Store
from sagafsm.stores.protocol import NOT_LIVE, SagaKey

_REST_FACTOR = 50


class Counts:
    """Counts instances without keeping a large store busy.

    The live ones have an index, and are counted every time. Counting the others reads the whole
    table, so that count is used again for `_REST_FACTOR` times as long as it took.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._not_live: dict[tuple[str, int, str], int] = {}
        self._good_until = 0.0

    def by_saga(self) -> dict[SagaKey, Counter[str]]:
        """The sagas with the most stuck instances come first."""
        sagas: dict[SagaKey, Counter[str]] = defaultdict(Counter)
        for (saga, version, status), count in self._read().items():
            sagas[saga, version][status] = count
        order = sorted(sagas, key=lambda saga: (-sagas[saga]["stuck"], saga))
        return {saga: sagas[saga] for saga in order}

    def _read(self) -> dict[tuple[str, int, str], int]:
        with self._lock:
            began = time.monotonic()
            if began < self._good_until:
                return self._not_live | self._store.counts(live=True)
            counts = self._store.counts()
            self._not_live = {
                (saga, version, status): count
                for (saga, version, status), count in counts.items()
                if status in NOT_LIVE
            }
            self._good_until = began + (time.monotonic() - began) * _REST_FACTOR
            return counts
