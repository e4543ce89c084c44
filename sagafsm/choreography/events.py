"""The CloudEvents that peers exchange.

Progress events are broadcast, and have no saga data. Handovers and forwarded answers carry data,
and go to one peer. The records here are sent by field name, so those names are fixed.
"""

import functools
import itertools
import uuid
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Annotated
from urllib.parse import quote

import msgspec
from msgspec.structs import asdict

from sagafsm.choreography.bus import Mailbox
from sagafsm.core import keys
from sagafsm.core.causes import StoredCause
from sagafsm.core.events import Answer
from sagafsm.core.peer_ids import true_id
from sagafsm.core.records import ENDED, Entry, EntryKind, Head, Status
from sagafsm.errors import BadData
from sagafsm.storage import handovers
from sagafsm.storage.handovers import Count, Handover, Name
from sagafsm.stores.protocol import Outgoing, Row
from sagafsm.transports import cloudevents
from sagafsm.views import moment

# The events' types. A progress event has the kind of its first entry after the prefix.
PROGRESS = "sagafsm.saga."
HANDOVER = "sagafsm.peer.handover"
ANSWER = "sagafsm.peer.answer"
CONFIRMATION = "sagafsm.peer.confirmation"
QUESTION = PROGRESS + "question"
"""A question is also the progress of an instance that does not exist, which 0.1.0 passes over."""

TO_A_PEER = "to"
"""The kind of an outgoing event that goes to the one peer that it names."""
IF_MISSED = "if_missed"
"""The same, for news that is sent only if that peer turns out to have missed its broadcast."""

_STATUS_KINDS = (*ENDED, "stuck", "resumed", "unwinding")
"""The kinds of entry that change an instance's status. Peers subscribe to these."""
_HEADLINES = {*_STATUS_KINDS, "started", "succeeded", "rejected", "gave_up", "late_success"}
"""The kinds of entry that begin an event of their own."""
_PART_CHARACTERS = 1_000_000

_NO_UID = "0" * 32

_moment = functools.lru_cache(maxsize=64)(moment)
"""The events of one commit have the same few times over and over."""

_Number = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
_Uid = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{32}\Z")]
_Time = Annotated[datetime, msgspec.Meta(tz=True)]


class Failure(msgspec.Struct):
    """A cause without its details, which can hold saga data."""

    step: Name | None
    reason: str


class PublicEntry(msgspec.Struct, omit_defaults=True):
    """An entry of an instance's history, without anything that can hold saga data."""

    at: _Time
    kind: EntryKind
    state: Name
    name: Name | None = None
    key: str | None = None
    attempt: Count = 0
    reason: str | None = None


class Progress(msgspec.Struct):
    """Where an instance stands, and what has just happened to it."""

    id: Name
    uid: _Uid
    saga: Name
    version: Count
    sequence: Count
    """The number of entries in the whole history, up to the last one here."""
    status: Status
    state: Name
    holder: Name
    created: _Time
    at: _Time
    cause: Failure | None
    stuck: Failure | None
    history: list[PublicEntry]

    def update(self, head: Head) -> None:
        """Put this news into the head of a copy."""
        head.status, head.state, head.holder = self.status, self.state, self.holder
        head.cause, head.stuck = _stored(self.cause), _stored(self.stuck)
        head.published_count = self.sequence
        head.timer = head.deadline = None  # Only the holder keeps an instance's timers.

    def entries(self) -> list[Entry]:
        return [_entry(each) for each in self.history]


class Part(msgspec.Struct):
    """A piece of a handover's text, so that no instance is too large for a broker."""

    uid: _Uid
    revision: Count
    number: Count
    count: Count
    text: str

    def __post_init__(self) -> None:
        if "\0" in self.text:
            raise ValueError("`text` has a NUL, which no store can keep")


class Forwarded(msgspec.Struct):
    """An answer that reached a peer after the instance had left it."""

    id: Name
    answer: Answer
    sent: float | None = None
    """When it was first stored, at any peer. It is judged by that time."""
    uid: _Uid | None = None


class Receipt(msgspec.Struct, array_like=True, omit_defaults=True):
    """An event has arrived once its receiver has recorded at least this revision for `key`."""

    key: Name
    revision: Count = 1
    copy: tuple[_Uid, Status] | None = None
    """News is not needed either if the copy with this uid has this status already."""


class Question(msgspec.Struct):
    """Asks a peer which events have reached it. `receipts` says how that works."""

    saga: Name
    asker: Name
    sent_by: float
    """It is about events that were sent by this time, on the asker's clock."""
    is_last: bool
    """Many events take several questions."""
    receipts: dict[_Number, Receipt]
    """By the events' numbers in the asker's store."""


class Confirmation(msgspec.Struct):
    """What `peer` answers to a question."""

    saga: Name
    peer: Name
    sent_by: float
    is_last: bool
    arrived: list[_Number] = []
    missing: list[_Number] = []


PeerEvent = Progress | Part | Forwarded | Question | Confirmation


def is_for_a_peer(event: Outgoing) -> bool:
    return event.kind in (TO_A_PEER, IF_MISSED)


@functools.lru_cache(maxsize=1024)
def mailbox_of(peer: str, saga: str) -> Mailbox:
    """It gets what is sent to this peer, and each change of status, for the peer's copies."""
    return Mailbox(("peers", peer, saga), tuple((saga, kind) for kind in _STATUS_KINDS))


def progress(peer: str, row: Row, head: Head, entries: Sequence[Entry] = ()) -> Progress:
    """The latest news of an instance, as it stands in the store of `peer`."""
    return Progress(
        id=true_id(row.id, row.uid),
        uid=row.uid,
        saga=row.saga,
        version=row.version,
        sequence=head.published_count,
        status=head.status,
        state=head.state,
        holder=head.holder or peer,
        created=_moment(row.created),
        at=_moment(row.updated),
        cause=_public(head.cause),
        stuck=_public(head.stuck),
        history=[_public_entry(row.uid, entry) for entry in entries],
    )


def _public(cause: StoredCause | None) -> Failure | None:
    return Failure(cause.step, cause.reason) if cause else None


def _stored(failure: Failure | None) -> StoredCause | None:
    return StoredCause(failure.step, failure.reason) if failure else None


def _public_entry(uid: str, entry: Entry) -> PublicEntry:
    return PublicEntry(
        at=_moment(entry.at),
        kind=entry.kind,
        state=entry.state,
        name=entry.name,
        key=keys.call_key(uid, entry.call) if entry.call else None,
        attempt=entry.attempt,
        reason=entry.reason,
    )


def _entry(public: PublicEntry) -> Entry:
    parts = keys.split_key(public.key or "")
    return Entry(
        at=public.at.timestamp(),
        kind=public.kind,
        state=public.state,
        name=public.name,
        call=parts.number if parts else 0,
        attempt=public.attempt,
        reason=public.reason,
    )


def announcements(peer: str, row: Row, head: Head, entries: list[Entry]) -> Iterator[Outgoing]:
    """One event for each entry worth subscribing to, which also has the lesser ones after it."""
    starts = [at for at, entry in enumerate(entries) if at == 0 or entry.kind in _HEADLINES]
    published_before = head.published_count - len(entries)
    for start, end in itertools.pairwise([*starts, len(entries)]):
        first, news = entries[start], progress(peer, row, head, entries[start:end])
        news.sequence = published_before + end
        body = _wrap(peer, PROGRESS + first.kind, f"{row.uid}.{news.sequence}", news, head, news.id)
        yield Outgoing(row.saga, first.kind, first.name, body)


def notice(peer: str, to: str, news: Progress) -> Outgoing:
    """News for one peer's copy, which no broadcast would bring it."""
    id = f"{news.uid}.notice.{news.sequence}"
    body = _wrap(peer, PROGRESS + news.status, id, news, None, news.id)
    return Outgoing(news.saga, TO_A_PEER, to, body)


def notices_for_copies(peer: str, row: Row, head: Head, entries: list[Entry]) -> list[Outgoing]:
    """The notices that ensure that every copy learns how its instance ends, or that it is stuck.

    A broadcast tells them, unless it is lost with a queue. An instance that undoes a late success
    after its end can also get stuck, and stop being stuck, with no broadcast that peers hear.
    """
    kinds = {entry.kind for entry in entries}.intersection(_STATUS_KINDS)
    if kinds - {"unwinding"}:
        kind = IF_MISSED
    elif entries and not kinds and head.status in ENDED:
        kind = TO_A_PEER
    else:
        return []
    body = notice(peer, peer, progress(peer, row, head)).body
    return [Outgoing(row.saga, kind, to, body) for to in head.peer_revisions or () if to != peer]


def handover_parts(handover: Handover, to: str, head: Head) -> Iterator[Outgoing]:
    row, text = handover.row, handovers.text_of(handover)
    starts = range(0, len(text), _PART_CHARACTERS)
    for number, start in enumerate(starts):
        piece = text[start : start + _PART_CHARACTERS]
        part = Part(row.uid, row.revision, number, count=len(starts), text=piece)
        id = f"{row.uid}.handover.{row.revision}.{number}"
        body = _wrap(handover.sender, HANDOVER, id, part, head, true_id(row.id, row.uid))
        yield Outgoing(row.saga, TO_A_PEER, to, body)


def forwarding(peer: str, saga: str, to: str, number: int, answer: Forwarded) -> Outgoing:
    """The event that passes an answer on. `number` is that of its request in this store."""
    body = _wrap(peer, ANSWER, f"answer.{number}", answer, None, answer.id)
    return Outgoing(saga, TO_A_PEER, to, body)


def asking(question: Question) -> bytes:
    asker, never = question.asker, moment(0)
    nobody = Progress(
        _NO_UID, _NO_UID, question.saga, 0, 0, "running", "-", asker, never, never, None, None, []
    )
    data = asdict(nobody) | asdict(question)
    return _wrap(asker, QUESTION, uuid.uuid4().hex, data, None, None).encode()


def confirming(to: str, answer: Confirmation) -> Outgoing:
    body = _wrap(answer.peer, CONFIRMATION, uuid.uuid4().hex, answer, None, None)
    return Outgoing(answer.saga, TO_A_PEER, to, body)


@functools.lru_cache(maxsize=1024)
def _source(peer: str) -> str:
    return f"/sagafsm/peers/{quote(peer, safe='')}"


def _wrap(
    peer: str, type: str, id: str, data: object, head: Head | None, subject: str | None
) -> str:
    """The text of a CloudEvent. With a head, the event continues that instance's trace."""
    source = _source(peer)
    traceparent, tracestate = (head.traceparent, head.tracestate) if head else (None, None)
    return cloudevents.wrap(
        type, id, source, data, subject=subject, traceparent=traceparent, tracestate=tracestate
    ).decode()


def read(body: bytes) -> PeerEvent:
    """The event in a message from the bus. Raises `BadData` with the reason if there is none."""
    envelope = cloudevents.envelope_of(body)
    if envelope.type == QUESTION:
        return cloudevents.data_of(envelope, Question)
    if envelope.type == CONFIRMATION:
        return cloudevents.data_of(envelope, Confirmation)
    if envelope.type.startswith(PROGRESS):
        return cloudevents.data_of(envelope, Progress)
    if envelope.type == HANDOVER:
        return cloudevents.data_of(envelope, Part)
    if envelope.type == ANSWER:
        return cloudevents.data_of(envelope, Forwarded)
    raise BadData(f"unknown: its type is {envelope.type[:100]!r}")
