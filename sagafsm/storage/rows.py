"""Between the core's records and a store's rows."""

import os
import time
from collections.abc import Iterable
from typing import Any

import msgspec

from sagafsm import codec, limits
from sagafsm.core.decision import Effect, SendRequest, Spawn
from sagafsm.core.events import Request, Signal
from sagafsm.core.machine import Machine
from sagafsm.core.records import Head, Page
from sagafsm.definition import Definition
from sagafsm.errors import IdInUse
from sagafsm.stores.protocol import DeadLetter, Effects, Post, Posted, Row
from sagafsm.views import Event, Instance, event_view, instance_view

_encode = msgspec.json.Encoder().encode
read_head = msgspec.json.Decoder(Head).decode
read_page = msgspec.json.Decoder(Page).decode
_read_request = msgspec.json.Decoder(Request).decode


def text(record: object) -> str:
    return _encode(record).decode()


def new_machine(definition: Definition, input: str, id: str | None, now: float) -> Machine:
    # In order of time, so that new rows go to the end of every index.
    uid = f"{time.time_ns() // 1000:014x}{os.urandom(9).hex()}"
    head = Head(definition.initial)
    return Machine(uid if id is None else limits.checked_new_id(id), uid, now, head, input)


def row_of(
    definition: Definition,
    machine: Machine,
    revision: int,
    now: float,
    due: float | None,
    owner: str | None = None,
) -> Row:
    head = machine.head
    return Row(
        machine.uid,
        machine.id,
        definition.name,
        definition.version,
        head.status,
        head.state,
        revision,
        machine.created,
        now,
        _encode(head).decode(),
        machine.values[0],
        None,
        due,
        owner,
    )


def machine_of(row: Row, pages: Iterable[str]) -> Machine:
    machine = Machine(row.id, row.uid, row.created, read_head(row.head), row.input)
    machine.restore(map(read_page, pages))
    return machine


def instance_of(row: Row, kind: Any = Any) -> Instance[Any]:
    head, data = read_head(row.head), row.data or row.input
    return instance_view(
        row.id, row.saga, row.version, head, data, kind, (row.created, row.updated)
    )


def history_of(row: Row, pages: Iterable[str]) -> list[Event]:
    return [
        event_view(row.id, row.uid, row.saga, row.version, entry)
        for page in pages
        for entry in read_page(page).history
    ]


def require_same_start(existing: Row, definition: Definition, input: str) -> None:
    """The version may differ: a start that is repeated across a deploy is still the same."""
    if existing.saga != definition.name:
        raise IdInUse(f"The id '{existing.id}' belongs to a '{existing.saga}' saga; use another.")
    if not codec.same(existing.input, input):
        raise IdInUse(
            f"Saga '{existing.saga}' was started with the id '{existing.id}' and another input; "
            "use a new id, or the same input."
        )


def post_of(
    id: str, request: Request, now: float, token: str | None = None, *, keep: bool = True
) -> Post:
    expires = now + (request.ttl if isinstance(request, Signal) else 0)
    return Post(id, str(request.__struct_config__.tag), text(request), now, expires, token, keep)


def request_of(posted: Posted) -> Request | None:
    """None if it cannot be read. That must not stop every runner that meets it."""
    try:
        request: Request = _read_request(posted.body)
    except (ValueError, RecursionError):
        return None
    if isinstance(request, Signal):
        return msgspec.structs.replace(request, sent=posted.sent)
    return request


def refuse_unreadable(stored: Effects, posted: Posted) -> None:
    reason = "this release of sagafsm cannot read the request"
    stored.verdicts.append((posted.number, "refused", reason))
    stored.dead_letters.append(
        DeadLetter(posted.sent, posted.kind, reason, posted.body, posted.instance)
    )


def add_effects(stored: Effects, id: str, effects: Iterable[Effect], now: float) -> None:
    for each in effects:
        if isinstance(each, Spawn):
            stored.spawns.append(row_of(each.definition, each.machine, 0, now, due=now))
        elif isinstance(each, SendRequest):
            stored.posts.append(post_of(each.to, each.request, each.sent, keep=False))
        else:
            reason = limits.printable(each.reason)
            stored.dead_letters.append(DeadLetter(now, each.kind, reason, each.body, id, each.name))


def undecodable(reason: str, body: bytes, now: float) -> DeadLetter:
    start = body[: limits.DEAD_LETTER_BYTES].decode(errors="backslashreplace")
    return DeadLetter(now, "message", limits.printable(reason), limits.storable(start))
