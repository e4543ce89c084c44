"""What can happen to an instance. A `Request` can wait in the store for a runner."""

import msgspec

from sagafsm.core.causes import StoredCause
from sagafsm.core.records import Status
from sagafsm.messages import Outcome


class _Event(msgspec.Struct, frozen=True, omit_defaults=True, tag_field="kind", tag=str.lower):
    pass


class Wake(_Event, frozen=True):
    """Time has passed, and every request stored until then has been applied."""

    through: float | None = None
    """When the runner last looked for requests. None means now."""


class Tick(_Event, frozen=True):
    """Time has passed, but requests may wait unread in the store. Only retries can go ahead."""


class Crashed(_Event, frozen=True):
    """The runner that held the instance is gone, with whatever it had sent."""


class Interrupted(_Event, frozen=True):
    """The runner is shutting down, and will not see this attempt through."""

    call: int
    attempt: int
    dispatched: bool


class Answer(_Event, frozen=True, tag="reply"):
    call: int | str
    """The call's number, its key, or the name of its step or compensation."""
    attempt: int | None
    outcome: Outcome
    elapsed: float = 0.0
    """For PENDING: how much of the timeout the handler has used."""
    hops: int = 0
    """How often peers have passed it on."""


class Signal(_Event, frozen=True):
    name: str
    payload: str
    ttl: float
    sent: float = 0.0
    """Set from the store's clock when the request is read."""


class Cancel(_Event, frozen=True):
    reason: str | None = None
    by: str | None = None


class TryAgain(_Event, frozen=True, tag="retry"):
    by: str | None = None


class Resolve(_Event, frozen=True):
    call: str
    succeeded: bool
    result: str | None = None
    note: str | None = None
    by: str | None = None


class Abandon(_Event, frozen=True):
    note: str
    by: str | None = None


class Recall(_Event, frozen=True):
    """From a parent: unwind, whether you are running or have completed."""

    cause: StoredCause | None


class Report(_Event, frozen=True):
    """From a child: its status has changed."""

    call: int
    attempt: int
    status: Status
    data: str | None = None
    cause: StoredCause | None = None


Request = Answer | Signal | Cancel | TryAgain | Resolve | Abandon | Recall | Report


class Stored(_Event, frozen=True):
    """A request that waited in the store. More may wait, so nothing is sent until a `Wake`."""

    request: Request
    sent: float


Event = Wake | Tick | Crashed | Interrupted | Request | Stored

WAKE = Wake()
