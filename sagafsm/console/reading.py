"""The console's lists and counts. Each reads one page of rows, and decodes no payload."""

import threading
import time
from collections import Counter, defaultdict
from datetime import datetime

import attrs
from msgspec.structs import replace

from sagafsm.core import keys
from sagafsm.core.records import Status
from sagafsm.messages import Cause
from sagafsm.storage import rows
from sagafsm.stores import Store
from sagafsm.stores.protocol import Query, Row, SagaKey
from sagafsm.views import moment

STATUSES: tuple[Status, ...] = (
    "stuck",
    "compensating",
    "running",
    "completed",
    "compensated",
    "abandoned",
)
"""Those that may need a person come first."""

_BULK = ("completed", "compensated")
_REST_PER_COUNT = 50


@attrs.frozen
class Line:
    """An instance in a list."""

    uid: str
    id: str
    saga: str
    version: int
    status: str
    state: str
    stuck: Cause | None
    cause: Cause | None
    created: datetime
    updated: datetime


def line_of(row: Row) -> Line:
    head = rows.read_head(row.head)
    place = row.uid, row.id, row.saga, row.version, row.status, row.state
    return Line(*place, head.stuck, head.cause, moment(row.created), moment(row.updated))


def stuck_first(store: Store, query: Query, size: int, *, past_stuck: bool = False) -> list[Line]:
    """The stuck instances that match, and then the others; newest first within each.

    `past_stuck` says among which of the two `query.after` was listed, as its status can change.
    """
    wanted, found = query.statuses or STATUSES, []
    if "stuck" in wanted and not past_stuck:
        found = store.find(replace(query, statuses=["stuck"], limit=size))
        query = replace(query, after=None)
    others = [status for status in wanted if status != "stuck"]
    if others and len(found) < size:
        found += store.find(replace(query, statuses=others, limit=size - len(found)))
    # One that was repaired between the two reads is in both.
    return [line_of(row) for row in {row.uid: row for row in found}.values()]


def exact_match(store: Store, text: str) -> str | None:
    """The instance that has this id, or a call with this key."""
    if store.rows([text]):
        return text
    uid, _ = keys.split_key(text) or ("", 0)
    return store.ids([uid]).get(uid)


class Counts:
    """Instances by saga and status.

    The live ones have an index, and are counted every time. Counting the ended ones reads the
    whole table, so after each count the store is left in peace 50 times as long as it took.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._bulk: dict[tuple[str, int, str], int] = {}
        self._good_until = 0.0

    def by_saga(self) -> dict[SagaKey, Counter[str]]:
        """The sagas with the most stuck instances come first."""
        sagas: dict[SagaKey, Counter[str]] = defaultdict(Counter)
        for (saga, version, status), count in self._read().items():
            sagas[saga, version][status] = count
        return dict(sorted(sagas.items(), key=lambda each: (-each[1]["stuck"], each[0])))

    def _read(self) -> dict[tuple[str, int, str], int]:
        with self._lock:
            began = time.monotonic()
            if began < self._good_until:
                return self._bulk | self._store.counts(live=True)
            counts = self._store.counts()
            self._bulk = {key: count for key, count in counts.items() if key[2] in _BULK}
            self._good_until = began + (time.monotonic() - began) * _REST_PER_COUNT
            return counts
