"""Signals: each is held until its wait, taken once, and otherwise kept as a dead letter."""

from typing import NamedTuple

from sagafsm import limits
from sagafsm.core import results
from sagafsm.core.decision import Decision, Refusal, Undeliverable
from sagafsm.core.events import Signal
from sagafsm.core.machine import Machine
from sagafsm.core.records import Head, HeldSignal, ValueIndex
from sagafsm.definition import Definition, Transition
from sagafsm.errors import BadData

_EXPIRED = "it expired before the saga waited for it"
_NOT_THIS_VISIT = "it was not sent during the wait, and the wait has early=False"


class Taken(NamedTuple):
    """A signal that opens a wait."""

    wait: Transition
    data: str | None
    """The instance's data with the payload in it, if the wait has `into=`."""
    payload: ValueIndex


def receive(decision: Decision, signal: Signal) -> None:
    """Hold a signal. `forward.leave_state` takes it, at once or when the instance gets there."""
    machine, head, definition = decision.machine, decision.head, decision.definition
    wait = definition.named[signal.name] if signal.name in definition.waits else None
    if wait is None and not signal.for_another_release:
        known = [each.name for each in definition.transitions if each.kind == "wait"]
        raise Refusal(f"the saga has no such wait; it has {', '.join(known) or 'none'}")
    if refusal := why_not_hold(definition, machine, wait):
        raise Refusal(refusal)
    if wait and not wait.early and signal.sent < head.entered:
        raise Refusal(_NOT_THIS_VISIT)
    expires = signal.sent + signal.ttl
    if expires < decision.time:
        raise Refusal(_EXPIRED)
    if wait:
        _require_fitting_payload(decision, wait, signal.payload)
    held = HeldSignal(
        number=machine.last_signal + 1,
        name=signal.name,
        payload=machine.keep(signal.payload),
        sent=signal.sent,
        expires=expires,
        path_length=machine.path_length,
    )
    machine.hold(held)
    decision.record("signal", signal.name, by=signal.by)
    if wait is None:
        decision.remark = "It is held for a release that has this wait."
    elif not _is_awaited(definition, head, wait) or machine.is_stuck or head.waits_for_locks:
        decision.remark = "It is held until the saga waits for it."


def why_not_hold(definition: Definition, machine: Machine, wait: Transition | None) -> str | None:
    """Why a signal that was sent now would be refused, whatever its payload."""
    head = machine.head
    if head.phase not in ("new", "forward"):
        return f"the instance is {head.phase}"
    if len(machine.held_signals) >= limits.HELD_SIGNALS:
        return f"the instance holds {limits.HELD_SIGNALS:,} signals, which is the limit"
    if wait and not wait.early and not _is_awaited(definition, head, wait):
        return _NOT_THIS_VISIT
    return None


def _is_awaited(definition: Definition, head: Head, wait: Transition) -> bool:
    return not head.in_transition and wait in definition.exits[head.state]


def _require_fitting_payload(decision: Decision, wait: Transition, payload: str) -> None:
    try:
        _data_with(decision, wait, payload)
    except BadData as error:
        raise Refusal(_misfit(wait, error)) from None


def take(decision: Decision, waits: list[Transition]) -> Taken | None:
    """Take the oldest held signal that opens one of these waits."""
    machine = decision.machine
    while held := [signal for wait in waits if (signal := machine.oldest_signal(wait.name))]:
        signal = min(held, key=lambda each: each.number)
        wait = decision.definition.named[signal.name]
        if signal.expires < decision.time:
            _discard(decision, signal, _EXPIRED)
        elif not wait.early and not _came_during_this_wait(machine, signal):
            _discard(decision, signal, _NOT_THIS_VISIT)
        elif _was_sent_too_late(decision.head, signal):
            return None  # It stays held, because a later wait may take it.
        elif decision.is_at_the_limit:
            return Taken(wait, None, signal.payload)  # The instance gets stuck, and keeps it.
        else:
            try:
                data = _data_with(decision, wait, machine.values[signal.payload])
            except BadData as error:
                _discard(decision, signal, _misfit(wait, error))
                continue
            machine.release(signal)
            decision.time = max(decision.time, min(signal.sent, decision.now))
            return Taken(wait, data, signal.payload)
    return None


def _came_during_this_wait(machine: Machine, signal: HeldSignal) -> bool:
    return signal.path_length == machine.path_length and signal.sent >= machine.head.entered


def _was_sent_too_late(head: Head, signal: HeldSignal) -> bool:
    """Whether the state's timer, or the deadline, had fallen due by then."""
    if head.timer:
        _, timer_due = head.timer
        if signal.sent > timer_due:
            return True
    return head.deadline is not None and signal.sent >= head.deadline


def sweep(decision: Decision, *, expired_too: bool) -> None:
    """Set aside the held signals that can no longer be taken."""
    machine = decision.machine
    if decision.head.phase not in ("forward", "unwinding"):
        for held in list(machine.held_signals.values()):
            _discard(decision, held, "the instance ended without taking it")
    while expired_too and (signal := machine.next_expiry()) and signal.expires <= decision.time:
        _discard(decision, signal, _EXPIRED)


def _discard(decision: Decision, signal: HeldSignal, reason: str) -> None:
    decision.machine.release(signal)
    set_aside(decision, signal.name, decision.machine.values[signal.payload], reason)


def set_aside(decision: Decision, name: str, payload: str, reason: str) -> None:
    """Keep a signal as a dead letter."""
    decision.effects.append(Undeliverable("signal", name, reason, payload))
    decision.record("dead_letter", name, details=reason)


def _data_with(decision: Decision, wait: Transition, payload: str) -> str | None:
    if wait.into is None:
        return None
    return results.with_values(decision, decision.machine.data, wait, [payload])


def _misfit(wait: Transition, error: BadData) -> str:
    return f"its payload does not fit '{wait.into}': {error}"
