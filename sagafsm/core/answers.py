"""Whether the outcome of an attempt counts, and what a success does.

Outcomes arrive late, twice and out of order. `failures` takes over once a failure is known to
count, and `late_success` once a step turns out to have landed after it was given up.
"""

from msgspec.structs import replace

from sagafsm.core import OPEN, addressing, failures, forgetting, late_success, references
from sagafsm.core.decision import Decision
from sagafsm.core.events import Answer
from sagafsm.core.records import BY_AN_OPERATOR, CallRecord
from sagafsm.messages import Outcome


def receive(decision: Decision, answer: Answer) -> None:
    if answer.by:
        _receive_from_a_person(decision, answer)
        return
    if decision.machine.is_abridged:
        forgetting.require_the_past(decision.machine, answer)
    if decision.head.checkpoint and forgetting.is_old_news(decision, answer):
        if answer.outcome.kind == "pending" and answer.outcome.reference:
            references.keep_for_forgotten(decision, answer.call, answer.outcome.reference)
        decision.remark = "The call was settled before a checkpoint, so nothing changed."
        return
    if isinstance(answer.call, int):
        call = decision.machine.calls[answer.call]
    else:
        call = addressing.call_to_answer(decision, answer.call, answer.attempt)
    outcome, is_reply = answer.outcome, answer.attempt is None
    attempt = call.attempt if answer.attempt is None else answer.attempt
    if outcome.final and is_reply and attempt > 1:
        # A final rejection promises that no attempt had an effect. A reply may be older than the
        # latest attempt, so it cannot promise that.
        outcome = replace(outcome, final=False)

    reference = outcome.reference
    if reference and outcome.kind == "pending":
        references.keep(decision, call, attempt, reference)
    elif reference and outcome.kind == "succeeded":
        succeed(decision, call, references.attempt_of(call, reference), outcome)
        return
    elif reference and references.is_outdated(call, reference):
        decision.remark = "The call has ceased to wait for this reference, so nothing changed."
        return

    if outcome.kind == "succeeded":
        if is_reply and _may_be_for_a_stale_attempt(call):
            decision.remark = "It may be for an attempt before the step landed, so nothing changed."
        else:
            succeed(decision, call, attempt, outcome)
    elif _is_latest(call, attempt) and _is_awaited(call, outcome, is_reply=is_reply):
        if outcome.kind == "pending":
            _wait_for_reply(decision, call, answer.elapsed)
        else:
            failures.fail(decision, call, outcome)
    elif _casts_new_doubt(call, attempt, outcome):
        _add_doubt(decision, call, attempt, outcome)
    else:
        decision.remark = "The attempt was over, so nothing changed."


def _receive_from_a_person(decision: Decision, answer: Answer) -> None:
    """The first line that the reply adds to the history gets the person's name."""
    history = decision.machine.unsaved_history
    first = len(history)
    receive(decision, replace(answer, by=None))
    if len(history) > first:
        history[first].by = answer.by


def _may_be_for_a_stale_attempt(call: CallRecord) -> bool:
    """Whether a reply to a repeated compensation could be the answer to the first one.

    Counting that would leave the late step standing. Not counting a fresh one costs only a retry.
    """
    return call.stale_through_attempt > 0 and call.state != "pending"


def _is_latest(call: CallRecord, attempt: int) -> bool:
    return attempt == call.attempt and attempt > call.stale_through_attempt


def _is_awaited(call: CallRecord, outcome: Outcome, *, is_reply: bool) -> bool:
    """Whether an outcome of the call's latest attempt, other than a success, still counts."""
    if call.state in ("sent", "pending"):
        return True
    # The attempt is over, but a reply and a final rejection are about the whole call.
    was_rejected = call.last_rejected >= call.attempt
    if call.state in OPEN:
        # Once an operator has asked for a retry, a copy of the old rejection must not stop it.
        return is_reply or (outcome.final and not was_rejected)
    if call.state != "blocked":
        return False
    if outcome.final:
        return call.harmless_through_attempt < call.attempt
    return is_reply and outcome.kind == "rejected" and not was_rejected


def _wait_for_reply(decision: Decision, call: CallRecord, elapsed: float) -> None:
    """The handler returned PENDING. Its reply is due within what is left of the same timeout."""
    if call.state == "sent":
        due = decision.time + decision.spec_of(call).timeout - elapsed
        decision.machine.set_state(call, "pending", due)
        decision.record_call("pending", call, call.attempt)


def _casts_new_doubt(call: CallRecord, attempt: int, outcome: Outcome) -> bool:
    """Whether a step that seemed harmless was delivered again, and may have landed this time."""
    is_redelivery_in_doubt = outcome.kind == "doubt" and outcome.uncertain
    seemed_harmless = call.is_step and not call.may_have_had_effect
    return is_redelivery_in_doubt and seemed_harmless and attempt > call.harmless_through_attempt


def _add_doubt(decision: Decision, step: CallRecord, attempt: int, outcome: Outcome) -> None:
    step.doubt = True
    decision.machine.call_changed(step)
    reason = outcome.reason or "doubt"
    decision.record_call("doubt", step, attempt, reason=reason, details=outcome.details)
    if late_success.is_written_off(decision, step):
        late_success.undo(decision, step)


def succeed(decision: Decision, call: CallRecord, attempt: int, outcome: Outcome) -> None:
    """Count a success, from whichever attempt it comes, but only once."""
    machine = decision.machine
    if _adds_nothing(call, attempt):
        decision.remark = "The call had succeeded already, so nothing changed."
        return
    is_step = call.is_step
    is_late = is_step and late_success.is_written_off(decision, call)
    was_done, was_blocked = call.state == "done", call.state == "blocked"
    call.successes += (attempt,)
    if is_step and (is_late or not was_done):
        set_result(decision, call, outcome)
    call.doubt = False
    decision.note_settled(call)
    machine.set_state(call, "done")
    came_late = (is_late or was_done) and attempt != BY_AN_OPERATOR
    decision.record_call("late_success" if came_late else "succeeded", call, attempt)
    if is_late:
        late_success.undo(decision, call)
    elif was_blocked and is_step and not (machine.blocked or failures.is_halted(decision, call)):
        decision.head.cause = None  # The step that the saga was stuck on has succeeded after all.


def _adds_nothing(call: CallRecord, attempt: int) -> bool:
    """Whether a success is a duplicate, or comes from a compensation that no longer counts."""
    if attempt in call.successes:
        return True
    return call.is_compensation and (call.state == "done" or attempt <= call.stale_through_attempt)


def set_result(decision: Decision, step: CallRecord, outcome: Outcome) -> None:
    step.result = None if outcome.result is None else decision.machine.keep(outcome.result)
    # A success has a reason only if its result could not be sent.
    step.lost_result = str(outcome.details) if outcome.reason else None
    decision.machine.call_changed(step)
