"""What is stored about an instance: a small head, and a journal that grows by pages.

Records are stored as JSON arrays, so the order and the defaults of their fields are part of the
store's format. A field can be renamed, or added at the end. Anything else needs a migration.
"""

from typing import Any, Final, Literal

import msgspec

from sagafsm.core import CallState
from sagafsm.core.causes import StoredCause
from sagafsm.definition import Terms

Status = Literal["running", "compensating", "completed", "compensated", "stuck", "abandoned"]
ENDED: tuple[Status, ...] = ("completed", "compensated", "abandoned")

Phase = Literal["new", "forward", "unwinding", "completed", "compensated", "abandoned"]

EntryKind = Literal[
    "started",
    "locked",
    "sent",
    "succeeded",
    "rejected",
    "unavailable",
    "doubt",
    "pending",
    "withdrawn",
    "gave_up",
    "late_success",
    "at_pivot",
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

ValueIndex = int
"""A key of `Machine.values`, which holds the JSON text of all data, payloads and results."""
INPUT: Final = 0
"""The index of the instance's input."""

NO_CALL: Final = 0
"""Stands for the call's number in an entry that is not about a call."""
BY_AN_OPERATOR: Final = 0
"""Stands for the attempt's number in a success that an operator has reported."""


# Steps are numbered from 1, and a compensation is stored with the negative of its step's number.
# Only the next two functions and `CallRecord` know that.
def counterpart(number: int) -> int:
    """The number of a step's compensation, or of a compensation's step."""
    return -number


def is_compensation_number(number: int) -> bool:
    return number < 0


class Record(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """The base of all stored records."""


class Parent(Record):
    """In a child instance: the parent's call that it stands for."""

    id: str
    call: int
    attempt: int
    past_pivot: bool
    """The child is an ancestor's pivot or comes after one, so its calls get more attempts."""
    deadline: float | None = None
    """The parent's deadline, which holds for the child too unless the child is its pivot."""
    may_recall: bool = False
    """The parent may ask it to undo itself. Release 0.1.0 did not say."""


class PivotRequest(Record):
    """What a child and its parent each know of the child's request to pivot. See `pivots`."""

    count: int = 0
    allowed: int = 0


class Checkpoint(Record):
    """The last checkpoint that an instance has passed."""

    transition: str
    path_length: int
    last_call: int
    given_up: dict[str, int] = {}
    """By step, the number of its last call that was given up, before this or an earlier one."""
    may_land_late: list[str] = []
    """Those of the steps of which some attempt could still succeed."""
    earlier_origins: list[str] = []
    """The states in `Head.first_entered` that the instance has not entered since."""


class Lock(Record):
    """An instance's keys, and how far it is with them. See `locks`."""

    keys: list[str]
    state: Literal["waiting", "held", "free"]
    repeats: int = 0
    """How often it has asked for them again, to undo a late success."""


class Abridged(Record):
    """Where a runner may begin to load a long loop. See `forgetting`."""

    revision: int
    """That of the page which has the abridgement."""
    last_call: int
    """No later call is left out."""


class Head(Record):
    """Where an instance stands. It is small, and is written whole with every change."""

    state: str
    phase: Phase = "new"
    status: Status = "running"
    data: ValueIndex = INPUT
    entered: float = 0.0
    """When the instance entered its state."""
    live_visits: int = 0
    """How many visits of the path have not been undone."""
    in_transition: bool = False
    """The last live visit has made its calls, and the instance has not moved yet."""
    pivoted: bool = False
    cause: StoredCause | None = None
    """Why the instance unwinds, or is about to."""
    cancelled: bool = False
    """A cancel, the deadline or a parent has stopped the instance."""
    fault: StoredCause | None = None
    """Why the instance is stuck, if no call is to blame."""
    timer: tuple[str, float] | None = None
    """The name of the current state's earliest timer, and when it falls due."""
    deadline: float | None = None
    deadline_judged: bool = False
    """The deadline has been judged. If `deadline` is still set, it waits for the pivot."""
    abort_state: str | None = None
    """The `Abort` state that began the unwinding. The instance ends in it."""
    first_entered: dict[str, float] | None = None
    """When the instance first entered each state that a timer's `since=` names."""
    parent: Parent | None = None
    traceparent: str | None = None
    stuck: StoredCause | None = None
    """What blocks the instance, copied here for readers that do not load its calls."""
    holder: str | None = None
    """Among peers, the one that has the instance. It is None in that peer's own store."""
    peer_revisions: dict[str, int] | None = None
    """Among peers, the revision at which each one last had the instance."""
    published_count: int = 0
    """Among peers, how many entries of the history have been published."""
    tracestate: str | None = None
    last_settled: float | None = None
    """The latest time at which a call of the current batch settled."""
    data_with_defaults: ValueIndex | None = None
    """The data as it was when a release last added fields to it. Older data lacks them."""
    pivot_request: PivotRequest | None = None
    """Only in a child that must ask its parent before its own pivot."""
    checkpoint: Checkpoint | None = None
    suspended_deadline: float | None = None
    """The deadline while the instance is past a pivot, if a checkpoint can bring it back."""
    restated_at: int = 0
    """The revision of the last page that has a `Restatement`. No earlier one need be loaded."""
    lock: Lock | None = None
    """None if the saga had no `lock=` when the instance was started."""
    abridged: Abridged | None = None

    @property
    def waits_for_locks(self) -> bool:
        return self.lock is not None and self.lock.state == "waiting"

    @property
    def final_visits(self) -> int:
        """How many visits of the path lie behind a checkpoint."""
        return self.checkpoint.path_length if self.checkpoint else 0

    @property
    def is_among_peers(self) -> bool:
        """Only peers publish history, and only they keep track of copies."""
        return self.published_count > 0 or self.peer_revisions is not None


class Visit(Record):
    """One transition on the path that the instance took."""

    index: int
    transition: str
    source: str
    data: ValueIndex
    """The data as it was before the transition."""
    first_call: int
    call_count: int = 0
    failure: StoredCause | None = None
    """The last error of the call whose failure made the whole transition fail."""
    compensations_queued: bool = False
    """Its calls have been sorted into those to undo and the rest, so a success now is late."""
    undo_payloads: dict[str, ValueIndex] | None = None
    """By step: the one payload of the compensations of an `each`, if they have `send=`."""


class CallRecord(Record):
    """One call of a step or of a compensation, with all its attempts."""

    number: int
    transition: str
    """The name of the step. A compensation has that of the step which it undoes."""
    visit: int
    payload: ValueIndex | None
    """None in a compensation until it is first sent."""
    state: CallState = "queued"
    attempt: int = 0
    """The number of the latest attempt, which is also how many there have been."""
    attempts_charged: int = 0
    """The attempts that count against the limit. A shutdown or an operator gives some back."""
    successes: tuple[int, ...] = ()
    """The attempts known to have succeeded, which tells a late success from a duplicate."""
    result: ValueIndex | None = None
    doubt: bool = False
    due: float | None = None
    """When its backoff ends or, if it is pending, when its wait for a reply does."""
    failure: StoredCause | None = None
    stale_through_attempt: int = 0
    """Compensations only: the last attempt that was sent before its step succeeded late.

    Those attempts may have undone nothing, so their successes are ignored.
    """
    lost_result: str | None = None
    """Why a success came without its result."""
    child_stuck: StoredCause | None = None
    first_sent: float | None = None
    last_rejected: int = 0
    """The latest attempt that was rejected."""
    harmless_through_attempt: int = 0
    """A final rejection promised that the attempts up to this one had no effect."""
    in_line_since: float | None = None
    """When it began to wait for room at its participant. See `lines`, also for the next two."""
    crashes: int = 0
    """How many attempts in a row were out when their runner died."""
    runs_alone: bool = False
    pivot_request: PivotRequest | None = None
    """Only if the call's child must ask before its own pivot."""
    references: dict[str, int] | None = None
    """Each reference that the call has, with the latest attempt that gave it. Oldest first."""

    @property
    def is_step(self) -> bool:
        return self.number > 0

    @property
    def is_compensation(self) -> bool:
        return self.number < 0

    @property
    def is_settled(self) -> bool:
        """Whether the saga has stopped waiting for it."""
        return self.state in ("done", "failed")

    @property
    def may_have_had_effect(self) -> bool:
        return self.state == "done" or self.doubt

    @property
    def has_unheard_attempts(self) -> bool:
        """Whether it has an attempt whose success may yet be heard."""
        return self.attempt > max(len(self.successes), self.harmless_through_attempt)


class HeldSignal(Record):
    """A signal that the instance keeps until it waits for it."""

    number: int
    name: str
    payload: ValueIndex
    sent: float
    expires: float
    path_length: int
    """The length of the path when it arrived, which tells during which visit that was."""
    gone: bool = False
    """It has been taken, or has become a dead letter."""


class Entry(Record):
    """One line of the history."""

    at: float
    kind: EntryKind
    state: str
    name: str | None = None
    call: int = NO_CALL
    attempt: int = 0
    reason: str | None = None
    details: Any = None
    by: str | None = None
    final: bool = False
    """A rejection that cleared the call's doubt."""


class Patch(Record):
    """A value that is stored as its differences from another. See `patches`."""

    base: ValueIndex
    pieces: list[str | tuple[int, int]]
    """Each is new text, or the start and the end of a stretch of the base."""


class Excerpt(Record):
    """Some visits, with their calls and the values that both refer to."""

    visits: list[Visit]
    calls: list[CallRecord]
    values: dict[ValueIndex, str | Patch]


class Restatement(Record):
    """All of an instance that still matters, or an abridgement of that. See `forgetting`."""

    excerpt: Excerpt
    signals: list[HeldSignal]
    terms: list[Terms]
    first_data: dict[str, ValueIndex]
    path_length: int
    value_count: int
    last_call: int
    last_signal: int


class Page(Record):
    """What one commit adds to an instance's journal. A later record replaces an earlier one."""

    history: list[Entry]
    calls: list[CallRecord]
    visits: list[Visit]
    values: list[str | Patch] = []
    signals: list[HeldSignal] = []
    terms: list[Terms] = []
    """Those under which the instance has made a call for the first time."""
    retired_terms: list[Terms] = []
    """Those that an edit has changed, and on which the instance had ceased to depend."""
    restatement: Restatement | None = None
    """It stands for this page and all before it, apart from their history."""
    abridgement: Restatement | None = None
    """The same without a loop's earlier turns. Only a runner that goes forward may use it."""
