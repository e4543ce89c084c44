"""What a peer or an observer needs from its store, beyond `protocol.Store`.

It knows no rule of choreography. As there, all JSON text comes back exactly as it went in.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, Protocol

from sagafsm.stores.protocol import Claim, Effects, Outgoing, Row

OBSERVER = "an observer"
"""The role of an observer's store. That of a peer's has the peer's name."""

NoteKind = Literal["overheard", "followers", "versions"]
"""A peer keeps notes beside its instances. `choreography.notes` says what each kind is for."""


class Move(NamedTuple):
    """Where an outgoing event goes. `choreography.piles` says what a pile is."""

    number: int
    pile: str | None
    """None deletes the event."""
    turn: float
    """A time, which is its place in the pile."""
    receipt: str | None = None


class Kept(NamedTuple):
    """An event in a pile, without its body."""

    turn: float
    number: int
    receipt: str | None


class PeerTransaction(Protocol):
    """All that is written through one of these is committed together, or not at all."""

    # Instances. A row that is returned stays locked until the transaction ends.

    def row_by_uid(self, uid: str) -> Row | None: ...

    def rows_without_data(self, uids: Collection[str]) -> list[Row]:
        """Those of these instances that exist, each with no input and no data."""

    def row_by_id(self, id: str) -> Row | None: ...

    def rows_by_id_prefix(self, saga: str, prefix: str) -> list[Row]:
        """The instances of a saga whose ids are `prefix` and more. It ends in ASCII."""

    def id_of(self, uid: str) -> str | None: ...

    def statuses(self, uids: Collection[str]) -> dict[str, str]:
        """The statuses of those of these instances that exist. It locks nothing."""

    def insert(self, rows: Sequence[Row]) -> set[str]:
        """Add the instances whose ids and uids are free, and return their uids."""

    def advance(self, row: Row, *, from_revision: int) -> bool:
        """Write all that can change in a row, and free it. False unless it has that revision."""

    def set_progress(self, rows: Collection[Row]) -> None:
        """Write only each row's status, state, revision, time of update and head."""

    def set_id(self, uid: str, id: str) -> None: ...

    def set_created(self, uid: str, created: float) -> None: ...

    def retire(self, uid: str) -> None:
        """Take an instance from its runner, and leave it with nothing due."""

    def release(self, runner: str, claim: Claim) -> bool:
        """Undo a runner's claim. False if the instance has changed since."""

    def delete(self, uid: str) -> None:
        """Delete an instance and its pages."""

    def add_pages(self, pages: Sequence[tuple[str, int, str]]) -> None:
        """Each is a uid, a revision and a text."""

    def add_page_unless_present(self, uid: str, revision: int, page: str) -> None: ...

    def has_pending_requests(self, id: str) -> bool: ...

    def write_effects(self, effects: Effects) -> None: ...

    # Handovers.

    def received_revision(self, uid: str) -> int:
        """The revision of the instance's latest handover, or 0. A purge does not forget it.

        Another process of the peer that asks about the same uid waits for this transaction.
        """

    def raise_received_revisions(self, revisions: Mapping[str, int]) -> set[str]:
        """The uids whose revisions were lower. It makes other processes wait in the same way."""

    def received_revisions(self, uids: Collection[str]) -> dict[str, int]:
        """As `received_revision`, but it waits for nobody, and leaves out those that have none."""

    def move_from_pile(
        self, pile: str, numbers: Collection[int], by: float, *, to: str | None
    ) -> None:
        """Move or delete those of these events that are in `pile`, with a turn up to `by`."""

    def add_part(self, uid: str, revision: int, number: int, text: str) -> int:
        """Keep a part of a handover, in place of an earlier copy, and count its parts."""

    def take_parts(self, uid: str, revision: int) -> list[str]:
        """Delete the parts of a handover, and return them in order."""

    # Notes.

    def notes(self, kind: NoteKind, about: str) -> list[str]:
        """Oldest first."""

    def with_notes(self, kind: NoteKind, among: Collection[str]) -> set[str]:
        """Those of these uids about which there are notes of this kind."""

    def add_note(self, kind: NoteKind, about: str, text: str) -> None: ...

    def forget_notes(self, kind: NoteKind, about: str) -> None: ...


class PeerStore(Protocol):
    """Blocking, and safe to call from any thread."""

    @property
    def name(self) -> str:
        """What to call the store in a message."""

    def now(self) -> float: ...

    def dedicate(self, role: str) -> str | None:
        """Give an unused store to this role. Return the role that has it, or None for a runner."""

    def transaction(self) -> AbstractContextManager[PeerTransaction]: ...

    def notes(self, kind: NoteKind, about: str) -> list[str]:
        """As `PeerTransaction.notes`, but without waiting for a writer."""

    def pages(self, after: Mapping[str, int]) -> dict[str, list[str]]:
        """For each uid, the pages that follow that revision. A damaged page is empty."""

    def outbox(self, limit: int, *, but: Collection[int] = ()) -> dict[int, Outgoing | None]:
        """The oldest events that have yet to be tried, by their numbers. A damaged one is None."""

    def piles(self) -> list[str]:
        """The piles that have events. The time that this takes does not grow with their sizes."""

    def pile(self, pile: str, limit: int, by: float) -> dict[int, Outgoing | None]:
        """A pile's first events whose turns have come by this time, as `outbox` gives them."""

    def receipts(self, pile: str, limit: int, after: Kept | None = None) -> list[Kept]:
        """A pile's next events, in the order of their turns."""

    def move_events(self, from_outbox: Sequence[Move], between_piles: Sequence[Move]) -> None:
        """Make these moves in one transaction. An event that is not there is passed over."""
