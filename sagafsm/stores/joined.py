"""A store's SQL on the caller's own connection, inside the caller's transaction."""

import asyncio
from collections.abc import Sequence
from typing import Any

from sagafsm.connections import AsyncConnection, Connection
from sagafsm.errors import StoreError
from sagafsm.stores.sql import SqlStore


class OnLoop:
    """An async connection as blocking code on another thread can use it."""

    def __init__(self, connection: object) -> None:
        self._connection, self._loop = AsyncConnection(connection), asyncio.get_running_loop()
        self.dialect = self._connection.dialect

    def run(self, sql: str, *values: object) -> list[Any]:
        running = self._connection.run(sql, *values)
        return asyncio.run_coroutine_threadsafe(running, self._loop).result()


class JoinedSession:
    def __init__(self, connection: object, store: SqlStore, dialect: str, prefix: str) -> None:
        self._connection = connection if isinstance(connection, OnLoop) else Connection(connection)
        self._prefix = prefix
        # Asked in a way that cannot fail, as a failure would spoil the caller's transaction.
        exists = (
            "SELECT 1 FROM sqlite_master WHERE name = ?"
            if dialect == "sqlite"
            else "SELECT 1 WHERE to_regclass(?) IS NOT NULL"
        )
        if not (
            self._connection.dialect == dialect
            and self.run(exists, f"{prefix}meta")
            and self.run("SELECT 1 FROM {t}meta WHERE identity = ?", store.identity)
        ):
            raise StoreError(
                f"connection= leads to another database than the store {store.name}, where no "
                "runner would find the saga. Keep the store in your application's database."
            )

    def run(self, sql: str, *values: object) -> list[Any]:
        return self._connection.run(sql.format(t=self._prefix), *values)

    def many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        for row in rows:
            self.run(sql, *row)
