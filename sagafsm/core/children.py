"""A child's part in its parent's call: starting it, recalling it, and its reports."""

from sagafsm.core import keys
from sagafsm.core.causes import StoredCause
from sagafsm.core.events import Recall, Report, Request
from sagafsm.core.machine import Machine
from sagafsm.core.records import CallRecord, Head, Parent
from sagafsm.core.turn import Letter, Spawn, Turn
from sagafsm.definition import Transition


def start(turn: Turn, call: CallRecord) -> None:
    """Create the child or, for a compensation, ask it to unwind."""
    machine, transition = turn.machine, turn.transition(call)
    call.attempt += 1
    machine.set_state(call, "pending")
    turn.record_call("sent", call, call.attempt)
    if call.number < 0:
        recall(turn, machine.calls[-call.number])
        return
    assert transition.child is not None
    assert call.payload is not None
    call.first_sent = turn.now
    parent = Parent(
        machine.id,
        call.number,
        call.attempt,
        patient=transition.pivot or is_patient(turn),
        deadline=turn.head.deadline if _inherits_deadline(transition) else None,
    )
    head = Head(
        transition.child.initial,
        parent=parent,
    )
    head.traceparent, head.tracestate = turn.head.traceparent, turn.head.tracestate
    uid = keys.child_uid(machine.uid, call.number, call.attempt)
    child = Machine(id_of(machine, call), uid, turn.now, head, machine.values[call.payload])
    turn.effects.append(Spawn(transition.child, child))


def is_patient(turn: Turn) -> bool:
    """Whether the pivot is behind this instance, or behind an ancestor."""
    return turn.head.pivoted or (turn.head.parent is not None and turn.head.parent.patient)


def all_judge_the_deadline(turn: Turn) -> bool:
    """Whether the instance waits only for running children, each of which has its deadline."""
    machine = turn.machine
    if machine.is_stuck or not machine.open_steps:
        return False
    parts = turn.definition.named[machine.top.transition].parts
    running = sum(
        machine.slots.get((part.name, False), 0) for part in parts if _inherits_deadline(part)
    )
    # Release 0.1.0 gave children no deadline, and their calls no `first_sent`.
    oldest = next(iter(machine.open_steps.values()))
    return running == len(machine.open_steps) and oldest.first_sent is not None


def _inherits_deadline(transition: Transition) -> bool:
    return transition.child is not None and not transition.pivot


def id_of(machine: Machine, call: CallRecord) -> str:
    step = machine.calls[abs(call.number)]
    return keys.child_id(machine.id, step.transition, step.number, step.attempt)


def tell(turn: Turn, call: CallRecord, request: Request) -> None:
    turn.effects.append(Letter(id_of(turn.machine, call), request, turn.now))


def recall(turn: Turn, call: CallRecord) -> None:
    tell(turn, call, Recall(turn.machine.path[call.visit].failure or turn.head.cause))


def mark_stuck(machine: Machine, call: CallRecord, why: StoredCause | None) -> None:
    call.child_stuck = why
    machine.touch_call(call)
    if why:
        machine.stuck_children[call.number] = call
    else:
        machine.stuck_children.pop(call.number, None)


def report(turn: Turn) -> None:
    """Tell the parent, if there is one, this instance's status."""
    head = turn.head
    if parent := head.parent:
        data = turn.machine.data if head.status == "completed" else None
        news = Report(parent.call, parent.attempt, head.status, data, head.cause)
        happened = head.entered if head.status in ("completed", "compensated") else turn.time
        turn.effects.append(Letter(parent.id, news, happened))
