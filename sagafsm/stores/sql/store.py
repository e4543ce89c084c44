"""`SqlStore`: the store protocol in SQL that both databases understand.

It gives each operation its session or transaction. Most of the SQL is in the modules beside it.
"""

import abc
import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from msgspec.structs import astuple

from sagafsm.errors import StoreUnavailable
from sagafsm.messages import Progress
from sagafsm.stores.channel import has_effects
from sagafsm.stores.clocks import Due
from sagafsm.stores.editions import Edition
from sagafsm.stores.lines import Backlog, Pause
from sagafsm.stores.locks import Ahead
from sagafsm.stores.news import WORK, News
from sagafsm.stores.protocol import (
    Change,
    Claim,
    DeadLetter,
    Effects,
    Indexed,
    Line,
    Post,
    Posted,
    Query,
    Room,
    Row,
    SagaKey,
    Ticket,
)
from sagafsm.stores.purges import Purge, Purged, purge_all
from sagafsm.stores.rooms import Rooms
from sagafsm.stores.sql import (
    damage,
    dead_letters,
    editions,
    finding,
    indexes,
    instances,
    journal,
    lines,
    locks,
    progress,
    purging,
    references,
    requests,
    settings,
    surveys,
    waits,
)
from sagafsm.stores.sql.database import Database
from sagafsm.stores.sql.owning import Owners
from sagafsm.stores.sql.session import ROW, Session
from sagafsm.stores.sql.timeouts import long_work
from sagafsm.stores.sql.together import Together
from sagafsm.stores.surveys import Group, Scope, Survey
from sagafsm.stores.waits import Held, LockQueue

T = TypeVar("T")

_TRIES = 3
"""An insert is tried again if the row that it conflicted with is purged before it can be read."""
_ABOVE_EVERY_NUMBER = 2**62


class SqlStore(Database):
    """A subclass supplies what `Database` needs, and its own way to write changes.

    `protocol.Store` and the protocols of the optional abilities say what each method promises.
    """

    def __init__(self) -> None:
        self._owners = Owners()
        self._lock_checks = locks.CheckFinder()
        self._together = Together()
        self.news = News()

    @abc.abstractmethod
    def write_changes(self, session: Session, runner: str, changes: Sequence[Change]) -> set[str]:
        """Write the rows and pages that pass the revision check, and return the other uids."""

    @abc.abstractmethod
    def fit_one_statement(self, changes: Sequence[Change]) -> bool:
        """Whether `write_changes` takes just one statement for these."""

    @abc.abstractmethod
    def writing_changes_alone(self) -> AbstractContextManager[Session]:
        """A session for that statement, outside any transaction."""

    def create(self, row: Row, connection: object = None) -> Row | None:
        return self.create_indexed(row, {}, connection)

    def create_indexed(
        self, row: Row, values: Mapping[str, str], connection: object = None
    ) -> Row | None:
        return self._write(lambda session: self._add(session, row, values, connection), connection)

    def create_with_ticket(
        self, row: Row, values: Mapping[str, str], ticket: Ticket, connection: object = None
    ) -> Row | None:
        if connection is not None:
            self.migrate_beside_caller("a saga with lock=")
        self._lock_checks.are_expected = True

        def create(session: Session) -> Row | None:
            add = functools.partial(self._add, session, row, values, connection)
            return locks.create(session, ticket, row.created, add)

        return self._write(create, connection)

    def _write(self, write: Callable[[Session], T], connection: object) -> T:
        """Make a client's write, on the caller's connection or with those of other threads."""
        if connection is None:
            return self._together.write(self, write)
        with self.writing_on(connection) as session:
            result = write(session)
            self.announce_at_commit(session)
        return result

    def announce_at_commit(self, callers: Session) -> None:
        """Have the runners woken at the commit of the caller's transaction, if that takes SQL."""

    def _add(
        self, session: Session, row: Row, values: Mapping[str, str], connection: object
    ) -> Row | None:
        # A caller's connection may commit each statement, so there the row must be whole at once.
        insert = instances.insert if connection is None else instances.insert_whole
        for _ in range(_TRIES):
            if insert(session, row):
                if values:
                    indexes.add(session, row.uid, values)
                return None
            if found := session.run(f"SELECT {ROW} FROM {{t}}instances WHERE id = ?", row.id):
                return Row(*found[0])
        raise StoreUnavailable(f"The store {self.name} could not add '{row.id}'; try again.")

    def post(self, post: Post, connection: object = None) -> Posted:
        return self._write(lambda session: self._post(session, post), connection)

    def post_many(self, posts: Sequence[Post]) -> list[Posted]:
        """As `post` for each, in one transaction. It hardly waits for a token that is locked."""
        with self.writing_impatiently() as session:
            return [self._post(session, each) for each in posts]

    def _post(self, session: Session, post: Post) -> Posted:
        for _ in range(_TRIES):
            if posted := requests.add(session, post):
                return posted
        raise StoreUnavailable(f"The store {self.name} could not add the request; try again.")

    def commit(self, runner: str, changes: Sequence[Change], effects: Effects) -> set[str]:
        """Changes without effects may need only one statement, which is a transaction by itself."""
        if not has_effects(changes, effects) and self.fit_one_statement(changes):
            with self.writing_changes_alone() as session:
                return self.refused(session, changes, self.write_changes(session, runner, changes))
        with self.writing() as session:
            unwritten = self.write_changes(session, runner, changes)
            of_written = [
                change.effects
                for change in changes
                if change.effects and change.row.uid not in unwritten
            ]
            self.write_effects(session, _merged([effects, *of_written]))
            return self.refused(session, changes, unwritten)

    def refused(self, session: Session, changes: Sequence[Change], unwritten: set[str]) -> set[str]:
        """The uids of the unwritten changes that are not in the journal either.

        One that is there was written by an earlier try, whose connection broke before the answer.
        """
        if not unwritten:
            return set()
        return {
            change.row.uid
            for change in changes
            if change.row.uid in unwritten and not journal.has(session, change)
        }

    def write_effects(self, session: Session, effects: Effects) -> None:
        instances.insert_many(session, effects.spawns)
        taken = references.write(session, effects.references) if effects.references else []
        requests.add_many(session, (*effects.posts, *taken))
        dead_letters.insert(session, effects.dead_letters)
        session.many(
            "INSERT INTO {t}outbox (saga, kind, event_name, body) VALUES (?, ?, ?, ?)",
            list(map(astuple, effects.outgoing)),
        )
        if effects.verdicts:
            requests.write_verdicts(session, effects.verdicts)
        if effects.lines:
            lines.write(session, effects.lines)
        if effects.indexed:
            indexes.write(session, effects.indexed)
        if effects.tickets:
            self._lock_checks.are_expected = True
            locks.write(session, effects.tickets, self.now())

    @long_work
    def claim(self, runner: str, rooms: Sequence[Room]) -> tuple[list[Claim], list[Posted]]:
        if self._lock_checks.is_time_to_look() and self.is_migrated():
            self._grant_locks()
        claims, ids, has_left_work = self._owners.claim(self, runner, Rooms.made_from(rooms))
        if has_left_work:
            self.news.tell_others([WORK], is_urgent=False)
        return claims, requests.pending(self, [*ids, *(each.id for each in claims)])

    def _grant_locks(self) -> None:
        """Damage to these tables must not keep the sagas without locks from being claimed."""
        with damage.unless_refused() as refusals:
            with self.reading() as session:
                if not self._lock_checks.finds_checks(session):
                    return
            with self.writing() as session:
                self.write_effects(session, Effects(posts=locks.grant(session, self.now())))
        for error in refusals:
            self._owners.refused.report("No lock can be granted.", error)

    def ahead_of(self, uid: str) -> Ahead | None:
        with self.reading() as session:
            return locks.ahead_of(session, uid)

    def call_with(self, reference: str) -> tuple[str, str] | None:
        if not self.is_migrated():
            return None
        with self.reading() as session:
            return references.calls_with(session, [reference]).get(reference)

    def save_progress(self, reports: Sequence[Progress], needless: Collection[str] = ()) -> None:
        with self.writing() as session:
            progress.write(session, reports, needless)

    def progress(self, uids: Collection[str], keys: Collection[str] = ()) -> list[Progress]:
        if not self.is_migrated():
            return []
        with self.reading() as session:
            return progress.read(session, uids, keys)

    def lines(self) -> list[Line]:
        with self.reading() as session:
            return lines.occupied(session)

    @long_work
    def claim_from_lines(
        self, runner: str, counts: Sequence[tuple[Line, int]]
    ) -> tuple[list[tuple[Line, Claim]], list[Posted]]:
        claims = self._owners.claim_from_lines(self, runner, counts)
        return claims, requests.pending(self, [each.id for _, each in claims])

    def backlog(self) -> list[Backlog]:
        with self.reading() as session:
            return lines.backlog(session, self.now())

    def pause(self, pause: Pause) -> bool:
        with self.writing() as session:
            return lines.pause(session, pause)

    def resume(self, participant: str) -> bool:
        with self.writing() as session:
            return lines.resume(session, participant)

    def pauses(self) -> list[Pause]:
        if not self.is_migrated():
            return []
        with self.reading() as session:
            return lines.pauses(session)

    @long_work
    def release(self, runner: str, keep: Collection[str], due: float) -> None:
        self._owners.release(self, runner, keep, due)

    def heartbeat(self, runner: str, lease: float, *, reap: bool) -> int:
        return self._owners.heartbeat(self, runner, lease, reap=reap)

    def follow_clock(self, now: Callable[[], float]) -> None:
        self.now = now  # type: ignore[method-assign]
        # No real time passes in which a rare look would come round.
        self._lock_checks.are_expected = True

    def next_due(self, saga: SagaKey, passed_over: Collection[str]) -> Due | None:
        with self.reading() as session:
            found = session.run(
                "SELECT due, uid, revision FROM {t}instances WHERE saga = ? AND version = ? "
                "AND due IS NOT NULL AND NOT uid {in} ORDER BY due LIMIT 1",
                *saga,
                list(passed_over),
            )
        return Due(*found[0]) if found else None

    def is_any_owned(self, saga: SagaKey) -> bool:
        with self.reading() as session:
            found = session.run(
                "SELECT 1 FROM {t}instances WHERE owned_by IS NOT NULL AND saga = ? "
                "AND version = ? LIMIT 1",
                *saga,
            )
        return bool(found)

    def runners(self) -> int:
        with self.reading() as session:
            return len(session.run("SELECT 1 FROM {t}runners WHERE lease_ends > {clock}"))

    def rows(self, ids: Collection[str], statuses: Collection[str] = ()) -> list[Row]:
        condition, values = "id {in}", [list(ids)]
        if statuses:
            condition += " AND status {in}"
            values.append(list(statuses))

        def select(session: Session, columns: str) -> list[Any]:
            return session.run(f"SELECT {columns} FROM {{t}}instances WHERE {condition}", *values)

        return [Row(*each) for each in damage.read(self, damage.INSTANCE, select)]

    def ids(self, uids: Collection[str]) -> dict[str, str]:
        with self.reading() as session:
            return dict(session.run("SELECT uid, id FROM {t}instances WHERE uid {in}", list(uids)))

    @long_work
    def load(
        self, uids: Collection[str], known: Mapping[str, int] | None = None
    ) -> list[tuple[Row, list[str]]]:
        with self.reading() as session:
            return journal.load(session, uids, known or {})

    def find(self, query: Query) -> list[Row]:
        select = functools.partial(finding.find, query)
        return [Row(*each) for each in damage.read(self, damage.INSTANCE, select)]

    def fill_index(self, entries: Sequence[tuple[int, Indexed]]) -> set[str]:
        with self.writing() as session:
            return indexes.fill(session, entries)

    def drop_index(self, saga: str, version: int, field: str) -> bool:
        with self.writing() as session:
            return indexes.drop_some(session, saga, version, field)

    @long_work
    def counts(self, *, live: bool = False) -> dict[tuple[str, int, str], int]:
        with self.reading() as session:
            return instances.count(session, live=live)

    @long_work
    def survey(self, scope: Scope, shares: Mapping[Group, float]) -> Survey:
        with self.reading() as session:
            found = surveys.survey(session, scope, shares)
            roles = session.run("SELECT role_name FROM {t}peer")
        purged = self.setting(surveys.PURGED_THROUGH + scope.saga)
        return found._replace(
            purged_through=None if purged is None else float(purged),
            role=roles[0][0] if roles else None,
        )

    def requests(self, id: str, number: int | None = None) -> list[Posted]:
        if number is None:
            return requests.read(self, "instance = ?", id)
        return requests.read(self, "number = ?", number)

    def dead_letters(self, limit: int, before: int | None = None) -> list[DeadLetter]:
        with self.reading() as session:
            return dead_letters.before(session, before or _ABOVE_EVERY_NUMBER, limit)

    def dead_letters_for(self, start: str, limit: int) -> list[DeadLetter]:
        with self.reading() as session:
            return dead_letters.for_ids_with_prefix(session, start, limit)

    def held(self, limit: int, before: int | None = None, start: str = "") -> list[Held]:
        with self.reading() as session:
            return waits.held(session, limit, before or _ABOVE_EVERY_NUMBER, start)

    def lock_queues(self, limit: int) -> list[LockQueue]:
        if not self.is_migrated():
            return []
        with self.reading() as session:
            return waits.lock_queues(session, limit)

    def purge(self, before: float, saga: str | None, *, dead_letters: bool = False) -> int:
        return purge_all(self, Purge(before, saga, dead_letters=dead_letters))

    @long_work
    def purge_batch(self, purge: Purge, after: str = "") -> Purged:
        return purging.purge_batch(self, purge, after)

    def save_definition(self, saga: SagaKey, text: str) -> None:
        with self.writing() as session:
            editions.save_latest(session, saga, text)

    def definitions(self) -> dict[SagaKey, str]:
        with self.reading() as session:
            return editions.latest(session)

    def editions(self, known: Collection[str] = ()) -> list[Edition]:
        if not self.is_migrated():  # These are the editions that a migration would make now.
            stored = sorted(self.definitions().items())
            return [editions.edition_of(*saga, body, self.now(), known) for saga, body in stored]
        with self.reading() as session:
            return editions.read(session, known)

    def add_edition(self, edition: Edition) -> None:
        with self.writing() as session:
            editions.add(session, edition)

    def renew_editions(self, fingerprints: Collection[str], until: float) -> None:
        with self.writing() as session:
            editions.renew(session, fingerprints, until)

    def setting(self, name: str) -> str | None:
        if not self.is_migrated():
            return None
        with self.reading() as session:
            return settings.read(session, name)

    def settings(self, prefix: str) -> dict[str, str]:
        if not self.is_migrated():
            return {}
        with self.reading() as session:
            return settings.with_prefix(session, prefix)

    def delete_setting(self, name: str) -> None:
        with self.writing() as session:
            settings.delete(session, name)

    def set_setting_beside_caller(self, name: str, value: str, connection: object) -> None:
        """Set a setting while the caller's own connection may be in a transaction."""
        self.set_setting(name, value)

    def set_setting(self, name: str, value: str, *, replace: bool = True) -> str:
        with self.writing() as session:
            return settings.write(session, name, value, replace=replace)


def _merged(all_effects: list[Effects]) -> Effects:
    """Join the lists field by field, so that each kind of effect takes one statement."""
    by_kind = zip(*map(astuple, all_effects), strict=True)
    return Effects(*([item for items in lists for item in items] for lists in by_kind))
