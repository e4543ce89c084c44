"""The decision function, which every saga runs through."""

from collections.abc import Callable, Container
from typing import Any, cast

from sagafsm.core import (
    answers,
    cancelling,
    events,
    failures,
    forward,
    locks,
    operators,
    pivots,
    references,
    reports,
    sending,
    signals,
    status,
    timeline,
)
from sagafsm.core.decision import Decision, Refusal, Undeliverable, begin_decision
from sagafsm.core.events import Trigger
from sagafsm.core.lines import RoomInLine, room_for_all
from sagafsm.core.machine import Machine
from sagafsm.definition import Definition

_RULES: dict[type, Callable[[Decision, Any], None]] = {
    events.Wake: lambda decision, _: None,  # `timeline` has let the time pass already.
    events.Review: lambda decision, _: None,  # `adoption` has done the work at the claim.
    events.Tick: lambda decision, _: timeline.end_backoffs(decision),
    events.Answer: answers.receive,
    events.Crashed: lambda decision, _: failures.crashed(decision),
    events.Interrupted: failures.interrupted,
    events.ChildReport: reports.receive,
    events.MayPivot: pivots.receive,
    events.Granted: locks.receive,
    events.ReferenceTaken: references.receive_taken,
    events.Signal: signals.receive,
    events.Cancel: cancelling.cancel,
    events.Recall: cancelling.recall,
    events.TryAgain: operators.try_again,
    events.Resolve: operators.resolve,
    events.Abandon: operators.abandon,
}

_FROM_THE_RUNNER = frozenset((events.Answer, events.Tick, events.Crashed, events.Interrupted))
"""These do not pass through the store, so they can overtake older requests that wait there."""


def decide(
    definition: Definition,
    machine: Machine,
    event: Trigger,
    now: float,
    reachable: Container[str] | None = None,
    is_unsent: Callable[[int], bool] = lambda number: False,
    room: RoomInLine = room_for_all,
) -> Decision:
    """Apply one event to `machine`, and go on as far as is possible without waiting.

    The same arguments always give the same changes and effects.

    `reachable` names the participants that can be called from here, or is None for all of them.
    Calls to others stay queued: a runner that is draining reaches none, and a peer only itself.
    `is_unsent` tells which calls' attempts still wait in the runner, and so can be withdrawn.
    `room` tells how many more calls the runner takes.
    """
    decision = begin_decision(definition, machine, now, reachable, is_unsent, room)
    head = decision.head
    if head.phase == "new":
        forward.begin(decision)
        locks.ask_at_start(decision)
        timeline.proceed(decision)

    arrival = type(event)
    if arrival in _FROM_THE_RUNNER:
        decision.time = now
        if head.deadline is not None:
            timeline.apply_deadline_before_outcome(decision, event)
    else:
        event = _catch_up_with(decision, event)
    try:
        _RULES[type(event)](decision, event)
    except Refusal as refusal:
        _refuse(decision, event, str(refusal))
    timeline.proceed(decision)

    steps_must_wait = machine.is_stuck or timeline.deadline_awaits_judgement(decision)
    if steps_must_wait and machine.sent_count:
        failures.hold_back_steps(decision)
    if lock := head.lock:
        locks.update(decision, lock)
    more_may_wait = arrival is events.Stored
    if machine.queued and not (more_may_wait or (lock and lock.state == "waiting")):
        sending.send_queued(decision, steps_too=not steps_must_wait)
    if machine.held_signals:
        signals.sweep(decision, expired_too=arrival not in _FROM_THE_RUNNER)
    status.update(decision, was_retried=type(event) is events.TryAgain)
    decision.due = timeline.next_due(decision)
    return decision


def _catch_up_with(decision: Decision, event: Trigger) -> Trigger:
    """Let all that came before the event happen. Return the event, or the request inside it."""
    now = decision.now
    if type(event) is events.Wake:
        timeline.advance(decision, min(now, event.through or now))
    elif type(event) is events.Stored:
        timeline.advance(decision, min(now, event.sent), event.request)
        return event.request
    else:
        timeline.advance(decision, now, cast(events.Request, event))
    return event


def _refuse(decision: Decision, event: Trigger, reason: str) -> None:
    """Turn a request down. A signal or a reply carries facts, so it is kept as a dead letter."""
    decision.refusal = reason
    if isinstance(event, events.Signal):
        signals.set_aside(decision, event.name, event.payload, reason)
    elif isinstance(event, events.Answer):
        body = event.outcome.result or event.outcome.reason or event.outcome.kind
        decision.effects.append(Undeliverable("reply", str(event.call), reason, body))
