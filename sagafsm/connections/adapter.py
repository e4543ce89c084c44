"""What every library's adapter does, and the rules for transactions that they share.

Adapters are written as coroutines, so that one piece of code serves blocking and async
connections. On a blocking connection they never suspend, and `finish` runs them with no event loop.
"""

import abc
import contextlib
from collections.abc import AsyncIterator, Coroutine
from typing import Any, TypeVar

from sagafsm.errors import Rejected, SagaError, Unavailable

T = TypeVar("T")


class BrokenTransaction(SagaError):
    """The barrier's transaction was ended or spoiled while its work ran."""

    def __init__(self) -> None:
        super().__init__(
            "The barrier's transaction was rolled back or committed beneath the work, so the call "
            "has not succeeded. Do not commit, roll back or close the connection in the work, and "
            "put a savepoint around any statement whose error it catches."
        )


class DoomedTransaction(SagaError):
    """The caller's transaction can only roll back."""

    def __init__(self) -> None:
        super().__init__(
            "The transaction around the barrier has failed or is set to roll back, so nothing "
            "that the barrier wrote would be committed. End it before you call the barrier."
        )


class Adapter(abc.ABC):
    """Wraps one of the user's connections, for the length of one call."""

    raw: Any
    """The library's own object, and not a proxy for it."""
    is_async = False
    advice: str
    """How this library's users avoid a transaction that nothing is sure to commit."""

    @property
    @abc.abstractmethod
    def dialect(self) -> str:
        """`sqlite` or `postgresql`."""

    @abc.abstractmethod
    async def run(self, sql: str, *values: object) -> list[Any]:
        """Run a statement with `?` parameters, and give its rows as tuples."""

    @contextlib.asynccontextmanager
    async def transaction(self, *, join: bool) -> AsyncIterator[bool]:
        """Keep all of the block's writes or none. The value says whether its end commits them.

        A transaction that is open already is joined if the caller's own block will commit it, or
        if `join` says that the caller will.
        """
        if not self.in_transaction():
            async with self.own_transaction():
                yield True
        elif join or await self.block_will_commit():
            async with self.joined_transaction():
                yield False
        else:
            raise SagaError(
                "A transaction is open on this connection, and nothing is sure to commit it, so "
                f"the barrier's writes could be lost. {self.advice} If you do commit it yourself, "
                "use Barrier(join=True)."
            )

    @contextlib.asynccontextmanager
    async def savepoint(self) -> AsyncIterator[None]:
        """Roll the block's writes back if it raises. Raise if they are lost though it did not."""
        await self.open_savepoint()
        try:
            yield
            await self.flush()
            try:
                await self.release_savepoint()
            except Exception as error:
                raise BrokenTransaction from error
        except BaseException as error:
            try:
                await self.roll_back_savepoint(error)
            except Exception:
                # The whole transaction has ended. The driver may have begun another one for
                # later writes, which must not be committed without the barrier's record.
                with contextlib.suppress(Exception):
                    await self.discard_transaction()
                if isinstance(error, Rejected | Unavailable):  # They claim that nothing changed.
                    raise BrokenTransaction from error
            raise

    @abc.abstractmethod
    def in_transaction(self) -> bool:
        """Whether one is open. Raises `DoomedTransaction` if it can only roll back."""

    @abc.abstractmethod
    async def block_will_commit(self) -> bool:
        """Whether a `with` block of the library began the open transaction's outermost level."""

    @abc.abstractmethod
    def own_transaction(self) -> contextlib.AbstractAsyncContextManager[None]:
        """Begin a transaction, and commit it unless the block raises."""

    def joined_transaction(self) -> contextlib.AbstractAsyncContextManager[None]:
        """Run the block inside the caller's transaction, and undo only the block if it raises."""
        return self.savepoint()

    @abc.abstractmethod
    def commits_each_statement(self) -> bool:
        """Whether the transaction has ended, and the driver begins no other for a write."""

    @abc.abstractmethod
    async def discard_transaction(self) -> None:
        """See to it that nothing which is uncommitted now can be committed."""

    async def flush(self) -> None:  # noqa: B027 (Only an ORM holds writes back.)
        """Send the writes that the library has held back."""

    async def open_savepoint(self) -> None:
        await self.run("SAVEPOINT sagafsm")

    async def release_savepoint(self) -> None:
        """Raises if the savepoint or its writes are gone. `roll_back_savepoint` then follows."""
        await self.run("RELEASE sagafsm")

    async def roll_back_savepoint(self, error: BaseException) -> None:
        """Raises if the savepoint is gone."""
        await self.run("ROLLBACK TO sagafsm")
        await self.run("RELEASE sagafsm")


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """The result of a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise AssertionError("A blocking connection's adapter awaited something async.")


async def settled(value: Any) -> Any:
    """The result of a method that is async on some of a library's classes and not on others."""
    return await value if hasattr(value, "__await__") else value
