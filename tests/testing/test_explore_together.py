"""`explore_together` tries every order, finds each kind of race, and tells it plainly."""

import asyncio
import itertools
import json
import math
import shlex
import sqlite3
import subprocess
import sys
import types
from datetime import timedelta
from typing import Annotated

import attrs
import pytest

from definitions import order as ordering
from definitions import transfer
from sagafsm import (
    Barrier,
    Rejected,
    Retry,
    Saga,
    SagaError,
    Sensitive,
    State,
    compensation,
    move,
    parallel,
    step,
    subsaga,
    wait,
)
from sagafsm.testing import Inconclusive, ScenarioFailed, explore_together, races
from tests.support.browser import Mermaid, chromium
from tests.support.helpers import ROOT, cli, environment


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


RACES = [
    (LosesAnUpdate, [10, 20], ["A: first", "B: first", "B: second", "A: second"]),
    (Oversells, [1, 1], ["A: first", "B: first", "B: second", "A: second"]),
    (ReadsDirty, [10, -10], ["A: first", "B: first", "B: second", "A: second", "A: undo"]),
]


def jobs(saga, *amounts):
    return [(saga, Job(amount)) for amount in amounts]


def one_key(job):
    return "key"


def failure_of(*arguments, **options):
    with pytest.raises(ScenarioFailed) as caught:
        explore_together(*arguments, **options)
    return caught.value


@pytest.mark.parametrize("has_barrier", [False, True])
@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(("shop", "amounts", "expected"), RACES)
def test_a_race_is_found_and_a_lock_prevents_it(shop, amounts, expected, is_async, has_barrier):
    world = type("World", (shop,), {"is_async": is_async, "has_barrier": has_barrier})
    instances = jobs(two_steps("job"), *amounts)
    failure = failure_of(instances, world)
    steps = [line.split()[1:3] for line in failure.words.splitlines()[3:] if "the saga" not in line]
    assert [" ".join(each) for each in steps] == expected
    assert failure.replay == "(turn)#2:B"
    assert failure_of(instances, world, replay=failure.replay).words == failure.words
    assert explore_together(jobs(two_steps("job", lock=one_key), *amounts), world).bounds == []


def test_the_story_is_in_plain_words():
    failure = failure_of(jobs(two_steps("payment"), 10, -10), ReadsDirty)
    assert failure.problem.startswith(
        "A is compensated, B is completed, and the world's check fail"
    )
    assert failure.words.splitlines() == [
        """A is the saga 'payment' with {"amount":10,"seen":null,"items":[]}.""",
        """B is the saga 'payment' with {"amount":-10,"seen":null,"items":[]}.""",
        "",
        "  1. A: first succeeds, with the result 10.",
        "  2. B: first succeeds, with the result 0.",
        "  3. B: second succeeds.",
        "  4. B: the saga is completed.",
        "  5. A: second is rejected (bounced).",
        "  6. A: undo succeeds.",
        "  7. A: the saga is compensated.",
    ]
    assert str(failure).endswith("(instances, world=ReadsDirty, replay='(turn)#2:B')")


def test_mermaid_draws_a_lane_for_each_instance():
    failure = failure_of(jobs(two_steps("payment"), 10, -10), ReadsDirty)
    with chromium() as browser:
        texts = Mermaid(browser).draw(failure.mermaid)["texts"]
    assert {"A: payment saga", "shop", "B: payment saga", "is rejected (bounced)"} <= set(texts)


def test_a_story_hides_what_is_sensitive():
    @attrs.frozen
    class Login:
        password: Annotated[str, Sensitive]
        token: Annotated[str | None, Sensitive] = None

    class SignIn(Saga[Login]):
        new, done = State(initial=True), State(final=True)
        issue = step(new.to(done), at="p", into="token", pivot=True)

    class World:
        def __init__(self):
            self.participants = {"p": {"issue": lambda login: "secret-token"}}

        def check(self, instances):
            return False

    assert "secret" not in str(failure_of([(SignIn, Login("secret-word"))] * 2, World))


def test_a_race_that_needs_a_fault_is_found_with_one():
    class DepositsClear(ReadsDirty):
        has_barrier = True

        def second(self, job): ...

    instances = jobs(two_steps("payment"), 10, -10)
    assert explore_together(instances, DepositsClear).unreached == ["undo"]
    assert failure_of(instances, DepositsClear, faults=1).replay == "(turn)#2:B A.second:reject"


# Which orders are tried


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


# Locks


def test_the_lock_of_a_transfer_prevents_a_lost_update():
    unlocked = attrs.evolve(transfer.Transfer.definition, lock=None)
    failure = failure_of([(unlocked, move) for _, move in transfer.together], transfer.World)
    assert "the bank has {'ann': 70, 'bob': 130, 'cy': 150}" in failure.problem
    assert "B: check_funds succeeds, with the result 100" in failure.words
    report = explore_together(transfer.together, transfer.World, faults=1)
    assert (report.unreached, report.bounds) == ([], [])


def test_instances_that_share_a_key_run_in_each_order_of_their_starts():
    saga = chain(2, lock=one_key)
    _, orders = orders_of([(saga, Job()), (saga, Job()), (chain(1, lock=one_key), Job())])
    whole = [calls("A", "s0 s1"), calls("B", "s0 s1"), calls("C", "s0")]
    assert set(orders) == {(*a, *b, *c) for a, b, c in itertools.permutations(whole)}


def test_instances_with_other_keys_still_interleave():
    _, orders = orders_of(jobs(chain(2, lock=lambda job: str(job.amount)), 1, 2))
    assert sorted(orders) == sorted(merges(calls("A", "s0 s1"), calls("B", "s0 s1")))


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        ("", "B: the saga gets the lock."),
        ("B.(lock):cancel", "B: the saga is cancelled."),
        ("B.(lock):deadline", "B: the deadline passes."),
    ],
)
def test_a_wait_for_a_lock_is_told_and_can_be_cut_short(fault, told):
    class NeverRight(LosesAnUpdate):
        def check(self, instances):
            return False

    instances = jobs(two_steps("job", lock=one_key, deadline=60), 1, 2)
    words = failure_of(instances, NeverRight, replay=f"(turn)#2:B {fault}").words
    assert "2. B: the saga waits for the lock, behind A." in words
    assert told in words
    assert ("B: first" in words) == (not fault)


@pytest.mark.parametrize(("deadline", "status"), [(None, "running"), (10**7, "compensated")])
def test_a_stuck_instance_keeps_its_lock(deadline, status):
    class CannotUndo(ReadsDirty):
        def undo(self, job):
            raise Rejected("frozen")

    instances = jobs(two_steps("job", lock=one_key, deadline=deadline), 1, 2)
    endings = explore_together(instances, CannotUndo).endings
    assert set(endings) == {f"stuck/{status}", f"{status}/stuck"}


def test_a_lock_does_not_stop_a_late_step_but_its_undo_waits_for_the_lock():
    _, orders = orders_of(jobs(chain(2, lock=one_key), 1, 2), faults=1)
    late = calls("A", "undo0") + calls("B", "s0") + calls("A", "s0")
    endings = {order[len(late) :] for order in orders if list(order[: len(late)]) == late}
    assert endings == {(("B", "s1"),), (("B", "s1"), ("A", "undo0"))}


# Bounds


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


def test_wrong_use_is_named():
    saga = two_steps("job")
    for instances, options, words in [
        (saga, {}, "takes pairs"),
        ([saga, Job()], {}, "takes pairs"),
        (jobs(saga, 1), {}, "For one instance, use explore"),
        ([(saga, Job()), (saga, {"amount": "x"})], {}, "not a valid Job"),
        (jobs(saga, 1, 2), {"results": {"frist": 1}}, "did you mean 'first'"),
        (jobs(saga, 1, 2), {"replay": "(turn):C"}, "does not fit"),
    ]:
        with pytest.raises(SagaError, match=words):
            explore_together(instances, Oversells, **options)


def test_a_world_that_checks_one_instance_is_told_of_the_list():
    failure = failure_of([(ordering.OrderSaga, ordering.sample)] * 2, ordering.World)
    assert "check is given a list of instances" in failure.problem


# The command and the marker

APP = """
import pytest
from tests.testing.test_explore_together import Oversells as World, jobs, two_steps
together = jobs(Order := two_steps("order"), 1, 1)
Order.__module__ = __name__
"""


def test_the_command_prints_a_line_that_replays_the_race(tmp_path, monkeypatch):
    (tmp_path / "shop.py").write_text(APP)

    def run(*words, status):
        return cli(*words, cwd=tmp_path, status=status, PYTHONPATH=ROOT).stdout

    output = run("explore-together", "shop.py", status=1)
    assert "the last item was sold twice" in output
    assert run(*shlex.split(output.splitlines()[-1])[1:], status=1) == output
    inputs = ["--input", "{}"] * 3
    passed = run(
        "explore-together", "shop.py", *inputs, "--replay", "untroubled", "--json", status=0
    )
    assert json.loads(passed)[0]["endings"] == {"completed/compensated/compensated": 1}


def test_the_marker_makes_a_test_of_each_order(tmp_path):
    (tmp_path / "test_shop.py").write_text(
        f"{APP}@pytest.mark.explore_together(together, world=World)\n"
        "def test_shop(scenario):\n"
        "    assert [each.id for each in scenario.run()] == ['A', 'B']\n"
    )
    command = [sys.executable, "-m", "pytest", "-q", "--strict-markers"]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment(PYTHONPATH=ROOT), capture_output=True, text=True
    )
    assert "4 failed, 2 passed" in done.stdout
    assert "FAILED test_shop.py::test_shop[(turn)#2:B]" in done.stdout


@attrs.frozen
class Payment:
    account: str = "ann"


def deposits(**settings):
    class Deposit(Saga[Payment], name="deposit", **settings):
        new, done = State(initial=True), State(final=True)

        add = step(new.to(done), at="bank", pivot=True)

    return [(Deposit, {}), (Deposit, {})]


class SlowBank:
    """It reads and writes in one handler, and each of those takes time."""

    def __init__(self):
        self.balance, self.participants = 0, {"bank": self}

    async def add(self, data):
        await asyncio.sleep(0)
        balance = self.balance
        await asyncio.sleep(0.001)
        self.balance = balance + 1

    def check(self, instances):
        assert self.balance == sum(each.status == "completed" for each in instances)


def test_an_update_that_is_lost_inside_a_handler_is_found():
    with pytest.raises(AssertionError) as found:
        explore_together(deposits(), SlowBank)
    assert found.value.words.splitlines()[3:] == [
        "  1. A: add begins, and is held up at an await.",
        "  2. B: add succeeds.",
        "  3. B: the saga is completed.",
        "  4. A: add succeeds.",
        "  5. A: the saga is completed.",
    ]
    with pytest.raises(AssertionError, match="held up at an await"):
        explore_together(deposits(), SlowBank, replay=found.value.replay)
    assert explore_together(deposits(lock=lambda data: data.account), SlowBank).scenarios


async def test_a_handler_that_waits_for_the_one_that_is_held_up_is_no_race():
    class WithALock(SlowBank):
        def __init__(self):
            super().__init__()
            self.lock = asyncio.Lock()

        async def add(self, data):
            async with self.lock:
                await super().add(data)

    class Polling(SlowBank):
        is_busy = False

        async def add(self, data):
            while self.is_busy:
                await asyncio.sleep(0)
            self.is_busy = True
            await super().add(data)
            self.is_busy = False

    for world in (WithALock, Polling):
        assert explore_together(deposits(), world).scenarios == 6
