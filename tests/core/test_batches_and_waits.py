"""Parallel work, children, signals, timers, cancels and deadlines, in virtual time."""

import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from definitions.delivery import Delivery, DeliverySaga
from definitions.loan import Loan, LoanSaga
from definitions.trip import Trip, TripSaga
from sagafsm import Retry, Saga, State, compensation, move, parallel, step, subsaga, wait
from tests.support.sagas import Data, abc, simulate

DAY = timedelta(days=1)


def test_results_reach_the_data_in_item_order_and_guards_skip_members():
    trip = Trip("Lisbon", ("x", "y"), needs_car=False)
    faults = {"book_excursion": ["error"]}
    run = simulate(TripSaga, trip, faults, results={"book_excursion": str.upper})
    assert run.data.tickets == ("X", "Y")
    assert "book_car" not in run.calls


def test_a_failed_batch_settles_and_undoes_all_that_may_have_happened():
    faults = {"book_flight": "error", "book_hotel": "timeout", "book_car": "reject"}
    run = simulate(TripSaga, Trip("Lisbon", ("x",)), faults)
    assert [command.attempt for command in run.commands] == [1] * 7
    assert run.calls[4:] == ["cancel_excursion", "cancel_hotel", "cancel_flight"]
    assert (run.cause.step, run.data.tickets, run.elapsed.seconds) == ("book_car", (), 60)


def test_each_is_bounded_and_starts_nothing_after_a_failure():
    saga = abc(each=lambda data: data.items, limit=2)
    run = simulate(saga, Data(items=tuple(range(9))), {"c": [None, None, "reject"]})
    payloads = {
        name: [int(each.payload) for each in run.commands if each.name == name]
        for name in ("c", "undo_c")
    }
    assert payloads == {"c": [0, 1, 2, 3], "undo_c": [3, 1, 0]}


def test_each_over_an_empty_list_goes_straight_on():
    run = simulate(abc(each=lambda data: data.items, into="results"), Data(results=(1,)))
    assert (run.status, run.calls, run.data.results) == ("completed", ["a", "b"], ())


Child = abc(name="child")


class Parent(Saga[Data]):
    start = State(initial=True)
    begun, fanned = State(), State()
    done = State(final=True)

    begin = step(start.to(begun), at="p")
    fan = subsaga(begun.to(fanned), Child, each=lambda data: map(Data, data.items))
    finish = step(fanned.to(done), at="p", pivot=True)
    undo_begin = compensation(begin)


def test_of_three_children_two_fail_and_all_is_undone_once():
    run = simulate(Parent, Data(items=(1, 2, 3)), {"c": [None, "reject", "reject"]})
    assert [child.status for child in run.children] == ["compensated"] * 3
    assert [run.calls.count(name) for name in ("undo_c", "undo_b", "undo_a")] == [1, 3, 3]
    assert (run.calls[-1], run.calls.count("undo_begin")) == ("undo_begin", 1)
    assert {child.parent for child in run.children} == {run.instance.id}


def test_a_completed_child_reopens_to_unwind():
    run = simulate(Parent, Data(items=(1,)), {"finish": "reject"})
    assert " ".join(run.calls) == "begin a b c finish undo_c undo_b undo_a undo_begin"
    assert run.children[0].cause.step == "finish"


def test_a_stuck_child_shows_its_parent_as_stuck():
    run = simulate(Parent, Data(items=(1,)), {"b": "reject", "undo_a": "reject"})
    assert (run.status, run.instance.stuck.details) == ("stuck", run.children[0].id)
    assert "undo_begin" not in run.calls


def test_a_failed_sibling_cancels_a_running_child_and_a_child_gives_its_data():
    class Both(Saga[Data]):
        start, done = State(initial=True), State(final=True)
        deliver = subsaga(start.to(done), DeliverySaga, send=lambda d: Delivery("x", d.amount))
        other = step(start.to(done), at="p", undo=False, retry=Retry(2))
        both = parallel(deliver, other)

    run = simulate(Both, Data(), {"other": "unavailable"})
    assert run.calls[-2:] == ["refund_payment", "withdraw_order"]
    assert run.elapsed < timedelta(minutes=1)
    run = simulate(Both, Data(), signals=[(5, "driver_found", "d-7")])
    assert (run.status, run.children[0].data.driver) == ("completed", "d-7")


MEAL = Delivery("ramen", Decimal(10))


@pytest.mark.parametrize(
    ("signals", "driver", "dead"),
    [
        ([(0, "driver_found", "early")], "early", 0),
        ([("accept_order", "driver_found", "soon")], "soon", 0),
        ([(600, "driver_found", "just")], "just", 0),
        ([(0, "driver_found", "first"), (0, "driver_found", "second")], "first", 1),
        ([(1, "driver_found", 5), (2, "driver_found", "good")], "good", 1),
        ([(601, "driver_found", "late")], "", 1),
    ],
)
def test_a_signal_is_taken_once_or_is_a_dead_letter(signals, driver, dead):
    run = simulate(DeliverySaga, MEAL, signals=signals)
    assert (run.data.driver, len(run.dead_letters)) == (driver, dead)
    assert run.state == ("on_its_way" if driver else "undeliverable")


def test_early_false_takes_only_a_signal_of_this_visit():
    class Confirm(Saga[Data], deadline=100):
        start, asked, done = State(initial=True), State(), State(final=True)
        ask = move(start.to(asked), after=10)
        confirm = wait(asked.to(done), early=False, into="n")
        retract = compensation(confirm, at="p")

    run = simulate(Confirm, Data(), signals=[(5, "confirm", 1), (15, "confirm", 2)])
    assert (run.data.n, len(run.dead_letters)) == (2, 1)


LOAN = Loan("acct", Decimal(5000))


def test_a_since_timer_bounds_the_loop_of_reminders():
    run = simulate(LoanSaga, LOAN)
    assert run.calls == ["request_approval", "remind", "remind", "withdraw_request"]
    assert (run.state, run.elapsed, run.cause.reason) == ("expired", 3 * DAY, "abort")
    approved = simulate(LoanSaga, LOAN, signals=[(1.5 * DAY, "approve")])
    assert approved.calls == ["request_approval", "remind", "pay_out"]
    assert simulate(LoanSaga, LOAN, signals=[(0, "deny"), (0, "approve")]).state == "denied"
    assert simulate(LoanSaga, Loan("acct", Decimal(5))).calls == ["pay_out"]


@pytest.mark.parametrize(
    ("after", "outcome"),
    [
        (lambda data: data.n, 7),
        (lambda data: datetime(2000, 1, 1, 0, 1, tzinfo=UTC), 60),
        (lambda data: datetime(2000, 1, 1), "time zone"),
        (lambda data: float("nan"), "not finite"),
    ],
)
def test_a_timer_can_come_from_the_data(after, outcome):
    class Timed(Saga[Data]):
        start, done = State(initial=True), State(final=True)
        ring = move(start.to(done), after=after)

    run = simulate(Timed, Data(7))
    assert outcome in run.cause.details if run.cause else run.elapsed.seconds == outcome


def test_a_cancel_lets_calls_settle_and_allows_no_retry():
    run = simulate(abc(retry=Retry(5)), Data(), {"b": "timeout"}, cancel=1)
    assert [each.name for each in run.commands] == ["a", "b", "undo_b", "undo_a"]
    assert (run.cause.reason, run.elapsed.seconds) == ("cancelled", 60)
    assert json.loads(run.commands[-1].payload)["n"] == 0


def test_a_cancel_is_refused_once_the_pivot_is_under_way():
    assert simulate(abc(pivot=True), Data(), {"c": ["timeout"]}, cancel=1).status == "completed"


class Pivoting(Saga[Data], deadline=30):
    start, ready = State(initial=True), State()
    done, plan_b = State(final=True), State(final=True)
    a = step(start.to(ready), at="p")
    pivot = step(ready.to(done), at="p", pivot=True, otherwise=plan_b, retry=Retry(2, delay=100))
    undo_a = compensation(a)


@pytest.mark.parametrize(
    ("fault", "status", "state"),
    [
        ("reject", "completed", "plan_b"),
        (["unavailable"], "completed", "done"),
        (["unavailable", "reject"], "compensated", "start"),
        (["error", "reject"], "stuck", "ready"),
    ],
)
def test_a_deadline_during_the_pivot_waits_for_its_outcome(fault, status, state):
    run = simulate(Pivoting, Data(), {"pivot": fault})
    assert (run.status, run.state) == (status, state)
    assert status != "compensated" or run.cause.reason == "deadline"
