"""A runner's places are shared fairly, and calls that wait for their turn lose nothing."""

import asyncio
from collections import Counter

import pytest

from sagafsm import (
    PENDING,
    Client,
    Rejected,
    Retry,
    Runner,
    Saga,
    State,
    compensation,
    move,
    step,
    wait,
)
from sagafsm.errors import NoCapacity
from sagafsm.messages import Outcome
from sagafsm.runtime import dispatcher, gates
from sagafsm.stores import open_store
from sagafsm.stores.protocol import Room, Store
from tests.support.helpers import Events
from tests.support.sagas import Data, Recorder, abc, raising
from tests.support.shop import Held, Order, until


def backlog(runner):
    return {each.participant: each.count for each in runner.client.store.backlog()}


async def test_a_participant_that_hangs_delays_no_call_to_another(any_store):
    ship, bank = Held(), Recorder()
    participants = {"bank": bank, "post": {"ship": ship.handle}}
    async with Runner([Order], participants, any_store, concurrency=10) as runner:
        await asyncio.gather(*(runner.start(Order, Data(1), f"o{n}") for n in range(100)))
        await until(lambda: len(bank.calls["charge"]) == 100)
        assert (await runner.run(Order, Data(0))).status == "completed"
        await runner.cancel("o99")
        assert (await runner.wait("o99")).status == "compensated"
        assert ship.running == 8
        # All but one short queue wait in the store.
        await until(lambda: backlog(runner).get("post", 0) >= 99 - 8 - 18)

        ship.release()
        ended = await asyncio.gather(*(runner.wait(f"o{n}") for n in range(99)))
        assert {each.status for each in ended} == {"completed"}
        assert backlog(runner) == {}
    assert Counter(call.attempt for call in ship.calls) == {1: 99}


async def test_two_participants_that_hang_leave_places_for_a_third():
    class Either(Saga[Data]):
        new, left, right, free = State(initial=True), State(), State(), State()
        done = State(final=True)
        go_left = move(new.to(left), when=lambda data: data.n == 1)
        go_right = move(new.to(right), when=lambda data: data.n == 2)
        go_on = move(new.to(free))
        first = step(left.to(done), at="a", pivot=True)
        second = step(right.to(done), at="b", pivot=True)
        third = step(free.to(done), at="c", pivot=True)

    a, b = Held(), Held()
    participants = {"a": {"first": a.handle}, "b": {"second": b.handle}, "c": Recorder()}
    async with Runner([Either], participants, ":memory:", concurrency=32, drain=0) as runner:
        await asyncio.gather(*(runner.start(Either, Data(1 + n // 99)) for n in range(198)))
        await until(lambda: a.running and b.running)
        assert (await runner.run(Either, Data())).status == "completed"
        assert a.running + b.running < 32


async def test_a_sagas_only_participant_may_take_all_its_places():
    held, saga = Held(), abc()
    async with Runner([saga], {"p": Recorder(a=held.handle)}, ":memory:", concurrency=7) as runner:
        runs = asyncio.gather(*(runner.run(saga, Data()) for _ in range(40)))
        await until(lambda: held.running == 7)
        held.release()
        await runs
    assert held.most == 7


class Sale(Saga[Data]):
    new, paid = State(initial=True), State()
    done = State(final=True)
    charge = step(new.to(paid), at="bank")
    confirm = wait(paid.to(done))
    refund = compensation(charge)


async def test_compensations_go_ahead_of_a_backlog_of_steps_without_starving_it():
    held, events = Held(), Events()

    async def charge(data, call):
        if data["n"]:
            await held.handle(data, call)

    bank = Recorder(charge=charge)
    async with Runner([Sale], {"bank": bank}, ":memory:", events, concurrency=1) as runner:
        await asyncio.gather(*(runner.start(Sale, Data(0), f"paid{n}") for n in range(12)))
        await events.until("succeeded", count=12)
        await asyncio.gather(*(runner.start(Sale, Data(1)) for _ in range(40)))
        await events.until("sent", count=12 + 5)
        await asyncio.gather(*(runner.cancel(f"paid{n}") for n in range(12)))
        await events.until("sent", "refund", count=4)
        bank.names.clear()
        held.release()
        await events.until("succeeded", count=12 + 12 + 40)
    assert Counter(bank.names[:5]) == {"refund": 4, "charge": 1}
    assert "refund" not in bank.names[-15:]


async def test_instances_that_unwind_are_claimed_ahead_of_a_backlog(any_store):
    saga = abc(retry=Retry(2, delay=1000))
    failing = Recorder(b=raising(Rejected()), undo_a=raising(OSError()))
    events = Events()
    async with Runner([saga], {"p": failing}, any_store, events) as runner:
        await runner.start(saga, Data(), "unwinds")
        await events.until("doubt", "undo_a")
    with Client(any_store) as client:
        for n in range(20):
            client.start(saga, Data(), f"new{n}")
        room = Room((saga.definition.name, 1), 4, client.store.now() + 2000)
        claims, _ = client.store.claim("runner", [room])
    assert [each.id for each in claims] == ["unwinds", "new0", "new1", "new2"]


async def test_a_call_that_waits_for_its_turn_uses_no_timeout():
    async def slow(data, call):
        await asyncio.sleep(0.02)

    # One after another, these take longer than the timeout of any.
    saga = abc(timeout=1, retry=Retry(1))
    async with Runner([saga], {"p": Recorder(a=slow)}, ":memory:", concurrency=1) as runner:
        runs = await asyncio.gather(*(runner.run(saga, Data()) for _ in range(60)))
    assert {run.status for run in runs} == {"completed"}


async def test_a_pending_call_holds_no_place():
    async def later(data, call):
        return PENDING

    saga, events = abc(), Events()
    async with Runner(
        [saga], {"p": Recorder(a=later)}, ":memory:", events, concurrency=1
    ) as runner:
        await asyncio.gather(*(runner.start(saga, Data()) for _ in range(30)))
        await events.until("pending", count=30)


async def test_a_large_batch_shares_its_participant_with_other_instances(any_store):
    class Payroll(Saga[Data]):
        new, done = State(initial=True), State(final=True)
        pay = step(new.to(done), at="p", each=lambda data: data.items, limit=500)
        take_back = compensation(pay)

    bank = Recorder()
    async with Runner([Payroll], {"p": bank}, any_store, concurrency=4) as runner:
        await runner.start(Payroll, Data(items=tuple(range(600))), "large")
        await runner.run(Payroll, Data(items=(1,)), "small")
        assert (await runner.wait("large")).status == "completed"
    ids = [call.saga_id for call in bank.calls["pay"]]
    assert Counter(ids) == {"large": 600, "small": 1}
    assert ids.index("small") < 300


async def test_another_runner_takes_over_a_line(any_store):
    ship = Held()
    participants = {"bank": Recorder(), "post": {"ship": ship.handle}}
    async with Runner([Order], participants, any_store, concurrency=2, drain=0) as runner:
        await asyncio.gather(*(runner.start(Order, Data(1), f"o{n}") for n in range(40)))
        await until(lambda: backlog(runner).get("post", 0) > 20)
    post = Recorder()
    async with Runner([Order], {"bank": Recorder(), "post": post}, any_store) as runner:
        ended = await asyncio.gather(*(runner.wait(f"o{n}") for n in range(40)))
    assert {each.status for each in ended} == {"completed"}
    assert Counter(call.attempt for call in post.calls["ship"]) == {1: 39, 2: 1}


async def test_a_line_that_only_another_release_can_serve_is_logged(tmp_path, caplog):
    def edition(participant):
        class Note(Saga[Data]):
            new, done = State(initial=True), State(final=True)
            tell = step(new.to(done), at=participant, undo=False)

        return Note

    old, new, store, chat = edition("mail"), edition("chat"), tmp_path / "s.db", Recorder()
    async with Runner([new], {"chat": chat}, store):
        pass  # Both releases are known to the store, as in a rollout and its rollback.
    async with Runner([old], {"mail": Recorder()}, store) as runner:
        await runner.pause("mail")
        await runner.start(old, Data(), "x")
    async with Runner([new], {"chat": chat}, store) as runner:
        assert (await runner.run(new, Data())).status == "completed"
        assert "'Note' wait for their turn at mail" in caplog.text
        assert backlog(runner) == {"mail": 1}


class PlainStore:
    """A store of a user's own, with no optional ability."""

    def __init__(self, inner):
        for name in filter(lambda name: not name.startswith("_"), vars(Store)):
            setattr(self, name, getattr(inner, name))


async def test_a_store_without_lines_keeps_the_calls_in_memory():
    ship, bank, store = Held(), Recorder(), PlainStore(open_store(":memory:"))
    participants = {"bank": bank, "post": {"ship": ship.handle}}
    async with Runner([Order], participants, store, concurrency=10) as runner:
        runs = asyncio.gather(*(runner.run(Order, Data(1)) for _ in range(100)))
        await until(lambda: len(bank.calls["charge"]) == 100)
        ship.release()
        assert {run.status for run in await runs} == {"completed"}
    store.close()


class Scarce:
    """A transport in a process that has sockets for only a few calls."""

    def __init__(self, sockets):
        self.sockets, self.refusals, self.attempts = sockets, 0, []

    async def open(self, inbox):
        pass

    async def close(self):
        pass

    async def send(self, command):
        if not self.sockets:
            self.refusals += 1
            raise NoCapacity("no socket is left.")
        self.sockets -= 1
        self.attempts.append(command.attempt)
        await asyncio.sleep(0)
        self.sockets += 1
        return Outcome.success()


@pytest.mark.parametrize("sockets", [3, 0])
async def test_the_runners_own_shortage_uses_no_attempt(monkeypatch, caplog, sockets):
    monkeypatch.setattr(gates, "RECOVERY_SECONDS", 0.02)
    saga, events, transport = abc(retry=Retry(1)), Events(), Scarce(sockets)
    async with Runner([saga], {"p": transport}, ":memory:", events) as runner:
        runs = asyncio.gather(*(runner.run(saga, Data()) for _ in range(50)))
        if not sockets:
            await until(lambda: transport.refusals > 52)
            transport.sockets = 3
        assert {run.status for run in await runs} == {"completed"}
    assert transport.refusals and transport.attempts == [1] * 150
    assert not events.matching("doubt")
    assert caplog.text.count("Calls to p wait, and use no attempt: no socket is left.") == 1


async def test_overdue_calls_are_bounded_and_keep_no_new_call_out(monkeypatch):
    monkeypatch.setattr(dispatcher, "MOST_OVERDUE", 30)
    held, saga = Held(), abc(timeout=0.2, retry=Retry(1))
    post = Recorder(a=held.handle)
    async with Runner([saga], {"p": post}, ":memory:", concurrency=40, drain=0) as runner:
        runs = await asyncio.gather(*(runner.run(saga, Data()) for _ in range(120)))
        assert {run.cause.reason for run in runs} == {"timeout"}
        assert (len(held.calls), held.running) == (120, 30)


async def test_calls_reach_their_handlers_under_the_eager_task_factory():
    class Batch(Saga[Data]):
        new, done = State(initial=True), State(final=True)
        hold = step(new.to(done), at="p", each=lambda data: data.items, limit=2000, retry=Retry(1))
        let_go = compensation(hold)

    async def hold(item, call):
        if item < 2000:
            await asyncio.sleep(0)

    # Python 3.11 has no such factory. The run on the newest Python takes this test too.
    asyncio.get_running_loop().set_task_factory(getattr(asyncio, "eager_task_factory", None))
    stock = Recorder(hold=hold)
    async with Runner([Batch], {"p": stock}, ":memory:", concurrency=2000) as runner:
        assert (await runner.run(Batch, Data(items=tuple(range(3000))))).status == "completed"
    assert len(stock.calls["hold"]) == 3000
