"""Turns instances, requests and dead letters into what a store keeps, and back."""

import os
import shlex
import time
from collections.abc import Iterable
from typing import Any

import msgspec

from sagafsm import codec, limits
from sagafsm.codec import indexing
from sagafsm.core import keys, locks
from sagafsm.core.decision import Effect, KeepReference, LockChange, SendRequest, Spawn
from sagafsm.core.events import Answer, ReferenceTaken, Request, Signal
from sagafsm.core.machine import Machine
from sagafsm.core.records import Entry, Head, Page
from sagafsm.definition import Definition
from sagafsm.definition.indexes import indexed_fields
from sagafsm.errors import IdInUse, StoreError
from sagafsm.stores.progress import uid_of
from sagafsm.stores.protocol import (
    DeadLetter,
    Effects,
    Indexed,
    Post,
    Posted,
    Reference,
    Row,
    SagaKey,
    Store,
    Ticket,
    Verdict,
)
from sagafsm.views import Event, Instance, event_view, instance_view

NO_SUCH_KEY = "no instance has a call with this key"

_DAMAGE = msgspec.DecodeError, ValueError, LookupError, TypeError, RecursionError
"""What reading a damaged text can raise. Their messages can quote a payload."""

_encode = msgspec.json.Encoder().encode
read_head = msgspec.json.Decoder(Head).decode
read_page = msgspec.json.Decoder(Page).decode
_read_request = msgspec.json.Decoder(Request).decode


def text(record: object) -> str:
    """The stored form of a head, a page, a request or a peer's record."""
    return _encode(record).decode()


def new_machine(definition: Definition, input: str, id: str | None, now: float) -> Machine:
    """An instance that has not begun. Without an id, its uid serves as one. Raises `BadData`."""
    # Uids sort by time, so that new rows go to the end of every index.
    uid = f"{time.time_ns() // 1000:014x}{os.urandom(9).hex()}"
    head = Head(definition.initial)
    if definition.lock:
        head.lock = locks.for_start(definition, input)
    return Machine(uid if id is None else limits.checked_new_id(id), uid, now, head, input)


def row_of(
    definition: Definition, machine: Machine, revision: int, now: float, due: float | None
) -> Row:
    """An instance's row. It has no data, which leaves what is stored as it is."""
    head = machine.head
    return Row(
        uid=machine.uid,
        id=machine.id,
        saga=definition.name,
        version=definition.version,
        status=head.status,
        state=head.state,
        revision=revision,
        created=machine.created,
        updated=now,
        head=_encode(head).decode(),
        input=machine.input,
        due=due,
    )


def indexed_of(definition: Definition, uid: str, data: str) -> Indexed:
    """What the saga's `index=` takes from an instance's data."""
    return Indexed(uid, indexing.values_in(data, indexed_fields(definition)))


def blank_row(uid: str, id: str, saga: SagaKey, created: float) -> Row:
    """An observer's row, before any news is put into it. It never gets the input."""
    name, version = saga
    return Row(
        uid=uid,
        id=id,
        saga=name,
        version=version,
        status="",
        state="",
        revision=0,
        created=created,
        updated=created,
        head="",
        input="null",
    )


class DamagedInstance(StoreError):
    """What the store has of one instance cannot be read. Other instances are not affected."""

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self.id = id

    def __str__(self) -> str:
        return limits.printable(
            f"Instance '{self.id}' is damaged: its stored text was changed or lost. Restore it "
            "from a backup, or settle its effects by hand and delete it with "
            f"`sagafsm purge --damaged --id {shlex.quote(self.id)}`."
        )


def head_of(row: Row) -> Head:
    """Raises `DamagedInstance`. A store gives a row that it cannot read with an empty head."""
    try:
        return read_head(row.head)
    except _DAMAGE:
        raise DamagedInstance(row.id) from None


def machine_of(row: Row, pages: Iterable[str]) -> Machine:
    machine = Machine(row.id, row.uid, row.created, head_of(row), row.input)
    _restore(machine, pages)
    return machine


def update_machine(machine: Machine, row: Row, newer_pages: Iterable[str]) -> None:
    """Bring a machine that was kept in memory up to its stored row."""
    machine.head = head_of(row)
    _restore(machine, newer_pages)


def _restore(machine: Machine, pages: Iterable[str]) -> None:
    try:
        machine.restore(map(read_page, pages))
    except _DAMAGE:
        raise DamagedInstance(machine.id) from None


def data_text(row: Row) -> str:
    """The instance's data as JSON. A store keeps none while it equals the input."""
    return row.data or row.input


def instance_of(row: Row, kind: Any = Any) -> Instance[Any]:
    """An instance as users see it, with its data read as the class `kind`."""
    head, data = head_of(row), data_text(row)
    try:
        return instance_view(
            row.id, row.saga, row.version, head, data, kind, (row.created, row.updated)
        )
    except _DAMAGE:
        raise DamagedInstance(row.id) from None


def entries_of(row: Row, pages: Iterable[str]) -> list[Entry]:
    """The history as it is stored. Raises `DamagedInstance`."""
    head_of(row)
    try:
        return [entry for page in pages for entry in read_page(page).history]
    except _DAMAGE:
        raise DamagedInstance(row.id) from None


def history_of(row: Row, pages: Iterable[str]) -> list[Event]:
    entries = entries_of(row, pages)
    return [event_view(row.id, row.uid, row.saga, row.version, entry) for entry in entries]


def is_same_start(existing: Row, definition: Definition, data: object) -> bool:
    """Whether `data` repeats the row's start, whatever defaults were generated or added since."""
    is_same_saga = existing.saga == definition.name
    return is_same_saga and codec.same_input(existing.input, data, definition.data_type)


def earlier_start(store: Store, definition: Definition, data: object, id: str | None) -> Row | None:
    """The instance that a start repeats, for a caller whose input fails a validator by now."""
    found = [] if id is None else store.rows([limits.checked_new_id(id)])
    return next((row for row in found if is_same_start(row, definition, data)), None)


def require_same_start(existing: Row, definition: Definition, input: str, data: object) -> None:
    """Raise `IdInUse` unless the row has this saga and input. A deploy may change the version.

    `input` is the text that was made of `data`, with its defaults filled in.
    """
    if not existing.head:
        raise DamagedInstance(existing.id)
    if existing.saga != definition.name:
        raise IdInUse(f"The id '{existing.id}' belongs to a '{existing.saga}' saga; use another.")
    if not (codec.same(existing.input, input) or is_same_start(existing, definition, data)):
        raise IdInUse(
            f"Saga '{existing.saga}' was started with the id '{existing.id}' and another input; "
            "use a new id, or the same input."
        )


def post_of(
    id: str, request: Request, now: float, token: str | None = None, *, keep: bool = True
) -> Post:
    """A request as it is stored. Only a signal waits for an instance that does not exist yet."""
    expires = now + (request.ttl if isinstance(request, Signal) else 0)
    return Post(id, str(request.__struct_config__.tag), text(request), now, expires, token, keep)


def request_of(posted: Posted) -> Request | None:
    """The stored request, or None if it is unreadable: an error would stop every runner."""
    try:
        request: Request = _read_request(posted.body)
    except (ValueError, RecursionError):
        return None
    if isinstance(request, Signal):
        return msgspec.structs.replace(request, sent=posted.sent)
    return request


def uid_in_key(answer: Answer) -> str | None:
    """The uid of the instance that an answer is for, if it names its call by key."""
    parts = keys.split_key(str(answer.call))
    return parts.uid if parts else None


def add_verdict(
    stored: Effects, posted: Posted, *, refusal: str | None = None, remark: str | None = None
) -> None:
    """Accept a request, perhaps with a remark, unless there is a reason to refuse it."""
    verdict: Verdict = "refused" if refusal else "accepted"
    reason = refusal or remark
    stored.verdicts.append((posted.number, verdict, reason and limits.printable(reason)))


def refuse_and_keep(stored: Effects, posted: Posted, reason: str, kind: str) -> None:
    """Refuse a request, and keep it as a dead letter of this kind."""
    add_verdict(stored, posted, refusal=reason)
    stored.dead_letters.append(DeadLetter(posted.sent, kind, reason, posted.body, posted.instance))


def refuse_unreadable(stored: Effects, posted: Posted) -> None:
    refuse_and_keep(stored, posted, "this release of sagafsm cannot read the request", posted.kind)


def refuse_signal(stored: Effects, posted: Posted, signal: Signal, reason: str) -> None:
    """Refuse a signal, and keep its payload as a dead letter."""
    add_verdict(stored, posted, refusal=reason)
    letter = DeadLetter(posted.sent, "signal", reason, signal.payload, posted.instance, signal.name)
    stored.dead_letters.append(letter)


def unmatched_reply(answer: Answer, now: float) -> DeadLetter:
    return DeadLetter(now, "reply", NO_SUCH_KEY, text(answer))


def add_effects(stored: Effects, id: str, effects: Iterable[Effect], now: float) -> None:
    """Add what a decision about instance `id` asks for: children, requests and dead letters."""
    for each in effects:
        if isinstance(each, Spawn):
            stored.spawns.append(row_of(each.definition, each.machine, 0, now, due=now))
            if each.definition.index:
                child = each.machine
                stored.indexed.append(indexed_of(each.definition, child.uid, child.input))
        elif isinstance(each, KeepReference):
            if_taken = post_of(id, ReferenceTaken(each.key, each.reference), now, keep=False)
            uid = uid_of(each.key)
            stored.references.append(Reference(each.reference, uid, each.key, if_taken))
        elif isinstance(each, SendRequest):
            stored.posts.append(post_of(each.to, each.request, each.sent, keep=False))
        elif isinstance(each, LockChange):
            stored.tickets.append(_ticket(each))
        else:
            reason = limits.printable(each.reason)
            stored.dead_letters.append(DeadLetter(now, each.kind, reason, each.body, id, each.name))


def first_ticket(machine: Machine) -> Ticket | None:
    """What puts a new instance in its queues, in the commit that stores it."""
    return _ticket(locks.change_of(machine)) if machine.head.waits_for_locks else None


def _ticket(change: LockChange) -> Ticket:
    grant = change.grant
    kind = str(grant.__struct_config__.tag)
    return Ticket(grant.uid, change.keys, kind, text(grant), change.goes_first)


def undecodable(reason: str, body: bytes, now: float) -> DeadLetter:
    """A dead letter with the start of a message that could not be used."""
    start = body[: limits.DEAD_LETTER_BYTES].decode(errors="backslashreplace")
    return DeadLetter(now, "message", limits.printable(reason), limits.storable(start))
