"""What the outcome of an attempt means for its call."""

import zlib

from msgspec.structs import replace

from sagafsm import graph
from sagafsm.core import children, unwind
from sagafsm.core.causes import StoredCause
from sagafsm.core.events import Answer, Interrupted, Report
from sagafsm.core.keys import call_key, split_key
from sagafsm.core.machine import OPEN
from sagafsm.core.records import CallRecord
from sagafsm.core.sending import rules_of
from sagafsm.core.turn import Refusal, Turn, call_name
from sagafsm.definition import Definition, Retry
from sagafsm.messages import TIMED_OUT, Outcome

BY_AN_OPERATOR = 0
"""Stands for the attempt in a success that no attempt reported."""
_LONGEST_PAUSE_AFTER_A_CRASH = 1.0


def answer(turn: Turn, event: Answer) -> None:
    outcome, is_reply = event.outcome, event.attempt is None
    call = (
        turn.machine.calls[event.call] if isinstance(event.call, int) else _addressee(turn, event)
    )
    attempt = call.attempt if event.attempt is None else event.attempt
    if outcome.final and is_reply and attempt > 1:
        # A reply names no attempt, so its promise may be older than the latest one.
        outcome = replace(outcome, final=False)
    if outcome.kind == "succeeded":
        if call.floor and is_reply and call.state != "pending":
            # Counting it could leave the late step standing. Not counting it costs a retry.
            turn.remark = "It may be for an attempt before the step landed, so nothing changed."
        else:
            succeed(turn, call, attempt, outcome)
    elif call.floor < attempt == call.attempt and _is_news(call, outcome, is_reply=is_reply):
        if outcome.kind != "pending":
            fail(turn, call, outcome)
        elif call.state == "sent":
            timeout = rules_of(turn.transition(call), undoing=call.number < 0).timeout
            turn.machine.set_state(call, "pending", turn.time + timeout - event.elapsed)
            turn.record_call("pending", call, attempt)
    elif outcome.kind == "doubt" and outcome.uncertain and _brings_doubt(call, attempt):
        # The attempt was delivered again after its first answer, and may have landed this time.
        call.doubt = True
        turn.machine.touch_call(call)
        turn.record_call("doubt", call, attempt, outcome.reason or "doubt", outcome.details)
        if _is_written_off(turn, call) and turn.head.phase != "abandoned":
            unwind.repair(turn, call)
    else:
        turn.remark = "The attempt was over, so nothing changed."


def _is_news(call: CallRecord, outcome: Outcome, *, is_reply: bool) -> bool:
    """Whether an outcome of the call's latest attempt, other than a success, still counts."""
    if call.state in ("sent", "pending"):
        return True
    # The attempt is over, but a reply and a final rejection are about the whole call.
    if call.state in OPEN:
        # Once an operator has asked for a retry, a copy of the old rejection must not stop it.
        return is_reply or (outcome.final and call.last_rejected < call.attempt)
    if call.state == "blocked" and outcome.final:
        return call.harmless_through < call.attempt
    is_first_rejection = outcome.kind == "rejected" and call.last_rejected < call.attempt
    return call.state == "blocked" and is_reply and is_first_rejection


def _brings_doubt(call: CallRecord, attempt: int) -> bool:
    """Whether a step that was taken to have had no effect may have had one in this attempt."""
    is_harmless = call.number > 0 and call.state != "done" and not call.doubt
    return is_harmless and attempt > call.harmless_through


def _is_written_off(turn: Turn, step: CallRecord) -> bool:
    """Whether news of this step comes too late for the clean-up of its visit."""
    visit = turn.machine.path[step.visit]
    # A stuck instance puts off cleaning up, but no clean-up could take a failed pivot back.
    return visit.cleaned or (visit.failure is not None and turn.transition(step).pivot)


def _addressee(turn: Turn, event: Answer) -> CallRecord:
    machine, wanted = turn.machine, str(event.call)
    if split_key(wanted):
        found = matching(turn, wanted, [])
    elif refusal := refusal_of_name(turn.definition, wanted):
        raise Refusal(refusal)
    else:
        waiting = [*machine.open_calls(), *machine.blocked.values()]
        found = [call for call in matching(turn, wanted, waiting) if call.attempt]
        if not found:
            found = matching(turn, wanted, list(machine.calls.values()))
        if len(found) == 1:
            # A repeated reply for one item of an `each` would otherwise settle the next.
            steps = machine.calls_of(machine.path[found[0].visit])
            items = [step for step in steps if step.transition == found[0].transition]
            found = items if len(items) > 1 else found
    if len(found) > 1:
        raise Refusal(f"'{wanted}' has {len(found)} calls; reply with the call's key")
    if not found or not 0 < (event.attempt or found[0].attempt) <= found[0].attempt:
        raise Refusal(f"no call '{wanted}' has been sent")
    if turn.transition(found[0]).child:
        raise Refusal(f"'{wanted}' is a sub-saga; reply to the child instance")
    return found[0]


def refusal_of_name(definition: Definition, name: str) -> str | None:
    """Why a reply must give the call's key and not this name, if it must."""
    for transition in definition.transitions:
        names = [rules.name for part in transition.parts for rules in part.commands]
        if name in names and graph.can_repeat(definition, transition):
            return (
                f"'{name}' is on a cycle, where a repeated reply would settle the next turn; "
                "reply with the call's key, as in reply(call.key, result=...)"
            )
    return None


def matching(turn: Turn, wanted: str, calls: list[CallRecord]) -> list[CallRecord]:
    """The call with this key, or those of `calls` with this name."""
    if parts := split_key(wanted):
        call = turn.machine.calls.get(parts[1])
        return [call] if call and parts[0] == turn.machine.uid else []
    return [call for call in calls if call_name(turn.definition, call) == wanted]


def succeed(turn: Turn, call: CallRecord, attempt: int, outcome: Outcome) -> None:
    """A success counts from any attempt, once."""
    machine = turn.machine
    if attempt in call.successes or (
        call.number < 0 and (attempt <= call.floor or call.state == "done")
    ):
        turn.remark = "The call had succeeded already, so nothing changed."
        return
    visit = machine.path[call.visit]
    is_late = (
        call.number > 0
        and (visit.cleaned or visit.failure is not None)  # Spares a plain success the call.
        and _is_written_off(turn, call)
    )
    was_done, was_blocked = call.state == "done", call.state == "blocked"
    call.successes += (attempt,)
    if call.number > 0 and (is_late or not was_done):
        set_result(turn, call, outcome)
    call.doubt = False
    _note_settled(turn, call)
    machine.set_state(call, "done")
    came_late = (is_late or was_done) and attempt != BY_AN_OPERATOR
    turn.record_call("late_success" if came_late else "succeeded", call, attempt)
    if is_late and turn.head.phase != "abandoned":
        unwind.repair(turn, call)
    elif was_blocked and call.number > 0 and not (machine.blocked or _is_halted(turn, call)):
        turn.head.cause = None


def _note_settled(turn: Turn, call: CallRecord) -> None:
    """News is not always read in time order, and a batch ends with its latest news."""
    machine, head = turn.machine, turn.head
    is_current = head.busy and call.visit == len(machine.path) - 1
    if is_current and machine.path[-1].call_count > 1 and call.state not in ("done", "failed"):
        head.last_settled = max(head.last_settled or turn.time, turn.time)


def set_result(turn: Turn, call: CallRecord, outcome: Outcome) -> None:
    call.result = None if outcome.result is None else turn.machine.keep(outcome.result)
    call.lost_result = str(outcome.details) if outcome.reason else None
    turn.machine.touch_call(call)


def fail(
    turn: Turn,
    call: CallRecord,
    outcome: Outcome,
    longest_pause: float = 0.0,
    *,
    is_private: bool = False,
) -> None:
    """The current attempt did not succeed: pause and retry, or give the call up.

    `is_private` marks a rejection whose details are an error's text, as a child's can be.
    """
    transition, kind = turn.transition(call), outcome.kind
    rules = rules_of(transition, undoing=call.number < 0)
    call.failure = StoredCause(
        rules.name, outcome.reason or kind, outcome.details, is_private or kind != "rejected"
    )
    if kind == "rejected":
        call.last_rejected = call.attempt
    if kind == "rejected" and not transition.atomic:
        call.doubt = True
    elif outcome.final:
        call.doubt, call.harmless_through = False, call.attempt
    elif kind == "doubt" or outcome.uncertain:
        call.doubt = True
    turn.record_call(kind, call, call.attempt, call.failure.reason, outcome.details)
    turn.machine.history[-1].final = outcome.final and not call.doubt
    patient = call.number < 0 or transition.pivot or children.is_patient(turn)
    out_of_attempts = call.used >= rules.retry.allowed(patient=patient)
    if kind == "rejected" or out_of_attempts or _is_halted(turn, call):
        if kind != "rejected":
            turn.record_call("gave_up", call, call.attempt, call.failure.reason)
        give_up(turn, call)
    else:
        pause = _pause(rules.retry, call.used, f"{turn.machine.uid}{call.number}.{call.attempt}")
        turn.machine.set_state(call, "backoff", turn.time + min(pause, longest_pause or pause))


def _pause(retry: Retry, used: int, seed: str) -> float:
    """Between half the nominal delay and all of it. The jitter is a hash: no randomness here."""
    try:
        nominal = min(retry.delay * float(retry.factor) ** (used - 1), retry.max_delay)
    except OverflowError:
        nominal = retry.max_delay if retry.delay else 0.0
    return nominal * (0.5 + zlib.crc32(seed.encode()) / 2**33)


def _is_halted(turn: Turn, call: CallRecord) -> bool:
    return call.number > 0 and (turn.head.cancelled or bool(turn.machine.path[call.visit].failure))


def give_up(turn: Turn, call: CallRecord) -> None:
    """The call has failed for good. Either its transition fails, or the instance is stuck."""
    machine, head, failure = turn.machine, turn.head, call.failure
    assert failure is not None
    _note_settled(turn, call)
    visit = machine.path[call.visit]
    if call.number < 0:
        machine.set_state(call, "blocked")
    elif _is_halted(turn, call):
        machine.set_state(call, "failed")
    else:
        whole = turn.definition.named[visit.transition]
        if not any(other.number > 0 for other in machine.blocked.values()):
            head.cause = failure
        if (whole.pivot and call.doubt) or (head.pivoted and not whole.fallback(failure.reason)):
            machine.set_state(call, "blocked")
        else:
            machine.set_state(call, "failed")
            visit.failure = head.cause = failure
            machine.touch_visit(visit)
            halt(turn)


def halt(turn: Turn) -> None:
    """Start no further step call or retry. Those that have reached a transport will settle."""
    machine = turn.machine
    for call in [*machine.open_steps.values(), *machine.blocked.values()]:
        has_child = turn.transition(call).child is not None
        if call.number < 0 or (has_child and call.state == "blocked" and call.doubt):
            continue
        if call.state in ("queued", "backoff", "blocked"):
            machine.set_state(call, "failed")
        elif has_child:
            children.recall(turn, call)
        elif call.state == "sent" and turn.is_unsent(call.number):
            _withdraw(turn, call, "stopped")
            machine.set_state(call, "failed")


def hold_back_steps(turn: Turn) -> None:
    """Put the steps' attempts that have not reached a transport back in the queue."""
    for call in reversed(turn.machine.open_steps.values()):
        if call.state == "sent" and turn.is_unsent(call.number):
            _withdraw(turn, call, "stopped")
            turn.machine.set_state(call, "queued")


def _withdraw(turn: Turn, call: CallRecord, reason: str) -> None:
    """Take back an attempt that never reached its transport. Earlier doubt stands."""
    turn.record_call("withdrawn", call, call.attempt, reason)
    turn.withdrawn.append(call.number)
    call.attempt -= 1
    call.used -= 1


def ring_alarm(turn: Turn, call: CallRecord) -> None:
    """The call's wait for a reply, or its pause before a retry, is over."""
    if call.state == "pending":
        fail(turn, call, TIMED_OUT)
    else:
        turn.machine.set_state(call, "queued")


def end_backoffs(turn: Turn) -> None:
    """Queue the retries that are due, up to the first timeout: its reply may be in the store."""
    machine = turn.machine
    while (call := machine.next_alarm()) and call.state == "backoff":
        if call.due is None or call.due > turn.time:
            return
        ring_alarm(turn, call)


def crashed(turn: Turn) -> None:
    for call in turn.machine.open_calls():
        if call.state == "sent":
            fail(turn, call, Outcome("doubt", reason="crash"), _LONGEST_PAUSE_AFTER_A_CRASH)


def interrupted(turn: Turn, event: Interrupted) -> None:
    """A shutdown uses up no attempt."""
    call = turn.machine.calls[event.call]
    if call.state != "sent" or call.attempt != event.attempt:
        return
    if event.dispatched:
        turn.record_call("doubt", call, call.attempt, "shutdown")
        call.doubt = True
        call.used -= 1
    else:
        _withdraw(turn, call, "shutdown")
    turn.machine.set_state(call, "failed" if _is_halted(turn, call) else "queued")


def child_reported(turn: Turn, news: Report) -> None:
    machine = turn.machine
    step = machine.calls[news.call]
    if news.attempt != step.attempt or turn.head.phase == "abandoned":
        return
    name = children.id_of(machine, step)
    stuck = StoredCause(step.transition, "child_stuck", name) if news.status == "stuck" else None
    children.mark_stuck(machine, step, stuck)
    call = machine.calls.get(-news.call, step)
    if news.status == "abandoned" and call.state == "pending":
        # Nobody knows what the child left behind, and only a person can say.
        call.doubt, call.failure = True, StoredCause(step.transition, "child_abandoned", name)
        machine.set_state(call, "blocked")
    elif news.status == "completed" and call is step and call.state == "pending":
        succeed(turn, call, call.attempt, Outcome("succeeded", news.data))
    elif news.status == "compensated" and call.state == "pending":
        cause = news.cause or StoredCause(None, "compensated")
        if call is step:
            rejection = Outcome("rejected", None, cause.reason, cause.details)
            fail(turn, call, rejection, is_private=cause.is_private)
        else:
            succeed(turn, call, call.attempt, Outcome("succeeded"))


def keys_of(turn: Turn, calls: list[CallRecord]) -> str:
    shown = ", ".join(call_key(turn.machine.uid, call.number) for call in calls[:5])
    return shown + (", ..." if len(calls) > 5 else "")
