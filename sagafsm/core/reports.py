"""What a child's change of status means for its parent's call."""

from sagafsm.core import answers, children, failures, forgetting, pivots
from sagafsm.core.causes import StoredCause
from sagafsm.core.children import CHILD_ABANDONED, CHILD_STUCK
from sagafsm.core.decision import Decision
from sagafsm.core.events import ChildReport
from sagafsm.messages import Outcome


def receive(decision: Decision, report: ChildReport) -> None:
    machine, checkpoint = decision.machine, decision.head.checkpoint
    if checkpoint and report.call <= checkpoint.last_call:
        return  # The child's work is final. If a late step makes it stuck, it is stuck alone.
    forgetting.require_the_past(machine, report)
    step = machine.calls[report.call]
    was_replaced = report.attempt != step.attempt
    if was_replaced:
        return
    pivots.hear(decision, step, report.pivot_request)
    if decision.head.phase == "abandoned":
        return
    child_id, is_stuck = children.id_of(machine, step), report.status == "stuck"
    why = StoredCause(step.transition, CHILD_STUCK, child_id) if is_stuck else None
    machine.set_child_stuck(step, why)

    call = machine.compensation_of(step) or step
    if call.state != "pending":
        return
    if report.status == "abandoned":
        # Nobody knows what the child left behind, and only a person can say.
        call.doubt, call.failure = True, StoredCause(step.transition, CHILD_ABANDONED, child_id)
        machine.set_state(call, "blocked")
    elif report.status == "completed" and call.is_step:
        answers.succeed(decision, call, call.attempt, Outcome("succeeded", report.data))
    elif report.status == "compensated" and call.is_step:
        # The child has undone itself, so for the parent it is a step that said no.
        cause = report.cause or StoredCause(None, "compensated")
        rejection = Outcome("rejected", reason=cause.reason, details=cause.details)
        failures.fail(decision, call, rejection, is_private=cause.is_private)
    elif report.status == "compensated":
        answers.succeed(decision, call, call.attempt, Outcome("succeeded"))
