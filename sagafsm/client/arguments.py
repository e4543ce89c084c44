"""Checks a client's arguments, and gives them the form in which they are stored.

A mistake is raised to the caller here. Once stored, it could only become a runner's refusal.
"""

from collections.abc import Collection
from typing import Any, get_args

from sagafsm import codec, limits
from sagafsm.core.events import Signal
from sagafsm.core.records import Status
from sagafsm.definition import Duration, seconds
from sagafsm.dsl import parts
from sagafsm.dsl.options import is_count, is_duration
from sagafsm.dsl.saga import Saga, definition_of
from sagafsm.errors import BadData, Rejected
from sagafsm.messages import Outcome, Pending
from sagafsm.storage import rows
from sagafsm.stores.protocol import Post, Row, Store

_LONGEST_CALL_NAME = 255


def instance_id(id: str) -> str:
    """An id to look for. It may be a child's, which can be longer than one that a user chooses."""
    return limits.checked_name(id, "instance id", limits.CHILD_ID_LENGTH)


def step_or_key(text: str) -> str:
    return limits.checked_name(text, "step or key", _LONGEST_CALL_NAME)


def saga_name(saga: str | type[Saga[Any]] | None) -> str | None:
    if isinstance(saga, str):
        return limits.checked_name(saga, "saga name")
    return None if saga is None else definition_of(saga).name


def saga_of_a_search(saga: str | type[Saga[Any]] | None, state: object) -> str | None:
    """`state=S.paid` is a state of that saga alone."""
    name = saga_name(saga)
    if not isinstance(state, parts.Part):
        return name
    if name not in (None, its_saga := parts.saga_name(state)):
        raise BadData(f"{state!r} is of saga '{its_saga}', not of '{name}'.")
    return its_saga


def state(given: parts.StateName | None) -> str | None:
    return None if given is None else limits.checked_name(parts.state_name(given), "state")


def version(given: int | None) -> int | None:
    if not (given is None or is_count(given)):
        raise BadData(f"version= is {given!r}; give a whole number from 1.")
    return given


def statuses(status: Status | Collection[Status] | None) -> list[Status]:
    given = [status] if isinstance(status, str) else list(status or ())
    if unknown := set(given) - set(get_args(Status)):
        raise BadData(f"'{unknown.pop()}' is no status; use {', '.join(get_args(Status))}.")
    return given


def hold_seconds(given: Duration) -> float:
    """For how many seconds a signal or a reply may be held."""
    if not is_duration(given):
        raise BadData(f"ttl= is {given!r}; give a finite number of seconds or a timedelta.")
    return seconds(given)


def json_text(what: str, value: object) -> str:
    """`what` names the value in an error."""
    try:
        return codec.encode(value, with_zones=True)
    except BadData as error:
        raise BadData(f"{what} cannot be sent: {error}.") from None


def result_text(result: object) -> str | None:
    if isinstance(result, Pending):
        raise BadData(
            f"result={result!r} would count as a success. Send nothing until the outcome is known."
        )
    return None if result is None else json_text("The result", result)


def outcome(result: object, rejected: str | Rejected | None) -> Outcome:
    """What a reply says."""
    if rejected is None:
        return Outcome("succeeded", result_text(result))
    if not rejected:
        # It may mean "not rejected", and nothing undoes work that was taken for rejected.
        raise BadData(f"rejected= is {rejected!r}; give a reason, or None for a success.")
    if result is not None:
        raise BadData("A reply has result= or rejected=, not both.")
    return Outcome.rejection(rejected if isinstance(rejected, Rejected) else Rejected(rejected))


def note(text: str | None) -> str | None:
    """Free text for the history, such as a reason or an operator's name."""
    if text is None:
        return None
    if len(str(text)) > limits.DETAILS_BYTES:
        raise BadData(f"A note has at most {limits.DETAILS_BYTES:,} characters; shorten it.")
    return limits.storable(str(text))


def post_of_signal(
    store: Store,
    id: str,
    name: parts.TransitionName,
    payload: object,
    signal_id: str | None,
    ttl: Duration,
    by: str | None,
    row: Row | None,
) -> Post:
    """`row` is the instance's, if that is known. Store the result at once, as it has the time."""
    name = limits.checked_name(
        parts.transition_name(name, [row.saga] if row else None), "signal name"
    )
    token = None if signal_id is None else limits.checked_name(signal_id, "signal id")
    text = json_text(f"The payload of signal '{name}'", payload)
    signal = Signal(name, text, hold_seconds(ttl), by=note(by))
    return rows.post_of(id, signal, store.now(), token)
