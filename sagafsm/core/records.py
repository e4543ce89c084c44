"""What is stored about an instance.

Records are stored as JSON arrays, so the order and the defaults of their fields are part of the
store's format: add new fields at the end, and change nothing else without a migration.
"""

from typing import Any, Literal

import msgspec

from sagafsm.core.causes import StoredCause

Status = Literal["running", "compensating", "completed", "compensated", "stuck", "abandoned"]
ENDED: tuple[Status, ...] = ("completed", "compensated", "abandoned")

Phase = Literal["new", "forward", "unwinding", "completed", "compensated", "abandoned"]

CallState = Literal[
    "queued",  # Waits for its turn to be sent.
    "sent",
    "pending",  # Waits for `reply`, or for a child.
    "backoff",
    "done",
    "failed",  # Given up, or never sent.
    "blocked",  # Failed, and the instance is stuck on it.
]

EntryKind = Literal[
    "started",
    "sent",
    "succeeded",
    "rejected",
    "unavailable",
    "doubt",
    "pending",
    "withdrawn",
    "gave_up",
    "late_success",
    "moved",
    "otherwise",
    "unwinding",
    "moved_back",
    "signal",
    "dead_letter",
    "cancel",
    "deadline",
    "retry",
    "resolve",
    "stuck",
    "resumed",
    "completed",
    "compensated",
    "abandoned",
]


class Record(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    pass


class Parent(Record):
    """The call that a child instance stands for."""

    id: str
    call: int
    attempt: int
    patient: bool
    """The child runs as its parent's pivot or after it."""
    deadline: float | None = None
    """The parent's deadline, which holds for the child too unless the child is its pivot."""


class Head(Record):
    """Where an instance stands. It is small, and written whole with every change."""

    state: str
    phase: Phase = "new"
    status: Status = "running"
    data: int = 0
    """An index into the machine's values, like every payload and result. 0 is the input."""
    entered: float = 0.0
    standing: int = 0
    """How many visits of the path have not been undone."""
    busy: bool = False
    """The last standing visit has begun and has not moved."""
    pivoted: bool = False
    cause: StoredCause | None = None
    cancelled: bool = False
    fault: StoredCause | None = None
    """Why the instance is stuck, if no call is to blame."""
    timer: tuple[str, float] | None = None
    """The current state's earliest timer, and when it is due."""
    deadline: float | None = None
    overdue: bool = False
    """The deadline fell due during the pivot."""
    abort: str | None = None
    first_entered: dict[str, float] | None = None
    parent: Parent | None = None
    traceparent: str | None = None
    stuck: StoredCause | None = None
    """What blocks the instance, for readers that do not load its calls."""
    holder: str | None = None
    """In choreography, the peer that has the instance. None where it is."""
    seen: dict[str, int] | None = None
    """The revision at which each peer last had it."""
    told: int = 0
    """How many entries of its history have been published."""
    tracestate: str | None = None
    last_settled: float | None = None
    """The latest time at which a call of the current batch settled."""


class Visit(Record):
    """One transition on the path that the instance took."""

    index: int
    transition: str
    source: str
    data: int
    first_call: int
    call_count: int = 0
    failure: StoredCause | None = None
    cleaned: bool = False
    """Its compensations have been queued, so a success from now on is late."""
    undo_payloads: dict[str, int] | None = None
    """By step: the one payload of the compensations of an `each`, if they have `send=`."""


class CallRecord(Record):
    """One step call, with all its attempts. The compensation of call 3 is call -3."""

    number: int
    transition: str
    visit: int
    payload: int | None
    """None in a compensation until it is first sent."""
    state: CallState = "queued"
    attempt: int = 0
    used: int = 0
    """Attempts that count against the limit. A shutdown or an operator gives some back."""
    successes: tuple[int, ...] = ()
    """The attempts known to have succeeded, which tells a late success from a duplicate."""
    result: int | None = None
    doubt: bool = False
    due: float | None = None
    failure: StoredCause | None = None
    floor: int = 0
    """Attempts up to here went out before a late success, so they may have missed it."""
    lost_result: str | None = None
    """Why a success came without its result."""
    child_stuck: StoredCause | None = None
    first_sent: float | None = None
    last_rejected: int = 0
    """The latest attempt that was rejected."""
    harmless_through: int = 0
    """A final rejection promised that the attempts up to this one had no effect."""


class HeldSignal(Record):
    number: int
    name: str
    payload: int
    sent: float
    expires: float
    visit: int
    """The length of the path when it arrived."""
    gone: bool = False


class Entry(Record):
    """One line of the history."""

    at: float
    kind: EntryKind
    state: str
    name: str | None = None
    call: int = 0
    attempt: int = 0
    reason: str | None = None
    details: Any = None
    by: str | None = None
    final: bool = False
    """A rejection that cleared the call's doubt."""


class Page(Record):
    """What one commit adds to an instance's journal. A later record replaces an earlier one."""

    history: list[Entry]
    calls: list[CallRecord]
    visits: list[Visit]
    values: list[str] = []
    signals: list[HeldSignal] = []
