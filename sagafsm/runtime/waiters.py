"""Callers who wait for an instance to end or to get stuck."""

import asyncio
import itertools
from collections.abc import Container, Iterable
from typing import Any

from sagafsm.stores.protocol import Row

_ASKED_AT_ONCE = 500


class Waiters:
    """A future for each caller of `run` or `wait`, by instance id."""

    def __init__(self) -> None:
        self._by_id: dict[str, list[asyncio.Future[Row]]] = {}

    def __len__(self) -> int:
        return len(self._by_id)

    def add(self, id: str) -> "asyncio.Future[Row]":
        future: asyncio.Future[Row] = asyncio.get_running_loop().create_future()
        self._by_id.setdefault(id, []).append(future)
        return future

    def remove(self, id: str, future: "asyncio.Future[Row]") -> None:
        if future in (futures := self._by_id.get(id, [])):
            futures.remove(future)
            if not futures:
                del self._by_id[id]

    def settle(self, row: Row) -> None:
        for future in self._by_id.pop(row.id, ()):
            if not future.done():
                future.set_result(row)

    def to_ask_about(self, here: Container[str]) -> dict[str, list["asyncio.Future[Row]"]]:
        """Some waiters whose instance is not `here`, so that another runner may finish it."""
        ids = list(itertools.islice((id for id in self._by_id if id not in here), _ASKED_AT_ONCE))
        for id in ids:  # They move to the end, so that the next poll asks about others.
            self._by_id[id] = self._by_id.pop(id)
        return {id: list(self._by_id[id]) for id in ids}

    def fail_one(self, id: str, error: Exception) -> None:
        fail_all(self._by_id.pop(id, ()), error)

    def fail(self, error: Exception) -> None:
        fail_all(itertools.chain.from_iterable(self._by_id.values()), error)
        self._by_id.clear()


def fail_all(futures: Iterable["asyncio.Future[Any]"], error: Exception) -> None:
    for future in futures:
        if not future.done():
            future.set_exception(error)
            # This marks it as seen: a caller that fails for the same reason never awaits it.
            future.exception()
