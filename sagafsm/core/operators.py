"""What an operator can do about a stuck instance: retry, resolve and abandon."""

from sagafsm.core import addressing, answers, children, failures, results
from sagafsm.core.decision import Decision, Refusal
from sagafsm.core.events import Abandon, Resolve, TryAgain
from sagafsm.core.machine import Machine
from sagafsm.core.records import BY_AN_OPERATOR, CallRecord
from sagafsm.definition import Definition
from sagafsm.errors import BadData
from sagafsm.messages import Outcome


def try_again(decision: Decision, request: TryAgain) -> None:
    machine, head = decision.machine, decision.head
    if refusal := why_not_retry(machine):
        raise Refusal(refusal)
    decision.record("retry", by=request.by)
    head.fault = None
    for call in _retriable_calls(machine):
        call.attempts_charged = 0
        machine.set_state(call, "queued")
        if call.is_step:
            head.cause = None
    _pass_to_stuck_children(decision, request)


def why_not_retry(machine: Machine) -> str | None:
    """Why a retry would be refused now, or None if it would be accepted."""
    if not machine.is_stuck:
        return _not_stuck(machine)
    if not (machine.head.fault or machine.stuck_children or _retriable_calls(machine)):
        return "its child was abandoned; resolve the call, or abandon this instance too"
    return None


def _retriable_calls(machine: Machine) -> list[CallRecord]:
    blocked = machine.blocked.values()
    return [call for call in blocked if not children.was_abandoned(call)]


def resolve(decision: Decision, request: Resolve) -> None:
    """Take an operator's word that a call has succeeded, or has had no effect."""
    machine = decision.machine
    if not machine.is_stuck:
        raise Refusal(_not_stuck(machine))
    call = _call_to_resolve(decision, request)
    if request.succeeded:
        _require_fitting_result(decision, call, request.result)
    verdict = "succeeded" if request.succeeded else "no_effect"
    decision.record_call(
        "resolve", call, call.attempt, reason=verdict, details=request.note, by=request.by
    )
    success = Outcome("succeeded", request.result)
    if call.state == "done":
        _replace_result(decision, call, success)
    elif not request.succeeded:
        _had_no_effect(decision, call)
    elif call.is_step:
        if request.result is not None and (compensation := machine.compensation_of(call)):
            compensation.payload = None  # It was made without the result, so it is made again.
        answers.succeed(decision, call, BY_AN_OPERATOR, success)
    else:
        machine.set_state(call, "done")


def resolvable_calls(machine: Machine, *, succeeded: bool) -> list[CallRecord]:
    """The calls of which an operator can say that they succeeded, or that they had no effect."""
    blocked = list(machine.blocked.values())
    steps = _steps_with_bad_results(machine) if succeeded else []
    steps += unknown_steps(machine)
    return list({call.number: call for call in (*blocked, *steps)}.values())


def unknown_steps(machine: Machine) -> list[CallRecord]:
    """The steps in doubt whose compensations are blocked, perhaps for want of their outcome."""
    steps = [machine.step_of(call) for call in machine.blocked.values() if call.is_compensation]
    return [step for step in steps if step.state == "failed" and step.doubt]


def _steps_with_bad_results(machine: Machine) -> list[CallRecord]:
    """The steps whose results may be what the instance is stuck on. They can get better ones."""
    steps = [
        machine.step_of(call)
        for call in machine.blocked.values()
        if call.is_compensation and call.failure and call.failure.reason == results.BAD_RESULT
    ]
    fault = machine.head.fault
    if fault and fault.reason == results.BAD_RESULT:
        current = machine.steps_of(machine.current_visit)
        steps += [step for step in current if step.transition == fault.step]
    return steps


def _call_to_resolve(decision: Decision, request: Resolve) -> CallRecord:
    machine = decision.machine
    candidates = resolvable_calls(machine, succeeded=request.succeeded)
    numbers = {call.number for call in candidates}
    matches = addressing.matching(decision, request.call, candidates)
    found = [call for call in matches if call.number in numbers]
    if len(found) > 1:
        keys = addressing.listed_keys(machine, found)
        raise Refusal(f"'{request.call}' has {len(found)} calls; name one by its key: {keys}")
    if not found:
        keys = addressing.listed_keys(machine, candidates)
        hint = f"it is stuck on {keys}" if keys else "no call is to blame; see what `show` advises"
        raise Refusal(f"it is not stuck on '{request.call}'; {hint}")
    return found[0]


def takes_a_result(definition: Definition, call: CallRecord) -> bool:
    """Whether the saga would keep a result for this call, if it were resolved as succeeded."""
    # A step in the state `failed` is about to be undone, so its result does not enter the data.
    keeps_results = definition.named[call.transition].into is not None
    return call.is_step and keeps_results and call.state != "failed"


def _require_fitting_result(decision: Decision, call: CallRecord, result: str | None) -> None:
    transition = decision.transition_of(call)
    is_given = result is not None and call.is_step and transition.into is not None
    if is_given or takes_a_result(decision.definition, call):
        try:
            results.with_values(decision, decision.machine.data, transition, [result or "null"])
        except BadData as error:
            raise Refusal(f"the result does not fit '{transition.into}': {error}") from None


def _replace_result(decision: Decision, step: CallRecord, success: Outcome) -> None:
    """Give a step that succeeded a better result, and free all that the old one held up."""
    machine, head = decision.machine, decision.head
    answers.set_result(decision, step, success)
    if head.fault and head.fault.reason == results.BAD_RESULT:
        head.fault = None
    own = machine.compensation_of(step)
    for call in list(machine.blocked.values()):
        # The compensations of an `each` may share a payload, which any one result can spoil.
        is_sibling = (call.visit, call.transition) == (step.visit, step.transition)
        if call is own or (is_sibling and call.payload is None):
            machine.set_state(call, "queued")


def _had_no_effect(decision: Decision, call: CallRecord) -> None:
    machine = decision.machine
    call.doubt = False
    if call.state == "failed" and (compensation := machine.compensation_of(call)):
        machine.call_changed(call)
        machine.set_state(compensation, "failed")  # There is nothing for it to undo.
        return
    failures.give_up(decision, call)
    if call.state == "blocked":
        decision.remark = "The call still has to succeed, so the instance stays stuck: retry it."


def abandon(decision: Decision, request: Abandon) -> None:
    """End a stuck instance as it stands. Nothing more is sent for it."""
    machine, head = decision.machine, decision.head
    if not machine.is_stuck:
        raise Refusal(_not_stuck(machine))
    _pass_to_stuck_children(decision, request)
    for call in machine.unsettled_calls():
        call.doubt = call.doubt or call.state in ("sent", "pending")
        machine.set_state(call, "failed")
    head.cause = head.cause or head.stuck
    head.phase, head.fault, head.timer, head.deadline = "abandoned", None, None, None
    decision.record("abandoned", details=request.note, by=request.by)


def _pass_to_stuck_children(decision: Decision, request: TryAgain | Abandon) -> None:
    """Give the children the same request. One that is still stuck afterwards reports so again."""
    for step in list(decision.machine.stuck_children.values()):
        children.tell(decision, step, request)
        decision.machine.set_child_stuck(step, None)


def _not_stuck(machine: Machine) -> str:
    return f"it is {machine.head.status}, not stuck"
