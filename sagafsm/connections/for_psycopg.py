"""The adapter for psycopg 3, blocking and async."""

import contextlib
import gc
from collections.abc import AsyncIterator
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row

from sagafsm.connections.adapter import Adapter, BrokenTransaction, DoomedTransaction, settled


def adapt(connection: object) -> Adapter | None:
    is_ours = isinstance(connection, psycopg.Connection | psycopg.AsyncConnection)
    return PsycopgAdapter(connection) if is_ours else None


class PsycopgAdapter(Adapter):
    """Serves both of psycopg's connection classes, whose methods differ only in being async."""

    advice = (
        "Any earlier query opens one: call the barrier first, or put the query and the barrier "
        "in one `with connection.transaction():`."
    )

    def __init__(self, connection: Any) -> None:
        self.raw = connection
        self.is_async = isinstance(connection, psycopg.AsyncConnection)

    @property
    def dialect(self) -> str:
        return "postgresql"

    async def run(self, sql: str, *values: object) -> list[Any]:
        cursor = self.raw.cursor(row_factory=tuple_row)
        try:
            await settled(cursor.execute(sql.replace("?", "%s"), values))
            has_rows = cursor.rownumber is not None
            return list(await settled(cursor.fetchall())) if has_rows else []
        finally:
            await settled(cursor.close())

    def in_transaction(self) -> bool:
        status = self.raw.info.transaction_status
        if status == TransactionStatus.INERROR:
            raise DoomedTransaction
        return status in (TransactionStatus.INTRANS, TransactionStatus.ACTIVE)

    async def block_will_commit(self) -> bool:
        blocks = self._open_blocks()
        if any(block.force_rollback for block in blocks):
            raise DoomedTransaction
        # A block that is entered after a query is only a savepoint, and commits nothing.
        return any(block._outer_transaction for block in blocks)

    def _open_blocks(self) -> list[Any]:
        """The connection's `transaction()` blocks that have been entered and not left.

        Only a block knows whether it began the transaction, and the connection merely counts its
        blocks. So they are looked for among the garbage collector's objects. They are nearly
        always in its youngest generation, which stays small however large the program is.
        """
        kinds = psycopg.Transaction, psycopg.AsyncTransaction
        blocks: dict[int, Any] = {}
        for generation in (0, 1, 2):
            if len(blocks) == self.raw._num_transactions:
                break
            # Another thread's collection can move an object on, so one may be seen twice.
            blocks.update(
                (id(each), each)
                for each in gc.get_objects(generation)
                if type(each) in kinds
                and getattr(each, "connection", None) is self.raw
                and _is_open(each)
            )
        return list(blocks.values())

    @contextlib.asynccontextmanager
    async def own_transaction(self) -> AsyncIterator[None]:
        raw = self.raw
        async with contextlib.AsyncExitStack() as stack:
            if raw.autocommit:
                # If the work ends the transaction and writes on, those writes must not commit.
                await settled(raw.set_autocommit(False))
                stack.push_async_callback(self._restore_autocommit)
            if self.is_async:
                await stack.enter_async_context(raw.transaction())
            else:
                stack.enter_context(raw.transaction())
            yield
            if raw.closed:  # The block would end in silence, with no commit.
                raise BrokenTransaction

    async def _restore_autocommit(self) -> None:
        with contextlib.suppress(psycopg.Error):  # The connection may be broken.
            await settled(self.raw.set_autocommit(True))

    @contextlib.asynccontextmanager
    async def savepoint(self) -> AsyncIterator[None]:
        try:
            async with super().savepoint():
                yield
        except psycopg.Rollback as rollback:  # The nearest block would swallow it.
            raise BrokenTransaction from rollback

    def commits_each_statement(self) -> bool:
        is_idle = self.raw.info.transaction_status == TransactionStatus.IDLE
        return bool(is_idle and self.raw.autocommit)

    async def discard_transaction(self) -> None:
        """Do nothing: the failed rollback has aborted the transaction, so it cannot commit."""


def _is_open(block: Any) -> bool:
    if hasattr(block, "status"):  # It came with psycopg 3.3.
        return bool(block.status == "active")
    return bool(block._entered and not block._exited)
