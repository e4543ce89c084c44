"""What an engineer on call needs to know about one instance."""

import shlex
from datetime import datetime
from typing import Any

import attrs

from sagafsm.core import children
from sagafsm.core.keys import call_key
from sagafsm.core.machine import Machine
from sagafsm.core.operations import unknown_steps
from sagafsm.core.records import CallRecord, CallState
from sagafsm.messages import Cause
from sagafsm.runtime import rows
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
    instance: Instance[Any], row: Row, pages: list[str], posted: list[Posted]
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
        [signal.name for signal in machine.held.values()],
        [Request(each.kind, moment(each.sent), each.verdict, each.reason) for each in posted],
        _advice(machine, calls),
        history,
    )


def _open_call(machine: Machine, call: CallRecord, names: dict[str | None, str | None]) -> OpenCall:
    key = call_key(machine.uid, call.number)
    name = call.failure.step if call.failure else names.get(key)
    lost_child = call.failure and call.failure.reason == "child_abandoned"
    has_child = call.child_stuck or lost_child or (call.state == "pending" and call.due is None)
    return OpenCall(
        name or (call.transition if call.number > 0 else f"undo {call.transition}"),
        key,
        call.state,
        call.attempt,
        call.doubt,
        shown_cause(call.failure),
        None if call.due is None else moment(call.due),
        children.id_of(machine, call) if has_child else None,
    )


def command_line(verb: str, id: str, *arguments: str, options: str = "") -> str:
    """A command that a shell and the option parser both read as it is meant."""
    words = shlex.join([id, *arguments])
    parts = (options, "--", words) if id.startswith("-") else (words, options)
    return " ".join(filter(None, ("sagafsm", verb, *parts)))


def _advice(machine: Machine, calls: list[OpenCall]) -> list[tuple[str, str]]:
    head, id = machine.head, machine.id
    if head.holder:
        there = command_line("show", id, options="--store STORE")
        return [(there, f"this is a copy: peer '{head.holder}' has the instance")]
    can_cancel = head.phase in ("new", "forward") and not (
        head.pivoted or head.cancelled or head.parent or machine.blocked or head.told
    )
    cancel = [(command_line("cancel", id), "undo it, unless its pivot is under way")] * can_cancel
    if head.stuck is None:
        return cancel
    retry = command_line("retry", id)
    if head.stuck.reason == "child_stuck":
        show = command_line("show", head.stuck.details)
        return [(show, "see why the child is stuck"), (retry, "retry the child")]
    advice = [(retry, "try again, once the cause is mended")]
    if head.stuck.reason == "late_pivot":
        advice = [(retry, "go on, once you have dealt with the pivot's effect")]

    def resolve(call: str, options: str, meaning: str) -> None:
        advice.append((command_line("resolve", id, call, options=options), meaning))

    if head.stuck.reason == "bad_result":
        resolve(head.stuck.step or "", "--succeeded --result JSON", "give the right result")
    blocked = [call for call in calls if call.state == "blocked"]
    for call in blocked[:1]:
        name = call.name if len(blocked) == 1 and not call.child else call.key
        resolve(name, "--succeeded", "it did happen, or you have done it by hand")
        if call.in_doubt and not head.pivoted and not call.key.endswith(".undo"):
            resolve(name, "--no-effect", "you have made sure that it did not happen")
    for step in unknown_steps(machine)[:1]:
        name = step.transition if len(blocked) == 1 else call_key(machine.uid, step.number)
        resolve(name, "--succeeded", f"{step.transition} did happen, so undo it")
        resolve(name, "--no-effect", f"{step.transition} did not happen, so skip its undo")
    abandon = command_line("abandon", id, options="--note TEXT")
    return [*advice, *cancel, (abandon, "end it as it stands")]
