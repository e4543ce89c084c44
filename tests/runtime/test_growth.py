"""The work for one more turn or attempt does not grow with those before it."""

import asyncio
import contextlib
import sqlite3
from collections import Counter

import attrs
import pytest

from sagafsm import (
    PENDING,
    MemoryBus,
    Peer,
    Rejected,
    Retry,
    Runner,
    Saga,
    State,
    StoreUnavailable,
    Unavailable,
    compensation,
    move,
    step,
    subsaga,
    wait,
)
from sagafsm.core import forgetting
from sagafsm.runtime import poll_reader, resting
from sagafsm.storage import rows
from sagafsm.stores.sqlite import SqliteStore
from sagafsm.testing import VirtualClock

TURNS = 150


@attrs.frozen
class Work:
    turn: int = 0
    document: str = ""


@pytest.fixture
def pages_read(monkeypatch):
    """A runner finds no instance in its cache, as when it has too many, or shares them."""
    monkeypatch.setattr(resting.RestingInstances, "keep", lambda *_: None)
    counts, read_page = Counter(), rows.read_page
    monkeypatch.setattr(rows, "read_page", lambda page: counts.update(["all"]) or read_page(page))
    return lambda: counts.pop("all", 0)


def loop(*, rests=False):
    class Loop(Saga[Work]):
        looping, counted, ready = State(initial=True), State(), State()
        done = State(final=True)

        count = step(looping.to(counted), at="p", into="turn")
        uncount = compensation(count)
        leave = move(counted.to(ready), when=lambda work: work.turn == TURNS)
        again = move(counted.to(looping), after=0 if rests else None)
        ship = step(ready.to(done), at="q", pivot=True)

    return Loop


class Counting:
    def __init__(self, on_turn=lambda call: None):
        self.on_turn, self.keys, self.undone = on_turn, [], []

    async def count(self, work: Work, call) -> int:
        self.keys.append(call.key)
        self.on_turn(call)
        return work.turn + 1

    async def uncount(self, work: Work):
        self.undone.append(work)

    async def ship(self, work: Work):
        raise Rejected("no")

    def assert_all_undone(self, document=""):
        assert self.undone == [Work(turn, document) for turn in range(TURNS, 0, -1)]


async def test_a_turn_reads_few_pages_and_unwinding_still_undoes_every_turn(pages_read):
    reads, saga = [], loop(rests=True)
    handlers = Counting(lambda call: reads.append(pages_read()))
    async with Runner([saga], {"p": handlers, "q": handlers}, ":memory:") as runner:
        assert (await runner.run(saga, Work())).status == "compensated"
    assert 0 < max(reads) <= forgetting.FEW_PAGES + 1
    handlers.assert_all_undone()


@pytest.mark.parametrize("patient", ["go", "undo"])
async def test_an_attempt_reads_few_pages(patient, pages_read):
    reads, retry = [], Retry(1000, delay=0.0001, factor=1)

    class Patient(Saga[Work]):
        new, gone, done = State(initial=True), State(), State(final=True)
        go = step(new.to(gone), at="p", retry=retry)
        undo = compensation(go, retry=retry)
        ship = step(gone.to(done), at="p", pivot=True)

    async def succeed(work): ...

    async def succeed_late(work, call):
        reads.append(pages_read())
        if call.attempt < 100:
            raise Unavailable

    handlers = {"go": succeed, "undo": succeed, "ship": Counting().ship, patient: succeed_late}
    async with Runner([Patient], {"p": handlers}, ":memory:") as runner:
        assert (await runner.run(Patient, Work())).status == "compensated"
    assert len(reads) == 100
    assert 0 < max(reads) <= forgetting.FEW_PAGES + 1


async def test_a_loop_keeps_no_copy_of_large_data_for_each_turn(tmp_path):
    document, saga, held = "A line of text.\n" * 3000, loop(), []

    def note_memory(call):
        [instance] = runner.store_loop.active.by_uid.values()
        held.append(instance.machine.value_bytes)

    handlers = Counting(note_memory)
    async with Runner([saga], {"p": handlers, "q": handlers}, tmp_path / "s.db") as runner:
        assert (await runner.run(saga, Work(0, document))).status == "compensated"
    handlers.assert_all_undone(document)
    assert max(held) < 4 * len(document)
    with contextlib.closing(sqlite3.connect(tmp_path / "s.db")) as db:
        [(pages, page_size)] = db.execute("SELECT * FROM pragma_page_count, pragma_page_size")
    assert pages * page_size < TURNS * len(document) / 5


@pytest.mark.parametrize("is_in_memory", [True, False])
async def test_a_step_of_an_early_turn_that_lands_late_is_undone_again(is_in_memory):
    class Trying(Saga[Work]):
        trying, tried, done = State(initial=True), State(), State(final=True)
        pay = step(trying.to(done), at="p", retry=Retry(1), otherwise=tried)
        refund = compensation(pay)
        again = move(tried.to(trying))

    keys, refunded, is_far, may_end = [], [], asyncio.Event(), asyncio.Event()

    async def pay(work, call):
        keys.append(call.key)
        if len(keys) < 60:
            raise ConnectionError
        is_far.set()
        return await may_end.wait() if is_in_memory else PENDING

    async def refund(work, call):
        refunded.append(call.step_key)

    async with Runner([Trying], {"p": {"pay": pay, "refund": refund}}, ":memory:") as runner:
        await runner.start(Trying, Work(), "x")
        await is_far.wait()
        assert rows.head_of(runner.client.row("x")).abridged
        assert (await runner.reply(keys[2], result=None)).status == "accepted"
        may_end.set()
        await runner.reply(keys[-1], result=None)
        assert (await runner.wait("x")).status == "completed"
    assert refunded == [*keys[:-1], keys[2]]


async def test_a_loop_of_children_recalls_every_one():
    class Child(Saga[Work]):
        new, done = State(initial=True), State(final=True)
        count = step(new.to(done), at="p", into="turn")
        uncount = compensation(count)

    class Parent(Saga[Work]):
        looping, done = State(initial=True), State(final=True)
        ship = step(looping.to(done), at="p", when=lambda work: work.turn == 40, pivot=True)
        counted = State()
        child = subsaga(looping.to(counted), Child)
        again = move(counted.to(looping), update=lambda work: Work(work.turn + 1))

    handlers = Counting()
    async with Runner([Parent], {"p": handlers}, ":memory:") as runner:
        assert (await runner.run(Parent, Work())).status == "compensated"
    assert [work.turn for work in handlers.undone] == list(range(40, 0, -1))


async def test_a_long_loop_among_peers_is_undone_whole():
    saga, handlers, bus = loop(), Counting(), MemoryBus()
    async with (
        Peer([saga], "p", handlers, bus, ":memory:") as first,
        Peer([saga], "q", handlers, bus, ":memory:"),
    ):
        assert (await first.run(saga, Work())).status == "compensated"
    handlers.assert_all_undone()


async def test_only_the_latest_small_instances_stay_in_memory_while_they_rest(monkeypatch):
    class Waiting(Saga[Work]):
        new, done = State(initial=True), State(final=True)
        go = wait(new.to(done))

    monkeypatch.setattr(resting, "_MOST_CHEAP", 5)
    loads, machine_of = [], rows.machine_of
    monkeypatch.setattr(
        rows, "machine_of", lambda row, p: loads.append(row.id) or machine_of(row, p)
    )
    async with Runner([Waiting], {}, ":memory:", clock=VirtualClock()) as runner:
        for id in "abcdefgh":
            await runner.start(Waiting, Work(), id)
            await runner.advance()
        assert len(runner.store_loop.active.resting) == 5
        loads.clear()
        for id in "ha":
            await runner.signal(id, "go")
            assert (await runner.wait(id)).status == "completed"
    assert loads == ["a"]


async def test_a_queue_is_not_read_whole_for_each_of_its_instances(monkeypatch):
    class Locked(Saga[Work], lock=lambda work: "key"):
        new, done = State(initial=True), State(final=True)
        count = step(new.to(done), at="p", pivot=True)

    asked, settled_rows, count = [], poll_reader.settled_rows, 200
    monkeypatch.setattr(
        poll_reader,
        "settled_rows",
        lambda store, ids: asked.extend(ids) or settled_rows(store, ids),
    )
    async with Runner([Locked], {"p": Counting()}, ":memory:") as runner:
        ended = await asyncio.gather(*(runner.run(Locked, Work()) for _ in range(count)))
    assert {instance.status for instance in ended} == {"completed"}
    assert 0 < len(asked) < count * count / 3


class Paying(Saga[Work]):
    new, asked, paid, done = State(initial=True), State(), State(), State(final=True)
    ask = wait(new.to(asked))
    count = step(asked.to(paid), at="p", into="turn")
    uncount = compensation(count)
    close = wait(paid.to(done))


def lose_commits_since(row, path):
    """As PostgreSQL does when it fails over to a replica that lags."""
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("DELETE FROM sagafsm_journal WHERE revision > ?", [row.revision])
        db.execute(
            "UPDATE sagafsm_instances SET revision = ?, head = ?, state = ?, data = NULL",
            [row.revision, row.head, row.state],
        )


async def test_a_call_whose_commit_the_store_has_lost_is_sent_again_with_its_key(tmp_path):
    path, handlers = tmp_path / "s.db", Counting()
    async with Runner([Paying], {"p": handlers}, path, clock=VirtualClock()) as runner:
        await runner.start(Paying, Work(), "x")
        await runner.advance()
        earlier = runner.client.row("x")
        await runner.signal("x", "ask")
        await runner.advance()
        lose_commits_since(earlier, path)
        await runner.signal("x", "ask")
        await runner.advance()
        assert handlers.keys == [handlers.keys[0]] * 2
        await runner.cancel("x")
        assert (await runner.wait("x")).status == "compensated"
    assert handlers.undone == [Work(1)]


async def test_after_an_outage_an_instance_is_read_although_its_revision_is_the_same(
    tmp_path, monkeypatch
):
    def fail_once(*_):
        monkeypatch.undo()
        raise StoreUnavailable("It fails over.")

    path, handlers = tmp_path / "s.db", Counting()
    async with Runner([Paying], {"p": handlers}, path, clock=VirtualClock()) as runner:
        await runner.start(Paying, Work(), "x")
        await runner.signal("x", "ask")
        await runner.advance()
        with contextlib.closing(sqlite3.connect(path)) as db, db:  # Another runner got 7.
            db.execute("""UPDATE sagafsm_journal SET page = replace(page, '"1"', '"7"')""")
        monkeypatch.setattr(SqliteStore, "claim", fail_once)
        await runner.advance()
        await runner.cancel("x")
        assert (await runner.wait("x")).status == "compensated"
    assert handlers.undone == [Work(7)]
