"""An instance that is damaged, huge, deadly or lost between two owners holds up no other."""

import asyncio
import socket
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from sagafsm import Client, Retry, Runner, Throttle
from sagafsm.runtime import gates, loading, queues, resting
from sagafsm.storage.keyring import PREFIX, new_key
from tests.support.helpers import ROOT, Events
from tests.support.proxy import Proxy
from tests.support.sagas import Data, Recorder, abc
from tests.support.shop import Held, Order, until

Abc = abc()


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE sagafsm_instances SET head = substr(head, 1, 5) WHERE id = 'bad'",
        "UPDATE sagafsm_instances SET head = '' WHERE id = 'bad'",
        "UPDATE sagafsm_instances SET input = CAST(x'34313131ff' AS TEXT) WHERE id = 'bad'",
        "UPDATE sagafsm_instances SET input = '{\"receipt\": \"4111' WHERE id = 'bad'",
        "INSERT INTO sagafsm_journal SELECT uid, -1, '[[4111' FROM sagafsm_instances "
        "WHERE id = 'bad'",
    ],
    ids=["cut head", "no head", "not UTF-8", "cut input", "cut page"],
)
async def test_a_damaged_instance_is_named_and_left_untouched(tmp_path, caplog, damage):
    path, handlers, events = tmp_path / "s.db", Recorder(), Events()
    with Client(path) as client:
        for id in ("bad", *map(str, range(40))):
            client.start(Abc, Data(), id)
    with sqlite3.connect(path) as db:
        db.execute(damage)
    async with Runner([Abc], {"p": handlers}, path, events, concurrency=1):
        await events.until("completed", count=40)
    assert "bad" not in {call.saga_id for call in handlers.calls["a"]}
    assert "'bad' is damaged" in caplog.text
    assert "4111" not in caplog.text
    assert db.execute("SELECT status FROM sagafsm_instances WHERE id = 'bad'").fetchall() == [
        ("running",)
    ]
    db.close()


@pytest.mark.parametrize("rest", ["'a1'", "'00000000' || substr(head, 15)", "'z' || head"])
async def test_a_damaged_key_id_is_not_taken_for_a_missing_key(tmp_path, caplog, rest):
    path, key, events = tmp_path / "s.db", new_key(), Events()
    with Client(path, encryption_keys=key) as client:
        for id in ("bad", "good"):
            client.start(Abc, Data(), id)
    with sqlite3.connect(path) as db:
        db.execute(f"UPDATE sagafsm_instances SET head = ? || {rest} WHERE id = 'bad'", [PREFIX])
    db.close()
    async with Runner([Abc], {"p": Recorder()}, path, events, encryption_keys=key):
        assert (await events.until("completed")).id == "good"
    assert "'bad' is damaged" in caplog.text


async def test_a_backlog_of_large_instances_is_taken_up_a_little_at_a_time(any_store, monkeypatch):
    monkeypatch.setattr(loading, "POLL_BYTES", 50_000)
    monkeypatch.setattr(queues, "QUEUE_BYTES", 100_000)
    monkeypatch.setattr(queues, "_SMALL_BYTES", 1000)
    monkeypatch.setattr(resting, "_TOTAL_BYTES", 50_000)
    ship, bank, events, in_memory = Held(), Recorder(), Events(), []
    with Client(any_store) as client:
        for _ in range(100):
            client.start(Order, Data(1, receipt="x" * 10_000))

    def count(event):
        in_memory.append(len(runner.store_loop.active.by_uid))

    participants = {"bank": bank, "post": {"ship": ship.handle}}
    runner = Runner([Order], participants, any_store, [events, count])
    async with runner:
        await events.until("succeeded", "charge", count=100)
        ship.release()
        await events.until("completed", count=100)
    assert max(in_memory) < 45


async def test_large_instances_at_a_slow_participant_keep_no_small_one_out(monkeypatch):
    monkeypatch.setattr(queues, "QUEUE_BYTES", 200_000)
    held = Held()

    async def first(data, call):
        if data["receipt"]:
            await held.handle(data, call)

    async with Runner([Abc], {"p": Recorder(a=first)}, ":memory:", drain=0) as runner:
        for _ in range(6):
            await runner.start(Abc, Data(receipt="x" * 90_000))
        assert (await runner.run(Abc, Data())).status == "completed"
        assert held.running == 3


POISONED = """
import asyncio, os, sys
from sagafsm import Retry, Runner
from tests.support.sagas import Data, Recorder, abc

saga = abc(retry=Retry(int(sys.argv[2]), delay=0))

async def first(data, call):
    await asyncio.sleep(0.03 if data["n"] else 0.1)
    if data["n"]:
        os._exit(9)

async def main():
    async with Runner([saga], {"p": Recorder(a=first)}, sys.argv[1], lease=0.3) as runner:
        await asyncio.gather(*(runner.run(saga, Data(n == 3 and 1 or 0), str(n)) for n in range(8)))

asyncio.run(main())
"""


@pytest.mark.parametrize("attempts", [2, 5])
async def test_a_handler_that_kills_its_runner_fails_no_other_saga(tmp_path, attempts):
    crashes, arguments = 0, ("-c", POISONED, tmp_path / "s.db", str(attempts))
    while True:
        process = await asyncio.create_subprocess_exec(sys.executable, *arguments, cwd=ROOT)
        if (status := await process.wait()) != 9:
            break
        crashes += 1
    assert (status, crashes) == (0, attempts)
    with Client(tmp_path / "s.db") as client:
        assert Counter(each.status for each in client.find()) == {"completed": 7, "compensated": 1}
        assert client.get("3").cause.reason == "crash"


@pytest.mark.parametrize("places", [None, 1], ids=["sent", "behind a throttle"])
async def test_last_attempts_that_hang_after_a_crash_keep_no_other_waiting(
    tmp_path, monkeypatch, places
):
    monkeypatch.setattr(gates, "SUSPECTS_SECONDS", 0.4)
    saga, path, held = abc(retry=Retry(2, delay=0)), tmp_path / "s.db", Held()
    async with Runner([saga], {"p": Recorder(a=held.handle)}, path, drain=0) as runner:
        await asyncio.gather(*(runner.start(saga, Data()) for _ in range(30)))
        # A copy that is made while the calls are out is what a crash would leave.
        with closing(sqlite3.connect(path)) as db, closing(sqlite3.connect(f"{path}2")) as copy:
            db.backup(copy)
            copy.execute("DELETE FROM sagafsm_runners")
            copy.commit()

    held, events = Held(), Events()
    participant = Throttle(Recorder(a=held.handle), concurrency=places)
    async with Runner([saga], {"p": participant}, f"{path}2", events, drain=0):
        # Behind the throttle one call is out, and the next waits in memory.
        await events.until("sent", count=2 if places else 30)
        await until(lambda: held.running == (places or 30))
        held.release()
        await events.until("completed", count=30)
    assert held.most == (places or 30)


async def test_a_claim_that_lands_after_its_connection_broke_is_given_back(
    postgres_url, monkeypatch
):
    # As behind a pooler, the store cannot end the backend of the connection that it has lost.
    monkeypatch.setattr("sagafsm.stores.postgres.server.Server.note_orphan", lambda *_: None)
    held = []

    def hold_back_the_commit(link, data):
        if b"due = NULL WHERE uid" in data and not held:
            link.is_claiming = True
        elif b"COMMIT" in data and getattr(link, "is_claiming", False) and not held:
            link.is_silent = True
            link.client.shutdown(socket.SHUT_RDWR)
            held.append((link, data))
            return True
        return False

    port, events = urlsplit(postgres_url).port, Events()
    with Client(postgres_url) as client, Proxy(port, hold_back_the_commit) as proxy:
        client.start(Abc, Data(), "x")
        url = postgres_url.replace(f":{port}", f":{proxy.port}")
        async with Runner([Abc], {"p": Recorder()}, url, events, lease=1) as runner:
            await until(lambda: held)
            await runner.run(Abc, Data(), "later")  # The runner has a new connection.
            link, commit = held[0]
            link.server.sendall(commit)
            await events.until("completed", count=2)
