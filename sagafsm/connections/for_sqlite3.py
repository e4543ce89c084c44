"""The adapter for sqlite3, and what other libraries' adapters need to know of that driver."""

import contextlib
import sqlite3
from collections.abc import AsyncIterator, Iterator
from typing import Any

from sagafsm.connections.adapter import Adapter

_BY_ISOLATION_LEVEL = -1
"""The default of `autocommit`, which came with Python 3.12: `isolation_level` decides."""


def adapt(connection: object) -> Adapter | None:
    return Sqlite3Adapter(connection) if isinstance(connection, sqlite3.Connection) else None


class Sqlite3Adapter(Adapter):
    """Begins and ends transactions by SQL, which works in each of the driver's modes."""

    advice = (
        "Call the barrier before any write, on a connection that was opened without "
        "autocommit=False."
    )

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.raw = connection

    @property
    def dialect(self) -> str:
        return "sqlite"

    async def run(self, sql: str, *values: object) -> list[Any]:
        with contextlib.closing(self.raw.cursor()) as cursor:
            cursor.row_factory = None
            return list(cursor.execute(sql, values))

    def in_transaction(self) -> bool:
        return bool(self.raw.in_transaction)

    async def block_will_commit(self) -> bool:
        """Never, because `with connection:` begins nothing and leaves no trace."""
        return False

    @contextlib.asynccontextmanager
    async def own_transaction(self) -> AsyncIterator[None]:
        with implicit_transactions(self.raw):
            self.raw.execute("BEGIN IMMEDIATE")
            try:
                yield
                self.raw.execute("COMMIT")
            except BaseException:
                with contextlib.suppress(sqlite3.Error):  # It may have ended already.
                    self.raw.execute("ROLLBACK")
                raise

    def commits_each_statement(self) -> bool:
        return commits_each_statement(self.raw)

    async def discard_transaction(self) -> None:
        if self.raw.in_transaction:
            self.raw.execute("ROLLBACK")
        if autocommit_of(self.raw) is False:  # In this mode, commit() fails with no transaction.
            self.raw.execute("BEGIN")


def autocommit_of(driver: Any) -> object:
    return getattr(driver, "autocommit", _BY_ISOLATION_LEVEL)


def _begins_before_a_write(driver: Any) -> bool:
    return autocommit_of(driver) == _BY_ISOLATION_LEVEL and driver.isolation_level is not None


def commits_each_statement(driver: Any) -> bool:
    """Whether a write would be committed at once, outside any transaction."""
    try:
        return not (driver.in_transaction or _begins_before_a_write(driver))
    except (sqlite3.ProgrammingError, ValueError):  # It is closed; aiosqlite raises the second.
        return False


@contextlib.contextmanager
def implicit_transactions(driver: Any) -> Iterator[None]:
    """Have the driver begin a transaction before any write, whatever its mode.

    SQLite can roll a transaction back by itself, as for ON CONFLICT ROLLBACK. If the work then
    writes on, those writes must wait for a commit, so that they can be rolled back too.
    """
    if _begins_before_a_write(driver):
        yield
        return
    autocommit, level = autocommit_of(driver), driver.isolation_level
    if autocommit != _BY_ISOLATION_LEVEL:
        driver.autocommit = _BY_ISOLATION_LEVEL
    driver.isolation_level = "IMMEDIATE"
    try:
        yield
    finally:
        with contextlib.suppress(sqlite3.ProgrammingError):  # The work may have closed it.
            driver.rollback()  # Changing the mode would commit whatever is left.
            driver.isolation_level = level
            if autocommit != _BY_ISOLATION_LEVEL:
                driver.autocommit = autocommit
