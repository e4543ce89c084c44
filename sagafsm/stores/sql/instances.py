"""Adds, deletes and counts instances, whose rows can be in several tables."""

from collections.abc import Sequence

from msgspec.structs import astuple, replace

from sagafsm.stores.protocol import Row
from sagafsm.stores.sql import bulk, locks, schema
from sagafsm.stores.sql.session import ROW_COLUMNS, Session

LONGEST_INPUT_IN_ROW = 2000
"""SQLite rewrites a whole row at every step. Up to this length, a second row would cost more."""

_PARAMETERS = ", ".join("?" for _ in Row.__struct_fields__)
INSERT_ROW = (
    f"INSERT INTO {{t}}instances ({ROW_COLUMNS}) VALUES ({_PARAMETERS}) ON CONFLICT DO NOTHING"
)


def insert_whole(session: Session, row: Row) -> bool:
    """Add an instance in one statement, with its input in its row. False as for `insert`."""
    return bool(session.run(f"{INSERT_ROW} RETURNING uid", *astuple(row)))


def insert(session: Session, row: Row) -> bool:
    """Add an instance, inside a transaction. False if its id or uid is taken."""
    if len(row.input) <= LONGEST_INPUT_IN_ROW:
        return insert_whole(session, row)
    if not insert_whole(session, replace(row, input="")):
        return False
    session.run("INSERT INTO {t}inputs VALUES (?, ?)", row.uid, row.input)
    return True


def insert_many(session: Session, rows: Sequence[Row]) -> set[str]:
    """Add the instances whose ids and uids are free, and return their uids."""
    short = [astuple(row) for row in rows if _is_short(row)]
    added = {uid for (uid,) in bulk.write(session, f"{INSERT_ROW} RETURNING uid", short)}
    return added | {row.uid for row in rows if not _is_short(row) and insert(session, row)}


def _is_short(row: Row) -> bool:
    """Only short rows share a statement, so that none grows large."""
    return max(len(row.input), len(row.data or "")) <= LONGEST_INPUT_IN_ROW


def delete(session: Session, uids: list[str]) -> None:
    """Delete instances, and all that is kept under their uids."""
    locks.before_purge(session, uids)
    for table in schema.TABLES_BY_UID:
        session.run(f"DELETE FROM {{t}}{table} WHERE uid {{in}}", uids)


def count(session: Session, *, live: bool) -> dict[tuple[str, int, str], int]:
    # Each condition is that of an index, which has all that a count needs, in this order.
    count_each = [
        f"SELECT saga, version, status, count(*) FROM {{t}}instances WHERE {condition} "
        "GROUP BY status, saga, version"
        for condition in ([schema.LIVE] if live else [schema.LIVE, schema.NOT_LIVE])
    ]
    found = session.run(" UNION ALL ".join(count_each))
    return {(saga, version, status): number for saga, version, status, number in found}
