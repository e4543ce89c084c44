"""How a runner's changes reach PostgreSQL: one statement, and so one round trip."""

from collections.abc import Sequence

import msgspec

from sagafsm.stores.protocol import Change, Effects
from sagafsm.stores.sql.session import ROW_COLUMNS

# A command is sent once it is committed, so a commit must be on disk, whatever the server's
# default. This expression sees to it for one transaction: behind a pooler, the session is shared.
DURABLE = (
    "CASE current_setting('synchronous_commit') "
    "WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END"
)
STATEMENT_CHARACTERS = 32_000_000
"""The server takes no message over 1 GB, so a large batch goes in several."""
FIRST_LOCK_WAIT = "250ms"
"""How long a commit waits for a row that another transaction holds. All of its changes wait."""
# This condition is always true. It is evaluated before the first row is written, and limits the
# waits for locks until the transaction ends.
_LIMIT_LOCK_WAIT = "(SELECT set_config('lock_timeout', ?, true)) IS NOT NULL"

# This writes the rows and pages of many changes. It holds no lock between two round trips, so a
# paused runner blocks nobody. IS TRUE hides the owner's index from the planner, which leaves it
# only one way to the rows: by their keys. A long input stays in its row, because PostgreSQL itself
# keeps a long value apart and does not rewrite it.
_WRITE_CHANGES = f"""
WITH change AS MATERIALIZED (
    SELECT * FROM json_to_recordset(?::json) AS change (
        uid text COLLATE "C", id text, saga text, version int, status text, state text,
        revision int, created float8, updated float8, head text, input text, data text,
        due float8, owned_by text, is_new bool, page text)
    WHERE {_LIMIT_LOCK_WAIT}
), inserted AS (
    INSERT INTO {{t}}instances ({ROW_COLUMNS})
    SELECT {ROW_COLUMNS} FROM change WHERE is_new ORDER BY id ON CONFLICT DO NOTHING RETURNING uid
), updated AS (
    UPDATE {{t}}instances old SET status = change.status, state = change.state,
        revision = change.revision, updated = change.updated, head = change.head,
        data = coalesce(change.data, old.data), due = change.due, owned_by = change.owned_by
    FROM change WHERE NOT is_new AND old.uid = change.uid
        AND (old.owned_by = ? AND old.revision = change.revision - 1) IS TRUE
    RETURNING old.uid
)
INSERT INTO {{t}}journal SELECT uid, revision, page FROM change
WHERE uid IN (SELECT uid FROM inserted UNION ALL SELECT uid FROM updated) RETURNING uid, {DURABLE}
"""
# The same for one instance that is not new. It is the usual commit of a quiet runner.
_UPDATE_ONE = f"""
WITH updated AS (
    UPDATE {{t}}instances SET status = ?, state = ?, revision = revision + 1, updated = ?, head = ?,
        data = coalesce(?, data), due = ?, owned_by = ?
    WHERE uid = ? AND (owned_by = ? AND revision = ?::int) IS TRUE AND {_LIMIT_LOCK_WAIT}
    RETURNING uid, revision
)"""
_ADD_PAGE = (
    f"INSERT INTO {{t}}journal SELECT uid, revision, ? FROM updated RETURNING uid, {DURABLE}"
)
_WRITE_ONE = f"{_UPDATE_ONE} {_ADD_PAGE}"
# The same with one verdict, which is the usual commit between a signal and the next step.
_WRITE_ONE_WITH_VERDICT = f"""{_UPDATE_ONE}, deleted AS (
    DELETE FROM {{t}}requests WHERE number = ? AND NOT is_kept AND EXISTS (SELECT FROM updated)
), judged AS (
    UPDATE {{t}}requests SET verdict = ?, reason = ?, due = NULL
    WHERE number = ? AND is_kept AND EXISTS (SELECT FROM updated)
) {_ADD_PAGE}"""


def size_of(change: Change) -> int:
    """About how many characters it adds to a statement."""
    row = change.row
    size = len(change.page) + len(row.head) + len(row.data or "")
    return size + len(row.input) if change.is_new else size


def fit_one_statement(changes: Sequence[Change]) -> bool:
    return sum(map(size_of, changes)) <= STATEMENT_CHARACTERS


def statement_for_all_of(
    runner: str, changes: Sequence[Change]
) -> tuple[str, tuple[object, ...]] | None:
    """As `statement_for`, but with the changes' effects. None if one statement cannot do that."""
    if not any(change.effects for change in changes):
        return statement_for(runner, changes) if fit_one_statement(changes) else None
    change, effects = changes[0], changes[0].effects
    if len(changes) > 1 or change.is_new or effects is None:
        return None
    if len(effects.verdicts) != 1 or effects != Effects(verdicts=effects.verdicts):
        return None
    [(number, verdict, reason)] = effects.verdicts
    _, (*of_the_row, page) = statement_for(runner, [change])
    return _WRITE_ONE_WITH_VERDICT, (*of_the_row, number, verdict, reason, number, page)


def statement_for(
    runner: str, changes: Sequence[Change], lock_wait: str = FIRST_LOCK_WAIT
) -> tuple[str, tuple[object, ...]]:
    """SQL and its values. It returns a row for each change that it wrote, with the uid first."""
    if len(changes) == 1 and not changes[0].is_new:
        row = changes[0].row
        values = row.status, row.state, row.updated, row.head, row.data, row.due, row.owner
        return _WRITE_ONE, (*values, row.uid, runner, row.revision - 1, lock_wait, changes[0].page)
    records = [_record_of(change) for change in changes]
    return _WRITE_CHANGES, (msgspec.json.encode(records).decode(), lock_wait, runner)


class _Record(msgspec.Struct, omit_defaults=True, gc=False):
    """A change as `_WRITE_CHANGES` reads it. A field that is left out is NULL there."""

    uid: str
    status: str
    state: str
    revision: int
    updated: float
    head: str
    page: str
    is_new: bool
    data: str | None = None
    due: float | None = None
    owned_by: str | None = None
    # Only a new instance has these.
    id: str | None = None
    saga: str | None = None
    version: int | None = None
    created: float | None = None
    input: str | None = None


def _record_of(change: Change) -> _Record:
    row = change.row
    record = _Record(
        row.uid,
        row.status,
        row.state,
        row.revision,
        row.updated,
        row.head,
        change.page,
        change.is_new,
        row.data,
        row.due,
        row.owner,
    )
    if change.is_new:
        record.id, record.saga, record.version = row.id, row.saga, row.version
        record.created, record.input = row.created, row.input
    return record
