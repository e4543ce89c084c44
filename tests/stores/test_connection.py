"""`connection=`: a saga, a signal or a reply commits or rolls back with the caller's own rows."""

import asyncio
import contextlib
import sqlite3
import threading

import psycopg
import pytest

from sagafsm import PENDING, AsyncClient, BlockingRunner, Client, Runner, Saga, State, step, wait
from sagafsm.errors import IdInUse, SagaError, StoreError
from sagafsm.stores.sql import joined
from tests.support import links
from tests.support.helpers import eventually
from tests.support.links import only
from tests.support.sagas import Data


class Approval(Saga[Data], name="approval"):
    placed = State(initial=True)
    approved = State()
    done = State(final=True)

    approve = wait(placed.to(approved), into="n")
    pay = step(approved.to(done), at="bank", into="receipt", undo=False)


database = links.database
PARTICIPANTS = {"bank": {"pay": lambda data: PENDING}}
AWKWARD = "é'%s ? :x {t}\x00"


@pytest.fixture
def link(database):
    database.query("CREATE TABLE orders (what TEXT)")
    with database.link() as link:
        yield link


@contextlib.contextmanager
def client_for(link, address):
    client = (AsyncClient if link.is_async else Client)(address, [Approval])
    try:
        yield client
    finally:
        link.wait(client.close())


def test_start_signal_and_reply_go_with_the_callers_transaction(database, link):
    def both_ways(what, request, is_stored):
        for commit in (False, True):
            with link.transaction(commit=commit):
                link.wait(request())
                link.wait(link.execute(f"INSERT INTO orders VALUES ('{what}')"))
                link.wait(request())  # A repeat does not spoil the transaction.
                assert not is_stored()
            assert is_stored() == commit
            assert ((what,) in database.query("SELECT what FROM orders")) == commit

    def kinds():
        return {each.kind for each in runner.store.requests("x")}

    with (
        BlockingRunner([Approval], PARTICIPANTS, database.address) as runner,
        client_for(link, database.address) as client,
    ):
        own = {"connection": link.raw}
        data = Data(receipt=AWKWARD)
        both_ways(
            "start", lambda: client.start(Approval, data, "x", **own), lambda: bool(runner.find())
        )
        assert runner.get("x").data == data
        both_ways(
            "signal",
            lambda: client.signal("x", "approve", 7, "once", **own),
            lambda: "signal" in kinds(),
        )
        eventually(lambda: any(each.kind == "pending" for each in runner.history("x")))
        both_ways(
            "reply",
            lambda: client.reply("x", "pay", result=AWKWARD * 2, **own),
            lambda: len(kinds()) == 2,
        )
        assert runner.wait("x", 60).data == Data(7, receipt=AWKWARD * 2)


def test_a_refusal_leaves_the_callers_transaction_usable(database, link, tmp_path, request):
    elsewhere = tmp_path / "other.db"
    if database.is_postgres:
        elsewhere = request.getfixturevalue("postgres").new_database()
    with client_for(link, ":memory:") as lost, link.transaction(commit=True):
        with pytest.raises(StoreError, match="another database"):
            link.wait(lost.start(Approval, Data(), connection=link.raw))
        link.wait(link.execute("INSERT INTO orders VALUES ('first')"))
    with client_for(link, database.address) as client, client_for(link, elsewhere) as other:
        link.wait(client.start(Approval, Data(1), "x"))
        with link.transaction(commit=True):
            with pytest.raises(IdInUse):
                link.wait(client.start(Approval, Data(2), "x", connection=link.raw))
            with pytest.raises(StoreError, match="another database"):
                link.wait(other.signal("x", "approve", connection=link.raw))
            link.wait(link.execute("INSERT INTO orders VALUES ('second')"))
    assert len(database.query("SELECT what FROM orders")) == 2


async def test_a_runner_takes_blocking_and_async_connections(postgres_url):
    async with Runner([Approval], PARTICIPANTS, postgres_url) as runner:
        async with await psycopg.AsyncConnection.connect(postgres_url) as db:
            await runner.start(Approval, Data(), "async", connection=db)
            with pytest.raises(SagaError, match="is async; use it with AsyncClient"):
                runner.client.start(Approval, Data(), connection=db)
        with psycopg.connect(postgres_url) as db:
            await runner.start(Approval, Data(), "blocking", connection=db)
            assert [each.id for each in await runner.find()] == ["async"]
        assert len(await runner.find()) == 2


async def test_a_cancelled_start_does_not_slip_into_the_next_transaction(postgres_url, monkeypatch):
    under_way, may_go_on, has_ended = (threading.Event() for _ in range(3))
    run = joined.JoinedSession.run

    def held_up(session, sql, *values):
        if not sql.startswith("INSERT"):
            return run(session, sql, *values)
        under_way.set()
        may_go_on.wait()
        try:
            return run(session, sql, *values)
        finally:
            has_ended.set()

    monkeypatch.setattr(joined.JoinedSession, "run", held_up)
    async with AsyncClient(postgres_url) as client:
        async with await psycopg.AsyncConnection.connect(postgres_url) as db:
            starting = asyncio.create_task(client.start(Approval, Data(), connection=db))
            await asyncio.to_thread(under_way.wait)
            starting.cancel()
            await asyncio.wait([starting])
            await db.rollback()
            may_go_on.set()
            await asyncio.to_thread(has_ended.wait)
        assert await client.find() == []


@only("sqlite-django")
def test_on_sqlite_it_waits_for_a_runner_that_is_writing(database, link):
    """Django's transactions are deferred, and one that has read fails rather than wait."""
    with (
        Client(database.address) as client,
        contextlib.closing(sqlite3.connect(database.address, check_same_thread=False)) as runner,
    ):
        runner.execute("INSERT INTO orders VALUES ('meanwhile')")
        commit = threading.Timer(0.2, runner.commit)
        commit.start()
        with link.transaction(commit=True):
            client.start(Approval, Data(), "x", connection=link.raw)
        commit.join()
        assert client.get("x").state == "placed"
