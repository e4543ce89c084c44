"""Writes the instances' rows in a commit. A runner spends most of its time in the store here."""

import sqlite3
from collections.abc import Sequence

from msgspec.structs import astuple

from sagafsm.stores.protocol import Change, Row
from sagafsm.stores.sql import instances
from sagafsm.stores.sqlite import dialect
from sagafsm.stores.sqlite.session import SqliteSession

_INSERT = dialect.statement(instances.INSERT_ROW)
# No parameter is numbered, because Python 3.12.0 to 3.12.3 take that for a name and warn.
_SET_PROGRESS = dialect.statement(
    "UPDATE {t}instances SET state = ?, updated = ?, head = ?, data = coalesce(?, data), "
    "revision = revision + 1"
)
_FENCE = "WHERE uid = ? AND owned_by = ? AND revision = ?"
_UPDATE_ALL = f"{_SET_PROGRESS}, status = ?, due = ?, owned_by = ? {_FENCE}"
_UPDATE_PROGRESS = f"{_SET_PROGRESS} {_FENCE} AND status = ? AND due IS NULL"


def write_changes(session: SqliteSession, runner: str, changes: Sequence[Change]) -> set[str]:
    """Write the rows and pages that pass the revision check, and return the other uids."""
    cursor = session.connection.cursor()
    unwritten, pages = set(), []
    for change in changes:
        row = change.row
        if not change.is_new:
            was_written = _update(cursor, runner, row)
        elif len(row.input) <= instances.LONGEST_INPUT_IN_ROW:
            was_written = cursor.execute(_INSERT, astuple(row)).rowcount > 0
        else:
            was_written = instances.insert(session, row)
        if was_written:
            pages.append((row.uid, row.revision, change.page))
        else:
            unwritten.add(row.uid)
    session.many("INSERT INTO {t}journal VALUES (?, ?, ?)", pages)
    return unwritten


def _update(cursor: sqlite3.Cursor, runner: str, row: Row) -> bool:
    """Write the row if the stored one is the runner's, and is one revision behind.

    SQLite rewrites the index of every column that is set, even to the value that it has. Most
    changes leave the indexed columns as they are, so a statement without those is tried first.
    """
    progress = row.state, row.updated, row.head, row.data
    fence = row.uid, runner, row.revision - 1
    stays_with_runner = row.owner == runner and row.due is None
    if stays_with_runner:
        cursor.execute(_UPDATE_PROGRESS, (*progress, *fence, row.status))
        if cursor.rowcount:
            return True
    cursor.execute(_UPDATE_ALL, (*progress, row.status, row.due, row.owner, *fence))
    return cursor.rowcount > 0
