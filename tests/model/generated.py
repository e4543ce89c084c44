"""Random sagas over the whole language.

A `Plan` is plain data, which a model can read without trusting the class body's reader, and
`saga_of` writes it as a real class. Every loop ends once faults and signals run out, provided
that participants answer with `result_of`.
"""

import random
import types
import zlib
from collections.abc import Callable

import attrs
from hypothesis import strategies as st

from sagafsm import (
    Abort,
    Retry,
    Saga,
    State,
    check,
    compensation,
    move,
    parallel,
    step,
    subsaga,
    wait,
)

PARTICIPANTS = ("bank", "depot", "post")
REASONS = ("declined", "sold_out")
TIMEOUT = 10.0
LONGEST_PAUSE = 4.0


@attrs.frozen
class Data:
    tag: str = "root"
    turns: int = 0
    a: int = 0
    b: int = 0
    c: int = 0
    many: list[int] = attrs.Factory(list)
    child: "Data | None" = None
    children: "list[Data]" = attrs.Factory(list)


@attrs.define
class Bug:
    """While it is `live`, the functions that have it raise. Clearing that is a deployed fix."""

    live: bool = True
    raised: int = 0


@attrs.frozen
class Pure:
    """A function of the data. `of` takes the data as a dict, and never raises."""

    text: str
    of: Callable = attrs.field(repr=False)
    bug: Bug | None = None

    def __call__(self, data):
        if self.bug and self.bug.live:
            self.bug.raised += 1
            raise ZeroDivisionError(self.text)
        return self.of(attrs.asdict(data))


@attrs.frozen
class Change(Pure):
    """An `update=`. `of` gives the fields that change."""

    def __call__(self, data):
        return attrs.evolve(data, **super().__call__(data))


@attrs.define(eq=False)
class Undo:
    name: str
    at: str
    send: Pure | None = None
    attempts: int | None = None


@attrs.define(eq=False)
class Way:
    """A transition. `edges` maps sources to targets, and `otherwise` reasons to states."""

    name: str
    kind: str
    edges: dict[str, str]
    at: str = ""
    when: Pure | None = None
    send: Pure | None = None
    each: Pure | None = None
    limit: int = 16
    into: str | None = None
    otherwise: dict[str | None, str] = attrs.Factory(dict)
    attempts: int | None = None
    pivot: bool = False
    undo: bool = True
    atomic: bool = True
    after: float | Pure | None = None
    since: str | None = None
    early: bool = True
    members: list["Way"] = attrs.Factory(list)
    child: "Plan | None" = None
    compensation: Undo | None = None
    update: Change | None = None
    interruptible: bool = False
    checkpoint: bool = False

    @property
    def parts(self):
        return self.members or [self]


@attrs.define(eq=False)
class Plan:
    """The first of `states` is the initial one. `done` is final, and `aborted` is an `Abort`."""

    name: str
    states: list[str]
    ways: list[Way]
    deadline: float | None
    bug: Bug
    saga: type | None = attrs.field(default=None, repr=False)

    def parts(self):
        return [part for way in self.ways for part in way.parts]

    def family(self):
        return [self, *(plan for p in self.parts() if p.child for plan in p.child.family())]


def result_of(step_name, payload, salt=""):
    """What a participant answers. A step that closes a loop counts the turn."""
    if step_name.startswith("count"):
        return payload["turns"] + 1
    return 1 + zlib.crc32(f"{step_name}{sorted(payload.items())}{salt}".encode()) % 997


def plans(*, simple=False, bugs=True):
    """A strategy for plans that pass `check`; the class is `plan.saga`.

    `simple` leaves out parallel blocks, sub-sagas and waits. With `bugs`, a few plans have a
    `when`, `send`, `each` or `after` that raises while `plan.bug.live`.
    """
    return st.builds(
        random_plan,
        st.integers(0, 2**32),
        st.integers(1, 6),
        simple=st.just(simple),
        bugs=st.just(bugs),
    )


def random_plan(seed, length, *, simple=False, bugs=True):
    """Drafts are careless on purpose, so that it is `check` that decides what is safe."""
    dice = random.Random(f"{seed}/{length}")
    return _Author(dice, simple, bugs).checked("root", length, depth=0, may_pivot=True)


def timed_plan(seed, *, with_steps):
    """A plan that is mostly waits and timers, in loops that `since` bounds, with a deadline."""
    return _Clockmaker(random.Random(seed), with_steps).checked("root", 1 + seed % 3, 0, True)


def plan_with_checkpoints(seed):
    """A plan that goes round loops, falls back often, and makes its past final on the way."""
    odds = Odds(pivot=0.6, checkpoint=0.4, loop=0.5, otherwise=0.9, deadline=0.5)
    return _Author(random.Random(seed), False, False, odds).checked("root", 2 + seed % 3, 0, True)


def plan_with_a_child_as_pivot(seed):
    """A plan whose pivot is mostly a child, with a pivot of any kind."""
    odds = Odds(pivot=0.95, child_as_pivot=6, move=3, otherwise=0.8)
    return _Author(random.Random(seed), False, False, odds).checked("root", 1 + seed % 2, 0, True)


THEMES = plan_with_checkpoints, plan_with_a_child_as_pivot


def saga_of(plan):
    def body(names):
        states = {
            name: Abort() if name == "aborted" else State(initial=not i, final=name == "done")
            for i, name in enumerate(plan.states)
        }
        for name, state in states.items():
            names[name] = state
        for way in plan.ways:
            _declare(way, states, names)

    settings = {"name": plan.name, "deadline": plan.deadline}
    if any(part.each and part.compensation and part.compensation.send for part in plan.parts()):
        settings["ignore"] = ["same-undo-for-each"]
    return types.new_class(plan.name.title(), (Saga[Data],), settings, body)


def _declare(way, states, names):
    def pick(*options):
        return {option: getattr(way, option) for option in options}

    def edge():
        first, *others = (states[a].to(states[b]) for a, b in way.edges.items())
        for other in others:
            first = first | other
        return first

    def patience(attempts):
        return {"retry": Retry(attempts, 1, 2, LONGEST_PAUSE), "timeout": TIMEOUT}

    routes = {reason: states[state] for reason, state in way.otherwise.items()}
    otherwise = routes.get(None, routes or None)
    shared = pick("when", "send", "each", "limit", "into", "pivot", "checkpoint", "undo")
    if way.kind == "parallel":
        members = [_declare(member, states, names) for member in way.members]
        declared = parallel(*members, otherwise=otherwise, **pick("pivot", "checkpoint"))
    elif way.kind == "step":
        options = shared | pick("at", "atomic", "interruptible") | patience(way.attempts)
        declared = step(edge(), otherwise=otherwise, **options)
    elif way.kind == "subsaga":
        declared = subsaga(edge(), way.child.saga, otherwise=otherwise, **shared)
    elif way.kind == "wait":
        declared = wait(edge(), **pick("into", "early", "pivot", "checkpoint"))
    else:
        options = pick("when", "after", "update", "pivot", "checkpoint")
        declared = move(edge(), since=states.get(way.since), **options)
    names[way.name] = declared
    if undo := way.compensation:
        at = None if undo.at == way.at else undo.at
        names[undo.name] = compensation(declared, at, send=undo.send, **patience(undo.attempts))
    return declared


@attrs.frozen
class Odds:
    """How often some parts are drawn. `child_as_pivot` and `move` are weights."""

    pivot: float = 0.45
    checkpoint: float = 0.05
    loop: float = 0.15
    otherwise: float = 0.3
    deadline: float = 0.2
    child_as_pivot: float = 1.5
    move: float = 1


class _Author:
    def __init__(self, dice, simple, bugs, odds=None):
        self.dice, self.simple, self.bug, self.odds = dice, simple, Bug(), odds or Odds()
        self.buggy = bugs and self.chance(0.15)
        self.count = 0

    def chance(self, odds):
        return self.dice.random() < odds

    def name(self, word):
        self.count += 1
        return f"{word}{self.count}"

    def pure(self, text, function, kind=Pure):
        return kind(text, function, self.bug if self.buggy and self.chance(0.3) else None)

    def checked(self, name, length, depth, may_pivot):
        while True:
            plan = self.draft(name, length, depth, may_pivot)
            self.add_checkpoints(plan, 0.01 if depth else self.odds.checkpoint)
            plan.saga = saga_of(plan)
            if not any(finding.severity == "error" for finding in check(plan.saga)):
                return plan

    def draft(self, name, length, depth, may_pivot):
        """A spine from the first state to `done`, with shortcuts, loops and aborts round it."""
        dice, ways = self.dice, []
        spine = [*(f"s{i}" for i in range(length)), "done"]
        has_pivot = may_pivot and self.chance(self.odds.pivot)
        pivot = dice.randrange(length) if has_pivot else length
        for i, here in enumerate(spine[:-1]):
            # Mostly on the same side of the pivot, since little else passes `check`.
            ahead = spine[i + 1 : pivot + 1] if i < pivot and self.chance(0.8) else spine[i + 1 :]
            ahead += ["aborted"] * (i <= pivot or self.chance(0.15))
            behind = spine[pivot + 1 if i > pivot and self.chance(0.8) else 0 : i + 1]
            place = {"depth": depth, "past": i > pivot, "ahead": ahead, "behind": behind}
            if self.chance(self.odds.loop):
                ways.append(self.counter({here: dice.choice(behind)}))
            if self.chance(0.25):
                ways.append(self.immediate({here: dice.choice(ahead)}, place, self.guard()))
            onward = {here: spine[i + 1]}
            if self.chance(0.25):
                ways += self.rest(here, onward, ahead, behind, i == pivot)
            else:
                guard = self.guard() if self.chance(0.05) else None
                ways.append(self.immediate(onward, place, guard, i == pivot))
        self.merge(ways, spine)
        targets = {s for way in ways for s in (*way.edges.values(), *way.otherwise.values())}
        deadline = dice.choice([3, 12, 40]) if self.chance(self.odds.deadline) else None
        return Plan(name, spine + ["aborted"] * ("aborted" in targets), ways, deadline, self.bug)

    def add_checkpoints(self, plan, odds):
        """None goes in a loop that only a `since` timer ends, because that would count anew."""
        polling = [{way.since, *way.edges} for way in plan.ways if way.since]
        for way in plan.ways:
            if not any({*edge} <= states for edge in way.edges.items() for states in polling):
                way.checkpoint = self.chance(odds * (1 + way.pivot))

    def merge(self, ways, spine):
        """Give some guarded transitions a second source, earlier on the spine."""
        for way in [way for way in ways if way.when and way.after is None and self.chance(0.4)]:
            ((source, target),) = way.edges.items()
            if earlier := spine[: spine.index(source)]:
                other = self.dice.choice(earlier)
                if target == "aborted" or spine.index(target) > spine.index(source):
                    way.edges[other] = target
                    ways.insert(0, ways.pop(ways.index(way)))

    def guard(self):
        field, odd = self.dice.choice("abc"), self.dice.randrange(2)
        return self.pure(f"{field} % 2 == {odd}", lambda data: data[field] % 2 == odd)

    def counter(self, edges):
        turns, name = self.dice.randint(1, 3), self.name("count")
        again = self.pure(f"turns < {turns}", lambda data: data["turns"] < turns)
        way = Way(name, "step", edges, "bank", again, into="turns", attempts=2)
        way.compensation = self.undo(way)
        return way

    def immediate(self, edges, place, guard, pivot=False):
        kinds = {"step": 6, "move": self.odds.move}
        if not self.simple:
            child = self.odds.child_as_pivot * (1 if place["depth"] else 3) if pivot else 1.5
            kinds |= {"parallel": 2 * (not pivot), "subsaga": child * (place["depth"] < 2)}
        (kind,) = self.dice.choices(list(kinds), list(kinds.values()))
        if kind == "move":
            return self.plain("move", edges, when=guard, pivot=pivot)
        if kind == "parallel":
            way = Way(self.name("both"), kind, edges)
        else:
            way = self.work(kind, edges, place, pivot, self.dice.choice("abc"), alone=True)
            way.when = guard
        for field in "abc"[: self.dice.randint(2, 3)] if kind == "parallel" else "":
            kind = "subsaga" if place["depth"] < 2 and self.chance(0.25) else "step"
            member = self.work(kind, edges, place, False, field, alone=False)
            member.when = self.guard() if self.chance(0.25) else None
            if member.into in [other.into for other in way.members]:
                member.into = None
            way.members.append(member)
        if self.chance(self.odds.otherwise):
            # A child can fail with no fault injected, so going back could loop for ever.
            back = [] if any(part.child for part in way.parts) else place["behind"][-2:]
            reasons = [None] if self.chance(0.6) else REASONS[: self.dice.randint(1, 2)]
            targets = place["ahead"] + back * (3 if pivot else 1)
            way.otherwise = {reason: self.dice.choice(targets) for reason in reasons}
        for part in way.parts:
            cleans_up = way.otherwise or not part.atomic
            self.cover(part, lapses=(0.25 if cleans_up else 0.6) if place["past"] else 0.02)
        return way

    def work(self, kind, edges, place, pivot, field, alone):
        dice, name = self.dice, self.name(kind)
        way = Way(name, kind, edges, pivot=pivot)
        if not pivot and self.chance(0.25):
            extra, most = dice.randrange(2), 4 if kind == "step" else 3
            way.limit = dice.choice([1, 2, 16])
            way.each = self.pure(
                f"{extra} + {field} % {most} items",
                lambda data: [
                    _note(data, f"{name}.{i}") for i in range(extra + data[field] % most)
                ],
            )
        elif self.chance(0.3):
            way.send = self.pure("a note", lambda data: _note(data, name))
        if kind == "step":
            way.at, way.attempts = dice.choice(PARTICIPANTS), dice.choice([1, 1, 2, 2, 3, None])
            way.atomic = pivot or self.chance(0.8)
            way.interruptible = self.chance(0.03 if pivot else 0.25)
            way.into = ("many" if way.each else field) if self.chance(0.6) else None
            return way
        may_pivot = (alone and not way.each and (pivot or place["past"])) or self.chance(0.05)
        way.child = self.checked(
            self.name("kid"), dice.randint(1, 3), place["depth"] + 1, may_pivot
        )
        way.into = ("children" if way.each else "child") if self.chance(0.4) else None
        return way

    def cover(self, part, lapses):
        if part.pivot and part.child:
            part.undo = self.chance(0.85)
        if part.pivot or self.chance(lapses):
            return
        if self.chance(0.12):
            part.undo = False
        elif part.kind == "step":
            part.compensation = self.undo(part)

    def undo(self, way):
        name = f"undo_{way.name}"
        at = way.at if way.at and self.chance(0.9) else self.dice.choice(PARTICIPANTS)
        has_send = self.chance(0.5 if way.each else 0.2)
        send = self.pure("a note", lambda data: _note(data, name)) if has_send else None
        return Undo(name, at, send, self.dice.choice([1, 2, 2, None]))

    def plain(self, kind, edges, **options):
        way = Way(self.name(kind), kind, edges, **options)
        if kind == "move" and self.chance(0.3):
            field = self.dice.choice("abc")
            way.update = self.pure(f"{field} + 1", lambda data: {field: data[field] + 1}, Change)
        if not way.pivot and self.chance(0.35):
            way.compensation = self.undo(way)
        return way

    def rest(self, here, onward, ahead, behind, pivot):
        """The waits and timers of a state."""
        dice = self.dice
        if self.simple or self.chance(0.35):
            if self.chance(0.4):  # Polling, which `since` bounds.
                since = dice.choice(behind[-2:])
                return [
                    self.plain("move", {here: since}, after=5.0),
                    self.plain("move", onward, after=12.0, since=since, pivot=pivot),
                ]
            ways = [self.plain("move", onward, after=self.pause(), pivot=pivot)]
        else:
            ways = [self.wait(onward, pivot)]
        if not self.simple and self.chance(0.4):
            ways.append(self.wait({here: dice.choice(ahead + behind)}, False))
        if self.chance(0.5):
            guard = self.guard() if self.chance(0.3) else None
            edges = {here: dice.choice(ahead)}
            ways.append(self.plain("move", edges, after=self.pause(), when=guard))
        return ways

    def wait(self, edges, pivot):
        into = self.dice.choice([None, "a", "b"])
        return self.plain("wait", edges, into=into, early=self.chance(0.7), pivot=pivot)

    def pause(self):
        if self.chance(0.3):
            return self.pure("1 + a % 20", lambda data: 1 + data["a"] % 20)
        return self.dice.choice([2.0, 7.0, 25.0])


class _Clockmaker(_Author):
    """Each stage is like an auction: bids go round a loop until a timer or a signal ends it."""

    def __init__(self, dice, with_steps):
        super().__init__(dice, simple=False, bugs=False)
        self.with_steps = with_steps

    def draft(self, name, length, depth, may_pivot):
        dice, ways, length = self.dice, [], 1 if depth else length
        spine = [*(f"s{i}" for i in range(length)), "done"]
        states = spine[:-1]
        for i, here in enumerate(spine[:-1]):
            busy, over = f"busy{i}", f"over{i}"
            states += [busy, over]
            ways += [self.wait({here: busy}, False), self.passage({busy: here}, depth)]
            since = dice.choice([here, here, spine[0], None])
            ways.append(self.plain("move", {here: over}, after=self.pause(), since=since))
            if self.chance(0.5):
                ways.append(self.wait({here: dice.choice([over, over, "done", "aborted"])}, False))
            is_pivot = may_pivot and i == length - 1 and self.chance(0.6)
            ways.append(self.passage({over: spine[i + 1]}, depth, is_pivot))
        states += ["done"] + ["aborted"] * any("aborted" in way.edges.values() for way in ways)
        if self.with_steps and not depth and self.chance(0.35):
            # A child that needs only time can complete while its parent's runner is away.
            child = _Clockmaker(dice, with_steps=False)
            first = Way(self.name("subsaga"), "subsaga", {"opening": "gate"})
            first.child = child.checked(self.name("kid"), 1, depth + 1, may_pivot=False)
            ways = [first, self.wait({"gate": spine[0]}, False), *ways]
            return Plan(name, ["opening", "gate", *states], ways, dice.choice([25, 40]), self.bug)
        return Plan(name, states, ways, dice.choice([None, 7, 12, 25, 40]), self.bug)

    def passage(self, edges, depth, pivot=False):
        """Something that keeps the instance from its waits, for a moment or for a while."""
        if self.with_steps and self.chance(0.4 if depth else 0.8):
            kind = "subsaga" if not depth and self.chance(0.3) else "step"
            place = {"depth": depth, "past": False}
            way = self.work(kind, edges, place, pivot, self.dice.choice("abc"), alone=True)
            self.cover(way, lapses=0)
            return way
        return self.plain("move", edges, after=self.dice.choice([None, 2.0, 5.0]), pivot=pivot)

    def undo(self, way):
        return super().undo(way) if self.with_steps else None


def _note(data, tag):
    """A payload that shows what it was made from. It is also a valid input for a child."""
    kept = {field: data[field] for field in ("a", "b", "c", "many")}
    return attrs.asdict(Data(f"{data['tag']}/{tag}@{data['turns']}", **kept))
