"""A runner's outages change when a saga gets to its end, and nothing else about it."""

import json
import os
import random
from collections import Counter, deque

import attrs

from sagafsm.core import events
from sagafsm.core.decide import decide
from sagafsm.core.machine import Machine
from sagafsm.core.records import Head
from sagafsm.storage import rows
from tests.model.generated import Data, timed_plan

PLANS = int(os.environ.get("SAGAFSM_EXAMPLES", 400)) // 4
SEED = int(os.environ.get("SAGAFSM_SEED", 1))
START, END = 1000.0, 2000.0

PATH = ("moved", "unwinding", "moved_back", "completed", "compensated")


class Run:
    """One instance, whose runner is down from the start to the end of each of `outages`."""

    def __init__(self, plan, requests, outages):
        self.definition, self.outages = plan.saga.definition, outages
        data = json.dumps(attrs.asdict(Data()))
        self.machine = Machine("root", "r", START, Head(plan.states[0]), data)
        self.pages, self.path, self.verdicts, self.dead_letters = [], [], [], Counter()
        self.due, self.requests = START, deque(requests)
        while (now := self.next_look()) is not None:
            self.look(now)

    def next_look(self):
        times = [sent for sent, _ in self.requests][:1] + [self.due] * (self.due is not None)
        if not times:
            return None
        now = min(times)
        for start, end in sorted(self.outages):
            now = end if start <= now < end else now
        return now

    def look(self, now):
        row = rows.row_of(self.definition, self.machine, 0, now, self.due)
        self.machine = rows.machine_of(row, self.pages)
        while self.requests and self.requests[0][0] <= now:
            sent, request = self.requests.popleft()
            self.verdicts.append(self.apply(events.Stored(request, sent), now).refusal is None)
        self.apply(events.Wake(now), now)
        assert self.due is None or self.due > now, "it asks to be woken again and again"

    def apply(self, event, now):
        turn = decide(self.definition, self.machine, event, now)
        page = self.machine.take_page()
        self.pages.append(rows.text(page))
        self.path += [
            (each.kind, each.name, each.state) for each in page.history if each.kind in PATH
        ]
        self.dead_letters.update((each.name, each.body) for each in turn.effects)
        self.due = turn.due
        return turn

    def story(self):
        head = self.machine.head
        ending = head.status, head.state, head.cause and head.cause.reason
        return self.path, json.loads(self.machine.data), ending, self.verdicts, self.dead_letters


def random_requests(plan, dice):
    """They are sent at whole seconds, so that they often tie with timers and with each other."""
    waits = [way.name for way in plan.ways if way.kind == "wait"]
    times = sorted(START + dice.randrange(45) for _ in range(dice.randrange(9)))
    for number, sent in enumerate(times):
        signal = events.Signal(dice.choice(waits), str(number), dice.choice([2, 5, 500]), sent)
        yield sent, events.Cancel() if dice.random() < 0.06 else signal


def random_outages(dice):
    starts = [START + dice.choice([0, dice.randrange(80) / 2]) for _ in range(dice.randint(1, 4))]
    return [(start, start + dice.choice([0.5, 3, 8, 20, 60, END - START])) for start in starts]


def test_any_outages_give_the_same_path_data_and_ending_as_none():
    endings = Counter()
    for seed in range(SEED * PLANS, (SEED + 1) * PLANS):
        plan, dice = timed_plan(seed, with_steps=False), random.Random(seed)
        for _ in range(8):
            requests = list(random_requests(plan, dice))
            expected = Run(plan, requests, []).story()
            endings[expected[2][2]] += 1
            for outages in ([(START, END)], random_outages(dice), random_outages(dice)):
                found = Run(plan, requests, outages).story()
                assert found == expected, f"plan {seed}, {requests}, down during {outages}"
    assert all(endings[cause] >= 5 for cause in (None, "cancelled", "deadline", "abort")), endings
