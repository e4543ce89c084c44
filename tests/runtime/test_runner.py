"""The runner on SQLite, with in-process participants."""

import asyncio
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import attrs
import pytest

from sagafsm import (
    BadData,
    BlockingRunner,
    Call,
    Client,
    DefinitionError,
    IdInUse,
    Rejected,
    Retry,
    Runner,
    Saga,
    SagaError,
    State,
    UnknownInstance,
    compensation,
    move,
    step,
)
from sagafsm.messages import Outcome, Reply
from sagafsm.stores.sqlite import SqliteStore
from sagafsm.testing import replay
from tests.support.helpers import Events
from tests.support.sagas import Data, Recorder, abc, raising

Abc = abc()


@pytest.fixture
def store(tmp_path):
    return tmp_path / "sagas.db"


async def test_a_saga_completes_or_unwinds_and_its_history_replays(store):
    async def refuse_odd(data, call):
        if data["n"] % 2:
            raise Rejected("odd")

    async with Runner([Abc], {"p": Recorder(c=refuse_odd)}, store) as runner:
        even, odd = await asyncio.gather(runner.run(Abc, Data(2)), runner.run(Abc, Data(1)))
        assert (even.status, even.state, even.data) == ("completed", "done", Data(2))
        assert (odd.status, odd.cause.step, odd.cause.reason) == ("compensated", "c", "odd")
        assert await runner.get(odd.id) == odd
        assert await runner.find(status="completed") == [even]
        for instance in (even, odd):
            assert replay(Abc.chart, await runner.history(instance.id)).is_terminated


@attrs.frozen
class Exact:
    amount: Decimal
    when: datetime
    id: UUID
    blob: bytes
    charged: Decimal | None = None


async def test_payloads_and_results_keep_their_types_through_json():
    class Pay(Saga[Exact]):
        start, paid, done = State(initial=True), State(), State(final=True)
        charge = step(start.to(paid), at="p", into="charged")
        refuse = step(paid.to(done), at="p", pivot=True)
        refund = compensation(charge)

    seen = []

    class Payments:
        def charge(self, data: Exact) -> Decimal:
            seen.append((data, threading.current_thread() is threading.main_thread()))
            return Decimal("0.10")

        async def refuse(self, data: dict):
            raise Rejected("no", data["amount"])

        def refund(self, data: Exact, *, call: Call):
            seen.append((data.charged, call.result, call.cause.details))

    data = Exact(Decimal("1.10"), datetime(2026, 1, 1, tzinfo=UTC), UUID(int=1), b"\xff")
    async with Runner([Pay], {"p": Payments()}, ":memory:") as runner:
        await runner.run(Pay, data)
    assert repr(seen) == repr([(data, False), (Decimal("0.10"), Decimal("0.10"), "1.10")])
    assert seen[0][0] is not data


async def test_start_is_idempotent_on_the_original_input(store):
    async def receipt(data, call):
        return "r"

    other, participant = abc(name="other"), Recorder(b=receipt)
    async with Runner([Abc, other], {"p": participant}, store) as runner:
        runs = await asyncio.gather(*(runner.run(Abc, Data(1), id="x") for _ in range(5)))
        assert {run.status for run in runs} == {"completed"}
        assert (await runner.start(Abc, {"n": 1}, id="x")).data.receipt == "r"
        for saga, data in ((Abc, Data(2)), (other, Data(1))):
            with pytest.raises(IdInUse):
                await runner.start(saga, data, id="x")
        assert participant.names == ["a", "b", "c"]
        assert await runner.purge(0) == 1
        await runner.run(Abc, Data(2), id="x")
    assert len({call.key for call in participant.calls["a"]}) == 2


@pytest.mark.parametrize("id", ["", "x" * 201, "a\nb", "a\x00", "\ud800", 17, "x#fan.1"])
async def test_a_bad_id_is_refused(id):
    async with Runner([Abc], {"p": Recorder()}, ":memory:") as runner:
        with pytest.raises(BadData):
            await runner.start(Abc, Data(), id=id)
        assert await runner.find() == []


async def test_wrong_use_is_named():
    with pytest.raises(DefinitionError) as raised:
        Runner([Abc], {"p": {"a": print, "b": lambda: None}}, ":memory:")
    assert all(f"'{name}'" in str(raised.value) for name in ("b", "c", "undo_a", "undo_c"))
    with pytest.raises(DefinitionError, match="Two sagas"):
        Runner([Abc, abc()], {"p": Recorder()}, ":memory:")
    runner = Runner([Abc], {"p": Recorder()}, ":memory:")
    with pytest.raises(SagaError, match="async with"):
        await runner.start(Abc, Data())
    async with runner:
        with pytest.raises(DefinitionError, match="does not have saga 'new'"):
            await runner.start(abc(name="new"), Data())
        with pytest.raises(UnknownInstance):
            await runner.wait("nobody")


async def test_a_call_is_committed_before_it_is_sent(store):
    async def look(data, call):
        with Client(store) as other:
            (pending,) = other.show(call.saga_id).calls
        seen.append((pending.key == call.key, pending.state, pending.attempt == call.attempt))

    seen = []
    async with Runner([Abc], {"p": Recorder(a=look, b=look, c=look)}, store) as runner:
        await runner.run(Abc, Data())
    assert seen == [(True, "sent", True)] * 3


async def test_a_reply_before_send_returns_with_a_slow_store(store):
    gate = threading.Semaphore(1000)

    class Gated(SqliteStore):
        def commit(self, *arguments):
            gate.acquire()
            return super().commit(*arguments)

    class Hasty:
        async def open(self, inbox):
            self.inbox = inbox

        async def send(self, command):
            # The store takes nothing more until this reply is on its way in.
            while gate.acquire(blocking=False):
                pass
            asyncio.get_running_loop().call_soon(gate.release, 1000)
            for _ in range(2):
                await self.inbox.deliver(Reply(command.key, command.attempt, Outcome.success()))

        async def close(self):
            pass

    slow = Gated(store)
    async with Runner([Abc], {"p": Hasty()}, slow) as runner:
        runs = await asyncio.gather(*(runner.run(Abc, Data(n)) for n in range(50)))
    slow.close()
    assert {run.status for run in runs} == {"completed"}


async def test_pending_through_the_inbox_does_not_restart_the_timeout(store):
    class Dawdling:
        async def open(self, inbox):
            self.inbox = inbox

        async def send(self, command):
            await asyncio.sleep(0.2)  # Time that the timeout must count.
            await self.inbox.deliver(Reply(command.key, command.attempt, Outcome("pending")))

        async def close(self):
            pass

    events = Events()
    async with Runner([Abc], {"p": Dawdling()}, store, events) as runner:
        await runner.start(Abc, Data(), id="x")
        pending = await events.until("pending")
        (call,) = (await runner.show("x")).calls
    assert (call.due - pending.at).total_seconds() < 60 - 0.19


@pytest.mark.parametrize("is_sync", [True, False])
async def test_a_step_that_lands_after_its_compensation_is_undone_again(store, is_sync):
    release, effects, events = threading.Event(), set(), Events()
    saga = abc(timeout=0.05, retry=Retry(1))

    def held_up(data, call):
        release.wait()
        effects.add(call.key)
        return "late"

    async def held_up_async(data, call):
        return await asyncio.to_thread(held_up, data, call)

    async def undo(data, call):
        undos.append((call.key, data["receipt"], call.result))
        effects.discard(call.step_key)

    async def nothing(data):
        pass

    undos, handlers = [], dict.fromkeys(("a", "c", "undo_a", "undo_c"), nothing)
    handlers |= {"b": held_up if is_sync else held_up_async, "undo_b": undo}
    async with Runner([saga], {"p": handlers}, store, events) as runner:
        instance = await runner.run(saga, Data())
        assert instance.status == "compensated"
        release.set()
        await events.until("succeeded", "undo_b", count=2)
        assert (await runner.get(instance.id)).status == "compensated"
    key = undos[0][0]
    assert (effects, undos) == (set(), [(key, None, None), (key, None, "late")])


async def test_a_late_success_resumes_a_stuck_pivot(store):
    release, events = asyncio.Event(), Events()
    saga = abc(pivot=True, timeout=0.05, retry=Retry(1))

    async def slow(data, call):
        await release.wait()

    async with Runner([saga], {"p": Recorder(c=slow)}, store, events) as runner:
        assert (await runner.run(saga, Data(), id="x")).status == "stuck"
        release.set()
        await events.until("completed")
        assert (await runner.get("x")).cause is None


async def test_calls_in_flight_are_bounded_and_the_backlog_waits_in_the_store(store):
    release, events, healthy = asyncio.Event(), Events(), abc(name="healthy")

    async def hold(data, call):
        if data["n"]:
            await release.wait()

    participant = Recorder(a=hold)
    async with Runner([Abc, healthy], {"p": participant}, store, events, concurrency=4) as runner:
        started = await asyncio.gather(*(runner.start(Abc, Data(1)) for _ in range(100)))
        assert (await runner.run(healthy, Data())).status == "completed"
        assert len(participant.calls["a"]) == 4 + 1
        # Routine polls fill the queue's 4 spare places, and may bring one that is about to leave.
        assert 4 <= len(runner.store_loop.active.by_uid) <= 4 + 4 + 1
        assert (await runner.cancel(started[-1].id)).status == "accepted"
        release.set()
        await events.until("completed", count=100)
    assert len(participant.calls["a"]) == 100


async def test_the_timeout_starts_at_dispatch_and_not_in_the_queue(store):
    saga = abc(each=lambda data: data.items, limit=100, timeout=1, retry=Retry(1))

    async def take_turns(item, call):
        # Real time must pass here: the queue as a whole outlasts the timeout.
        await asyncio.sleep(0.05)

    async with Runner([saga], {"p": Recorder(c=take_turns)}, store, concurrency=1) as runner:
        assert (await runner.run(saga, Data(items=tuple(range(25))))).status == "completed"


async def test_shutdown_drains_and_the_next_runner_carries_on(store):
    entered, release = asyncio.Event(), asyncio.Event()

    async def slow(data, call):
        entered.set()
        await release.wait()

    first, second = Recorder(a=slow), Recorder()
    async with Runner([Abc], {"p": first}, store) as runner:
        await runner.start(Abc, Data(), id="x")
        await entered.wait()
        asyncio.get_running_loop().call_soon(release.set)
    async with Runner([Abc], {"p": second}, store) as runner:
        assert (await runner.wait("x")).status == "completed"
    assert (first.names, second.names, second.calls["b"][0].attempt) == (["a"], ["b", "c"], 1)


async def test_an_unfinished_call_is_in_doubt_but_uses_no_attempt(store):
    saga, entered = abc(retry=Retry(1)), asyncio.Queue()

    async def never(data, call):
        entered.put_nowait(call.attempt)
        await asyncio.Event().wait()

    for attempt in (1, 2, 3):
        async with Runner([saga], {"p": Recorder(a=never)}, store, drain=0) as runner:
            await runner.start(saga, Data(), id="x")
            waiting = asyncio.ensure_future(runner.wait("x"))
            assert await entered.get() == attempt
        with pytest.raises(SagaError, match="stopped"):
            await waiting
    last = Recorder(a=raising(Rejected("no")))
    async with Runner([saga], {"p": last}, store) as runner:
        await runner.wait("x")
    assert last.names == ["a", "undo_a"]


async def test_broken_sagas_timers_do_not_hold_up_a_healthy_one(store, caplog):
    def timed(name, guard):
        class Timed(Saga[Data], name=name, ignore=["all-guarded"]):
            start, rung, done = State(initial=True), State(), State(final=True)
            ring = move(start.to(rung), after=0)
            finish = move(rung.to(done), when=guard)

        return Timed

    broken, unknown = timed("broken", lambda data: 1 / 0), timed("unknown", bool)
    healthy = timed("healthy", bool)
    with Client(store) as client:
        for saga in (broken, unknown) * 30:
            client.start(saga, Data())
        client.start(healthy, Data(), id="x")
    with Client(store) as client:
        before = client.find(saga="unknown")
    async with Runner([broken, healthy], {}, store, concurrency=5) as runner:
        assert (await runner.wait("x")).status == "completed"
        assert await runner.find(saga="unknown") == before
    assert "saga 'unknown' version 1" in caplog.text


async def test_listeners_cannot_break_a_saga_and_logs_hold_no_payload(store, caplog):
    def broken(event):
        raise ValueError(event.details)

    async def broken_async(event):
        raise ValueError(event.details)

    async def leak(data, call):
        raise ValueError(data)

    async def refuse(data, call):
        raise Rejected("no", data)

    events, secret = Events(), "4111-1111"
    caplog.set_level(logging.DEBUG, "sagafsm")
    participant = Recorder(b=leak, undo_a=refuse)
    async with Runner([Abc], {"p": participant}, store, [broken, broken_async, events]) as runner:
        instance = await runner.run(Abc, Data(receipt=secret))
        assert events == await runner.history(instance.id)
    assert secret in instance.cause.details and secret not in caplog.text
    errors = [r for r in caplog.records if r.levelname == "ERROR" and "stuck" in r.getMessage()]
    assert [record.saga_id for record in errors] == [instance.id]


@pytest.mark.parametrize("error", [SystemExit(1), asyncio.CancelledError(), StopIteration()])
def test_no_exception_of_a_handler_stops_the_runner(error):
    def explode(data):
        raise error

    handlers = dict.fromkeys(("b", "c", "undo_a", "undo_b", "undo_c"), lambda data: None)
    with BlockingRunner([Abc], {"p": {"a": explode, **handlers}}, ":memory:") as runner:
        assert runner.run(Abc, Data()).cause.reason == "error"


def test_the_blocking_runner_serves_many_threads(store):
    with BlockingRunner([Abc], {"p": Recorder()}, store) as runner, ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(lambda n: runner.run(Abc, Data(n)), range(40)))
        assert [run.data.n for run in runs if run.status == "completed"] == list(range(40))
        assert runner.wait(runner.start(Abc, Data()).id, timeout=30).status == "completed"
        assert runner.get(runs[3].id).data == Data(3)
    with pytest.raises(SagaError, match="inside `with`"):
        runner.get("x")


async def test_serve_outside_its_block_says_so():
    with pytest.raises(SagaError, match="async with"):
        await Runner([abc()], {"p": Recorder()}, ":memory:").serve()
