"""How a runner's changes reach SQLite: many in one statement.

Python lets go of the interpreter while SQLite runs a statement, and a busy event loop then keeps
it for milliseconds. With a statement for each row, a commit could therefore only run while the
loop stands still. With one statement for all of them, both work at the same time.

One statement cannot write two tables, so it inserts into a view whose triggers do that. The view
is temporary: it belongs to the connection, and is not part of the store.
"""

import functools
import math
from collections.abc import Sequence

from sagafsm.stores.protocol import Change
from sagafsm.stores.sql.instances import LONGEST_INPUT_IN_ROW
from sagafsm.stores.sqlite import dialect
from sagafsm.stores.sqlite.session import SqliteSession

MOST_IN_A_STATEMENT = 256
_ROUNDED_TO = 8
"""Each number of rows is a statement to prepare, so blank rows fill a group up to a multiple."""

_OF_A_START = "id, saga, version, created, input"
_OF_A_CHANGE = "is_new, uid, status, state, revision, updated, head, data, due, owned_by, page"
_COLUMNS = f"runner, {_OF_A_CHANGE}, {_OF_A_START}"
_NULL = math.nan
"""SQLite binds NaN as NULL. Python's driver takes four times as long over None."""
_NO_START = (_NULL,) * len(_OF_A_START.split())
_BLANK = (_NULL,) * len(_OF_A_CHANGE.split()) + _NO_START
"""No trigger takes a row whose `is_new` is neither true nor false."""
_NEVER_READ = (0,) * len(_COLUMNS.split())
"""A view must have something to select."""

_IS_THE_RUNNERS = "uid = new.uid AND owned_by = new.runner AND revision = new.revision - 1"
_SET_PROGRESS = (
    "UPDATE {t}instances SET state = new.state, updated = new.updated, head = new.head, "
    "data = coalesce(new.data, data), revision = new.revision"
)
_IS_LONG = f"substr(new.input, {LONGEST_INPUT_IN_ROW + 1}, 1) <> ''"
_VIEW = [
    f"CREATE TEMP VIEW IF NOT EXISTS {{t}}changes ({_COLUMNS}) AS VALUES {_NEVER_READ}",
    # changes() counts the rows that the last writing statement of the same trigger wrote.
    f"""CREATE TEMP TRIGGER IF NOT EXISTS {{t}}add INSTEAD OF INSERT ON {{t}}changes
    WHEN new.is_new = 1 BEGIN
        INSERT INTO {{t}}instances (uid, id, saga, version, status, state, revision, created,
            updated, head, input, data, due, owned_by)
        VALUES (new.uid, new.id, new.saga, new.version, new.status, new.state, new.revision,
            new.created, new.updated, new.head, iif({_IS_LONG}, '', new.input), new.data,
            new.due, new.owned_by)
        ON CONFLICT DO NOTHING;
        SELECT note_unwritten(new.uid) WHERE changes() = 0;
        INSERT INTO {{t}}journal SELECT new.uid, new.revision, new.page WHERE changes() = 1;
        INSERT INTO {{t}}inputs SELECT new.uid, new.input WHERE changes() = 1 AND {_IS_LONG};
    END""",
    # SQLite rewrites the index of every column that is set, even to the value that it has. So the
    # first UPDATE is for the usual change, which leaves the indexed columns as they are. Once it
    # has raised the revision, the second finds nothing to do.
    f"""CREATE TEMP TRIGGER IF NOT EXISTS {{t}}change INSTEAD OF INSERT ON {{t}}changes
    WHEN new.is_new = 0 BEGIN
        INSERT INTO {{t}}journal
        SELECT uid, new.revision, new.page FROM {{t}}instances WHERE {_IS_THE_RUNNERS};
        SELECT note_unwritten(new.uid) WHERE changes() = 0;
        {_SET_PROGRESS} WHERE {_IS_THE_RUNNERS}
            AND status = new.status AND due IS new.due AND new.owned_by = new.runner;
        {_SET_PROGRESS}, status = new.status, due = new.due, owned_by = new.owned_by
        WHERE changes() = 0 AND {_IS_THE_RUNNERS};
    END""",
]


class ChangeWriter:
    """Writes changes on one session, whose lock the caller holds."""

    def __init__(self, session: SqliteSession) -> None:
        self._session = session
        self._prepared: object = None
        """The connection that has the view. A session opens a new one after a fork."""
        self._unwritten: set[str] = set()

    def prepare(self) -> None:
        """Make the view, unless it exists. Call this outside a transaction, which could undo it."""
        connection = self._session.connection
        if connection is not self._prepared:
            # SQLite gathers a statement's rows before it runs the triggers, by default in a file.
            connection.execute("PRAGMA temp_store = MEMORY")
            connection.create_function("note_unwritten", 1, self._unwritten.add)
            # A trigger does not notice tables that another connection has made, but a read does.
            self._session.run("SELECT 1 FROM sqlite_master LIMIT 1")
            for statement in _VIEW:
                self._session.run(statement)
            self._prepared = connection

    def write(self, runner: str, changes: Sequence[Change]) -> set[str]:
        """Write the rows and pages that pass the revision check, and return the other uids."""
        self._unwritten.clear()
        for first in range(0, len(changes), MOST_IN_A_STATEMENT):
            group = changes[first : first + MOST_IN_A_STATEMENT]
            values = _values_of(runner, group)
            blanks = -len(group) % _ROUNDED_TO if len(group) > _ROUNDED_TO else 0
            values += _BLANK * blanks
            self._session.connection.execute(_insert(len(group) + blanks), values)
        return set(self._unwritten)


def _values_of(runner: str, changes: Sequence[Change]) -> list[object]:
    """The event loop stands still while the driver binds these, so none is given needlessly."""
    values: list[object] = [runner]
    for change in changes:
        row = change.row
        values += (
            1 if change.is_new else 0,
            row.uid,
            row.status,
            row.state,
            row.revision,
            row.updated,
            row.head,
            _NULL if row.data is None else row.data,
            _NULL if row.due is None else row.due,
            _NULL if row.owner is None else row.owner,
            change.page,
        )
        values += (
            (row.id, row.saga, row.version, row.created, row.input) if change.is_new else _NO_START
        )
    return values


@functools.cache
def _insert(rows: int) -> str:
    row = f"({', '.join('?' for _ in _BLANK)})"
    return dialect.statement(
        f"INSERT INTO {{t}}changes SELECT ?, * FROM (VALUES {', '.join([row] * rows)})"
    )
