"""One face for the user's own database connection, whichever library it comes from.

A library is recognised by its classes' module names, so none is imported that the user has not.
"""

import contextlib
import itertools
import re
from collections.abc import AsyncIterator, Iterator
from typing import Any

from sagafsm.errors import SagaError

_SUPPORTED = "sqlite3, psycopg, SQLAlchemy (a Connection or a Session) or Django"


def _library(connection: object) -> str:
    roots = {cls.__module__.partition(".")[0] for cls in type(connection).__mro__}
    known = roots & {"sqlite3", "psycopg", "sqlalchemy", "django"}
    kind = type(connection)
    if not known or kind.__name__.endswith(("Engine", "Cursor", "maker", "Transaction")):
        name = f"{kind.__module__.partition('.')[0]}.{kind.__name__}".removeprefix("builtins.")
        raise SagaError(f"A {name} cannot be used as the connection; pass one of {_SUPPORTED}.")
    return known.pop()


def _behind(connection: Any, library: str) -> Any:
    """The object that a proxy stands for in this thread or task."""
    names = [cls.__name__ for cls in type(connection).__mro__]
    if library == "django" and "ConnectionProxy" in names:
        from django.db import connections

        return connections[connection.alias]
    return connection() if any(name.endswith("scoped_session") for name in names) else connection


def is_async(connection: object) -> bool:
    return any(cls.__name__.startswith(("Async", "async_")) for cls in type(connection).__mro__)


def _for_sqlalchemy(sql: str, values: tuple[object, ...]) -> tuple[Any, dict[str, object]]:
    from sqlalchemy import text

    numbers = itertools.count()
    statement = re.sub(r"\?", lambda _: f":p{next(numbers)}", sql)
    return text(statement), {f"p{number}": value for number, value in enumerate(values)}


class Connection:
    """Statements take `?` parameters, and give a list of tuples."""

    def __init__(self, connection: Any) -> None:
        self._library = _library(connection)
        if is_async(connection):
            raise SagaError(
                f"{type(connection).__name__} is async; use it with AsyncClient, Runner or the "
                "barrier's run_async."
            )
        self.raw = _behind(connection, self._library)

    @property
    def dialect(self) -> str:
        raw = self.raw
        if self._library == "sqlalchemy":
            return str((raw.get_bind() if hasattr(raw, "get_bind") else raw).dialect.name)
        if self._library == "django":
            return str(raw.vendor)
        return "sqlite" if self._library == "sqlite3" else "postgresql"

    def run(self, sql: str, *values: object) -> list[Any]:
        if self._library == "sqlalchemy":
            result = self.raw.execute(*_for_sqlalchemy(sql, values))
            return list(map(tuple, result)) if getattr(result, "returns_rows", True) else []
        with contextlib.closing(self.raw.cursor()) as cursor:
            if self._library == "psycopg":
                from psycopg.rows import tuple_row

                cursor.row_factory = tuple_row
            elif self._library == "sqlite3":
                cursor.row_factory = None
            cursor.execute(sql if self._library == "sqlite3" else sql.replace("?", "%s"), values)
            return list(cursor.fetchall()) if cursor.description else []

    def transaction(self) -> contextlib.AbstractContextManager[object]:
        """A transaction that commits or, inside one that is open already, a savepoint."""
        raw = self.raw
        if self._library == "sqlite3":
            return _sqlite_transaction(raw)
        if self._library == "django":
            from django.db import transaction

            return transaction.atomic(raw.alias)  # type: ignore[no-any-return]
        if self._library == "psycopg":
            return raw.transaction()  # type: ignore[no-any-return]
        return _sqlalchemy_transaction(raw)


class AsyncConnection:
    """The same for psycopg's and SQLAlchemy's async classes."""

    def __init__(self, connection: Any) -> None:
        self._library = _library(connection)
        if not is_async(connection):
            raise SagaError(f"{type(connection).__name__} is not async; use the blocking form.")
        self.raw = _behind(connection, self._library)

    @property
    def dialect(self) -> str:
        raw = self.raw
        if self._library == "psycopg":
            return "postgresql"
        return str((raw.get_bind() if hasattr(raw, "get_bind") else raw).dialect.name)

    async def run(self, sql: str, *values: object) -> list[Any]:
        if self._library == "sqlalchemy":
            result = await self.raw.execute(*_for_sqlalchemy(sql, values))
            return list(map(tuple, result)) if getattr(result, "returns_rows", True) else []
        from psycopg.rows import tuple_row

        async with self.raw.cursor(row_factory=tuple_row) as cursor:
            await cursor.execute(sql.replace("?", "%s"), values)
            return list(await cursor.fetchall()) if cursor.description else []

    @contextlib.asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        raw = self.raw
        async with contextlib.AsyncExitStack() as stack:
            if self._library == "psycopg":
                await stack.enter_async_context(raw.transaction())
            elif raw.in_transaction():
                await raw.run_sync(_really_begin)
                await stack.enter_async_context(raw.begin_nested())
            else:
                await stack.enter_async_context(raw.begin())
                await raw.run_sync(_really_begin)
            yield


@contextlib.contextmanager
def _sqlalchemy_transaction(raw: Any) -> Iterator[None]:
    if raw.in_transaction():
        _really_begin(raw)
        with raw.begin_nested():
            yield
    else:
        with raw.begin():
            _really_begin(raw)
            yield


def _really_begin(raw: Any) -> None:
    """SQLAlchemy leaves BEGIN to the driver. Without one, releasing a savepoint would commit."""
    connection = raw.connection() if hasattr(raw, "get_bind") else raw
    driver = connection.connection.driver_connection
    is_late = connection.dialect.name == "sqlite" and not driver.in_transaction
    if getattr(driver, "autocommit", None) is True or (is_late and driver.isolation_level is None):
        raise SagaError("This connection is set to AUTOCOMMIT; use one that has transactions.")
    if is_late:
        connection.exec_driver_sql("BEGIN IMMEDIATE")


@contextlib.contextmanager
def _sqlite_transaction(raw: Any) -> Iterator[None]:
    nested = raw.in_transaction
    raw.execute("SAVEPOINT sagafsm" if nested else "BEGIN IMMEDIATE")
    try:
        yield
        raw.execute("RELEASE sagafsm" if nested else "COMMIT")
    except BaseException:
        if raw.in_transaction:
            for statement in (
                ("ROLLBACK TO sagafsm", "RELEASE sagafsm") if nested else ("ROLLBACK",)
            ):
                raw.execute(statement)
        raise
