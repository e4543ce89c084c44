"""An instance's status, which sums up its phase and its troubles for a reader."""

from sagafsm.core import children
from sagafsm.core.causes import StoredCause
from sagafsm.core.decision import Decision
from sagafsm.core.late_success import LATE_PIVOT
from sagafsm.core.machine import Machine
from sagafsm.core.records import EntryKind, Phase, Status

_STATUS_OF_PHASE: dict[Phase, Status] = {
    "new": "running",
    "forward": "running",
    "unwinding": "compensating",
    "completed": "completed",
    "compensated": "compensated",
    "abandoned": "abandoned",
}
_PHASE_BEGUN_BY: dict[EntryKind, Phase] = {
    "started": "forward",
    "unwinding": "unwinding",
    "completed": "completed",
    "compensated": "compensated",
    "abandoned": "abandoned",
}


def update(decision: Decision, *, was_retried: bool) -> None:
    """Work out the status at the end of a decision. A change goes to the history and the parent."""
    machine, head = decision.machine, decision.head
    old_blocker = head.stuck
    blocker = head.stuck = _blocker(machine) if machine.is_stuck else None
    status = "stuck" if blocker else _moving_status(head.phase, head.cancelled)
    # To be stuck on something else, or again after a retry, is news too.
    is_stuck_anew = blocker is not None and (was_retried or blocker != old_blocker)
    if status == head.status and not is_stuck_anew:
        return
    if blocker:
        decision.record("stuck", blocker.step, reason=blocker.reason, details=blocker.details)
    elif head.status == "stuck" and status in ("running", "compensating"):
        decision.record("resumed")
    head.status = status
    children.report_to_parent(decision)


def _moving_status(phase: Phase, is_cancelled: bool) -> Status:
    if is_cancelled and phase == "forward":
        return "compensating"  # It only waits for its last calls to settle.
    return _STATUS_OF_PHASE[phase]


def _blocker(machine: Machine) -> StoredCause | None:
    """Why the instance is stuck. If there are several reasons, this is the one to see first."""
    fault = machine.head.fault
    if fault and fault.reason == LATE_PIVOT:
        return fault  # Any retry dismisses it for good, so nothing may hide it.
    if call := next(iter(machine.blocked.values()), None):
        return call.failure
    if fault:
        return fault
    step = next(iter(machine.stuck_children.values()), None)
    return step.child_stuck if step else None


class HistoryReader:
    """Follows a history line by line, for a reader that has no machine, such as a diagram."""

    def __init__(self) -> None:
        self.phase: Phase = "new"
        self.keys_in_doubt: set[str] = set()
        """The calls with an attempt whose outcome nobody heard, unless something has cleared that.

        A rejection that leaves doubt is not among them, because the history shows it as a failure.
        """
        self._is_cancelled = False
        self._is_stuck = False

    def read(self, kind: EntryKind, key: str | None = None, *, final: bool = False) -> None:
        if kind in _PHASE_BEGUN_BY:
            self.phase = _PHASE_BEGUN_BY[kind]
        if kind in _PHASE_BEGUN_BY or kind in ("stuck", "resumed"):
            self._is_stuck = kind == "stuck"
        self._is_cancelled |= kind == "cancel"
        if key and kind == "doubt":
            self.keys_in_doubt.add(key)
        elif key and (final or kind in ("succeeded", "late_success")):
            self.keys_in_doubt.discard(key)

    @property
    def status(self) -> Status:
        return "stuck" if self._is_stuck else _moving_status(self.phase, self._is_cancelled)
