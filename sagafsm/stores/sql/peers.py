"""`PeerStore` in SQL, for both SQLite and PostgreSQL."""

import contextlib
from collections.abc import Collection, Iterator, Sequence

from sagafsm.stores.peer_protocol import NoteKind
from sagafsm.stores.protocol import Claim, Effects, Outgoing, Row
from sagafsm.stores.sql import instances
from sagafsm.stores.sql.session import ROW, Session
from sagafsm.stores.sql.store import SqlStore

# Notes share the table `parts` with the parts of handovers. A handover's revision is at least 1,
# so each kind of note has a lower number in that column.
_NOTE_REVISIONS: dict[NoteKind, int] = {"overheard": 0, "followers": -1, "versions": -2}
_FROM_PARTS = "FROM {t}parts WHERE uid = ? AND revision = ?"


class SqlPeerStore:
    def __init__(self, store: SqlStore) -> None:
        self._store = store
        self.name = store.name

    def now(self) -> float:
        return self._store.now()

    def dedicate(self, role: str) -> str | None:
        select = "SELECT role_name FROM {t}peer"
        # A store that is in use is only read, so that one named by mistake is not migrated.
        with self._store.reading() as session:
            has_definitions = session.run("SELECT 1 FROM {t}definitions LIMIT 1")
            found = session.run(select)
        if not (found or has_definitions):
            with self._store.writing() as session:
                session.run(
                    "INSERT INTO {t}peer SELECT 1, ? "
                    "WHERE NOT EXISTS (SELECT 1 FROM {t}definitions) ON CONFLICT DO NOTHING",
                    role,
                )
                found = session.run(select)
        return found[0][0] if found else None

    @contextlib.contextmanager
    def transaction(self) -> Iterator["SqlPeerTransaction"]:
        with self._store.writing() as session:
            yield SqlPeerTransaction(self._store, session)

    def notes(self, kind: NoteKind, about: str) -> list[str]:
        with self._store.reading() as session:
            return SqlPeerTransaction(self._store, session).notes(kind, about)

    def outbox(self, limit: int) -> dict[int, Outgoing]:
        select = (
            "SELECT number, saga, kind, event_name, body FROM {t}outbox ORDER BY number LIMIT ?"
        )
        with self._store.reading() as session:
            return {number: Outgoing(*event) for number, *event in session.run(select, limit)}

    def remove_from_outbox(self, numbers: Collection[int]) -> None:
        with self._store.writing() as session:
            session.run("DELETE FROM {t}outbox WHERE number {in}", list(numbers))


class SqlPeerTransaction:
    def __init__(self, store: SqlStore, session: Session) -> None:
        self._store, self._session, self._run = store, session, session.run

    def _locked_rows(self, condition: str, *values: object) -> list[Row]:
        select = f"SELECT {ROW} FROM {{t}}instances WHERE {condition} {{lock}}"
        return [Row(*found) for found in self._run(select, *values)]

    def row_by_uid(self, uid: str) -> Row | None:
        return next(iter(self._locked_rows("uid = ?", uid)), None)

    def row_by_id(self, id: str) -> Row | None:
        return next(iter(self._locked_rows("id = ?", id)), None)

    def rows_by_id_prefix(self, saga: str, prefix: str) -> list[Row]:
        next_prefix = prefix[:-1] + chr(ord(prefix[-1]) + 1)
        return self._locked_rows("id > ? AND id < ? AND saga = ?", prefix, next_prefix, saga)

    def id_of(self, uid: str) -> str | None:
        found = self._run("SELECT id FROM {t}instances WHERE uid = ?", uid)
        return found[0][0] if found else None

    def insert(self, row: Row) -> bool:
        return instances.insert(self._session, row)

    def advance(self, row: Row, *, from_revision: int) -> bool:
        update = (
            "UPDATE {t}instances SET status = ?, state = ?, revision = ?, updated = ?, head = ?, "
            "data = ?, due = ?, owned_by = NULL WHERE uid = ? AND revision = ? RETURNING uid"
        )
        values = row.status, row.state, row.revision, row.updated, row.head, row.data, row.due
        return bool(self._run(update, *values, row.uid, from_revision))

    def set_progress(self, row: Row) -> None:
        update = (
            "UPDATE {t}instances SET status = ?, state = ?, revision = ?, updated = ?, head = ? "
            "WHERE uid = ?"
        )
        self._run(update, row.status, row.state, row.revision, row.updated, row.head, row.uid)

    def set_id(self, uid: str, id: str) -> None:
        self._run("UPDATE {t}instances SET id = ? WHERE uid = ?", id, uid)

    def set_created(self, uid: str, created: float) -> None:
        self._run("UPDATE {t}instances SET created = ? WHERE uid = ?", created, uid)

    def retire(self, uid: str) -> None:
        self._run("UPDATE {t}instances SET owned_by = NULL, due = NULL WHERE uid = ?", uid)

    def release(self, runner: str, claim: Claim) -> bool:
        update = (
            "UPDATE {t}instances SET owned_by = NULL "
            "WHERE uid = ? AND owned_by = ? AND revision = ? RETURNING uid"
        )
        return bool(self._run(update, claim.uid, runner, claim.revision))

    def delete(self, uid: str) -> None:
        instances.delete(self._session, [uid])

    def add_pages(self, uid: str, pages: Sequence[str], *, first_revision: int) -> None:
        numbered = [(uid, revision, page) for revision, page in enumerate(pages, first_revision)]
        self._session.many("INSERT INTO {t}journal VALUES (?, ?, ?)", numbered)

    def add_page_unless_present(self, uid: str, revision: int, page: str) -> None:
        insert = "INSERT INTO {t}journal VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        self._run(insert, uid, revision, page)

    def has_pending_requests(self, id: str) -> bool:
        select = "SELECT 1 FROM {t}requests WHERE instance = ? AND verdict = 'pending'"
        return bool(self._run(select, id))

    def write_effects(self, effects: Effects) -> None:
        self._store.write_effects(self._session, effects)

    def received_revision(self, uid: str) -> int:
        # The update changes nothing. It is there to lock the row, and to return it.
        upsert = (
            "INSERT INTO {t}received VALUES (?, 0) "
            "ON CONFLICT (uid) DO UPDATE SET uid = excluded.uid RETURNING last_revision"
        )
        return int(self._run(upsert, uid)[0][0])

    def set_received_revision(self, uid: str, revision: int) -> None:
        self._run("UPDATE {t}received SET last_revision = ? WHERE uid = ?", revision, uid)

    def add_part(self, uid: str, revision: int, number: int, text: str) -> int:
        insert = "INSERT INTO {t}parts VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
        self._run(insert, uid, revision, number, text)
        return int(self._run(f"SELECT count(*) {_FROM_PARTS}", uid, revision)[0][0])

    def take_parts(self, uid: str, revision: int) -> list[str]:
        deleted = self._run(f"DELETE {_FROM_PARTS} RETURNING part_number, body", uid, revision)
        return [text for _, text in sorted(deleted)]

    def notes(self, kind: NoteKind, about: str) -> list[str]:
        found = self._run(
            f"SELECT body {_FROM_PARTS} ORDER BY part_number", about, _NOTE_REVISIONS[kind]
        )
        return [text for (text,) in found]

    def add_note(self, kind: NoteKind, about: str, text: str) -> None:
        insert = (
            f"INSERT INTO {{t}}parts SELECT ?, ?, coalesce(max(part_number) + 1, 0), ? "
            f"{_FROM_PARTS} ON CONFLICT DO NOTHING RETURNING part_number"
        )
        key = about, _NOTE_REVISIONS[kind]
        while not self._run(insert, *key, text, *key):
            pass  # Another process of the peer took the same number, so take the next.

    def forget_notes(self, kind: NoteKind, about: str) -> None:
        self._run(f"DELETE {_FROM_PARTS}", about, _NOTE_REVISIONS[kind])
