"""The way back: one visit at a time, last first."""

from sagafsm.core.decision import Decision
from sagafsm.core.records import Visit


def begin(decision: Decision) -> None:
    head = decision.head
    head.phase, head.timer, head.deadline = "unwinding", None, None
    if head.cause:
        decision.record("unwinding", head.cause.step, reason=head.cause.reason)
    else:
        decision.record("unwinding")


def step_back(decision: Decision) -> bool:
    """Undo the last live visit, or end at the start or a checkpoint. False if it must wait."""
    machine, head = decision.machine, decision.head
    if machine.open_compensations:
        return False
    if head.live_visits == head.final_visits:
        head.phase, head.state = "compensated", head.abort_state or head.state
        head.entered = decision.time
        decision.record("compensated")
        return False
    if machine.is_abridged:
        return False  # It is due at once, and is then loaded with all its turns.
    visit = machine.current_visit
    if not compensate(decision, visit):
        return False
    head.live_visits -= 1
    if head.in_transition:  # The instance never left the visit's source.
        head.in_transition = False
    else:
        head.state = visit.source
        decision.record("moved_back", visit.transition)
    return True


def compensate(decision: Decision, visit: Visit) -> bool:
    """Undo all that may have happened in a visit. True once that is done."""
    machine = decision.machine
    if not visit.compensations_queued:
        visit.compensations_queued = True
        machine.visit_changed(visit)
        for step in reversed(machine.steps_of(visit)):
            if step.may_have_had_effect and decision.transition_of(step).can_be_undone:
                machine.add_compensation(step, decision.definition.terms_of[step.transition])
    return not machine.open_compensations
