"""Requests, timers and the deadline are judged by their own times, whenever a runner is up."""

import contextlib
from datetime import UTC, datetime, timedelta, timezone

import attrs
import pytest

from sagafsm import (
    PENDING,
    Abort,
    AsyncClient,
    Retry,
    Runner,
    Saga,
    State,
    compensation,
    move,
    parallel,
    step,
    subsaga,
    wait,
)
from sagafsm.core.events import Answer, Stored, Tick, Wake
from sagafsm.messages import Outcome
from sagafsm.simulation.engine import Engine
from sagafsm.stores import open_store
from sagafsm.stores.sql import claiming
from tests.support.helpers import Events
from tests.support.sagas import Recorder, simulate
from tests.support.stepping import Trial

HOUR = 3600


@attrs.frozen
class Data:
    value: int = 0


class Outage:
    """A store whose clock the test moves, and runners that come and go."""

    def __init__(self, store):
        self.store, self.client, self._ahead = store, AsyncClient(store), 0
        self.participant, self.events = Recorder(), Events()
        real = store.now
        store.now = lambda: real() + self._ahead

    def passes(self, seconds):
        self._ahead += seconds

    def runner(self, saga):
        return Runner([saga], {"p": self.participant}, self.store, self.events)

    async def start(self, saga, *until):
        async with self.runner(saga) as runner:
            await runner.start(saga, Data(), "x")
            await self.events.until(*until)

    async def finish(self, saga):
        async with self.runner(saga) as runner:
            return await runner.wait("x", 60)


@pytest.fixture
def outage():
    with contextlib.closing(open_store(":memory:")) as store:
        yield Outage(store)


class Offer(Saga[Data]):
    new, offered, accepted = State(initial=True), State(), State()
    paid, lapsed = State(final=True), Abort()

    offer = step(new.to(offered), at="p", undo=False)
    accept = wait(offered.to(accepted))
    lapse = move(offered.to(lapsed), after=HOUR)
    pay_out = step(accepted.to(paid), at="p", pivot=True)


@pytest.mark.parametrize(("sent", "state"), [(HOUR - 600, "paid"), (HOUR + 1, "lapsed")])
async def test_a_signal_and_a_timer_keep_their_order_through_an_outage(outage, sent, state):
    await outage.start(Offer, "moved")
    outage.passes(sent)
    await outage.client.signal("x", "accept")
    outage.passes(24 * HOUR)

    assert (await outage.finish(Offer)).state == state
    assert ("pay_out" in outage.participant.names) == (state == "paid")
    assert len(await outage.client.dead_letters()) == (state == "lapsed")


class Seat(Saga[Data], deadline=HOUR):
    new, held, paid = State(initial=True), State(), State(final=True)

    hold = step(new.to(held), at="p")
    pay = wait(held.to(paid))
    free = compensation(hold)


@pytest.mark.parametrize(("sent", "status"), [(HOUR - 600, "completed"), (HOUR + 1, "compensated")])
async def test_a_signal_and_the_deadline_keep_their_order_through_an_outage(outage, sent, status):
    await outage.start(Seat, "moved")
    outage.passes(sent)
    await outage.client.signal("x", "pay")
    outage.passes(24 * HOUR)

    assert (await outage.finish(Seat)).status == status


class Payment(Saga[Data], ignore=["endless-wait"]):
    new, open, paid = State(initial=True), State(), State(final=True)

    invoice = step(new.to(open), at="p")
    pay = wait(open.to(paid))
    void = compensation(invoice)


class Booking(Saga[Data], deadline=HOUR):
    new, paid, done = State(initial=True), State(), State(final=True)

    payment = subsaga(new.to(paid), Payment)
    confirm = wait(paid.to(done))


@pytest.mark.parametrize(
    ("paid", "confirmed", "status"),
    [(600, 1200, "completed"), (600, HOUR + 1, "compensated"), (HOUR + 1, HOUR + 2, "compensated")],
)
async def test_a_childs_signal_is_judged_against_its_parents_deadline(
    outage, paid, confirmed, status
):
    await outage.start(Booking, "moved", "invoice")
    outage.passes(paid)
    await outage.client.signal("x#payment.1", "pay")
    outage.passes(confirmed - paid)
    await outage.client.signal("x", "confirm")
    outage.passes(24 * HOUR)

    ended = await outage.finish(Booking)
    assert (ended.status, ended.cause and ended.cause.reason) == (
        (status, None if status == "completed" else "deadline")
    )
    assert ("void" in outage.participant.names) == (status == "compensated")


class FirstChoice(Saga[Data]):
    new, asked, yes, lapsed = State(initial=True), State(), State(final=True), Abort()

    ask = move(new.to(asked))
    take = wait(asked.to(yes))
    lapse = move(asked.to(lapsed), after=HOUR)


class SecondChoice(Saga[Data]):
    new, offered, done = State(initial=True), State(), State(final=True)
    accepted, lapsed = State(final=True), Abort()

    first = subsaga(new.to(done), FirstChoice, otherwise=offered)
    accept = wait(offered.to(accepted), early=False)
    expire = move(offered.to(lapsed), after=HOUR)


@pytest.mark.parametrize(("hours", "state"), [(0.5, "lapsed"), (1.5, "accepted"), (5, "lapsed")])
async def test_a_parent_goes_on_from_the_time_at_which_its_child_ended(outage, hours, state):
    await outage.start(SecondChoice, "moved", "ask")
    outage.passes(hours * HOUR)
    await outage.client.signal("x", "accept")
    outage.passes(24 * HOUR)

    assert (await outage.finish(SecondChoice)).state == state


class Parent(Saga[Data]):
    new, done = State(initial=True), State(final=True)

    payment = subsaga(new.to(done), Payment)


class Grandparent(Saga[Data]):
    new, done = State(initial=True), State(final=True)

    order = subsaga(new.to(done), Parent)


async def test_a_cancel_comes_too_late_if_a_grandchild_had_completed_the_saga(outage):
    await outage.start(Grandparent, "moved", "invoice")
    await outage.client.signal("x#order.1#payment.1", "pay")
    outage.passes(HOUR)
    cancel = await outage.client.cancel("x")
    outage.passes(HOUR)

    assert (await outage.finish(Grandparent)).status == "completed"
    assert (await outage.client.verdict(cancel)).status == "refused"


async def test_a_cancel_from_another_process_stops_a_pivot_that_is_yet_to_be_sent(outage):
    async def hold(payload, call):
        outage.client.client.cancel("x")
        outage.passes(1)

    class Shipping(Saga[Data]):
        new, held, done = State(initial=True), State(), State(final=True)

        hold = step(new.to(held), at="p", undo=False)
        ship = step(held.to(done), at="p", pivot=True)

    outage.participant.behaviours["hold"] = hold
    async with outage.runner(Shipping) as runner:
        assert (await runner.run(Shipping, Data(), "x")).status == "compensated"
    assert outage.participant.names == ["hold"]


class Transfer(Saga[Data]):
    new, sent, expired = State(initial=True), State(final=True), State(final=True)

    wire = step(new.to(sent), at="p", timeout=HOUR, retry=Retry(1), otherwise=expired)
    recall = compensation(wire)


@pytest.mark.parametrize(("sent", "state"), [(HOUR - 600, "sent"), (HOUR + 1, "expired")])
async def test_a_reply_and_its_timeout_keep_their_order_through_an_outage(outage, sent, state):
    async def later(payload, call):
        return PENDING

    outage.participant.behaviours["wire"] = later
    await outage.start(Transfer, "pending")
    outage.passes(sent)
    await outage.client.reply("x", "wire")
    outage.passes(24 * HOUR)

    assert (await outage.finish(Transfer)).state == state
    assert ("recall" in outage.participant.names) == (state == "expired")


class Reminders(Saga[Data]):
    new, first, second = State(initial=True), State(), State()
    early, late, never = State(final=True), State(final=True), State(final=True)

    ask = step(new.to(first), at="p", undo=False)
    answer = wait(first.to(early) | second.to(late), early=False)
    remind = move(first.to(second), after=HOUR)
    give_up = move(second.to(never), after=HOUR)


@pytest.mark.parametrize(("hours", "state"), [(0.5, "early"), (1.5, "late"), (2.5, "never")])
async def test_a_timer_runs_from_when_the_one_before_fell_due(outage, hours, state):
    await outage.start(Reminders, "moved")
    outage.passes(hours * HOUR)
    await outage.client.signal("x", "answer")
    outage.passes(24 * HOUR)

    assert (await outage.finish(Reminders)).state == state


class Sale(Saga[Data]):
    new, open, sold = State(initial=True), State(), State(final=True)

    list_item = step(new.to(open), at="p")
    close = move(open.to(sold), after=HOUR, pivot=True)
    unlist = compensation(list_item)


@pytest.mark.parametrize(("sent", "status"), [(HOUR - 600, "compensated"), (HOUR + 1, "completed")])
async def test_a_cancel_and_a_timer_keep_their_order_through_an_outage(outage, sent, status):
    await outage.start(Sale, "moved")
    outage.passes(sent)
    await outage.client.cancel("x")
    outage.passes(24 * HOUR)

    assert (await outage.finish(Sale)).status == status


async def test_a_timeout_in_memory_waits_for_a_reply_that_is_behind_a_backlog(outage, monkeypatch):
    class Pair(Saga[Data]):
        new, done = State(initial=True), State(final=True)

        slow = step(new.to(done), at="p", undo=False, timeout=HOUR)
        ask = step(new.to(done), at="p", undo=False, timeout=0.5, retry=Retry(1))
        both = parallel(slow, ask)

    async def slow(payload, call):
        await outage.events.until("succeeded", "ask")

    async def ask(payload, call):
        return PENDING

    monkeypatch.setattr(claiming, "_ROUTED_AT_ONCE", 0)  # The backlog never ends.
    outage.participant.behaviours |= {"slow": slow, "ask": ask}
    async with outage.runner(Pair) as runner:
        await runner.start(Pair, Data(), "x")
        await outage.events.until("pending")
        outage.client.client.reply("x", "ask")
        assert (await runner.wait("x", 60)).status == "completed"


def test_a_bid_after_the_close_loses_though_the_bid_before_was_still_being_recorded():
    class Auction(Saga[Data]):
        open, offered, closed = State(initial=True), State(), State(final=True)

        bid = wait(open.to(offered), into="value")
        record = step(offered.to(open), at="ledger", undo=False)
        hammer = move(open.to(closed), after=2 * HOUR, since=open)

    bids = [(7190, "bid", 70), (7195, "bid", 80), (7230, "bid", 90)]
    run = simulate(Auction, Data(), {"record": ["timeout"]}, signals=bids)

    assert run.data.value == 80
    assert [letter.body for letter in run.dead_letters] == ["90"]


async def test_a_loop_of_timers_that_takes_no_time_still_hears_a_signal():
    class Spin(Saga[Data]):
        going, stopped = State(initial=True), State(final=True)

        again = move(going.to(going), after=0)
        stop = wait(going.to(stopped))

    async with Runner([Spin], {}, ":memory:") as runner:
        await runner.start(Spin, Data(), "x")
        await runner.signal("x", "stop")
        assert (await runner.wait("x", 60)).state == "stopped"


@pytest.mark.parametrize("zone", [UTC, timezone(timedelta(hours=-8))])
async def test_show_gives_a_timer_at_the_end_of_time(zone):
    class Never(Saga[Data]):
        open, closed = State(initial=True), State(final=True)

        close = wait(open.to(closed))
        expire = move(open.to(closed), after=lambda data: datetime.max.replace(tzinfo=zone))

    events = Events()
    async with Runner([Never], {}, ":memory:", events) as runner:
        await runner.start(Never, Data(), "x")
        await events.until("started")
        [(name, due)] = (await runner.show("x")).timers

    assert name == "expire"
    assert datetime.max.replace(tzinfo=UTC) - due < timedelta(days=1)


class Charge(Saga[Data], deadline=HOUR):
    new, done = State(initial=True), State(final=True)

    charge = step(new.to(done), at="p")
    refund = compensation(charge)


def test_no_step_goes_out_between_the_deadline_and_the_poll_that_judges_it():
    engine = Engine(Charge.definition, "{}", "x")
    engine.now += 2 * HOUR

    turn = engine.apply("x", Wake(through=engine.started))

    assert (turn.commands, turn.due) == ([], engine.started + HOUR)


def test_an_alarm_does_not_put_the_deadline_ahead_of_an_unread_reply():
    trial = Trial(Charge)
    trial.now += 2 * HOUR
    trial.apply("x", Tick())
    trial.apply("x", Stored(Answer("charge", None, Outcome.success()), trial.started + 1))

    assert trial.head.status == "completed"
