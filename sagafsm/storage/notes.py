"""Turns a peer's notes into a store's text, and back."""

from collections.abc import Collection
from typing import Generic, TypeVar

import msgspec

from sagafsm.storage import rows
from sagafsm.stores.peer_protocol import NoteKind, PeerStore, PeerTransaction

Note = TypeVar("Note")


class Notes(Generic[Note]):
    """One kind of note. There can be any number of them about one uid or saga."""

    def __init__(self, kind: NoteKind, record: type[Note]) -> None:
        self._kind: NoteKind = kind
        self._decoder = msgspec.json.Decoder(record)

    def read(self, source: PeerStore | PeerTransaction, about: str) -> list[Note]:
        return [self._decoder.decode(text) for text in source.notes(self._kind, about)]

    def subjects(self, transaction: PeerTransaction, among: Collection[str]) -> set[str]:
        """Those of these uids that have a note."""
        return transaction.with_notes(self._kind, among)

    def add(self, transaction: PeerTransaction, about: str, note: Note) -> None:
        transaction.add_note(self._kind, about, rows.text(note))

    def forget(self, transaction: PeerTransaction, about: str) -> None:
        transaction.forget_notes(self._kind, about)
