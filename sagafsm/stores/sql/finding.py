"""Finds the instances that match a query, newest first, without reading the others' rows.

When matches are common, the quickest way is to go back from the newest instance. When they are
rare, it is to take them all from an index, and sort them. A database cannot know which it will be,
so the newest few are tried first.
"""

from typing import Any

from sagafsm.stores.protocol import NOT_LIVE, Query
from sagafsm.stores.sql import schema
from sagafsm.stores.sql.session import Session

_LOOKED_AT_PER_MATCH = 20
"""Matches are common if at least one in this many of the newest instances is one."""
_MOST_LOOKED_AT = 100_000
_LAST_CHARACTER = "\U0010ffff"


def find(query: Query, session: Session, columns: str) -> list[Any]:
    older, older_values = _joined(
        {"uid < (SELECT uid FROM {t}instances WHERE id = ?)": query.after}
    )
    matches, match_values = _conditions(query)
    values = [*older_values, *match_values]
    if query.limit is not None:
        looked_at = min(int(query.limit) * _LOOKED_AT_PER_MATCH, _MOST_LOOKED_AT)
        newest = (
            "SELECT uid, id, saga, version, status, created FROM {t}instances "
            f"WHERE {older} ORDER BY uid DESC LIMIT {looked_at}"
        )
        among_newest = f"SELECT uid FROM ({newest}) AS newest WHERE {matches}"
        found = _rows(session, columns, among_newest, values, query.limit)
        if len(found) == query.limit:
            return found
    selects = [
        f"SELECT uid FROM {{t}}instances WHERE {older} AND {matches} AND {index}"
        for index in _index_conditions(query)
    ]
    return _rows(session, columns, " UNION ALL ".join(selects), values * len(selects), query.limit)


def _rows(
    session: Session, columns: str, uids: str, values: list[object], limit: int | None
) -> list[Any]:
    """The rows for the newest of the uids that a statement selects."""
    if limit is not None:
        # Sorting by an expression keeps the database from going through the table in order.
        uids = f"SELECT uid FROM ({uids}) AS found ORDER BY uid || '' DESC LIMIT {int(limit)}"
    select = f"SELECT {columns} FROM {{t}}instances WHERE uid IN ({uids}) ORDER BY uid DESC"
    return session.run(select, *values)


def _index_conditions(query: Query) -> list[str]:
    """A database uses a partial index only if a statement repeats the index's condition."""
    statuses = set(query.statuses)
    if statuses and statuses.isdisjoint(NOT_LIVE):
        return [schema.LIVE]
    if query.id_prefix is not None:
        return ["1 = 1"]
    if statuses and statuses <= NOT_LIVE:
        return [schema.NOT_LIVE]
    return [schema.LIVE, schema.NOT_LIVE]


def _conditions(query: Query) -> tuple[str, list[object]]:
    prefix = query.id_prefix
    return _joined(
        {
            "status {in}": list(query.statuses) or None,
            "saga = ?": query.saga,
            "version = ?": query.version,
            "created <= ?": query.created_before,
            "id >= ?": prefix,
            "id < ?": None if prefix is None else prefix + _LAST_CHARACTER,
        }
    )


def _joined(conditions: dict[str, object]) -> tuple[str, list[object]]:
    """The conditions that have a value, as the text of a WHERE clause and its parameters."""
    given = {sql: value for sql, value in conditions.items() if value is not None}
    return " AND ".join(given) or "1 = 1", list(given.values())
