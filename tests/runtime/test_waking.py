"""Runners and clients wake when there is news. Polling is so slow here that it explains nothing."""

import asyncio
import contextlib
import sqlite3

import psycopg
import pytest

from sagafsm import PENDING, AsyncClient, Client, Runner, Saga, State, step, subsaga, wait
from sagafsm.client import polling
from sagafsm.runtime import callers, poller, queues
from sagafsm.stores import open_store
from sagafsm.stores.news import WORK
from sagafsm.stores.postgres import news as postgres_news
from sagafsm.stores.protocol import Change, Effects, Row
from tests.support.helpers import Events, eventually
from tests.support.proxy import Proxy
from tests.support.sagas import Data, Recorder, abc
from tests.support.servers import PgBouncer

Abc = abc()
HOUR, PATIENCE = 3600, 30


class Approval(Saga[Data], name="approval"):
    new, asked, approved, done = State(initial=True), State(), State(), State(final=True)

    ask = step(new.to(asked), at="p", undo=False)
    approve = wait(asked.to(approved))
    pay = step(approved.to(done), at="p", pivot=True)


def locked(name):
    class Locked(Saga[Data], name=name, lock=lambda data: "the key"):
        new, done = State(initial=True), State(final=True)

        work = step(new.to(done), at="p", pivot=True)

    return Locked


@pytest.fixture
def no_polling(monkeypatch):
    for module, name in (
        (poller, "_SHORTEST_PAUSE_SECONDS"),
        (poller, "_LONGEST_PAUSE_SECONDS"),
        (polling, "_FIRST_PAUSE"),
        (polling, "_LONGEST_PAUSE"),
        (callers, "_SECONDS_FOR_OWN_VERDICT"),
        (queues, "PAUSES_KNOWN_SECONDS"),  # Only polling keeps that knowledge fresh.
    ):
        monkeypatch.setattr(module, name, HOUR)


@contextlib.asynccontextmanager
async def idle_runner(sagas, store, events=None, participant=None):
    """It has made the polls of its start, and no heartbeat is near."""
    async with Runner(sagas, {"p": participant or Recorder()}, store, events, lease=HOUR) as runner:
        await is_heard(runner.client.store)
        await runner.store_loop.come_to_rest()
        yield runner


async def is_heard(store):
    """Return once the store follows its database, so that it has no more news of its own start."""
    heard = []
    store.news.watch(WORK, wake := lambda: heard.append(1))
    with contextlib.closing(open_store(getattr(store.inner, "_url", store.name))) as other:

        def has_heard():
            other.set_setting("knock", str(other.now()))
            other.news.tell_others([WORK], is_urgent=True)
            return heard

        await asyncio.to_thread(eventually, has_heard)
    store.news.unwatch(WORK, wake)


async def soon(awaitable):
    """The callers' own timeouts end with a last look, which would hide a lost wake-up."""
    return await asyncio.wait_for(awaitable, PATIENCE)


async def later(data, call):
    return PENDING


def listeners(url):
    with psycopg.connect(url, autocommit=True) as db:
        found = db.execute(
            "SELECT pid FROM pg_stat_activity WHERE datname = current_database() "
            "AND (query LIKE 'LISTEN%' OR query = 'SELECT 1') AND state = 'idle'"
        )
        return [pid for (pid,) in found]


async def test_a_start_a_signal_its_verdict_and_the_end_each_wake(any_store, no_polling):
    events = Events()
    async with idle_runner([Approval], any_store, events), AsyncClient(any_store) as client:
        await client.start(Approval, Data(), "x")
        await events.until("succeeded", "ask")
        ending = asyncio.create_task(client.wait("x"))
        blocking = asyncio.create_task(asyncio.to_thread(client.client.wait, "x", 2 * PATIENCE))
        assert (await soon(client.signal("x", "approve", wait=HOUR))).status == "accepted"
        assert {(await soon(each)).status for each in (ending, blocking)} == {"completed"}
        assert client.client.store.news.watched_topics == 0


async def test_a_start_from_a_host_whose_clock_is_a_little_ahead_is_not_missed(
    any_store, no_polling
):
    events = Events()
    async with idle_runner([Abc], any_store, events):
        with Client(any_store) as client:
            client.store.follow_clock(lambda now=client.store.inner.now: now() + 0.2)
            client.start(Abc, Data())
        await events.until("completed")


def test_a_sqlite_stores_own_commit_is_no_news_to_its_runner(tmp_path):
    work, about_the_instance = [], []
    with contextlib.closing(open_store(tmp_path / "sagas.db")) as store:
        store.news.watch(WORK, lambda: work.append(1))
        eventually(lambda: work)  # The first look tells of all that came before it.
        store.news.watch("a", lambda: about_the_instance.append(1))
        row = Row("u", "a", "saga", 1, "running", "new", 1, 0.0, 0.0, "[]", "{}")
        store.commit("runner", [Change(row, True, "[]")], Effects())
        eventually(lambda: about_the_instance)
    assert work == [1]


async def test_a_client_that_closes_at_once_has_woken_the_runner(any_store, no_polling):
    events = Events()
    async with idle_runner([Abc], any_store, events):
        with Client(any_store) as client:
            for _ in range(3):
                client.start(Abc, Data())
        await events.until("completed", count=3)


async def test_a_start_in_the_callers_transaction_wakes_at_its_commit(any_store, no_polling):
    connect = psycopg.connect if isinstance(any_store, str) else sqlite3.connect
    events = Events()
    async with idle_runner([Approval], any_store, events):
        with Client(any_store) as client, contextlib.closing(connect(any_store)) as db:
            client.start(Approval, Data(), "x", connection=db)
            db.commit()
            await events.until("succeeded", "ask")
            client.signal("x", "approve", connection=db)
            db.commit()
            await events.until("completed")


async def test_a_runner_hears_of_what_another_does_for_its_callers(any_store, no_polling):
    async with (
        idle_runner([Approval], any_store) as worker,
        idle_runner([Abc], any_store) as other,
    ):
        await worker.start(Approval, Data(), "x")
        ending = asyncio.create_task(other.wait("x"))
        assert (await soon(other.signal("x", "approve", wait=HOUR))).status == "accepted"
        assert (await soon(ending)).status == "completed"


async def test_a_locks_turn_wakes_the_runner_of_the_next_in_line(any_store, no_polling):
    First, Second, events = locked("first"), locked("second"), Events()
    async with (
        idle_runner([First], any_store, events, Recorder(work=later)) as one,
        idle_runner([Second], any_store) as other,
    ):
        await one.start(First, Data(), "first")
        await events.until("pending")
        assert (await other.start(Second, Data(), "second")).waiting_for == "first"
        await one.reply("first", "work")
        assert (await soon(other.wait("second"))).status == "completed"


async def test_children_that_do_not_fit_wake_another_runner(any_store, no_polling):
    class Each(Saga[Data], name="each"):
        new, done = State(initial=True), State(final=True)
        work = step(new.to(done), at="p", undo=False)

    class All(Saga[Data], name="all"):
        new, done = State(initial=True), State(final=True)
        each = subsaga(new.to(done), Each, each=lambda data: [Data(n) for n in data.items])

    elsewhere = asyncio.Event()

    async def held(item, call):
        await elsewhere.wait()

    async def frees(item, call):
        elsewhere.set()

    async with (
        idle_runner([Each], any_store, participant=Recorder(work=frees)),
        Runner([All], {"p": Recorder(work=held)}, any_store, concurrency=1, lease=HOUR) as parent,
    ):
        assert (await soon(parent.run(All, Data(items=tuple(range(20)))))).status == "completed"


async def test_a_runner_that_stops_wakes_the_one_that_takes_over(any_store, no_polling):
    called = asyncio.Event()

    async def hangs(data, call):
        called.set()
        await asyncio.Event().wait()

    async with idle_runner([Abc], any_store) as heir:
        async with Runner([Abc], {"p": Recorder(a=hangs)}, any_store, drain=0) as leaving:
            await leaving.start(Abc, Data(), "x")
            await called.wait()
        assert (await soon(heir.wait("x"))).status == "completed"


@pytest.mark.parametrize("blow", ["killed", "silent"])
async def test_a_listener_that_is_lost_comes_back_and_looks(
    postgres, postgres_url, no_polling, monkeypatch, blow
):
    monkeypatch.setattr(postgres_news, "_SECONDS_BETWEEN_SIGNS_OF_LIFE", 0.1)
    events, listening = Events(), []

    def note_listener(link, data):
        if b"LISTEN" in data:
            listening.append(link)

    with Proxy(postgres.port, note_listener) as proxy, Client(postgres_url) as client:
        url = postgres_url.replace(f":{postgres.port}/", f":{proxy.port}/") + "?sslmode=disable"
        async with idle_runner([Abc], url, events):
            monkeypatch.setattr(postgres_news, "ANSWER_SECONDS", 1.0)
            [first] = eventually(lambda: listeners(postgres_url))
            listening[0].is_silent = blow == "silent"
            if blow == "killed":
                with psycopg.connect(postgres_url) as db:
                    db.execute("SELECT pg_terminate_backend(%s, 10000)", [first])
            for count in (1, 2):  # The first is started while nobody listens.
                client.start(Abc, Data())
                await events.until("completed", count=count)
            eventually(lambda: first not in listeners(postgres_url))


async def test_behind_a_pooler_nobody_listens_and_news_still_goes_out(
    postgres, postgres_url, no_polling, monkeypatch
):
    with PgBouncer(postgres) as pooler:
        pooled, events = pooler.in_front_of(postgres_url), Events()
        async with idle_runner([Abc], postgres_url, events), AsyncClient(pooled) as client:
            await client.start(Abc, Data())
            await events.until("completed")
        monkeypatch.undo()
        async with Runner([Abc], {"p": Recorder()}, pooled), AsyncClient(pooled) as client:
            started = await client.start(Abc, Data())
            assert (await client.wait(started.id, PATIENCE)).status == "completed"
            with psycopg.connect(pooled, autocommit=True) as shared:
                assert not shared.execute("SELECT pg_listening_channels()").fetchall()


@pytest.mark.parametrize("usage", [0.0, 1.0])
async def test_a_full_queue_of_notifications_fails_nothing(postgres_url, usage):
    """The real queue holds 8 GB, so these functions stand in for the server's."""
    with psycopg.connect(postgres_url, autocommit=True) as db:
        db.execute(
            f"CREATE FUNCTION pg_notification_queue_usage() RETURNS float8 RETURN {usage};"
            "CREATE FUNCTION pg_notify(text, text) RETURNS void LANGUAGE plpgsql AS "
            "$$ BEGIN RAISE program_limit_exceeded; END $$;"
            f"ALTER DATABASE {db.info.dbname} SET search_path = public, pg_catalog"
        )
    async with Runner([Abc], {"p": Recorder()}, postgres_url), AsyncClient(postgres_url) as client:
        ids = [(await client.start(Abc, Data())).id]
        if usage:  # At 0, it has filled only since the question, which takes gigabytes.
            with psycopg.connect(postgres_url) as db:
                ids.append((await client.start(Abc, Data(), connection=db)).id)
        assert {(await client.wait(id, PATIENCE)).status for id in ids} == {"completed"}


@contextlib.contextmanager
def overheard(url, *stores):
    """A function that gives the notifications of these stores so far."""
    with psycopg.connect(url, autocommit=True) as db:
        heard = []
        db.add_notify_handler(heard.append)
        for each in stores:
            db.execute(f"LISTEN {each.news.channel}")
        yield lambda: db.execute("SELECT 2") and heard


async def test_notifications_keep_to_their_store_and_hold_no_users_text(postgres_url):
    with (
        Client(postgres_url) as client,
        Client(f"{postgres_url}?schema=other") as other,
        overheard(postgres_url, client.store, other.store) as heard,
    ):
        async with Runner([Approval], {"p": Recorder()}, postgres_url) as runner:
            client.start(Approval, Data(), "secret")
            await runner.signal("secret", "approve")
            await runner.wait("secret")
        assert {each.channel for each in heard()} == {client.store.news.channel}
        assert client.store.news.channel != other.store.news.channel
        words = {word for each in heard() for word in each.payload.split()}
        assert len(words) == 4  # Two senders, the work and the instance.
        assert all(set(each) <= set("0123456789abcdef") for each in words - {"work"})


def test_a_flood_of_news_takes_few_notifications_and_wakes_everyone(postgres_url):
    with (
        contextlib.closing(open_store(postgres_url)) as sender,
        contextlib.closing(open_store(postgres_url)) as receiver,
        overheard(postgres_url, sender) as heard,
    ):
        wakes = []
        receiver.news.watch("id-7", lambda: wakes.append(1))
        eventually(lambda: wakes)  # It has begun to listen.
        with sender.reading():  # The first notification waits for this connection.
            for number in range(5000):
                sender.news.announce([f"id-{number}"])
        eventually(lambda: len(wakes) > 1)
        sender.close()
        assert 1 <= len(heard()) <= 2


def test_of_callers_transactions_that_begin_together_one_notifies(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as db:
        db.execute("CREATE FUNCTION now() RETURNS timestamptz RETURN timestamptz '2030-01-01'")
    same_time = {"options": "-c search_path=public,pg_catalog"}
    with Client(postgres_url) as client, overheard(postgres_url, client.store) as heard:
        with contextlib.ExitStack() as stack:
            for _ in range(3):
                db = stack.enter_context(psycopg.connect(postgres_url, **same_time))
                client.start(Abc, Data(), connection=db)
                client.start(Abc, Data(), connection=db)
            assert not heard()
        assert len(eventually(heard)) == 1


def test_only_a_client_that_waits_listens_and_only_while_it_exists(postgres_url):
    client = Client(postgres_url)
    client.start(Abc, Data(), "x")
    assert not listeners(postgres_url)
    with pytest.raises(TimeoutError):
        client.wait("x", 0.2)
    eventually(lambda: listeners(postgres_url))
    client.close()
    eventually(lambda: not listeners(postgres_url))
