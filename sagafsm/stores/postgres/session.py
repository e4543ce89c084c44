"""One of a PostgreSQL store's connections, with the statements that run on it."""

import math
import os
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import psycopg

from sagafsm.stores.postgres import schema
from sagafsm.stores.postgres.server import Backend, Server
from sagafsm.stores.postgres.silence import WatchedConnection
from sagafsm.stores.sql.timeouts import Turns

T = TypeVar("T")

# PostgreSQL's spelling of the placeholders in the shared SQL.
_WORDS = {
    "in": "= ANY(?)",
    "skip": "FOR UPDATE SKIP LOCKED",
    "lock": "FOR UPDATE",
    "joined": "string_agg",
    "position": "strpos",
    "clock": schema.CLOCK,
    "unsynced": "(SELECT set_config('synchronous_commit', 'off', true)) IS NOT NULL",
    "scatter": "(hashtext(uid) & 2147483647)",
}
_SCRIPT_CHARACTERS = 1_000_000
"""A transaction counts as idle while a script is on its way, so each must arrive quickly."""


class _Link(NamedTuple):
    connection: WatchedConnection
    backend: Backend | None
    losses: int
    """`Server.losses` when it was opened."""


class PostgresSession:
    """One connection, opened again after a failure or a fork. Use it in one of its `turns`."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._words = _WORDS | {"t": server.prefix}
        self._statements: dict[str, str] = {}
        self._by_process: dict[int, _Link] = {}
        self._last_used = 0.0
        self._deadline = math.inf
        self.turns = Turns()
        _sessions.add(self)

    @property
    def connection(self) -> WatchedConnection:
        link = self._by_process.get(os.getpid())
        if link is None:
            losses = self._server.losses
            link = _Link(*self._server.connect(self._deadline), losses)
            self._by_process[os.getpid()] = link
        link.connection.watch.deadline = self._deadline
        return link.connection

    def begin_operation(self, deadline: float) -> None:
        """Close a connection that cannot be trusted, or that the server ended while it was idle."""
        self._deadline, now = deadline, time.monotonic()
        link = self._by_process.get(os.getpid())
        if link and link.losses != self._server.losses:
            self._server.note_orphan(link.backend)
            self.close()
        elif link and now - self._last_used > 0.1:
            try:
                link.connection.pgconn.consume_input()
                link.connection.pgconn.consume_input()  # The goodbye, then the end of the stream.
            except psycopg.OperationalError:
                self.close()
        self._last_used = now

    def recover(self, *, is_lost: bool) -> None:
        """After an error, roll back if the connection is sound, and else give it up."""
        if (link := self._by_process.get(os.getpid())) is None:
            return
        try:
            if not is_lost:
                link.connection.rollback()
        except psycopg.Error:
            is_lost = True
        if is_lost:
            self._server.note_loss(link.backend)
            self.close()

    def statement(self, sql: str) -> Any:
        if sql not in self._statements:
            self._statements[sql] = sql.format(**self._words).replace("?", "%s")
        return self._statements[sql]

    def run(self, sql: str, *values: object) -> list[Any]:
        connection = self.connection
        connection.watch.sent = values
        try:
            cursor = connection.execute(self.statement(sql), values or None)
        finally:
            connection.watch.sent = ()
        return cursor.fetchall() if cursor.rownumber is not None else []

    def many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        """This avoids `executemany`: a process paused inside its pipeline is never timed out."""
        if not rows:
            return
        connection = self.connection
        cursor, statement = psycopg.ClientCursor(connection), self.statement(sql)
        statements = (cursor.mogrify(statement, row) for row in rows)
        try:
            for batch in batches(statements, len, _SCRIPT_CHARACTERS):
                connection.watch.sent = batch
                cursor.execute(";".join(batch))
        finally:
            connection.watch.sent = ()

    def close(self) -> None:
        if link := self._by_process.pop(os.getpid(), None):
            link.connection.close()


_sessions: "weakref.WeakSet[PostgresSession]" = weakref.WeakSet()


def _unlock_after_fork() -> None:
    for session in _sessions:
        session.turns = Turns()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_after_fork)


def batches(items: Iterable[T], size_of: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """Split items into groups, each of which ends with the item that takes it over the limit."""
    batch: list[T] = []
    size = 0
    for item in items:
        batch.append(item)
        if (size := size + size_of(item)) > limit:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
