"""What an engineer on call needs to know about one instance."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

import attrs

from sagafsm import codec
from sagafsm.client import damage, locks
from sagafsm.client.actions import Action, actions_for
from sagafsm.client.advice import Advice, advice_for, resume_advice
from sagafsm.core import CallState, children, progress
from sagafsm.core.children import CHILD_ABANDONED
from sagafsm.core.keys import call_key
from sagafsm.core.machine import Machine
from sagafsm.core.records import CallRecord, Head
from sagafsm.definition import Definition
from sagafsm.messages import Cause
from sagafsm.storage import rows
from sagafsm.storage.progress import by_key
from sagafsm.stores.lines import Pause
from sagafsm.stores.locks import Ahead
from sagafsm.stores.progress import KeepsProgress
from sagafsm.stores.protocol import Posted, Row, Store, Verdict
from sagafsm.views import Event, Instance, moment, shown_cause
from sagafsm.views.instances import cause_repr


@attrs.frozen
class OpenCall:
    """A call that has no final outcome yet, or on which the instance is stuck."""

    name: str
    key: str
    state: CallState
    attempt: int
    in_doubt: bool
    last_error: Cause | None = attrs.field(repr=cause_repr)
    due: datetime | None
    """The next attempt or, if it is pending, the timeout."""
    child: str | None
    participant: str | None
    """None for a child, and while the store has no definition of the saga."""
    in_line_since: datetime | None
    """Since when it has waited for its turn at the participant."""
    paused: bool
    """Whether it cannot go out until its participant is resumed."""
    references: tuple[str, ...] = ()
    """What its attempts gave to `Pending.on`, oldest first."""
    progress: Any = attrs.field(default=None, repr=False)
    """The latest value that was reported, as plain JSON values."""
    progress_at: datetime | None = None

    @property
    def standing(self) -> str:
        """Its state in words that follow its name, such as "is in flight"."""
        if self.paused:
            return f"waits for its turn at {self.participant}, which is paused"
        if self.in_line_since and self.participant:
            return f"waits for its turn at {self.participant}"
        return {
            "queued": "waits for its turn",
            "sent": "is in flight",
            "pending": "waits for its child" if self.child else "waits for a reply",
            "backoff": "will be tried again",
            "blocked": "has failed, and is not tried again by itself",
        }.get(self.state, "is done")


@attrs.frozen
class RequestSummary:
    """A request that was stored for the instance, and its verdict. It leaves out the payload."""

    kind: str
    sent: datetime
    status: Verdict
    reason: str | None = attrs.field(repr=False)
    number: int = 0
    """As in its `Receipt`."""
    by: str | None = None


@attrs.frozen
class Inspection:
    """What `Client.show` returns."""

    instance: Instance[Any]
    calls: list[OpenCall]
    timers: list[tuple[str, datetime]]
    held_signals: list[str]
    requests: list[RequestSummary]
    advice: list[Advice]
    """Commands that apply now, each with what it would do."""
    history: list[Event]
    locks: list[str] = attrs.field(factory=list, repr=False)
    """The keys that it holds."""
    ahead: Ahead | None = attrs.field(default=None, repr=False)
    """The instance and the key that it waits for."""
    actions: list[Action] = attrs.field(factory=list)
    """The requests that it would accept now."""

    @property
    def waits_in_words(self) -> str | None:
        if (ahead := self.ahead) is None:
            return None
        where = "holds" if ahead.holds else "is first in line for"
        return f"for {ahead.id}, which {where} the key {ahead.key}"


@attrs.frozen
class StoredInstance:
    """All that the store has on one instance, decoded."""

    row: Row
    machine: Machine
    history: list[Event]
    requests: list[Posted]
    reports: progress.Reports


def load(store: Store, row: Row) -> StoredInstance:
    """Read the journal, and the row again so that both are of one revision."""
    pages: list[str] = []
    with damage.reading(store, row.id):
        loaded, requests = store.load([row.uid]), store.requests(row.id)
    if loaded:  # It is empty if the instance has just been purged.
        [(row, pages)] = loaded
    return StoredInstance(
        row=row,
        machine=rows.machine_of(row, pages),
        history=rows.history_of(row, pages),
        requests=requests,
        reports=by_key(store.progress([row.uid])) if isinstance(store, KeepsProgress) else {},
    )


def inspect(
    instance: Instance[Any],
    definition: Definition | None,
    stored: StoredInstance,
    pauses: Iterable[Pause],
    ahead: Ahead | None,
) -> Inspection:
    machine = stored.machine
    calls = _open_calls(definition, stored, {each.participant for each in pauses})
    to_resume = sorted({call.participant for call in calls if call.paused and call.participant})
    actions = actions_for(definition, machine)
    return Inspection(
        instance=locks.with_waiting_for(instance, ahead),
        calls=calls,
        timers=_timers(machine.head),
        held_signals=[signal.name for signal in machine.held_signals.values()],
        requests=list(map(_summary, stored.requests)),
        advice=[*map(resume_advice, to_resume), *advice_for(definition, machine, actions)],
        history=stored.history,
        locks=lock.keys if (lock := machine.head.lock) and lock.state == "held" else [],
        ahead=ahead,
        actions=actions,
    )


def _summary(posted: Posted) -> RequestSummary:
    by = getattr(rows.request_of(posted), "by", None)
    sent = moment(posted.sent)
    return RequestSummary(posted.kind, sent, posted.verdict, posted.reason, posted.number, by)


def _timers(head: Head) -> list[tuple[str, datetime]]:
    timers = []
    if head.timer:
        name, due = head.timer
        timers.append((name, moment(due)))
    if head.deadline:
        timers.append(("deadline", moment(head.deadline)))
    return timers


def _open_calls(
    definition: Definition | None, stored: StoredInstance, paused: set[str]
) -> list[OpenCall]:
    """The calls that hold the instance up come first."""
    machine, history = stored.machine, stored.history
    if machine.head.holder:  # This is a copy, and the peer that has the instance has moved on.
        return []
    calls = (*machine.blocked.values(), *machine.stuck_children.values(), *machine.open_calls())
    distinct = {call.number: call for call in calls}
    names_by_key = {event.key: event.name for event in history}
    return [
        _with_progress(
            _open_call(machine, call, names_by_key, _participant(definition, call), paused),
            definition,
            stored,
            call,
        )
        for call in distinct.values()
    ]


def _with_progress(
    shown: OpenCall, definition: Definition | None, stored: StoredInstance, call: CallRecord
) -> OpenCall:
    """A runner moves a pending call's timeout only when it comes, so it is moved here too."""
    if not (reports := stored.reports.get(shown.key)):
        return shown
    if definition and shown.participant:
        progress.restart_timeouts(definition, stored.machine, {shown.key: reports})
    latest = progress.latest(reports, call)
    return attrs.evolve(
        shown,
        due=None if call.due is None else moment(call.due),
        progress=codec.decode(latest.value) if latest else None,
        progress_at=moment(latest.at) if latest else None,
    )


def _participant(definition: Definition | None, call: CallRecord) -> str | None:
    """After a rollback, the saved definition may lack the call's step or its compensation."""
    transition = definition.named.get(call.transition) if definition else None
    if transition is None or transition.child:
        return None
    spec = transition if call.is_step else transition.compensation
    return spec.at if spec else None


def _open_call(
    machine: Machine,
    call: CallRecord,
    names_by_key: dict[str | None, str | None],
    participant: str | None,
    paused: set[str],
) -> OpenCall:
    key = call_key(machine.uid, call.number)
    # There may be no definition at hand, so a compensation's name comes from what was recorded.
    name = call.failure.step if call.failure else names_by_key.get(key)
    if call.is_compensation and name in (None, call.transition):  # A child's has no name.
        name = f"the undo of {call.transition}"
    since = call.in_line_since if call.state == "queued" else None
    return OpenCall(
        name=name or call.transition,
        key=key,
        state=call.state,
        attempt=call.attempt,
        in_doubt=call.doubt,
        last_error=shown_cause(call.failure),
        due=None if call.due is None else moment(call.due),
        child=children.id_of(machine, call) if _depends_on_a_child(machine, call) else None,
        participant=participant,
        in_line_since=None if since is None else moment(since),
        paused=participant in paused and call.state in ("queued", "backoff"),
        references=tuple(call.references or ()),
    )


def _depends_on_a_child(machine: Machine, call: CallRecord) -> bool:
    failure = call.failure
    was_abandoned = (
        failure is not None
        and failure.reason == CHILD_ABANDONED
        and failure.details == children.id_of(machine, call)  # A handler may give that reason too.
    )
    # A call that waits for a participant always has a timeout.
    waits_for_child = call.state == "pending" and call.due is None
    return call.child_stuck is not None or was_abandoned or waits_for_child
