"""The peers' protocol on a `KeyedStore`: what carries users' text is encrypted and decrypted."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sagafsm.storage.keyed import KeyedStore
from sagafsm.stores.peer_protocol import NoteKind
from sagafsm.stores.protocol import Effects, Outgoing, Row
from sagafsm.stores.sql.peers import SqlPeerStore, SqlPeerTransaction
from sagafsm.stores.sql.session import Session
from sagafsm.stores.sql.store import SqlStore


class KeyedPeerStore(SqlPeerStore):
    def __init__(self, store: SqlStore, keyed: KeyedStore) -> None:
        super().__init__(store)
        self._keyed = keyed

    @contextlib.contextmanager
    def transaction(self) -> Iterator[SqlPeerTransaction]:
        self._keyed.key_check.before_write()
        with self.writing() as session:
            yield _KeyedTransaction(self._store, session, self._keyed)

    def notes(self, kind: NoteKind, about: str) -> list[str]:
        with self._store.reading() as session:
            return _KeyedTransaction(self._store, session, self._keyed).notes(kind, about)

    def page_of(self, uid: str, stored: str) -> str:
        return self._keyed.decrypting.page(uid, super().page_of(uid, stored))

    def event_of(self, columns: Sequence[Any]) -> Outgoing:
        return self._keyed.decrypting.outgoing(super().event_of(columns))


class _KeyedTransaction(SqlPeerTransaction):
    def __init__(self, store: SqlStore, session: Session, keyed: KeyedStore) -> None:
        super().__init__(store, session)
        self._encrypting, self._decrypting = keyed.encrypting, keyed.decrypting

    def row_by_uid(self, uid: str) -> Row | None:
        row = super().row_by_uid(uid)
        return row and self._decrypting.row(row)

    def rows_without_data(self, uids: Collection[str]) -> list[Row]:
        rows = super().rows_without_data(uids)
        return [self._decrypting.row(row, with_input=False) for row in rows]

    def row_by_id(self, id: str) -> Row | None:
        row = super().row_by_id(id)
        return row and self._decrypting.row(row)

    def rows_by_id_prefix(self, saga: str, prefix: str) -> list[Row]:
        return [self._decrypting.row(row) for row in super().rows_by_id_prefix(saga, prefix)]

    def insert(self, rows: Sequence[Row]) -> set[str]:
        return super().insert([self._encrypting.row(row) for row in rows])

    def advance(self, row: Row, *, from_revision: int) -> bool:
        stored = self._encrypting.row(row, with_input=False)
        return super().advance(stored, from_revision=from_revision)

    def set_progress(self, rows: Collection[Row]) -> None:
        super().set_progress([self._encrypting.row(row, with_input=False) for row in rows])

    def add_pages(self, pages: Sequence[tuple[str, int, str]]) -> None:
        encrypt = self._encrypting.page
        super().add_pages([(uid, revision, encrypt(uid, page)) for uid, revision, page in pages])

    def add_page_unless_present(self, uid: str, revision: int, page: str) -> None:
        super().add_page_unless_present(uid, revision, self._encrypting.page(uid, page))

    def write_effects(self, effects: Effects) -> None:
        super().write_effects(self._encrypting.effects(effects))

    def add_part(self, uid: str, revision: int, number: int, text: str) -> int:
        return super().add_part(uid, revision, number, self._encrypting.part(uid, text))

    def take_parts(self, uid: str, revision: int) -> list[str]:
        return [self._decrypting.part(uid, text) for text in super().take_parts(uid, revision)]

    def notes(self, kind: NoteKind, about: str) -> list[str]:
        return [self._decrypting.note(kind, about, text) for text in super().notes(kind, about)]

    def add_note(self, kind: NoteKind, about: str, text: str) -> None:
        super().add_note(kind, about, self._encrypting.note(kind, about, text))
