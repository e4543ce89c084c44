"""`SqliteStore`: opens the file, and gives the shared SQL its transactions."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from sagafsm.errors import StoreError, StoreUnavailable
from sagafsm.stores.channel import CommitChannel, OverlappingChannel
from sagafsm.stores.protocol import Change
from sagafsm.stores.sql import upgrades
from sagafsm.stores.sql.database import CallersSession
from sagafsm.stores.sql.session import Session
from sagafsm.stores.sql.store import SqlStore
from sagafsm.stores.sqlite import commits, failures
from sagafsm.stores.sqlite.dialect import TYPES
from sagafsm.stores.sqlite.files import StoreFiles
from sagafsm.stores.sqlite.news import SqliteNews
from sagafsm.stores.sqlite.session import (
    BUSY_SECONDS,
    IN_MEMORY,
    LOG_BYTES,
    SqliteSession,
    create_private,
    uri_of,
)

_OLDEST_SQLITE = (3, 35)
"""The first release that has RETURNING."""
_WAL_RETRY_SECONDS = 0.02
_MIGRATION_BUSY_SECONDS = 20.0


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
        super().__init__()
        self.name, self.read_only = os.fspath(path), read_only
        create = create and not read_only
        _require_recent_sqlite()
        self._files: StoreFiles | None = None
        if self.name == ":memory:":  # A second connection would get a database of its own.
            self._writer = self._reader = SqliteSession(IN_MEMORY)
        else:
            file = self._prepare_file(create=create, share=share)
            # With this mode, a connection that is opened after a deletion makes no new file.
            self._uri, self._files = f"{uri_of(file)}?mode=rw", StoreFiles(self.name, file)
            self._writer, self._reader = SqliteSession(self._uri), SqliteSession(self._uri)
            self.news = SqliteNews(self._uri, self._writer)
        self._changes = commits.ChangeWriter(self._writer)
        try:
            self._open(create=create, share=share)
        except BaseException:
            self.close()
            raise

    def _prepare_file(self, *, create: bool, share: bool) -> Path:
        """Create the file if that is allowed and needed, and return where it really is."""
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
        return Path(os.path.realpath(file))  # A deploy may point a link elsewhere.

    def _accepted_version(self, session: SqliteSession, *, create: bool, share: bool) -> int:
        """The schema's version, or 0 for none. Raises if this database may not be used."""
        with self._using(session):
            version = self.version_in(session)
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
        """Check the database, and create the tables if it has none."""
        self.schema_version = self._accepted_version(self._reader, create=create, share=share)
        if not self.read_only:
            self._use_wal()
        if not self.schema_version:
            self.make_writable()
        with self.plain_reading() as session:
            self.identity = session.run("SELECT identity FROM {t}meta")[0][0]

    def has_tables(self, session: Session) -> bool:
        return bool(session.run("SELECT 1 FROM sqlite_master WHERE name = '{t}meta'"))

    def upgrade_statements(self, session: Session, version: int) -> list[str]:
        return upgrades.statements(TYPES, version)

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
        self.news.close()
        self._reader.close()
        self._writer.close()

    @contextlib.contextmanager
    def _using(self, session: SqliteSession) -> Iterator[SqliteSession]:
        """Lock the session for this thread, and turn SQLite's errors into ours.

        The files are checked afterwards, so a commit counts only if it went into the store's own.
        """
        failure = None
        with session.turns.take(self.name):
            try:
                yield session
                if self._files:
                    self._files.check(
                        session.inodes if session.inodes or session.has_log_open() else {}
                    )
            except failures.DRIVER_ERRORS as error:
                if self._files:
                    self._files.check(session.inodes or {})
                failure = failures.store_error(self.name, error)
                raise failure from None
            finally:
                session.turns.note_ending(failure)

    def plain_reading(self) -> contextlib.AbstractContextManager[Session]:
        return self._using(self._reader)

    def plain_writing(self) -> contextlib.AbstractContextManager[Session]:
        return self._transaction(self._writer)

    @contextlib.contextmanager
    def _transaction(self, session: SqliteSession) -> Iterator[Session]:
        with self._using(session), session.connection as connection:
            self._prepare_to_write(session)
            # A deferred transaction that reads and then writes can fail at once.
            connection.execute("BEGIN IMMEDIATE")
            yield session

    def _prepare_to_write(self, session: SqliteSession) -> None:
        """Do what cannot be done inside a transaction."""
        if session is self._writer:
            self._changes.prepare()
        if self._files and self._files.log_bytes > LOG_BYTES:
            session.checkpoint()

    @contextlib.contextmanager
    def changing_schema(self, *, patient: bool) -> Iterator[Session]:
        # The wait can be for another process's migration, which takes longer than any commit.
        seconds = _MIGRATION_BUSY_SECONDS if patient else 0
        with contextlib.ExitStack() as stack:
            session = self._writer
            if self.name != ":memory:":
                session = stack.enter_context(contextlib.closing(SqliteSession(self._uri, seconds)))
            yield stack.enter_context(self._transaction(session))

    def set_setting_beside_caller(self, name: str, value: str, connection: object) -> None:
        """SQLite has one writer at a time, so the setting must join the caller's transaction."""
        self.joining(connection).run("REPLACE INTO {t}settings VALUES (?, ?)", name, value)

    def joining(self, connection: object) -> CallersSession:
        from sagafsm.stores.sql.joined import JoinedSession

        return JoinedSession(connection, self, "sqlite", TYPES["t"])

    def fit_one_statement(self, changes: Sequence[Change]) -> bool:
        return 0 < len(changes) <= commits.MOST_IN_A_STATEMENT

    @contextlib.contextmanager
    def writing_changes_alone(self) -> Iterator[Session]:
        self.make_writable()
        with self._using(self._writer) as session:
            self._prepare_to_write(session)
            yield session

    def write_changes(self, session: Session, runner: str, changes: Sequence[Change]) -> set[str]:
        return self._changes.write(runner, changes)

    def commit_channel(self) -> CommitChannel:
        return OverlappingChannel(self)


def _require_recent_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        found = ".".join(map(str, sqlite3.sqlite_version_info))
        raise StoreError(
            f"A SQLite store needs SQLite 3.35 or later, and this Python has {found}. "
            "Use a Python with a newer SQLite, or a PostgreSQL store."
        )
