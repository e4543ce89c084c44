"""This process's connections to SQLite files, and the care that the files' locks need."""

import contextlib
import os
import sqlite3
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sagafsm.stores.sql import bulk
from sagafsm.stores.sql.timeouts import Turns
from sagafsm.stores.sqlite import dialect

IN_MEMORY = "file::memory:"
BUSY_SECONDS = 5.0
"""How long a statement waits for another process's lock."""
LOG_BYTES = 4 * 2**20
"""A log that has grown beyond this is copied into the database, and is then cut back to this."""


class SqliteSession:
    """One connection, which is opened when it is needed. Hold `lock` while you use it."""

    def __init__(self, address: str, busy_seconds: float | None = None) -> None:
        self._address = address
        self._busy_seconds = BUSY_SECONDS if busy_seconds is None else busy_seconds
        self._connection: sqlite3.Connection | None = None
        self._for_checkpoints: sqlite3.Connection | None = None
        self.inodes: dict[str, int] = {}
        """Which files the connection has open beside the database. `StoreFiles` fills it in."""
        self.turns = Turns()
        self.lock = self.turns.lock
        with _fork_guard.lock:
            _fork_guard.sessions.add(self)

    @property
    def connection(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = self._connect()
        return self._connection

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._address,
            timeout=self._busy_seconds,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        try:
            connection.execute("PRAGMA synchronous = FULL")
            # On macOS, a plain sync leaves the data in the drive's cache.
            connection.execute("PRAGMA fullfsync = ON")
            connection.execute("PRAGMA wal_autocheckpoint = 0")  # See `checkpoint`.
            connection.execute(f"PRAGMA journal_size_limit = {LOG_BYTES}")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def has_log_open(self) -> bool:
        """Once it has, no other connection removes the log or its index when it closes."""
        self.run("SELECT 1 FROM sqlite_master LIMIT 1")
        return self.run("PRAGMA journal_mode") == [("wal",)]

    def checkpoint(self) -> None:
        """Copy the log into the database, while no connection of any process can commit.

        SQLite's own checkpoints run beside commits. Before 3.51.3, one that overlaps a commit
        which restarts the log can corrupt the file. A connection cannot make a checkpoint inside
        its own transaction, so one holds the write lock while a second one copies.
        """
        with self.connection as holder:
            holder.execute("BEGIN IMMEDIATE")
            # If the database cannot grow, the log still holds everything, and takes what it can.
            with contextlib.suppress(sqlite3.Error):
                self._for_checkpoints = self._for_checkpoints or self._connect()
                self._for_checkpoints.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def run(self, sql: str, *values: object) -> list[Any]:
        cursor = self.connection.execute(dialect.statement(sql), dialect.parameters(values))
        try:
            return cursor.fetchall()
        except BaseException:
            # The traceback would keep the statement open, and later reads on its old snapshot.
            cursor.close()
            raise

    def many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        if len(rows) > 1 and bulk.takes_many_rows(sql) and bulk.are_small(rows):
            bulk.write(self, sql, rows)
        elif rows:
            self.connection.executemany(dialect.statement(sql), rows)

    def close(self) -> None:
        with self.lock:
            self._disconnect()

    def _disconnect(self) -> None:
        connections = self._for_checkpoints, self._connection
        self._for_checkpoints = self._connection = None
        self.inodes.clear()
        for connection in filter(None, connections):
            connection.close()

    def hold_for_fork(self) -> None:
        """Take the lock and close the file. Closing a database in memory would lose it."""
        self.lock.acquire()
        if self._address != IN_MEMORY:
            self._disconnect()


class _ForkGuard:
    """Closes every file before a fork, as a server that preloads its application makes.

    A child would otherwise believe that it holds its parent's locks, even on a connection of
    its own, and go on writing to a log that the parent has deleted.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.sessions: weakref.WeakSet[SqliteSession] = weakref.WeakSet()
        self._held: list[SqliteSession] = []
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._hold, after_in_parent=self._free, after_in_child=self._free
            )

    def _hold(self) -> None:
        self.lock.acquire()
        for session in list(self.sessions):
            session.hold_for_fork()
            self._held.append(session)

    def _free(self) -> None:
        while self._held:
            self._held.pop().lock.release()
        self.lock.release()


_fork_guard = _ForkGuard()


def uri_of(file: os.PathLike[str]) -> str:
    """The file's URI.

    Separators are escaped too, or SQLite would take a UNC path's server for a host and refuse it.
    """
    return "file:" + quote(os.fsencode(file), safe="")


def create_private(file: Path) -> None:
    """Create the file, unless it exists, for its owner alone. Its -wal and -shm get its mode."""
    # Closing a file drops all of this process's locks on it, so no other thread may open it yet.
    # If it cannot be created, SQLite fails as well, and that failure is the one reported.
    with _fork_guard.lock, contextlib.suppress(OSError):
        os.close(os.open(os.path.realpath(file), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
