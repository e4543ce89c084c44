"""The way forward: choosing a transition, making its calls, and moving."""

from datetime import datetime, timedelta
from typing import Any

from sagafsm import codec, limits
from sagafsm.core import results, signals, unwind
from sagafsm.core.causes import StoredCause
from sagafsm.core.records import CallRecord, EntryKind, Visit
from sagafsm.core.turn import Fault, Turn, payload_of
from sagafsm.definition import Transition, seconds
from sagafsm.errors import BadData


def begin(turn: Turn) -> None:
    head, definition = turn.head, turn.definition
    head.phase = "forward"
    own = None if definition.deadline is None else turn.machine.created + definition.deadline
    inherited = head.parent.deadline if head.parent else None
    head.deadline = min((due for due in (own, inherited) if due is not None), default=None)
    # Time in the backlog is time in the first state, as a sender of signals sees it.
    turn.time = turn.machine.created
    _enter(turn, definition.initial)
    turn.record("started")


def leave_state(turn: Turn) -> bool:
    """Take the transition that is next, timers apart. False if the instance rests, or has ended."""
    head, definition = turn.head, turn.definition
    exits = definition.exits[head.state]
    if not exits:
        return _arrive(turn)
    for transition in exits:
        if transition.is_immediate and _allows(turn, transition):
            if transition.kind == "move":
                take(turn, transition)
            else:
                _make_calls(turn, transition)
            return True
    if head.timer is None:
        head.timer = _earliest_timer(turn, exits)
    waits = [transition for transition in exits if transition.kind == "wait"]
    if waits and (taken := signals.take(turn, waits)):
        take(turn, *taken)
        return True
    if not waits and not head.timer:
        raise Fault(None, "no_way_on", f"no guard out of state '{head.state}' passes")
    return False


def conclude(turn: Turn) -> bool:
    """Once a visit's calls have settled: move, take `otherwise`, or begin to unwind."""
    machine, head = turn.machine, turn.head
    if machine.open_steps:
        return False
    turn.time = max(turn.time, head.last_settled or turn.time)
    visit = machine.path[-1]
    transition = turn.definition.named[visit.transition]
    if head.cancelled:
        unwind.begin(turn)
    elif visit.failure is None:
        _join(turn, visit, transition)
    elif (fallback := transition.fallback(visit.failure.reason)) is None:
        unwind.begin(turn)
    elif unwind.clean_up(turn, visit):
        head.busy = False
        _move(turn, "otherwise", transition, fallback, visit.failure.reason)
    else:
        return False
    return True


def _arrive(turn: Turn) -> bool:
    head = turn.head
    if turn.definition.nodes[head.state].abort:
        head.abort = head.state
        head.cause = head.cause or StoredCause(turn.machine.top.transition, "abort", head.state)
        unwind.begin(turn)
        return True
    if not turn.machine.open_undos:
        head.phase, head.cause, head.deadline = "completed", None, None
        turn.record("completed")
    return False


def _allows(turn: Turn, transition: Transition) -> bool:
    when = transition.when
    return when is None or turn.evaluate(transition.name, "when", when, turn.machine.data)


def _visit(turn: Turn, transition: Transition, call_count: int) -> Visit:
    if len(turn.machine.path) >= limits.PATH_LENGTH:
        details = f"the instance has taken {limits.PATH_LENGTH:,} transitions, which is the limit"
        raise Fault(transition.name, "path_too_long", details)
    return turn.machine.add_visit(transition.name, call_count)


def take(
    turn: Turn, transition: Transition, data: str | None = None, result: int | None = None
) -> None:
    """Pass over a move, timer or wait. A record stands in for the call that it does not make."""
    machine, head = turn.machine, turn.head
    visit = _visit(turn, transition, 1 if transition.compensation else 0)
    if transition.compensation:
        call = CallRecord(visit.first_call, transition.name, visit.index, head.data, "done")
        call.result = result
        machine.add_call(call)
    if data is not None:
        head.data = machine.keep(data)
    if not transition.is_immediate:
        head.cause = None
    _cross(turn, transition)


def _make_calls(turn: Turn, transition: Transition) -> None:
    machine, head = turn.machine, turn.head
    planned = [
        (part.name, payload)
        for part in transition.parts
        if part is transition or _allows(turn, part)
        for payload in _payloads(turn, part)
    ]
    visit = _visit(turn, transition, len(planned))
    # A failure that `otherwise` dealt with is not the cause of what happens from here on.
    head.busy, head.cause, head.timer = True, None, None
    for number, (name, payload) in enumerate(planned, visit.first_call):
        index = head.data if payload is None else machine.keep(payload)
        machine.add_call(CallRecord(number, name, visit.index, index))


def _payloads(turn: Turn, part: Transition) -> list[str] | list[None]:
    """One for each call. None stands for the data."""
    data = turn.machine.data
    if part.each:
        texts = _items(part.name, turn.evaluate(part.name, "each", part.each, data))
    elif part.send:
        texts = [payload_of(part.name, turn.evaluate(part.name, "send", part.send, data))]
    elif part.child:
        texts = [data]
    else:
        return [None]
    if part.child is None:
        return texts
    try:
        return [codec.encode(codec.decode(text, part.child.data_type)) for text in texts]
    except BadData as error:
        details = f"it does not fit the data of saga '{part.child.name}': {error}"
        raise Fault(part.name, "bad_payload", details) from None


def _items(name: str, items: list[object]) -> list[str]:
    texts, size = [], 0
    for item in items:
        texts.append(payload_of(name, item))
        size += len(texts[-1])
        if len(items) > limits.EACH_ITEMS or size > limits.EACH_BYTES:
            most = f"{limits.EACH_ITEMS:,} items or {limits.EACH_BYTES:,} bytes"
            raise Fault(name, "too_many_items", f"each= lists more than the limit of {most}")
    return texts


def _join(turn: Turn, visit: Visit, transition: Transition) -> None:
    machine, head = turn.machine, turn.head
    data = None
    for part in transition.parts:
        if part.into:
            calls = [call for call in machine.calls_of(visit) if call.transition == part.name]
            if calls or (part.each and (part is transition or _allows(turn, part))):
                data = results.with_results(turn, data or machine.data, part, calls)
    if data is not None:
        head.data = machine.keep(data)
    head.busy = False
    _cross(turn, transition)


def _cross(turn: Turn, transition: Transition) -> None:
    head = turn.head
    if transition.pivot:
        head.pivoted, head.deadline = True, None
    _move(turn, "moved", transition, transition.target(head.state))


def _move(
    turn: Turn, kind: EntryKind, transition: Transition, target: str, reason: str | None = None
) -> None:
    _enter(turn, target)
    turn.record(kind, transition.name, reason)


def _enter(turn: Turn, state: str) -> None:
    head, at = turn.head, turn.time
    head.state, head.entered, head.timer = state, at, None
    head.last_settled = None
    if state in turn.definition.timer_origins:
        head.first_entered = {state: at} | (head.first_entered or {})


def _earliest_timer(turn: Turn, exits: tuple[Transition, ...]) -> tuple[str, float] | None:
    """On a tie, a `since` timer wins, as it would once the loop had taken any time at all."""
    timers = [
        (_due(turn, timer), timer.since is None, order, timer.name)
        for order, timer in enumerate(exits)
        if timer.is_timer and _allows(turn, timer)
    ]
    return (min(timers)[-1], min(timers)[0]) if timers else None


def _due(turn: Turn, timer: Transition) -> float:
    head, after = turn.head, timer.after
    origin = (head.first_entered or {}).get(timer.since or "", head.entered)
    value: Any = after
    if callable(after):
        value = turn.evaluate(timer.name, "after", after, turn.machine.data)
    if isinstance(value, datetime) and value.utcoffset() is not None:
        return value.timestamp()
    if isinstance(value, timedelta) or (type(value) in (int, float) and abs(value) < 1e11):
        return origin + seconds(value)
    got = "a datetime with no time zone" if isinstance(value, datetime) else type(value).__name__
    details = f"after= gave {got}; give seconds, a timedelta or a datetime with a time zone"
    raise Fault(timer.name, "after_raised", details)
