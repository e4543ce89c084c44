"""What the SQLite and PostgreSQL stores share: nearly all of their SQL.

In a statement, `{t}` goes in front of a table, `{in}` tests against a list parameter,
`{lock}` locks rows, `{skip}` also skips those that another transaction has locked, `{clock}` is
the database's time, and `{position}` finds a text in another.
"""

import abc
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext

from msgspec.structs import astuple

from sagafsm.errors import StoreError, StoreUnavailable
from sagafsm.stores.protocol import (
    Change,
    Claim,
    DeadLetter,
    Effects,
    Post,
    Posted,
    Query,
    Room,
    Row,
    SagaKey,
)
from sagafsm.stores.sql import claiming, purging, schema
from sagafsm.stores.sql.session import POSTED, ROW, Session, insert_dead_letters

INSERT_ROW = (
    f"INSERT INTO {{t}}instances ({ROW}) VALUES ({', '.join('?' * 14)}) ON CONFLICT DO NOTHING"
)
_INSERT_POST = (
    "INSERT INTO {t}requests (instance, kind, body, sent, expires, token, keep, due) "
    "VALUES (?, ?, ?, ?, ?, ?, ?, 0) ON CONFLICT DO NOTHING"
)
_TRIES = 3
"""What an insert conflicts with can be purged before it is read."""


class SqlStore(abc.ABC):
    name: str
    """What to call the store in a message. It holds no password."""
    identity: str
    read_only: bool

    @abc.abstractmethod
    def now(self) -> float: ...

    @abc.abstractmethod
    def close(self) -> None: ...

    @abc.abstractmethod
    def reading(self) -> AbstractContextManager[Session]: ...

    @abc.abstractmethod
    def writing(self) -> AbstractContextManager[Session]:
        """A transaction."""

    @abc.abstractmethod
    def joining(self, connection: object) -> Session:
        """A session on the caller's own connection."""

    @abc.abstractmethod
    def write_changes(self, session: Session, runner: str, changes: Sequence[Change]) -> set[str]:
        """Write the rows and pages that pass the revision check, and return the other uids."""

    def require_writable(self) -> None:
        if self.read_only:
            raise StoreError(f"The store {self.name} was opened for reading only.")

    def require_usable(self, version: int) -> None:
        if self.read_only and version < len(schema.MIGRATIONS):
            raise StoreError(
                f"The store {self.name} has an older schema ({version}), and was opened for "
                "reading only. Run `sagafsm schema --apply` on it, or read it with its own release."
            )
        if version > len(schema.MIGRATIONS):
            raise StoreError(
                f"The store {self.name} was written by a newer sagafsm (schema {version}; this "
                f"one knows up to {len(schema.MIGRATIONS)}). Upgrade sagafsm; nothing was changed."
            )

    def _session_for(self, connection: object) -> AbstractContextManager[Session]:
        self.require_writable()
        return self.writing() if connection is None else nullcontext(self.joining(connection))

    def create(self, row: Row, connection: object = None) -> Row | None:
        with self._session_for(connection) as session:
            for _ in range(_TRIES):
                if session.run(INSERT_ROW + " RETURNING uid", *astuple(row)):
                    return None
                if found := session.run(f"SELECT {ROW} FROM {{t}}instances WHERE id = ?", row.id):
                    return Row(*found[0])
        raise StoreUnavailable(f"The store {self.name} could not add '{row.id}'; try again.")

    def post(self, post: Post, connection: object = None) -> Posted:
        with self._session_for(connection) as session:
            for _ in range(_TRIES):
                found = session.run(
                    f"{_INSERT_POST} RETURNING {POSTED}", *astuple(post)
                ) or session.run(
                    f"SELECT {POSTED} FROM {{t}}requests WHERE instance = ? AND token = ?",
                    *(post.instance, post.token),
                )
                if found:
                    return Posted(*found[0])
        raise StoreUnavailable(f"The store {self.name} could not add the request; try again.")

    def commit(self, runner: str, changes: Sequence[Change], effects: Effects) -> set[str]:
        with self.writing() as session:
            unwritten = self.write_changes(session, runner, changes)
            earned = [c.effects for c in changes if c.effects and c.row.uid not in unwritten]
            self.write_effects(session, _merged([effects, *earned]))
            return self.refused(session, changes, unwritten)

    def refused(self, session: Session, changes: Sequence[Change], unwritten: set[str]) -> set[str]:
        """Leave out those that an earlier try did write, before its connection broke."""
        return {
            change.row.uid
            for change in (changes if unwritten else ())
            if change.row.uid in unwritten
            and not session.run(
                "SELECT 1 FROM {t}journal WHERE uid = ? AND revision = ? AND page = ?",
                *(change.row.uid, change.row.revision, change.page),
            )
        }

    def write_effects(self, session: Session, effects: Effects) -> None:
        session.many(INSERT_ROW, list(map(astuple, effects.spawns)))
        session.many(_INSERT_POST, list(map(astuple, effects.posts)))
        insert_dead_letters(session, effects.dead_letters)
        session.many(
            "INSERT INTO {t}outbox (saga, kind, name, body) VALUES (?, ?, ?, ?)",
            list(map(astuple, effects.outgoing)),
        )
        if effects.verdicts:
            numbers = [number for number, _, _ in effects.verdicts]
            gone = session.run(
                "DELETE FROM {t}requests WHERE number {in} AND NOT keep RETURNING number", numbers
            )
            kept = set(numbers) - {number for (number,) in gone}
            session.many(
                "UPDATE {t}requests SET verdict = ?, reason = ?, due = NULL WHERE number = ?",
                [
                    (verdict, why, number)
                    for number, verdict, why in effects.verdicts
                    if number in kept
                ],
            )

    def claim(self, runner: str, rooms: Sequence[Room]) -> tuple[list[Claim], list[Posted]]:
        now = self.now()
        with self.reading() as session:
            if not claiming.has_work(session, rooms, now):
                return [], []
        with self.writing() as session:
            claims, ids = claiming.claim(session, runner, rooms, now)
        # Bodies can be large, so they are read with no lock held.
        with self.reading() as session:
            return claims, claiming.pending(session, ids) if ids else []

    def release(self, runner: str, keep: Collection[str], due: float) -> None:
        with self.writing() as session:
            session.run(
                "UPDATE {t}instances SET owner = NULL, due = ? WHERE owner = ? AND NOT uid {in}",
                *(due, runner, list(keep)),
            )

    def heartbeat(self, runner: str, lease: float, *, reap: bool) -> int:
        with self.writing() as session:
            return claiming.heartbeat(session, runner, lease, reap=reap)

    def runners(self) -> int:
        with self.reading() as session:
            return int(session.run("SELECT count(*) FROM {t}runners WHERE expires > {clock}")[0][0])

    def rows(self, ids: Collection[str], statuses: Collection[str] = ()) -> list[Row]:
        sql, lists = f"SELECT {ROW} FROM {{t}}instances WHERE id {{in}}", [list(ids)]
        if statuses:
            sql, lists = sql + " AND status {in}", [*lists, list(statuses)]
        with self.reading() as session:
            return [Row(*found) for found in session.run(sql, *lists)]

    def ids(self, uids: Collection[str]) -> dict[str, str]:
        with self.reading() as session:
            return dict(session.run("SELECT uid, id FROM {t}instances WHERE uid {in}", list(uids)))

    def load(
        self, uids: Collection[str], known: Mapping[str, int] | None = None
    ) -> list[tuple[Row, list[str]]]:
        with self.reading() as session:
            found = session.run(f"SELECT {ROW} FROM {{t}}instances WHERE uid {{in}}", list(uids))
            loaded: dict[str, tuple[Row, list[str]]] = {each[0]: (Row(*each), []) for each in found}
            select, known = "SELECT uid, revision, page FROM {t}journal WHERE", known or {}
            whole = [uid for uid in loaded if uid not in known]
            pages = session.run(f"{select} uid {{in}} ORDER BY uid, revision", whole)
            for uid in loaded.keys() & known.keys():
                newer = f"{select} uid = ? AND revision > ? ORDER BY revision"
                pages += session.run(newer, uid, known[uid])
        for uid, revision, page in pages:
            if revision <= loaded[uid][0].revision:
                loaded[uid][1].append(page)
        return list(loaded.values())

    def find(self, query: Query) -> list[Row]:
        prefix = query.id_prefix
        conditions: dict[str, list[object]] = {
            "status {in}": [list(query.statuses) or None],
            "saga = ?": [query.saga],
            "version = ?": [query.version],
            "created <= ?": [query.created_before],
            "id >= ? AND id < ?": [prefix, f"{prefix}\U0010ffff"],
            "uid < (SELECT uid FROM {t}instances WHERE id = ?)": [query.after],
        }
        used = {sql: values for sql, values in conditions.items() if values[0] is not None}
        if query.statuses and not {"completed", "compensated"} & set(query.statuses):
            used[schema.LIVE] = []  # Spelt out, so that the partial index is used.
        limit = "" if query.limit is None else f" LIMIT {int(query.limit)}"
        where = " AND ".join(used) or "1 = 1"
        with self.reading() as session:
            found = session.run(
                f"SELECT {ROW} FROM {{t}}instances WHERE {where} ORDER BY uid DESC{limit}",
                *(value for values in used.values() for value in values),
            )
        return [Row(*each) for each in found]

    def counts(self, *, live: bool = False) -> dict[tuple[str, int, str], int]:
        with self.reading() as session:
            found = session.run(
                "SELECT saga, version, status, count(*) FROM {t}instances "
                f"WHERE {schema.LIVE if live else '1 = 1'} GROUP BY status, saga, version"
            )
        return {(saga, version, status): count for saga, version, status, count in found}

    def requests(self, id: str, number: int | None = None) -> list[Posted]:
        column, value = ("instance", id) if number is None else ("number", number)
        with self.reading() as session:
            found = session.run(
                f"SELECT {POSTED} FROM {{t}}requests WHERE {column} = ? ORDER BY number", value
            )
        return [Posted(*each) for each in found]

    def dead_letters(self, limit: int, before: int | None = None) -> list[DeadLetter]:
        with self.reading() as session:
            found = session.run(
                "SELECT at, kind, reason, body, instance, name, number FROM {t}dead_letters "
                "WHERE number < ? ORDER BY number DESC LIMIT ?",
                *(before or 2**62, limit),
            )
        return [DeadLetter(*each) for each in found]

    def purge(self, before: float, saga: str | None, *, dead_letters: bool = False) -> int:
        purged = 0
        cursor: str | None = ""
        while cursor is not None:  # In short stretches, so that a live runner is not held up.
            with self.reading() as session:
                roots, cursor = purging.candidates(session, cursor, before, saga)
            if roots:
                with self.writing() as session:
                    purged += purging.delete_families(session, roots, before)
        if dead_letters:
            with self.writing() as session:
                session.run("DELETE FROM {t}dead_letters WHERE at <= ?", before)
        return purged

    def save_definition(self, saga: SagaKey, text: str) -> None:
        with self.writing() as session:
            session.run(
                "INSERT INTO {t}definitions VALUES (?, ?, ?) "
                "ON CONFLICT (saga, version) DO UPDATE SET body = excluded.body",
                *(*saga, text),
            )

    def definitions(self) -> dict[SagaKey, str]:
        with self.reading() as session:
            found = session.run("SELECT saga, version, body FROM {t}definitions")
        return {(saga, version): body for saga, version, body in found}


def _merged(all_effects: list[Effects]) -> Effects:
    by_kind = zip(*map(astuple, all_effects), strict=True)
    return Effects(*([item for items in lists for item in items] for lists in by_kind))
