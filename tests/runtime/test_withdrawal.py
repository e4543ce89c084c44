"""A step's attempt that still waits in the runner does not go out once the saga has stopped."""

import asyncio

import attrs
import pytest

from sagafsm import Refused, Rejected, Retry, Runner, Saga, State, compensation, move, step
from tests.support.helpers import Events
from tests.support.sagas import Recorder


@attrs.frozen
class Data:
    count: int = 0


def payroll(**options):
    class Payroll(Saga[Data], **options):
        new, done = State(initial=True), State(final=True)

        pay = step(new.to(done), at="p", each=lambda data: range(data.count), retry=Retry(3, 0))
        undo = compensation(pay)

    return Payroll


class Gate:
    """A handler that waits until it is opened, and then perhaps raises."""

    def __init__(self, error=None):
        self.entered, self.opened, self.error = asyncio.Event(), asyncio.Event(), error

    async def __call__(self, payload, call):
        self.entered.set()
        await self.opened.wait()
        if self.error:
            raise self.error


@pytest.mark.parametrize("stop", ["cancel", "deadline", "rejection"])
async def test_calls_that_wait_for_a_place_are_withdrawn(stop):
    saga = payroll(deadline=0.5) if stop == "deadline" else payroll()
    gate, events = Gate(Rejected() if stop == "rejection" else None), Events()
    participant = Recorder(pay=gate)
    async with Runner([saga], {"p": participant}, ":memory:", events, concurrency=1) as runner:
        await runner.start(saga, Data(5), "x")
        await gate.entered.wait()
        if stop == "cancel":
            await runner.cancel("x")
        elif stop == "deadline":
            await events.until("deadline")
        gate.opened.set()
        assert (await runner.wait("x", 60)).status == "compensated"

    assert participant.names == (["pay"] if stop == "rejection" else ["pay", "undo"])
    assert len(events.matching("withdrawn")) == 4


async def test_doubt_from_an_earlier_attempt_stands_when_a_retry_is_withdrawn():
    saga, gate, events = payroll(), Gate(), Events()

    async def pay(item, call):
        if item == 0:
            raise OSError
        await gate(item, call)

    participant = Recorder(pay=pay)
    async with Runner([saga], {"p": participant}, ":memory:", events, concurrency=1) as runner:
        await runner.start(saga, Data(2), "x")
        await events.until("sent", count=3)
        await runner.cancel("x")
        gate.opened.set()
        await runner.wait("x", 60)

    assert participant.names == ["pay", "pay", "undo", "undo"]
    assert [event.attempt for event in events.matching("withdrawn")] == [2]


async def test_compensations_that_wait_for_a_place_all_go_out():
    saga, gate = payroll(), Gate()

    async def pay(item, call):
        if item == 4:
            raise Rejected

    participant = Recorder(pay=pay, undo=gate)
    async with Runner([saga], {"p": participant}, ":memory:", concurrency=1) as runner:
        await runner.start(saga, Data(5), "x")
        await gate.entered.wait()
        await runner.cancel("x")
        gate.opened.set()
        await runner.wait("x", 60)

    assert participant.names.count("undo") == 4


class Shipping(Saga[Data]):
    new, done = State(initial=True), State(final=True)

    ship = step(new.to(done), at="p", pivot=True)


async def test_a_pivot_can_be_cancelled_until_it_is_sent():
    gate = Gate()
    participant = Recorder(ship=gate)
    async with Runner([Shipping], {"p": participant}, ":memory:", concurrency=1) as runner:
        await runner.start(Shipping, Data(), "sent")
        await gate.entered.wait()
        await runner.start(Shipping, Data(), "waiting")

        await runner.cancel("waiting")
        with pytest.raises(Refused, match="under way"):
            await runner.cancel("sent")
        gate.opened.set()

        assert (await runner.wait("waiting", 60)).status == "compensated"
        assert (await runner.wait("sent", 60)).status == "completed"
    assert participant.names == ["ship"]


class Delivery(Saga[Data]):
    new, paid, done = State(initial=True), State(), State(final=True)

    commit = move(new.to(paid), pivot=True)
    ship = step(paid.to(done), at="p", each=lambda data: range(data.count))


async def test_a_stuck_instance_holds_back_its_unsent_steps_until_a_retry():
    async def ship(item, call):
        if (item, call.attempt) == (0, 1):
            raise Rejected

    participant = Recorder(ship=ship)
    async with Runner([Delivery], {"p": participant}, ":memory:", concurrency=1) as runner:
        assert (await runner.run(Delivery, Data(3), "x")).status == "stuck"
        assert len(participant.names) == 1
        await runner.retry("x")
        assert (await runner.wait("x", 60)).status == "completed"

    assert [call.attempt for call in participant.calls["ship"]] == [1, 2, 1, 1]
