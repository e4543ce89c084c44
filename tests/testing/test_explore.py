"""`explore` passes right handlers, and finds each kind of wrong one."""

import json
import shlex
import subprocess
import sys
from collections import Counter

import pytest

import sagafsm
from definitions import booking, delivery, loan, order, trip
from sagafsm import PENDING, Rejected, SagaError, State, move, step, wait
from sagafsm.testing import Inconclusive, ScenarioFailed, explore
from tests.core.test_batches_and_waits import Parent
from tests.support.helpers import DEFINITIONS, ROOT, cli, environment
from tests.support.sagas import Data, abc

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
    # With a coordinator, a cancel is an equally short way to the refund, and is tried first.
    is_found_by_a_cancel = world is RefundsTwice and not choreography
    assert found == ("b:cancel undo_b:lost" if is_found_by_a_cancel else scenario)
    for line in (found, scenario):
        with pytest.raises(ScenarioFailed):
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


class Polling(sagafsm.Saga[Data]):
    asked, known, done = State(initial=True), State(), State(final=True)
    look = step(asked.to(known), at="p", into="n", undo=False)
    finish = move(known.to(done), when=lambda data: data.n > 0)
    again = move(known.to(asked), after=60)


class Unready:
    participants = {"p": {"look": lambda data: 0}}

    def check(self, instance):
        assert instance.status == "compensated"


@pytest.mark.parametrize("options", [{}, {"faults": 0}, {"max_scenarios": 3}])
def test_a_loop_that_the_world_never_leaves_fails_in_its_first_scenario(options):
    with pytest.raises(ScenarioFailed, match="could not check it.*set max_length=") as raised:
        explore(Polling, Data(), Unready, **options)
    assert raised.value.replay == "untroubled" and len(str(raised.value)) < 3000


def test_only_what_the_world_checked_counts():
    with pytest.raises(Inconclusive, match="checked none"):
        explore(Polling, Data(), Unready, faults=0, max_length=20)
    report = explore(Polling, Data(), Unready, faults=1, max_length=20)
    assert report.endings == {"compensated": report.scenarios}
    assert "more were cut off at max_length=20, unchecked" in str(report)


def test_the_default_number_of_scenarios_is_no_pass(monkeypatch):
    monkeypatch.setattr("sagafsm.testing.search.MOST_SCENARIOS", 33)
    with pytest.raises(Inconclusive, match="set max_scenarios="):
        explore(Saga, Data(), Bank, faults=1)
    monkeypatch.setattr("sagafsm.testing.search.MOST_SCENARIOS", 34)
    assert explore(Saga, Data(), Bank, faults=1).scenarios == 34


def test_the_command_fails_if_nothing_was_checked(tmp_path):
    (tmp_path / "app.py").write_text(
        "from tests.testing.test_explore import Data, Polling, Unready as World\nsample = Data()"
    )

    def output(*options):
        return cli("explore", "app.py", *options, cwd=tmp_path, status=1, PYTHONPATH=ROOT).stdout

    assert "--max-length" in output()
    assert "none" in json.loads(output("--faults=0", "--max-length=9", "--json"))["problem"]


def test_a_cancel_is_tried_during_the_pivot_but_not_when_a_loop_takes_it_again():
    class Again(sagafsm.Saga[Data]):
        new, paid, done = State(initial=True), State(), State(final=True)
        a = step(new.to(paid), at="p", pivot=True)
        finish = wait(paid.to(done))
        repeat = wait(paid.to(new))

    class Unchecked(Bank):
        def check(self, instance): ...

    for line in ("a:cancel", "paid:repeat a#2:lost"):
        assert explore(Again, Data(), Unchecked, replay=line).endings == {"completed": 1}
    with pytest.raises(SagaError, match="does not fit"):
        explore(Again, Data(), Unchecked, replay="paid:repeat a#2:cancel")


def test_no_signal_is_sent_to_a_state_whose_timer_is_overdue():
    class Auction(sagafsm.Saga[Data]):
        open, bid_in, closed = State(initial=True), State(), State(final=True)
        bid = wait(open.to(bid_in))
        a = step(bid_in.to(open), at="p", undo=False)
        close = move(open.to(closed), after=30, since=open)

    class Auctioneer(Bank):
        def check(self, instance):
            assert instance.status != "stuck"

    assert explore(Auction, Data(), Auctioneer, faults=1).unreached == []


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
        ({"world": Bank, "results": {"undo_bb": 1}}, "did you mean 'undo_b'"),
        ({"world": Bank, "max_scenarios": 0}, "above 0"),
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
    with_worlds = [each for each in DEFINITIONS.glob("*.py") if "class World" in each.read_text()]
    assert len(json.loads(passed)) == len(with_worlds) > 1


def test_the_plugin_makes_a_test_of_each_scenario(tmp_path):
    (tmp_path / "test_bank.py").write_text(
        "import pytest\n"
        "from tests.testing.test_explore import CannotBlock, Data, Polling, Saga, Unready\n"
        "@pytest.mark.explore(Saga, Data(), world=CannotBlock, faults=1)\n"
        "def test_bank(scenario):\n"
        "    scenario.run()\n"
        "@pytest.mark.explore(Saga, Data(), world=CannotBlock, faults=0)\n"
        "def test_forgetful(scenario): ...\n"
        "@pytest.mark.explore(Polling, Data(), world=Unready)\n"
        "def test_endless(scenario):\n"
        "    scenario.run()\n"
        "@pytest.mark.explore(saga=Polling, data=Data(), world=Unready, faults=0, max_length=9)\n"
        "def test_none_checked(scenario):\n"
        "    scenario.run()\n"
    )
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--strict-markers"],
        cwd=tmp_path,
        env=environment(PYTHONPATH=ROOT),
        capture_output=True,
        text=True,
    )
    assert "4 failed, 33 passed, 1 skipped" in done.stdout
    assert "FAILED test_bank.py::test_endless[untroubled]" in done.stdout
    assert "FAILED test_bank.py::test_none_checked[inconclusive]" in done.stdout
    assert "FAILED test_bank.py::test_bank[b:late_lost]" in done.stdout
    assert "never called scenario.run()" in done.stdout


def test_another_projects_tests_are_left_alone(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import pytest, sys\n"
        "@pytest.mark.explore('caves')\n"
        "def test_own_marker(request):\n"
        "    assert 'sagafsm' not in sys.modules\n"
        "    with pytest.raises(pytest.FixtureLookupError):\n"
        "        request.getfixturevalue('scenario')\n"
        "    import sagafsm\n"
    )
    command = [sys.executable, "-m", "pytest", "-q"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout
