"""`explore` passes right handlers, and finds each kind of wrong one."""

import json
import shlex
import subprocess
import sys
from collections import Counter

import pytest

from definitions import booking, delivery, loan, order, trip
from sagafsm import PENDING, Rejected, SagaError
from sagafsm.testing import ScenarioFailed, explore
from tests.sagas import Data, abc
from tests.support import DEFINITIONS, ROOT, cli, environment
from tests.test_batches_and_waits import Parent

Saga = abc(pivot=True, retry=None)


class Bank:
    """Step b takes 10 from the balance, and undo_b gives it back. This one is right."""

    def __init__(self):
        self.balance, self.charged, self.blocked, self.refunded = 100, set(), set(), set()
        self.participants = {"p": self}

    def a(self, data): ...

    c = undo_a = undo_c = begin = undo_begin = finish = a

    def b(self, data, call):
        if call.key in self.blocked:
            raise Rejected("too_late")
        if call.key not in self.charged:
            self.charged.add(call.key)
            self.balance -= 10
        return "receipt"

    def undo_b(self, data, call):
        self.blocked.add(call.step_key)
        if call.step_key in self.charged - self.refunded:
            self.refunded.add(call.step_key)
            self.balance += 10

    def check(self, instance):
        assert self.balance == (90 if instance.status == "completed" else 100), self.balance


class ChargesTwice(Bank):
    def b(self, data, call):
        self.charged.discard(call.key)
        return super().b(data, call)


class RefundsTwice(Bank):
    def undo_b(self, data, call):
        self.refunded.clear()
        super().undo_b(data, call)


class RefundsWhatNeverHappened(Bank):
    def undo_b(self, data, call):
        self.charged.add(call.step_key)
        super().undo_b(data, call)


class NeedsTheResult(Bank):
    async def undo_b(self, data, call):
        self.blocked.add(call.step_key)
        if call.result is not None:
            super().undo_b(data, call)


class CannotBlock(Bank):
    def undo_b(self, data, call):
        super().undo_b(data, call)
        self.blocked.clear()


class RemembersFindingNothing(CannotBlock):
    def undo_b(self, data, call):
        super().undo_b(data, call)
        self.refunded.add(call.step_key)


class TripsOverNothing(Bank):
    def undo_b(self, data, call):
        dict.fromkeys(self.charged)[call.step_key]
        super().undo_b(data, call)


@pytest.mark.parametrize("choreography", [False, True])
@pytest.mark.parametrize(
    ("world", "scenario"),
    [
        (ChargesTwice, "b:lost"),
        (RefundsTwice, "b:outage_after_effect undo_b:lost"),
        (RefundsWhatNeverHappened, "b:outage"),
        (NeedsTheResult, "b:outage_after_effect"),
        (CannotBlock, "b:late_lost"),
        (RemembersFindingNothing, "b:late"),
        (TripsOverNothing, "b:outage"),
    ],
)
def test_a_planted_bug_is_found_in_its_shortest_scenario(world, scenario, choreography):
    with pytest.raises(ScenarioFailed) as first:
        explore(Saga, Data(), world, choreography=choreography)
    found = first.value.replay
    assert len(found.split()) == len(scenario.split())
    assert found == scenario or " " in scenario
    for line in (found, scenario):
        with pytest.raises(AssertionError):
            explore(Saga, Data(), world, replay=line)
        assert explore(Saga, Data(), Bank, replay=line).scenarios == 1


def test_a_failure_is_told_in_words_and_as_a_diagram():
    with pytest.raises(ScenarioFailed) as raised:
        explore(Saga, Data(), CannotBlock)
    failure = raised.value
    assert failure.problem.startswith("Saga 'abc' is compensated, and the world's check failed")
    assert [line[5:] for line in failure.words.splitlines()] == [
        "a succeeds.",
        "b is held up until it has been given up and compensated; its reply is then lost.",
        "b gets no answer (4 times).",
        "undo_b succeeds.",
        "b arrives at last (its reply will be lost), and succeeds.",
        "undo_a succeeds.",
    ]
    assert failure.mermaid in str(failure) and "p0->>p1: undo_b" in failure.mermaid
    assert str(failure).endswith("explore(Abc, data, world=CannotBlock, replay='b:late_lost')")


def test_a_participant_that_cannot_block_passes_without_the_case_beyond_any_runner():
    report = explore(Saga, Data(), CannotBlock, without=["late_lost"])
    assert set(report.endings) == {"completed", "compensated"}


def test_it_is_deterministic_and_covers_every_pair():
    seen = Counter()

    class Counted(Bank):
        def check(self, instance):
            seen[instance.status] += 1

    report = explore(Saga, Data(), Counted)
    assert report.endings == seen and set(seen) == {"completed", "compensated"}
    assert report == explore(Saga, Data(), Bank)
    assert (report.unreached, report.bounds) == ([], [])
    # Three steps, each with ten faults and a cancel, and the run without any.
    assert explore(Saga, Data(), Bank, faults=1).scenarios == 3 * 11 + 1


def test_a_success_names_what_was_not_reached_and_what_cut_the_search():
    report = explore(loan.LoanSaga, loan.sample, loan.World, faults=0)
    assert (report.scenarios, report.unreached) == (7, ["fast_track"])
    assert "max_scenarios=10" in str(explore(Saga, Data(), Bank, max_scenarios=10))


@pytest.mark.parametrize(
    ("example", "saga"),
    [
        (order, order.OrderSaga),
        (booking, booking.BookingSaga),
        (trip, trip.TripSaga),
        (delivery, delivery.DeliverySaga),
        (loan, loan.LoanSaga),
    ],
)
def test_the_examples_pass(example, saga):
    report = explore(saga, example.sample, example.World)
    assert set(report.endings) == {"completed", "compensated"}
    assert report.unreached == ["fast_track"] * (example is loan)


def test_an_order_of_parallel_replies_that_matters_is_found():
    class Ordered(trip.World):
        def __init__(self):
            super().__init__()
            flights, _, cars, _ = self.agencies

            async def book_car(data: trip.Trip, call):
                if flights.standing():
                    await cars.book_in_city(data, call)

            self.participants["cars"]["book_car"] = book_car

    with pytest.raises(ScenarioFailed, match="book_car\\(3\\)"):
        explore(trip.TripSaga, trip.sample, Ordered, faults=0)


async def test_children_pending_handlers_and_a_running_loop():
    class Later(Bank):
        async def a(self, data):
            return PENDING

    assert explore(Parent, Data(items=(1,)), Later, faults=1).unreached == []


def test_wrong_use_is_named():
    for arguments, words in [
        ({"world": Bank()}, "not an instance"),
        ({"world": object}, "needs a `participants`"),
        ({"world": Bank, "without": ["lots"]}, "did you mean 'lost'"),
        ({"world": Bank, "replay": "z:lost"}, "does not fit"),
    ]:
        with pytest.raises(SagaError, match=words):
            explore(Saga, Data(), **arguments)


def test_the_command_prints_a_line_that_replays_the_failure(tmp_path):
    broken = (DEFINITIONS / "booking.py").read_text().replace("[call.step_key] =", "[call.key] =")
    (tmp_path / "my app.py").write_text(broken)
    output = cli("explore", "my app.py", cwd=tmp_path, status=1).stdout
    assert "assert sum(self.payments.taken.values())" in output
    assert cli(*shlex.split(output.splitlines()[-1])[1:], cwd=tmp_path, status=1).stdout == output
    passed = cli("explore", DEFINITIONS, "--faults", "1", "--json", cwd=tmp_path).stdout
    assert len(json.loads(passed)) == 5


def test_the_plugin_makes_a_test_of_each_scenario(tmp_path):
    (tmp_path / "test_bank.py").write_text(
        "import pytest\n"
        "from tests.test_explore import CannotBlock, Data, Saga\n"
        "@pytest.mark.explore(Saga, Data(), world=CannotBlock, faults=1)\n"
        "def test_bank(scenario):\n"
        "    scenario.run()\n"
        "@pytest.mark.explore(Saga, Data(), world=CannotBlock, faults=0)\n"
        "def test_forgetful(scenario): ...\n"
    )
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--strict-markers"],
        cwd=tmp_path,
        env=environment(PYTHONPATH=ROOT),
        capture_output=True,
        text=True,
    )
    assert "1 failed, 34 passed, 1 error" in done.stdout
    assert "FAILED test_bank.py::test_bank[b:late_lost]" in done.stdout
    assert "never called scenario.run()" in done.stdout
