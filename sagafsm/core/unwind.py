"""The way back: one visit at a time, last first."""

from sagafsm.core.causes import StoredCause
from sagafsm.core.keys import call_key
from sagafsm.core.records import CallRecord, Visit
from sagafsm.core.turn import Turn
from sagafsm.definition import Transition


def begin(turn: Turn) -> None:
    turn.head.phase, turn.head.timer, turn.head.deadline = "unwinding", None, None
    cause = turn.head.cause
    turn.record("unwinding", cause.step if cause else None, cause.reason if cause else None)


def step_back(turn: Turn) -> bool:
    """Undo the last standing visit, or end. False if there is something to wait for."""
    machine, head = turn.machine, turn.head
    if machine.open_undos:
        return False
    if not head.standing:
        head.phase, head.state = "compensated", head.abort or head.state
        head.entered = turn.time
        turn.record("compensated")
        return False
    visit = machine.top
    if not clean_up(turn, visit):
        return False
    head.standing -= 1
    if head.busy:
        head.busy = False
    else:
        head.state = visit.source
        turn.record("moved_back", visit.transition)
    return True


def clean_up(turn: Turn, visit: Visit) -> bool:
    """Compensate all that may have happened in a visit. True once that is done."""
    machine = turn.machine
    if not visit.cleaned:
        visit.cleaned = True
        machine.touch_visit(visit)
        for call in reversed(machine.calls_of(visit)):
            if (call.state == "done" or call.doubt) and _can_undo(turn.transition(call)):
                machine.add_call(CallRecord(-call.number, call.transition, call.visit, None))
    return not machine.open_undos


def repair(turn: Turn, call: CallRecord) -> None:
    """A step did or may have landed after its clean-up, so its compensation goes out (again)."""
    machine, transition = turn.machine, turn.transition(call)
    if transition.pivot:
        did = "may have succeeded" if call.doubt else "succeeded"
        details = f"call {call_key(machine.uid, call.number)} {did} after it was given up"
        turn.head.fault = StoredCause(transition.name, "late_pivot", details)
    elif undo := machine.calls.get(-call.number):
        undo.floor, undo.used = undo.attempt, 0
        machine.set_state(undo, "queued")
    elif _can_undo(transition):
        machine.add_call(CallRecord(-call.number, call.transition, call.visit, None))


def _can_undo(transition: Transition) -> bool:
    return transition.undo and bool(transition.compensation or transition.child)
