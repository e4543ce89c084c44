"""Figures that take a pass over many instances, and must not hold a page up."""

import contextlib
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Generic, TypeVar

from sagafsm.errors import SagaError
from sagafsm.stores import Store
from sagafsm.stores.protocol import NOT_LIVE, SagaKey

T = TypeVar("T")
_REST_FACTOR = 10
_MOST_ENDED_AT_ONCE = 50_000


class Recounted(Generic[T]):
    """A figure that is counted for every page while it is small.

    Once it is large, a page gets the last count with its time, which the page must show. A thread
    counts again, and rests for `_REST_FACTOR` times as long as that took.
    """

    def __init__(self, store: Store, count: Callable[[], T], is_large: Callable[[T], bool]) -> None:
        self._store, self._count, self._is_large = store, count, is_large
        self._large: tuple[T, float] | None = None
        self._rests_until, self._counting = 0.0, threading.Lock()

    def get(self) -> tuple[T, float | None]:
        """The figure, and when it was counted unless that is now."""
        if (large := self._large) is None:
            return self._counted(), None
        if time.monotonic() >= self._rests_until and self._counting.acquire(blocking=False):
            threading.Thread(target=self._count_aside, name="sagafsm-count", daemon=True).start()
        return large

    def _counted(self) -> T:
        began, at = time.monotonic(), self._store.now()
        figure = self._count()
        self._rests_until = began + (time.monotonic() - began) * _REST_FACTOR
        self._large = (figure, at) if self._is_large(figure) else None
        return figure

    def _count_aside(self) -> None:
        try:
            with contextlib.suppress(SagaError):  # A page meets the same trouble, and reports it.
                self._counted()
        finally:
            self._counting.release()


class Counts:
    """The counts by saga and status. Those of live instances are always current."""

    def __init__(self, store: Store) -> None:
        self._all = Recounted(
            store, store.counts, lambda counts: sum(counts.values()) > _MOST_ENDED_AT_ONCE
        )

    def are_many(self) -> bool:
        """Whether a pass over the store's instances would hold a page up."""
        counts, _ = self._all.get()
        return sum(counts.values()) > _MOST_ENDED_AT_ONCE

    def by_saga(
        self, live: dict[tuple[str, int, str], int]
    ) -> tuple[dict[SagaKey, Counter[str]], float | None]:
        """The sagas with the most stuck instances come first. The time is as `Recounted.get`'s."""
        counts, at = self._all.get()
        ended = {key: count for key, count in counts.items() if key[2] in NOT_LIVE}
        sagas: dict[SagaKey, Counter[str]] = defaultdict(Counter)
        for (saga, version, status), count in (ended | live).items():
            sagas[saga, version][status] = count
        order = sorted(sagas, key=lambda saga: (-sagas[saga]["stuck"], saga))
        return {saga: sagas[saga] for saga in order}, at
