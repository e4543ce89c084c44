"""Counts a saga's instances and picks some at random, in one statement.

So an instance that ends meanwhile is seen exactly once. Each status has a SELECT of its own, which
goes straight to its part of an index and need not sort it. It names no column that differs in
schema 1.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Mapping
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


def survey(session: Session, scope: Scope, shares: Mapping[Group, float]) -> Survey:
    selects = [_select(scope, status, shares) for status in get_args(Status)]
    found = session.run(
        " UNION ALL ".join(sql for sql, _ in selects),
        *(value for _, values in selects for value in values),
    )
    counts, sizes = Counter[tuple[str, str]](), Counter[Group]()
    picked = defaultdict[Group, dict[str, int]](dict)
    for status, state, count, changed, long, text in found:
        groups = Group(status, is_long=False), Group(status, is_long=True)
        counts[status, state] += count
        sizes.update({groups[0]: changed - long, groups[1]: long})
        words = (text or "").split()
        for uid, revision in zip(words[::2], map(int, words[1::2]), strict=True):
            picked[groups[revision >= LONG_REVISION]][uid] = revision
    return Survey(+counts, +sizes, dict(picked))


def _select(
    scope: Scope, status: Status, shares: Mapping[Group, float]
) -> tuple[str, list[object]]:
    """A SELECT for this status, and its parameters. Ended instances count only in the period."""
    since = -sys.float_info.max if scope.since is None else scope.since
    bounds = [int(shares.get(Group(status, long), 1) * _SCATTER_RANGE) for long in (True, False)]
    # A database uses the index `live` only if a statement repeats its condition.
    conditions = [
        f"status = '{status}'",
        *([] if status in NOT_LIVE else [schema.LIVE]),
        "saga = ?",
    ]
    values: list[object] = [since, since, *bounds, since, scope.saga]
    if scope.version is not None:
        conditions.append("version = ?")
        values.append(scope.version)
    if status in ENDED:
        conditions.append("updated >= ?")
        values.append(since)
    state, grouped = ("''", "") if status in ENDED else ("state", " GROUP BY state")
    sql = (
        f"SELECT '{status}', {state}, count(*), count(*) FILTER (WHERE updated >= ?), "
        f"count(*) FILTER (WHERE {_IS_LONG} AND updated >= ?), "
        "{joined}(uid || ' ' || revision, ' ') "
        f"FILTER (WHERE {{scatter}} < CASE WHEN {_IS_LONG} THEN ? ELSE ? END AND updated >= ?) "
        f"FROM {{t}}instances WHERE {' AND '.join(conditions)}{grouped}"
    )
    return sql, values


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
