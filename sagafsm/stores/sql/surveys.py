"""Counts a saga's instances and picks some at random, in one statement.

So an instance that ends meanwhile is seen exactly once. Where the index `not_live` has all that is
needed, each status has a SELECT of its own, which goes straight to its part of an index and need
not sort it. Elsewhere the rows must be read, and one SELECT for all statuses reads them only once.
It names no column that differs in schema 1.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import get_args

from sagafsm.core.records import ENDED, Status
from sagafsm.stores.protocol import NOT_LIVE
from sagafsm.stores.sql import schema
from sagafsm.stores.sql.session import Session
from sagafsm.stores.surveys import LONG_REVISION, Group, Scope, Survey

PURGED_THROUGH = "purged:"
"""With a saga's name after it, the setting that holds `Survey.purged_through`."""
_SCATTER_RANGE = 2**31
_IS_LONG = f"revision >= {LONG_REVISION}"
_STATUSES: list[Status] = sorted(get_args(Status), key=lambda status: status != "completed")
"""Most instances are completed, so that is the first that a row is compared with."""


def survey(
    session: Session, scope: Scope, shares: Mapping[Group, float], *, is_covered: bool
) -> Survey:
    parts = [[status] for status in _STATUSES] if is_covered else [_STATUSES]
    selects = [_select(scope, statuses, shares) for statuses in parts]
    found = session.run(
        " UNION ALL ".join(sql for sql, _ in selects),
        *(value for _, values in selects for value in values),
    )
    counts, sizes = Counter[tuple[str, str]](), Counter[Group]()
    picked = defaultdict[Group, dict[str, int]](dict)
    for status, state, count, changed, long, text in found:
        groups = Group(status, is_long=False), Group(status, is_long=True)
        counts[status, "" if status in ENDED else state] += count
        sizes.update({groups[0]: changed - long, groups[1]: long})
        words = (text or "").split()
        for uid, revision in zip(words[::2], map(int, words[1::2]), strict=True):
            picked[groups[revision >= LONG_REVISION]][uid] = revision
    return Survey(+counts, +sizes, dict(picked))


def _select(
    scope: Scope, statuses: Sequence[Status], shares: Mapping[Group, float]
) -> tuple[str, list[object]]:
    """A SELECT for these statuses, and its parameters."""
    since = -sys.float_info.max if scope.since is None else scope.since
    bound_of_each = " ".join(
        f"WHEN '{status}' THEN CASE WHEN {_IS_LONG} THEN ? ELSE ? END" for status in statuses
    )
    bounds = [
        int(shares.get(Group(status, is_long), 1) * _SCATTER_RANGE)
        for status in statuses
        for is_long in (True, False)
    ]
    key, grouped = "status, state", " GROUP BY status, state"
    if len(statuses) == 1 and statuses[0] in ENDED:
        key, grouped = f"'{statuses[0]}', ''", ""
    of_a_version = [] if scope.version is None else [scope.version]
    sql = (
        f"SELECT {key}, count(*), count(*) FILTER (WHERE updated >= ?), "
        f"count(*) FILTER (WHERE {_IS_LONG} AND updated >= ?), "
        "{joined}(uid || ' ' || revision, ' ') "
        f"FILTER (WHERE {{scatter}} < CASE status {bound_of_each} END AND updated >= ?) "
        f"FROM {{t}}instances WHERE ({' OR '.join(map(_is_counted, statuses))}) "
        f"AND saga = ?{' AND version = ?' * len(of_a_version)}{grouped}"
    )
    for_ended = [since for status in statuses if status in ENDED]
    return sql, [since, since, *bounds, since, *for_ended, scope.saga, *of_a_version]


def _is_counted(status: Status) -> str:
    """A database uses the index `live` only if a statement repeats its condition."""
    index = "" if status in NOT_LIVE else f" AND {schema.LIVE}"
    return f"status = '{status}'{index}{' AND updated >= ?' if status in ENDED else ''}"


def note_purge(session: Session, uids: list[str]) -> None:
    """Before these instances are deleted, record up to when their sagas' figures lack some."""
    later = "CAST(excluded.value AS DOUBLE PRECISION) > CAST(stored.value AS DOUBLE PRECISION)"
    latest = "SELECT saga, max(updated) FROM {t}instances WHERE uid {in} GROUP BY saga"
    # They are sorted so that two purges lock these rows in the same order.
    session.many(
        "INSERT INTO {t}settings AS stored VALUES (?, ?) "
        f"ON CONFLICT (name) DO UPDATE SET value = excluded.value WHERE {later}",
        [(PURGED_THROUGH + saga, repr(at)) for saga, at in sorted(session.run(latest, uids))],
    )
