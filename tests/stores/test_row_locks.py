"""Somebody's open transaction on PostgreSQL makes only the instances that it holds wait."""

import asyncio
import contextlib
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from sagafsm import Client, IdInUse, Retry, Runner, Saga, State, compensation, step
from sagafsm.errors import StoreUnavailable
from sagafsm.stores.postgres import store as postgres_store
from tests.stores.troubles import Tables, logged
from tests.support.helpers import Events, eventually
from tests.support.sagas import Data, Recorder
from tests.support.store_worker import Abc

pytestmark = pytest.mark.usefixtures("short_waits")


@pytest.mark.parametrize("ending", ["commit", "rollback"])
async def test_only_the_starts_whose_ids_are_held_wait(postgres_url, caplog, ending):
    participant, ids = Recorder(), [f"held-{number}" for number in range(10)]
    async with Runner([Abc], {"p": participant}, postgres_url) as runner:
        with psycopg.connect(postgres_url) as db:
            for id in (*ids, "other input"):
                await runner.start(Abc, Data(), id, connection=db)
            held = [asyncio.create_task(runner.run(Abc, Data(), id)) for id in ids]
            other = asyncio.create_task(runner.run(Abc, Data(n=1), "other input"))
            assert (await runner.run(Abc, Data(), "free")).status == "completed"
            assert "abc 'held-3' waits to start" in caplog.text
            assert (participant.names, any(each.done() for each in held)) == ([*"abc"], False)
            # A start that waits is no trouble of the store's, so the runner is ready meanwhile.
            await asyncio.sleep(0.4)
            await asyncio.to_thread(eventually, lambda: runner.store_loop.trouble is None, 2)
            getattr(db, ending)()
        assert {each.status for each in await asyncio.gather(*held)} == {"completed"}
        with pytest.raises(IdInUse) if ending == "commit" else contextlib.nullcontext():
            await other
        await runner.wait("other input", 30)
    assert sorted(participant.names) == sorted("abc" * 12)


async def test_a_start_that_waits_for_its_id_is_not_taken_for_a_purged_one(postgres_url, caplog):
    async with Runner([Abc], {"p": Recorder()}, postgres_url, lease=0.5) as runner:
        with psycopg.connect(postgres_url) as db:
            await runner.start(Abc, Data(), "held", connection=db)
            held = asyncio.create_task(runner.run(Abc, Data(), "held"))
            await asyncio.to_thread(eventually, lambda: "waits to start" in caplog.text)
            await asyncio.sleep(0.5)  # The runner looks for purges whenever it renews its lease.
            db.rollback()
        assert (await held).status == "completed"


@pytest.mark.parametrize("queued", [False, True], ids=["alone", "with another waiting"])
async def test_a_locked_row_waits_with_its_answer(postgres_url, caplog, queued):
    may_answer, tables = asyncio.Event(), Tables(postgres_url)
    lock = "SELECT 1 FROM sagafsm.instances WHERE id = 'x' FOR UPDATE"
    participant = Recorder(a=lambda data, call: may_answer.wait())
    async with Runner([Abc], {"p": participant}, postgres_url, lease=1) as runner:
        await runner.start(Abc, Data(), "x")
        with ThreadPoolExecutor() as threads, psycopg.connect(postgres_url) as db:
            db.execute(lock)
            if queued:
                threads.submit(tables.run, lock)
                eventually(lambda: tables.run("SELECT 1 FROM pg_locks WHERE NOT granted"))
            may_answer.set()
            await logged(caplog, "abc 'x' waits")
            await asyncio.to_thread(runner.client.start, Abc, Data(), "y")
            assert (await runner.wait("y", 30)).status == "completed"
            assert (await runner.get("x")).state == "start"
        assert (await runner.wait("x", 30)).status == "completed"
    assert sorted(participant.names) == [*"aabbcc"]


async def test_a_locked_row_keeps_the_calls_that_are_out(postgres_url, caplog):
    class Payroll(Saga[Data]):
        new, done = State(initial=True), State(final=True)
        pay = step(new.to(done), at="p", each=lambda data: data.items, retry=Retry(1))
        take_back = compensation(pay)

    gates, events = [asyncio.Event() for _ in range(3)], Events()
    bank = Recorder(pay=lambda item, call: gates[item].wait())
    async with Runner([Payroll], {"p": bank}, postgres_url, events) as runner:
        await runner.start(Payroll, Data(items=(0, 1, 2)), "x")
        with psycopg.connect(postgres_url) as db:
            db.execute("SELECT 1 FROM sagafsm.instances WHERE id = 'x' FOR UPDATE")
            gates[0].set()
            await logged(caplog, "'x' waits")
            gates[1].set()
            receipt = await runner.signal("x", "unknown", wait=0)
        await events.until("succeeded", count=2)
        assert (await runner.verdict(receipt, wait=30)).status == "refused"
        gates[2].set()
        assert (await runner.wait("x", 30)).status == "completed"
        assert len(await runner.dead_letters()) == 1
    assert bank.names == ["pay"] * 3


async def test_a_locked_table_is_an_outage_and_costs_no_instance_its_place(postgres_url, caplog):
    may_answer = asyncio.Event()
    participant = Recorder(a=lambda data, call: may_answer.wait())
    async with Runner([Abc], {"p": participant}, postgres_url) as runner:
        await runner.start(Abc, Data(), "x")
        with psycopg.connect(postgres_url) as db:
            db.execute("LOCK TABLE sagafsm.journal")
            may_answer.set()
            await logged(caplog, "has not answered for several seconds")
            assert "has not answered" in runner.store_loop.trouble
        assert (await runner.wait("x", 30)).status == "completed"
    assert ("'x'" in caplog.text, participant.names) == (False, [*"abc"])


def test_threads_that_wait_for_an_id_or_a_token_leave_the_client_to_others(
    postgres_url, monkeypatch
):
    with (
        Client(postgres_url) as client,
        ThreadPoolExecutor(20) as threads,
        psycopg.connect(postgres_url) as db,
    ):
        monkeypatch.setattr(postgres_store, "LOCK_SECONDS", 60)
        client.start(Abc, Data(), "x", connection=db)
        first = client.signal("y", "go", signal_id="once", connection=db)
        starts = [threads.submit(client.start, Abc, Data(), "x") for _ in range(10)]
        signals = [threads.submit(client.signal, "y", "go", signal_id="once") for _ in range(10)]
        for number in range(20):
            client.start(Abc, Data(), f"free-{number}")
        assert not any(each.done() for each in starts + signals)
        monkeypatch.setattr(postgres_store, "LOCK_SECONDS", 0.05)
        with pytest.raises(StoreUnavailable, match="lock timeout"):
            client.start(Abc, Data(), "x")
        db.commit()
        assert {each.result().id for each in starts} == {"x"}
        assert {each.result().number for each in signals} == {first.number}
