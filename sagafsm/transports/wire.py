"""Commands and replies as CloudEvents. docs/wire-format.md is the specification."""

import os
from collections.abc import Mapping
from typing import Annotated
from urllib.parse import quote, unquote_to_bytes

import msgspec
from msgspec import Meta, Raw

from sagafsm import codec, limits
from sagafsm.definition import DEFAULT_TIMEOUT
from sagafsm.errors import BadData
from sagafsm.messages import (
    ANY_ATTEMPT,
    Cause,
    Command,
    Outcome,
    OutcomeKind,
    Progress,
    Reply,
    StepOutcome,
    checked_progress,
)
from sagafsm.transports import cloudevents
from sagafsm.transports.cloudevents import ABSENT

COMMAND, REPLY, PROGRESS = "sagafsm.command", "sagafsm.reply", "sagafsm.progress"

_PRINTABLE = r"\A[^\x00-\x1f\x7f-\x9f]+\Z"
_Name = Annotated[str, Meta(max_length=255, pattern=_PRINTABLE)]
_Id = Annotated[str, Meta(max_length=limits.CHILD_ID_LENGTH, pattern=_PRINTABLE)]
_Count = Annotated[int, Meta(ge=1, lt=2**31)]
_CountOrZero = Annotated[int, Meta(ge=0, lt=2**31)]
_Time = Annotated[float, Meta(ge=0, lt=1e12)]

_HEADERS = {
    "attempt": ("Saga-Attempt", _Count),
    "timeout": ("Saga-Timeout", Annotated[float, Meta(gt=0)]),
    "step_outcome": ("Saga-Step-Outcome", StepOutcome),
    "last_rejected": ("Saga-Last-Rejected", _CountOrZero),
    "first_sent": ("Saga-First-Sent", _Time),
    "traceparent": ("traceparent", str),
    "tracestate": ("tracestate", str),
}
"""The fields of a command that can differ between attempts, each with its header and type."""
_LAST_PROGRESS = "Saga-Last-Progress"
"""This header's value is JSON, which is percent-encoded."""


class _CommandData(msgspec.Struct, omit_defaults=True, kw_only=True, gc=False):
    """The `data` of a command's event. Its field names are sent, so they cannot change."""

    participant: _Name
    command: _Name
    key: _Name
    step_key: _Name
    saga_id: _Id
    saga: _Name
    version: int
    declaration: _Name
    attempt: _Count | None = None
    timeout: float | None = None
    payload: Raw
    undoes: _Name | None = None
    result: Raw = ABSENT
    cause: Cause | None = None
    step_outcome: StepOutcome | None = None
    last_rejected: _CountOrZero | None = None
    first_sent: _Time | None = None
    last_progress: Raw = ABSENT
    redelivered: bool | None = None


class _ReplyData(msgspec.Struct, omit_defaults=True, kw_only=True, gc=False):
    """The `data` of a reply's event. Its field names are sent, so they cannot change."""

    key: _Name
    attempt: _Count | None = None
    outcome: OutcomeKind
    result: Raw = ABSENT
    reason: str | None = None
    details: Raw = ABSENT
    uncertain: bool | None = None
    final: bool | None = None
    reference: str | None = None
    retry_after: Raw = ABSENT
    """It is read leniently, because a pause that makes no sense must not lose the outcome."""


class _ProgressData(msgspec.Struct, omit_defaults=True, kw_only=True, gc=False):
    """The `data` of an event that reports progress."""

    key: _Name
    attempt: _Count | None = None
    value: Raw = ABSENT


def encode_command(
    command: Command, application: str, *, redelivered: bool = False, stable: bool = False
) -> bytes:
    """A command as an event.

    With `stable`, the bytes are the same for every attempt, and `headers_of` gives the rest.
    """
    data = _CommandData(
        participant=command.participant,
        command=command.name,
        key=command.key,
        step_key=command.step_key,
        saga_id=command.saga_id,
        saga=command.saga,
        version=command.version,
        declaration=command.declaration,
        attempt=None if stable else command.attempt,
        timeout=None if stable else command.timeout,
        payload=Raw(command.payload),
        undoes=command.undoes,
        result=ABSENT if command.result is None else Raw(command.result),
        cause=command.cause,
        step_outcome=None if stable else command.step_outcome,
        last_rejected=None if stable else command.last_rejected or None,
        first_sent=None if stable else command.first_sent,
        last_progress=ABSENT if stable or not command.last_progress else Raw(command.last_progress),
        redelivered=redelivered or None,
    )
    return cloudevents.wrap(
        COMMAND,
        command.key if stable else f"{command.key}/{command.attempt}",
        f"/sagafsm/applications/{application}",
        data,
        subject=command.name,
        traceparent=None if stable else command.traceparent,
        tracestate=None if stable else command.tracestate,
    )


def headers_of(command: Command) -> dict[str, str]:
    """The HTTP headers that carry what a `stable` body leaves out."""
    values = ((header, getattr(command, field)) for field, (header, _) in _HEADERS.items())
    headers = {header: str(value) for header, value in values if value}
    if command.last_progress:
        headers[_LAST_PROGRESS] = quote(command.last_progress, safe="")
    return headers


def with_headers(command: Command, headers: Mapping[str, str]) -> Command:
    """The command, completed by the headers that came with its body. Raises `BadData`."""
    fields = {}
    for field, (header, kind) in _HEADERS.items():
        if (text := headers.get(header)) is not None:
            try:
                fields[field] = msgspec.convert(text, kind, strict=False)
            except msgspec.ValidationError as error:
                why = limits.printable(str(error)[:200])
                raise BadData(f"malformed: the header {header} does not fit: {why}") from None
    if text := headers.get(_LAST_PROGRESS):
        fields["last_progress"] = _progress_text(unquote_to_bytes(text))
    return msgspec.structs.replace(command, **fields)


def decode_command(body: bytes) -> tuple[Command, bool]:
    """The command, and whether its sender may have sent it before. Raises `BadData`."""
    envelope, data = cloudevents.unwrap(body, COMMAND, _CommandData)
    try:
        payload, result = json_text(data.payload), json_text(data.result)
    except BadData as error:
        raise BadData(f"malformed: its payload or result cannot be taken: {error}") from None
    command = Command(
        participant=data.participant,
        name=data.command,
        key=data.key,
        step_key=data.step_key,
        saga_id=data.saga_id,
        saga=data.saga,
        version=data.version,
        declaration=data.declaration,
        attempt=data.attempt or 1,
        payload=payload or "null",
        timeout=data.timeout or DEFAULT_TIMEOUT,
        undoes=data.undoes,
        result=result,
        cause=data.cause,
        traceparent=envelope.traceparent,
        tracestate=envelope.tracestate,
        step_outcome=data.step_outcome,
        last_rejected=data.last_rejected or 0,
        first_sent=data.first_sent,
        last_progress=_progress_text(data.last_progress) if data.last_progress else None,
    )
    return command, bool(data.redelivered)


def encode_reply(command: Command, outcome: Outcome) -> bytes:
    data = _ReplyData(
        key=command.key,
        attempt=command.attempt,
        outcome=outcome.kind,
        result=ABSENT if outcome.result is None else Raw(outcome.result),
        reason=outcome.reason,
        details=ABSENT if outcome.details is None else Raw(msgspec.json.encode(outcome.details)),
        uncertain=outcome.uncertain or None,
        final=outcome.final or None,
        reference=outcome.reference,
        retry_after=Raw(msgspec.json.encode(pause)) if (pause := outcome.retry_after) else ABSENT,
    )
    return cloudevents.wrap(
        REPLY,
        os.urandom(16).hex(),  # One attempt can be delivered twice, and end in two ways.
        f"/sagafsm/participants/{quote(command.participant, safe='')}",
        data,
        subject=command.name,
        traceparent=command.traceparent,
        tracestate=command.tracestate,
    )


def encode_progress(command: Command, report: Progress) -> bytes:
    data = _ProgressData(key=report.key, attempt=report.attempt, value=Raw(report.value))
    source = f"/sagafsm/participants/{quote(command.participant, safe='')}"
    return cloudevents.wrap(PROGRESS, os.urandom(16).hex(), source, data, subject=command.name)


def decode_reply_or_progress(body: bytes) -> Reply | Progress:
    """What a participant has sent to a runner's queue. Raises `BadData`."""
    try:
        return decode_reply(body)
    except BadData:
        if (envelope := cloudevents.envelope_of(body)).type != PROGRESS:
            raise
    data = cloudevents.data_of(envelope, _ProgressData)
    return Progress(data.key, data.attempt or ANY_ATTEMPT, _progress_text(data.value))


def _progress_text(raw: bytes | Raw) -> str:
    try:
        return checked_progress(json_text(raw) or "null")
    except BadData as error:
        raise BadData(f"malformed: its progress cannot be taken: {error}") from None


def decode_reply(body: bytes) -> Reply:
    """The reply in an event. Raises `BadData`, but never for its result or its details alone."""
    _, data = cloudevents.unwrap(body, REPLY, _ReplyData)
    if data.outcome == "pending":
        outcome = pending(data.reference)
    elif data.outcome != "succeeded":
        outcome = Outcome.failure(
            data.outcome,
            data.reason or data.outcome,
            details_of(data.details),
            uncertain=bool(data.uncertain),
            final=bool(data.final),
            retry_after=bytes(data.retry_after).strip(b'"').decode(errors="replace"),
        )
    elif data.reason == "bad_result":
        outcome = lost_result(details_of(data.details))
    else:
        outcome = success(data.result)
    return Reply(data.key, data.attempt, outcome)


def pending(reference: object) -> Outcome:
    """A pending outcome whose reference, if it has one, is from outside. Raises `BadData`."""
    try:
        checked = None if reference is None else limits.checked_reference(reference)
    except BadData as error:
        raise BadData(f"malformed: {error}") from None
    return Outcome("pending", reference=checked)


def success(result: bytes | Raw) -> Outcome:
    """A success whose result is JSON from outside."""
    try:
        return Outcome("succeeded", json_text(result))
    except BadData as error:
        return lost_result(error)


def lost_result(why: object) -> Outcome:
    """A success whose result could not be kept. The effect is there, so it is no failure."""
    return Outcome("succeeded", reason="bad_result", details=limits.printable(str(why)[:2000]))


def json_text(raw: bytes | Raw) -> str | None:
    """JSON from outside with every digit kept, once it is known to be within the limits."""
    text = bytes(raw)
    return None if not text or codec.parse(text) is None else text.decode()


def details_of(raw: Raw) -> object:
    """A failure's details from outside, or a note of why they cannot be kept."""
    try:
        return codec.decode(json_text(raw) or "null")
    except (BadData, ValueError) as error:
        return f"The details were left out: {error}"
