"""`stats` gives what was really run, whichever way it got into the store."""

import asyncio
import contextlib
import signal
import sqlite3
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pytest

from sagafsm import (
    PENDING,
    AsyncClient,
    BadData,
    BlockingRunner,
    Client,
    Observer,
    Rejected,
    Runner,
    Saga,
    State,
    StepStats,
    StoreError,
    Unavailable,
    step,
    wait,
)
from sagafsm.client.stats.attempts import attempts_in
from sagafsm.core.records import Entry
from sagafsm.stores.sqlite import SqliteStore
from sagafsm.testing import VirtualClock
from tests.choreography import peers
from tests.core.test_batches_and_waits import Parent
from tests.stores.test_migration import as_released, migrate, new_place  # noqa: F401
from tests.support import doomed
from tests.support.helpers import ROOT
from tests.support.sagas import Data, Recorder, abc, raising
from tests.support.secrets import KEY, MARKER

Abc = abc(pivot=True, timeout=1000)
START = datetime(2031, 5, 1, tzinfo=UTC)
DAY = timedelta(days=1)


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    return (
        tmp_path / "s.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")
    )


def counts(stats):
    return {name: (each.calls, each.attempts, each.failures) for name, each in stats.steps.items()}


def shop():
    """0 completes, 1 does at a second attempt, 2 is compensated, 3 is stuck and 4 is pending."""

    async def b(data, call):
        if data["n"] == 1 and call.attempt == 1:
            raise Unavailable
        return PENDING if data["n"] == 4 else None

    async def c(data, call):
        if data["n"] in (2, 3):
            raise Rejected(f"no_{data['n']}")

    async def undo_b(data, call):
        if data["n"] == 3:
            raise OSError("down")

    return {"p": Recorder(b=b, c=c, undo_b=undo_b)}


async def start_all(runner, numbers, saga=Abc):
    for n in numbers:
        await runner.start(saga, Data(n))
    await runner.advance()


async def test_a_small_store_is_counted_exactly_while_its_runner_lives(store):
    async with Runner([Abc], shop(), store, clock=VirtualClock(START)) as runner:
        assert not (await runner.stats(Abc)).outcomes
        await start_all(runner, [0, 0, 1, 2, 2, 3, 4])
        stats = await runner.stats("abc")
        assert stats.outcomes == {"completed": 3, "compensated": 2, "stuck": 1, "running": 1}
        assert (stats.states, stats.stuck) == ({"after_a": 1, "after_b": 1}, {"after_b": 1})
        assert list(counts(stats).items()) == [
            ("a", (7, 7, {})),
            ("b", (7, 8, {"unavailable": 1})),
            ("c", (6, 6, {"no_2": 2, "no_3": 1})),
            ("undo_a", (2, 2, {})),
            ("undo_b", (3, 4, {"error": 2})),
        ]
        assert (stats.at, stats.estimated, stats.notes) == (START, False, [])

        # The same reader sees what has happened since, and an operator's word is no attempt.
        [stuck] = await runner.find(status="stuck")
        await runner.resolve(stuck.id, "undo_b")
        await runner.advance(1000)
        later = counts(await runner.stats(Abc))
        assert later == counts(stats) | {
            "b": (7, 9, {"unavailable": 1, "timeout": 1}),
            "undo_a": (3, 3, {}),
        }


async def test_percentiles_are_times_that_attempts_really_took():
    async with Runner([Abc], shop(), ":memory:", clock=VirtualClock(START)) as runner:
        await start_all(runner, [4] * 20)
        assert (await runner.stats(Abc)).steps["b"] == StepStats(20, 20, Counter(), None, None)
        for instance in await runner.find():
            await runner.advance(10)
            await runner.reply(instance.id, "b")
        b = (await runner.stats(Abc)).steps["b"]
    assert (b.p50, b.p95) == (100, 190)


class Approval(Saga[Data], name="approval"):
    new, asked, approved, done = State(initial=True), State(), State(), State(final=True)
    ask = step(new.to(asked), at="p", undo=False)
    approve = wait(asked.to(approved))
    pay = step(approved.to(done), at="p", pivot=True)


async def test_a_period_has_what_happened_in_it_and_all_that_has_not_ended(store):
    clock = VirtualClock(START)
    async with Runner([Approval], {"p": Recorder()}, store, clock=clock) as runner:
        for id in ("early", "late", "never"):
            await runner.start(Approval, Data(), id)
        await runner.signal("early", "approve")
        await runner.advance(3 * DAY)
        await runner.signal("late", "approve")
        await runner.advance(3600)
        for since in (DAY, 86400, START + DAY):
            stats = await runner.stats(Approval, since=since)
            assert (stats.outcomes, stats.states) == ({"completed": 1, "running": 1}, {"asked": 1})
            assert counts(stats) == {"pay": (1, 1, {})}
        assert stats.since == START + DAY
        assert not (await runner.stats(Approval, 60)).steps
        assert counts(await runner.stats(Approval, 9 * DAY)) == {
            "ask": (3, 3, {}),
            "pay": (2, 2, {}),
        }


async def test_a_purge_is_named_for_the_periods_that_it_touches(store):
    other = abc(name="other")
    async with Runner([Abc, other], shop(), store, clock=VirtualClock(START)) as runner:
        await runner.start(Abc, Data(), "first")
        await runner.advance(DAY)
        await runner.start(Abc, Data(), "second")
        await runner.advance(DAY)
        await start_all(runner, [2])
        assert await runner.purge(DAY, dry_run=True) == 2
        assert (await runner.stats(Abc)).notes == []
        assert [await runner.purge(ids=[id]) for id in ("second", "first")] == [1, 1]
        stats = await runner.stats(Abc)
        assert (stats.outcomes, stats.steps["a"].calls) == ({"compensated": 1}, 1)
        assert stats.notes == [
            "Purged instances are not counted. The last of them ended at 2031-05-02 00:00 UTC."
        ]
        assert (await runner.stats(Abc, 1.5 * DAY)).notes == stats.notes
        assert (await runner.stats(Abc, 3600)).notes == (await runner.stats(other)).notes == []


async def test_the_work_of_all_versions_and_runners_adds_up(tmp_path):
    class Newer(Saga[Data], name="abc", version=2):
        start, checked, done = State(initial=True), State(), State(final=True)
        verify = step(start.to(checked), at="p", undo=False)
        a = step(checked.to(done), at="p", pivot=True)

    store = tmp_path / "s.db"
    async with Runner([Abc, Newer], shop(), store) as one, Runner([Abc], shop(), store) as two:
        await asyncio.gather(one.run(Abc, Data()), two.run(Abc, Data()), one.run(Newer, Data()))
    async with AsyncClient(store) as client:
        calls = [(name, each.calls) for name, each in (await client.stats("abc")).steps.items()]
        assert calls == [("verify", 1), ("a", 3), ("b", 2), ("c", 2)]
        assert (await client.stats("abc", version=1)).steps["a"].calls == 2
        with pytest.raises(BadData, match="no version 3 of saga 'abc'; it has 1, 2"):
            await client.stats("abc", version=3)


def test_a_child_is_a_step_of_its_parent_and_its_undo_has_a_name_of_its_own():
    handlers = {"p": Recorder(finish=raising(Rejected("no")))}
    with BlockingRunner([Parent], handlers, ":memory:") as runner:
        runner.run(Parent, Data(items=(1, 2, 3)))
        assert counts(runner.stats(Parent)) == {
            "begin": (1, 1, {}),
            "fan": (3, 3, {}),
            "finish": (1, 1, {"no": 1}),
            "undo_begin": (1, 1, {}),
            "undo fan": (3, 3, {}),
        }
        assert runner.stats(Parent.definition.family()[1].name).outcomes == {"compensated": 3}


async def test_a_result_that_does_not_fit_is_a_failure():
    async def misfit(data, call):
        return {"not": "text"}

    async with Runner([Abc], {"p": Recorder(b=misfit)}, ":memory:") as runner:
        await runner.run(Abc, Data())
        assert counts(await runner.stats(Abc))["b"] == (1, 1, {"bad_result": 1})


async def test_each_result_of_a_batch_that_turns_out_not_to_fit_is_one_failure():
    @dataclass
    class Basket:
        prices: list[int] | None = None

    class Quote(Saga[Basket]):
        new, done = State(initial=True), State(final=True)
        ask = step(new.to(done), at="p", each=lambda _: ["x", "y", 3], into="prices", undo=False)

    async with Runner([Quote], {"p": {"ask": lambda item: item}}, ":memory:") as runner:
        await runner.run(Quote, Basket(), "x")
        await runner.retry("x")
        first = next(each.key for each in await runner.history("x") if each.key)
        await runner.resolve("x", first, succeeded=True, result=1)
        assert counts(await runner.stats(Quote))["ask"] == (3, 3, {"bad_result": 2})


def test_a_withdrawn_attempt_is_none_and_a_late_success_leaves_its_timeout():
    lines = [("sent", 1), ("doubt", 1), ("sent", 2), ("withdrawn", 2), ("late_success", 1)]
    history = [Entry(at, kind, "s", "a", 1, n, "timeout") for at, (kind, n) in enumerate(lines)]
    [only] = attempts_in(history)
    assert (only.failure, only.seconds, only.is_latest) == ("timeout", 1, True)


async def test_a_reason_is_counted_and_stays_encrypted(tmp_path):
    handlers = {"p": Recorder(a=raising(Rejected(MARKER)))}
    async with Runner([Abc], handlers, tmp_path / "s.db", encryption_keys=[KEY]) as runner:
        await runner.run(Abc, Data())
        assert (await runner.stats(Abc)).steps["a"].failures == {MARKER: 1}
        assert not any(MARKER.encode() in file.read_bytes() for file in tmp_path.iterdir())


async def test_nothing_is_lost_with_a_killed_runner_and_its_outage_is_no_steps_time(tmp_path):
    in_step_b = [sys.executable, "-m", "tests.support.doomed", tmp_path, "0", "6"]
    assert subprocess.run(in_step_b, cwd=ROOT, check=False).returncode == -signal.SIGKILL
    with Client(tmp_path / "sagas.db") as client:
        assert counts(client.stats("abc")) == {"a": (1, 1, {}), "b": (1, 1, {})}
    participants = {"p": doomed.Ledger(tmp_path).handlers()}
    async with Runner([doomed.Saga], participants, tmp_path / "sagas.db", lease=1) as runner:
        await runner.wait("x")
        b = (await runner.stats("abc")).steps["b"]
    assert (b.calls, b.attempts, b.failures, b.p50) == (1, 2, {"crash": 1}, b.p95)


def test_a_store_of_0_1_0_gives_the_same_before_and_after_its_migration(new_place):  # noqa: F811
    place = as_released(new_place())
    with Client(place.address) as client:
        before = client.stats("abc")
        assert place.version() == 1
        migrate(place)
        assert client.stats("abc").steps == before.steps
    assert before.outcomes == {"completed": 1, "stuck": 1, "running": 3}
    assert counts(before)["undo_b"] == (1, 2, {"error": 2})
    assert counts(before)["c"] == (4, 4, {"no": 1, "shutdown": 1})


async def test_an_observer_has_every_step_once_and_a_peer_says_that_it_has_not(tmp_path):
    handlers, bus = Recorder(c=peers.refuse_odd), peers.Unruly(seed=1)
    async with (
        Observer([peers.Relay], bus, tmp_path / "o.db"),
        peers.running(peers.Relay, handlers, bus, tmp_path) as (p, *_),
        AsyncClient(tmp_path / "o.db") as observed,
    ):
        for n in range(3):
            await p.run(peers.Relay, Data(n))

        async def has_heard_all():
            stats = await observed.stats("relay")
            return stats.outcomes == {"completed": 2, "compensated": 1} and not stats.notes

        await peers.until(has_heard_all)
        once, thrice = (1, 1, {}), (3, 3, {})
        expected = {"a": thrice, "b": thrice, "c": (3, 3, {"odd": 1})}
        assert counts(await observed.stats("relay")) == expected | {"undo_a": once, "undo_b": once}
        [note] = (await p.stats("relay")).notes
        assert note.startswith("A peer's store has only")
    peers.sql(tmp_path / "o.db", "DELETE FROM sagafsm_journal WHERE page LIKE '%rejected%'")
    with Client(tmp_path / "o.db") as client:
        assert "the observer lacks events of 1 instance" in client.stats("relay").notes[0]


def test_a_damaged_journal_is_named_and_hides_no_other(tmp_path):
    with BlockingRunner([Abc], shop(), tmp_path / "s.db") as runner:
        for id in "xyz":
            runner.run(Abc, Data(), id)
    with contextlib.closing(sqlite3.connect(tmp_path / "s.db")) as db, db:
        for id, page in (("x", "'[1'"), ("y", "CAST(x'ff' AS TEXT)")):
            uid = f"(SELECT uid FROM sagafsm_instances WHERE id = '{id}')"
            db.execute(f"UPDATE sagafsm_journal SET page = {page} WHERE uid = {uid}")
    with Client(tmp_path / "s.db") as client:
        stats = client.stats("abc")
    assert (stats.outcomes, stats.steps["a"].calls) == ({"completed": 3}, 1)
    assert stats.notes == ["Steps are missing: the journal is damaged in 2 instances."]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("abd",), "no saga 'abd'; it has 'abc'"),
        (("abc", "24h"), "since= is '24h'; give a timedelta"),
        (("abc", -1), "since= is -1"),
        (("abc", float("nan")), "since= is nan"),
        (("abc", START.replace(tzinfo=None)), "with a time zone"),
        (("a\0",), "control character"),
    ],
)
def test_a_wrong_question_is_refused(arguments, message):
    with Client(":memory:", [Abc]) as client, pytest.raises(BadData, match=message):
        client.stats(*arguments)


def test_a_store_that_takes_no_surveys_says_so():
    class Own(SqliteStore):
        survey = property()

    with (
        contextlib.closing(Own(":memory:")) as own,
        pytest.raises(StoreError, match="TakesSurveys"),
    ):
        Client(own).stats(Abc)
