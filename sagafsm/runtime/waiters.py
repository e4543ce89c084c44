"""Callers who wait for an instance to end or to get stuck."""

import asyncio
import itertools
from collections.abc import Container, Iterable

from sagafsm.stores.protocol import Row

_ASKED_AT_ONCE = 500


class Waiters:
    def __init__(self) -> None:
        self.by_id: dict[str, list[asyncio.Future[Row]]] = {}

    def add(self, id: str) -> "asyncio.Future[Row]":
        future: asyncio.Future[Row] = asyncio.get_running_loop().create_future()
        self.by_id.setdefault(id, []).append(future)
        return future

    def remove(self, id: str, future: "asyncio.Future[Row]") -> None:
        if future in (futures := self.by_id.get(id, [])):
            futures.remove(future)
            if not futures:
                del self.by_id[id]

    def settle(self, row: Row) -> None:
        for future in self.by_id.pop(row.id, ()):
            if not future.done():
                future.set_result(row)

    def to_ask_about(self, held: Container[str]) -> dict[str, list["asyncio.Future[Row]"]]:
        """Some of those whose instance another runner may finish, each in turn."""
        ids = list(itertools.islice((id for id in self.by_id if id not in held), _ASKED_AT_ONCE))
        for id in ids:
            self.by_id[id] = self.by_id.pop(id)
        return {id: list(self.by_id[id]) for id in ids}

    def fail(self, error: Exception) -> None:
        fail_all(itertools.chain.from_iterable(self.by_id.values()), error)
        self.by_id.clear()


def fail_all(futures: Iterable["asyncio.Future[Row]"], error: Exception) -> None:
    for future in futures:
        if not future.done():
            future.set_exception(error)
            future.exception()  # A caller that is failing for the same reason never looks.
