"""Lets a store, which blocks, run its statements on the caller's async connection."""

import asyncio
import concurrent.futures
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from sagafsm.connections import AsyncConnection
from sagafsm.support.threads import in_thread

T = TypeVar("T")


class _Statement(NamedTuple):
    sql: str
    values: tuple[object, ...]
    rows: concurrent.futures.Future[list[Any]]


class LentConnection:
    """A blocking stand-in for an async connection. It hands each statement to `lend`, and waits."""

    def __init__(self, dialect: str) -> None:
        self.dialect = dialect
        self._loop = asyncio.get_running_loop()
        self.statements: asyncio.Queue[_Statement | None] = asyncio.Queue()
        """None says that the blocking function has ended."""
        self.taken_back: concurrent.futures.Future[list[Any]] = concurrent.futures.Future()
        """It is done once `lend` runs no more statements."""

    def run(self, sql: str, *values: object) -> list[Any]:
        rows: concurrent.futures.Future[list[Any]] = concurrent.futures.Future()
        self._loop.call_soon_threadsafe(self.statements.put_nowait, _Statement(sql, values, rows))
        concurrent.futures.wait([rows, self.taken_back], return_when="FIRST_COMPLETED")
        if not rows.done():
            raise concurrent.futures.CancelledError
        return rows.result()


async def lend(connection: object, function: Callable[[object], T]) -> T:
    """Call a blocking function on a thread, with a stand-in for an async connection.

    The statements run in the caller's own task. So once that is cancelled, none can slip into
    whatever transaction the connection has next.
    """
    database = AsyncConnection(connection)
    lent = LentConnection(database.dialect)
    result = in_thread(function, lent)
    result.add_done_callback(lambda _: lent.statements.put_nowait(None))
    try:
        while statement := await lent.statements.get():
            try:
                statement.rows.set_result(await database.run(statement.sql, *statement.values))
            except Exception as error:
                statement.rows.set_exception(error)
        return result.result()
    finally:
        result.cancel()
        lent.taken_back.set_result([])
