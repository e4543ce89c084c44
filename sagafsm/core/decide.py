"""The decision function."""

from collections.abc import Callable, Container
from typing import Any, cast

from sagafsm.core import children, events, forward, operations, outcomes, sending, signals, timeline
from sagafsm.core.causes import StoredCause
from sagafsm.core.events import Event
from sagafsm.core.machine import Machine
from sagafsm.core.records import Status
from sagafsm.core.turn import Refusal, Turn, Undeliverable
from sagafsm.definition import Definition

_RULES: dict[type, Callable[[Turn, Any], None]] = {
    events.Answer: outcomes.answer,
    events.Wake: lambda turn, _: None,
    events.Tick: lambda turn, _: outcomes.end_backoffs(turn),
    events.Crashed: lambda turn, _: outcomes.crashed(turn),
    events.Interrupted: outcomes.interrupted,
    events.Report: outcomes.child_reported,
    events.Signal: signals.receive,
    events.Cancel: operations.cancel,
    events.Recall: operations.recall,
    events.TryAgain: operations.try_again,
    events.Resolve: operations.resolve,
    events.Abandon: operations.abandon,
}

_FROM_THE_RUNNER = frozenset((events.Answer, events.Tick, events.Crashed, events.Interrupted))
"""Events that can get ahead of the requests that wait in the store."""

_STATUSES: dict[str, Status] = {
    "forward": "running",
    "unwinding": "compensating",
    "completed": "completed",
    "compensated": "compensated",
    "abandoned": "abandoned",
}


def decide(
    definition: Definition,
    machine: Machine,
    event: Event,
    now: float,
    reach: Container[str] | None = None,
    is_unsent: Callable[[int], bool] = lambda number: False,
) -> Turn:
    """Apply one event to `machine`, and go on as far as is possible without waiting.

    The same arguments always give the same changes and effects. Calls to participants outside
    `reach` stay queued: a runner that is draining reaches none, and a peer only itself.
    `is_unsent` tells which calls' attempts still wait in the runner, and so can be withdrawn.
    """
    turn = Turn(definition, machine, now, reach, is_unsent)
    if turn.head.phase == "new":
        forward.begin(turn)
        timeline.proceed(turn)
    is_in_order, may_send = type(event) not in _FROM_THE_RUNNER, type(event) is not events.Stored
    if not is_in_order:
        turn.time = now
        if isinstance(event, events.Answer | events.Crashed):
            timeline.strike_deadline(turn, event)
    elif type(event) is events.Wake:
        timeline.advance(turn, min(now, event.through or now))
    elif type(event) is events.Stored:
        timeline.advance(turn, min(now, event.sent), event.request)
        event = event.request
    else:
        timeline.advance(turn, now, cast(events.Request, event))
    try:
        _RULES[type(event)](turn, event)
    except Refusal as refusal:
        _refuse(turn, event, str(refusal))
    timeline.proceed(turn)
    steps_wait = machine.is_stuck or timeline.deadline_awaits_judgement(turn)
    if steps_wait and machine.sent:
        outcomes.hold_back_steps(turn)
    if machine.queued and may_send:
        sending.send_queued(turn, steps_too=not steps_wait)
    if machine.held:
        signals.sweep(turn, expired_too=is_in_order)
    _update_status(turn, retried=type(event) is events.TryAgain)
    turn.due = _next_due(turn)
    return turn


def _blocker(machine: Machine) -> StoredCause | None:
    """Why the instance is stuck."""
    fault = machine.head.fault
    if fault and fault.reason == "late_pivot":
        return fault  # Any retry dismisses it for good, so nothing may hide it.
    for call in machine.blocked.values():
        return call.failure
    for call in machine.stuck_children.values():
        return fault or call.child_stuck
    return fault


def _refuse(turn: Turn, event: Event, reason: str) -> None:
    turn.refusal = reason
    if isinstance(event, events.Signal):
        turn.effects.append(Undeliverable("signal", event.name, reason, event.payload))
        turn.record("dead_letter", event.name, details=reason)
    elif isinstance(event, events.Answer):
        body = event.outcome.result or event.outcome.reason or event.outcome.kind
        turn.effects.append(Undeliverable("reply", str(event.call), reason, body))


def _update_status(turn: Turn, *, retried: bool) -> None:
    machine, head = turn.machine, turn.head
    shown = head.stuck
    why = head.stuck = _blocker(machine) if machine.is_stuck else None
    if why:
        status: Status = "stuck"
    elif head.cancelled and head.phase == "forward":
        status = "compensating"
    else:
        status = _STATUSES[head.phase]
    if status == head.status and not (why and (retried or why != shown)):
        return
    if why:
        turn.record("stuck", why.step, why.reason, why.details)
    elif head.status == "stuck" and status in ("running", "compensating"):
        turn.record("resumed")
    head.status = status
    children.report(turn)


def _next_due(turn: Turn) -> float | None:
    machine, head = turn.machine, turn.head
    if turn.elsewhere:
        return turn.now
    if not (machine.alarms or machine.held or head.timer or head.deadline):
        return None
    alarm, signal = machine.next_alarm(), machine.next_expiry()
    times = (
        alarm.due if alarm else None,
        signal.expires if signal else None,
        head.timer[1] if head.timer and not machine.is_stuck else None,
        None if head.overdue or timeline.leaves_deadline_to_children(turn) else head.deadline,
    )
    return min((time for time in times if time is not None), default=None)
