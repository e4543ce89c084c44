"""What users read: an instance, and the events of its history."""

from datetime import UTC, datetime, timedelta
from typing import Any, Generic, TypeVar

import attrs

from sagafsm import codec
from sagafsm.core.causes import StoredCause
from sagafsm.core.keys import call_key
from sagafsm.core.records import Entry, EntryKind, Head, Status
from sagafsm.errors import BadData
from sagafsm.messages import Cause

Data = TypeVar("Data", covariant=True)
_EPOCH = datetime.fromtimestamp(0, UTC)


@attrs.frozen
class Instance(Generic[Data]):
    """One run of a saga, as it stood when it was read."""

    id: str
    saga: str
    version: int
    status: Status
    state: str
    data: Data
    """Plain JSON values if the reader does not have the saga's class."""
    cause: Cause | None
    """Why it unwinds or, failing that, why it is stuck."""
    stuck: Cause | None
    """What blocks it now."""
    parent: str | None
    created: datetime
    updated: datetime
    holder: str | None = None
    """In choreography, the peer that has it, if this store holds only a copy."""


@attrs.frozen
class Event:
    """One line of an instance's history. It holds no payload."""

    id: str
    saga: str
    version: int
    at: datetime
    kind: EntryKind
    state: str
    """The state after the event."""
    name: str | None = None
    """The step, compensation, move, wait or signal."""
    key: str | None = None
    attempt: int = 0
    reason: str | None = None
    details: Any = attrs.field(default=None, repr=False)
    """An error's text or an operator's note. It can quote a payload, so it is never logged."""
    by: str | None = None
    final: bool = False
    """A final rejection, which cleared any doubt about the call."""

    @property
    def is_compensation(self) -> bool:
        return bool(self.key and self.key.endswith(".undo"))


def moment(timestamp: float) -> datetime:
    """A stored time. A timer at either end of the calendar is rounded past it, so it is clamped."""
    try:
        return _EPOCH + timedelta(seconds=timestamp)
    except OverflowError:
        return (datetime.max if timestamp > 0 else datetime.min).replace(tzinfo=UTC)


def shown_cause(cause: StoredCause | None) -> Cause | None:
    return cause.for_operators() if cause else None


def instance_view(
    id: str, saga: str, version: int, head: Head, data: str, kind: Any, times: tuple[float, float]
) -> Instance[Any]:
    try:
        value = codec.decode(data, kind)
    except BadData:  # The class has changed since. The instance can still be looked at.
        value = codec.decode(data)
    return Instance(
        id,
        saga,
        version,
        head.status,
        head.state,
        value,
        shown_cause(head.cause or head.stuck),
        shown_cause(head.stuck),
        head.parent.id if head.parent else None,
        moment(times[0]),
        moment(times[1]),
        head.holder,
    )


def event_view(id: str, uid: str, saga: str, version: int, entry: Entry) -> Event:
    return Event(
        id,
        saga,
        version,
        moment(entry.at),
        entry.kind,
        entry.state,
        entry.name,
        call_key(uid, entry.call) if entry.call else None,
        entry.attempt,
        entry.reason,
        entry.details,
        entry.by,
        entry.final,
    )
