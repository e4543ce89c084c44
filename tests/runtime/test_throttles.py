"""Throttles, pauses and `retry_after`: the ways in which a participant is spared."""

import asyncio
import time
from datetime import timedelta

import psycopg
import pytest

from sagafsm import (
    Client,
    DefinitionError,
    Retry,
    Runner,
    Saga,
    State,
    Throttle,
    Unavailable,
    limits,
    step,
)
from sagafsm.runtime.gates import Gate
from tests.support.helpers import Events
from tests.support.sagas import Data, Recorder, abc, raising
from tests.support.shop import Held, Order, until


async def test_concurrency_holds_across_sagas_and_names():
    held, sagas = Held(), [abc(name="one"), abc(name="two")]
    shared = Throttle(Recorder(a=held.handle, ship=held.handle), concurrency=3)
    participants = {"p": shared, "post": shared, "bank": Recorder()}
    async with Runner([*sagas, Order], participants, ":memory:") as runner:
        runs = asyncio.gather(
            *(runner.run(saga, Data(1)) for saga in (*sagas, Order) for _ in range(20))
        )
        await until(lambda: held.running == 3)
        assert (await runner.run(Order, Data(0))).status == "completed"
        held.release()
        assert {run.status for run in await runs} == {"completed"}
    assert (held.most, len(held.calls)) == (3, 60)


async def test_batches_wait_for_a_throttle_in_the_store_where_a_crash_costs_them_nothing():
    class Payroll(Saga[Data]):
        new, done = State(initial=True), State(final=True)
        pay = step(new.to(done), at="bank", each=lambda data: data.items, undo=False)

    held, events = Held(), Events()
    bank = Throttle({"pay": held.handle}, concurrency=2)
    async with Runner([Payroll], {"bank": bank}, ":memory:", events) as runner:
        await runner.pause("bank")
        for _ in range(6):
            await runner.start(Payroll, Data(items=tuple(range(16))))
        await runner.resume("bank")
        await until(lambda: held.running == 2)
        assert len(events.matching("sent")) == 3
        held.release()
        await events.until("completed", count=6)
    assert len(held.calls) == 6 * 16


async def test_a_call_that_is_cancelled_while_it_waits_leaves_nothing_in_memory():
    held, saga = Held(), abc()
    participant = Throttle(Recorder(a=held.handle), concurrency=2)
    async with Runner([saga], {"p": participant}, ":memory:", drain=0) as runner:
        for n in range(10):
            await runner.start(saga, Data(), str(n))
            if n > 2:
                await runner.cancel(str(n))
        [quota] = runner.store_loop.quotas.values()
        queue = runner.store_loop.active.dispatcher.queues.get(quota, "p", "step")
        assert len(queue.attempts) == 1


async def test_runners_divide_a_rate_among_them(any_store):
    times = []

    async def ship(data):
        times.append(time.monotonic())

    def runner():
        post = Throttle({"ship": ship}, rate=40)
        return Runner([Order], {"bank": Recorder(), "post": post}, any_store)

    async with runner() as one, runner() as other:
        await one.pause("post")
        for n in range(60):
            await (one, other)[n % 2].start(Order, Data(1))
        await one.resume("post")
        await until(lambda: len(times) == 60)
    # A slow machine only spreads the calls out more. A quarter of a second's go out at once.
    assert times[-1] - times[0] > (60 - 10 - 2) / 40


async def test_a_quiet_spell_saves_up_less_than_a_seconds_calls(monkeypatch):
    clock = [0.0]
    with monkeypatch.context() as patch:
        patch.setattr(asyncio.get_running_loop(), "time", lambda: clock[0])
        gate = Gate(Throttle(None, rate=80), lambda gate: None)

        def calls_after(seconds):
            clock[0] += seconds
            before = gate.in_flight
            while gate.is_open():
                gate.enter()
            return gate.in_flight - before

        assert [calls_after(3600), calls_after(0), calls_after(0.125)] == [20, 0, 10]
        gate.share_among(2)
        assert [calls_after(0.125), calls_after(3600)] == [5, 10]
        gate.close()


@pytest.mark.parametrize(
    "options",
    [
        *({"concurrency": each} for each in (0, 1.5, True, "3")),
        *({"rate": each} for each in (0, -1, float("nan"), float("inf"), "3")),
    ],
)
def test_a_limit_that_makes_no_sense_is_refused(options):
    with pytest.raises(DefinitionError, match=f"Throttle.{next(iter(options))}=.*give"):
        Throttle({}, **options)


def test_a_throttle_does_not_show_its_url():
    assert "secret" not in repr(Throttle("amqp://me:secret@broker", rate=1))


async def test_a_pause_holds_calls_on_all_runners_until_it_is_resumed(any_store):
    post, events = Recorder(), Events()
    participants = {"bank": Recorder(), "post": post}
    with Client(any_store) as client:
        client.pause("post")  # No runner has named it yet.
        async with (
            Runner([Order], participants, any_store, events) as one,
            Runner([Order], participants, any_store, events) as other,
        ):
            for n in range(20):
                await (one, other)[n % 2].start(Order, Data(1), f"o{n}")
            await until(lambda: [each.count for each in client.store.backlog()] == [20])
            assert (await one.run(Order, Data(0))).status == "completed"
            await one.cancel("o0")  # Its pivot was never sent.
            assert (await one.wait("o0")).status == "compensated"
            assert not post.names and not events.matching("sent", "ship")

            await other.resume("post")
            await events.until("succeeded", "ship", count=19)
    assert [call.attempt for call in post.calls["ship"]] == [1] * 19


async def test_a_pause_takes_back_the_attempts_that_wait_in_memory():
    ship, events = Held(), Events()
    participants = {"bank": Recorder(), "post": {"ship": ship.handle}}
    async with Runner([Order], participants, ":memory:", events, concurrency=2) as runner:
        runs = asyncio.gather(*(runner.run(Order, Data(1)) for _ in range(5)))
        await events.until("sent", "ship", count=5)
        await runner.pause("post")
        assert (await events.until("withdrawn", count=4)).reason == "paused"
        ship.release()
        await events.until("completed")
        assert len(ship.calls) == 1
        await runner.resume("post")
        await runs
    assert [call.attempt for call in ship.calls] == [1] * 5


async def test_a_pause_holds_also_while_the_runner_waits_for_a_commit(postgres_url, caplog):
    held = Held()
    participants = {
        "bank": Throttle(Recorder(charge=held.handle), concurrency=2),
        "post": Recorder(),
    }
    async with Runner([Order], participants, postgres_url) as runner:
        for n in range(3):
            await runner.start(Order, Data(), str(n))
        await until(lambda: held.running == 2)
        with psycopg.connect(postgres_url) as db, Client(postgres_url) as client:
            db.execute("LOCK sagafsm.journal IN SHARE MODE")
            blocked = asyncio.create_task(runner.start(Order, Data()))
            await asyncio.to_thread(client.pause, "bank")
            held.release()
            await until(lambda: not held.running)
        await blocked
        await runner.wait("0", 30)
        assert len(held.calls) == 2


@pytest.mark.parametrize(
    ("asked", "seconds"),
    [(60, 60), (timedelta(hours=1), 3600), ("90", 90), (1e99, limits.RETRY_AFTER_SECONDS)],
)
async def test_retry_after_puts_the_next_attempt_off(asked, seconds):
    saga, events = abc(retry=Retry(5, delay=0)), Events()
    handlers = Recorder(b=raising(Unavailable(retry_after=asked)))
    async with Runner([saga], {"p": handlers}, ":memory:", events) as runner:
        await runner.start(saga, Data(), "x")
        refused = await events.until("unavailable")
        [call] = (await runner.show("x")).calls
        assert (call.due - refused.at).total_seconds() == pytest.approx(seconds, abs=0.01)
        await runner.cancel("x")
        assert (await runner.wait("x")).status == "compensated"
    assert handlers.names == ["a", "b", "undo_a"]


@pytest.mark.parametrize("asked", [None, -5, float("nan"), "soon", object()])
async def test_a_retry_after_that_makes_no_sense_is_ignored(asked):
    saga, handlers = abc(), Recorder(a=raising(Unavailable(retry_after=asked)))
    async with Runner([saga], {"p": handlers}, ":memory:") as runner:
        assert (await runner.run(saga, Data())).cause.reason == "unavailable"
    assert handlers.names == ["a", "a"]
