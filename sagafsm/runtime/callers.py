"""`Runner.signal` and `Runner.wait`, whose many callers share their trips to the store.

Only the usual case is served here. Any other goes the way that a client takes.
"""

import asyncio
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sagafsm.client.blocking import Receipt, receipt_of
from sagafsm.errors import StoreError
from sagafsm.runtime.announcing import Announcer
from sagafsm.runtime.retry import is_outage
from sagafsm.runtime.waiters import Waiters
from sagafsm.storage.keyed import KeyedStore
from sagafsm.stores.protocol import Post, Row
from sagafsm.support.gathering import Gathering, Item, Result

_SECONDS_FOR_OWN_VERDICT = 0.25
"""After this a caller reads the store, in case another runner has judged its request."""


class _Signal(NamedTuple):
    id: str
    post_for: Callable[[Row | None], Post]
    """It checks the signal against the instance's row, and gives it the store's time."""


class Sent(NamedTuple):
    receipt: Receipt
    has_instance: bool


class Callers:
    """Gathers the reads and the signals of the tasks on the runner's own event loop."""

    def __init__(self, store: KeyedStore, waiters: Waiters, announcer: Announcer) -> None:
        self._store, self._waiters, self._announcer = store, waiters, announcer
        self._loop = asyncio.get_running_loop()
        self._reads = Gathering(_unless_refused(self._read_all))
        self._signals = Gathering(_unless_refused(self._post_all))

    async def row(self, id: str) -> Row | None:
        """None if there is no such instance, or if it has to be read alone."""
        return await self._reads.add(id) if asyncio.get_running_loop() is self._loop else None

    async def signal(self, id: str, post_for: Callable[[Row | None], Post]) -> Sent | None:
        """It returns once the signal is durable. After None, it has yet to be stored alone."""
        if asyncio.get_running_loop() is self._loop and self._store.posts_many:
            return await self._signals.add(_Signal(id, post_for))
        return None

    async def verdict(self, receipt: Receipt, seconds: float) -> Receipt:
        """The verdict that this runner commits. It is still pending if another has the instance."""
        judged = self._waiters.add_for_verdict(receipt.number)
        seconds = min(seconds, _SECONDS_FOR_OWN_VERDICT)
        timer = self._loop.call_later(seconds, self._waiters.give_verdict, receipt.number)
        try:
            verdict = await judged
        finally:
            timer.cancel()
        return Receipt(receipt.id, receipt.number, *verdict) if verdict else receipt

    def _read_all(self, ids: list[str]) -> list[Row | None]:
        rows = {row.id: row for row in self._store.rows(ids)}
        return [rows.get(id) for id in ids]

    def _post_all(self, signals: list[_Signal]) -> list[Sent | Exception | None]:
        rows = {row.id: row for row in self._store.rows([each.id for each in signals])}
        outcomes: list[Sent | Exception | None] = [None] * len(signals)
        posts: dict[int, Post] = {}
        for position, (id, post_for) in enumerate(signals):
            try:
                posts[position] = post_for(rows.get(id))
            except Exception as error:
                outcomes[position] = error
        if posts:
            stored = self._store.post_many(list(posts.values()))
            for position, posted in zip(posts, stored, strict=True):
                outcomes[position] = Sent(receipt_of(posted), posted.instance in rows)
            self._announcer.announce_requests()
        return outcomes


def _unless_refused(
    work: Callable[[list[Item]], Sequence[Result | Exception | None]],
) -> Callable[[list[Item]], Sequence[Result | Exception | None]]:
    """A locked or damaged row may be to blame for a refusal, so then every item gets None."""

    def guarded(items: list[Item]) -> Sequence[Result | Exception | None]:
        try:
            return work(items)
        except StoreError as error:
            if is_outage(error):  # A write may have gone through, and must not be repeated.
                raise
            return [None] * len(items)

    return guarded
