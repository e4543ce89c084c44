"""Brings this release's new timers and waits to the instances that another one left at rest.

No runner looks at a resting instance until it is due, and the release that left it there did not
know of the new timer. So such an instance is sent a `Review`, which makes a runner claim it.
"""

import asyncio
import logging

from sagafsm.core import edits
from sagafsm.core.events import Review
from sagafsm.definition import Transition
from sagafsm.errors import StoreError, StoreUnavailable
from sagafsm.runtime.releases import KnownEdition, Releases
from sagafsm.runtime.stranding import pages
from sagafsm.storage import rows
from sagafsm.stores.protocol import Effects, Post, Query, Row, SagaKey, Store
from sagafsm.support.threads import in_thread

log = logging.getLogger("sagafsm.runner")

_FIRST_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 60.0


class Reviews:
    """Searches once for an edition that has stopped, and ever less often while it still runs."""

    def __init__(self, runner: str, store: Store, releases: Releases) -> None:
        self._runner, self._store, self._releases = runner, store, releases
        self._searched_at: dict[int, float] = {}
        """When the last search began for each edition, by the edition's `id`."""
        self._pause = _FIRST_PAUSE_SECONDS
        self._was_live: set[int] = set()
        self._refused: set[str] = set()
        """The ids that the log has named."""
        self._search: asyncio.Future[None] | None = None
        self._is_closed = False

    def begin_if_due(self) -> None:
        """A search may read many rows, so it runs beside the runner's work, in a thread."""
        if self._search and not self._search.done():
            return
        due = [
            (key, other)
            for key in self._releases.definitions
            for other in self._releases.others(key)
            if self._is_due(other)
        ]
        if due:
            self._search = in_thread(self._search_all, due)

    def _is_due(self, other: KnownEdition) -> bool:
        searched_at, now = self._searched_at.get(id(other)), self._store.now()
        if searched_at is None:
            return True
        if searched_at > other.live_until:
            return False
        has_just_stopped = id(other) in self._was_live and not self._releases.is_live(other)
        return has_just_stopped or now > other.live_until or now - searched_at >= self._pause

    def _search_all(self, due: list[tuple[SagaKey, KnownEdition]]) -> None:
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
        for key, other in due:
            began, is_live = self._store.now(), self._releases.is_live(other)
            try:
                if not self._send_reviews(key, other):
                    continue
            except StoreError:
                return  # The runner reports the outage, and the search is due again.
            self._searched_at[id(other)] = began
            (self._was_live.add if is_live else self._was_live.discard)(id(other))

    def _send_reviews(self, key: SagaKey, other: KnownEdition) -> bool:
        """False if the search must be made again."""
        is_complete = True
        added = edits.added_exits(self._releases.definitions[key], other.definition)
        if not added:
            return True
        for page in pages(self._store, Query(("running",), *key)):
            if self._is_closed:
                return False
            now = self._store.now()
            posts = [
                rows.post_of(row.id, Review(), now, keep=False)
                for row in page
                if _could_take_one(row, added.get(row.state, []))
                and _may_have_been_left_by(other, row)
            ]
            if posts:
                is_complete &= self._post(posts)
        return is_complete

    def _post(self, posts: list[Post]) -> bool:
        """False if the store has refused some. It then has all the others."""
        try:
            self._store.commit(self._runner, [], Effects(posts=posts))
        except StoreUnavailable:
            raise
        except StoreError as error:
            if len(posts) > 1:
                middle = len(posts) // 2
                return self._post(posts[:middle]) & self._post(posts[middle:])
            if (id := posts[0].instance) not in self._refused:
                self._refused.add(id)
                log.error("The instance %r cannot be told of this release yet. %s", id, error)
            return False
        return True

    async def close(self) -> None:
        self._is_closed = True
        if self._search:
            await asyncio.wait([self._search], timeout=1)


def _could_take_one(row: Row, exits: list[Transition]) -> bool:
    """A new wait matters only to an instance that holds a signal, whose expiry makes it due."""
    return any(each.kind != "wait" or row.due is not None for each in exits)


def _may_have_been_left_by(other: KnownEdition, row: Row) -> bool:
    try:
        head = rows.head_of(row)
    except rows.DamagedInstance:  # No runner can take it up.
        return False
    if row.updated > other.live_until or head.phase != "forward" or head.holder:
        return False
    timer, _ = head.timer or (None, None)
    # Only a release that has the timer can have set it.
    return not head.in_transition and (timer is None or timer in other.definition.named)
