"""Sagas and worlds for the tests of `explore_together`."""

import itertools
import sqlite3
import types

import attrs
import pytest

from sagafsm import (
    Barrier,
    Rejected,
    Retry,
    Saga,
    State,
    compensation,
    step,
)
from sagafsm.testing import ScenarioFailed, explore_together


@attrs.frozen
class Job:
    amount: int = 1
    seen: int | None = None
    items: tuple[int, ...] = ()


def two_steps(name, **options):
    """The first step's result is `seen`. The second is the pivot."""

    class TwoSteps(Saga[Job], name=name, **options):
        new, halfway, done = State(initial=True), State(), State(final=True)
        first = step(new.to(halfway), at="shop", into="seen", retry=Retry(2))
        second = step(halfway.to(done), at="shop", pivot=True, retry=Retry(2))
        undo = compensation(first)

    return TwoSteps


class Shop:
    """One number that instances share. A subclass's plain methods are served in the given style."""

    is_async = has_barrier = False
    opening = 0

    def __init__(self):
        self.value, self.db = self.opening, sqlite3.connect(":memory:")
        if self.has_barrier:
            Barrier().create_table(self.db)
        names = ("first", "second", "undo")
        self.participants = {"shop": {name: self.served(getattr(self, name)) for name in names}}

    def served(self, work):
        def handler(job: Job, call):
            return Barrier().run(self.db, call, work, job) if self.has_barrier else work(job)

        async def async_handler(job: Job, call):
            return handler(job, call)

        return async_handler if self.is_async else handler

    def first(self, job):
        return self.value

    def undo(self, job): ...

    def close(self):
        self.db.close()


class LosesAnUpdate(Shop):
    def second(self, job):
        self.value = job.seen + job.amount

    def check(self, instances):
        assert self.value == sum(
            each.data.amount for each in instances if each.status == "completed"
        )


class Oversells(Shop):
    opening = 1

    def second(self, job):
        if not job.seen:
            raise Rejected("sold_out")
        self.value -= 1

    def check(self, instances):
        assert self.value >= 0, "the last item was sold twice"


class ReadsDirty(Shop):
    """A deposit of 10 bounces, and is taken back. A payment of 10 needs the money to be there."""

    def first(self, job):
        if self.value + job.amount < 0:
            raise Rejected("no_funds")
        self.value += job.amount
        return self.value

    def second(self, job):
        if job.amount > 0:
            raise Rejected("bounced")

    def undo(self, job):
        self.value -= job.amount

    def check(self, instances):
        assert self.value >= 0, "the account is overdrawn"


def jobs(saga, *amounts):
    return [(saga, Job(amount)) for amount in amounts]


def one_key(job):
    return "key"


def failure_of(*arguments, **options):
    with pytest.raises(ScenarioFailed) as caught:
        explore_together(*arguments, **options)
    return caught.value


def chain(length, **options):
    states = [State(initial=n == 0, final=n == length) for n in range(length + 1)]
    body = {f"state{n}": state for n, state in enumerate(states)}
    for n in range(length):
        body[f"s{n}"] = step(states[n].to(states[n + 1]), at="p", retry=Retry(2))
        body[f"undo{n}"] = compensation(body[f"s{n}"])
    return types.new_class(
        f"Chain{length}", (Saga[Job],), options, lambda space: space.update(body)
    )


def orders_of(instances, **options):
    """The report, and for each scenario the calls that handlers got, such as ("A", "s0")."""
    orders = []
    family = [member for saga, _ in instances for member in saga.definition.family()]
    names = {spec.name for member in family for spec in member.commands()}

    class World:
        def __init__(self):
            self.calls = []
            self.participants = {"p": {name: self.handler(name) for name in names}}

        def handler(self, name):
            def record(payload, call):
                item = str(payload) if isinstance(payload, int) else ""
                self.calls.append((call.saga_id, name + item))

            return record

        def check(self, instances):
            orders.append(tuple(self.calls))

    return explore_together(instances, World, **options), orders


def merges(one, other):
    """Every order of two lists of calls that keeps the order within each."""
    length = len(one) + len(other)
    for places in itertools.combinations(range(length), len(one)):
        ones, others = iter(one), iter(other)
        yield tuple(next(ones if place in places else others) for place in range(length))


def calls(id, names):
    return [(id, name) for name in names.split()]
