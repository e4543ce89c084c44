"""What can happen to an instance. Each of these is a `Trigger` for one decision.

A `Request` can wait in the store for a runner. It is stored as a JSON object, so its tag and the
names of its fields are part of the store's format.
"""

import msgspec

from sagafsm.core.causes import StoredCause
from sagafsm.core.records import Status
from sagafsm.messages import Outcome


class _Trigger(msgspec.Struct, frozen=True, omit_defaults=True, tag_field="kind"):
    pass


class Wake(_Trigger, frozen=True, tag="wake"):
    """Time has passed, and every request stored until then has been applied."""

    through: float | None = None
    """When the runner last looked for requests. None means now."""


class Tick(_Trigger, frozen=True, tag="tick"):
    """Time has passed, but requests may wait unread in the store. Only retries can go ahead."""


class Crashed(_Trigger, frozen=True, tag="crashed"):
    """The runner that had the instance is gone, so every attempt that was out is in doubt."""


class Interrupted(_Trigger, frozen=True, tag="interrupted"):
    """The runner will not see this attempt through, and the participant is not to blame."""

    call: int
    attempt: int
    dispatched: bool
    """Whether the attempt has reached its transport."""
    reason: str = "shutdown"


class Answer(_Trigger, frozen=True, tag="reply"):
    """The outcome of an attempt, from a transport or from a user's `reply`."""

    call: int | str
    """The call's number, its key, or the name of its step or compensation."""
    attempt: int | None
    """None in a `reply`, which is about the call as a whole."""
    outcome: Outcome
    elapsed: float = 0.0
    """For PENDING: how much of the timeout the handler has used."""
    hops: int = 0
    """How often peers have passed it on."""
    by: str | None = None
    """The person who gave the reply, if one did."""


class Signal(_Trigger, frozen=True, tag="signal"):
    """News from outside, for the wait that has this name."""

    name: str
    payload: str
    ttl: float
    sent: float = 0.0
    """When it was stored. That is kept beside the request, and filled in when it is read."""
    for_another_release: bool = False
    """Only another release has its wait. This too is filled in when it is read."""
    by: str | None = None


class Cancel(_Trigger, frozen=True, tag="cancel"):
    """From a user: stop, and unwind."""

    reason: str | None = None
    by: str | None = None


class TryAgain(_Trigger, frozen=True, tag="retry"):
    """From an operator: give fresh attempts to whatever the instance is stuck on."""

    by: str | None = None


class Resolve(_Trigger, frozen=True, tag="resolve"):
    """From an operator: the call with this key or name has succeeded, or has had no effect."""

    call: str
    succeeded: bool
    result: str | None = None
    note: str | None = None
    by: str | None = None


class Abandon(_Trigger, frozen=True, tag="abandon"):
    """From an operator: end the stuck instance as it stands."""

    note: str
    by: str | None = None


class Recall(_Trigger, frozen=True, tag="recall"):
    """From a parent: unwind, whether you are running or have completed."""

    cause: StoredCause | None


class ChildReport(_Trigger, frozen=True, tag="report"):
    """From a child: its status has changed. `call` and `attempt` are the parent's."""

    call: int
    attempt: int
    status: Status
    data: str | None = None
    cause: StoredCause | None = None
    pivot_request: int = 0
    """The count of its requests to pivot. A change in that is reported too."""


class MayPivot(_Trigger, frozen=True, tag="may_pivot"):
    """From a parent: it has not been cancelled, and will not be while this request stands."""

    count: int


class Granted(_Trigger, frozen=True, tag="granted"):
    """From the queues for locks: the instance has all its keys. It says which asking it answers."""

    uid: str
    repeats: int


class ReferenceTaken(_Trigger, frozen=True, tag="reference_taken"):
    """From the store: the call with this key gave a reference that another call has."""

    key: str
    reference: str


class Review(_Trigger, frozen=True, tag="review"):
    """From a release that has new timers or waits: be claimed, so that they can apply."""


_FromPeople = Answer | Signal | Cancel | TryAgain | Resolve | Abandon
Request = _FromPeople | ReferenceTaken | Recall | ChildReport | MayPivot | Granted | Review


class Stored(_Trigger, frozen=True, tag="stored"):
    """A request that waited in the store. More may wait, so nothing is sent until a `Wake`."""

    request: Request
    sent: float


Trigger = Wake | Tick | Crashed | Interrupted | Request | Stored

WAKE = Wake()
