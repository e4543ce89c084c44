"""`explore` with participants behind the real barrier."""

import sqlite3

import pytest

from sagafsm import PENDING, Barrier, Rejected, Retry, Saga, State, compensation, step
from sagafsm.testing import explore
from tests.support.sagas import Data

TWICE = Retry(2)


def paying(refund_at):
    class Paying(Saga[Data]):
        new, paid, done = State(initial=True), State(), State(final=True)
        charge = step(new.to(paid), at="shop", into="receipt", retry=TWICE)
        ship = step(paid.to(done), at="shop", pivot=True, retry=TWICE)
        refund = compensation(charge, at=refund_at, retry=TWICE)

    return Paying


class World:
    """The shop charges and ships, and either it or the bank refunds. Each has its own barrier."""

    def __init__(self):
        self.effects, self.databases = [], []
        self.participants = {"shop": self.participant(), "bank": self.participant()}

    def participant(self):
        self.databases.append(db := sqlite3.connect(":memory:"))
        Barrier().create_table(db)

        def handler(name):
            return lambda data, call: Barrier().run(db, call, self.work, name)

        return {name: handler(name) for name in ("charge", "ship", "refund")}

    def work(self, name):
        self.effects.append(name)
        return name

    def close(self):
        for db in self.databases:
            db.close()

    def check(self, instance):
        true = {"completed": [["charge", "ship"]], "compensated": [[], ["charge", "refund"]]}
        assert self.effects in true[instance.status]


class OutOfStock(World):
    def work(self, name):
        if name == "ship":
            raise Rejected("out_of_stock")
        return super().work(name)


class RefundsLater(OutOfStock):
    def work(self, name):
        result = super().work(name)
        return PENDING if name == "refund" else result


class AllLater(World):
    def work(self, name):
        super().work(name)
        return PENDING


@pytest.mark.parametrize("world", [World, OutOfStock, RefundsLater, AllLater])
def test_one_barrier_needs_no_operator_to_resolve_anything(world):
    assert explore(paying("shop"), Data(), world).resolved == {}


@pytest.mark.parametrize("world", [World, OutOfStock])
def test_the_operator_resolves_a_step_whose_undo_goes_elsewhere(world):
    report = explore(paying("bank"), Data(), world)
    assert list(report.resolved) == ["charge"]
    assert "Stuck until an operator resolved charge" in str(report)
