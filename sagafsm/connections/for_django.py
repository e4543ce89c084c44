"""The adapter for Django's connections."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

from django.db import connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.utils.connection import ConnectionProxy

from sagafsm.connections import for_sqlite3
from sagafsm.connections.adapter import Adapter, BrokenTransaction, DoomedTransaction
from sagafsm.errors import SagaError

_IDLE = 0
"""libpq's status for a connection with no transaction."""


def adapt(connection: Any) -> Adapter | None:
    if isinstance(connection, ConnectionProxy) and hasattr(connection, "vendor"):
        connection = connections[connection.alias]
    return DjangoAdapter(connection) if isinstance(connection, BaseDatabaseWrapper) else None


class DjangoAdapter(Adapter):
    """Uses Django's `atomic` for transactions and savepoints, so that Django knows of them."""

    advice = "Leave Django's autocommit on, and begin transactions only with `atomic()`."

    def __init__(self, connection: Any) -> None:
        self.raw = connection
        self._savepoints: list[contextlib.ExitStack] = []

    @property
    def dialect(self) -> str:
        return str(self.raw.vendor)

    async def run(self, sql: str, *values: object) -> list[Any]:
        with self.raw.cursor() as cursor:
            cursor.execute(sql.replace("?", "%s"), values)
            return list(cursor.fetchall()) if cursor.description else []

    def in_transaction(self) -> bool:
        raw = self.raw
        if raw.alias not in connections or connections[raw.alias] is not raw:
            # `atomic` goes by the alias, so it would protect another connection than this one.
            raise SagaError(
                "This is not the connection that Django uses in this thread; pass "
                "django.db.connection, or look up connections[alias] inside the handler."
            )
        if raw.needs_rollback and not raw.get_autocommit():
            raise DoomedTransaction
        return not raw.get_autocommit() or self._driver_is_in_transaction()

    def _driver_is_in_transaction(self) -> bool:
        driver = self.raw.connection
        if self.dialect == "sqlite":
            return bool(driver.in_transaction)
        return not driver.closed and driver.info.transaction_status != _IDLE

    async def block_will_commit(self) -> bool:
        return bool(self.raw.in_atomic_block and self.raw.commit_on_exit)

    @contextlib.asynccontextmanager
    async def own_transaction(self) -> AsyncIterator[None]:
        with contextlib.ExitStack() as stack:
            if self.dialect == "sqlite":
                stack.enter_context(for_sqlite3.implicit_transactions(self.raw.connection))
            stack.enter_context(transaction.atomic(self.raw.alias))
            yield

    def commits_each_statement(self) -> bool:
        driver = self.raw.connection
        if self.raw.needs_rollback or driver is None:  # Django then refuses every statement.
            return False
        if self.dialect == "sqlite":
            return for_sqlite3.commits_each_statement(driver)
        return not driver.closed and driver.autocommit and not self._driver_is_in_transaction()

    async def discard_transaction(self) -> None:
        """Roll back. `atomic` has set `needs_rollback`, but a commit by hand ignores that."""
        if self.dialect == "sqlite":  # On PostgreSQL, the failed rollback has aborted it.
            self.raw.connection.rollback()

    async def open_savepoint(self) -> None:
        if self.dialect == "sqlite" and not self._driver_is_in_transaction():
            await self.run("BEGIN IMMEDIATE")  # Without it, releasing the savepoint would commit.
        block = contextlib.ExitStack()
        block.enter_context(transaction.atomic(self.raw.alias))
        self._savepoints.append(block)

    async def release_savepoint(self) -> None:
        if self.raw.needs_rollback:  # The block would roll back in silence.
            raise BrokenTransaction
        self._savepoints[-1].close()
        self._savepoints.pop()

    async def roll_back_savepoint(self, error: BaseException) -> None:
        self._savepoints.pop().__exit__(type(error), error, error.__traceback__)
        if self.raw.needs_rollback:  # This is how `atomic` says that it could not roll back.
            raise BrokenTransaction
