"""A checkpoint makes what came before it final. These tests need no store."""

import json
from datetime import timedelta

import attrs
import pytest

from sagafsm import (
    Abort,
    Rejected,
    Retry,
    Saga,
    SagaError,
    State,
    check,
    compensation,
    limits,
    move,
    parallel,
    step,
    wait,
)
from sagafsm.core import forgetting, timeline
from sagafsm.core.decide import decide
from sagafsm.core.events import WAKE, Interrupted
from sagafsm.definition.serialization import from_json, to_json
from sagafsm.storage import rows
from sagafsm.testing import explore
from sagafsm.validation.changes import breaking_changes
from tests.support.sagas import abc, simulate
from tests.support.stepping import Trial

DAY = timedelta(days=1)
DECLINED = Rejected("declined")


@attrs.frozen
class Plan:
    month: int = 1
    receipt: str | None = None


def subscription(*, deadline=None, checkpoint=True, at_renewal=False):
    class Subscription(Saga[Plan], name="subscription", deadline=deadline):
        due, paid, active, overdue = State(initial=True), State(), State(), State()
        ended, lapsed = State(final=True), Abort()

        charge = step(
            due.to(paid), at="p", into="receipt", retry=Retry(1), otherwise={"declined": overdue}
        )
        extend = step(paid.to(active), at="p", pivot=True, checkpoint=checkpoint)
        renew = move(
            active.to(due),
            after=30 * DAY,
            update=lambda plan: attrs.evolve(plan, month=plan.month + 1),
            checkpoint=at_renewal,
        )
        quit = wait(active.to(ended))
        again = move(overdue.to(due), after=3 * DAY)
        give_up = move(overdue.to(lapsed), after=10 * DAY, since=overdue)
        refund = compensation(charge)

    return Subscription


Subscription = subscription()
RECEIPTS = {"charge": lambda plan: f"receipt {plan.month}"}


def test_it_passes_check_and_its_json_reads_back():
    text = to_json(Subscription.definition)
    assert check(Subscription) == []
    assert from_json(text).checkpoints == {"extend"}
    assert not {"checkpoint", "update", "interruptible"} & {*to_json(abc().definition).split('"')}


def test_a_failure_in_month_12_undoes_only_month_12():
    run = simulate(Subscription, Plan(), {"extend": [None] * 11 + ["reject"]}, results=RECEIPTS)
    [refund] = [each for each in run.commands if each.declaration == "refund"]
    assert json.loads(refund.payload) == {"month": 12, "receipt": "receipt 12"}
    assert (run.status, run.state) == ("compensated", "active")
    assert len({each.key for each in run.commands}) == len(run.commands) == 25


def test_a_charge_in_doubt_is_never_refunded_with_an_earlier_receipt():
    run = simulate(Subscription, Plan(), {"charge": [None, None, "timeout"]}, results=RECEIPTS)
    assert json.loads(run.commands[-1].payload) == {"month": 3, "receipt": None}


def test_it_can_be_cancelled_again_after_its_pivot():
    run = simulate(Subscription, Plan(), cancel=100 * DAY)
    assert (run.status, run.state, run.refused) == ("compensated", "active", [])
    assert run.calls == ["charge", "extend"] * 4


def test_each_turn_has_its_own_time_for_dunning():
    faults = {"charge": [DECLINED, None, None, *[DECLINED] * 9]}
    run = simulate(Subscription, Plan(), faults)
    assert (run.state, run.data.month, run.elapsed) == ("lapsed", 3, (3 + 60 + 10) * DAY)


def test_a_timer_since_a_state_before_the_loop_limits_all_its_turns():
    class Lease(Saga[Plan]):
        signed, running, over = State(initial=True), State(), State(final=True)
        begin = move(signed.to(running))
        renew = move(running.to(running), after=30 * DAY, checkpoint=True)
        end = move(running.to(over), after=100 * DAY, since=signed)

    assert check(Lease) == []
    assert simulate(Lease, Plan()).elapsed == 100 * DAY


def test_a_long_outage_is_caught_up_a_part_at_a_time(monkeypatch):
    class Meter(Saga[Plan]):
        running, over = State(initial=True), State(final=True)
        tick = move(
            running.to(running), after=1, checkpoint=True, update=lambda p: Plan(p.month + 1)
        )
        quit = wait(running.to(over))

    monkeypatch.setattr(timeline, "TURNS_AT_ONCE", 10)
    trial, sizes = Trial(Meter, '{"month":0}'), []
    machine = trial.root.machine
    trial.now += 95
    while trial.apply("x", WAKE).due <= trial.now:
        sizes.append(len(forgetting.take_page(machine, len(sizes) + 1).visits))
    assert (sizes, json.loads(machine.data)["month"]) == ([10] * 9, 95)


def test_check_warns_of_a_timer_that_each_checkpoint_starts_anew():
    class Lease(Saga[Plan]):
        running, over = State(initial=True), State(final=True)
        renew = move(running.to(running), after=30 * DAY, checkpoint=True)
        end = move(running.to(over), after=100 * DAY, since=running)

    assert [each.code for each in check(Lease)] == ["timer-never-fires"]


def test_the_deadline_outlasts_the_pivots():
    run = simulate(subscription(deadline=100 * DAY), Plan())
    assert (run.cause.reason, run.elapsed, run.data.month) == ("deadline", 100 * DAY, 4)
    assert "refund" not in run.calls


@pytest.mark.parametrize(("is_last", "status"), [(False, "compensated"), (True, "completed")])
def test_a_deadline_that_passes_during_the_pivot_applies_at_the_checkpoint(is_last, status):
    class Late(Saga[Plan], deadline=10):
        a, b, z = State(initial=True), State(final=is_last), State(final=True)
        ship = step(a.to(b), at="p", pivot=True, checkpoint=True, otherwise=z)
        if not is_last:
            mail = step(b.to(z), at="p", undo=False)

    run = simulate(Late, Plan(), {"ship": ["timeout"]})
    assert (run.status, run.state, run.calls) == (status, "b", ["ship"])


def test_the_limit_on_transitions_counts_from_the_checkpoint(monkeypatch):
    monkeypatch.setattr(limits, "PATH_LENGTH", 20)
    run = simulate(Subscription, Plan(), signals=[(1000 * DAY, "quit")])
    assert (run.status, run.data.month) == ("completed", 34)
    with pytest.raises(SagaError, match="End the simulation with cancel="):
        simulate(Subscription, Plan())
    with pytest.raises(SagaError, match="A cancel was refused: its pivot .extend. is under way"):
        simulate(Subscription, Plan(), cancel="charge")


def test_a_loop_that_never_waits_still_meets_the_limit(monkeypatch):
    class Spinning(Saga[Plan]):
        a, z = State(initial=True), State(final=True)
        end = move(a.to(z), when=lambda plan: False)
        nothing = step(a.to(a), at="p", each=lambda plan: [], undo=False, checkpoint=True)

    monkeypatch.setattr(limits, "PATH_LENGTH", 20)
    assert simulate(Spinning, Plan(), cancel=60).history[21].reason == "path_too_long"


def test_items_keep_their_order_when_a_restated_instance_is_loaded():
    class Batch(Saga[Plan]):
        a, b, z = State(initial=True), State(), State(final=True)
        begin = move(a.to(b), checkpoint=True)
        send = step(b.to(z), at="p", each=lambda plan: [1, 2], limit=1, undo=False)

    machine, pages = rows.new_machine(Batch.definition, "{}", "x", 0), []
    for event, reachable in ((WAKE, None), (Interrupted(1, 1, dispatched=True), ())):
        decide(Batch.definition, machine, event, 0, reachable)
        pages.append(rows.text(forgetting.take_page(machine, len(pages) + 1)))
    loaded = rows.machine_of(rows.row_of(Batch.definition, machine, 2, 0, None), pages)
    [(_, command)] = decide(Batch.definition, loaded, WAKE, 0).commands
    assert (command.payload, command.attempt) == ("1", 2)


def test_a_checkpoint_belongs_to_a_whole_parallel_block():
    def saga(on_member):
        class Both(Saga[Plan]):
            a, b, z = State(initial=True), State(), State(final=True)
            one = step(a.to(b), at="p", checkpoint=on_member)
            two = step(a.to(b), at="p", undo=False)
            both = parallel(one, two, checkpoint=not on_member)
            last = step(b.to(z), at="p", pivot=True)
            undo_one = compensation(one)

        return Both

    assert [each.fix for each in check(saga(on_member=True))] == ["move it to parallel(...)"]
    assert simulate(saga(on_member=False), Plan(), {"last": "reject"}).calls[-1] == "last"


@pytest.mark.parametrize(
    ("edited", "words"),
    [
        (subscription(checkpoint=False), "makes 'extend' no longer a checkpoint"),
        (subscription(at_renewal=True), "makes 'renew' a checkpoint"),
    ],
)
def test_to_add_or_remove_a_checkpoint_is_an_unsafe_edit(edited, words):
    released = from_json(to_json(Subscription.definition))
    assert not list(breaking_changes(released, subscription().definition))
    assert any(words in each.message for each in breaking_changes(released, edited.definition))


class Books:
    """A month is paid for exactly if it was given."""

    def __init__(self):
        self.charges, self.refunded, self.months = {}, set(), set()
        self.participants = {"p": self}

    def charge(self, plan: Plan, call):
        if call.key not in self.refunded:
            self.charges[call.key] = plan.month

    def refund(self, plan, call):
        self.refunded.add(call.step_key)
        self.charges.pop(call.step_key, None)

    def extend(self, plan: Plan):
        self.months.add(plan.month)

    def check(self, instance):
        assert sorted(self.charges.values()) == sorted(self.months)


def test_explore_goes_round_the_loop():
    report = explore(Subscription, Plan(), Books, faults=1)
    assert report.endings.keys() == {"completed", "compensated"}
    assert "renew" not in report.unreached
