"""What reports of progress mean for a call: a later timeout, and a value for its next attempt.

Reports are no events, because they would fill the journal. The store keeps the latest of each
attempt, and a runner asks here just before a timeout would pass or a call is sent again.
"""

import math
from collections.abc import Iterable, Mapping

from sagafsm.core.decision import spec_of
from sagafsm.core.keys import split_key
from sagafsm.core.machine import Machine
from sagafsm.core.records import CallRecord
from sagafsm.definition import Definition
from sagafsm.messages import ANY_ATTEMPT, Progress

Reports = Mapping[str, list[Progress]]
"""By the key of their call."""


def alive_at(reports: Iterable[Progress], attempt: int) -> float:
    """When this attempt last showed that it is alive. Another attempt's reports do not count."""
    own = (each.at for each in reports if each.attempt in (attempt, ANY_ATTEMPT))
    return max(own, default=-math.inf)


def latest(reports: list[Progress], call: CallRecord) -> Progress | None:
    """The report from which the call's next attempt may go on.

    An earlier attempt that still runs does not replace the value of a later one. A compensation
    that is repeated after a late success has new work to undo, so it begins anew.
    """
    reports = [each for each in reports if each.attempt <= call.attempt]
    if call.stale_through_attempt:
        reports = [each for each in reports if each.attempt > call.stale_through_attempt]
    return of_newest_attempt(reports)


def of_newest_attempt(reports: list[Progress]) -> Progress | None:
    """The latest report of the newest attempt that has any, or about the call as a whole."""
    newest = max((each.attempt for each in reports), default=ANY_ATTEMPT)
    current = (each for each in reports if each.attempt in (newest, ANY_ATTEMPT))
    return max(current, key=lambda each: each.at, default=None)


def restart_timeouts(definition: Definition, machine: Machine, reports: Reports) -> None:
    """Count the timeouts of the instance's pending calls from their latest reports."""
    for key, own in reports.items():
        call = _call_with(machine, key)
        if call and call.state == "pending" and call.due is not None:
            due = alive_at(own, call.attempt) + spec_of(definition, call).timeout
            if due > call.due:
                machine.set_state(call, "pending", due)


def needless(machine: Machine, keys: Iterable[str]) -> list[str]:
    """Those of the keys whose calls will have no further attempt that could use their reports."""
    return [key for key in keys if (call := _call_with(machine, key)) is None or call.is_settled]


def _call_with(machine: Machine, key: str) -> CallRecord | None:
    parts = split_key(key)
    return machine.calls.get(parts.number) if parts else None
