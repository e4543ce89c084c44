"""A checkpoint makes all that came before it final, so that unwinding stops there.

Two things outlast it. A step that was given up before it can still land, and must then be undone.
And the steps in a loop write the same fields in every turn, so `Machine.first_data` is kept.
`forgetting` has how an instance stays small however many turns lie behind it.
"""

from sagafsm.core.decision import Decision
from sagafsm.core.machine import Machine
from sagafsm.core.records import Checkpoint, Head
from sagafsm.definition import Transition

REASON = "checkpoint"
"""In the history, the reason of the `moved` that passed one."""


def take(decision: Decision, transition: Transition) -> None:
    """The instance is about to move along this transition, which is a checkpoint."""
    machine, head = decision.machine, decision.head
    checkpoint = Checkpoint(transition.name, machine.path_length, machine.last_call)
    if earlier := head.checkpoint:
        checkpoint.given_up, checkpoint.may_land_late = earlier.given_up, earlier.may_land_late
    _note_given_up_steps(machine, checkpoint)
    checkpoint.earlier_origins = list(head.first_entered or ())
    head.checkpoint, head.pivoted = checkpoint, False
    # To restate many held signals in every turn would cost more than forgetting saves.
    machine.is_due_to_forget |= len(machine.path) >= len(machine.held_signals)


def _note_given_up_steps(machine: Machine, checkpoint: Checkpoint) -> None:
    for visit in machine.visits_between(machine.head.final_visits, machine.path_length):
        for step in machine.steps_of(visit) if visit.failure else ():
            if step.attempt:
                checkpoint.given_up[step.transition] = step.number
            if step.has_unheard_attempts and step.transition not in checkpoint.may_land_late:
                checkpoint.may_land_late.append(step.transition)


def resume_deadline(decision: Decision) -> None:
    """The instance can be cancelled again, so a deadline that its pivot has suspended holds."""
    head = decision.head
    if head.suspended_deadline is None or not decision.definition.exits[head.state]:
        return
    head.deadline, head.suspended_deadline = head.suspended_deadline, None
    if head.deadline <= decision.time and not head.deadline_judged:
        head.deadline_judged = True
        decision.record("deadline")


def restarts_timers(head: Head, state: str) -> bool:
    """Whether the timers `since` this state count anew, as the instance enters it.

    They do at its first entry after a checkpoint, so that each turn of a loop has its own limit.
    """
    if head.checkpoint is None or state not in head.checkpoint.earlier_origins:
        return False
    head.checkpoint.earlier_origins.remove(state)
    return True
