"""Connections to PostgreSQL that stay open and go silent, and work that only takes long."""

import asyncio
import contextlib
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from msgspec.structs import replace

from sagafsm import AsyncClient, Runner
from sagafsm.errors import StoreUnavailable
from sagafsm.stores import open_store
from sagafsm.stores.postgres import server, silence
from sagafsm.stores.postgres import store as postgres_store
from sagafsm.stores.protocol import Change, Effects, Query
from sagafsm.stores.sql import timeouts
from tests.stores.troubles import ROW, Tables
from tests.support.proxy import Proxy
from tests.support.sagas import Data, Recorder
from tests.support.servers import PgBouncer
from tests.support.store_worker import Abc

pytestmark = pytest.mark.usefixtures("short_waits")


@pytest.fixture
def proxy(postgres, postgres_url):
    with Proxy(postgres.port) as proxy:
        proxy.url = postgres_url.replace(f":{postgres.port}/", f":{proxy.port}/")
        yield proxy


@pytest.fixture(scope="module")
def pooler(postgres):
    bouncer = PgBouncer(postgres)
    settings = bouncer.folder / "pgbouncer.ini"
    settings.write_text(settings.read_text().replace("pool_size = 1", "pool_size = 3"))
    with bouncer:
        yield bouncer


def silence_once(proxy, marker, *, arrives=False):
    """Silence the first connection that sends this. If it `arrives`, only the answer is lost."""

    def intercept(link, data):
        if marker in data:
            proxy.intercept, link.is_silent = None, True
            return not arrives
        return False

    proxy.intercept = intercept


@pytest.mark.parametrize(
    ("marker", "arrives"),
    [(b"after_b", False), (b"after_b", True), (b"COMMIT", False), (b"tcp_user_timeout", True)],
    ids=["a lone commit", "its answer", "a heartbeat's commit", "a new connection"],
)
async def test_a_runner_goes_on_and_repeats_no_call(proxy, monkeypatch, marker, arrives):
    monkeypatch.setattr("sagafsm.stores.postgres.tuning._CONNECT_SECONDS", 0.5)
    participant = Recorder()
    async with Runner([Abc], {"p": participant}, proxy.url, lease=1) as runner:
        silence_once(proxy, marker, arrives=arrives)
        runs = 0
        while proxy.intercept or runs < 2:
            assert (await asyncio.wait_for(runner.run(Abc, Data()), 30)).status == "completed"
            runs += 1
    assert participant.names == [*"abc"] * runs


def test_one_silent_connection_condemns_the_others_and_their_backends(proxy, postgres_url):
    ours = (
        "SELECT pid FROM pg_stat_activity "
        "WHERE datname = current_database() AND pid <> pg_backend_pid()"
    )
    tables = Tables(postgres_url)
    with contextlib.closing(open_store(proxy.url)) as store:
        store.create(ROW)
        before = set(tables.run(ours))
        silence_once(proxy, b"COMMIT")
        with pytest.raises(StoreUnavailable, match="the server has not answered"):
            store.create(replace(ROW, uid="b", id="b"))
        proxy.silence()
        assert len(store.find(Query())) == 1
        assert store.create(replace(ROW, uid="b", id="b")) is None  # The orphan held this id.
        assert not before & set(tables.run(ours))


async def test_many_calls_of_one_client_do_not_each_wait_for_a_timeout(proxy, monkeypatch):
    monkeypatch.setattr(silence, "UNANSWERED_SECONDS", 0.3)
    monkeypatch.setattr(server, "_LONGEST_CONNECT_SECONDS", 1.0)
    monkeypatch.setattr(timeouts, "_TRIAL_SECONDS", 0.1)
    async with AsyncClient(proxy.url) as client:
        proxy.silence(new_ones_too=True)
        calls = [client.find() for _ in range(200)]
        errors = await asyncio.wait_for(asyncio.gather(*calls, return_exceptions=True), 30)
        assert {type(each) for each in errors} == {StoreUnavailable}
        proxy.heal()
        monkeypatch.setattr(server, "_LONGEST_CONNECT_SECONDS", 30.0)
        assert await client.find() == []


def test_a_frozen_backend_is_left(postgres_url):
    with contextlib.closing(open_store(postgres_url)) as store:
        with store.reading() as session:
            [(pid,)] = session.run("SELECT pg_backend_pid()")
        Tables(postgres_url).run("SELECT 1")  # Meanwhile the backend has gone back to waiting.
        os.kill(pid, signal.SIGSTOP)
        try:
            with pytest.raises(StoreUnavailable):
                store.rows(["a"])
            assert store.rows(["a"]) == []
        finally:
            os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize("is_pooled", [False, True], ids=["direct", "pooled"])
async def test_long_work_goes_on_but_a_clients_call_ends(
    postgres_url, pooler, monkeypatch, is_pooled
):
    tables = Tables(postgres_url)
    url = pooler.in_front_of(postgres_url) if is_pooled else postgres_url
    with contextlib.closing(open_store(url)) as store, ThreadPoolExecutor() as threads:
        tables.run(
            "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
            "PERFORM pg_sleep(1.5); RETURN NEW; END $$; CREATE TRIGGER slow BEFORE INSERT ON "
            "{t}instances FOR EACH ROW EXECUTE FUNCTION slow()"
        )
        with contextlib.closing(open_store(url)) as other:
            monkeypatch.setattr(timeouts, "OPERATION_SECONDS", 0.5)
            monkeypatch.setattr(silence, "UNANSWERED_SECONDS", 1.2)
            start = threads.submit(other.create, replace(ROW, uid="b", id="b"))
            with contextlib.closing(store.commit_channel()) as channel:
                assert await channel.commit("r", [Change(ROW, True, "")], Effects()) == set()
            assert isinstance(start.exception(), StoreUnavailable)
        assert store._server.losses == 0


def test_an_orphan_behind_a_pooler_lets_go_and_leaves_no_setting(postgres_url, pooler, monkeypatch):
    monkeypatch.setattr(postgres_store, "_BEGIN", postgres_store._BEGIN.replace("8s", "700ms"))
    url = pooler.in_front_of(postgres_url)
    with (
        Proxy(pooler.port) as proxy,
        contextlib.closing(open_store(url.replace(f":{pooler.port}/", f":{proxy.port}/"))) as store,
    ):
        silence_once(proxy, b"COMMIT")
        with pytest.raises(StoreUnavailable, match="has not answered"):
            store.heartbeat("r", 60, reap=True)
        store.heartbeat("r", 60, reap=True)
        assert not store.commit("r", [Change(ROW, True, "")], Effects())
    with psycopg.connect(url) as db:
        assert db.execute("SELECT name FROM pg_settings WHERE source = 'session'").fetchall() == []
