"""`Database`: a SQL store's sessions, and the migration that its first write brings about.

Reading never migrates, so that a look with a new release cannot lock the old one out.
"""

import abc
import logging
import math
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, Protocol

from sagafsm.errors import StoreError, StoreUnavailable
from sagafsm.stores.sql import schema, upgrades
from sagafsm.stores.sql.session import Session
from sagafsm.stores.sql.timeouts import long_work

log = logging.getLogger("sagafsm.store")

_LONGEST_LEASE_WAIT = 120.0
"""A lease that has more seconds left than this is not waited out."""
_LEASE_POLL_SECONDS = 0.1


class CallersSession(Session, Protocol):
    """A session on the caller's own connection."""

    def hold_version(self) -> int:
        """The schema's version, which no migration can change until the transaction ends."""


class Database(abc.ABC):
    """A subclass supplies the connections and the clock."""

    name: str
    """What to call the store in a message. It holds no password."""
    identity: str
    read_only: bool
    schema_version = 0
    """The version when this process last looked, or 0 for no tables."""

    @abc.abstractmethod
    def now(self) -> float: ...

    @abc.abstractmethod
    def close(self) -> None: ...

    @abc.abstractmethod
    def plain_reading(self) -> AbstractContextManager[Session]:
        """As `reading`, whatever the schema's version is."""

    @abc.abstractmethod
    def plain_writing(self) -> AbstractContextManager[Session]:
        """As `writing`, whatever the schema's version is."""

    @abc.abstractmethod
    def changing_schema(self, *, patient: bool) -> AbstractContextManager[Session]:
        """A transaction that excludes others of its kind. Unless `patient`, it hardly waits.

        It has a connection of its own, so that it does not wait for another thread's either.
        """

    @abc.abstractmethod
    def joining(self, connection: object) -> CallersSession: ...

    @abc.abstractmethod
    def has_tables(self, session: Session) -> bool: ...

    @abc.abstractmethod
    def upgrade_statements(self, session: Session, version: int) -> list[str]:
        """What brings this database from `version` to this release's schema."""

    def reading(self) -> AbstractContextManager[Session]:
        """A session outside any transaction, so each statement sees the latest commit."""
        if self.schema_version == schema.VERSION:
            return self.plain_reading()
        return nullcontext(_UnmigratedReader(self))

    def writing(self) -> AbstractContextManager[Session]:
        """A session in a transaction, which commits unless the block raises."""
        self.make_writable()
        return self.plain_writing()

    def writing_impatiently(self) -> AbstractContextManager[Session]:
        """As `writing`, but it soon gives up on a locked row, if the database locks rows."""
        return self.writing()

    def writing_one_statement(self) -> AbstractContextManager[Session]:
        """As `writing`, for a lone statement that waits for no row, and need not be durable."""
        return self.writing()

    def writing_on(self, connection: object) -> AbstractContextManager[Session]:
        """A session on the caller's connection, inside whatever transaction that has open."""
        self._refuse_if_read_only()
        if self.is_migrated():
            return nullcontext(self.joining(connection))
        return nullcontext(self._join_unmigrated(connection))

    def version_in(self, session: Session) -> int:
        """The schema's version, or 0 for none. Raises if it is too new."""
        if not self.has_tables(session):
            return 0
        version: int = session.run("SELECT version FROM {t}meta")[0][0]
        if version > schema.VERSION:
            raise StoreError(
                f"The store {self.name} was written by a newer sagafsm (schema {version}; this "
                f"one knows up to {schema.VERSION}). Upgrade sagafsm; nothing was changed."
            )
        return version

    def is_migrated(self) -> bool:
        """Whether the store has this release's schema. Until then it lacks the newer tables."""
        if self.schema_version < schema.VERSION:
            with self.plain_reading() as session:
                self.schema_version = self.version_in(session)
        return self.schema_version == schema.VERSION

    def make_writable(self) -> None:
        """Create or migrate the tables, unless that has been done."""
        self._refuse_if_read_only()
        while not self.is_migrated():
            self._wait_for_old_runners()
            self._migrate(patient=True)

    def _refuse_if_read_only(self) -> None:
        if self.read_only:
            raise StoreError(f"The store {self.name} was opened for reading only.")

    @long_work
    def _migrate(self, *, patient: bool) -> None:
        """Migrate in one transaction, unless a runner of 0.1.0 has just taken a lease."""
        with self.changing_schema(patient=patient) as session:
            version = self.version_in(session)  # Another process may have just migrated.
            if version == 1 and _leases(upgrades.Version1Session(session)):
                return
            for statement in self.upgrade_statements(session, version):
                session.run(statement)
        self.schema_version = schema.VERSION
        if version == 1:
            log.info("The store %s has moved to schema %d.", self.name, schema.VERSION)

    def _join_unmigrated(self, connection: object) -> Session:
        """Migrate on the store's own connection if that is possible, and join the caller's.

        The caller's transaction may hold a lock that the migration needs, as on SQLite it always
        does. Waiting for that would be a deadlock, so this one write is then made in schema 1.
        """
        self._wait_for_old_runners_beside_caller()
        session = self.joining(connection)
        with suppress(StoreUnavailable):
            self._migrate(patient=False)
        return upgrades.Version1Session(session) if session.hold_version() == 1 else session

    def migrate_beside_caller(self, what: str) -> None:
        """Migrate before the caller's own transaction writes `what`, which schema 1 cannot hold.

        Raises if that transaction has a lock that the migration needs.
        """
        self._refuse_if_read_only()
        if self.is_migrated():
            return
        self._wait_for_old_runners_beside_caller()
        with suppress(StoreUnavailable):
            self._migrate(patient=False)
        if not self.is_migrated():
            raise StoreError(
                f"The store {self.name} must move to schema {schema.VERSION} before it takes "
                f"{what}, and cannot while a transaction has it locked. Run `sagafsm schema "
                "--apply` or start a runner, and try again; nothing was changed."
            )

    def _wait_for_old_runners_beside_caller(self) -> None:
        if self._old_leases():
            try:
                with self.changing_schema(patient=False):
                    pass
            except StoreUnavailable:
                # The caller's lock would keep a live runner from renewing, so it would seem dead.
                raise self._old_runner_error("may be running") from None
            self._wait_for_old_runners()

    def _old_leases(self) -> dict[str, float]:
        """When each lease of a 0.1.0 runner ends."""
        if self.schema_version != 1:
            return {}
        leases = _leases(_UnmigratedReader(self))
        return leases if self.schema_version == 1 else {}

    def _wait_for_old_runners(self) -> None:
        """Wait until the leases of 0.1.0's runners have ended. One that is renewed is alive."""
        first_seen = self._old_leases()
        if not first_seen:
            return
        seconds = math.ceil(max(first_seen.values()) - self.now())
        if seconds > _LONGEST_LEASE_WAIT:
            raise self._old_runner_error(f"has a lease for another {seconds:,} s")
        log.warning(
            "The store %s must be migrated. Waiting up to %d s for the lease of a runner of "
            "sagafsm 0.1.0 to end.",
            self.name,
            seconds,
        )
        while leases := self._old_leases():
            if not leases.items() <= first_seen.items():
                raise self._old_runner_error("is running")
            time.sleep(_LEASE_POLL_SECONDS)

    def _old_runner_error(self, what_it_does: str) -> StoreError:
        return StoreError(
            f"The store {self.name} must move to schema {schema.VERSION} before this release "
            f"writes to it, but a runner of sagafsm 0.1.0 {what_it_does} on it. Stop every runner, "
            "peer and observer of 0.1.0, and try again; nothing was changed."
        )


class _UnmigratedReader:
    """Reads a store that was at schema 1, and that another process may migrate at any moment."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def run(self, sql: str, *values: object) -> list[Any]:
        database = self._database
        # The version is read afterwards, so an answer counts only if it came from schema 1.
        try:
            with database.plain_reading() as session:
                found = session.run(upgrades.for_version_1(sql), *values)
        except StoreError:
            if not database.is_migrated():
                raise
        else:
            if not database.is_migrated():
                return found
        with database.plain_reading() as session:
            return session.run(sql, *values)

    def many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        raise TypeError("A session for reading cannot write.")


def _leases(session: Session) -> dict[str, float]:
    return dict(session.run("SELECT id, lease_ends FROM {t}runners WHERE lease_ends > {clock}"))
