"""When a state's timers fall due, and which of them is first."""

from datetime import datetime, timedelta
from typing import Any

from sagafsm.core.decision import Decision, SagaFault
from sagafsm.core.functions import evaluate, guard_passes
from sagafsm.definition import Transition, seconds

_LONGEST_SECONDS = 1e11
"""Over three thousand years. It keeps out infinity and NaN, which no store can hold."""


def earliest(
    decision: Decision, exits: tuple[Transition, ...], keeping: tuple[str, float] | None = None
) -> tuple[str, float] | None:
    """The name and the due time of the first timer to fire, among those whose guard passes.

    `keeping` is a timer that is set already. It keeps its time, whatever an edit has done to it.
    """
    set_name, set_due = keeping or (None, 0.0)
    ranked = []
    for place, timer in enumerate(exits):
        if timer.is_timer and timer.name == set_name:
            ranked.append((timer.timer_rank(set_due, place), timer.name))
        elif timer.is_timer and guard_passes(decision, timer):
            ranked.append((timer.timer_rank(_due(decision, timer), place), timer.name))
    if not ranked:
        return None
    (due, *_), name = min(ranked)
    return name, due


def _due(decision: Decision, timer: Transition) -> float:
    head = decision.head
    origin = head.entered
    if timer.since and head.first_entered:
        origin = head.first_entered.get(timer.since, origin)
    after: Any = timer.after
    if callable(after):
        after = evaluate(decision, timer.name, "after", after, decision.machine.data)
    if isinstance(after, datetime) and after.utcoffset() is not None:
        return after.timestamp()
    is_number = type(after) in (int, float) and abs(after) < _LONGEST_SECONDS
    if is_number or isinstance(after, timedelta):
        return origin + seconds(after)
    got = type(after).__name__
    if isinstance(after, datetime):
        got = "a datetime with no time zone"
    elif type(after) in (int, float):
        got = "a number that is not finite, or is thousands of years"
    details = f"after= gave {got}; give seconds, a timedelta or a datetime with a time zone"
    raise SagaFault(timer.name, "after_raised", details)
