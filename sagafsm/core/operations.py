"""What people and parents ask of an instance: cancel, retry, resolve and abandon."""

from sagafsm.core import children, outcomes, results, unwind
from sagafsm.core.causes import StoredCause
from sagafsm.core.events import Abandon, Cancel, Recall, Resolve, TryAgain
from sagafsm.core.machine import Machine
from sagafsm.core.records import CallRecord
from sagafsm.core.turn import Refusal, Turn
from sagafsm.errors import BadData
from sagafsm.messages import Outcome


def cancel(turn: Turn, request: Cancel) -> None:
    head = turn.head
    if head.parent:
        raise Refusal(f"it is a child; cancel its parent, '{head.parent.id}'")
    if head.phase not in ("forward", "unwinding"):
        raise Refusal(f"it is {head.phase}")
    if head.pivoted:
        raise Refusal("it has passed its pivot")
    if pivot_is_under_way(turn):
        state = "in doubt" if turn.machine.blocked else "under way"
        raise Refusal(f"its pivot '{turn.machine.top.transition}' is {state}")
    turn.record("cancel", details=request.reason, by=request.by)
    _stop(turn, StoredCause(None, "cancelled", request.reason), lifts_fault=True)


def recall(turn: Turn, request: Recall) -> None:
    head = turn.head
    cause = request.cause or StoredCause(None, "cancelled")
    if head.phase in ("compensated", "abandoned"):
        children.report(turn)
    elif head.phase == "completed":
        turn.record("cancel", by="parent")
        head.cause = cause
        unwind.begin(turn)
    elif head.phase == "forward" and not head.cancelled:
        turn.record("cancel", by="parent")
        _stop(turn, cause, lifts_fault=True)


def apply_deadline(turn: Turn) -> None:
    """Called once the deadline is due. During the pivot it waits for the outcome."""
    head = turn.head
    if not head.overdue:
        turn.record("deadline")
    head.overdue = True
    if not pivot_is_under_way(turn):
        _stop(turn, StoredCause(None, "deadline"), lifts_fault=False)


def pivot_is_under_way(turn: Turn) -> bool:
    """Whether an attempt of the pivot has gone out, and the pivot has not failed for good."""
    if not turn.head.busy:
        return False
    visit = turn.machine.top
    if not turn.definition.named[visit.transition].pivot or visit.failure is not None:
        return False
    return any(_has_gone_out(turn, call) for call in turn.machine.calls_of(visit))


def _has_gone_out(turn: Turn, call: CallRecord) -> bool:
    is_waiting = call.state == "sent" and turn.is_unsent(call.number)
    return call.attempt > (1 if is_waiting else 0)


def _stop(turn: Turn, cause: StoredCause, *, lifts_fault: bool) -> None:
    head = turn.head
    head.deadline = None
    if head.phase != "forward":
        return
    if lifts_fault and head.fault and head.fault.reason != "late_pivot":
        head.fault = None
    if head.cancelled:
        return
    failure = turn.machine.top.failure if head.busy else None
    whole = turn.definition.named[turn.machine.top.transition] if failure else None
    # A failure that would have unwound the saga anyway remains the cause.
    if not (failure and whole and whole.fallback(failure.reason) is None):
        head.cause = cause
    head.cancelled, head.timer = True, None
    if not failure:
        outcomes.halt(turn)


def try_again(turn: Turn, request: TryAgain) -> None:
    machine, head = turn.machine, turn.head
    _require_stuck(turn)
    calls = [call for call in machine.blocked.values() if not _lost_its_child(turn, call)]
    if not (calls or head.fault or machine.stuck_children):
        raise Refusal("its child was abandoned; resolve the call, or abandon this instance too")
    turn.record("retry", by=request.by)
    head.fault = None
    for call in calls:
        call.used = 0
        machine.set_state(call, "queued")
        if call.number > 0:
            head.cause = None
    _pass_to_stuck_children(turn, request)


def resolve(turn: Turn, request: Resolve) -> None:
    _require_stuck(turn)
    call = _call_to_resolve(turn, request)
    transition = turn.transition(call)
    outcome = Outcome("succeeded", request.result)
    # A step that has been given up needs no result: its compensation only wants to know.
    needs_result = call.state != "failed" or request.result is not None
    if request.succeeded and call.number > 0 and transition.into and needs_result:
        try:
            results.with_values(turn, turn.machine.data, transition, [request.result or "null"])
        except BadData as error:
            raise Refusal(f"the result does not fit '{transition.into}': {error}") from None
    verdict = "succeeded" if request.succeeded else "no_effect"
    turn.record_call("resolve", call, call.attempt, verdict, request.note, request.by)
    if call.state == "done":
        outcomes.set_result(turn, call, outcome)
        if turn.head.fault and turn.head.fault.reason == "bad_result":
            turn.head.fault = None
        for undo in list(turn.machine.blocked.values()):
            # The compensations of an `each` may share a payload, which any one result can spoil.
            is_sibling = (undo.visit, undo.transition) == (call.visit, call.transition)
            if undo.number == -call.number or (is_sibling and undo.payload is None):
                turn.machine.set_state(undo, "queued")
    elif request.succeeded and call.number > 0:
        if request.result is not None and (own := turn.machine.calls.get(-call.number)):
            own.payload = None  # It was made without the result, so it is made again.
        outcomes.succeed(turn, call, outcomes.BY_AN_OPERATOR, outcome)
    elif request.succeeded:
        turn.machine.set_state(call, "done")
    elif call.state == "failed":
        call.doubt = False
        turn.machine.touch_call(call)
        turn.machine.set_state(turn.machine.calls[-call.number], "failed")
    else:
        call.doubt = False
        outcomes.give_up(turn, call)
        if call.state == "blocked":
            turn.remark = "The call still has to succeed, so the instance stays stuck: retry it."


def _call_to_resolve(turn: Turn, request: Resolve) -> CallRecord:
    machine, fault = turn.machine, turn.head.fault
    candidates = list(machine.blocked.values())
    if request.succeeded:
        # A success whose result did not fit can be given a better one.
        misfits = [
            call for call in candidates if call.failure and call.failure.reason == "bad_result"
        ]
        candidates += [machine.calls[-call.number] for call in misfits if call.number < 0]
        if fault and fault.reason == "bad_result":
            candidates += [
                call for call in machine.calls_of(machine.top) if call.transition == fault.step
            ]
    numbers = {call.number for call in candidates}
    candidates += [step for step in unknown_steps(machine) if step.number not in numbers]
    numbers = {call.number for call in candidates}
    found = [
        call for call in outcomes.matching(turn, request.call, candidates) if call.number in numbers
    ]
    if len(found) > 1:
        keys = outcomes.keys_of(turn, found)
        raise Refusal(f"'{request.call}' has {len(found)} calls; name one by its key: {keys}")
    if not found:
        keys = outcomes.keys_of(turn, candidates)
        hint = f"it is stuck on {keys}" if keys else "no call is to blame; see what `show` advises"
        raise Refusal(f"it is not stuck on '{request.call}'; {hint}")
    return found[0]


def unknown_steps(machine: Machine) -> list[CallRecord]:
    """The steps in doubt whose compensations are blocked. Resolving one decides its undo."""
    steps = [machine.calls[-number] for number in machine.blocked if number < 0]
    return [step for step in steps if step.state == "failed" and step.doubt]


def abandon(turn: Turn, request: Abandon) -> None:
    machine, head = turn.machine, turn.head
    _require_stuck(turn)
    _pass_to_stuck_children(turn, request)
    for call in [*machine.open_calls(), *machine.blocked.values()]:
        call.doubt = call.doubt or call.state in ("sent", "pending")
        machine.set_state(call, "failed")
    head.cause = head.cause or head.stuck
    head.phase, head.fault, head.timer, head.deadline = "abandoned", None, None, None
    turn.record("abandoned", details=request.note, by=request.by)


def _pass_to_stuck_children(turn: Turn, request: TryAgain | Abandon) -> None:
    """A child that is still stuck afterwards reports so again."""
    for call in list(turn.machine.stuck_children.values()):
        children.tell(turn, call, request)
        children.mark_stuck(turn.machine, call, None)


def _require_stuck(turn: Turn) -> None:
    if not turn.machine.is_stuck:
        raise Refusal(f"it is {turn.head.status}, not stuck")


def _lost_its_child(turn: Turn, call: CallRecord) -> bool:
    return call.doubt and turn.transition(call).child is not None
