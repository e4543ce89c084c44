"""One interface to the user's own database connection, whichever library it comes from."""

import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

from sagafsm.connections.adapter import Adapter, finish
from sagafsm.errors import SagaError

__all__ = ["AsyncConnection", "Connection", "async_adapter", "blocking_adapter", "is_async"]

_LIBRARIES = ("sqlite3", "psycopg", "sqlalchemy", "django")
"""Each has a module here, whose `adapt` gives an adapter for its connections, or else None."""


@functools.cache
def _adapt_for(library: str) -> Callable[[object], Adapter | None]:
    module = importlib.import_module(f"{__name__}.for_{library}")
    adapt: Callable[[object], Adapter | None] = module.adapt
    return adapt


def _adapter(connection: object) -> Adapter | None:
    for library in _LIBRARIES:
        # A library that the user has not imported cannot have made the connection.
        if library in sys.modules and (adapter := _adapt_for(library)(connection)):
            return adapter
    return None


def _required_adapter(connection: object) -> Adapter:
    if adapter := _adapter(connection):
        return adapter
    kind = type(connection)
    name = f"{kind.__module__.partition('.')[0]}.{kind.__name__}".removeprefix("builtins.")
    raise SagaError(
        f"A {name} cannot be used as the connection; pass one of sqlite3, psycopg, "
        "SQLAlchemy (a Connection or a Session) or Django."
    )


def is_async(connection: object) -> bool:
    adapter = _adapter(connection)
    return adapter is not None and adapter.is_async


def blocking_adapter(connection: object) -> Adapter:
    """The adapter for a blocking connection. Raises `SagaError` for anything else."""
    adapter = _required_adapter(connection)
    if adapter.is_async:
        raise SagaError(
            f"{type(connection).__name__} is async; use it with AsyncClient, Runner or the "
            "barrier's run_async."
        )
    return adapter


def async_adapter(connection: object) -> Adapter:
    """The adapter for an async connection. Raises `SagaError` for anything else."""
    adapter = _required_adapter(connection)
    if not adapter.is_async:
        raise SagaError(f"{type(connection).__name__} is not async; use the blocking form.")
    return adapter


class Connection:
    """Runs statements on a blocking connection, and commits nothing.

    A statement takes `?` parameters, and gives a list of tuples.
    """

    def __init__(self, connection: object) -> None:
        self._adapter = blocking_adapter(connection)
        self.dialect = self._adapter.dialect

    def run(self, sql: str, *values: object) -> list[Any]:
        return finish(self._adapter.run(sql, *values))


class AsyncConnection:
    """The same as `Connection`, for psycopg's and SQLAlchemy's async classes."""

    def __init__(self, connection: object) -> None:
        self._adapter = async_adapter(connection)
        self.dialect = self._adapter.dialect

    async def run(self, sql: str, *values: object) -> list[Any]:
        return await self._adapter.run(sql, *values)
