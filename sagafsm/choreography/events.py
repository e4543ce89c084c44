"""The CloudEvents that peers exchange. Progress is public and has no data; the rest is neither."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from sagafsm import limits
from sagafsm.choreography.bus import Mailbox
from sagafsm.core import keys
from sagafsm.core.causes import StoredCause
from sagafsm.core.events import Answer
from sagafsm.core.handover import Route, true_id
from sagafsm.core.records import ENDED, Entry, EntryKind, Head, Page, Status
from sagafsm.errors import BadData
from sagafsm.storage import rows
from sagafsm.stores.protocol import Outgoing, Row
from sagafsm.transports import cloudevents
from sagafsm.views import moment

PROGRESS, HANDOVER, ANSWER = "sagafsm.saga.", "sagafsm.peer.handover", "sagafsm.peer.answer"
TO_A_PEER = "to"
"""The kind of an outgoing event that goes to the one peer that it names."""

_STATUS_KINDS = (*ENDED, "stuck", "resumed", "unwinding")
_HEADLINES = {*_STATUS_KINDS, "started", "succeeded", "rejected", "gave_up", "late_success"}
_PART_CHARACTERS = 1_000_000
_LONGEST = 500
"""Of a name. An id that has its uid appended is longer than any that a user may choose."""

_Name = Annotated[
    str, msgspec.Meta(min_length=1, max_length=_LONGEST, pattern=r"\A[^\x00-\x1f]*\Z")
]
_Uid = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{32}\Z")]
_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
_Time = Annotated[datetime, msgspec.Meta(tz=True)]


class Failure(msgspec.Struct):
    step: _Name | None
    reason: str


class Happening(msgspec.Struct, omit_defaults=True):
    at: _Time
    kind: EntryKind
    state: _Name
    name: _Name | None = None
    key: str | None = None
    attempt: _Count = 0
    reason: str | None = None


class Progress(msgspec.Struct):
    """`sequence` counts the entries of the whole history, up to the last one here."""

    id: _Name
    uid: _Uid
    saga: _Name
    version: _Count
    sequence: _Count
    status: Status
    state: _Name
    holder: _Name
    created: _Time
    at: _Time
    cause: Failure | None
    stuck: Failure | None
    history: list[Happening]

    def update(self, head: Head) -> None:
        head.status, head.state, head.holder = self.status, self.state, self.holder
        head.cause, head.stuck = (
            StoredCause(f.step, f.reason) if f else None for f in (self.cause, self.stuck)
        )
        head.published_count, head.timer, head.deadline = self.sequence, None, None

    def entries(self) -> list[Entry]:
        return [
            Entry(
                each.at.timestamp(),
                each.kind,
                each.state,
                each.name,
                (keys.split_key(each.key or "") or ("", 0))[1],
                each.attempt,
                each.reason,
            )
            for each in self.history
        ]


class Baton(msgspec.Struct, omit_defaults=True):
    """An instance: its row, and the pages of its journal that follow revision `base`."""

    sender: _Name
    row: Row
    base: _Count
    pages: list[str]
    past: list[str] = []
    """In a repair after the end: the pages up to `base`, as the receiver may have purged them."""
    route: Route | None = None
    """Of a start that is on its way to claim its id."""


class Part(msgspec.Struct):
    """A piece of a baton's JSON, so that no instance is too large for a broker."""

    uid: _Uid
    revision: _Count
    number: _Count
    count: _Count
    text: Annotated[str, msgspec.Meta(pattern=r"\A[^\x00]*\Z")]


class Forwarded(msgspec.Struct):
    """An answer that reached a peer after the instance had left it."""

    id: _Name
    answer: Answer
    sent: float | None = None
    """When it was first stored, at any peer. It is judged by that time."""
    uid: _Uid | None = None


def mailbox_of(peer: str, saga: str) -> Mailbox:
    return Mailbox(("peers", peer, saga), tuple((saga, kind) for kind in _STATUS_KINDS))


def progress(row: Row, head: Head, holder: str, entries: list[Entry], sequence: int) -> Progress:
    cause, stuck = (Failure(c.step, c.reason) if c else None for c in (head.cause, head.stuck))
    history = [
        Happening(
            moment(entry.at),
            entry.kind,
            entry.state,
            entry.name,
            keys.call_key(row.uid, entry.call) if entry.call else None,
            entry.attempt,
            entry.reason,
        )
        for entry in entries
    ]
    return Progress(
        true_id(row.id, row.uid),
        row.uid,
        row.saga,
        row.version,
        sequence,
        head.status,
        head.state,
        holder,
        moment(row.created),
        moment(row.updated),
        cause,
        stuck,
        history,
    )


def announcements(peer: str, row: Row, head: Head, entries: list[Entry]) -> Iterator[Outgoing]:
    """One event for each entry worth subscribing to. The lesser ones that follow ride along."""
    starts = [at for at, entry in enumerate(entries) if at == 0 or entry.kind in _HEADLINES]
    for start, end in zip(starts, [*starts[1:], len(entries)], strict=False):
        first, sequence = entries[start], head.published_count - len(entries) + end
        news = progress(row, head, head.holder or peer, entries[start:end], sequence)
        body = _wrap(peer, PROGRESS + first.kind, f"{row.uid}.{sequence}", news, head, news.id)
        yield Outgoing(row.saga, first.kind, first.name, body)


def notice(peer: str, to: str, news: Progress) -> Outgoing:
    id = f"{news.uid}.notice.{news.sequence}"
    body = _wrap(peer, PROGRESS + news.status, id, news, None, news.id)
    return Outgoing(news.saga, TO_A_PEER, to, body)


def repair_notices(peer: str, row: Row, head: Head, entries: list[Entry]) -> Iterator[Outgoing]:
    """A repair after the end can stop being stuck with no entry that the copies subscribe to."""
    if not any(entry.kind in _STATUS_KINDS for entry in entries):
        news = progress(row, head, head.holder or peer, [], head.published_count)
        yield from (notice(peer, to, news) for to in head.peer_revisions or () if to != peer)


def baton_of_a_start(peer: str, row: Row, route: Route | None) -> Baton:
    """Nothing has happened to an instance that has not begun, so all its pages are empty."""
    return Baton(peer, row, 0, [rows.text(Page([], [], []))] * row.revision, route=route)


def handover(baton: Baton, to: str, head: Head) -> Iterator[Outgoing]:
    row = replace(baton.row, id=true_id(baton.row.id, baton.row.uid))
    text = rows.text(replace(baton, row=row))
    starts = range(0, len(text), _PART_CHARACTERS)
    for number, start in enumerate(starts):
        part = Part(
            row.uid, row.revision, number, len(starts), text[start : start + _PART_CHARACTERS]
        )
        id = f"{row.uid}.handover.{row.revision}.{number}"
        yield Outgoing(
            row.saga, TO_A_PEER, to, _wrap(baton.sender, HANDOVER, id, part, head, row.id)
        )


def forwarding(peer: str, saga: str, to: str, number: int, answer: Forwarded) -> Outgoing:
    return Outgoing(
        saga, TO_A_PEER, to, _wrap(peer, ANSWER, f"answer.{number}", answer, None, answer.id)
    )


def _wrap(peer: str, type: str, id: str, data: object, head: Head | None, subject: str) -> str:
    source = f"/sagafsm/peers/{quote(peer, safe='')}"
    traceparent, tracestate = (head.traceparent, head.tracestate) if head else (None, None)
    return cloudevents.wrap(
        type, id, source, data, subject=subject, traceparent=traceparent, tracestate=tracestate
    ).decode()


def read(body: bytes) -> Progress | Part | Forwarded:
    """Raises `BadData` with the reason."""
    envelope = cloudevents.envelope_of(body)
    if envelope.type.startswith(PROGRESS):
        return cloudevents.data_of(envelope, Progress)
    if envelope.type == HANDOVER:
        return cloudevents.data_of(envelope, Part)
    if envelope.type == ANSWER:
        return cloudevents.data_of(envelope, Forwarded)
    raise BadData(f"unknown: its type is {envelope.type[:100]!r}")


def read_baton(part: Part, text: str) -> tuple[Baton, Head]:
    try:
        baton = msgspec.json.decode(text, type=Baton)
        row, head = baton.row, rows.read_head(baton.row.head)
        for page in (*baton.past, *baton.pages):
            rows.read_page(page)
        for name in (row.id, row.saga, row.state, row.status):
            limits.checked_name(name, "name", _LONGEST)
        is_whole = (row.uid, row.revision) == (part.uid, baton.base + len(baton.pages))
        is_whole &= len(baton.past) in (0, baton.base)
        if route := baton.route:
            is_whole &= head.phase == "new" and _is_sound(route, row.version)
        if not is_whole or not 0 < row.version < 2**31 or "\0" in row.input + (row.data or ""):
            raise ValueError("it does not add up")
    except (ValueError, RecursionError) as error:
        raise BadData(f"malformed: a handover that cannot be read: {error}") from None
    return baton, head


def _is_sound(route: Route, version: int) -> bool:
    versions = route.known.peers
    for names in (route.to_ask, *versions.values()):
        for name in names:
            limits.checked_name(name, "name", _LONGEST)
    return route.version == version and version in versions and all(versions.values())
