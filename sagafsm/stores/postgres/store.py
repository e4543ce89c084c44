"""The PostgreSQL store, for any number of runners on any number of hosts."""

import asyncio
import contextlib
import contextvars
import functools
import math
import re
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

from sagafsm.errors import MissingExtra, StoreError, StoreUnavailable
from sagafsm.stores.channel import CommitChannel, has_effects
from sagafsm.stores.failures import StoreBusy
from sagafsm.stores.postgres import commits, schema
from sagafsm.stores.protocol import Change, Effects, Post, Posted, Row, Ticket
from sagafsm.stores.sql import timeouts
from sagafsm.stores.sql.database import CallersSession
from sagafsm.stores.sql.session import Session
from sagafsm.stores.sql.store import SqlStore
from sagafsm.support import urls

try:
    import psycopg
except ImportError:
    raise MissingExtra("A PostgreSQL store", "postgres") from None

from sagafsm.stores.postgres import failures
from sagafsm.stores.postgres.clock import ServerClock
from sagafsm.stores.postgres.commits import DURABLE, FIRST_LOCK_WAIT, statement_for
from sagafsm.stores.postgres.news import ANSWER_SECONDS, PostgresNews
from sagafsm.stores.postgres.server import Server, connection_options
from sagafsm.stores.postgres.session import PostgresSession, batches
from sagafsm.stores.postgres.tuning import PostgresChannel, Shortcut

T = TypeVar("T")

# A runner that is paused or cut off inside a transaction must not keep its locks beyond its lease.
_BEGIN = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '8s'; "
    f"SET LOCAL lock_timeout = '{{lock_wait}}'; SELECT {DURABLE}"
)
LOCK_SECONDS = 5.0
"""How long a start or a request waits for a transaction that holds its id or its token."""
_IMPATIENT_LOCK_WAIT = "250ms"
_BRIEF_LOCK_WAIT = "2ms"
_SEARCH_SECONDS = 1.0
"""After a commit has met a locked row, those that search for it wait briefly for this long."""
_CLOCK_SECONDS = 2.0
"""How long `now` waits for the server, on the rare occasion when it asks."""
# Only the first in the queue for a row is told that a row is what it waits for.
_HAS_QUEUE_FOR_A_ROW = (
    "SELECT 1 FROM pg_locks JOIN pg_class ON oid = relation "
    "WHERE locktype = 'tuple' AND relnamespace = ?::regnamespace"
)

_lock_wait = contextvars.ContextVar("lock_wait", default="5s")


class PostgresStore(SqlStore):
    """The tables are in the schema `sagafsm`, or in the one that `?schema=` in the URL names."""

    def __init__(self, url: str, *, create: bool = True, read_only: bool = False) -> None:
        super().__init__()
        self.name, self._url, self.read_only = urls.public(url), url, read_only
        self.location = urls.locating(url)
        """Its address for a suggested command, which unlike its name has the schema."""
        url, self._schema = schema.split_schema(url)
        self._types = schema.types_for(self._schema)
        try:
            options = connection_options(url, read_only=read_only)
        except psycopg.Error as error:
            problem = failures.summary(self._url, error)
            raise StoreError(f"The URL {self.name} is not valid: {problem}.") from None
        except UnicodeError:
            raise StoreError(f"The URL {self.name} is not valid: write % as %25.") from None
        if "@" in str(options.get("host"))[1:] or re.search(r"://[^?]*[/@][^?]*@", url):
            # Part of the password would be looked up as a host.
            raise StoreError(
                f"The URL {self.name} is not valid: in a password, write @ as %40 and / as %2F."
            )
        self._server = Server(options, self._types["t"])
        self._writer, self._reader = PostgresSession(self._server), PostgresSession(self._server)
        self.news: PostgresNews = PostgresNews(self._server, self._schema, self._notify)
        weakref.finalize(self, self.news.stop_following)
        self._clock = ServerClock()
        self._met_lock_at = -math.inf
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
            self._is_pooled = self._reader.connection.watch.is_pooled

    def has_tables(self, session: Session) -> bool:
        meta = "SELECT 1 FROM pg_tables WHERE schemaname = ? AND tablename = 'meta'"
        return bool(session.run(meta, self._schema))

    def upgrade_statements(self, session: Session, version: int) -> list[str]:
        exists = session.run("SELECT 1 FROM pg_namespace WHERE nspname = ?", self._schema)
        statements = schema.statements(self._schema, version)
        return statements if exists else [schema.creation(self._schema), *statements]

    def _set_clock(self, session: Session) -> None:
        self._clock.set(lambda: session.run("SELECT {clock}")[0][0])

    def now(self) -> float:
        """A client has no heartbeat to keep its clock right, so it asks when there is doubt."""
        if self._clock.wants_setting() and not (self._reader.turns.lock.locked() or _is_on_loop()):
            deadline = time.monotonic() + _CLOCK_SECONDS
            with contextlib.suppress(StoreError), self._using(self._reader, deadline) as session:
                self._set_clock(session)
        return self._clock.now()

    def _notify(self, sql: str, *values: object) -> None:
        with self._using(self._reader, time.monotonic() + ANSWER_SECONDS) as session:
            session.run(sql, *values)

    def announce_at_commit(self, callers: Session) -> None:
        self.news.announce_at_commit(callers)

    def close(self) -> None:
        self.news.close()
        for session in (self._reader, self._writer):
            with session.turns.lock:
                session.close()

    @contextlib.contextmanager
    def _using(
        self, session: PostgresSession, deadline: float | None = None
    ) -> Iterator[PostgresSession]:
        """Take a turn on a session, and turn the driver's errors into the store's."""
        turns, deadline, failure = session.turns, deadline or timeouts.deadline(), None
        with turns.take(self.name):
            try:
                session.begin_operation(deadline)
                yield session
            except failures.DRIVER_ERRORS as error:
                if failures.is_lack_of_memory(error):
                    session.close()
                    raise MemoryError from None
                failure = failures.store_error(self._url, error)
                is_lost = type(failure) is StoreUnavailable
                if is_lost or failures.leaves_session_sound(error):
                    session.recover(is_lost=is_lost)
                else:
                    session.close()
                raise failure from None
            except BaseException:
                session.close()  # That rolls back.
                raise
            finally:
                turns.note_ending(failure)

    def plain_reading(self) -> contextlib.AbstractContextManager[Session]:
        return self._using(self._reader)

    def plain_writing(self) -> contextlib.AbstractContextManager[Session]:
        return self._transaction(self._writer)

    def writing_impatiently(self) -> contextlib.AbstractContextManager[Session]:
        self.make_writable()
        return self._transaction(self._writer, _IMPATIENT_LOCK_WAIT)

    def writing_one_statement(self) -> contextlib.AbstractContextManager[Session]:
        self.make_writable()
        return self._using(self._writer)

    @contextlib.contextmanager
    def _transaction(self, session: PostgresSession, lock_wait: str = "") -> Iterator[Session]:
        with self._using(session):
            connection = session.connection
            begin = _BEGIN.format(lock_wait=lock_wait or _lock_wait.get())
            connection.execute(begin.encode(), prepare=False)
            yield session
            connection.commit()

    @contextlib.contextmanager
    def changing_schema(self, *, patient: bool) -> Iterator[Session]:
        # Another migration is waited for however long it takes. A table's lock is not, because
        # all who use that table queue up behind the wait.
        for_migration, for_table = ("0", "5s") if patient else ("100ms", "100ms")
        own = PostgresSession(self._server)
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

    def create_indexed(
        self, row: Row, values: Mapping[str, str], connection: object = None
    ) -> Row | None:
        create = super().create_indexed
        return (
            self._between_locks(lambda: create(row, values))
            if connection is None
            else create(row, values, connection)
        )

    def create_with_ticket(
        self, row: Row, values: Mapping[str, str], ticket: Ticket, connection: object = None
    ) -> Row | None:
        create = functools.partial(super().create_with_ticket, row, values, ticket, connection)
        return self._between_locks(create) if connection is None else create()

    def post(self, post: Post, connection: object = None) -> Posted:
        add = super().post
        return (
            self._between_locks(lambda: add(post)) if connection is None else add(post, connection)
        )

    def _between_locks(self, write: Callable[[], T]) -> T:
        """Wait for a lock by trying again, so that other threads have the connection meanwhile."""
        give_up_at, pause = time.monotonic() + LOCK_SECONDS, 0.005
        token = _lock_wait.set(_BRIEF_LOCK_WAIT)
        try:
            while True:
                try:
                    return write()
                except StoreBusy:
                    if time.monotonic() > give_up_at:
                        raise
                time.sleep(pause := min(2 * pause, 0.5))
        finally:
            _lock_wait.reset(token)

    @timeouts.long_work
    def commit(self, runner: str, changes: Sequence[Change], effects: Effects) -> set[str]:
        """This raises `StoreBusy` only if committing the changes apart can get past the lock."""
        self.make_writable()
        try:
            if not (changes or has_effects(changes, effects)):
                # A runner asks in this way whether the store takes any write at all.
                with self._using(self._writer) as session:
                    self._write_batch(session, runner, changes)
                return set()
            return super().commit(runner, changes, effects)
        except StoreBusy as error:
            if self._server.may_have_orphans or not self._is_for_a_row(error):
                raise StoreUnavailable(str(error)) from None
            self._met_lock_at = time.monotonic()
            raise

    def fit_one_statement(self, changes: Sequence[Change]) -> bool:
        return commits.fit_one_statement(changes)

    def writing_changes_alone(self) -> contextlib.AbstractContextManager[Session]:
        return self._using(self._writer)

    def _is_for_a_row(self, error: StoreBusy) -> bool:
        if not isinstance(error, failures.UnknownLock):
            return True
        with self._using(self._writer) as session:
            return bool(session.run(_HAS_QUEUE_FOR_A_ROW, f'"{self._schema}"'))

    def write_changes(self, session: Session, runner: str, changes: Sequence[Change]) -> set[str]:
        unwritten = {change.row.uid for change in changes}
        for batch in batches(changes, commits.size_of, commits.STATEMENT_CHARACTERS):
            unwritten.difference_update(self._write_batch(session, runner, batch))
        return unwritten

    def _write_batch(self, session: Session, runner: str, batch: Sequence[Change]) -> list[str]:
        """The uids of the changes that were written."""
        is_searching = time.monotonic() - self._met_lock_at < _SEARCH_SECONDS
        lock_wait = _BRIEF_LOCK_WAIT if is_searching else FIRST_LOCK_WAIT
        sql, values = statement_for(runner, batch, lock_wait)
        return [uid for uid, _ in session.run(sql, *values)]

    def commit_channel(self) -> CommitChannel:
        if self._is_pooled:  # The shortcut needs a session of its own.
            return PostgresChannel(self, shortcut=None)
        return PostgresChannel(self, Shortcut(self._server, self._writer.statement))


def _is_on_loop() -> bool:
    """Whether this thread runs an event loop, which must not wait for the server."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
