"""Signals: held until their wait, taken once, and otherwise kept as dead letters."""

from sagafsm import limits
from sagafsm.core import results
from sagafsm.core.events import Signal
from sagafsm.core.records import Head, HeldSignal
from sagafsm.core.turn import Refusal, Turn, Undeliverable
from sagafsm.definition import Transition
from sagafsm.errors import BadData

EXPIRED = "it expired before the saga waited for it"
_NOT_THIS_VISIT = "it was not sent during the wait, and the wait has early=False"


def receive(turn: Turn, signal: Signal) -> None:
    machine, head = turn.machine, turn.head
    wait = turn.definition.named.get(signal.name)
    if wait is None or wait.kind != "wait":
        known = [each.name for each in turn.definition.transitions if each.kind == "wait"]
        raise Refusal(f"the saga has no such wait; it has {', '.join(known) or 'none'}")
    if head.phase != "forward":
        raise Refusal(f"the instance is {head.phase}")
    if len(machine.held) >= limits.HELD_SIGNALS:
        raise Refusal(f"the instance holds {limits.HELD_SIGNALS:,} signals, which is the limit")
    is_awaited = not head.busy and wait in turn.definition.exits[head.state]
    in_time = is_awaited and signal.sent >= head.entered
    if not wait.early and not in_time:
        raise Refusal(_NOT_THIS_VISIT)
    expires = signal.sent + signal.ttl
    if expires < turn.time:
        raise Refusal(EXPIRED)
    try:
        _data_with(turn, wait, signal.payload)
    except BadData as error:
        raise Refusal(f"its payload does not fit '{wait.into}': {error}") from None
    payload = machine.keep(signal.payload)
    number, visit = machine.last_signal + 1, len(machine.path)
    machine.hold(HeldSignal(number, signal.name, payload, signal.sent, expires, visit))
    turn.record("signal", signal.name)
    if not is_awaited or machine.is_stuck:
        turn.remark = "It is held until the saga waits for it."


def take(turn: Turn, waits: list[Transition]) -> tuple[Transition, str | None, int] | None:
    """The wait that the oldest held signal opens, with the new data and the signal's payload.

    A signal that was sent after the state's timer or the deadline fell due loses, and stays held.
    """
    machine = turn.machine
    while held := [signal for wait in waits if (signal := machine.oldest_signal(wait.name))]:
        signal = min(held, key=lambda each: each.number)
        wait = turn.definition.named[signal.name]
        if signal.expires < turn.time:
            discard(turn, signal, EXPIRED)
        elif not wait.early and signal.visit != len(machine.path):
            discard(turn, signal, _NOT_THIS_VISIT)
        elif _is_too_late(turn.head, signal):
            return None
        elif len(machine.path) >= limits.PATH_LENGTH:
            return wait, None, signal.payload  # The instance gets stuck, and keeps the signal.
        else:
            try:
                data = _data_with(turn, wait, machine.values[signal.payload])
            except BadData as error:
                discard(turn, signal, f"its payload does not fit '{wait.into}': {error}")
            else:
                machine.release(signal)
                turn.time = max(turn.time, min(signal.sent, turn.now))
                return wait, data, signal.payload
    return None


def _is_too_late(head: Head, signal: HeldSignal) -> bool:
    if head.timer and signal.sent > head.timer[1]:
        return True
    return head.deadline is not None and signal.sent >= head.deadline


def sweep(turn: Turn, *, expired_too: bool) -> None:
    """Set aside the held signals that can no longer be taken."""
    machine = turn.machine
    if turn.head.phase not in ("forward", "unwinding"):
        for held in list(machine.held.values()):
            discard(turn, held, "the instance ended without taking it")
    while expired_too and (signal := machine.next_expiry()) and signal.expires <= turn.time:
        discard(turn, signal, EXPIRED)


def discard(turn: Turn, signal: HeldSignal, reason: str) -> None:
    turn.machine.release(signal)
    body = turn.machine.values[signal.payload]
    turn.effects.append(Undeliverable("signal", signal.name, reason, body))
    turn.record("dead_letter", signal.name, details=reason)


def _data_with(turn: Turn, wait: Transition, payload: str) -> str | None:
    return results.with_values(turn, turn.machine.data, wait, [payload]) if wait.into else None
