"""A store's SQL on the caller's own connection, inside the caller's transaction."""

import asyncio
import concurrent.futures
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from sagafsm.connections import AsyncConnection, Connection
from sagafsm.errors import StoreError
from sagafsm.stores.sql.store import SqlStore
from sagafsm.support.threads import in_thread

T = TypeVar("T")
_Asked = tuple[str, tuple[object, ...], "concurrent.futures.Future[list[Any]]"]


async def lend(connection: object, function: Callable[[object], T]) -> T:
    """Call a blocking function on a thread, with a stand-in for an async connection.

    The statements run in the caller's own task. So once that is cancelled, none can slip into
    whatever transaction the connection has next.
    """
    database = AsyncConnection(connection)
    lent = _Lent(database.dialect)
    result = in_thread(function, lent)
    result.add_done_callback(lambda _: lent.asked.put_nowait(None))
    try:
        while asked := await lent.asked.get():
            sql, values, answer = asked
            try:
                answer.set_result(await database.run(sql, *values))
            except Exception as error:
                answer.set_exception(error)
        return result.result()
    finally:
        result.cancel()
        lent.taken_back.set_result([])


class _Lent:
    def __init__(self, dialect: str) -> None:
        self.dialect, self._loop = dialect, asyncio.get_running_loop()
        self.asked: asyncio.Queue[_Asked | None] = asyncio.Queue()
        self.taken_back: concurrent.futures.Future[list[Any]] = concurrent.futures.Future()

    def run(self, sql: str, *values: object) -> list[Any]:
        answer: concurrent.futures.Future[list[Any]] = concurrent.futures.Future()
        self._loop.call_soon_threadsafe(self.asked.put_nowait, (sql, values, answer))
        concurrent.futures.wait([answer, self.taken_back], return_when="FIRST_COMPLETED")
        if not answer.done():
            raise concurrent.futures.CancelledError
        return answer.result()


class JoinedSession:
    def __init__(self, connection: object, store: SqlStore, dialect: str, prefix: str) -> None:
        self._connection = connection if isinstance(connection, _Lent) else Connection(connection)
        self._prefix = prefix
        if not (
            self._connection.dialect == dialect
            and self._has_a_store(dialect)
            and self.run("SELECT 1 FROM {t}meta WHERE identity = ?", store.identity)
        ):
            raise StoreError(
                f"connection= leads to another database than the store {store.name}, where no "
                "runner would find the saga. Keep the store in your application's database."
            )

    def _has_a_store(self, dialect: str) -> bool:
        if dialect != "sqlite":  # A failure here would spoil the caller's transaction.
            meta = f"{self._prefix}meta"
            return bool(self.run("SELECT 1 WHERE to_regclass(?) IS NOT NULL", meta))
        try:
            # A write comes first: after a read, SQLite would fail rather than wait for a runner.
            self.run("DELETE FROM {t}meta WHERE 1 = 0")
        except Exception as error:  # Each library has a class of its own for it.
            if "no such table" in str(error):
                return False
            raise
        return True

    def run(self, sql: str, *values: object) -> list[Any]:
        return self._connection.run(sql.format(t=self._prefix), *values)

    def many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        for row in rows:
            self.run(sql, *row)
