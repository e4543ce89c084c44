"""`PeerStore` in SQL, for both SQLite and PostgreSQL."""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from sagafsm.errors import StoreError, StoreUnavailable
from sagafsm.stores.peer_protocol import Kept, Move, NoteKind
from sagafsm.stores.protocol import Claim, Effects, Outgoing, Row
from sagafsm.stores.sql import bulk, instances
from sagafsm.stores.sql.session import ROW, ROW_COLUMNS, Session
from sagafsm.stores.sql.store import SqlStore

# Notes share the table `parts` with the parts of handovers. A handover's revision is at least 1,
# so each kind of note has a lower number in that column.
_NOTE_REVISIONS: dict[NoteKind, int] = {"overheard": 0, "followers": -1, "versions": -2}
_FROM_PARTS = "FROM {t}parts WHERE uid = ? AND revision = ?"
_EVENT = "saga, kind, event_name, body"
_ROW_WITHOUT_DATA = ROW_COLUMNS.replace("input, data", "'', NULL")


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
        with self.writing() as session:
            yield SqlPeerTransaction(self._store, session)

    def writing(self) -> contextlib.AbstractContextManager[Session]:
        """A transaction that soon gives up on a locked row, because all other writes wait too."""
        return self._store.writing_impatiently()

    def notes(self, kind: NoteKind, about: str) -> list[str]:
        with self._store.reading() as session:
            return SqlPeerTransaction(self._store, session).notes(kind, about)

    def pages(self, after: Mapping[str, int]) -> dict[str, list[str]]:
        with _UnlessDamaged():
            return self._pages(after)
        pages = {uid: [""] for uid in after}
        for uid, revision in after.items():
            with _UnlessDamaged():
                pages |= self._pages({uid: revision})
        return pages

    def _pages(self, after: Mapping[str, int]) -> dict[str, list[str]]:
        select = (
            "SELECT uid, page FROM {t}journal WHERE uid {in} AND revision > ? "
            "ORDER BY uid, revision"
        )
        # Instances that leave together have mostly come the same way, and so share a statement.
        by_revision: dict[int, list[str]] = {}
        for uid, revision in after.items():
            by_revision.setdefault(revision, []).append(uid)
        pages: dict[str, list[str]] = {uid: [] for uid in after}
        for revision, uids in by_revision.items():
            for uid, page in self._read(select, uids, revision):
                pages[uid].append(self.page_of(uid, page))
        return pages

    def page_of(self, uid: str, stored: str) -> str:
        """Raises `StoreError` if the page is damaged."""
        self._require_text([stored])
        return stored

    def outbox(self, limit: int, *, but: Collection[int] = ()) -> dict[int, Outgoing | None]:
        return self._events("outbox", "NOT number {in} ORDER BY number LIMIT ?", list(but), limit)

    def pile(self, pile: str, limit: int, by: float) -> dict[int, Outgoing | None]:
        first = "pile = ? AND turn <= ? ORDER BY turn, number LIMIT ?"
        return self._events("kept_events", first, pile, by, limit)

    def _events(self, table: str, where: str, *values: object) -> dict[int, Outgoing | None]:
        source = f"FROM {{t}}{table} WHERE"

        def read(where: str, *values: object) -> dict[int, Outgoing | None]:
            found = self._read(f"SELECT number, {_EVENT} {source} {where}", *values)
            return {number: self.event_of(columns) for number, *columns in found}

        with _UnlessDamaged():
            return read(where, *values)
        events: dict[int, Outgoing | None] = {}
        for (number,) in self._read(f"SELECT number {source} {where}", *values):
            found: dict[int, Outgoing | None] = {number: None}
            with _UnlessDamaged():
                found = read("number = ?", number)
            events |= found
        return events

    def event_of(self, columns: Sequence[Any]) -> Outgoing:
        """Raises `StoreError` if the event is damaged."""
        self._require_text(columns)
        return Outgoing(*columns)

    def _require_text(self, columns: Sequence[object]) -> None:
        if bytes in map(type, columns):  # SQLite lets any column hold any type.
            raise StoreError(f"A row in the store {self.name} is not text.")

    def _read(self, sql: str, *values: object) -> list[Any]:
        with self._store.reading() as session:
            return session.run(sql, *values)

    def piles(self) -> list[str]:
        # Each look goes straight to the next pile in the index. DISTINCT would read all of it.
        select, found = "SELECT pile FROM {t}kept_events WHERE pile > ? ORDER BY pile LIMIT 1", [""]
        while following := self._read(select, found[-1]):
            found.append(following[0][0])
        return found[1:]

    def receipts(self, pile: str, limit: int, after: Kept | None = None) -> list[Kept]:
        select = (
            "SELECT turn, number, receipt FROM {t}kept_events "
            "WHERE pile = ? AND (turn, number) > (?, ?) ORDER BY turn, number LIMIT ?"
        )
        turn, number, _ = after or Kept(0.0, 0, None)
        return [Kept(*each) for each in self._read(select, pile, turn, number, limit)]

    def move_events(self, from_outbox: Sequence[Move], between_piles: Sequence[Move]) -> None:
        with self._store.writing() as session:
            session.many(
                f"INSERT INTO {{t}}kept_events (pile, turn, receipt, number, {_EVENT}) "
                f"SELECT column1, column2, column3, number, {_EVENT} "
                "FROM (VALUES (?, ?, ?, ?)) AS moves CROSS JOIN {t}outbox WHERE number = column4 "
                "ON CONFLICT DO NOTHING",
                _to_piles(from_outbox),
            )
            if from_outbox:
                numbers = [move.number for move in from_outbox]
                session.run("DELETE FROM {t}outbox WHERE number {in}", numbers)
            session.many(
                "UPDATE {t}kept_events SET pile = ?, turn = ?, receipt = ? WHERE number = ?",
                _to_piles(between_piles),
            )
            if done := [move.number for move in between_piles if not move.pile]:
                session.run("DELETE FROM {t}kept_events WHERE number {in}", done)


class _UnlessDamaged:
    """Ends its block quietly if that meets damaged data. An outage passes through."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        return isinstance(error, StoreError) and not isinstance(error, StoreUnavailable)


def _to_piles(moves: Sequence[Move]) -> list[tuple[object, ...]]:
    return [(move.pile, move.turn, move.receipt, move.number) for move in moves if move.pile]


class SqlPeerTransaction:
    def __init__(self, store: SqlStore, session: Session) -> None:
        self._store, self._session, self._run = store, session, session.run

    def _locked_rows(self, condition: str, *values: object) -> list[Row]:
        select = f"SELECT {ROW} FROM {{t}}instances WHERE {condition} {{lock}}"
        return [Row(*found) for found in self._run(select, *values)]

    def row_by_uid(self, uid: str) -> Row | None:
        return next(iter(self._locked_rows("uid = ?", uid)), None)

    def rows_without_data(self, uids: Collection[str]) -> list[Row]:
        select = (
            f"SELECT {_ROW_WITHOUT_DATA} FROM {{t}}instances WHERE uid {{in}} ORDER BY uid {{lock}}"
        )
        return [Row(*found) for found in self._run(select, list(uids))]

    def row_by_id(self, id: str) -> Row | None:
        return next(iter(self._locked_rows("id = ?", id)), None)

    def rows_by_id_prefix(self, saga: str, prefix: str) -> list[Row]:
        next_prefix = prefix[:-1] + chr(ord(prefix[-1]) + 1)
        return self._locked_rows("id > ? AND id < ? AND saga = ?", prefix, next_prefix, saga)

    def id_of(self, uid: str) -> str | None:
        found = self._run("SELECT id FROM {t}instances WHERE uid = ?", uid)
        return found[0][0] if found else None

    def statuses(self, uids: Collection[str]) -> dict[str, str]:
        return dict(self._run("SELECT uid, status FROM {t}instances WHERE uid {in}", list(uids)))

    def insert(self, rows: Sequence[Row]) -> set[str]:
        return instances.insert_many(self._session, rows)

    def advance(self, row: Row, *, from_revision: int) -> bool:
        update = (
            "UPDATE {t}instances SET status = ?, state = ?, revision = ?, updated = ?, head = ?, "
            "data = ?, due = ?, owned_by = NULL WHERE uid = ? AND revision = ? RETURNING uid"
        )
        values = row.status, row.state, row.revision, row.updated, row.head, row.data, row.due
        return bool(self._run(update, *values, row.uid, from_revision))

    def set_progress(self, rows: Collection[Row]) -> None:
        self._session.many(
            "UPDATE {t}instances SET status = column1, state = column2, revision = column3, "
            "updated = column4, head = column5 FROM (VALUES (?, ?, ?, ?, ?, ?)) AS news "
            "WHERE uid = column6",
            [(row.status, row.state, row.revision, row.updated, row.head, row.uid) for row in rows],
        )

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

    def add_pages(self, pages: Sequence[tuple[str, int, str]]) -> None:
        self._session.many("INSERT INTO {t}journal VALUES (?, ?, ?)", pages)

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

    def raise_received_revisions(self, revisions: Mapping[str, int]) -> set[str]:
        upsert = (
            "INSERT INTO {t}received AS known VALUES (?, ?) ON CONFLICT (uid) DO UPDATE "
            "SET last_revision = excluded.last_revision "
            "WHERE known.last_revision < excluded.last_revision RETURNING uid"
        )
        # Two processes that lock rows in the same order cannot deadlock.
        return {uid for (uid,) in bulk.write(self._session, upsert, sorted(revisions.items()))}

    def received_revisions(self, uids: Collection[str]) -> dict[str, int]:
        select = "SELECT uid, last_revision FROM {t}received WHERE uid {in}"
        return dict(self._run(select, list(uids)))

    def move_from_pile(
        self, pile: str, numbers: Collection[int], by: float, *, to: str | None
    ) -> None:
        # `||` keeps the planner from the index of piles, with which it would read the whole pile.
        those = "WHERE number {in} AND pile || '' = ? AND turn <= ?"
        if numbers and to:
            self._run(f"UPDATE {{t}}kept_events SET pile = ? {those}", to, list(numbers), pile, by)
        elif numbers:
            self._run(f"DELETE FROM {{t}}kept_events {those}", list(numbers), pile, by)

    def add_part(self, uid: str, revision: int, number: int, text: str) -> int:
        insert = (
            "INSERT INTO {t}parts VALUES (?, ?, ?, ?) "
            "ON CONFLICT (uid, revision, part_number) DO UPDATE SET body = excluded.body"
        )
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

    def with_notes(self, kind: NoteKind, among: Collection[str]) -> set[str]:
        select = "SELECT DISTINCT uid FROM {t}parts WHERE uid {in} AND revision = ?"
        return {uid for (uid,) in self._run(select, list(among), _NOTE_REVISIONS[kind])}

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
