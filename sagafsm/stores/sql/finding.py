"""Finds the instances that match a query, newest first, without reading the others' rows.

When matches are common, the quickest way is to go back from the newest instance. When they are
rare, it is to take them all from an index, and sort them. A database cannot know which it will be,
so the newest few are tried first.

The index of a field's values has them in that order already. A query that has several conditions
goes through the matches of the rarest, and looks the others up for each.
"""

from typing import Any

from sagafsm.stores.protocol import NOT_LIVE, Query
from sagafsm.stores.sql import schema
from sagafsm.stores.sql.session import Session

_LOOKED_AT_PER_MATCH = 20
"""Matches are common if at least one in this many of the newest instances is one."""
_MOST_LOOKED_AT = 100_000
_MOST_COUNTED = 5_000
"""Conditions that have this many matches are all taken to be as common as each other."""
_LAST_CHARACTER = "\U0010ffff"
_OF_A_FIELD = "saga = ? AND version = ? AND field = ?"
_ANY = "1 = 1"


def find(query: Query, session: Session, columns: str) -> list[Any]:
    if query.where:
        return _by_fields(query, session, columns)
    older, older_values = _older(query)
    matches, match_values = _conditions(query)
    values = [*older_values, *match_values]
    if query.limit is not None:
        looked_at = min(int(query.limit) * _LOOKED_AT_PER_MATCH, _MOST_LOOKED_AT)
        newest = (
            "SELECT uid, id, saga, version, status, state, created FROM {t}instances "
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


def _by_fields(query: Query, session: Session, columns: str) -> list[Any]:
    """Subqueries that give one value keep the database from joining whole tables."""
    older, older_values = _older(query)
    matches, match_values = _conditions(query)
    rarest = _rarest(query, session)
    checks, values = [older], list(older_values)
    for field, texts in query.where.items():
        if field != rarest:
            checks.append(
                "(SELECT value {in} FROM {t}indexed_fields AS other "
                "WHERE other.uid = candidate.uid AND field = ?)"
            )
            values += [list(texts), field]
    if rarest is None:
        where = " AND ".join([*checks, matches, *_index_conditions(query)])
        uids = f"SELECT uid FROM {{t}}instances AS candidate WHERE {where}"
        return _rows(session, columns, uids, [*values, *match_values], query.limit)
    if query.statuses or query.state or query.id_prefix or query.created_before is not None:
        checks.append(
            f"(SELECT {matches} FROM {{t}}instances AS own WHERE own.uid = candidate.uid)"
        )
        values += match_values
    newest = "" if query.limit is None else f" ORDER BY uid DESC LIMIT {int(query.limit)}"
    of_one_text = (
        "SELECT uid FROM (SELECT uid FROM {t}indexed_fields AS candidate "
        f"WHERE {_OF_A_FIELD} AND value = ? AND {' AND '.join(checks)}{newest}) AS of_one_text"
    )
    texts, start = query.where[rarest], (query.saga, query.version, rarest)
    uids = " UNION ALL ".join([of_one_text] * len(texts))
    all_values = [value for text in texts for value in (*start, text, *values)]
    return _rows(session, columns, uids, all_values, query.limit)


def _rarest(query: Query, session: Session) -> str | None:
    """The field with the fewest matches, or None if the statuses or the id's prefix have fewer."""
    # Each text is counted apart: without statistics, PostgreSQL would not look a list of them up.
    of_one_text = f"{{t}}indexed_fields WHERE {_OF_A_FIELD} AND value = ?"
    sources: dict[str | None, list[tuple[str, list[object]]]] = {
        field: [(of_one_text, [query.saga, query.version, field, text]) for text in texts]
        for field, texts in query.where.items()
    }
    if len(index := _index_conditions(query)) == 1:
        in_index = Query(query.statuses, query.saga, query.version)
        by_prefix = Query(id_prefix=query.id_prefix)
        matches, values = _conditions(by_prefix if index == [_ANY] else in_index)
        sources[None] = [(f"{{t}}instances WHERE {matches} AND {index[0]}", values)]
    if len(sources) == 1:
        return next(iter(sources))

    def count(source: str, values: list[object]) -> int:
        some = f"SELECT 1 FROM {source} LIMIT {_MOST_COUNTED}"
        return int(session.run(f"SELECT count(*) FROM ({some}) AS counted", *values)[0][0])

    return min(sources, key=lambda field: sum(count(*each) for each in sources[field]))


def _older(query: Query) -> tuple[str, list[object]]:
    after = "uid < (SELECT uid FROM {t}instances WHERE id = ?)"
    return _joined({after: query.after, "uid < ?": query.before_uid})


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
        return [_ANY]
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
            "state = ?": query.state,
            "created <= ?": query.created_before,
            "id >= ?": prefix,
            "id < ?": None if prefix is None else prefix + _LAST_CHARACTER,
        }
    )


def _joined(conditions: dict[str, object]) -> tuple[str, list[object]]:
    """The conditions that have a value, as the text of a WHERE clause and its parameters."""
    given = {sql: value for sql, value in conditions.items() if value is not None}
    return " AND ".join(given) or _ANY, list(given.values())
