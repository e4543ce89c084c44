"""The SQLite store: WAL, a sync on every commit, and any number of processes on one host."""

import contextlib
import functools
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec.structs import astuple

from sagafsm.errors import StoreError, StoreUnavailable
from sagafsm.stores.protocol import Change
from sagafsm.stores.sql import schema
from sagafsm.stores.sql.session import Session
from sagafsm.stores.sql.store import INSERT_ROW, SqlStore

TYPES = schema.Types(
    t="sagafsm_",
    index="sagafsm_",
    key="TEXT",
    real="REAL",
    serial="INTEGER PRIMARY KEY AUTOINCREMENT",
    clustered=" WITHOUT ROWID",
    random_hex="lower(hex(randomblob(16)))",
)
_WORDS = {
    "t": TYPES["t"],
    "in": "IN (SELECT value FROM json_each(?))",
    "skip": "",
    "lock": "",
    "position": "instr",
    "clock": "((julianday('now') - 2440587.5) * 86400.0)",
}
_MEMORY = "file::memory:"
_OLDEST_SQLITE = (3, 35)
"""The first with RETURNING."""
_BUSY_SECONDS = 5.0
_PASSING = {"BUSY", "LOCKED", "FULL", "IOERR", "NOMEM", "PROTOCOL"}


@functools.cache
def _statement(sql: str) -> str:
    return sql.format(**_WORDS)


def _parameters(values: Sequence[object]) -> list[object]:
    return [msgspec.json.encode(each).decode() if type(each) is list else each for each in values]


class _Session:
    """One connection, opened when it is needed."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._connection: sqlite3.Connection | None = None
        self.lock = threading.Lock()
        with _forks.lock:
            _forks.sessions.add(self)

    @property
    def connection(self) -> sqlite3.Connection:
        if self._connection is None:
            connection = sqlite3.connect(
                self._address,
                timeout=_BUSY_SECONDS,
                isolation_level=None,
                check_same_thread=False,
                uri=True,
            )
            try:
                connection.execute("PRAGMA synchronous = FULL")
                connection.execute("PRAGMA fullfsync = ON")  # On macOS, a plain sync is none.
            except sqlite3.Error:
                connection.close()
                raise
            self._connection = connection
        return self._connection

    def run(self, sql: str, *values: object) -> list[Any]:
        return self.connection.execute(_statement(sql), _parameters(values)).fetchall()

    def many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            self.connection.executemany(_statement(sql), rows)

    def close(self) -> None:
        with self.lock:
            self._disconnect()

    def _disconnect(self) -> None:
        if connection := self._connection:
            self._connection = None
            connection.close()

    def hold_for_fork(self) -> None:
        self.lock.acquire()
        if self._address != _MEMORY:
            self._disconnect()


class _Forks:
    """Closes every file before a fork, as a server that preloads its application makes.

    A child would otherwise believe that it holds its parent's locks, even on a connection of
    its own, and go on writing to a log that the parent has deleted.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.sessions: weakref.WeakSet[_Session] = weakref.WeakSet()
        self._held: list[_Session] = []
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


_forks = _Forks()


def _uri(file: os.PathLike[str]) -> str:
    """Separators are escaped too, or SQLite would refuse a UNC path's server as a URI's host."""
    return "file:" + quote(os.fsencode(file), safe="")


def _create_private(file: Path) -> None:
    """Create the file, unless it exists, for its owner alone. Its -wal and -shm get its mode."""
    # Closing a file drops all of this process's locks on it, so no other thread may open it yet.
    # If it cannot be created, SQLite fails as well, and that failure is the one reported.
    with _forks.lock, contextlib.suppress(OSError):
        os.close(os.open(os.path.realpath(file), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


class SqliteStore(SqlStore):
    """`path` may be ":memory:". The tables start with `sagafsm_`, so the file can be shared.

    Without `create`, a store that does not exist is an error. Without `share`, so is a database
    that has other tables and none of ours.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        create: bool = True,
        share: bool = True,
        read_only: bool = False,
    ) -> None:
        self.name, self.read_only, create = os.fspath(path), read_only, create and not read_only
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            found = ".".join(map(str, sqlite3.sqlite_version_info))
            raise StoreError(
                f"A SQLite store needs SQLite 3.35 or later, and this Python has {found}. "
                "Use a Python with a newer SQLite, or a PostgreSQL store."
            )
        if self.name == ":memory:":
            self._writer = self._reader = _Session(_MEMORY)
        else:
            file = Path(path).expanduser().absolute()
            if not create and not file.exists():
                raise StoreError(f"There is no store at {self.name}; name yours with --store.")
            has_a_log = os.path.exists(f"{os.path.realpath(file)}-wal") and file.exists()
            if create:
                _create_private(file)
            if has_a_log:
                # Closing an ordinary connection would fold the log into a file that we refuse.
                with contextlib.closing(_Session(f"{_uri(file)}?mode=ro")) as look:
                    self._accepted_version(look, create=create, share=share)
            self._writer, self._reader = _Session(_uri(file)), _Session(_uri(file))
        try:
            self._open(create=create, share=share)
        except BaseException:
            self.close()
            raise

    def _accepted_version(self, session: _Session, *, create: bool, share: bool) -> int:
        with self._using(session):
            version = self._version(session)
            is_foreign = not share and session.run(
                "SELECT 1 FROM sqlite_master WHERE NOT EXISTS "
                "(SELECT 1 FROM sqlite_master WHERE name = '{t}meta')"
            )
        if is_foreign or not (version or create):
            raise StoreError(
                f"{self.name} is not a sagafsm store. Name another file or, to add the store's "
                "tables to this database, run `sagafsm schema --apply` on it."
            )
        return version

    def _open(self, *, create: bool, share: bool) -> None:
        version = self._accepted_version(self._reader, create=create, share=share)
        if not self.read_only:
            self._use_wal()
        if version < len(schema.MIGRATIONS):
            with self.writing() as session:
                for statement in schema.upgrade(TYPES, self._version(session)):
                    session.run(statement)
        with self.reading() as session:
            self.identity = session.run("SELECT identity FROM {t}meta")[0][0]

    def _version(self, session: Session) -> int:
        if not session.run("SELECT 1 FROM sqlite_master WHERE name = '{t}meta'"):
            return 0
        version: int = session.run("SELECT version FROM {t}meta")[0][0]
        self.require_usable(version)
        return version

    def _use_wal(self) -> None:
        """The switch fails at once if another process writes, whatever the busy timeout."""
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                with self._using(self._writer) as session:
                    session.run("PRAGMA journal_mode = WAL")
                return
            except StoreUnavailable:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    def now(self) -> float:
        return time.time()

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    @contextlib.contextmanager
    def _using(self, session: _Session) -> Iterator[_Session]:
        try:
            with session.lock:
                yield session
        except sqlite3.Error as error:
            kind = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_").split("_")[0]
            if kind in _PASSING:
                raise StoreUnavailable(f"The store {self.name} is unavailable: {error}.") from None
            if kind == "NOTADB":
                problem = "is not a sagafsm store, nor any SQLite database; name another file"
            elif kind == "CANTOPEN":
                problem = "cannot be opened; name a file in a folder that exists and is writable"
            else:
                problem = f"cannot be used as a store: {error}"
            raise StoreError(f"{self.name} {problem}.") from None

    def reading(self) -> contextlib.AbstractContextManager[Session]:
        return self._using(self._reader)

    @contextlib.contextmanager
    def writing(self) -> Iterator[Session]:
        self.require_writable()
        with self._using(self._writer) as session, session.connection as connection:
            # A deferred transaction that reads and then writes can fail at once.
            connection.execute("BEGIN IMMEDIATE")
            yield session

    def joining(self, connection: object) -> Session:
        from sagafsm.stores.sql.joined import JoinedSession

        return JoinedSession(connection, self, "sqlite", TYPES["t"])

    def write_changes(self, session: Session, runner: str, changes: Sequence[Change]) -> set[str]:
        execute = self._writer.connection.cursor().execute
        unwritten, pages = set(), []
        for change in changes:
            row = change.row
            if change.is_new:
                written = execute(_INSERT, astuple(row)).rowcount
            else:
                ours = row.uid, runner, row.revision - 1
                values = row.state, row.updated, row.head, row.data
                goes_on = row.owner == runner and row.due is None
                written = (
                    goes_on and execute(_GO_ON, (*values, *ours, row.status)).rowcount
                ) or execute(_UPDATE, (*values, row.status, row.due, row.owner, *ours)).rowcount
            if written:
                pages.append((row.uid, row.revision, change.page))
            else:
                unwritten.add(row.uid)
        session.many("INSERT INTO {t}journal VALUES (?, ?, ?)", pages)
        return unwritten


_INSERT = INSERT_ROW.format(**_WORDS)
# No parameter is numbered, because Python 3.12.0 to 3.12.3 take that for a name and warn.
_SET = (
    "UPDATE sagafsm_instances SET state = ?, updated = ?, head = ?, data = coalesce(?, data), "
    "revision = revision + 1"
)
_OURS = "WHERE uid = ? AND owner = ? AND revision = ?"
_UPDATE = f"{_SET}, status = ?, due = ?, owner = ? {_OURS}"
# SQLite rewrites the index of every column that is set, even to the value that it has.
_GO_ON = f"{_SET} {_OURS} AND status = ? AND due IS NULL"
