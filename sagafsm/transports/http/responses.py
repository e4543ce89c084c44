"""What an HTTP response means for a call. Whatever is not clearly something else is doubt."""

import calendar
import email.utils
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from sagafsm import limits
from sagafsm.errors import BadData
from sagafsm.messages import Command, Outcome, OutcomeKind, Reply
from sagafsm.transports import wire
from sagafsm.transports.cloudevents import ABSENT, CONTENT_TYPE, media_type

_SUCCESSES = frozenset({200, 201, 204})
_TURNED_AWAY = frozenset({401, 403, 404, 405, 407, 408, 413, 415, 421, 425, 429})
"""These come before any work is done. 503 does not: a proxy may say it after passing a call on."""
_FAILURES = frozenset({"rejected", "unavailable", "doubt"})
_GATEWAY_REASONS = frozenset({"http_502", "http_503", "http_504"})
_STILL_RUNNING = Outcome(
    "doubt",
    reason="http_409",
    details=(
        "409 was taken to mean that a request with this key is still running. If it means "
        "something else at this participant, say so with HTTPTransport(statuses=)."
    ),
)


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    """Their names are matched in any case."""
    body: bytes


class _Hints(msgspec.Struct):
    """What matters in a JSON object that did not come as a CloudEvent."""

    specversion: Any = None
    type: Any = None
    outcome: Any = None
    reason: Any = None
    details: msgspec.Raw = ABSENT
    final: Any = None
    reference: Any = None


def meaning_of(
    response: Response, command: Command, statuses: Mapping[int, OutcomeKind]
) -> Outcome | Reply:
    """This attempt's outcome, or a `Reply` if the response names another one. Raises `BadData`."""
    answer = _meaning_of_content(response, command, statuses)
    if isinstance(answer, Outcome) and answer.kind in ("unavailable", "doubt"):
        # An event's own pause is the more exact, as the header has only whole seconds.
        pause = answer.retry_after or _pause_asked_by(response.headers)
        return msgspec.structs.replace(answer, retry_after=pause)
    return answer


def is_still_running(outcome: Outcome) -> bool:
    """Whether it stands for a 409, by which the participant says to ask again."""
    return outcome.details is _STILL_RUNNING.details


def is_from_gateway(outcome: Outcome) -> bool:
    """Whether it is how a proxy says that it cannot reach the participant."""
    return outcome.reason in _GATEWAY_REASONS


def _pause_asked_by(headers: Mapping[str, str]) -> float | None:
    """The seconds in `Retry-After`. A date counts from the response's own, as clocks differ."""
    asked = headers.get("Retry-After", "")
    try:
        seconds = float(asked)
    except ValueError:
        seconds = _time_of(asked) - (_time_of(headers.get("Date", "")) or time.time())
    return min(seconds, limits.RETRY_AFTER_SECONDS) if seconds > 0 else None


def _time_of(date: str) -> float:
    """An HTTP date in seconds since the epoch, or 0 if it is none. Without a zone it is in UTC."""
    try:
        return calendar.timegm(email.utils.parsedate_to_datetime(date).utctimetuple())
    except (ValueError, OverflowError):
        return 0


def _meaning_of_content(
    response: Response, command: Command, statuses: Mapping[int, OutcomeKind]
) -> Outcome | Reply:
    media, hints = media_type(response.headers.get("Content-Type")), _hints(response.body)
    if "ce-specversion" in response.headers:
        raise BadData("malformed: a CloudEvent in binary mode; answer in structured mode")
    # An event under the wrong media type must not pass for a plain success.
    if media == CONTENT_TYPE or hints.specversion is not None or hints.type == wire.REPLY:
        return _meaning_of_event(response, command)
    says_json = media == "application/json" or media.endswith("+json")
    is_json = says_json and _is_well_formed(response.body)
    return _meaning_of_status(response, hints, statuses, is_json=is_json)


def _meaning_of_event(response: Response, command: Command) -> Outcome | Reply:
    reply = wire.decode_reply(response.body)
    if reply.key != command.key:
        raise BadData("unmatched: it answers another call")
    if reply.outcome.kind == "succeeded" and response.status not in range(200, 300):
        raise BadData(f"malformed: a success with status {response.status}")
    return reply.outcome if reply.attempt in (None, command.attempt) else reply


def _meaning_of_status(
    response: Response, hints: _Hints, statuses: Mapping[int, OutcomeKind], *, is_json: bool
) -> Outcome:
    status, body = response.status, response.body
    claimed = hints.outcome.lower() if isinstance(hints.outcome, str) else None
    reason = hints.reason if is_json and isinstance(hints.reason, str) else None
    if (kind := statuses.get(status)) is None:
        if status == 409:  # From middleware for idempotency keys, it means "ask again".
            return _STILL_RUNNING
        kind = _usual_kind(status, reason, claimed, is_readable=is_json or not body)
    if kind in ("succeeded", "pending") and claimed in _FAILURES:
        kind = "doubt"  # The status and the body contradict each other.
    if kind == "succeeded":
        return wire.success(body if is_json else b"")
    if kind == "pending":
        # A body that was not written for us may mean something else by `reference`.
        return wire.pending(hints.reference if claimed == "pending" else None)
    if kind == "rejected" and reason:
        return Outcome.failure(
            kind, reason, wire.details_of(hints.details), final=hints.final is True
        )
    return Outcome.failure(kind, f"http_{status}", body[:1000].decode(errors="replace") or None)


def _usual_kind(
    status: int, reason: str | None, claimed: str | None, *, is_readable: bool
) -> OutcomeKind:
    """What a status means by default. `claimed` is the `outcome` that the body names, if any."""
    if status in _SUCCESSES and is_readable:  # A proxy's login page is a 200 too.
        return "pending" if claimed == "pending" else "succeeded"
    if status == 202:
        return "pending"
    if status == 422 and reason:  # Without one it may mean that the key was used before.
        return "rejected"
    return "unavailable" if status in _TURNED_AWAY else "doubt"


def _hints(body: bytes) -> _Hints:
    """The fields of a body that say how the call ended.

    They are read leniently, so that a stray byte or a huge number in one field cannot make a
    failure pass for a success.
    """
    try:
        return msgspec.json.decode(body.decode(errors="replace"), type=_Hints)
    except msgspec.ValidationError as error:
        if body.lstrip().startswith(b"{"):
            raise BadData(f"malformed: {error}") from None
        return _Hints()
    except (msgspec.DecodeError, ValueError, RecursionError):
        return _Hints()


def _is_well_formed(body: bytes) -> bool:
    try:
        msgspec.json.decode(body, type=msgspec.Raw)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return False
    return True
