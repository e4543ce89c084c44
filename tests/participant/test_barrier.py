"""Behind the barrier, a step has one effect and is undone at most once."""

import asyncio
import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal

import pytest
import sqlalchemy
from sqlalchemy import orm

from sagafsm import PENDING, Barrier, Rejected, codec
from sagafsm.errors import BadData, SagaError
from tests.participant import barrier_calls
from tests.participant.barrier_calls import barrier, book, raising, step, undo, use
from tests.support import links
from tests.support.helpers import eventually
from tests.support.links import ON_POSTGRES, only

database, link, entries = links.database, barrier_calls.link, barrier_calls.entries


def test_a_step_and_its_compensation_each_happen_once(link, entries):
    result = {"id": "é'%s?:x\x00", "amount": Decimal("9.90"), "rate": 0.1}
    assert book(link, step(), 5, lambda: result) is result
    assert codec.encode(book(link, step(attempt=2), 5)) == codec.encode(result)
    assert entries() == [5]
    for _ in range(2):
        book(link, undo(), -5)
    with pytest.raises(Rejected, match="already_compensated"):
        book(link, step(attempt=3), 5)
    assert entries() == [5, -5]


def test_a_compensation_that_comes_first_does_nothing_and_blocks_its_step(link, entries):
    book(link, undo(), -5)
    with pytest.raises(Rejected, match="already_compensated"):
        book(link, step(), 5)
    book(link, undo(), -5)
    book(link, step("other"), 1)
    assert (entries(), entries("other")) == ([], [1])


def test_a_failure_leaves_no_effect(link, entries):
    with pytest.raises(KeyError):
        book(link, step(), 5, raising(KeyError()))
    with pytest.raises(BadData):
        book(link, step(), 5, object)
    for then in (raising(Rejected("poor", {"lacks": 3})), lambda: "would work now"):
        with pytest.raises(Rejected) as caught:
            book(link, step(attempt=2), 5, then)
        assert (caught.value.reason, caught.value.details) == ("poor", {"lacks": 3})
    with pytest.raises(Rejected, match="poor"):
        book(link, step(attempt=1), 5)  # An old attempt must not land behind the runner's back.
    assert entries() == []

    book(link, step(attempt=3), 5)
    for error in (KeyError(), Rejected("closed")):
        with pytest.raises(type(error)):
            book(link, undo(), -5, raising(error))
    assert entries() == [5]
    book(link, undo(), -5)
    assert entries() == [5, -5]


def test_rejected_pending_and_standalone_calls_are_undone_rightly(link, entries):
    with pytest.raises(Rejected):
        book(link, step("no"), 5, raising(Rejected()))
    assert [book(link, step("slow", n), 5, lambda: PENDING) for n in (1, 2)] == [PENDING] * 2
    for call in (undo("no"), undo("slow"), undo("move", standalone=True)) * 2:
        book(link, call, -5)
    assert [entries(key) for key in ("no", "slow", "move")] == [[], [5, -5], [-5]]


@only("sqlite-connection", "sqlite-async_session", "postgres-session", "postgres-async_connection")
def test_autocommit_is_refused(link, database, entries):
    loose = database.link(isolation_level="AUTOCOMMIT")
    with loose, pytest.raises(SagaError, match="AUTOCOMMIT"):
        book(loose, step(), 5)
    assert (entries(), database.query("SELECT key FROM sagafsm_barrier")) == ([], [])


@only("sqlite-sqlite3", "postgres-session", "postgres-psycopg")
def test_work_that_commits_by_itself_is_not_repeated(link, entries):
    for attempt in (1, 2, 3):
        with contextlib.suppress(Exception):  # Each library complains in its own way.
            book(link, step(attempt=attempt), 5, link.raw.commit)
        link.raw.rollback()
    if link.kind == "psycopg":  # It forbids the commit.
        assert entries() == []
    else:
        assert entries() == [5]
        with pytest.raises(SagaError, match="committed by itself"):
            book(link, undo(), -5)


@only("sqlite-session", "postgres-session")
def test_objects_of_a_session_are_saved_or_dropped_with_the_call(link, entries):
    class Entry:
        def __init__(self, key, amount):
            self.key, self.amount = key, amount

    table = sqlalchemy.Table("ledger", sqlalchemy.MetaData(), autoload_with=link.raw.get_bind())
    orm.registry().map_imperatively(Entry, table, primary_key=[table.c.key])

    def refuse():
        link.raw.add(Entry("no", 5))
        raise Rejected

    with pytest.raises(Rejected):
        barrier.run(link.raw, step("no"), refuse)
    for _ in range(2):
        barrier.run(link.raw, step(), link.raw.add, Entry("k", 5))
    assert (entries(), entries("no")) == ([5], [])


@only("postgres-async_psycopg", "sqlite-async_session")
def test_two_calls_cannot_share_a_connection_and_a_cancelled_one_leaves_nothing(link, entries):
    async def scenario():
        async def hang():
            await link.execute("INSERT INTO ledger VALUES ('k', 5)")
            working.set()
            await asyncio.Event().wait()

        working = asyncio.Event()
        first = asyncio.create_task(barrier.run_async(link.raw, step(), hang))
        await working.wait()
        with pytest.raises(SagaError, match="give each call its own"):
            await barrier.run_async(link.raw, step("other"), hang)
        first.cancel()
        await asyncio.wait([first])

    link.wait(scenario())
    book(link, step(attempt=2), 7)
    assert entries() == [7]


def test_prune_forgets_only_old_calls(link, database):
    for key in ("old", "new"):
        book(link, step(key), 5)
    database.query("UPDATE sagafsm_barrier SET touched = touched - 7200 WHERE key = 'old'")
    for wrong in (-1, "30d", float("nan")):
        with pytest.raises(SagaError, match="older_than"):
            use(link, "prune", wrong)
    use(link, "prune", timedelta(hours=1))
    assert database.query("SELECT key FROM sagafsm_barrier") == [("new",)]


def test_duplicates_and_compensations_may_race(database):
    database.query("CREATE TABLE ledger (key TEXT, amount INTEGER)")
    keys, together = [f"k{number}" for number in range(12)], threading.Barrier(6, timeout=60)

    def caller(number):
        replies = []
        with database.link() as link:
            together.wait()
            use(link, "create_table")
            for key in keys:
                together.wait()
                replies.append(book(link, step(f"kept-{key}"), 5, lambda: number))
                together.wait()
                with contextlib.suppress(Rejected):
                    book(link, *((step(key), 5) if number % 2 else (undo(key), -5)))
        return tuple(replies)

    with ThreadPoolExecutor(6) as threads:
        assert len(set(threads.map(caller, range(6)))) == 1
    found = database.query("SELECT key, count(*), sum(amount) FROM ledger GROUP BY key")
    assert {row for row in found if row[1:] != (2, 0)} == {(f"kept-{key}", 1, 5) for key in keys}


@only(*ON_POSTGRES)
@pytest.mark.parametrize("fails", [False, True], ids=["commits", "fails"])
def test_a_compensation_waits_for_a_step_under_way(link, database, entries, fails):
    def compensate():
        with database.link() as other:
            book(other, undo(), -5)

    def meanwhile():
        waiting.append(threads.submit(compensate))
        blocked = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() "
        eventually(lambda: database.query(blocked + "AND wait_event_type = 'Lock'"))
        if fails:
            raise KeyError

    waiting = []
    with ThreadPoolExecutor(1) as threads, contextlib.suppress(KeyError):
        book(link, step(), 5, meanwhile)
    waiting[0].result()
    with pytest.raises(Rejected, match="already_compensated"):
        book(link, step(attempt=2), 5)
    assert entries() == ([] if fails else [5, -5])


@only("sqlite-sqlite3")
def test_wrong_use_gets_a_clear_message(link, entries):
    async def work():
        pass

    with pytest.raises(SagaError, match="use run_async"):
        barrier.run(link.raw, step(), work)
    with pytest.raises(SagaError, match="not async"):
        link.wait(barrier.run_async(link.raw, step(), work))
    for wrong in ("app.db", None, link.raw.cursor(), sqlalchemy.create_engine("sqlite://")):
        with pytest.raises(SagaError, match="cannot be used as the connection"):
            barrier.run(wrong, step(), print)
    with pytest.raises(SagaError, match="cannot be a barrier's table"):
        Barrier("calls; DROP TABLE ledger")
    book(link, step(), 5)
    assert entries() == [5]
