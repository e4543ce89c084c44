"""Runs a participant's work and records it, both in one database transaction."""

import contextlib
import inspect
import time
from collections.abc import Awaitable, Callable, Iterator
from datetime import timedelta
from typing import Any, ParamSpec

from sagafsm.connections import async_adapter, blocking_adapter
from sagafsm.connections.adapter import Adapter, BrokenTransaction, finish
from sagafsm.definition import Duration, seconds
from sagafsm.errors import Rejected, SagaError
from sagafsm.handlers.unfinished import refuse_unfinished
from sagafsm.messages import Call
from sagafsm.participant.barrier.rules import Row, State, rejection, undoes
from sagafsm.participant.barrier.table import Table

P = ParamSpec("P")
_Work = Callable[[], Awaitable[Any]]
_in_use: dict[int, object] = {}
"""The ids of the connections on which a call is running."""


class Barrier:
    """A step has one effect, a compensation undoes it at most once, and nothing lands after it.

    `run` commits the handler's writes together with its own record, or joins a transaction that
    the caller's own `with` block will commit. `join=True` lets it join any open transaction, and
    promises that the caller commits it.

    A step's rejection is final if the barrier committed its record. `final=False` is for work with
    effects outside the database, which a failed attempt may have left behind.
    """

    def __init__(
        self, table: str = "sagafsm_barrier", *, join: bool = False, final: bool = True
    ) -> None:
        self._table, self._join, self._final = Table(table), join, final
        self.schema = self._table.schema
        """The table's SQL, for your own migrations."""

    def run(
        self, connection: object, call: Call, work: Callable[P, Any], *args: P.args, **kw: P.kwargs
    ) -> Any:
        """Call `work` if it is due. Return its result, or for a duplicate the stored one."""

        async def bound() -> Any:
            return work(*args, **kw)

        return finish(self._run(blocking_adapter(connection), call, bound))

    async def run_async(
        self,
        connection: object,
        call: Call,
        work: Callable[P, Awaitable[Any]],
        *args: P.args,
        **kw: P.kwargs,
    ) -> Any:
        """The same as `run`, for an async connection and async work."""
        return await self._run(async_adapter(connection), call, lambda: work(*args, **kw))

    def create_table(self, connection: object) -> None:
        finish(self._create_table(blocking_adapter(connection)))

    async def create_table_async(self, connection: object) -> None:
        await self._create_table(async_adapter(connection))

    def prune(self, connection: object, older_than: Duration) -> None:
        """Forget old calls. A saga that needs a forgotten one gets stuck, so outlast every saga."""
        finish(self._prune(blocking_adapter(connection), older_than))

    async def prune_async(self, connection: object, older_than: Duration) -> None:
        await self._prune(async_adapter(connection), older_than)

    async def _create_table(self, database: Adapter) -> None:
        async with database.transaction(join=self._join):
            await self._table.create(database)

    async def _prune(self, database: Adapter, older_than: Duration) -> None:
        if not isinstance(older_than, int | float | timedelta) or not seconds(older_than) >= 0:
            raise SagaError("older_than must be a timedelta or seconds, and not negative.")
        async with database.transaction(join=self._join):
            await self._table.prune(database, time.time() - seconds(older_than))

    async def _run(self, database: Adapter, call: Call, work: _Work) -> Any:
        with _exclusive_use_of(database.raw):
            async with database.transaction(join=self._join) as commits:
                row = await self._table.lock(database, call)
                if row.needs_work(call):
                    value = await self._work(database, call, row, work)
                    # Work with effects elsewhere may know that there are none, and say so.
                    is_final = isinstance(value, Rejected) and (self._final or value.final)
                else:
                    value = await self._answer(database, call, row)
                    is_final = isinstance(value, Rejected) and self._final and value.final
        if isinstance(value, Rejected):
            # Only the committed record keeps an earlier attempt that is on its way from running.
            raise _with_final(value, is_final and commits and not undoes(call))
        return value

    async def _answer(self, database: Adapter, call: Call, row: Row) -> Any:
        """The result or the rejection for a call whose work is not due."""
        maybe_pruned = await self._table.maybe_pruned(database, call, row)
        after = row.without_work(call, maybe_pruned=maybe_pruned)
        if after != row:
            await self._table.save(database, call, after, replaces=row.state)
        return after.answer(call)

    async def _work(self, database: Adapter, call: Call, row: Row, work: _Work) -> Any:
        """Run the work and record how it ended. Gives its result, or the rejection it raised."""
        maybe_pruned = False
        state: State = "working"
        try:
            async with database.savepoint():
                maybe_pruned = await self._table.begin_work(database, call, row)
                if maybe_pruned:
                    raise _refusal_to_guess(call)
                value = await self._run_and_check(database, call, work)
        except Rejected as rejected:
            if maybe_pruned:
                raise
            value, state = rejected, row.state  # The mark was rolled back with the work.
        await self._table.save(database, call, row.after_work(call, value), replaces=state)
        return value

    async def _run_and_check(self, database: Adapter, call: Call, work: _Work) -> Any:
        """Run the work, and raise if it ended the transaction or has not finished."""
        try:
            return _checked_result(await work())
        finally:
            if database.commits_each_statement():
                # What the work wrote after its transaction ended stands, so it must not run again.
                await self._table.mark_as_committed_by_itself(database, call)
                raise BrokenTransaction


@contextlib.contextmanager
def _exclusive_use_of(connection: object) -> Iterator[None]:
    """Refuse a second call on a connection.

    It would join the first call's transaction, and report a result that may be rolled back.
    """
    token = object()
    if _in_use.setdefault(id(connection), token) is not token:
        raise SagaError("Two calls use one connection at once; give each call its own.")
    try:
        yield
    finally:
        del _in_use[id(connection)]


def _refusal_to_guess(call: Call) -> Exception:
    """The error for a call whose row may have been pruned.

    A step gets no rejection, because that would claim that it had no effect.
    """
    if call.is_compensation:
        return rejection("maybe_pruned")
    return SagaError(
        f"The barrier has no row for call {call.key} of saga '{call.saga_id}', and has pruned rows "
        "as recent as it, so it may have run before and will not run again. Look in the "
        "participant's own tables, and resolve the saga; prune only what is older than any saga."
    )


def _with_final(rejected: Rejected, final: bool) -> Rejected:
    """The rejection with `final` set. It is copied, as the work may raise one object again."""
    if rejected.final is final:
        return rejected
    copy = Exception.__new__(type(rejected), *rejected.args)  # A subclass has its own __init__.
    vars(copy).update(vars(rejected), final=final)
    copy.__cause__ = rejected.__cause__
    return copy.with_traceback(rejected.__traceback__)


def _checked_result(value: Any) -> Any:
    """The work's result, unless it shows that the work is not done."""
    try:
        refuse_unfinished(value)
    except TypeError as error:
        fix = " If the work is async, use run_async." if inspect.iscoroutine(value) else ""
        raise SagaError(f"The barrier's work has not finished: {error}.{fix}") from None
    return value
