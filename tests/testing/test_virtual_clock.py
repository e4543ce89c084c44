"""`VirtualClock` and `advance`, on a real runner and store."""

import asyncio
import sqlite3
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from definitions.loan import Loan, LoanSaga, World
from definitions.transfer import Bank, Move, Transfer
from sagafsm import (
    PENDING,
    BadData,
    BlockingRunner,
    Client,
    Retry,
    Runner,
    SagaError,
    Throttle,
    Unavailable,
)
from sagafsm.testing import VirtualClock
from tests.support.helpers import Events
from tests.support.sagas import Data, Recorder, abc, raising

START = datetime(2031, 5, 1, tzinfo=UTC)
LARGE = Loan("account", Decimal(5000))


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
async def test_timers_fire_in_order_each_at_its_own_time(request, kind):
    store = ":memory:" if kind == "sqlite" else request.getfixturevalue("postgres_url")
    clock, events = VirtualClock(START), Events()
    async with Runner([LoanSaga], World().participants, store, events, clock=clock) as runner:
        await runner.start(LoanSaga, LARGE, "first")
        await runner.advance(timedelta(hours=12))
        await runner.start(LoanSaga, LARGE, "second")
        await runner.advance(timedelta(hours=60) - timedelta(seconds=1))
        assert (await runner.get("first")).status == "running"
        await runner.advance(1)
        assert (await runner.get("first")).state == "expired"
        await runner.signal("second", "approve", wait=0)
        await runner.advance()
        assert (await runner.get("second")).status == "completed"
    reminders = [(each.id, each.at - START) for each in events.matching("sent", "remind")]
    hours = [("first", 24), ("second", 36), ("first", 48), ("second", 60)]
    assert reminders == [(id, timedelta(hours=n)) for id, n in hours]
    assert clock.now() == START + timedelta(days=3)


def test_retries_and_pending_calls_follow_the_clock_on_a_blocking_runner():
    async def later(data, call):
        return PENDING

    saga, clock = abc(retry=Retry(2, delay=60), timeout=3600), VirtualClock()
    handlers = Recorder(b=later, undo_b=raising(Unavailable(retry_after=600)))
    with BlockingRunner([saga], {"p": handlers}, ":memory:", clock=clock) as runner:
        runner.start(saga, Data(), "x")
        runner.advance(3599)
        assert handlers.names == ["a", "b"]
        runner.advance(3700)
        assert handlers.names == ["a", "b", "b", "undo_b"]
        runner.advance(600)
        assert runner.get("x").status == "stuck"


def test_a_client_shares_the_clock_and_an_unclaimed_signal_expires(tmp_path):
    clock, store = VirtualClock(START), tmp_path / "s.db"
    with (
        BlockingRunner([LoanSaga], World().participants, store, clock=clock) as runner,
        Client(store, clock=clock) as client,
    ):
        runner.advance(timedelta(days=100))
        assert client.start(LoanSaga, LARGE, "x").created == clock.now()
        client.signal("nobody", "approve", ttl=timedelta(days=1))
        client.signal("x", "approve")
        runner.advance(timedelta(days=2))
        assert client.get("x").status == "completed"
        assert [letter.instance for letter in client.dead_letters()] == ["nobody"]


def test_it_waits_for_the_locks_of_an_instance_that_a_client_started(tmp_path):
    clock, store = VirtualClock(), tmp_path / "s.db"
    with (
        BlockingRunner([Transfer], {"bank": Bank()}, store, clock=clock) as runner,
        Client(store, clock=clock) as client,
    ):
        runner.advance()
        client.start(Transfer, Move("ann", "bob", 1), "x")
        runner.advance()
        assert client.get("x").status == "completed"


async def test_it_waits_for_throttled_calls_and_not_for_paused_ones():
    saga, handlers = abc(), Recorder()
    participants = {"p": Throttle(handlers, concurrency=1)}
    async with Runner([saga], participants, ":memory:", clock=VirtualClock()) as runner:
        await runner.pause("p")
        for _ in range(20):
            await runner.start(saga, Data())
        await runner.advance(timedelta(days=1))
        assert handlers.names == []
        await runner.resume("p")
        await runner.advance()
        assert len(await runner.find(status="completed")) == 20


async def test_it_waits_for_a_call_that_another_runner_has_out(tmp_path):
    clock, may_end, times = VirtualClock(START), asyncio.Event(), []

    async def note_the_time(data, call):
        await may_end.wait()
        times.append(clock.now())

    saga, participants = abc(), {"p": Recorder(a=note_the_time)}
    async with (
        Runner([saga], participants, tmp_path / "s.db", clock=clock) as one,
        Runner([saga], participants, tmp_path / "s.db", clock=clock) as other,
    ):
        await other.start(saga, Data(), "x")
        advancing = asyncio.create_task(one.advance(timedelta(days=1)))
        await asyncio.wait([advancing], timeout=0.2)
        may_end.set()
        await advancing
        assert ((await one.get("x")).status, times) == ("completed", [START])


async def test_an_instance_that_cannot_run_does_not_slow_the_years(tmp_path):
    saga, clock, store = abc(), VirtualClock(), tmp_path / "s.db"
    with Client(store, clock=clock) as client:
        client.start(saga, Data())
    with sqlite3.connect(store) as db:
        db.execute("UPDATE sagafsm_instances SET head = '['")
    db.close()
    async with Runner([saga], {"p": Recorder()}, store, clock=clock) as runner:
        before = clock.now()
        await runner.advance(timedelta(days=3650))
    assert clock.now() - before == timedelta(days=3650)


async def test_wrong_use_names_the_fix():
    with pytest.raises(BadData, match="time zone"):
        VirtualClock(datetime(2031, 5, 1))
    with pytest.raises(SagaError, match="takes a VirtualClock"):
        Client(":memory:", clock=datetime.now)
    async with Runner([], {}, ":memory:") as runner:
        with pytest.raises(SagaError, match="clock=VirtualClock"):
            await runner.advance(1)
    async with Runner([], {}, ":memory:", clock=VirtualClock()) as runner:
        with pytest.raises(BadData, match="at least 0"):
            await runner.advance(-1)
