"""Gives a participant what it owes, inside its own database transaction."""

import contextlib
import re
import time
from collections.abc import Awaitable, Callable, Iterator
from datetime import timedelta
from typing import Any, ParamSpec

import attrs

from sagafsm import codec
from sagafsm.connections import AsyncConnection, Connection
from sagafsm.definition import Duration, seconds
from sagafsm.errors import Rejected, SagaError
from sagafsm.messages import PENDING, Call, Outcome

P = ParamSpec("P")
# Even CREATE TABLE IF NOT EXISTS fails when two participants start together.
_ONE_AT_A_TIME = "SELECT 1 FROM pg_advisory_xact_lock(hashtext('sagafsm barrier'))"
_in_use: dict[int, object] = {}


@attrs.frozen
class _Memory:
    """The barrier's row for one step, which its compensation shares."""

    state: str
    """new, done, pending, rejected or undone. `working` lasts only until the commit."""
    reply: str | None
    attempt: int

    def needs_work(self, call: Call) -> bool:
        if self.state == "working":
            raise SagaError(
                f"The work for saga '{call.saga_id}' committed by itself, so the barrier cannot "
                "tell what was done and will not repeat it. Leave the commit to the barrier."
            )
        if _undoes(call):
            return self.state in ("done", "pending")
        # Only a later attempt, such as an operator's retry, asks a refused question afresh.
        return self.state == "new" or (self.state == "rejected" and call.attempt > self.attempt)

    def answer(self, call: Call) -> Any:
        if _undoes(call):
            return None
        if self.state == "undone":
            raise Rejected("already_compensated")
        if self.state == "pending":
            return PENDING
        reply = codec.decode(self.reply or "null")
        if self.state == "rejected":
            raise Rejected(*reply)
        return reply


class Barrier:
    """A step has one effect, a compensation undoes it at most once, and nothing lands after it.

    `run` commits the handler's writes together with its own record. If the connection is in a
    transaction already, it joins that one, and the commit is yours.
    """

    def __init__(self, table: str = "sagafsm_barrier") -> None:
        if not re.fullmatch(r"([A-Za-z_]\w*\.)?[A-Za-z_]\w*", table, re.ASCII):
            raise SagaError(f"{table!r} cannot be a barrier's table; use letters, digits and _.")
        self.schema = (
            f"CREATE TABLE IF NOT EXISTS {table} (key TEXT PRIMARY KEY, state TEXT NOT NULL, "
            "reply TEXT, attempt INTEGER NOT NULL, touched DOUBLE PRECISION NOT NULL)"
        )
        """The table's SQL, for your own migrations."""
        # The update locks the row, so duplicates and the compensation queue up behind the step.
        self._lock = (
            f"INSERT INTO {table} VALUES (?, 'new', NULL, 0, ?) ON CONFLICT (key) "
            "DO UPDATE SET touched = excluded.touched RETURNING state, reply, attempt"
        )
        self._save = f"UPDATE {table} SET state = ?, reply = ?, attempt = ? WHERE key = ?"
        self._mark = f"UPDATE {table} SET state = 'working' WHERE key = ?"
        self._prune = f"DELETE FROM {table} WHERE touched <= ?"

    def run(
        self, connection: object, call: Call, work: Callable[P, Any], *args: P.args, **kw: P.kwargs
    ) -> Any:
        """Call `work` if it is due. Return its result, or for a duplicate the stored one."""
        database = Connection(connection)
        with _alone_on(database.raw), database.transaction():
            memory = _Memory(*database.run(self._lock, _key(call), time.time())[0])
            ran, value = memory.needs_work(call), None
            if ran:
                try:
                    with database.transaction():
                        database.run(self._mark, _key(call))
                        value = _not_awaitable(work(*args, **kw))
                except Rejected as rejection:
                    value = rejection
            if row := _row_to_save(call, value, ran=ran):
                database.run(self._save, *row)
        return _result(value) if ran else memory.answer(call)

    async def run_async(
        self,
        connection: object,
        call: Call,
        work: Callable[P, Awaitable[Any]],
        *args: P.args,
        **kw: P.kwargs,
    ) -> Any:
        database = AsyncConnection(connection)
        with _alone_on(database.raw):
            async with database.transaction():
                memory = _Memory(*(await database.run(self._lock, _key(call), time.time()))[0])
                ran, value = memory.needs_work(call), None
                if ran:
                    try:
                        async with database.transaction():
                            await database.run(self._mark, _key(call))
                            value = await work(*args, **kw)
                    except Rejected as rejection:
                        value = rejection
                if row := _row_to_save(call, value, ran=ran):
                    await database.run(self._save, *row)
        return _result(value) if ran else memory.answer(call)

    def create_table(self, connection: object) -> None:
        database = Connection(connection)
        with database.transaction():
            if database.dialect == "postgresql":
                database.run(_ONE_AT_A_TIME)
            database.run(self.schema)

    async def create_table_async(self, connection: object) -> None:
        database = AsyncConnection(connection)
        async with database.transaction():
            if database.dialect == "postgresql":
                await database.run(_ONE_AT_A_TIME)
            await database.run(self.schema)

    def prune(self, connection: object, older_than: Duration) -> None:
        """Forget old calls. A step that is forgotten is never undone, so outlast every saga."""
        database = Connection(connection)
        with database.transaction():
            database.run(self._prune, _cutoff(older_than))

    async def prune_async(self, connection: object, older_than: Duration) -> None:
        database = AsyncConnection(connection)
        async with database.transaction():
            await database.run(self._prune, _cutoff(older_than))


def _cutoff(older_than: Duration) -> float:
    if not isinstance(older_than, int | float | timedelta) or not seconds(older_than) >= 0:
        raise SagaError("older_than must be a timedelta or seconds, and not negative.")
    return time.time() - seconds(older_than)


@contextlib.contextmanager
def _alone_on(connection: object) -> Iterator[None]:
    """A second call would join the first one's transaction, and report what that may roll back."""
    token = object()
    if _in_use.setdefault(id(connection), token) is not token:
        raise SagaError("Two calls use one connection at once; give each call its own.")
    try:
        yield
    finally:
        del _in_use[id(connection)]


def _undoes(call: Call) -> bool:
    """A standalone compensation has no step here, so it simply runs once, as a step does."""
    return call.is_compensation and not call.standalone


def _key(call: Call) -> str:
    return call.step_key if _undoes(call) else call.key


def _row_to_save(call: Call, value: object, *, ran: bool) -> tuple[object, ...] | None:
    if _undoes(call):
        return None if isinstance(value, Rejected) else ("undone", None, call.attempt, _key(call))
    if not ran:
        return None
    if isinstance(value, Rejected):
        outcome = Outcome.failure("rejected", value.reason, value.details)
        return "rejected", codec.encode([outcome.reason, outcome.details]), call.attempt, call.key
    if value is PENDING:
        return "pending", None, call.attempt, call.key
    return "done", codec.encode(value), call.attempt, call.key


def _result(value: object) -> Any:
    if isinstance(value, Rejected):
        raise value
    return value


def _not_awaitable(value: Any) -> Any:
    if hasattr(value, "__await__"):
        getattr(value, "close", lambda: None)()
        raise SagaError("The barrier's work is async, and would never run; use run_async.")
    return value
