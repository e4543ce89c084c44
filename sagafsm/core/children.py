"""A sub-saga is a call whose participant is another instance. This is what the two send each other.

`reports` has what the parent makes of a child's news, and `cancelling.recall` the child's side of
being undone.
"""

from sagafsm.core import keys
from sagafsm.core.decision import Decision, SendRequest, Spawn
from sagafsm.core.events import ChildReport, Recall, Request
from sagafsm.core.machine import Machine
from sagafsm.core.records import CallRecord, Head, Lock, Parent, PivotRequest
from sagafsm.definition import Transition

CHILD_STUCK = "child_stuck"
CHILD_ABANDONED = "child_abandoned"


def start_or_recall(decision: Decision, call: CallRecord) -> None:
    """Send a sub-saga's call. Its step creates the child, and its compensation unwinds it."""
    call.attempt += 1
    decision.machine.set_state(call, "pending")
    decision.record_call("sent", call, call.attempt)
    if call.is_step:
        _start(decision, call)
    else:
        recall(decision, decision.machine.step_of(call))


def _start(decision: Decision, step: CallRecord) -> None:
    machine, head, transition = decision.machine, decision.head, decision.transition_of(step)
    assert transition.child is not None
    assert step.payload is not None
    step.first_sent = decision.now
    is_alone = not transition.each and machine.path[step.visit].transition == transition.name
    parent = Parent(
        id=machine.id,
        call=step.number,
        attempt=step.attempt,
        past_pivot=transition.pivot or is_past_a_pivot(head),
        deadline=head.deadline if _inherits_the_deadline(transition) else None,
        may_recall=not (is_alone and (transition.pivot or head.pivoted)),
    )
    asks = will_ask(head, transition)
    step.pivot_request = PivotRequest() if asks else None
    child = Machine(
        id=id_of(machine, step),
        uid=keys.child_uid(machine.uid, step.number, step.attempt),
        created=decision.now,
        head=Head(
            transition.child.initial,
            parent=parent,
            traceparent=head.traceparent,
            tracestate=head.tracestate,
            pivot_request=PivotRequest() if asks else None,
            lock=head.lock and Lock(head.lock.keys, "free"),
        ),
        input=machine.values[step.payload],
    )
    decision.effects.append(Spawn(transition.child, child))


def will_ask(head: Head, transition: Transition) -> bool:
    """Whether the transition is a pivot whose child a cancel can reach. See `pivots`."""
    if transition.child is None or not (transition.pivot and transition.undo) or head.pivoted:
        return False
    return head.parent is None or head.pivot_request is not None


def recall(decision: Decision, step: CallRecord) -> None:
    """Ask the step's child to unwind."""
    cause = decision.machine.path[step.visit].failure or decision.head.cause
    tell(decision, step, Recall(cause))


def tell(decision: Decision, step: CallRecord, request: Request) -> None:
    decision.effects.append(SendRequest(id_of(decision.machine, step), request, decision.now))


def report_to_parent(decision: Decision) -> None:
    """Tell the parent, if there is one, this instance's status."""
    head = decision.head
    if parent := head.parent:
        has_completed = head.status == "completed"
        data = decision.machine.data if has_completed else None
        count = head.pivot_request.count if head.pivot_request else 0
        report = ChildReport(parent.call, parent.attempt, head.status, data, head.cause, count)
        happened = head.entered if has_completed or head.status == "compensated" else decision.time
        decision.effects.append(SendRequest(parent.id, report, happened))


def id_of(machine: Machine, call: CallRecord) -> str:
    """The id of the child that a call starts or undoes."""
    step = machine.step_of(call)
    return keys.child_id(machine.id, step.transition, step.number, step.attempt)


def is_past_a_pivot(head: Head) -> bool:
    """Whether the pivot is behind this instance, or behind one of its ancestors."""
    return head.pivoted or (head.parent is not None and head.parent.past_pivot)


def was_abandoned(call: CallRecord) -> bool:
    """Whether the call is blocked on a child that an operator has ended. No retry can mend that."""
    is_blocked_in_doubt = call.state == "blocked" and call.doubt
    return (
        is_blocked_in_doubt and call.failure is not None and call.failure.reason == CHILD_ABANDONED
    )


def all_have_the_deadline(decision: Decision) -> bool:
    """Whether the instance waits only for running children, each of which has its deadline."""
    machine = decision.machine
    if machine.is_stuck or not machine.open_steps:
        return False
    parts = decision.definition.named[machine.current_visit.transition].parts
    groups = [(part.name, False) for part in parts if _inherits_the_deadline(part)]
    running = sum(machine.begun_counts.get(group, 0) for group in groups)
    # Release 0.1.0 gave children no deadline, and their calls no `first_sent`.
    oldest = next(iter(machine.open_steps.values()))
    return running == len(machine.open_steps) and oldest.first_sent is not None


def _inherits_the_deadline(transition: Transition) -> bool:
    """A deadline waits for the pivot, so it must not stop a child that is one."""
    return transition.child is not None and not transition.pivot
