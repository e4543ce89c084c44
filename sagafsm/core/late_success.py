"""What happens when a step lands after the saga has given it up.

A timeout does not stop a handler. The saga may have sent the step's compensation, which found
nothing to undo, and may even have ended. Then the step's success arrives, and its effect stands
with nothing left to undo it. `answers.succeed` notices that, and comes here.
"""

from sagafsm.core.causes import StoredCause
from sagafsm.core.decision import Decision
from sagafsm.core.keys import call_key
from sagafsm.core.records import CallRecord

LATE_PIVOT = "late_pivot"


def is_written_off(decision: Decision, step: CallRecord) -> bool:
    """Whether news of this step comes too late for the ordinary unwinding of its visit."""
    visit = decision.machine.path[step.visit]
    if visit.compensations_queued:
        return True
    # A stuck instance puts off its compensations, but none could take a failed pivot back.
    return visit.failure is not None and decision.transition_of(step).pivot


def undo(decision: Decision, step: CallRecord) -> None:
    """Send the step's compensation, again if need be. This works in any phase but `abandoned`."""
    machine, transition = decision.machine, decision.transition_of(step)
    if decision.head.phase == "abandoned":
        return
    if transition.pivot:
        # A pivot has no compensation, so only a person can deal with its effect.
        did = "may have succeeded" if step.doubt else "succeeded"
        details = f"call {call_key(machine.uid, step.number)} {did} after it was given up"
        decision.head.fault = StoredCause(transition.name, LATE_PIVOT, details)
    elif compensation := machine.compensation_of(step):
        compensation.stale_through_attempt = compensation.attempt
        compensation.attempts_charged = 0
        if compensation.state == "backoff":  # Its participant may have asked for this pause.
            machine.call_changed(compensation)
        else:
            machine.set_state(compensation, "queued")
    elif transition.can_be_undone:
        machine.add_compensation(step, decision.definition.terms_of[step.transition])
