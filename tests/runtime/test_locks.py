"""Instances that share a key run one at a time, in order, on real stores."""

import asyncio
import contextlib
import random
import sqlite3
from collections import Counter

import attrs
import psycopg
import pytest

from sagafsm import (
    PENDING,
    AsyncClient,
    BadData,
    BlockingRunner,
    Client,
    DefinitionError,
    Rejected,
    Retry,
    Runner,
    Saga,
    State,
    StoreError,
    StoreUnavailable,
    compensation,
    step,
)
from sagafsm.stores import open_store
from sagafsm.stores.protocol import Change, Effects, Room, Row, Ticket
from sagafsm.stores.sql import locks
from sagafsm.stores.sql.store import SqlStore
from tests.runtime.test_sharing import PlainStore
from tests.support import links
from tests.support.helpers import Events, cli
from tests.support.sagas import Recorder, raising

database = links.database


@attrs.frozen
class Job:
    keys: tuple[str, ...] = ("k",)


def locking(name="job", lock=lambda job: job.keys, **settings):
    class Locking(Saga[Job], name=name, lock=lock, **settings):
        new, begun, done = State(initial=True), State(), State(final=True)

        begin = step(new.to(begun), at="p", retry=Retry(1))
        end = step(begun.to(done), at="p", undo=False, retry=Retry(1))
        undo = compensation(begin, retry=Retry(1))

    return Locking


Locking, Other, Hasty = locking(), locking("other"), locking("hasty", deadline=0.05)


class Desk(Recorder):
    """`end` waits for a reply if the instance's id starts with "slow"."""

    def __init__(self, **behaviours):
        async def end(job, call):
            return PENDING if call.saga_id.startswith("slow") else None

        super().__init__(**{"end": end} | behaviours)

    def ids(self, name="begin"):
        return [call.saga_id for call in self.calls[name]]


def rows_left(address):
    tables = "lock_tickets", "locks"
    with contextlib.closing(open_store(address)) as store, store.reading() as session:
        return [row for table in tables for row in session.run(f"SELECT * FROM {{t}}{table}")]


async def test_those_that_wait_go_in_order_and_can_leave_the_queue(any_store, tmp_path):
    desk, events = Desk(), Events()
    async with Runner([Locking, Other, Hasty], {"p": desk}, any_store, events) as runner:
        assert (await runner.start(Locking, Job(("a",)), "slow")).waiting_for is None
        await events.until("pending")
        assert (await runner.start(Other, Job(("a", "b")), "both")).waiting_for == "slow"
        await runner.start(Locking, Job(("b",)), "cancelled")
        await runner.start(Locking, Job(("b",)), "last")
        assert (await runner.run(Locking, Job(("c",)), "apart")).status == "completed"
        assert (await runner.run(Locking, Job(()), "no keys")).status == "completed"
        assert (await runner.run(Hasty, Job(("a",)), "late")).cause.reason == "deadline"

        waiting = {each.id: each.waiting_for for each in await runner.find(status="running")}
        assert waiting == {"slow": None, "both": "slow", "cancelled": "both", "last": "both"}
        assert not runner.store_loop.active.by_uid
        assert (await runner.show("slow")).locks == ["a"]
        shown = await asyncio.to_thread(cli, "show", "both", "--store", any_store, cwd=tmp_path)
        assert "for slow, which holds the key a" in shown.stdout

        await runner.cancel("cancelled")
        assert (await runner.wait("cancelled", 60)).status == "compensated"
        await runner.reply("slow", "end")
        assert (await runner.wait("last", 60)).status == "completed"
    assert desk.ids() == ["slow", "apart", "no keys", "both", "last"]
    assert not rows_left(any_store)


async def test_a_stuck_holder_keeps_its_keys_until_it_is_abandoned(any_store):
    async def end(job, call):
        if call.saga_id == "stuck":
            raise Rejected("no")

    desk = Desk(end=end, undo=raising(RuntimeError()))
    async with Runner([Locking], {"p": desk}, any_store) as runner:
        assert (await runner.run(Locking, Job(), "stuck")).status == "stuck"
        assert (await runner.start(Locking, Job(), "next")).waiting_for == "stuck"
        await runner.abandon("stuck", "settled by hand")
        assert (await runner.wait("next", 60)).status == "completed"


async def test_purging_a_damaged_holder_releases_its_keys(any_store):
    events = Events()
    async with Runner([Locking], {"p": Desk()}, any_store, events) as runner:
        await runner.start(Locking, Job(), "slow")
        await runner.start(Locking, Job(), "next")
        await events.until("pending")
        with runner.client.store.inner.writing() as session:
            session.run("UPDATE {t}instances SET head = 'x' WHERE id = 'slow'")
        assert await runner.purge(ids=["slow"], damaged=True) == 1
        assert (await runner.wait("next", 60)).status == "completed"


async def test_the_undo_of_a_late_success_goes_first_and_is_not_purged(any_store):
    async def begin(job, call):
        if call.saga_id == "late":
            raise ConnectionError

    desk, events = Desk(begin=begin), Events()
    async with Runner([Locking], {"p": desk}, any_store, events) as runner:
        assert (await runner.run(Locking, Job(), "late")).status == "compensated"
        await runner.start(Locking, Job(), "slow")
        await runner.start(Locking, Job(), "next")
        await events.until("pending")
        await runner.reply("late", "begin")
        assert (await runner.get("late")).waiting_for == "slow"
        assert await runner.purge(0) == 0
        assert desk.ids("undo") == ["late"]
        desk.names.clear()
        await runner.reply("slow", "end")
        await runner.wait("next", 60)
        assert desk.names == ["undo", "begin", "end"]
        assert await runner.purge(0) == 3


async def test_two_runners_keep_the_order_through_cancels_and_lost_commits(any_store, monkeypatch):
    chance, inside, order, overlaps = random.Random(1), Counter(), [], []
    jobs = {f"{n:02}": Job(tuple(chance.sample("abcd", chance.randint(1, 3)))) for n in range(40)}

    async def begin(job: Job, call):
        overlaps.extend(key for key in job.keys if inside[key])
        inside.update(job.keys)
        order.append(call.saga_id)

    async def leave(job: Job):
        inside.subtract(job.keys)

    commit = SqlStore.commit

    def loses_answers(store, *arguments):
        refused = commit(store, *arguments)
        if chance.random() < 0.1:
            raise StoreUnavailable("The answer was lost.")
        return refused

    monkeypatch.setattr(SqlStore, "commit", loses_answers)

    class Brief(Saga[Job], lock=lambda job: job.keys):
        new, begun, done = State(initial=True), State(), State(final=True)
        enter = step(new.to(begun), at="p")
        finish = step(begun.to(done), at="p", pivot=True)
        undo = compensation(enter)

    participants = {"p": {"enter": begin, "finish": leave, "undo": leave}}
    async with (
        Runner([Brief], participants, any_store) as one,
        Runner([Brief], participants, any_store, concurrency=2) as other,
    ):
        for id, job in jobs.items():
            await chance.choice([one, other]).start(Brief, job, id)
            if chance.random() < 0.3:
                await one.cancel(chance.choice([each for each in jobs if each <= id]), wait=0)
        ended = await asyncio.gather(*(one.wait(id, 120) for id in jobs))
    assert not overlaps
    assert sum(each.status == "completed" for each in ended) > 20
    for key in "abcd":
        assert (turns := [id for id in order if key in jobs[id].keys]) == sorted(turns)
    assert not rows_left(any_store)


async def test_the_holder_keeps_its_keys_when_its_runner_goes(any_store):
    async def hangs(job, call):
        reached.set()
        await asyncio.Event().wait()

    reached, desk = asyncio.Event(), Desk()
    async with Runner([Locking], {"p": Desk(end=hangs)}, any_store, drain=0) as runner:
        await runner.start(Locking, Job(), "first")
        await runner.start(Locking, Job(), "second")
        await reached.wait()
    async with Runner([Locking], {"p": desk}, any_store) as runner:
        await runner.wait("second", 60)
    assert desk.names == ["end", "begin", "end"]


@links.only(
    "sqlite-sqlite3",
    "sqlite-sqlite3-no_isolation",
    "sqlite-async_session",
    "postgres-psycopg",
    "postgres-async_psycopg-autocommit",
)
def test_a_start_takes_its_place_with_the_callers_transaction(database):
    with database.link() as link:
        client = (AsyncClient if link.is_async else Client)(database.address)

        def start(id):
            link.wait(client.start(Locking, Job(("a", "b")), id, connection=link.raw))

        if not database.mode:  # The other connections commit each statement.
            with link.transaction(commit=False):
                start("rolled back")
        for id in "zyz":
            with link.transaction(commit=True):
                start(id)
        assert link.wait(client.get("y")).waiting_for == "z"
        link.wait(client.close())
    with BlockingRunner([Locking], {"p": (desk := Desk())}, database.address) as runner:
        runner.wait("y", 60)
    assert desk.ids() == ["z", "y"]
    assert not rows_left(database.address)


async def test_an_open_transaction_on_a_key_stalls_nobody_and_is_not_forgotten(postgres_url):
    events = Events()
    async with (
        Runner([Locking], {"p": (desk := Desk())}, postgres_url, events) as runner,
        await psycopg.AsyncConnection.connect(postgres_url) as db,
    ):
        await runner.start(Locking, Job(), "slow")
        await events.until("pending")
        await runner.start(Locking, Job(), "open", connection=db)
        await runner.start(Locking, Job(), "meanwhile")
        await runner.reply("slow", "end")
        await runner.wait("meanwhile", 60)
        await db.commit()
        await runner.wait("open", 60)
    assert desk.ids() == ["slow", "meanwhile", "open"]


def test_a_release_and_a_start_that_cannot_see_each_other_lose_no_wake_up(postgres_url):
    def new(uid):
        row = Row(uid, uid, "job", 1, "running", "new", 0, 1.0, 1.0, "[]", "{}")
        return Change(row, True, "[]", Effects(tickets=[Ticket(uid, ("k",), "granted", uid)]))

    def granted():
        _, requests = store.claim("r", [Room(("job", 1), 9, 0.0)])
        store.commit("r", [], Effects(verdicts=[(r.number, "accepted", None) for r in requests]))
        return {each.body for each in requests}

    with (
        contextlib.closing(open_store(postgres_url)) as store,
        contextlib.closing(open_store(postgres_url)) as other,
    ):
        store.commit("r", [new("holder")], Effects())
        assert granted() == {"holder"}
        with other.writing() as releasing:
            locks.write(releasing, [Ticket("holder", (), "granted", "")], 1.0)
            store.commit("r", [new("waiter")], Effects())
            assert granted() == set()
        assert granted() == {"waiter"}


def test_a_caller_that_dies_between_its_statements_holds_up_nobody(tmp_path, monkeypatch):
    def die(*_):
        raise KeyboardInterrupt

    address = tmp_path / "sagas.db"
    with (
        Client(address) as client,
        contextlib.closing(sqlite3.connect(address, isolation_level=None)) as db,
        monkeypatch.context() as patch,
    ):
        patch.setattr(SqlStore, "_add", die)
        with pytest.raises(KeyboardInterrupt):
            client.start(Locking, Job(), "half", connection=db)
    with BlockingRunner([Locking], {"p": Desk()}, address) as runner:
        assert runner.run(Locking, Job()).status == "completed"
        assert rows_left(address)
        monkeypatch.setattr(locks, "_UNFINISHED_START_SECONDS", 0)
        runner.purge(0)
    assert not rows_left(address)


@pytest.mark.parametrize(
    ("lock", "told"),
    [
        (lambda job: job.account, "raised AttributeError"),
        (lambda job: 7, "gave a value of type int; give a string"),
        (lambda job: ["a", None], "must be a string, not NoneType"),
        (lambda job: "", "has 0 characters; use 1 to 200"),
        (lambda job: "x" * 201, "has 201 characters; use 1 to 200"),
        (lambda job: "a\0b", "control character"),
        (lambda job: [str(n) for n in range(101)], "101 keys, and the limit is 100"),
    ],
)
async def test_unusable_keys_are_refused_at_the_start(lock, told):
    saga = locking(lock=lock)
    async with Runner([saga], {"p": Desk()}, ":memory:") as runner:
        with pytest.raises(BadData, match=told) as refusal:
            await runner.start(saga, Job())
        assert "lock= of saga 'job'" in str(refusal.value)
        with pytest.raises(BadData, match=told):
            runner.client.start(saga, Job())
        assert not await runner.find()


async def test_a_runner_refuses_to_take_the_lock_from_a_live_instance(tmp_path):
    events, store = Events(), tmp_path / "sagas.db"
    async with Runner([Locking], {"p": Desk()}, store, events) as runner:
        await runner.start(Locking, Job(), "slow")
        await events.until("pending")
    with pytest.raises(DefinitionError, match="removes lock="):
        async with Runner([locking(lock=None)], {"p": Desk()}, store):
            pass


async def test_a_store_without_locks_refuses_the_saga(tmp_path):
    with contextlib.closing(open_store(tmp_path / "sagas.db")) as inner:
        with pytest.raises(StoreError, match="keeps no locks"):
            Client(PlainStore(inner)).start(Locking, Job())
        with pytest.raises(StoreError, match="keeps no locks"):
            async with Runner([Locking], {"p": Desk()}, PlainStore(inner)):
                pass


def test_a_child_that_shares_its_parents_keys_keeps_them_when_the_parent_ends(any_store):
    def granted_after(uid, *keys, goes_first=False):
        store.commit("r", [], Effects(tickets=[Ticket(uid, keys, "granted", uid, goes_first)]))
        _, requests = store.claim("r", [Room(("job", 1), 9, 0.0)])
        store.commit("r", [], Effects(verdicts=[(r.number, "accepted", None) for r in requests]))
        return [each.body for each in requests]

    with contextlib.closing(open_store(any_store)) as store:
        for uid in ("parent", "parent-1", "other"):
            store.create(Row(uid, uid, "job", 1, "running", "new", 0, 1.0, 1.0, "[]", "{}"))
        assert granted_after("parent", "a", "b") == ["parent"]
        assert granted_after("other", "b", goes_first=True) == []
        assert granted_after("parent-1", "a", "b", goes_first=True) == ["parent-1"]
        assert "other" not in granted_after("parent")
        assert store.ahead_of("other").id == "parent-1"
        assert granted_after("parent-1") == ["other"]
