"""Callers who wait for an instance to end or to get stuck, or for a request's verdict."""

import asyncio
import itertools
from collections.abc import Container, Iterable
from typing import Any

from sagafsm.stores.news import News, Wake
from sagafsm.stores.protocol import Row, Verdict

_ASKED_AT_ONCE = 500

Judgement = tuple[Verdict, str | None]
"""A verdict and its reason."""


class Waiters:
    """A future for each caller, by instance id or by the number of a request."""

    def __init__(self, news: News, poll_for_news: Wake) -> None:
        self._news, self._poll_for_news = news, poll_for_news
        self._by_id: dict[str, list[asyncio.Future[Row]]] = {}
        self._watched: set[str] = set()
        self._by_number: dict[int, list[asyncio.Future[Judgement | None]]] = {}

    def __len__(self) -> int:
        return len(self._by_id)

    def add(self, id: str) -> "asyncio.Future[Row]":
        future: asyncio.Future[Row] = asyncio.get_running_loop().create_future()
        self._by_id.setdefault(id, []).append(future)
        return future

    def watch(self, id: str) -> None:
        """Another runner may finish this instance, so poll at any news of it, if it is awaited."""
        if id in self._by_id and id not in self._watched:
            self._watched.add(id)
            self._news.watch(id, self._poll_for_news)

    def _take(self, id: str) -> list["asyncio.Future[Row]"]:
        if id in self._watched:
            self._watched.remove(id)
            self._news.unwatch(id, self._poll_for_news)
        return self._by_id.pop(id, [])

    def remove(self, id: str, future: "asyncio.Future[Row]") -> None:
        if future in (futures := self._by_id.get(id, [])):
            futures.remove(future)
            if not futures:
                self._take(id)

    def settle(self, row: Row) -> bool:
        """False if nobody waits for it here."""
        return _give_all(self._take(row.id), row)

    def add_for_verdict(self, number: int) -> "asyncio.Future[Judgement | None]":
        """It gets None if the caller has to look for the verdict in the store."""
        future: asyncio.Future[Judgement | None] = asyncio.get_running_loop().create_future()
        self._by_number.setdefault(number, []).append(future)
        return future

    def give_verdict(self, number: int, judgement: Judgement | None = None) -> bool:
        """False if nobody waits for it here."""
        return _give_all(self._by_number.pop(number, []), judgement)

    def awaited_verdicts(self) -> set[int]:
        return set(self._by_number)

    def to_ask_about(self, here: Container[str]) -> dict[str, list["asyncio.Future[Row]"]]:
        """Some waiters whose instance is not `here`, so that another runner may finish it."""
        ids = list(itertools.islice((id for id in self._by_id if id not in here), _ASKED_AT_ONCE))
        for id in ids:  # They move to the end, so that the next poll asks about others.
            self._by_id[id] = self._by_id.pop(id)
        return {id: list(self._by_id[id]) for id in ids}

    def fail_one(self, id: str, error: Exception) -> None:
        fail_all(self._take(id), error)

    def fail(self, error: Exception) -> None:
        for id in list(self._by_id):
            self.fail_one(id, error)
        for number in list(self._by_number):  # These requests are stored, so nothing has failed.
            self.give_verdict(number)


def _give_all(futures: list["asyncio.Future[Any]"], result: object) -> bool:
    for future in futures:
        if not future.done():
            future.set_result(result)
    return bool(futures)


def fail_all(futures: Iterable["asyncio.Future[Any]"], error: Exception) -> None:
    for future in futures:
        if not future.done():
            future.set_exception(error)
            # This marks it as seen: a caller that fails for the same reason never awaits it.
            future.exception()
