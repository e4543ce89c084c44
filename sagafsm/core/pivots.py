"""Who wins the race between a parent's cancel and the pivot of a child that is the parent's pivot.

The two are separate instances, which hear of each other only after a delay. So one of them has to
decide, and that is the parent. The child asks before it sends or takes its own pivot. The parent
allows that unless it has been cancelled, and from then on refuses a cancel. If the child's pivot
fails, the child takes its request back. A child whose own pivot is a child passes the request up.

The child of an abandoned instance runs on, so it still gets an answer. An abandoned root allows the
pivot. An abandoned child passes no request up, so it recalls a child that it cannot allow.

Requests are counted, so that an old permission is never taken for a new one: the count is odd while
the child asks, and even while it does not. A permission is the count that it was given for.
"""

from sagafsm.core import children
from sagafsm.core.decision import Decision, SendRequest
from sagafsm.core.events import MayPivot
from sagafsm.core.machine import Machine
from sagafsm.core.records import CallRecord, Head, PivotRequest
from sagafsm.definition import Definition, Transition


def _is_asking(request: PivotRequest | None) -> bool:
    return request is not None and request.count % 2 == 1


def is_allowed(request: PivotRequest) -> bool:
    return _is_asking(request) and request.allowed == request.count


def must_ask(head: Head, transition: Transition) -> bool:
    """Whether this instance may not pass the transition without its parent's permission."""
    return transition.pivot and head.pivot_request is not None and not head.pivoted


def must_wait(head: Head, transition: Transition) -> bool:
    """Whether it still lacks that permission."""
    request = head.pivot_request
    return request is not None and must_ask(head, transition) and not is_allowed(request)


def child_that_asks(definition: Definition, machine: Machine) -> CallRecord | None:
    """The call of the child that is the pivot under way, if that child asks before its own."""
    if not machine.head.in_transition:
        return None
    visit = machine.current_visit
    if visit.failure is not None or not definition.named[visit.transition].pivot:
        return None
    return next((step for step in machine.steps_of(visit) if step.pivot_request), None)


def hear(decision: Decision, step: CallRecord, count: int) -> None:
    """Note the count that a child's report carries."""
    if step.pivot_request and count > step.pivot_request.count:
        step.pivot_request.count = count
        decision.machine.call_changed(step)


def receive(decision: Decision, permission: MayPivot) -> None:
    if request := decision.head.pivot_request:
        request.allowed = max(request.allowed, permission.count)


def exchange(decision: Decision) -> None:
    """Ask the parent or take that back, and give a child the permission that it asks for."""
    head, own = decision.head, decision.head.pivot_request
    step = child_that_asks(decision.definition, decision.machine)
    if own and head.phase != "abandoned" and _needs_permission(decision, step) != _is_asking(own):
        own.count += 1
        children.report_to_parent(decision)
    request = step.pivot_request if step else None
    if step is None or request is None or not _is_asking(request) or is_allowed(request):
        return
    if head.cancelled:
        return  # The child has been recalled.
    if own is None or is_allowed(own):
        request.allowed = request.count
        decision.machine.call_changed(step)
        # It has the time of the request, so that an outage does not put off the child's timers.
        child_id = children.id_of(decision.machine, step)
        decision.effects.append(SendRequest(child_id, MayPivot(request.count), decision.time))
    elif head.phase == "abandoned":
        head.cancelled = True
        children.recall(decision, step)


def _needs_permission(decision: Decision, child: CallRecord | None) -> bool:
    head, machine = decision.head, decision.machine
    if head.pivoted:
        return True
    if head.cancelled or not head.in_transition:
        return False
    if child:
        return child.state == "done" or _is_asking(child.pivot_request)
    visit = machine.current_visit
    transition = decision.definition.named[visit.transition]
    if visit.failure is not None or not transition.pivot:
        return False
    has_yet_to_start = any(step.state == "queued" for step in machine.steps_of(visit))
    return not (has_yet_to_start and children.will_ask(head, transition))
