"""The PostgreSQL store, for any number of runners on any number of hosts."""

import contextlib
import os
import re
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from sagafsm.errors import MissingExtra, StoreError, StoreUnavailable
from sagafsm.stores.channel import CommitChannel
from sagafsm.stores.postgres import schema
from sagafsm.stores.protocol import Change, Effects
from sagafsm.stores.sql.database import CallersSession
from sagafsm.stores.sql.session import Session
from sagafsm.stores.sql.store import SqlStore
from sagafsm.support import urls

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict, make_conninfo
except ImportError:
    raise MissingExtra("A PostgreSQL store", "postgres") from None

from sagafsm.stores.postgres.commits import DURABLE, statement_for
from sagafsm.stores.postgres.tuning import PostgresChannel, Shortcut

T = TypeVar("T")
# PostgreSQL's spelling of the placeholders in the shared SQL.
_WORDS = {
    "in": "= ANY(?)",
    "skip": "FOR UPDATE SKIP LOCKED",
    "lock": "FOR UPDATE",
    "position": "strpos",
    "clock": schema.CLOCK,
}
_CONNECTION_DEFAULTS: dict[str, Any] = {
    "connect_timeout": 5,
    # Without these, a host that vanishes holds a statement for a quarter of an hour.
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 15_000,
}
# A runner that is paused inside a transaction must not keep its locks beyond its lease.
_BEGIN = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '8s'; "
    f"SET LOCAL lock_timeout = '5s'; SELECT {DURABLE}"
)
# Plans are kept, and one made while a table was small would read all of it once it is large.
_BY_INDEX = (
    "SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off"
)
# The name is not sent on connecting, because PgBouncer would leave it to clients that have none.
_OWN_SESSION = (
    f"{_BY_INDEX}; SELECT set_config('application_name', 'sagafsm', false) "
    "WHERE current_setting('application_name') = ''"
)
_TOLERATED_SKEW = 0.02
"""The seconds by which our clock may differ from the server's before it is corrected."""
_STATEMENT_CHARACTERS = 32_000_000
"""The server takes no message over 1 GB, so a large batch goes in several."""


def _connection_options(url: str) -> dict[str, Any]:
    """What to connect with. Our defaults yield to the URL, PG* variables and a service file."""
    # Only libpq knows all three. It reads them, and this sslmode stops it before it connects.
    probe = psycopg.pq.PGconn.connect_start(make_conninfo(url, sslmode="none of them").encode())
    chosen = {each.keyword.decode(): each.val for each in probe.info}
    probe.finish()
    settings = {
        name: value.decode(errors="replace") if (value := chosen.get(name)) else default
        for name, default in _CONNECTION_DEFAULTS.items()
    }
    # No other encoding can carry every payload.
    return settings | conninfo_to_dict(url) | {"client_encoding": "UTF8"}


def _set_up(connection: psycopg.Connection[Any]) -> None:
    """Tune a new connection, unless its process id shows that a pooler stands in between."""
    if connection.execute("SELECT pg_backend_pid()").fetchone() == (connection.info.backend_pid,):
        connection.execute(_OWN_SESSION)
    else:  # Behind a pooler the session is other people's too, so leave nothing in it.
        connection.prepare_threshold = None


class _Session:
    """One connection, opened again after a failure or a fork."""

    def __init__(self, options: dict[str, Any], prefix: str) -> None:
        self._options = options
        self._words = _WORDS | {"t": prefix}
        self._statements: dict[str, str] = {}
        self._by_process: dict[int, psycopg.Connection[Any]] = {}
        self._last_used = 0.0
        self.lock = threading.Lock()
        _sessions.add(self)

    @property
    def connection(self) -> psycopg.Connection[Any]:
        connection = self._by_process.get(os.getpid())
        if connection is None or connection.closed:
            connection = psycopg.connect(**self._options, autocommit=True)
            self._by_process[os.getpid()] = connection
            _set_up(connection)
        return connection

    def drop_if_hung_up(self) -> None:
        """Close an idle connection that the server has ended, as it does on a restart."""
        connection = self._by_process.get(os.getpid())
        if connection and time.monotonic() - self._last_used > 0.1 and not connection.closed:
            try:
                connection.pgconn.consume_input()
                connection.pgconn.consume_input()  # The goodbye, and then the end of the stream.
            except psycopg.OperationalError:
                self.close()
        self._last_used = time.monotonic()

    def statement(self, sql: str) -> Any:
        if sql not in self._statements:
            self._statements[sql] = sql.format(**self._words).replace("?", "%s")
        return self._statements[sql]

    def run(self, sql: str, *values: object) -> list[Any]:
        cursor = self.connection.execute(self.statement(sql), values or None)
        return cursor.fetchall() if cursor.rownumber is not None else []

    def many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        """This avoids `executemany`: a process paused inside its pipeline is never timed out."""
        if rows:
            cursor, statement = psycopg.ClientCursor(self.connection), self.statement(sql)
            for batch in _batches((cursor.mogrify(statement, row) for row in rows), len):
                cursor.execute(";".join(batch))

    def close(self) -> None:
        if connection := self._by_process.pop(os.getpid(), None):
            connection.close()


_sessions: "weakref.WeakSet[_Session]" = weakref.WeakSet()


def _unlock_after_fork() -> None:
    for session in _sessions:
        session.lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_after_fork)


def _batches(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """Split items into groups that each fit into one message to the server."""
    batch: list[T] = []
    size = 0
    for item in items:
        batch.append(item)
        if (size := size + size_of(item)) > _STATEMENT_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _size(change: Change) -> int:
    row = change.row
    size = len(change.page) + len(row.head) + len(row.data or "")
    return size + len(row.input) if change.is_new else size


class PostgresStore(SqlStore):
    """The tables are in the schema `sagafsm`, or in the one that `?schema=` in the URL names."""

    def __init__(self, url: str, *, create: bool = True, read_only: bool = False) -> None:
        self.name, self._url, self.read_only = urls.public(url), url, read_only
        url, self._schema = schema.split_schema(url)
        self._types = schema.types_for(self._schema)
        try:
            options = _connection_options(url)
        except psycopg.Error as error:
            raise StoreError(f"The URL {self.name} is not valid: {self._summary(error)}.") from None
        except UnicodeError:
            raise StoreError(f"The URL {self.name} is not valid: write % as %25.") from None
        if "@" in str(options.get("host"))[1:] or re.search(r"://[^?]*[/@][^?]*@", url):
            # Part of the password would be looked up as a host.
            raise StoreError(
                f"The URL {self.name} is not valid: in a password, write @ as %40 and / as %2F."
            )
        self._writer, self._reader = (_Session(options, self._types["t"]) for _ in range(2))
        self._options, self._skew = options, 0.0
        try:
            self._open(create=create and not read_only)
        except BaseException:
            self.close()
            raise

    def _open(self, *, create: bool) -> None:
        with self.plain_reading() as session:
            version = self.version_in(session)
            encoding = session.run("SHOW server_encoding")[0][0]
        if encoding not in ("UTF8", "SQL_ASCII"):  # One payload could halt every commit.
            raise StoreError(
                f"{self.name} has the encoding {encoding}, which cannot hold every payload; "
                "use a database in UTF8."
            )
        if not (version or create):
            raise StoreError(f"{self.name} has no sagafsm store in the schema '{self._schema}'.")
        self.schema_version = version
        if not version:
            self.make_writable()
        with self.plain_reading() as session:
            self.identity = session.run("SELECT identity FROM {t}meta")[0][0]
            self._set_clock(session)
            self._is_pooled = self._reader.connection.prepare_threshold is None

    def has_tables(self, session: Session) -> bool:
        meta = "SELECT 1 FROM pg_tables WHERE schemaname = ? AND tablename = 'meta'"
        return bool(session.run(meta, self._schema))

    def upgrade_statements(self, session: Session, version: int) -> list[str]:
        exists = session.run("SELECT 1 FROM pg_namespace WHERE nspname = ?", self._schema)
        statements = schema.statements(self._schema, version)
        return statements if exists else [schema.creation(self._schema), *statements]

    def _set_clock(self, session: Session) -> None:
        """Follow the server's clock, so that hosts agree on timers, but not its latency."""
        before = self.now()
        theirs = session.run("SELECT {clock}")[0][0]
        after = self.now()
        if not before - _TOLERATED_SKEW <= theirs <= after + _TOLERATED_SKEW:
            self._skew += theirs - min(max(theirs, before), after)

    def now(self) -> float:
        return time.time() + self._skew

    def close(self) -> None:
        for session in (self._reader, self._writer):
            with session.lock:
                session.close()

    def _summary(self, error: psycopg.Error) -> str:
        """An error's first line, without a password. The detail below it can quote a row."""
        text = error.diag.message_primary or str(error).strip().partition("\n")[0]
        return urls.scrubbed(re.sub(r"\s+", " ", text), self._url)

    @contextlib.contextmanager
    def _using(self, session: _Session) -> Iterator[_Session]:
        """Lock a session, and turn the driver's errors into the store's."""
        with session.lock:
            try:
                session.drop_if_hung_up()
                yield session
            except psycopg.Error as error:
                session.close()
                if isinstance(error, psycopg.errors.InsufficientPrivilege):
                    raise StoreError(
                        f"The store {self.name} failed: {self._summary(error)}. Have its owner "
                        "apply `sagafsm schema` and let this role read and write the tables."
                    ) from None
                is_temporary = isinstance(error, psycopg.OperationalError | psycopg.InternalError)
                if is_temporary and not isinstance(error, psycopg.errors.ProgramLimitExceeded):
                    message = f"The store {self.name} is unavailable: {self._summary(error)}."
                    raise StoreUnavailable(message) from None
                message = f"The store {self.name} failed: {self._summary(error)}."
                raise StoreError(message) from None
            except BaseException:
                session.close()  # That rolls back.
                raise

    def plain_reading(self) -> contextlib.AbstractContextManager[Session]:
        return self._using(self._reader)

    def plain_writing(self) -> contextlib.AbstractContextManager[Session]:
        return self._transaction(self._writer)

    @contextlib.contextmanager
    def _transaction(self, session: _Session) -> Iterator[Session]:
        with self._using(session):
            connection = session.connection
            connection.execute(_BEGIN, prepare=False)
            yield session
            connection.commit()

    @contextlib.contextmanager
    def changing_schema(self, *, patient: bool) -> Iterator[Session]:
        # Another migration is waited for however long it takes. A table's lock is not, because
        # all who use that table queue up behind the wait.
        for_migration, for_table = ("0", "5s") if patient else ("100ms", "100ms")
        own = _Session(self._options, self._types["t"])
        with contextlib.closing(own), self._transaction(own) as session:
            session.run(f"SET LOCAL lock_timeout = '{for_migration}'")
            # Even CREATE ... IF NOT EXISTS fails when two runners start together.
            session.run("SELECT pg_advisory_xact_lock(hashtext(?))", f"sagafsm {self._schema}")
            session.run(f"SET LOCAL lock_timeout = '{for_table}'; SET LOCAL statement_timeout = 0")
            yield session

    def joining(self, connection: object) -> CallersSession:
        from sagafsm.stores.sql.joined import JoinedSession

        return JoinedSession(connection, self, "postgresql", self._types["t"])

    def heartbeat(self, runner: str, lease: float, *, reap: bool) -> int:
        with self.plain_reading() as session:
            self._set_clock(session)
        return super().heartbeat(runner, lease, reap=reap)

    def commit(self, runner: str, changes: Sequence[Change], effects: Effects) -> set[str]:
        """Changes without effects need only one statement, which is a transaction by itself."""
        self.make_writable()
        has_effects = effects != Effects() or any(change.effects for change in changes)
        if has_effects or sum(map(_size, changes)) > _STATEMENT_CHARACTERS:
            return super().commit(runner, changes, effects)
        with self._using(self._writer) as session:
            return self.refused(session, changes, self.write_changes(session, runner, changes))

    def write_changes(self, session: Session, runner: str, changes: Sequence[Change]) -> set[str]:
        unwritten = {change.row.uid for change in changes}
        for batch in _batches(changes, _size):
            sql, values = statement_for(runner, batch)
            unwritten.difference_update(uid for uid, _ in session.run(sql, *values))
        return unwritten

    def commit_channel(self) -> CommitChannel:
        if self._is_pooled:  # The shortcut needs a session of its own.
            return PostgresChannel(self, shortcut=None)
        return PostgresChannel(self, Shortcut(self._options, _OWN_SESSION, self._writer.statement))
