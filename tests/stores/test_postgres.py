import asyncio
import contextlib
import signal
import subprocess
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from msgspec.structs import replace

from sagafsm import Client, Runner, Saga, State, parallel, step
from sagafsm.errors import StoreError, StoreUnavailable
from sagafsm.messages import Outcome, Reply
from sagafsm.stores import open_store
from sagafsm.stores.postgres import store as postgres_store
from sagafsm.stores.protocol import Change, Effects, Post, Query, Room, Row
from sagafsm.stores.sql import purging, schema
from tests.support.helpers import cli, eventually, read_until
from tests.support.sagas import Data, Recorder
from tests.support.servers import Postgres
from tests.support.store_worker import Abc, worker

ROW = Row("a", "a", "abc", 1, "running", "start", 0, 1.0, 1.0, "{}", "{}")


def query(url, sql):
    with psycopg.connect(url, autocommit=True) as db:
        cursor = db.execute(sql)
        return cursor.fetchall() if cursor.description else None


@pytest.fixture
def store(postgres_url):
    with contextlib.closing(open_store(postgres_url)) as store:
        yield store


async def test_runners_split_the_work_and_do_nothing_twice(postgres_url):
    everyone_works, seen = asyncio.Event(), set()

    def participant(number):
        async def a(data, call):
            seen.add(number)
            if len(seen) == 3:
                everyone_works.set()
            await everyone_works.wait()

        return Recorder(a=a)

    participants, ids = [participant(n) for n in range(3)], [f"s{n}" for n in range(150)]
    with Client(postgres_url) as client:
        for id in ids:
            client.start(Abc, Data(), id)
    async with contextlib.AsyncExitStack() as stack:
        for each in participants:
            runner = Runner([Abc], {"p": each}, postgres_url, concurrency=10)
            await stack.enter_async_context(runner)
        assert {(await runner.wait(id, 60)).status for id in ids} == {"completed"}
    assert Counter(name for each in participants for name in each.names) == dict.fromkeys(
        "abc", 150
    )


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "paused"])
async def test_a_runner_takes_over_and_the_old_one_cannot_commit(postgres_url, tmp_path, blow):
    async def b(data, call):
        taken_over.set()
        await may_answer.wait()
        return "by-the-heir"

    taken_over, may_answer, heir = asyncio.Event(), asyncio.Event(), Recorder(b=b)
    with worker(postgres_url, 1, tmp_path / "gate") as old, Client(postgres_url) as client:
        client.start(Abc, Data(), "x")
        read_until(old, "call b x 1")
        old.send_signal(blow)
        async with Runner([Abc], {"p": heir}, postgres_url, lease=1) as runner:
            await asyncio.wait_for(taken_over.wait(), 60)
            if blow == signal.SIGSTOP:
                (tmp_path / "gate").touch()
                old.send_signal(signal.SIGCONT)
                said = await asyncio.to_thread(read_until, old, "taken over by another runner")
                assert "call c" not in said
            else:
                may_answer.set()
            # The paused runner's answer is passed on, so it counts without the heir's.
            done = await runner.wait("x", 60)
            may_answer.set()
        assert done.data.receipt == (f"by-{old.pid}" if blow == signal.SIGSTOP else "by-the-heir")
        assert (done.status, heir.names) == ("completed", ["b", "c"])
        sent = [(each.name, each.attempt) for each in client.history("x") if each.kind == "sent"]
        assert sent == [("a", 1), ("b", 1), ("b", 2), ("c", 1)]


def test_a_runner_paused_inside_a_transaction_loses_its_locks(postgres_url, store, monkeypatch):
    monkeypatch.setattr(postgres_store, "_BEGIN", postgres_store._BEGIN.replace("8s", "300ms"))
    store.create(row := replace(ROW, owner="paused"))
    with (
        contextlib.closing(open_store(postgres_url)) as other,
        pytest.raises(StoreUnavailable),
        store.writing() as session,
    ):
        assert not store.write_changes(
            session, "paused", [Change(replace(row, revision=1), False, "")]
        )
        session.many("UPDATE {t}instances SET state = ?", [("moved",), ("on",)])
        eventually(lambda: other.heartbeat("heir", 10, reap=True))
    assert [(each.revision, each.owner) for each in store.rows(["a"])] == [(0, None)]


class Fork(Saga[Data], name="fork"):
    start = State(initial=True)
    joined = State()
    done = State(final=True)

    left = step(start.to(joined), at="far", undo=False, into="n")
    right = step(start.to(joined), at="far", undo=False, into="receipt")
    both = parallel(left, right)
    finish = step(joined.to(done), at="p", undo=False)


class Wire:
    """A transport whose replies the test delivers, to whichever runner it likes."""

    def __init__(self, commands):
        self.commands = commands

    async def open(self, inbox):
        self.inbox = inbox

    async def send(self, command):
        self.commands.put_nowait(command)

    async def close(self):
        pass


async def test_two_runners_each_get_one_branchs_reply_and_it_joins_once(postgres_url):
    commands, near, ids = asyncio.Queue(), Recorder(), [f"s{n}" for n in range(40)]
    wires = {"left": Wire(commands), "right": Wire(commands)}
    one, two = (Runner([Fork], {"far": w, "p": near}, postgres_url) for w in wires.values())
    async with one, two:
        for number, id in enumerate(ids):
            await (one, two)[number % 2].start(Fork, Data(), id)
        sent = [await commands.get() for _ in ids * 2]
        results = {"left": "7", "right": '"r"'}
        await asyncio.gather(
            *(
                wires[c.name].inbox.deliver(Reply(c.key, 1, Outcome("succeeded", results[c.name])))
                for c in sent * 2
            )
        )
        assert {(await one.wait(id, 60)).data for id in ids} == {Data(7, receipt="r")}
    assert (near.names, commands.qsize()) == (["finish"] * len(ids), 0)


async def test_a_database_restart_loses_nothing(caplog):
    may_answer, ids = asyncio.Event(), [f"s{n}" for n in range(50)]

    async def b(data, call):
        await may_answer.wait()

    participant = Recorder(b=b)
    with Postgres() as server:
        # The store must not take up a default that loses commits in a crash.
        query(server.url(), "ALTER DATABASE postgres SET synchronous_commit = off")
        query(server.url(), "ALTER SYSTEM SET wal_writer_delay = '10s'")
        server.restart()
        async with Runner([Abc], {"p": participant}, server.url()) as runner:
            with Client(server.url()) as idle, Client(server.url()) as busy:
                await asyncio.gather(*(runner.start(Abc, Data(), id) for id in ids))
                idle.start(Abc, Data(), "last")
                server.stop()
                may_answer.set()
                await asyncio.to_thread(eventually, lambda: "Sagas wait until" in caplog.text)
                with pytest.raises(StoreUnavailable, match="is unavailable"):
                    busy.get("last")
                assert "c" not in participant.names
                await asyncio.to_thread(server.start)
                idle.start(Abc, Data(), "next")  # Its broken connection goes unnoticed.
                assert busy.get("last").saga == "abc"
            ids += ["last", "next"]
            assert {(await runner.wait(id, 60)).status for id in ids} == {"completed"}
    assert Counter(participant.names) == dict.fromkeys("abc", len(ids))


def test_runners_that_start_together_create_it_once(postgres_url):
    def identity(url):
        with contextlib.closing(open_store(url)) as store:
            return store.identity

    urls = [f"{postgres_url}?schema=s{number}" for number in range(3)]
    with ThreadPoolExecutor(8) as threads:
        before = [set(threads.map(identity, [url] * 8)) for url in urls]
        assert [set(threads.map(identity, [url] * 8)) for url in urls] == before
    assert len(set.union(*before)) == 3

    query(postgres_url, "UPDATE s0.meta SET version = version + 1")
    with pytest.raises(StoreError, match="newer sagafsm"):
        open_store(urls[0])
    assert query(postgres_url, "SELECT version FROM s0.meta") == [(schema.VERSION + 1,)]


def test_its_tables_are_apart_from_the_users(postgres_url):
    query(postgres_url, "CREATE TABLE instances (mine int); CREATE TABLE meta (mine int)")
    with pytest.raises(StoreError, match="has no sagafsm store in the schema 'sagafsm'"):
        open_store(postgres_url, create=False)
    with Client(postgres_url) as one, Client(f"{postgres_url}?schema=user&sslmode=disable") as two:
        one.start(Abc, Data(), "x")
        assert two.find() == []
    public = "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY 1"
    assert query(postgres_url, public) == [("instances",), ("meta",)]
    with pytest.raises(StoreError, match="A schema's name takes"):
        open_store(f'{postgres_url}?schema=a";b')


async def test_a_role_without_ddl_rights_uses_the_printed_schema(postgres, postgres_url, tmp_path):
    role = f"app_{uuid.uuid4().hex}"
    query(postgres_url, f"CREATE ROLE {role} LOGIN")
    url = postgres_url.replace("//postgres@", f"//{role}@") + "?schema=shop"
    with pytest.raises(StoreError, match="permission denied.*`sagafsm schema`"):
        open_store(url)

    script = cli("schema", "--store", url, cwd=tmp_path).stdout + (
        f"GRANT USAGE ON SCHEMA shop TO {role};"
        f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA shop TO {role};"
    )
    psql = [postgres.bin / "psql", "-q1", "-v", "ON_ERROR_STOP=1", postgres_url]
    subprocess.run(psql, input=script, text=True, check=True)
    async with Runner([Abc], {"p": Recorder()}, url) as runner:
        assert (await runner.run(Abc, Data(), "x")).status == "completed"
        assert (await runner.signal("x", "unheard_of")).status == "refused"
        assert len(await runner.dead_letters()) == 1
        assert await runner.purge(0, dead_letters=True) == 1


def test_an_encoding_that_cannot_hold_every_payload_is_refused(postgres):
    name = f"latin_{uuid.uuid4().hex}"
    query(postgres.url(), f"CREATE DATABASE {name} ENCODING 'LATIN1' TEMPLATE template0")
    with pytest.raises(StoreError, match="LATIN1.*use a database in UTF8"):
        open_store(postgres.url(name))


def test_it_follows_the_servers_clock(postgres_url, monkeypatch):
    true_time = time.time
    monkeypatch.setattr(time, "time", lambda: true_time() + 7200)
    with contextlib.closing(open_store(postgres_url)) as store:
        assert store.now() == pytest.approx(true_time(), abs=60)


def test_a_batch_too_large_for_one_statement_is_still_one_transaction(store, monkeypatch):
    monkeypatch.setattr("sagafsm.stores.postgres.commits.STATEMENT_CHARACTERS", 10)
    changes = [Change(replace(ROW, uid=id, id=id), True, "x" * 20) for id in "abc"]
    with pytest.raises(StoreError):
        store.commit("r", [*changes, Change(replace(ROW, uid="d", id=None), True, "")], Effects())
    assert store.find(Query()) == []
    assert not store.commit("r", changes, Effects(posts=[Post(id, "k", "", 0, 9) for id in "aa"]))
    assert (len(store.find(Query())), len(store.requests("a"))) == (3, 2)


def test_a_request_that_commits_after_a_later_one_is_not_missed(postgres_url, store):
    store.create(replace(ROW, owner="r"))
    with psycopg.connect(postgres_url) as db:
        slow = store.post(Post("a", "signal", "slow", 0, 9e9), db)
        quick = store.post(Post("a", "signal", "quick", 0, 9e9))
        assert store.claim("r", []) == ([], [quick])
        store.commit("r", [], Effects(verdicts=[(quick.number, "accepted", None)]))
    assert slow.number < quick.number
    assert store.claim("r", []) == ([], [slow])


def test_purge_spares_a_family_that_a_runner_is_reopening(postgres_url, store, monkeypatch):
    for uid in ("a", "a-1", "b", "b-1", "c"):
        store.create(replace(ROW, uid=uid, id=uid, status="completed"))
    delete = purging._purge_families

    def overtaken(*arguments):
        other.post(Post("a-1", "answer", "late", 0, 0))
        assert other.claim("r", [Room(("abc", 1), 1, 1.0)])[0]
        db.execute("UPDATE sagafsm.instances SET owned_by = 'r' WHERE uid = 'b-1'")  # Uncommitted.
        return delete(*arguments)

    monkeypatch.setattr(purging, "_purge_families", overtaken)
    with contextlib.closing(open_store(postgres_url)) as other, psycopg.connect(postgres_url) as db:
        assert store.purge(store.now(), None) == 1
    assert [row.uid for row in store.find(Query())] == ["b-1", "b", "a-1", "a"]
