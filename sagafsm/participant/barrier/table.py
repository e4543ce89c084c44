"""The barrier's table, and the SQL that SQLite and PostgreSQL both take for it.

`prune` leaves a watermark: one row whose `touched` is the latest of those that it deleted. A row is
never touched earlier than its step was first sent. So if a call has no row, and was first sent
after the watermark, it never had one.

A participant of release 0.1.0 may share the table, and takes a state that it does not know for a
success. So the columns and states are those that it knows, and the rest of a `Row` is kept where
it does not look. Only this module knows how:

    attempt   `Row.attempt`, or `Row.rejected_undo_attempt` with a minus sign
    reply     JSON: the result, the rejection, or in the state `undone` an object whose `step` is
              `Row.undone_step` and whose `undo` is "pending" if `Row.undo_is_pending`.
              That object, and one in the state `pending`, has `Row.reference` if there is one.
              A space follows the JSON if `Row.is_dated`.
"""

import re
import time

from sagafsm import codec
from sagafsm.connections.adapter import Adapter, BrokenTransaction
from sagafsm.errors import SagaError
from sagafsm.messages import Call
from sagafsm.participant.barrier.rules import Row, State, key_of

_WATERMARK = "sagafsm:pruned"
"""The watermark's key. No call's key has a colon."""
_DATED = " "
"""Ends the `reply` of a row whose calls have `first_sent`; only those raise the watermark.

The table has no column for this, and every release ignores white space after JSON.
"""
# Even CREATE TABLE IF NOT EXISTS fails when two participants start together.
_ONE_AT_A_TIME = "SELECT 1 FROM pg_advisory_xact_lock(hashtext('sagafsm barrier'))"


class Table:
    """Reads and writes one barrier's table, inside a transaction that the caller holds."""

    def __init__(self, name: str) -> None:
        if not re.fullmatch(r"([A-Za-z_]\w*\.)?[A-Za-z_]\w*", name, re.ASCII):
            raise SagaError(f"{name!r} cannot be a barrier's table; use letters, digits and _.")
        self.name = name
        self.schema = (
            f"CREATE TABLE IF NOT EXISTS {name} (key TEXT PRIMARY KEY, state TEXT NOT NULL, "
            "reply TEXT, attempt INTEGER NOT NULL, touched DOUBLE PRECISION NOT NULL)"
        )
        # This reads the watermark after the lock, which may have waited for `prune`. Under
        # REPEATABLE READ a new watermark is hidden even then, but the deleted row is still seen.
        self._pruned_until = (
            f"SELECT max(touched) FROM {name} WHERE key IN ('{_WATERMARK}', ?) "
            "AND state NOT IN ('new', 'working')"
        )

    async def create(self, database: Adapter) -> None:
        if database.dialect == "postgresql":
            await database.run(_ONE_AT_A_TIME)
        await database.run(self.schema)

    async def lock(self, database: Adapter, call: Call) -> Row:
        """Lock and read the call's row. Duplicates and the compensation wait until the commit."""
        [found] = await database.run(
            f"INSERT INTO {self.name} VALUES (?, 'new', NULL, 0, ?) ON CONFLICT (key) "
            "DO UPDATE SET touched = excluded.touched RETURNING state, reply, attempt",
            key_of(call),
            _now(call),
        )
        return _row_from(*found)

    async def maybe_pruned(self, database: Adapter, call: Call, row: Row) -> bool:
        """Whether the call may have had a row before this one."""
        if row.state != "new" or call.first_sent is None:
            return False
        [(until,)] = await database.run(self._pruned_until, key_of(call))
        return _is_covered(call, until)

    async def begin_work(self, database: Adapter, call: Call, row: Row) -> bool:
        """Mark the row, so that it shows if the work commits by itself. Gives `maybe_pruned`."""
        [(until,)] = await database.run(
            f"UPDATE {self.name} SET state = 'working', reply = ? WHERE key = ? "
            f"RETURNING ({self._pruned_until})",
            _empty_reply(call),
            key_of(call),
            key_of(call),
        )
        return row.state == "new" and _is_covered(call, until)

    async def mark_as_committed_by_itself(self, database: Adapter, call: Call) -> None:
        await database.run(
            f"INSERT INTO {self.name} VALUES (?, 'working', ?, 0, ?) ON CONFLICT (key) "
            "DO UPDATE SET state = excluded.state",
            key_of(call),
            _empty_reply(call),
            _now(call),
        )

    async def save(self, database: Adapter, call: Call, row: Row, *, replaces: State) -> None:
        """Write the row. If its state is not `replaces`, the transaction was tampered with."""
        if not await database.run(
            f"UPDATE {self.name} SET state = ?, reply = ?, attempt = ? "
            "WHERE key = ? AND state = ? RETURNING 1",
            row.state,
            _reply_column(call, row),
            _attempt_column(row),
            key_of(call),
            replaces,
        ):
            raise BrokenTransaction

    async def prune(self, database: Adapter, cutoff: float) -> None:
        """Delete the rows that were last touched by `cutoff`, and raise the watermark to match."""
        is_old = f"touched <= ? AND key <> '{_WATERMARK}'"
        is_dated = "coalesce(reply, '') LIKE ?"
        await database.run(
            f"INSERT INTO {self.name} AS mark SELECT '{_WATERMARK}', 'undone', NULL, 0, touched "
            f"FROM {self.name} WHERE {is_old} AND {is_dated} ORDER BY touched DESC LIMIT 1 "
            "ON CONFLICT (key) DO UPDATE SET touched = excluded.touched "
            "WHERE excluded.touched > mark.touched",
            cutoff,
            f"%{_DATED}",
        )
        # A row that was committed since the statement above stays, unless the watermark covers it.
        await database.run(
            f"DELETE FROM {self.name} WHERE {is_old} AND (NOT {is_dated} OR "
            f"touched <= (SELECT touched FROM {self.name} WHERE key = '{_WATERMARK}'))",
            cutoff,
            f"%{_DATED}",
        )


def _now(call: Call) -> float:
    """The time for `touched`. It is never before `first_sent`, even if this clock is behind."""
    return max(time.time(), call.first_sent or 0.0)


def _is_covered(call: Call, watermark: float | None) -> bool:
    """Whether the call was first sent so early that its row may have been pruned."""
    return call.first_sent is not None and watermark is not None and call.first_sent <= watermark


def _row_from(state: State, reply: str | None, attempt: int) -> Row:
    json = reply and reply.removesuffix(_DATED)
    notes = (codec.decode(json or "null") if state in ("undone", "pending") else None) or {}
    return Row(
        state=state,
        attempt=max(attempt, 0),
        rejected_undo_attempt=max(-attempt, 0),
        result=json if state == "done" else None,
        rejection=json if state == "rejected" else None,
        undone_step=notes.get("step"),
        undo_is_pending=notes.get("undo") == "pending",
        reference=notes.get("reference"),
        is_dated=json != reply,
    )


def _attempt_column(row: Row) -> int:
    return -row.rejected_undo_attempt if row.rejected_undo_attempt else row.attempt


def _reply_column(call: Call, row: Row) -> str | None:
    notes: dict[str, str] = {}
    if row.undone_step:
        notes["step"] = row.undone_step
    if row.undo_is_pending:
        notes["undo"] = "pending"
    if row.reference:
        notes["reference"] = row.reference
    json = codec.encode(notes) if notes else row.result or row.rejection
    return _dated(json) if row.is_dated or call.first_sent is not None else json


def _empty_reply(call: Call) -> str | None:
    return None if call.first_sent is None else _dated(None)


def _dated(json: str | None) -> str:
    return (json or "null") + _DATED
