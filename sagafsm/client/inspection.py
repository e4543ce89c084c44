"""What an engineer on call needs to know about one instance."""

from datetime import datetime
from typing import Any

import attrs

from sagafsm.client.advice import advice_for
from sagafsm.core import CallState, children
from sagafsm.core.keys import call_key
from sagafsm.core.machine import Machine
from sagafsm.core.records import CallRecord
from sagafsm.definition import Definition
from sagafsm.messages import Cause
from sagafsm.storage import rows
from sagafsm.stores.protocol import Posted, Row, Verdict
from sagafsm.views import Event, Instance, moment, shown_cause


@attrs.frozen
class OpenCall:
    """A call that has no final outcome yet, or on which the instance is stuck."""

    name: str
    key: str
    state: CallState
    attempt: int
    in_doubt: bool
    last_error: Cause | None
    due: datetime | None
    """The next attempt or, if it is pending, the timeout."""
    child: str | None

    @property
    def standing(self) -> str:
        """The end of a sentence that begins with its name."""
        return {
            "queued": "waits for its turn",
            "sent": "is in flight",
            "pending": "waits for its child" if self.child else "waits for a reply",
            "backoff": "will be tried again",
            "blocked": "has failed, and is not tried again by itself",
        }.get(self.state, "is done")


@attrs.frozen
class Request:
    kind: str
    sent: datetime
    status: Verdict
    reason: str | None


@attrs.frozen
class Inspection:
    instance: Instance[Any]
    calls: list[OpenCall]
    timers: list[tuple[str, datetime]]
    held_signals: list[str]
    requests: list[Request]
    advice: list[tuple[str, str]]
    """Commands that apply now, each with what it would do."""
    history: list[Event]


def inspect(
    instance: Instance[Any],
    definition: Definition | None,
    row: Row,
    pages: list[str],
    posted: list[Posted],
) -> Inspection:
    machine, history = rows.machine_of(row, pages), rows.history_of(row, pages)
    names = {event.key: event.name for event in history}
    unsettled = {
        call.number: call
        for call in (
            *machine.blocked.values(),
            *machine.stuck_children.values(),
            *machine.open_calls(),
        )
    }
    calls = [
        _open_call(machine, call, names) for call in unsettled.values() if not machine.head.holder
    ]
    head = machine.head
    timers = [
        *filter(None, [head.timer]),
        *([("deadline", head.deadline)] if head.deadline else []),
    ]
    return Inspection(
        instance,
        calls,
        [(name, moment(due)) for name, due in timers],
        [signal.name for signal in machine.held_signals.values()],
        [Request(each.kind, moment(each.sent), each.verdict, each.reason) for each in posted],
        advice_for(definition, machine),
        history,
    )


def _open_call(machine: Machine, call: CallRecord, names: dict[str | None, str | None]) -> OpenCall:
    key = call_key(machine.uid, call.number)
    name = call.failure.step if call.failure else names.get(key)
    lost_child = call.failure and call.failure.reason == "child_abandoned"
    has_child = call.child_stuck or lost_child or (call.state == "pending" and call.due is None)
    return OpenCall(
        name or (call.transition if call.is_step else f"undo {call.transition}"),
        key,
        call.state,
        call.attempt,
        call.doubt,
        shown_cause(call.failure),
        None if call.due is None else moment(call.due),
        children.id_of(machine, call) if has_child else None,
    )
