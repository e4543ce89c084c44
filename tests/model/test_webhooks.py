"""A provider's own ledger judges webhooks that come early, late, twice and in any order."""

import json
import random
from collections import Counter
from functools import partial

from sagafsm.core.events import Cancel, TryAgain
from sagafsm.messages import Outcome
from sagafsm.simulation.engine import Engine
from tests.runtime.test_webhooks import Paying

FATES = ("paid",), ("declined",), ("declined", "paid"), ()


class Provider:
    """It knows nothing of the core's rules. A refund returns all that has been paid until then."""

    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.engine = Engine(Paying.definition, "{}", "sim")
        self.is_idempotent = self.dice.random() < 0.5
        self.begun, self.paid, self.kept = set(), set(), set()
        self.to_come, self.webhooks = [], []

    def run(self):
        engine = self.engine
        engine.start()
        if self.dice.random() < 0.2:
            self.to_come.append(partial(engine.apply, "sim", Cancel()))
        while True:
            for attempt in list(engine.flights.values()):
                engine.take(attempt)
                getattr(self, attempt.command.name)(attempt)
            if engine.flights:
                continue
            if self.to_come and self.dice.random() < 0.7:
                self.to_come.pop(self.dice.randrange(len(self.to_come)))()
            elif engine.root.machine.is_stuck:
                engine.apply("sim", TryAgain())
            elif not (engine.let_time_pass() or self.to_come):
                return self

    def charge(self, attempt):
        reference = "pi" if self.is_idempotent else f"pi_{attempt.command.attempt}"
        self.engine.clock.unanswered.append(attempt)
        self.to_come.append(partial(self.answer, attempt, Outcome("pending", reference=reference)))
        if reference not in self.begun:
            self.begun.add(reference)
            self.to_come.append(partial(self.work, reference, self.dice.choice(FATES)))

    def answer(self, attempt, outcome):
        if attempt in self.engine.clock.unanswered:
            self.engine.clock.unanswered.remove(attempt)
        self.engine.answer(attempt, outcome)

    def work(self, reference, fate):
        if not fate:
            return
        outcome = Outcome.failure("rejected", "declined")
        if fate[0] == "paid":
            self.paid.add(reference)
            self.kept.add(reference)
            outcome = Outcome.success(reference)
        self.webhooks.append(webhook := partial(self.notify, reference, outcome))
        self.to_come += [webhook] * self.dice.randint(1, 3)
        self.to_come.append(partial(self.work, reference, fate[1:]))

    def notify(self, reference, outcome):
        for id, answer in self.engine.references.reply(reference, outcome):
            self.engine.apply(id, answer)

    def ship(self, attempt):
        is_out_of_stock = self.dice.random() < 0.4
        outcome = Outcome.failure("rejected", "no_stock") if is_out_of_stock else Outcome.success()
        self.engine.answer(attempt, outcome)

    def refund(self, attempt):
        self.kept.clear()
        self.engine.answer(attempt, Outcome.success())


def test_money_is_kept_only_by_a_saga_that_completes_and_repeats_change_nothing():
    seen = Counter()
    for seed in range(1500):
        provider = Provider(seed).run()
        engine, machine = provider.engine, provider.engine.root.machine
        if machine.head.status == "completed":
            assert json.loads(machine.data)["receipt"] in provider.kept, seed
        else:
            assert (machine.head.status, provider.kept) == ("compensated", set()), seed
        length = len(engine.log)
        for webhook in provider.webhooks:
            webhook()
        assert (len(engine.log), engine.flights) == (length, {}), seed
        assert engine.dead_letters + engine.references.unmatched() == [], seed
        seen.update({entry.kind for _, entry in engine.log})
    assert min(seen[kind] for kind in ("completed", "rejected", "late_success", "doubt")) > 50
