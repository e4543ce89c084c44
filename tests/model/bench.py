"""The real core, with a store's round trips, and the model looking on."""

import json
from collections import Counter, deque
from collections.abc import Callable
from functools import partial

import attrs
import msgspec

from sagafsm.core import events, forgetting, lines
from sagafsm.core.decide import decide
from sagafsm.core.decision import SendRequest, Spawn
from sagafsm.core.keys import call_key
from sagafsm.core.machine import Machine
from sagafsm.runtime.loading import abridged_machine_of, pages_before_restatement
from sagafsm.storage import rows
from sagafsm.views import event_view
from tests.model.judge import ENDED, Life
from tests.model.records import BLIND, Answer, Horizon, Job
from tests.model.rules import ROUNDING, is_on_a_cycle

NOBODY = ()
_JOURNALED = ("head", "path", "calls", "held_signals", "first_data", "terms")


@attrs.frozen
class Mail:
    """A request in the store. `tell(accepted)` gives it to the model."""

    request: events.Request
    sent: float
    tell: Callable | None
    job: Job | None = None
    """The call that it answers."""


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
    unsent: dict = attrs.Factory(dict)
    """By call number: those of them that have not reached their transport."""
    repeat_rejection: Callable | None = None
    """Delivers the latest rejection once more."""
    requests_to_pivot: int = 0
    in_line: tuple = ()

    @property
    def definition(self):
        return self.life.plan.saga.definition


def _asks(report):
    return report.pivot_request % 2 == 1


def write_page(machine, pages, *, may_forget=True):
    """Add a page to the journal, as a runner's commit does."""
    page = forgetting.take_page(machine, len(pages) + 1) if may_forget else machine.take_page()
    pages.append(rows.text(page))
    if page.restatement:
        busy = {
            call.visit for call in (*machine.unsettled_calls(), *machine.stuck_children.values())
        }
        kept = {index for index in machine.path if index < machine.head.final_visits}
        assert kept <= busy, "it keeps a turn that lies behind its checkpoint"
    return page


def load(row, pages):
    """The instance as a runner loads it, which is from the page that last restated it."""
    head = rows.read_head(row.head)
    if head.abridged and head.phase == "forward":
        return abridged_machine_of(row, pages[head.abridged.revision - 1 :])
    return rows.machine_of(row, pages[pages_before_restatement(row) :])


def remember_for(event, machine, row, pages):
    """Do what a runner does about news of a forgotten call. True if it had to."""
    news = event.request if isinstance(event, events.Stored) else event
    is_answer = isinstance(news, events.Answer)
    if not (is_answer or isinstance(news, events.ChildReport)):
        return False
    if not forgetting.needs_the_past(machine, news):
        return False
    number = forgetting.late_step(machine.head, machine.uid, news) if is_answer else None
    remember(machine, row, pages, [number])
    return True


def remember(machine, row, pages, steps=()):
    whole = map(rows.read_page, pages)
    forgetting.remember(machine, forgetting.read_past(rows.machine_of(row, []), whole, steps))


class Bench:
    """A subclass gives it `dispatch`, for each command that goes out, `meanwhile` and `race`."""

    def __init__(self, plan, dice, seen):
        self.plan, self.dice, self.seen, self.now = plan, dice, seen, 1000.0
        self.members, self.owners, self.trace = {}, {}, []
        self.room = {}
        """By participant that is crowded: how many calls of each kind one decision may send."""

    def chance(self, odds):
        return self.dice.random() < odds

    def apply(self, member, event, tell=None, reach=None):
        """`tell(accepted)` gives the event to the model."""
        if self.chance(0.1):
            self.reload(member)
        if self.chance(0.1) and not isinstance(event, events.Wake):
            reach = NOBODY  # As when a runner drains.
        life, machine, horizon = member.life, member.machine, self.horizon_of(event)
        self.trace.append(f"{self.now:.2f} {machine.id} <- {event}")
        earlier, raised_earlier = self.before_request(member, horizon)
        row = self.row(member) if machine.head.checkpoint or machine.is_abridged else None
        if machine.is_abridged and self.would_unwind(member, event):
            remember(machine, row, member.pages)  # A runner would pause here, and load it whole.
        raised = self.plan.bug.raised
        has_remembered = bool(row and remember_for(event, machine, row, member.pages))
        self.seen["a forgotten step was read from the journal"] += has_remembered
        is_unsent = member.unsent.__contains__
        turn = decide(member.definition, machine, event, self.now, reach, is_unsent, self.room_for)
        self.check_room(machine, turn)
        must_forget = has_remembered or machine.head.abridged
        page = write_page(machine, member.pages, may_forget=must_forget or self.chance(0.8))
        member.due, member.in_line = turn.due, turn.in_line
        saga = member.definition.name
        history = [event_view(machine.id, machine.uid, saga, 1, entry) for entry in page.history]
        member.history += history
        self.trace += [f"    {e.kind} {e.name} {e.key} {e.attempt} {e.reason}" for e in history]

        life.looks(self.now, horizon)
        for entry in history[:earlier]:
            self.observe(member, entry, is_timer=True)
        life.raised |= raised_earlier
        if horizon.is_request:
            request = event.request if isinstance(event, events.Stored) else event
            life.takes_request(horizon.time, is_report=isinstance(request, events.ChildReport))
        if tell:
            tell(turn.refusal is None)
        life.raised |= self.plan.bug.raised - raised > raised_earlier
        for entry in history[earlier:]:
            self.observe(member, entry, is_timer=isinstance(event, events.Wake | events.Tick))
        for effect in turn.effects:
            self.carry_out(member, effect)
        interrupted = event.call if isinstance(event, events.Interrupted) else None
        withdrawn = [number for number in turn.withdrawn if number != interrupted]
        life.withdrew({self.withdraw(member, number).key for number in withdrawn})
        life.stopped_waiting_for({call_key(machine.uid, number) for number in turn.interrupted})
        assert not (turn.commands and isinstance(event, events.Stored)), "sent before the Wake"
        for number, command in turn.commands:
            assert self.owners.setdefault(command.key, member) is member, "two instances, one key"
            life.sent(command, json.loads(command.payload), json.loads(command.result or "null"))
            self.dispatch(member, number, command)
        head = machine.head
        cause = head.cause and (head.cause.step, head.cause.reason)
        life.shows(head.status, head.state, json.loads(machine.data), cause)
        if head.status == "running":  # Or else a timer would be wrong, if the state had one.
            assert abs(head.entered - life.entered) < ROUNDING, "entered at the wrong time"
        if head.status == "stuck":
            assert head.stuck, "stuck, and it does not say why"
            assert (head.stuck.reason == "late_pivot") == life.late_pivot, "a late pivot is hidden"
            told = next(entry for entry in reversed(member.history) if entry.kind == "stuck")
            assert told.reason == head.stuck.reason, "the history does not say why it is stuck"
            self.seen.update(f"stuck: {trouble}" for trouble in life.troubles())
        self.seen.update(life.notes)
        life.notes.clear()
        return turn

    def would_unwind(self, member, event):
        copy = self.restored(member)
        remember_for(event, copy, self.row(member), member.pages)
        decide(member.definition, copy, event, self.now, NOBODY, member.unsent.__contains__)
        return copy.head.phase != "forward"

    def room_for(self, participant, kind):
        return self.room.get(participant, 1000)

    def check_room(self, machine, turn):
        sent = Counter(
            (command.participant, lines.kind_of(machine.calls[number]))
            for number, command in turn.commands
        )
        assert all(sent[line] <= self.room_for(*line) for line in sent), "sent without room"
        self.seen.update(f"a call waited in line: {line.kind}" for line in turn.in_line)

    def horizon_of(self, event):
        if isinstance(event, events.Stored):
            return Horizon(event.sent, is_request=True)
        if isinstance(event, events.Wake):
            return Horizon(event.through or self.now)
        if isinstance(event, events.Request) and not isinstance(event, events.Answer):
            return Horizon(self.now, is_request=True)
        return BLIND

    def before_request(self, member, horizon):
        """How many history entries, and calls of a function with a bug, come before a request.

        The history does not show every request, so a copy is given one that does nothing.
        """
        if not horizon.is_request or member.due is None or member.due > self.now:
            return 0, False
        copy, raised = self.restored(member), self.plan.bug.raised
        nothing = events.Stored(events.Resolve("nothing", True), horizon.time)
        decide(member.definition, copy, nothing, self.now, NOBODY, member.unsent.__contains__)
        history = copy.take_page().history
        while history and history[-1].kind in ("stuck", "resumed", "dead_letter", "withdrawn"):
            history = history[:-1]  # These are added at the end of a turn.
        return len(history), self.plan.bug.raised > raised

    def withdraw(self, member, number):
        member.flights.pop(number, None)
        return member.unsent.pop(number)

    def observe(self, member, entry, is_timer):
        life = member.life
        if entry.kind == "moved":
            life.moved(entry.name, entry.state)
        elif entry.kind == "at_pivot":
            life.came_to_its_pivot(entry.name)
        elif entry.kind == "otherwise":
            life.fell_back(entry.name, entry.state)
        elif entry.kind == "moved_back":
            life.moved_back(entry.name, entry.state)
        elif entry.kind in ENDED:
            life.ended(entry.kind)
        elif entry.kind == "deadline":
            life.deadline_passed([(mail.sent, mail.job) for mail in member.mail])
        elif entry.kind == "doubt" and is_timer and entry.reason != "interrupted":
            life.timed_out(entry.key)
        elif entry.kind == "doubt" and entry.reason == "crash":
            life.answered_directly(entry.key, Answer(entry.attempt, "doubt", reason="crash"))
        self.seen[f"event: {entry.kind}"] += 1

    def carry_out(self, member, effect):
        if isinstance(effect, Spawn):
            row = rows.row_of(effect.definition, effect.machine, 0, self.now, self.now)
            name = row.id.rpartition("#")[2].partition(".")[0]
            life = member.life.spawned(name, json.loads(row.input))
            assert row.id not in self.members, "two children, one id"
            self.members[row.id] = Member(life, rows.machine_of(row, []), self.now)
        elif isinstance(effect, SendRequest):
            to = self.members[effect.to]
            if isinstance(effect.request, events.Recall):
                member.life.recalls(to.life)
            elif isinstance(effect.request, events.MayPivot):
                member.life.allows(to.life)
            elif isinstance(effect.request, events.ChildReport):
                member.requests_to_pivot = effect.request.pivot_request
                member.life.reports(_asks(effect.request))
                self.race(member)
            tell = partial(self.tell_letter, member, to, effect.request)
            has_ended = (
                isinstance(effect.request, events.ChildReport) and effect.request.status in ENDED
            )
            self.post(
                to, effect.request, tell, member.life.owner if has_ended else None, effect.sent
            )
            if has_ended and effect.request.status == "completed":
                assert effect.sent == member.life.entered, "a report does not say when it happened"
        elif effect.kind == "signal":
            member.life.discarded(effect.name, json.loads(effect.body))

    def row(self, member):
        return rows.row_of(member.definition, member.machine, 0, self.now, member.due)

    def restored(self, member):
        return load(self.row(member), member.pages)

    def reload(self, member):
        old, new = member.machine, self.restored(member)
        member.machine = new
        for part in _JOURNALED:
            assert getattr(new, part) == getattr(old, part), f"the journal lost part of {part}"
        # A machine that was abridged does not get back the values that no record refers to.
        assert new.values.items() >= old.values.items(), "the journal lost a value"

    def post(self, member, request, tell=None, job=None, sent=None):
        """Store a request, which waits there until a runner reads it."""
        sent = sent or self.now
        request = rows.request_of(rows.post_of(member.machine.id, request, sent))
        member.mail.append(Mail(request, sent, tell, job))

    def ask(self, member, request, tell=None):
        """A request that is judged at once. Nothing else may be waiting."""
        assert not member.mail
        if self.chance(0.5):
            return self.apply(member, request, tell)
        turn = self.apply(member, events.Stored(request, self.now), tell)
        if member.repeat_rejection and self.chance(0.3):
            member.repeat_rejection()
        self.apply(member, events.Wake(self.now))
        return turn

    def read_mail(self, member, *, after_crash=False):
        """Take what is in the store now. More can come before the runner is through with it."""
        polled = self.now
        for _ in range(len(member.mail)):
            mail = member.mail.popleft()
            self.seen["a request waited in the store"] += mail.sent < polled
            self.apply(member, events.Stored(mail.request, mail.sent), mail.tell)
        if after_crash:
            self.apply(member, events.Crashed(), reach=NOBODY)
            member.life.check_nothing_is_in_flight()
        self.meanwhile(member)
        self.apply(member, events.Wake(polled))

    def tell_letter(self, sender, member, request, accepted):
        life = member.life
        if isinstance(request, events.ChildReport):
            data, cause = json.loads(request.data or "null"), request.cause
            life.heard(sender.life, request.status, data, cause and cause.reason, _asks(request))
        elif isinstance(request, events.MayPivot):
            life.was_allowed(request.count == member.requests_to_pivot)
        elif isinstance(request, events.Recall):
            self.seen[f"child recalled when {life.status}"] += 1
            life.recalled()
        elif isinstance(request, events.TryAgain):
            life.asked_to_retry(accepted)

    def answer(self, member, number, command, outcome, *, by_reply=False, by_store=False):
        life, key, attempt = member.life, command.key, None if by_reply else command.attempt
        job, tries = life.keys[key]
        if member.flights.get(number) is command and not by_reply:
            del member.flights[number]
        if outcome.kind == "rejected" and not by_reply:
            member.repeat_rejection = partial(self.answer, member, number, command, outcome)
        event = events.Answer(key if by_reply else number, attempt, outcome, self.now - tries.since)
        result = json.loads(outcome.result or "null")
        not_before = self.now + outcome.retry_after if outcome.retry_after else 0.0
        facts = outcome.reason, outcome.uncertain, outcome.final, not_before
        told = Answer(attempt, outcome.kind, result, *facts)

        def tell(accepted):
            assert accepted, "a reply was refused"
            life.answered(key, told)

        def refuse(accepted):
            if job.is_behind_a_checkpoint and not is_on_a_cycle(life.plan, job.visit.way):
                return  # It may be let pass as old news. The ledger shows if it changed anything.
            assert not accepted, "a reply by name was taken where the name can mean two calls"
            where = "on a cycle" if is_on_a_cycle(life.plan, job.visit.way) else "for an item"
            self.seen[f"a reply by name was refused {where}"] += 1

        is_stored = by_store or (self.chance(0.8 if by_reply else 0.05))
        if not is_stored:
            self.apply(member, event, lambda _: life.answered_directly(key, told))
            return
        event = msgspec.structs.replace(event, call=key)
        if by_reply and self.chance(0.7):
            named = msgspec.structs.replace(event, call=command.declaration)
            if life.may_be_named(job):
                self.seen["a reply by name"] += 1
                event = named
            else:
                self.post(member, named, refuse)
        self.post(member, event, tell, job)
