"""`SqliteStore`: opens and migrates the file, and gives the shared SQL its transactions."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from sagafsm.errors import StoreError, StoreUnavailable
from sagafsm.stores.protocol import Change
from sagafsm.stores.sql import schema
from sagafsm.stores.sql.session import Session
from sagafsm.stores.sql.store import SqlStore
from sagafsm.stores.sqlite import commits, failures
from sagafsm.stores.sqlite.dialect import TYPES
from sagafsm.stores.sqlite.session import (
    BUSY_SECONDS,
    IN_MEMORY,
    SqliteSession,
    create_private,
    uri_of,
)

_OLDEST_SQLITE = (3, 35)
"""The first release that has RETURNING."""
_WAL_RETRY_SECONDS = 0.02


class SqliteStore(SqlStore):
    """A store in a SQLite file or, if `path` is ":memory:", in this process alone.

    The tables' names start with `sagafsm_`, so an application can keep its own in the same file.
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
        self.name, self.read_only = os.fspath(path), read_only
        create = create and not read_only
        _require_recent_sqlite()
        if self.name == ":memory:":  # A second connection would get a database of its own.
            self._writer = self._reader = SqliteSession(IN_MEMORY)
        else:
            uri = self._prepare_file(create=create, share=share)
            self._writer, self._reader = SqliteSession(uri), SqliteSession(uri)
        try:
            self._open(create=create, share=share)
        except BaseException:
            self.close()
            raise

    def _prepare_file(self, *, create: bool, share: bool) -> str:
        """Create the file if that is allowed and needed, and return its URI."""
        file = Path(self.name).expanduser().absolute()
        if not create and not file.exists():
            raise StoreError(f"There is no store at {self.name}; name yours with --store.")
        has_a_log = os.path.exists(f"{os.path.realpath(file)}-wal") and file.exists()
        if create:
            create_private(file)
        if has_a_log:
            # Closing an ordinary connection folds the log into the file. A file that we refuse
            # must stay as it is, so a read-only connection checks it first.
            with contextlib.closing(SqliteSession(f"{uri_of(file)}?mode=ro")) as session:
                self._accepted_version(session, create=create, share=share)
        return uri_of(file)

    def _accepted_version(self, session: SqliteSession, *, create: bool, share: bool) -> int:
        """The schema's version, or 0 for none. Raises if this database may not be used."""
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
        """Check the database, and bring its schema up to this release's."""
        version = self._accepted_version(self._reader, create=create, share=share)
        if not self.read_only:
            self._use_wal()
        if version < len(schema.MIGRATIONS):
            with self.writing() as session:
                # The version is read again, because another process may have just migrated.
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
        """Switch to the write-ahead log, with which readers do not wait for a writer.

        The switch ignores the busy timeout and fails if another process writes, so it is repeated.
        """
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                with self._using(self._writer) as session:
                    session.run("PRAGMA journal_mode = WAL")
                return
            except StoreUnavailable:
                if time.monotonic() > deadline:
                    raise
                time.sleep(_WAL_RETRY_SECONDS)

    def now(self) -> float:
        return time.time()

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    @contextlib.contextmanager
    def _using(self, session: SqliteSession) -> Iterator[SqliteSession]:
        """Lock the session for this thread, and turn SQLite's errors into ours."""
        try:
            with session.lock:
                yield session
        except sqlite3.Error as error:
            raise failures.store_error(self.name, error) from None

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
        return commits.write_changes(self._writer, runner, changes)


def _require_recent_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        found = ".".join(map(str, sqlite3.sqlite_version_info))
        raise StoreError(
            f"A SQLite store needs SQLite 3.35 or later, and this Python has {found}. "
            "Use a Python with a newer SQLite, or a PostgreSQL store."
        )
