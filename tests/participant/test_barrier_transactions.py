"""The barrier gives a result only for work that is committed, or that the caller will commit."""

import asyncio
import concurrent.futures
import contextlib
import sqlite3

import psycopg
import pytest
import sqlalchemy
from django.db import connections, transaction
from sqlalchemy import orm

from sagafsm import Barrier, Rejected, Unavailable
from sagafsm.connections import is_async
from sagafsm.errors import SagaError
from tests.participant import barrier_calls
from tests.participant.barrier_calls import barrier, book, entry, raising, step, undo, use
from tests.support import links
from tests.support.links import ALWAYS_IN_A_TRANSACTION, IN_EVERY_MODE, WITH_BLOCKS, only

database, link, entries = links.database, barrier_calls.link, barrier_calls.entries
joining = Barrier(join=True)


class Abort(Exception):
    """Makes the caller's block roll back."""


def losing_its_writes(link, key, rollback, then=lambda: None):
    """Work that writes, is rolled back, writes again, and swallows every error on the way."""

    async def work():
        await link.perform(entry(key, 1))
        for action in (rollback, entry(key, 2)):
            with contextlib.suppress(Exception):
                await link.perform(action)
        return then()

    return work


def rollbacks(link):
    ways = link.rollbacks()
    if link.kind == "sqlite3" and link.mode == "autocommit":  # There it does nothing.
        del ways["rollback()"]
    return ways


@only(*IN_EVERY_MODE, *ALWAYS_IN_A_TRANSACTION)
def test_a_transaction_that_nothing_will_commit_is_refused(link, database):
    link.open_by_accident()
    for request in (
        lambda: book(link, step(), 5, pytest.fail),
        lambda: book(link, undo(), -5, pytest.fail),
        lambda: use(link, "create_table", barrier=Barrier("other")),
        lambda: use(link, "prune", 0),
    ):
        with pytest.raises(SagaError, match=r"nothing is sure to commit it.*Barrier\(join=True\)"):
            request()
    link.end(commit=True)
    assert database.query("SELECT key FROM sagafsm_barrier") == []


@only(*(each for each in IN_EVERY_MODE if "django" not in each), *ALWAYS_IN_A_TRANSACTION)
def test_with_join_the_commit_is_the_callers(link, entries):
    for commit in (False, True):
        link.open_by_accident()
        book(link, step(), 5, barrier=joining)
        with pytest.raises(Rejected) as caught:
            book(link, step("no"), 5, raising(Rejected(final=True)), joining)
        assert (entries(), caught.value.final) == ([], False)
        link.end(commit=commit)
        assert (entries(), entries("no")) == ([5] * commit, [])


@only(*WITH_BLOCKS)
def test_it_joins_the_callers_block(link, entries):
    for commit in (False, True):
        with contextlib.suppress(Abort), link.block():
            book(link, step(), 5)
            link.wait(link.execute(entry("own", 1)))
            with pytest.raises(Rejected) as caught:
                book(link, step("no"), 5, raising(Rejected()))
            with pytest.raises(KeyError):
                book(link, step("no", 2), 5, raising(KeyError()))
            assert (entries(), caught.value.final) == ([], False)
            if not commit:
                raise Abort
        assert (entries(), entries("own"), entries("no")) == ([5] * commit, [1] * commit, [])


@only(*(each for each in WITH_BLOCKS if "django" not in each), *ALWAYS_IN_A_TRANSACTION[-2:])
def test_only_the_outermost_level_counts(link, entries):
    inner = getattr(link.raw, "begin_nested", None)
    if link.mode != "manual":
        with link.block(), link.block(inner):
            book(link, step("nested"), 5)
        assert entries("nested") == [5]
    link.open_by_accident()
    with link.block(inner), pytest.raises(SagaError, match="nothing is sure to commit it"):
        book(link, step(), 5, pytest.fail)
    link.end(commit=False)


@only("postgres-psycopg")
def test_a_psycopg_block_is_judged_by_itself(link, entries):
    with link.raw.transaction("named") as earlier:
        assert vars(earlier)  # This gives its attributes a dict of their own.
        book(link, step(), 5)
    assert entries() == [5]
    link.open_by_accident()
    with link.block(), pytest.raises(SagaError, match="nothing is sure to commit it"):
        book(link, undo(), -5, pytest.fail)


@only("sqlite-session", "postgres-connection", "postgres-async_session")
def test_begin_without_a_block_is_not_a_promise_to_commit(link):
    link.wait(link.raw.begin())
    with pytest.raises(SagaError, match="nothing is sure to commit it"):
        book(link, step(), 5, pytest.fail)


@only("sqlite-session-bound", "postgres-session-bound", "postgres-async_session-bound")
def test_a_session_goes_by_the_connection_that_it_is_bound_to(link, entries):
    link.wait(link.bound_to.execute(sqlalchemy.text("SELECT 1")))
    for around in (contextlib.nullcontext, link.block):
        with around(), pytest.raises(SagaError, match="nothing is sure to commit it"):
            book(link, step(), 5, pytest.fail)
    link.end(commit=False)
    for commit in (False, True):
        with contextlib.suppress(Abort), link.block(link.bound_to.begin):
            book(link, step(), 5)
            with pytest.raises(KeyError):
                book(link, step("no"), 5, raising(KeyError()))
            link.open_by_accident()
            book(link, step("after_a_query"), 5)
            link.wait(link.raw.close())
            assert entries() == []
            if not commit:
                raise Abort
        assert entries() == entries("after_a_query") == [5] * commit


@only("sqlite-django", "postgres-django", "postgres-psycopg", "postgres-async_psycopg")
def test_a_block_that_can_only_roll_back_is_refused(link):
    with link.block():
        if link.kind == "django":
            transaction.set_rollback(True, link.raw.alias)
        else:
            with contextlib.suppress(psycopg.Error):
                link.wait(link.execute("SELECT 1 / 0"))
        with pytest.raises(SagaError, match="set to roll back"):
            book(link, step(), 5, pytest.fail, joining)
    if link.kind != "django":
        doomed = link.block(lambda: link.raw.transaction(force_rollback=True))
        with doomed, pytest.raises(SagaError, match="set to roll back"):
            book(link, step(), 5, pytest.fail)


@only(*IN_EVERY_MODE)
def test_work_that_is_rolled_back_beneath_the_barrier_is_an_error(link, entries):
    for number, (way, rollback) in enumerate(link.rollbacks().items()):
        key = f"k{number}"
        for call, amount, before in ((step(key), 5, []), (undo(key), -5, [5])):
            with pytest.raises(SagaError, match="rolled back or committed beneath the work"):
                link.behind(barrier, call, losing_its_writes(link, key, rollback))
            link.end(commit=True)
            if link.mode == "begin_event" and "ROLLBACK" in way:
                # This driver commits each later write, so the call may never run again.
                with pytest.raises(SagaError, match="committed by itself"):
                    book(link, call, amount)
                assert entries(key) == [2], way
                break
            assert entries(key) == before, way
            book(link, call, amount)
            assert entries(key) == [*before, amount], way


@only(*WITH_BLOCKS, *ALWAYS_IN_A_TRANSACTION)
def test_in_a_joined_transaction_a_rollback_doubles_nothing(link, entries):
    """The caller swallows the error and commits. Then the call is repeated."""
    around = contextlib.nullcontext if link.mode == "manual" else link.block
    for number, (way, rollback) in enumerate(rollbacks(link).items()):
        key, error = f"k{number}", None
        with contextlib.suppress(Exception), around():  # The block's commit may fail too.
            try:
                link.behind(joining, step(key), losing_its_writes(link, key, rollback))
            except SagaError as raised:
                error = raised
        assert error, way
        link.end(commit=True)
        if link.kind == "django":
            link.raw.needs_rollback = False  # Only a rollback clears it, and we have committed.
        leaked = entries(key)
        with pytest.raises(SagaError) if leaked else contextlib.nullcontext():
            book(link, step(key, 2), 5, barrier=joining)
        link.end(commit=True)
        assert entries(key) in ([2], [5]), way


@only(*IN_EVERY_MODE)
@pytest.mark.parametrize("claim", [Rejected, Unavailable])
def test_no_effect_cannot_be_claimed_once_the_transaction_has_ended(link, claim):
    with pytest.raises(SagaError, match="beneath the work"):
        link.behind(barrier, step(), losing_its_writes(link, "k", "ROLLBACK", raising(claim())))


@only("postgres-psycopg", "postgres-async_session", "postgres-django", "postgres-connection")
def test_work_may_turn_an_error_of_the_database_into_a_rejection(link, entries):
    conflict = link.rollbacks()["an error that is caught"]
    with pytest.raises(Rejected) as caught:
        link.behind(barrier, step(), losing_its_writes(link, "k", conflict, raising(Rejected())))
    assert (caught.value.final, entries()) == (True, [])


@only("postgres-psycopg", "postgres-async_psycopg-autocommit")
def test_psycopgs_rollback_exception_is_not_swallowed(link, entries):
    for around in (contextlib.nullcontext, link.block):
        with around(), pytest.raises(SagaError, match="beneath the work"):
            book(link, step(), 5, raising(psycopg.Rollback()))
    assert (entries(), link.raw.autocommit) == ([], link.mode == "autocommit")


@only("sqlite-session", "postgres-session")
def test_a_flush_that_fails_is_an_error_whether_or_not_the_work_catches_it(link, entries):
    class Taken:
        pass

    def add(*, catching):
        link.execute(entry("k", 5))
        link.raw.add(taken := Taken())
        taken.id = 1
        if catching:
            with contextlib.suppress(sqlalchemy.exc.IntegrityError):
                link.raw.flush()

    table = sqlalchemy.Table("taken", sqlalchemy.MetaData(), autoload_with=link.raw.get_bind())
    orm.registry().map_imperatively(Taken, table)
    for catching, error in ((True, SagaError), (False, sqlalchemy.exc.IntegrityError)):
        with pytest.raises(error):
            barrier.run(link.raw, step(), add, catching=catching)
    book(link, step(), 7)
    assert entries() == [7]


@only("sqlite-sqlite3-no_isolation", "sqlite-django", "postgres-django", "postgres-psycopg")
def test_a_connection_that_the_work_closes_is_an_error(link, database, entries):
    with pytest.raises(SagaError, match="beneath the work"):
        link.behind(barrier, step(), losing_its_writes(link, "k", link.raw.close))
    with database.link() as fresh:
        book(fresh, step(), 5)
    assert entries() == [5]


@only("sqlite-django", "postgres-django")
def test_writes_after_a_reconnect_are_not_repeated(link, entries):
    def reconnect():
        link.raw.close()
        link.raw.connect()

    with pytest.raises((SagaError, transaction.TransactionManagementError)):
        link.behind(barrier, step(), losing_its_writes(link, "k", reconnect))
    with pytest.raises(SagaError, match="committed by itself"):
        book(link, step(attempt=2), 5)
    assert entries() == [2]


@only("sqlite-django")
def test_a_django_connection_that_atomic_would_not_protect_is_refused(link):
    stray = connections.create_connection(link.raw.alias)
    with pytest.raises(SagaError, match="not the connection that Django uses"):
        barrier.run(stray, step(), pytest.fail)


@only(*(each for each in IN_EVERY_MODE if "sqlite3" in each))
def test_the_connection_keeps_its_mode(link):
    def mode():
        raw = link.raw
        return raw.isolation_level, getattr(raw, "autocommit", None), raw.in_transaction

    before = mode()
    book(link, step(), 5)
    with pytest.raises(KeyError):
        book(link, undo(), -5, raising(KeyError()))
    assert mode() == before


@only("sqlite-sqlite3", "sqlite-async_session")
def test_unfinished_work_is_not_done(link, entries):
    async def stream():
        yield

    unfinished = [
        lambda: asyncio.sleep(0),
        lambda: (each for each in "ab"),
        lambda: map(print, "ab"),
        stream,
        concurrent.futures.Future,
        lambda: [concurrent.futures.Future()],
        Rejected,
    ]
    for call, amount in ((step(), 5), (undo(), -5)):
        for then in unfinished:
            with pytest.raises(SagaError, match="has not finished"):
                book(link, call, amount, then)
        book(link, call, amount)
    assert entries() == [5, -5]


def test_a_connection_is_known_by_its_class_and_not_by_its_name():
    class AsyncJobsEngine(sqlite3.Connection):
        pass

    with contextlib.closing(sqlite3.connect(":memory:", factory=AsyncJobsEngine)) as db:
        barrier.create_table(db)
        assert (is_async(db), barrier.run(db, step(), lambda: 7)) == (False, 7)
