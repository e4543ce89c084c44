"""`Instance`: what a user sees of one run of a saga."""

from datetime import datetime
from typing import Any, Generic, TypeVar

import attrs

from sagafsm import codec
from sagafsm.core.causes import StoredCause
from sagafsm.core.records import Head, Status
from sagafsm.errors import BadData
from sagafsm.messages import Cause
from sagafsm.views.states import state_of
from sagafsm.views.times import moment

Data = TypeVar("Data", covariant=True)


def cause_repr(cause: Cause | None) -> str:
    """A cause without its details, which can quote a payload."""
    return f"Cause(step={cause.step!r}, reason={cause.reason!r})" if cause else "None"


@attrs.frozen
class Instance(Generic[Data]):
    """One run of a saga, as it stood when it was read.

    Its `repr` ends up in logs and crash reports, so that has neither data nor errors' details.
    """

    id: str
    saga: str
    version: int
    status: Status
    state: str
    data: Data = attrs.field(repr=False)
    """Plain JSON values if the reader does not have the saga's class."""
    cause: Cause | None = attrs.field(repr=cause_repr)
    """Why it unwinds or, failing that, why it is stuck."""
    stuck: Cause | None = attrs.field(repr=cause_repr)
    """What blocks it now."""
    parent: str | None
    created: datetime
    updated: datetime
    holder: str | None = None
    """In choreography, the peer that has it, if this store holds only a copy."""
    waiting_for: str | None = None
    """While it waits for its locks, the id of an instance that is ahead of it."""


def shown_cause(cause: StoredCause | None) -> Cause | None:
    """A stored cause as an operator sees it, which is with its details."""
    return cause.for_operators() if cause else None


def instance_view(
    id: str, saga: str, version: int, head: Head, data: str, kind: Any, times: tuple[float, float]
) -> Instance[Any]:
    """An instance, with its JSON `data` read as the type `kind`."""
    try:
        value = codec.restore(data, kind)
    except BadData:  # The class has changed since. The instance can still be looked at.
        value = codec.decode(data)
    created, updated = times
    return Instance(
        id=id,
        saga=saga,
        version=version,
        status=head.status,
        state=state_of(saga, head.state),
        data=value,
        cause=shown_cause(head.cause or head.stuck),
        stuck=shown_cause(head.stuck),
        parent=head.parent.id if head.parent else None,
        created=moment(created),
        updated=moment(updated),
        holder=head.holder,
    )
