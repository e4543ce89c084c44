"""Counts a saga's instances and picks some at random, in one pass over them.

Each status has a SELECT of its own, which can go straight to its part of an index. They are joined
into one statement, so an instance that ends meanwhile is seen exactly once.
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
_IS_PICKED = f"{{scatter}} < CASE WHEN {_IS_LONG} THEN ? ELSE ? END"
_PICKED = "{joined}(uid || ' ' || revision, ' ')"


def survey(
    session: Session, scope: Scope, shares: Mapping[Group, float], purged_through: str | None
) -> Survey:
    selects = [_select(scope, status, shares) for status in get_args(Status)]
    found = session.run(
        " UNION ALL ".join(sql for sql, _ in selects),
        *(value for _, values in selects for value in values),
    )
    counts, sizes = Counter[tuple[str, str]](), Counter[Group]()
    picked = defaultdict[Group, dict[str, int]](dict)
    for status, state, count, unchanged, long, text in found:
        groups = Group(status, is_long=False), Group(status, is_long=True)
        counts[status, state] = count
        sizes.update({groups[0]: count - unchanged - long, groups[1]: long})
        words = (text or "").split()
        for uid, revision in zip(words[::2], map(int, words[1::2]), strict=True):
            picked[groups[revision >= LONG_REVISION]][uid] = revision
    roles = session.run("SELECT role_name FROM {t}peer")
    return Survey(
        counts=+counts,
        sizes=+sizes,
        picked=dict(picked),
        purged_through=None if purged_through is None else float(purged_through),
        role=roles[0][0] if roles else None,
    )


def _select(
    scope: Scope, status: Status, shares: Mapping[Group, float]
) -> tuple[str, list[object]]:
    """One status's SELECT, with its parameters. It repeats the condition of that status's index."""
    index = schema.NOT_LIVE if status in NOT_LIVE else schema.LIVE
    source = f"{{t}}instances WHERE {index} AND status = '{status}' AND saga = ?"
    whose: list[object] = [scope.saga]
    if scope.version is not None:
        source, whose = f"{source} AND version = ?", [*whose, scope.version]
    since = -sys.float_info.max if scope.since is None else scope.since
    bounds = [int(shares.get(Group(status, long), 1) * _SCATTER_RANGE) for long in (True, False)]
    if status in ENDED:  # Their states are in no index, and there can be millions of them.
        return (
            f"SELECT '{status}', '', count(*), 0, count(*) FILTER (WHERE {_IS_LONG}), "
            f"{_PICKED} FILTER (WHERE {_IS_PICKED}) FROM {source} AND updated >= ?"
        ), [*bounds, *whose, since]
    return (
        f"SELECT '{status}', state, count(*), count(*) FILTER (WHERE updated < ?), "
        f"count(*) FILTER (WHERE {_IS_LONG} AND updated >= ?), "
        f"{_PICKED} FILTER (WHERE {_IS_PICKED} AND updated >= ?) FROM {source} GROUP BY state"
    ), [since, since, *bounds, since, *whose]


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
