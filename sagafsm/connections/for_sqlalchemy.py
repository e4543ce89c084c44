"""The adapter for SQLAlchemy's connections and sessions, blocking and async."""

import contextlib
import itertools
import re
import sqlite3
import sys
from collections.abc import AsyncIterator, Callable
from typing import Any, NamedTuple, TypeVar

import sqlalchemy
from sqlalchemy import orm

from sagafsm.connections import for_sqlite3
from sagafsm.connections.adapter import Adapter, BrokenTransaction, DoomedTransaction, settled
from sagafsm.errors import SagaError

T = TypeVar("T")


def adapt(connection: Any) -> Adapter | None:
    # Importing the async classes needs greenlet, which a blocking program may lack.
    classes = sys.modules.get("sqlalchemy.ext.asyncio")
    is_scoped = isinstance(connection, orm.scoped_session) or (
        classes and isinstance(connection, classes.async_scoped_session)
    )
    raw = connection() if is_scoped else connection
    if isinstance(raw, sqlalchemy.Connection | orm.Session):
        return SqlAlchemyAdapter(connection, raw, raw)
    if classes and isinstance(raw, classes.AsyncSession):
        return SqlAlchemyAdapter(connection, raw, raw.sync_session)
    if classes and isinstance(raw, classes.AsyncConnection) and raw.sync_connection:
        return SqlAlchemyAdapter(connection, raw, raw.sync_connection)
    return None


class _Savepoint(NamedTuple):
    transaction: Any
    block: contextlib.ExitStack
    """The `with` block that was entered for it, and is left when it ends."""


class SqlAlchemyAdapter(Adapter):
    """Serves a `Connection` or a `Session`, plain or scoped, blocking or async."""

    advice = (
        "Any earlier query opens one: call the barrier first, or put the query and the barrier "
        "in one `with session.begin():` or `with connection.begin():`."
    )

    def __init__(self, given: Any, raw: Any, blocking: Any) -> None:
        self.raw, self.is_async = raw, raw is not blocking
        self._given = given
        """What the user passed, which may be a scoped session."""
        self._blocking = blocking
        """The `Session` or `Connection`, which an async object wraps. Use it through `_call`."""
        self._is_session = isinstance(blocking, orm.Session)
        self._bind = blocking.get_bind() if self._is_session else blocking
        self._savepoints: list[_Savepoint] = []
        self._root: Any = None
        """The transaction of the `Connection` on which the statements run, once it has begun."""
        self._driver: Any = None

    @property
    def dialect(self) -> str:
        return str(self._bind.dialect.name)

    async def _call(self, function: Callable[..., T], *arguments: object) -> T:
        """Call a function that uses the blocking object, in the way that an async one needs."""
        if not self.is_async:
            return function(*arguments)
        result: T = await self.raw.run_sync(lambda _: function(*arguments))
        return result

    async def run(self, sql: str, *values: object) -> list[Any]:
        numbers = itertools.count()
        statement = sqlalchemy.text(re.sub(r"\?", lambda _: f":p{next(numbers)}", sql))
        parameters = {f"p{number}": value for number, value in enumerate(values)}
        result = await settled(self.raw.execute(statement, parameters))
        return list(map(tuple, result)) if getattr(result, "returns_rows", True) else []

    def _open_transactions(self) -> list[Any]:
        """The session's transaction, and that of the `Connection` which it may be bound to."""
        holders = [self._blocking]
        if self._is_session and isinstance(self._bind, sqlalchemy.Connection):
            holders.append(self._bind)
        return [each.get_transaction() for each in holders if each.get_transaction()]

    def in_transaction(self) -> bool:
        transactions = self._open_transactions()
        if not all(each.is_active for each in transactions):
            raise DoomedTransaction
        return bool(transactions)

    async def block_will_commit(self) -> bool:
        deciding = self._open_transactions()
        if len(deciding) == 2:
            of_session, of_connection = deciding
            await self._call(self._blocking.connection)
            _, controlled, commits, _ = of_session._connections[self._bind]
            if not commits:  # The session leaves the outcome to the connection.
                deciding = [of_connection]
            elif controlled is of_connection:
                deciding = [of_session]
        # A transaction has a subject only between its `__enter__` and its `__exit__`.
        return all(getattr(each, "_trans_subject", None) is not None for each in deciding)

    @contextlib.asynccontextmanager
    async def own_transaction(self) -> AsyncIterator[None]:
        block = contextlib.ExitStack()
        try:
            await self._call(lambda: block.enter_context(self._blocking.begin()))
            await self._call(self._really_begin)
            yield
        except BaseException as error:
            await self._call(block.__exit__, type(error), error, error.__traceback__)
            raise
        await self._call(block.close)

    @contextlib.asynccontextmanager
    async def joined_transaction(self) -> AsyncIterator[None]:
        # A session may have no transaction yet, while the connection that it is bound to has one.
        begun = None if self._blocking.in_transaction() else self._blocking.begin()
        try:
            await self._call(self._really_begin)
            async with self.savepoint():
                yield
        finally:
            # Also after a failure, which the savepoint has undone: to roll the session back
            # would roll back all that the caller wrote on the connection.
            if begun and begun.is_active:
                await self._call(begun.commit)

    def _really_begin(self) -> None:
        """See that the database has begun a transaction, or releasing a savepoint would commit."""
        connection = self._blocking.connection() if self._is_session else self._blocking
        driver = connection.connection.driver_connection
        self._root, self._driver = connection.get_transaction(), driver
        has_not_begun = self.dialect == "sqlite" and not driver.in_transaction
        if _autocommits(driver) or (has_not_begun and driver.isolation_level is None):
            raise SagaError("This connection is set to AUTOCOMMIT; use one that has transactions.")
        if has_not_begun:
            connection.exec_driver_sql("BEGIN IMMEDIATE")

    def commits_each_statement(self) -> bool:
        # SQLAlchemy refuses every statement once it knows that the transaction has ended.
        is_unaware = self._root.is_active and self._savepoints[-1].transaction.is_active
        is_sqlite = self.dialect == "sqlite"
        return is_unaware and is_sqlite and for_sqlite3.commits_each_statement(self._driver)

    async def discard_transaction(self) -> None:
        try:
            await settled(self._given.rollback())
        finally:
            if isinstance(self._bind, sqlalchemy.Connection):
                await self._call(self._bind.rollback)

    async def flush(self) -> None:
        if self._is_session and self._savepoints[-1].transaction.is_active:
            await self._call(self._blocking.flush)

    async def open_savepoint(self) -> None:
        block = contextlib.ExitStack()
        savepoint = await self._call(lambda: block.enter_context(self._blocking.begin_nested()))
        self._savepoints.append(_Savepoint(savepoint, block))

    async def release_savepoint(self) -> None:
        savepoint, block = self._savepoints[-1]
        if not savepoint.is_active:  # The block would end in silence.
            raise BrokenTransaction
        await self._call(block.close)
        self._savepoints.pop()

    async def roll_back_savepoint(self, error: BaseException) -> None:
        _, block = self._savepoints.pop()
        await self._call(block.__exit__, type(error), error, error.__traceback__)
        if not (self._root.is_active and self._blocking.in_transaction()):
            raise BrokenTransaction


def _autocommits(driver: Any) -> bool:
    try:
        # aiosqlite does not pass this attribute on from the connection that it wraps.
        return getattr(getattr(driver, "_conn", driver), "autocommit", None) is True
    except sqlite3.ProgrammingError:  # That connection belongs to aiosqlite's own thread.
        return False
