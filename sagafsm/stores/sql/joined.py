"""A store's SQL on the caller's own connection, inside the caller's transaction."""

import sqlite3
from collections.abc import Sequence
from typing import Any

from sagafsm.connections import Connection
from sagafsm.errors import StoreError
from sagafsm.stores.sql.database import Database
from sagafsm.stores.sql.lending import LentConnection


class JoinedSession:
    """A session on the caller's connection, which must lead to the store's own database."""

    def __init__(self, connection: object, store: Database, dialect: str, prefix: str) -> None:
        self._connection = (
            connection if isinstance(connection, LentConnection) else Connection(connection)
        )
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
        if dialect != "sqlite":
            return self._has_table("meta")
        try:
            # A write comes first: after a read, SQLite would fail rather than wait for a runner.
            self.run("DELETE FROM {t}meta WHERE 1 = 0")
        except Exception as error:
            # This is the code for a missing table. A busy or read-only file has a code of its own.
            if _sqlite_code(error) == sqlite3.SQLITE_ERROR:
                return False
            raise
        return True

    def hold_version(self) -> int:
        if self._connection.dialect == "sqlite":  # This transaction has the file's write lock.
            return int(self.run("SELECT version FROM {t}meta")[0][0])
        # A migration must wait for the lock that any read of this table takes. The catalog is
        # asked, because a transaction with an old snapshot would find an old version in `meta`.
        self.run("SELECT 1 FROM {t}instances WHERE 1 = 0")
        return 2 if self._has_table("settings") else 1

    def _has_table(self, name: str) -> bool:
        """This is for PostgreSQL, in which a failed query spoils the caller's transaction."""
        return bool(self.run("SELECT 1 WHERE to_regclass(?) IS NOT NULL", self._prefix + name))

    def run(self, sql: str, *values: object) -> list[Any]:
        return self._connection.run(sql.format(t=self._prefix), *values)

    def many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        for row in rows:
            self.run(sql, *row)


def _sqlite_code(error: BaseException | None) -> int | None:
    """SQLite's result code. SQLAlchemy and Django wrap the driver's error, which is their cause."""
    while error is not None and not hasattr(error, "sqlite_errorcode"):
        error = error.__cause__
    return getattr(error, "sqlite_errorcode", None)
