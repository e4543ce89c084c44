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
    name = type(connection).__name__
    if not known or name.endswith(("Engine", "Cursor", "maker")):
        raise SagaError(f"A {name} is not a connection; pass one of {_SUPPORTED}.")
    return known.pop()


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
        if is_async(connection):
            raise SagaError(f"A {type(connection).__name__} is async; use the async form with it.")
        self._raw, self._library = connection, _library(connection)

    @property
    def dialect(self) -> str:
        raw = self._raw
        if self._library == "sqlalchemy":
            return str((raw.get_bind() if hasattr(raw, "get_bind") else raw).dialect.name)
        if self._library == "django":
            return str(raw.vendor)
        return "sqlite" if self._library == "sqlite3" else "postgresql"

    def run(self, sql: str, *values: object) -> list[Any]:
        if self._library == "sqlalchemy":
            result = self._raw.execute(*_for_sqlalchemy(sql, values))
            return list(map(tuple, result)) if getattr(result, "returns_rows", True) else []
        with contextlib.closing(self._raw.cursor()) as cursor:
            if self._library == "psycopg":
                from psycopg.rows import tuple_row

                cursor.row_factory = tuple_row
            elif self._library == "sqlite3":
                cursor.row_factory = None
            cursor.execute(sql if self._library == "sqlite3" else sql.replace("?", "%s"), values)
            return list(cursor.fetchall()) if cursor.description else []

    def transaction(self) -> contextlib.AbstractContextManager[object]:
        """A transaction that commits or, inside one that is open already, a savepoint."""
        raw = self._raw
        if self._library == "sqlite3":
            return _sqlite_transaction(raw)
        if self._library == "django":
            from django.db import transaction

            return transaction.atomic(raw.alias)  # type: ignore[no-any-return]
        return _begin(raw, self._library)  # type: ignore[no-any-return]


class AsyncConnection:
    """The same for psycopg's and SQLAlchemy's async classes."""

    def __init__(self, connection: Any) -> None:
        self._raw, self._library = connection, _library(connection)
        if not is_async(connection):
            raise SagaError(f"A {type(connection).__name__} is not async; use the blocking form.")

    @property
    def dialect(self) -> str:
        raw = self._raw
        if self._library == "psycopg":
            return "postgresql"
        return str((raw.get_bind() if hasattr(raw, "get_bind") else raw).dialect.name)

    async def run(self, sql: str, *values: object) -> list[Any]:
        if self._library == "sqlalchemy":
            result = await self._raw.execute(*_for_sqlalchemy(sql, values))
            return list(map(tuple, result)) if getattr(result, "returns_rows", True) else []
        from psycopg.rows import tuple_row

        async with self._raw.cursor(row_factory=tuple_row) as cursor:
            await cursor.execute(sql.replace("?", "%s"), values)
            return list(await cursor.fetchall()) if cursor.description else []

    @contextlib.asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        async with _begin(self._raw, self._library):
            yield


def _begin(raw: Any, library: str) -> Any:
    if library == "psycopg":
        return raw.transaction()
    return raw.begin_nested() if raw.in_transaction() else raw.begin()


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
