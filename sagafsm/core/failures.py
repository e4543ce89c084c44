"""What follows when an attempt does not succeed: a retry, a failed transition, or a stuck saga."""

import math
import zlib

from sagafsm.core import children, lines
from sagafsm.core.causes import StoredCause
from sagafsm.core.decision import Decision
from sagafsm.core.events import Interrupted
from sagafsm.core.machine import Machine
from sagafsm.core.records import CallRecord
from sagafsm.definition import Definition, Retry
from sagafsm.messages import Outcome

_INTERRUPTED = "interrupted"
_CRASH = Outcome("doubt", reason="crash")
_LONGEST_PAUSE_AFTER_A_CRASH = 1.0
"""A crash says nothing about the participant, so there is no need to spare it."""


def fail(
    decision: Decision,
    call: CallRecord,
    outcome: Outcome,
    *,
    longest_pause: float = math.inf,
    is_private: bool = False,
) -> None:
    """The call's latest attempt has failed. Pause and try again, or give the call up.

    `is_private` marks a rejection whose details are an error's text, as a child's can be.
    """
    spec, was_rejected = decision.spec_of(call), outcome.kind == "rejected"
    reason, details = outcome.reason or outcome.kind, outcome.details
    call.failure = StoredCause(spec.name, reason, details, private=is_private or not was_rejected)
    if outcome is _CRASH:
        lines.note_crash(call, _attempts_left(decision, call))
    else:
        lines.clear_suspicion(call)
    if was_rejected:
        call.last_rejected = call.attempt
    _update_doubt(decision, call, outcome)
    entry = decision.record_call(outcome.kind, call, call.attempt, reason=reason, details=details)
    entry.final = outcome.final and not call.doubt

    if was_rejected:
        give_up(decision, call)
    elif _attempts_left(decision, call) <= 0 or is_halted(decision, call):
        decision.record_call("gave_up", call, call.attempt, reason=reason)
        give_up(decision, call)
    else:
        seed = f"{decision.machine.uid}{call.number}.{call.attempt}"
        pause = min(_pause(spec.retry, call.attempts_charged, seed), longest_pause)
        pause = max(pause, outcome.retry_after or 0.0)
        decision.machine.set_state(call, "backoff", decision.time + pause)


def _update_doubt(decision: Decision, call: CallRecord, outcome: Outcome) -> None:
    if outcome.kind == "rejected" and not decision.transition_of(call).atomic:
        call.doubt = True
    elif outcome.final:
        call.doubt, call.harmless_through_attempt = False, call.attempt
    elif outcome.kind == "doubt" or outcome.uncertain:
        call.doubt = True


def _attempts_left(decision: Decision, call: CallRecord) -> int:
    # Giving up on one of these calls needs a person, so by default they get more attempts.
    must_succeed = (
        call.is_compensation
        or decision.transition_of(call).pivot
        or children.is_past_a_pivot(decision.head)
    )
    return decision.spec_of(call).retry.allowed(patient=must_succeed) - call.attempts_charged


def _pause(retry: Retry, attempts: int, seed: str) -> float:
    """Between half the nominal delay and all of it. The core has no randomness, so it hashes."""
    try:
        nominal = min(retry.delay * float(retry.factor) ** (attempts - 1), retry.max_delay)
    except OverflowError:
        nominal = retry.max_delay if retry.delay else 0.0
    fraction = zlib.crc32(seed.encode()) / 2**32
    return nominal * (0.5 + fraction / 2)


def give_up(decision: Decision, call: CallRecord) -> None:
    """The call has failed for good. Either its transition fails, or the instance is stuck."""
    machine, head = decision.machine, decision.head
    decision.note_settled(call)
    if is_halted(decision, call):
        machine.set_state(call, "failed")
        return
    note_cause(machine, call)
    if needs_an_operator(decision.definition, machine, call, in_doubt=call.doubt):
        machine.set_state(call, "blocked")
        return
    visit = machine.path[call.visit]
    machine.set_state(call, "failed")
    visit.failure = head.cause = call.failure
    machine.visit_changed(visit)
    halt(decision)


def note_cause(machine: Machine, call: CallRecord) -> None:
    """A step's failure becomes the cause, unless the instance is stuck on another step already."""
    if call.is_step and not any(other.is_step for other in machine.blocked.values()):
        machine.head.cause = call.failure


def needs_an_operator(
    definition: Definition, machine: Machine, call: CallRecord, *, in_doubt: bool
) -> bool:
    """Whether the saga can neither unwind nor take `otherwise`, if this call fails for good."""
    assert call.failure is not None
    if call.is_compensation:
        return True
    transition = definition.named[machine.path[call.visit].transition]
    if transition.pivot and in_doubt:
        return True  # Nobody knows on which side of the pivot the saga is.
    return machine.head.pivoted and transition.fallback(call.failure.reason) is None


def is_halted(decision: Decision, call: CallRecord) -> bool:
    """Whether this is a step that may get no further attempt, because the saga has stopped."""
    has_failed_sibling = decision.machine.path[call.visit].failure is not None
    return call.is_step and (decision.head.cancelled or has_failed_sibling)


def halt(decision: Decision) -> None:
    """Start no further step or retry. An attempt that has gone out settles, or is interrupted."""
    machine = decision.machine
    for call in [*machine.open_steps.values(), *machine.blocked.values()]:
        if call.is_compensation or children.was_abandoned(call):
            continue
        if call.state in ("queued", "backoff", "blocked"):
            machine.set_state(call, "failed")
        elif decision.transition_of(call).child:
            children.recall(decision, call)
        elif call.state == "sent" and decision.is_unsent(call.number):
            _withdraw(decision, call, "stopped")
            machine.set_state(call, "failed")
        elif decision.transition_of(call).interruptible:
            _stop_waiting(decision, call)


def _stop_waiting(decision: Decision, step: CallRecord) -> None:
    """Give a step up in doubt while its attempt is out. It may still succeed, like any such."""
    step.doubt, step.failure = True, StoredCause(step.transition, _INTERRUPTED)
    decision.record_call("doubt", step, step.attempt, reason=_INTERRUPTED)
    decision.record_call("gave_up", step, step.attempt, reason=_INTERRUPTED)
    decision.interrupted.append(step.number)
    decision.note_settled(step)
    decision.machine.set_state(step, "failed")


def hold_back_steps(decision: Decision) -> None:
    """Put the steps' attempts that have not reached a transport back in the queue."""
    for call in reversed(decision.machine.open_steps.values()):
        if call.state == "sent" and decision.is_unsent(call.number):
            _withdraw(decision, call, "stopped")
            decision.machine.set_state(call, "queued")


def _withdraw(decision: Decision, call: CallRecord, reason: str) -> None:
    """Take back an attempt that never reached its transport. Doubt from earlier ones stands."""
    decision.record_call("withdrawn", call, call.attempt, reason=reason)
    decision.withdrawn.append(call.number)
    call.attempt -= 1
    call.attempts_charged -= 1


def crashed(decision: Decision) -> None:
    """A crash uses up an attempt, so that a handler which kills its runner cannot loop for ever."""
    for call in decision.machine.open_calls():
        if call.state == "sent":
            fail(decision, call, _CRASH, longest_pause=_LONGEST_PAUSE_AFTER_A_CRASH)


def interrupted(decision: Decision, event: Interrupted) -> None:
    """A shutdown or the like uses up no attempt, but one that has gone out is in doubt."""
    call = decision.machine.calls.get(event.call)
    if call is None or call.state != "sent" or call.attempt != event.attempt:
        return
    if event.dispatched:
        decision.record_call("doubt", call, call.attempt, reason=event.reason)
        call.doubt = True
        call.attempts_charged -= 1
    else:
        _withdraw(decision, call, event.reason)
    decision.machine.set_state(call, "failed" if is_halted(decision, call) else "queued")
