"""Many callers share a transaction, and each still gets what it would have got alone."""

import asyncio
import contextlib
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

from sagafsm import BadData, Client, Runner, Saga, State, StoreError, StoreUnavailable, wait
from sagafsm.stores import open_store
from sagafsm.stores.protocol import Post, Room, Row
from sagafsm.stores.sql import together
from sagafsm.stores.sqlite import SqliteStore
from sagafsm.stores.sqlite.session import SqliteSession
from tests.support.helpers import eventually
from tests.support.sagas import Data


def gate(name="gate"):
    def body(names):
        shut, open = State(initial=True), State(final=True)
        names.update(shut=shut, open=open, go=wait(shut.to(open)))

    return types.new_class("Gate", (Saga[Data],), {"name": name}, body)


Gate = gate()
REFUSE_BAD = (
    "CREATE TRIGGER refuse BEFORE INSERT ON {t}requests WHEN new.instance = 'bad' "
    "BEGIN SELECT RAISE(ABORT, 'no'); END"
)


class Watched(SqliteStore):
    """It counts its transactions. One can seem to fail, although it has gone through."""

    transactions, loses_answer_to = 0, None

    @contextlib.contextmanager
    def plain_writing(self):
        with super().plain_writing() as session:
            self.transactions += 1
            number = self.transactions
            yield session
        if number == self.loses_answer_to:
            raise StoreUnavailable("The answer was lost.")


@pytest.fixture
def store(tmp_path):
    with contextlib.closing(Watched(tmp_path / "sagas.db")) as store:
        yield store


async def test_each_of_many_signals_gets_its_own_verdict(any_store):
    async with Runner([Gate], {}, any_store) as runner:
        await asyncio.gather(*(runner.start(Gate, Data(), id) for id in "abcd"))
        first, again, unknown, early, misfit, unawaited = await asyncio.gather(
            runner.signal("a", Gate.go, signal_id="once"),
            runner.signal("a", "go", signal_id="once"),
            runner.signal("b", "stay"),
            runner.signal("later", "go"),
            runner.signal("c", gate("other").go),
            runner.signal("d", "go", wait=0),
            return_exceptions=True,
        )
        assert (first.status, first) == ("accepted", again)
        assert await runner.signal("a", "go", signal_id="once") == first
        assert unknown.status == "refused" and "no such wait" in unknown.reason
        assert (early.status, unawaited.status, type(misfit)) == ("pending", "pending", BadData)
        with Client(any_store) as other:
            stored = [len(other.store.requests(id)) for id in ("a", "b", "later", "c", "d")]
            assert stored == [1, 1, 1, 0, 1]
            assert other.verdict(unknown) == unknown


async def test_signals_from_many_tasks_share_transactions_and_keep_their_order(store):
    async with Runner([Gate], {}, store) as runner:
        ids = [str(number) for number in range(200)]
        await asyncio.gather(*(runner.start(Gate, Data(), id) for id in ids))
        before = store.transactions
        receipts = await asyncio.gather(*(runner.signal(id, "go") for id in ids))
        assert {each.status for each in receipts} == {"accepted"}
        assert store.transactions - before < 40
        posted = [store.requests(id)[0] for id in ids]
        assert posted == sorted(posted, key=lambda each: each.number)
        assert posted == sorted(posted, key=lambda each: each.sent)


async def test_a_task_on_another_event_loop_can_signal(store):
    async with Runner([Gate], {}, store) as runner:
        await runner.start(Gate, Data(), "x")
        assert (await asyncio.to_thread(asyncio.run, runner.signal("x", "go"))).status == "accepted"
        assert (await asyncio.to_thread(asyncio.run, runner.wait("x"))).status == "completed"


async def test_a_signal_that_the_store_refuses_fails_alone(store):
    with store.writing() as session:
        session.run(REFUSE_BAD)
    async with Runner([Gate], {}, store) as runner:
        await runner.start(Gate, Data(), "good")
        signals = (runner.signal(id, "go") for id in ("good", "bad"))
        good, bad = await asyncio.gather(*signals, return_exceptions=True)
    assert (good.status, type(bad), len(store.requests("good"))) == ("accepted", StoreError, 1)


async def test_signals_whose_commit_is_in_doubt_are_not_stored_again(store, monkeypatch):
    def in_doubt(posts, post_many=store.post_many):
        post_many(posts)
        raise StoreUnavailable("The answer was lost.")

    monkeypatch.setattr(store, "post_many", in_doubt)
    async with Runner([Gate], {}, store) as runner:
        signals = (runner.signal(id, "go") for id in "ab")
        errors = await asyncio.gather(*signals, return_exceptions=True)
    assert [type(each) for each in errors] == [StoreUnavailable] * 2
    assert [len(store.requests(id)) for id in "ab"] == [1, 1]


def posted_in_one_group(store, ids):
    """What each thread got, when all had gathered behind an earlier write."""
    has_begun, may_end = threading.Event(), threading.Event()
    with ThreadPoolExecutor(len(ids) + 1) as threads:
        threads.submit(store._write, lambda _: (has_begun.set(), may_end.wait(60)), None)
        has_begun.wait(60)
        posts = [threads.submit(store.post, Post(id, "signal", "1", 0, 9e9)) for id in ids]
        eventually(lambda: len(store._together._gathering.writes) == len(ids))
        may_end.set()
        return [each.exception() or each.result() for each in posts]


def test_threads_share_a_transaction_but_no_refusal_and_repeat_no_commit(store, monkeypatch):
    monkeypatch.setattr(together, "_SECONDS_FOR_THE_GROUP_BEFORE", 60)
    with store.writing() as session:
        session.run(REFUSE_BAD)
    before = store.transactions
    assert posted_in_one_group(store, "abc") == [store.requests(id)[0] for id in "abc"]
    assert store.transactions - before == 2

    d, bad, e = posted_in_one_group(store, ["d", "bad", "e"])
    assert ([d], type(bad), [e]) == (store.requests("d"), StoreError, store.requests("e"))

    store.loses_answer_to = store.transactions + 2
    assert {type(each) for each in posted_in_one_group(store, "fg")} == {StoreUnavailable}
    assert [len(store.requests(id)) for id in "fg"] == [1, 1]


def test_a_thread_that_is_interrupted_before_the_commit_fails_no_other(store, monkeypatch):
    leaders, post = [], store._post

    def interrupted_once(session, request):
        posted = post(session, request)
        if not leaders:
            leaders.append(request.instance)
            raise KeyboardInterrupt
        return posted

    monkeypatch.setattr(together, "_SECONDS_FOR_THE_GROUP_BEFORE", 60)
    monkeypatch.setattr(store, "_post", interrupted_once)
    outcomes = dict(zip("abc", posted_in_one_group(store, "abc"), strict=True))
    [leader] = leaders
    assert (type(outcomes.pop(leader)), store.requests(leader)) == (KeyboardInterrupt, [])
    assert all(store.requests(id) == [posted] for id, posted in outcomes.items())


def test_an_instance_that_is_given_back_is_not_taken_for_the_same_request_for_ever(any_store):
    with contextlib.closing(open_store(any_store)) as store:
        store.create(Row("u", "x", "gate", 1, "running", "shut", 0, 1.0, 1.0, "[]", "{}"))
        store.post(Post("x", "signal", "1", 0, 9e9))
        taken = []
        for _ in range(4):
            taken.append(len(store.claim("r", [Room(("gate", 1), 9, store.now())])[0]))
            store.release("r", [], due=9e9)
        assert taken[0] == 1 and taken[2:] == [0, 0]


async def test_idle_sagas_cost_a_poll_nothing(store, monkeypatch):
    async with Runner([Gate, *(gate(f"idle{n}") for n in range(60))], {}, store) as runner:
        statements, asked = [], set()

        def run(session, sql, *values, plain=SqliteSession.run):
            statements.append(sql)
            return plain(session, sql, *values)

        def claim(runner, rooms, plain=store.claim):
            found = plain(runner, rooms)
            asked.update(rooms.asked)
            return found

        monkeypatch.setattr(SqliteSession, "run", run)
        monkeypatch.setattr(store, "claim", claim)
        await runner.start(Gate, Data(), "x")
        await runner.signal("x", "go")
        assert (await runner.wait("x")).status == "completed"
    assert asked == {("gate", 1)}
    assert max(map(statements.count, statements)) < 60
