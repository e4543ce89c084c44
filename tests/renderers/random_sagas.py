"""Random sagas to draw: a line of states, with branches, loops, signals and aborts added to it."""

import itertools
import random

import attrs

from sagafsm.definition import Compensation, Definition, Node, Transition
from sagafsm.definition.describe import Described
from tests.support.drawn_sagas import Data, Parcel

WORDS = ["pay", "ship", "hold", "book", "review", "approve", "mail", "stock", "WMS", "refund"]
WORDS += ["customer_account", "quote", "id"]
CJK = ["申請を提出する", "上長が承認する", "在庫", "支払い", "人事システムの審査を待っています"]


def random_saga(seed):
    return _Maker(seed).definition()


class _Maker:
    def __init__(self, seed):
        self.dice, self.numbers = random.Random(seed), itertools.count(1)
        self.cjk, self.long = self.dice.choice([0, 0, 0.7]), self.dice.choice([0, 0.1, 0.3])
        self.states, self.transitions = [], []
        self.waiting, self.timed = set(), set()

    def definition(self):
        dice = self.dice
        line = [self.state(initial=True), *(self.state() for _ in range(dice.randint(1, 6)))]
        line.append(self.state(final=True))
        self.waiting = {state for state in line[1:-1] if dice.random() < 0.35}
        aborts = [self.state(final=True, abort=True) for _ in range(dice.choice([0, 1, 1, 2]))]
        for _ in range(dice.randint(0, 6)):
            source, target = dice.choice(line[:-1]), dice.choice(line + aborts)
            for _ in range(dice.choice([0, 0, 1, 2])):
                side = self.state()
                self.join(source, side, guarded=source in line)
                source = side
            self.join(source, target, guarded=source in line)
        for state in sorted(self.waiting):
            for _ in range(dice.choice([0, 0, 1, 2, 8])):
                self.join(state, dice.choice([state, state, *line, *aborts]))
        pivot = dice.randrange(2 * len(line))
        for place, pair in enumerate(itertools.pairwise(line)):
            self.join(*pair, pivot=place == pivot, fallbacks=line + aborts)
        used = {end for each in self.transitions for _, end in (*each.edges, *each.otherwise)}
        states = tuple(each for each in self.states if each.initial or each.name in used)
        deadline = dice.choice([None, None, 3600])
        return Definition("random", 1, Data, states, tuple(self.transitions), deadline)

    def name(self):
        if self.dice.random() < self.cjk:
            words = self.dice.choices(CJK, k=2 if self.dice.random() < self.long else 1)
        else:
            words = self.dice.choices(WORDS, k=8 if self.dice.random() < self.long else 2)
        return "_".join([*words, str(next(self.numbers))])

    def state(self, **options):
        name = self.name()
        self.states.append(Node(name, self.dice.choice([name, name.replace("_", " ")]), **options))
        return name

    def guard(self):
        return Described(self.name().replace("_", " > ", 1))

    def join(self, source, target, *, guarded=False, pivot=False, fallbacks=()):
        dice, edges = self.dice, ((source, target),)
        if source in self.waiting:
            is_timer = dice.random() < 0.2 and source not in self.timed
            self.timed |= {source} if is_timer else set()
            made = Transition(self.name(), "move" if is_timer else "wait", edges)
            made = attrs.evolve(made, after=86_400 if is_timer else None)
        else:
            kind = dice.choice(["step"] * 5 + ["move", "parallel", "subsaga"])
            made = attrs.evolve(self.work(kind, edges), when=self.guard() if guarded else None)
            if fallbacks and kind != "move" and dice.random() < 0.25:
                reasons = dice.choice([[None], [self.name()], [self.name(), None]])
                routes = tuple((reason, dice.choice(fallbacks)) for reason in reasons)
                made = attrs.evolve(made, otherwise=routes)
        self.transitions.append(attrs.evolve(made, pivot=pivot and not made.members))

    def work(self, kind, edges):
        dice, name = self.dice, self.name()
        if kind == "parallel":
            members = (self.work("step", edges) for _ in range(dice.randint(2, 5)))
            return Transition(name, kind, edges, members=tuple(members))
        if kind != "step":
            return Transition(
                name, kind, edges, child=Parcel.definition if kind != "move" else None
            )
        at = dice.choice(WORDS)
        undo = Compensation(self.name(), at, "undo") if dice.random() < 0.7 else None
        options = {"undo": bool(undo), "compensation": undo, "atomic": dice.random() < 0.9}
        return Transition(name, kind, edges, at, name, **options)
