"""The barrier's table, and the SQL that SQLite and PostgreSQL both take for it.

`prune` leaves a watermark: one row whose `touched` is the latest of those that it deleted. A row is
never touched earlier than its step was first sent. So if a call has no row, and was first sent
after the watermark, it never had one.
"""

import re
import time

from sagafsm.connections.adapter import Adapter, BrokenTransaction
from sagafsm.errors import SagaError
from sagafsm.messages import Call
from sagafsm.participant.barrier_rows import Row, key_of

_WATERMARK = "sagafsm:pruned"
"""The watermark's key. No call's key has a colon."""
_DATED = " "
"""Ends the `reply` of a row whose calls have `first_sent`; only those raise the watermark.

The table has no column for this, and every release ignores white space after JSON.
"""
# Even CREATE TABLE IF NOT EXISTS fails when two participants start together.
_ONE_AT_A_TIME = "SELECT 1 FROM pg_advisory_xact_lock(hashtext('sagafsm barrier'))"


class Table:
    def __init__(self, name: str) -> None:
        if not re.fullmatch(r"([A-Za-z_]\w*\.)?[A-Za-z_]\w*", name, re.ASCII):
            raise SagaError(f"{name!r} cannot be a barrier's table; use letters, digits and _.")
        self.name = name
        self.schema = (
            f"CREATE TABLE IF NOT EXISTS {name} (key TEXT PRIMARY KEY, state TEXT NOT NULL, "
            "reply TEXT, attempt INTEGER NOT NULL, touched DOUBLE PRECISION NOT NULL)"
        )
        # It is read after the lock, which may have waited for `prune`. Under REPEATABLE READ the
        # new watermark is hidden even then, but the step's deleted row is still to be seen.
        self._pruned_until = (
            f"SELECT max(touched) FROM {name} WHERE key IN ('{_WATERMARK}', ?) "
            "AND state NOT IN ('new', 'working')"
        )

    async def create(self, database: Adapter) -> None:
        if database.dialect == "postgresql":
            await database.run(_ONE_AT_A_TIME)
        await database.run(self.schema)

    async def lock(self, database: Adapter, call: Call) -> Row:
        """The call's row. Duplicates and the compensation wait for it until the commit."""
        [found] = await database.run(
            f"INSERT INTO {self.name} VALUES (?, 'new', NULL, 0, ?) ON CONFLICT (key) "
            "DO UPDATE SET touched = excluded.touched RETURNING state, reply, attempt",
            *(key_of(call), _now(call)),
        )
        return Row(*found)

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
            *(_stored_reply(call, None), key_of(call), key_of(call)),
        )
        return row.state == "new" and _is_covered(call, until)

    async def mark_as_committed_by_itself(self, database: Adapter, call: Call) -> None:
        await database.run(
            f"INSERT INTO {self.name} VALUES (?, 'working', ?, 0, ?) ON CONFLICT (key) "
            "DO UPDATE SET state = excluded.state",
            *(key_of(call), _stored_reply(call, None), _now(call)),
        )

    async def save(self, database: Adapter, call: Call, row: Row, *, replaces: str) -> None:
        """Write the row. If its state is not `replaces`, the transaction was tampered with."""
        if not await database.run(
            f"UPDATE {self.name} SET state = ?, reply = ?, attempt = ? "
            "WHERE key = ? AND state = ? RETURNING 1",
            *(row.state, _stored_reply(call, row.reply), row.attempt, key_of(call), replaces),
        ):
            raise BrokenTransaction

    async def prune(self, database: Adapter, cutoff: float) -> None:
        is_old = f"touched <= ? AND key <> '{_WATERMARK}'"
        is_dated = "coalesce(reply, '') LIKE ?"
        await database.run(
            f"INSERT INTO {self.name} AS mark SELECT '{_WATERMARK}', 'undone', NULL, 0, touched "
            f"FROM {self.name} WHERE {is_old} AND {is_dated} ORDER BY touched DESC LIMIT 1 "
            "ON CONFLICT (key) DO UPDATE SET touched = excluded.touched "
            "WHERE excluded.touched > mark.touched",
            *(cutoff, f"%{_DATED}"),
        )
        # A row that was committed since the statement above stays, unless the watermark covers it.
        await database.run(
            f"DELETE FROM {self.name} WHERE {is_old} AND (NOT {is_dated} OR "
            f"touched <= (SELECT touched FROM {self.name} WHERE key = '{_WATERMARK}'))",
            *(cutoff, f"%{_DATED}"),
        )


def _now(call: Call) -> float:
    """Never earlier than `first_sent`, even if this host's clock is behind the store's."""
    return max(time.time(), call.first_sent or 0.0)


def _is_covered(call: Call, watermark: float | None) -> bool:
    return call.first_sent is not None and watermark is not None and call.first_sent <= watermark


def _stored_reply(call: Call, reply: str | None) -> str | None:
    return reply if call.first_sent is None else (reply or "null").rstrip() + _DATED
