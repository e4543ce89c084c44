"""The three ways to stop an instance from outside: a cancel, its deadline, and its parent.

The pivot is what makes this hard. From its first attempt until it definitely fails, the pivot may
yet succeed, so nobody knows whether the saga can still be undone. A cancel is then refused, and a
deadline waits for the outcome. So that a cancel which is already in the store can win that race, a
runner that is not busy reads its requests once more before it sends a pivot.

If the pivot is a child, a cancel reaches it until its own pivot is under way. `pivots` has how.
"""

from collections.abc import Callable

from sagafsm.core import children, failures, pivots, unwind
from sagafsm.core.causes import StoredCause
from sagafsm.core.decision import Decision, Refusal
from sagafsm.core.events import Cancel, Recall
from sagafsm.core.late_success import LATE_PIVOT
from sagafsm.core.machine import Machine
from sagafsm.core.records import CallRecord
from sagafsm.definition import Definition

NEEDS_A_COORDINATOR = "cancel needs a coordinator; with choreography, give the saga a deadline="


def cancel(decision: Decision, request: Cancel) -> None:
    if refusal := why_not_cancel(decision.definition, decision.machine, decision.is_unsent):
        raise Refusal(refusal)
    decision.record("cancel", details=request.reason, by=request.by)
    _stop(decision, StoredCause(None, "cancelled", request.reason), lifts_fault=True)


def why_not_cancel(
    definition: Definition,
    machine: Machine,
    is_unsent: Callable[[int], bool] = lambda number: False,
) -> str | None:
    """Why a cancel would be refused now, or None if it would be accepted."""
    head = machine.head
    if head.is_among_peers:
        return NEEDS_A_COORDINATOR
    if head.parent:
        return f"it is a child; cancel its parent, '{head.parent.id}'"
    if head.phase not in ("new", "forward", "unwinding"):
        return f"it is {head.phase}"
    if head.pivoted:
        return "it has passed its pivot"
    child = pivots.child_that_asks(definition, machine)
    if child and child.pivot_request and (child.state != "done" or head.cancelled):
        is_too_late = pivots.is_allowed(child.pivot_request)
    else:
        is_too_late = _pivot_is_under_way(definition, machine, is_unsent)
    if is_too_late:
        state = "in doubt" if machine.blocked else "under way"
        return f"its pivot '{machine.current_visit.transition}' is {state}"
    return None


def apply_deadline(decision: Decision) -> None:
    """Stop the instance, whose deadline is due. During the pivot, this is asked again later."""
    if not decision.head.deadline_judged:
        decision.head.deadline_judged = True
        decision.record("deadline")
    if not _pivot_is_under_way(decision.definition, decision.machine, decision.is_unsent):
        _stop(decision, StoredCause(None, "deadline"), lifts_fault=False)


def recall(decision: Decision, request: Recall) -> None:
    """The parent unwinds, so this child does too, even if it has completed."""
    head = decision.head
    cause = request.cause or StoredCause(None, "cancelled")
    if head.phase in ("compensated", "abandoned"):
        children.report_to_parent(decision)  # The parent waits for an answer.
    elif head.phase == "completed":
        decision.record("cancel", by="parent")
        head.cause = cause
        unwind.begin(decision)
    elif head.phase == "forward" and not head.cancelled:
        decision.record("cancel", by="parent")
        _stop(decision, cause, lifts_fault=True)


def _pivot_is_under_way(
    definition: Definition, machine: Machine, is_unsent: Callable[[int], bool]
) -> bool:
    """Whether an attempt of the pivot has gone out, and the pivot has not definitely failed."""
    if not machine.head.in_transition:
        return False
    visit = machine.current_visit
    if not definition.named[visit.transition].pivot or visit.failure is not None:
        return False
    return any(_has_gone_out(call, is_unsent) for call in machine.steps_of(visit))


def _has_gone_out(call: CallRecord, is_unsent: Callable[[int], bool]) -> bool:
    latest_still_waits = call.state == "sent" and is_unsent(call.number)
    return call.state == "done" or call.attempt > (1 if latest_still_waits else 0)


def _stop(decision: Decision, cause: StoredCause, *, lifts_fault: bool) -> None:
    """Allow no further step. The instance unwinds once the calls that are out have settled.

    A person who cancels a stuck instance has seen its fault, so that is lifted. A deadline has not.
    """
    head, machine = decision.head, decision.machine
    head.deadline = None
    if head.phase != "forward":
        return
    if lifts_fault and head.fault and head.fault.reason != LATE_PIVOT:
        head.fault = None
    if head.cancelled:
        return
    if not _would_unwind_anyway(decision):
        head.cause = cause
    head.cancelled, head.timer = True, None
    is_halted_already = head.in_transition and machine.current_visit.failure is not None
    if not is_halted_already:
        failures.halt(decision)


def _would_unwind_anyway(decision: Decision) -> bool:
    """Whether the current transition has failed with no `otherwise`. That then stays the cause."""
    if not decision.head.in_transition:
        return False
    visit = decision.machine.current_visit
    transition = decision.definition.named[visit.transition]
    return visit.failure is not None and transition.fallback(visit.failure.reason) is None
