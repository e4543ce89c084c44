"""`explore_together` tries each order once, and says where it leaves some out."""

import itertools
import math
from datetime import timedelta

import pytest

from sagafsm import (
    Saga,
    State,
    compensation,
    move,
    parallel,
    step,
    subsaga,
    wait,
)
from sagafsm.testing import Inconclusive, races
from tests.testing.racing import Job, calls, chain, jobs, merges, orders_of


def test_each_order_is_tried_once():
    report, orders = orders_of(jobs(chain(5), 1, 2))
    steps = "s0 s1 s2 s3 s4"
    assert sorted(orders) == sorted(merges(calls("A", steps), calls("B", steps)))
    assert (report.endings, report.bounds) == ({"completed/completed": 252}, [])


def test_three_instances_of_different_sagas():
    report, orders = orders_of([(chain(1), Job()), (chain(2), Job()), (chain(3), Job())])
    assert len(set(orders)) == report.scenarios == math.factorial(6) // (2 * 6)
    assert "Chain2.undo1" in report.unreached


def test_retries_undos_and_late_copies_fall_anywhere_among_the_other_calls():
    report, orders = orders_of(jobs(chain(2), 1, 2), faults=1)
    assert report.bounds == []
    ways_of_a = {tuple(call for call in order if call[0] == "A") for order in orders}
    assert tuple(calls("A", "s0 undo1 s1 undo0")) in ways_of_a
    for way in ways_of_a:
        assert set(merges(way, calls("B", "s0 s1"))) <= set(orders)


def test_signals_and_timers_fall_anywhere_among_the_other_calls():
    class Waiting(Saga[Job]):
        new, asked, yes, no, done = (
            State(initial=True),
            State(),
            State(),
            State(),
            State(final=True),
        )
        ask = step(new.to(asked), at="p", pivot=True)
        approve = wait(asked.to(yes))
        expire = move(asked.to(no), after=timedelta(days=3))
        accept = step(yes.to(done), at="p")
        decline = step(no.to(done), at="p")

    _, orders = orders_of(jobs(Waiting, 1, 2))
    ways = itertools.product(["ask accept", "ask decline"], repeat=2)
    expected = [each for a, b in ways for each in merges(calls("A", a), calls("B", b))]
    assert sorted(orders) == sorted(expected)


def test_branches_items_and_children_take_every_order():
    class Child(Saga[Job]):
        new, done = State(initial=True), State(final=True)
        pack = step(new.to(done), at="p")
        unpack = compensation(pack)

    class Branches(Saga[Job]):
        new, done = State(initial=True), State(final=True)
        x, y, z = (step(edge, at="p") for edge in [new.to(done)] * 3)
        together = parallel(x, y, z)
        undo_x, undo_y, undo_z = compensation(x), compensation(y), compensation(z)

    class Items(Saga[Job]):
        new, done = State(initial=True), State(final=True)
        pack = step(new.to(done), at="p", each=lambda job: job.items)
        unpack = compensation(pack)

    class Children(Saga[Job]):
        new, done = State(initial=True), State(final=True)
        ship = subsaga(new.to(done), Child, each=lambda job: [{"amount": n} for n in job.items])

    for saga in (Branches, Items, Children):
        _, orders = orders_of([(saga, Job(items=(1, 2, 3))), (chain(1), Job())])
        assert len(set(orders)) == len(orders) == math.factorial(4)


@pytest.mark.parametrize(("pause", "count"), [(None, 12), (5, 12), (3600, 8)])
def test_a_child_goes_on_while_a_siblings_call_is_on_its_way_but_not_past_its_timeout(pause, count):
    class Child(Saga[Job]):
        new, asked, ready, done = State(initial=True), State(), State(), State(final=True)
        ask = step(new.to(asked), at="p", undo=False)
        go = move(asked.to(ready), after=pause) if pause else wait(asked.to(ready))
        pack = step(ready.to(done), at="p", undo=False)

    class Parent(Saga[Job]):
        new, done = State(initial=True), State(final=True)
        ship = subsaga(new.to(done), Child)
        bill = step(new.to(done), at="p", undo=False)
        both = parallel(ship, bill)

    _, orders = orders_of([(Parent, Job()), (chain(1), Job())])
    assert len(set(orders)) == len(orders) == count


def test_orders_that_are_left_out_beside_a_fault_are_reported(monkeypatch):
    instances = jobs(chain(2), 1, 2)
    monkeypatch.setattr(races, "ENOUGH_BESIDE_FAULTS", 10)
    # A late success gives one instance two calls at once, and swapping those is a switch too.
    options = {"faults": 1, "without": ["late"]}
    bounded, some = orders_of(instances, **options)
    whole, every = orders_of(instances, **options, every_order=True)
    assert "Bound: beside 1 fault, only orders with up to 1 switch were tried" in str(bounded)
    assert whole.bounds == []

    def changes_of_instance(order):
        return sum(one[0] != other[0] for one, other in itertools.pairwise(order))

    assert {order for order in every if changes_of_instance(order) <= 2} <= set(some) < set(every)


@pytest.mark.parametrize(
    ("amounts", "faults", "size"),
    [((1, 2, 3), 0, r"roughly \d{3},000"), ((1, 2), 2, "more than 500")],
)
def test_a_search_that_is_too_large_fails_soon(monkeypatch, amounts, faults, size):
    monkeypatch.setattr(races, "TRIED_OF_TOO_MANY", 20)
    monkeypatch.setattr("sagafsm.testing.search.MOST_SCENARIOS", 500)
    instances = jobs(chain(5), *amounts)
    with pytest.raises(Inconclusive, match=f"has {size} scenarios, and those after the first 20 "):
        orders_of(instances, faults=faults)
    report, _ = orders_of(instances, faults=faults, max_scenarios=30)
    assert report.scenarios == 30
    assert report.bounds == ["it stopped at max_scenarios=30, with more to try"]


def test_an_instance_that_never_ends_fails_the_search():
    class Polling(Saga[Job]):
        new, waiting, done = State(initial=True), State(), State(final=True)
        poll = step(new.to(waiting), at="p", pivot=True)
        leave = move(waiting.to(done), when=lambda job: job.amount > 1)
        again = move(waiting.to(new), after=60)

    with pytest.raises(Inconclusive, match="the world checked none"):
        orders_of(jobs(Polling, 2, 1), max_length=6)
