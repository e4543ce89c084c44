"""The real core, with a store's round trips, and the model looking on."""

import json
from collections import deque

import attrs

from sagafsm.core import events
from sagafsm.core.decide import decide
from sagafsm.core.machine import Machine
from sagafsm.core.turn import Letter, Spawn
from sagafsm.runtime import rows
from sagafsm.views import event_view
from tests.model import ENDED, Life

NOBODY = ()


@attrs.define(eq=False)
class Member:
    """An instance: as the core has it, as a store would, and as the model does."""

    life: Life
    machine: Machine
    due: float | None
    pages: list = attrs.Factory(list)
    history: list = attrs.Factory(list)
    mail: deque = attrs.Factory(deque)
    flights: dict = attrs.Factory(dict)
    """By call number: the attempts that a runner would be waiting on."""

    @property
    def definition(self):
        return self.life.plan.saga.definition


class Bench:
    """A subclass gives it `dispatch`, which takes each command that goes out."""

    def __init__(self, plan, dice, seen):
        self.plan, self.dice, self.seen, self.now = plan, dice, seen, 1000.0
        self.members, self.owners, self.trace = {}, {}, []

    def chance(self, odds):
        return self.dice.random() < odds

    def apply(self, member, event, tell=None, reach=None):
        """`tell(accepted)` gives the event to the model."""
        if self.chance(0.1):
            self.reload(member)
        if self.chance(0.1) and event is not events.WAKE:
            reach = NOBODY  # As when a runner catches up, or drains.
        life, machine, raised = member.life, member.machine, self.plan.bug.raised
        self.trace.append(f"{self.now:.2f} {machine.id} <- {event}")
        turn = decide(member.definition, machine, event, self.now, reach)
        page = machine.take_page()
        member.pages.append(rows.text(page))
        member.due = turn.due
        saga = member.definition.name
        history = [event_view(machine.id, machine.uid, saga, 1, entry) for entry in page.history]
        member.history += history
        self.trace += [f"    {e.kind} {e.name} {e.key} {e.attempt} {e.reason}" for e in history]

        life.advance(self.now)
        if tell:
            tell(turn.refusal is None)
        life.raised |= self.plan.bug.raised > raised
        for entry in history:
            self.observe(life, event, entry)
        for effect in turn.effects:
            self.carry_out(member, effect)
        for number, command in turn.commands:
            assert self.owners.setdefault(command.key, member) is member, "two instances, one key"
            life.sent(command, json.loads(command.payload), json.loads(command.result or "null"))
            self.dispatch(member, number, command)
        head = machine.head
        cause = head.cause and (head.cause.step, head.cause.reason)
        life.shows(head.status, head.state, json.loads(machine.data), cause)
        if head.status == "stuck":
            assert head.stuck, "stuck, and it does not say why"
            assert (head.stuck.reason == "late_pivot") == life.late_pivot, "a late pivot is hidden"
            told = next(entry for entry in reversed(member.history) if entry.kind == "stuck")
            assert told.reason == head.stuck.reason, "the history does not say why it is stuck"
            self.seen.update(f"stuck: {trouble}" for trouble in life.troubles())
        return turn

    def observe(self, life, event, entry):
        if entry.kind == "moved":
            life.moved(entry.name, entry.state)
        elif entry.kind == "otherwise":
            life.fell_back(entry.name, entry.state)
        elif entry.kind == "moved_back":
            life.moved_back(entry.name, entry.state)
        elif entry.kind in ENDED:
            life.ended(entry.kind)
        elif entry.kind == "doubt" and event is events.WAKE:
            life.timed_out(entry.key)
        elif entry.kind == "doubt" and isinstance(event, events.Crashed):
            life.answered(entry.key, entry.attempt, "doubt", reason="crash")
        self.seen[f"event: {entry.kind}"] += 1

    def carry_out(self, member, effect):
        if isinstance(effect, Spawn):
            row = rows.row_of(effect.definition, effect.machine, 0, self.now, self.now)
            name = row.id.rpartition("#")[2].partition(".")[0]
            life = member.life.spawned(name, json.loads(row.input))
            assert row.id not in self.members, "two children, one id"
            self.members[row.id] = Member(life, rows.machine_of(row, []), self.now)
        elif isinstance(effect, Letter):
            to = self.members[effect.to]
            if isinstance(effect.request, events.Recall):
                member.life.recalls(to.life)
            to.mail.append((member, rows.post_of(effect.to, effect.request, self.now)))
        elif effect.kind == "signal":
            member.life.discarded(effect.name, json.loads(effect.body))

    def reload(self, member):
        old = member.machine
        row = rows.row_of(member.definition, old, 0, self.now, member.due)
        member.machine = new = rows.machine_of(row, member.pages)
        for part in ("head", "values", "path", "calls", "held"):
            assert getattr(new, part) == getattr(old, part), f"the journal lost part of {part}"

    def wake(self, member):
        self.apply(member, events.WAKE)

    def read_mail(self, member):
        sender, post = member.mail.popleft()
        request, life = rows.request_of(post), member.life

        def tell(accepted):
            if isinstance(request, events.Report):
                data, cause = json.loads(request.data or "null"), request.cause
                life.heard(sender.life, request.status, data, cause and cause.reason)
            elif isinstance(request, events.Recall):
                self.seen[f"child recalled when {life.status}"] += 1
                life.recalled()
            elif isinstance(request, events.TryAgain):
                life.asked_to_retry(accepted)

        self.apply(member, request, tell)

    def answer(self, member, number, command, outcome, *, by_reply=False):
        key, attempt = command.key, None if by_reply else command.attempt
        tries = member.life.keys[key][1]
        if member.flights.get(number) is command and not by_reply:
            del member.flights[number]
        elapsed = self.now - tries.since
        answer = events.Answer(key if by_reply else number, attempt, outcome, elapsed)
        facts = (
            outcome.kind,
            json.loads(outcome.result or "null"),
            outcome.reason,
            outcome.uncertain,
        )
        self.apply(member, answer, lambda _: member.life.answered(key, attempt, *facts))
