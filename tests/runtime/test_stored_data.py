"""What a runner does with data whose validators fail later, and with named time zones."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pydantic

from sagafsm import Rejected, Runner, Saga, State, compensation, step, subsaga, wait

BERLIN = ZoneInfo("Europe/Berlin")


async def test_a_validator_that_fails_later_blocks_no_step_and_no_undo():
    closed, calls = [], []

    class Trip(pydantic.BaseModel):
        city: str
        ticket: str | None = None

        @pydantic.field_validator("city")
        @classmethod
        def is_open(cls, city):
            assert city not in closed
            return city

    class Booking(Saga[Trip]):
        new, booked, done = State(initial=True), State(), State(final=True)
        book = step(new.to(booked), at="p", into="ticket")
        refund = compensation(book)
        fly = step(booked.to(done), at="p", when=lambda trip: trip.city, pivot=True)

    async def book(trip: Trip):
        closed.append(trip.city)
        return "T1"

    async def fly(trip: Trip):
        raise Rejected("closed")

    async def refund(trip: Trip):
        calls.append(trip.ticket)

    handlers = {"p": {"book": book, "fly": fly, "refund": refund}}
    async with Runner([Booking], handlers, ":memory:") as runner:
        ended = await runner.run(Booking, Trip(city="Oslo"))
    assert (ended.status, ended.cause.reason) == ("compensated", "closed")
    assert (type(ended.data), calls) == (Trip, ["T1"])


async def test_a_zone_comes_through_a_result_a_signal_and_a_child():
    sent = []

    class Visit(pydantic.BaseModel):
        offered: datetime | None = None
        chosen: datetime | None = None

    def a_day_later(visit):
        return [each + timedelta(days=1) for each in (visit.offered, visit.chosen)]

    class Reminder(Saga[Visit]):
        new, done = State(initial=True), State(final=True)
        remind = step(new.to(done), at="p", send=a_day_later, undo=False)

    class Booking(Saga[Visit], ignore=["endless-wait"]):
        new, offered, chosen, done = State(initial=True), State(), State(), State(final=True)
        offer = step(new.to(offered), at="p", into="offered", undo=False)
        choose = wait(offered.to(chosen), into="chosen")
        remind = subsaga(chosen.to(done), Reminder, send=lambda visit: visit)

    eve = datetime(2030, 3, 30, 9, tzinfo=BERLIN)
    handlers = {"p": {"offer": lambda visit: eve, "remind": lambda times: sent.extend(times)}}
    async with Runner([Booking], handlers, ":memory:") as runner:
        await runner.start(Booking, Visit(), "v")
        await runner.signal("v", "choose", eve)
        await runner.wait("v")
    assert sent == ["2030-03-31T09:00:00+02:00"] * 2
