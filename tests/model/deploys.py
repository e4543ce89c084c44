"""Runs a family of instances while releases take turns at it, and keeps the participants' books.

Each turn is a claim: the instance is read from its journal, held to the rule for edits, adopted,
and written back. The end is judged by the books, and by the plan of whichever release made a call.
"""

import copy
import json
import random

import attrs

from sagafsm.core import adoption, edits, events
from sagafsm.core.decide import decide
from sagafsm.core.decision import SendRequest, Spawn
from sagafsm.core.keys import call_key
from sagafsm.core.machine import Machine
from sagafsm.core.records import ENDED, Head
from sagafsm.definition.graph import Paths
from sagafsm.messages import TIMED_OUT, Outcome
from sagafsm.storage import rows
from tests.model.bench import load, remember_for, write_page
from tests.model.generated import REASONS, Data, Way, result_of

LONG = 1e6
HOPELESS = {"no_way_on", "abort", "deadline", "child_stuck"}
"""Past its pivot, a generated saga can be stuck on these with no edit and no fault."""


class Release:
    def __init__(self, name, plan):
        self.name = name
        self.plans = {each.name: each for each in plan.family()}
        self.paths = {name: Paths(each.saga.definition) for name, each in self.plans.items()}

    def breaches(self, stored):
        if stored.row.saga not in self.paths:
            return {edits.Breach("the saga", is_missing=True)}
        return edits.breaches_for(self.paths[stored.row.saga], stored.machine(), None)

    def way(self, saga, name):
        plan = self.plans[saga]
        return next((way for way in (*plan.ways, *plan.parts()) if way.name == name), None)


@attrs.define(eq=False)
class Stored:
    """An instance in the store, with what its history has shown."""

    row: object
    pages: list = attrs.Factory(list)
    mail: list = attrs.Factory(list)
    last_release: Release | None = None
    current: set = attrs.Factory(set)
    """The keys of the calls that it has made since it last moved."""
    kept: set = attrs.Factory(set)
    """The keys of the calls with which it moved on."""
    final: set = attrs.Factory(set)
    """Those of them that lie behind a checkpoint."""
    has_crossed_a_pivot: bool = False

    def machine(self):
        return load(self.row, self.pages)


@attrs.define
class Booking:
    """A step's key in the books. `way` is its declaration in the release that first sent it."""

    way: Way
    result: object = None
    stands: bool = False
    is_a_dead_letter: bool = False


class Family:
    def __init__(self, release, seed):
        self.seed, self.dice, self.now = seed, random.Random(seed), 1000.0
        self.faults, self.repairs = self.dice.choice([2, 5, 9]), 30
        self.books, self.children, self.stragglers, self.trace = {}, {}, [], []
        self.undone = set()
        """The keys of the steps whose compensations have run."""
        plan = release.plans["root"]
        data = attrs.asdict(Data(a=self.dice.randrange(4), b=self.dice.randrange(4)))
        machine = Machine("root", "r", self.now, Head(plan.states[0]), json.dumps(data))
        self.root = Stored(rows.row_of(plan.saga.definition, machine, 0, self.now, self.now))
        self.stored = {"root": self.root}

    def copy(self, release):
        """The same family, to finish in another way. It has only met this release so far."""
        ways = [way for plan in release.plans.values() for way in (*plan.ways, *plan.parts())]
        dice = random.Random(self.seed)
        shared = {id(each): each for each in (release, *ways)} | {id(self.dice): dice}
        return copy.deepcopy(self, shared | {id(self.trace): list(self.trace)})

    def chance(self, odds):
        return self.dice.random() < odds

    def fault(self, odds):
        happens = self.faults > 0 and self.chance(odds)
        self.faults -= happens
        return happens

    def live(self):
        """The instances that a gate looks at: a live root can recall its completed children."""
        recallable = ("completed",) if self.root.row.status not in ENDED else ()
        return [s for s in self.stored.values() if s.row.status not in {*ENDED} - {*recallable}]

    # What happens.

    def next(self, releases):
        """Let one thing happen. Of `releases`, the first that may take an instance does."""
        everyone = list(self.stored.values())
        dues = [each.row.due for each in everyone if each.row.due is not None]
        ready = [s for s in everyone if s.mail or (s.row.due or 2 * LONG**2) <= self.now]
        stuck = [each for each in everyone if each.row.status == "stuck"] if self.repairs else []
        waits = [(each, name) for each in everyone for name in self.waits_of(each, releases)]
        if self.fault(0.04):
            self.post(self.root, events.Cancel())
        elif self.chance(0.05) and (early := self.any_signal(releases)):
            self.post(self.root, early)
        elif self.stragglers and self.chance(0.1):
            self.land_late()
        elif ready:
            self.claim(self.dice.choice(ready), releases)
        elif waits and (min(dues, default=LONG**2) > self.now + 1000 or self.chance(0.5)):
            stored, name = self.dice.choice(waits)
            self.post(stored, events.Signal(name, "7", LONG))
        elif stuck:
            self.repairs -= 1
            is_lost = any(each.machine().head.stuck.reason == "no_way_on" for each in stuck)
            self.post(self.dice.choice(stuck), events.TryAgain())
            if is_lost:
                self.post(self.root, events.Cancel())
        elif dues:
            self.now = min(dues)
        elif self.stragglers:
            self.land_late()
        else:
            return False
        return True

    def any_signal(self, releases):
        names = [w.name for each in releases for w in each.plans["root"].ways if w.kind == "wait"]
        # They stop after a while, or they could keep a loop going for ever.
        is_live = self.root.row.status == "running" and len(self.root.pages) < 150
        return events.Signal(self.dice.choice(names), "7", LONG) if names and is_live else None

    def waits_of(self, stored, releases):
        row = stored.row
        if row.status != "running" or rows.read_head(row.head).in_transition:
            return []
        plans = [each.plans[row.saga] for each in releases if row.saga in each.plans]
        return [w.name for p in plans for w in p.ways if w.kind == "wait" and row.state in w.edges]

    def post(self, stored, request, sent=None):
        sent = sent or self.now
        stored.mail.append((rows.request_of(rows.post_of(stored.row.id, request, sent)), sent))

    def taker(self, stored, releases):
        """As in the poller: one that has all that the instance needs, or else all that is vital."""
        found = [(each, each.breaches(stored)) for each in releases]
        able = [each for each, breaches in found if not breaches]
        able += [each for each, breaches in found if all(b.can_wait for b in breaches)]
        if stored.row.status in ENDED and stored.machine().open_compensations:
            able.append(stored.last_release)  # No gate sees this, so it waits for its release.
        assert able, f"no release can carry {stored.row.id}: {[b for _, b in found]}"
        return able[0]

    def claim(self, stored, releases):
        release, machine = self.taker(stored, releases), stored.machine()
        stored.last_release, saga = release, stored.row.saga
        definition = release.plans[saga].saga.definition
        adoption.adopt(definition, machine, self.now)
        out = []

        def apply(event, reachable=None):
            remember_for(event, machine, stored.row, stored.pages)
            decision = decide(definition, machine, event, self.now, reachable)
            page = write_page(machine, stored.pages)
            self.trace.append(f"{release.name} {machine.id} <- {event}")
            self.trace += [f"    {e.kind} {e.name} {e.call} {e.reason}" for e in page.history]
            stored.row = rows.row_of(definition, machine, 0, self.now, decision.due)
            self.read_history(stored, page.history)
            for effect in decision.effects:
                self.carry_out(stored, effect)
            out.extend(decision.commands)

        mail, stored.mail = stored.mail, []
        for request, sent in mail:
            if isinstance(request, events.Signal):
                request = events.Signal(request.name, "7", LONG, sent, for_another_release=True)
            apply(events.Stored(request, sent), ())
        if machine.sent_count:
            apply(events.Crashed(), ())
        apply(events.Wake(self.now))
        while out:
            number, command = out.pop(self.dice.randrange(len(out)))
            outcome = self.deliver(stored, command)
            if self.fault(0.08):  # The runner dies, with this answer and other calls unheard.
                stored.row.due = self.now
                return
            # A runner that drains sends nothing more, and leaves calls queued for the next.
            apply(events.Answer(number, command.attempt, outcome), () if self.chance(0.6) else None)

    def read_history(self, stored, history):
        for entry in history:
            if entry.kind == "sent" and entry.call > 0:
                stored.current.add(call_key(stored.row.uid, entry.call))
            elif entry.kind == "moved":
                stored.kept |= stored.current
                way = stored.last_release.way(stored.row.saga, entry.name)
                stored.has_crossed_a_pivot |= way.pivot
                if way.checkpoint:
                    stored.final, stored.has_crossed_a_pivot = set(stored.kept), False
            elif entry.kind == "unwinding":
                assert not stored.has_crossed_a_pivot, "it unwinds past its pivot"
            if entry.kind in ("moved", "otherwise"):
                stored.current = set()

    def carry_out(self, stored, effect):
        if isinstance(effect, Spawn):
            child = Stored(rows.row_of(effect.definition, effect.machine, 0, self.now, self.now))
            name = child.row.id.rpartition("#")[2].partition(".")[0]
            key = call_key(stored.row.uid, effect.machine.head.parent.call)
            self.stored[child.row.id] = child
            self.children[key] = stored.last_release.way(stored.row.saga, name), child
        elif isinstance(effect, SendRequest):
            self.post(self.stored[effect.to], effect.request, effect.sent)
        elif effect.kind == "reply":
            assert stored.row.status in ENDED, "a live instance turned a reply away"
            self.books[effect.name].is_a_dead_letter = True

    # The participants.

    def deliver(self, stored, command):
        if command.key != command.step_key:
            return self.undo(stored, command)
        way = stored.last_release.way(command.saga, command.declaration)
        booking = self.books.setdefault(command.key, Booking(way))
        assert command.participant == booking.way.at, "one key went to two participants"
        if not booking.stands and self.fault(0.25):
            is_final = all(each.key != command.key for _, each in self.stragglers)
            return Outcome.failure("rejected", self.dice.choice(REASONS), final=is_final)
        # If a step lands after its undo and its reply is lost too, no runner can know of it.
        is_overtaken = command.key in self.undone
        if not (booking.stands or way.pivot) and (is_overtaken or self.fault(0.15)):
            self.stragglers.append((stored, command))
            return TIMED_OUT
        outcome = self.land(command)
        return TIMED_OUT if self.fault(0.15) else outcome

    def land(self, command):
        booking = self.books[command.key]
        if booking.result is None:
            booking.stands = True
            booking.result = result_of(booking.way.name, json.loads(command.payload), command.key)
        return Outcome.success(booking.result)

    def land_late(self):
        stored, command = self.stragglers.pop(self.dice.randrange(len(self.stragglers)))
        self.post(stored, events.Answer(command.key, command.attempt, self.land(command)))

    def undo(self, stored, command):
        assert command.name.startswith("undo_"), "a step was sent in place of its compensation"
        if self.fault(0.3):
            return self.dice.choice([TIMED_OUT, Outcome.failure("rejected", "closed")])
        self.undone.add(command.step_key)
        booking = self.books.get(command.step_key)
        if booking is None:  # It is that of a move or a wait, or its step never arrived.
            return Outcome("succeeded")
        way = booking.way
        if undo := way.compensation:
            assert (command.participant, command.name) == (undo.at, undo.name), "undone elsewhere"
            # A compensation that is repeated after a late success keeps its first payload.
            has_result = command.step_outcome == "succeeded" and command.attempt == 1
            if way.into and has_result and not (way.send or undo.send):
                given = json.loads(command.payload)
                is_known = way.each or given[way.into] == booking.result
                assert is_known, "the compensation cannot find the result"
        booking.stands = False
        return Outcome("succeeded")

    # The end.

    def judge(self):
        """How the family ended, once it has been shown to be whole or wholly undone."""
        for stored in self.stored.values():
            if stored.row.status == "stuck":
                reason = stored.machine().head.stuck.reason
                assert reason in HOPELESS, f"{stored.row.id} is stuck on {reason}"
        status = self.root.row.status
        if all(each.row.status != "stuck" for each in self.stored.values()):
            self._judge(self.root, is_whole=status == "completed")
            return status
        return "stuck"

    def _judge(self, stored, *, is_whole):
        wanted = "completed" if is_whole else "compensated"
        assert stored.row.status == wanted, f"{stored.row.id} is {stored.row.status}"
        for number in range(1, stored.machine().last_call + 1):
            key = call_key(stored.row.uid, number)
            is_kept = key in (stored.kept if is_whole else stored.final)
            if key in self.children:
                way, child = self.children[key]
                stays = is_kept or (not way.undo and child.row.status == "completed")
                self._judge(child, is_whole=stays)
            elif is_kept:
                assert self.books[key].stands, f"{key} is on the path, but has no effect"
            elif (booking := self.books.get(key)) and booking.stands:
                owed = booking.way.undo or booking.way.pivot
                assert not owed or booking.is_a_dead_letter, f"{key} was never undone"
