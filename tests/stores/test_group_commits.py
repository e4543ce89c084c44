"""Many changes in one commit: each has its own verdict, and a failure leaves none of them."""

import contextlib
import itertools
import sqlite3
import types

import pytest

from sagafsm.errors import StoreError
from sagafsm.stores import channel, open_store
from sagafsm.stores.protocol import Change, Effects, Query, Row
from sagafsm.stores.sql.instances import LONGEST_INPUT_IN_ROW
from sagafsm.stores.sqlite.commits import MOST_IN_A_STATEMENT

SIZES = [1, 8, 9, MOST_IN_A_STATEMENT, MOST_IN_A_STATEMENT + 1]


def change(number, revision):
    """The inputs lie on both sides of the longest that stays in its row."""
    uid, input = f"{number:04}", "é" * (LONGEST_INPUT_IN_ROW + number % 2)
    row = Row(uid, uid, "saga", 1, "running", "a", revision, 0.0, 0.0, "[]", input, owner="mine")
    if number % 3 == 0 and revision > 1:
        row.status, row.owner, row.due = "compensating", None, 5.0
    return Change(row, revision == 1, f"[{number}, {revision}]")


@pytest.fixture
def store(tmp_path):
    with contextlib.closing(open_store(tmp_path / "sagas.db")) as store:
        yield store


@pytest.mark.parametrize("size", SIZES)
def test_every_size_of_group_writes_just_its_changes(store, size):
    first = [change(number, 1) for number in range(size)]
    second = [change(number, 3 if number % 7 == 5 else 2) for number in range(size)]
    stale = {each.row.uid for each in second if each.row.revision == 3}

    assert store.commit("mine", first, Effects()) == set()
    assert store.commit("mine", second, Effects()) == stale

    expected = [
        (old.row, [old.page]) if old.row.uid in stale else (new.row, [old.page, new.page])
        for old, new in zip(first, second, strict=True)
    ]
    found = store.load([each.uid for each in store.find(Query(limit=size + 10))])
    assert sorted(found, key=lambda each: each[0].uid) == expected


@pytest.mark.parametrize("size", SIZES)
def test_a_failure_at_the_last_change_leaves_none(store, size):
    with contextlib.closing(sqlite3.connect(store.name)) as db:
        db.execute(
            "CREATE TRIGGER refuse BEFORE INSERT ON sagafsm_journal "
            f"WHEN new.uid = '{size - 1:04}' BEGIN SELECT RAISE(ABORT, 'no'); END"
        )
    with pytest.raises(StoreError):
        store.commit("mine", [change(number, 1) for number in range(size)], Effects())
    assert store.find(Query()) == []


@pytest.mark.parametrize(
    ("for_the_disk", "for_each_change", "expected"),
    [(0.001, 0.00001, 100), (0.001, 0.00008, 100), (0.03, 0.00001, 200)],
    ids=["quick", "busy database", "slow disk"],
)
async def test_a_busy_runner_commits_halves_unless_the_disk_outlasts_its_work(
    for_the_disk, for_each_change, expected, monkeypatch
):
    clocks = types.SimpleNamespace(work=0.0, wall=0.0)
    clocks.thread_time, clocks.monotonic = lambda: clocks.work, lambda: clocks.wall
    monkeypatch.setattr(channel, "time", clocks)

    def commit(runner, changes, effects):
        clocks.wall += for_the_disk + for_each_change * len(changes)
        return set()

    overlapping = channel.OverlappingChannel(types.SimpleNamespace(commit=commit))
    for size in (100, 200, 200):
        clocks.work += size * 0.00005
        await overlapping.commit("mine", [change(1, 2)] * size, Effects())
    assert overlapping.group_size(200, 200) == expected


async def test_a_busy_runner_does_not_halve_commits_with_effects(monkeypatch):
    clocks = types.SimpleNamespace(thread_time=itertools.count().__next__, monotonic=lambda: 0.0)
    monkeypatch.setattr(channel, "time", clocks)
    overlapping = channel.OverlappingChannel(types.SimpleNamespace(commit=lambda *_: set()))
    sizes = []
    for effects in (Effects(verdicts=[(1, "accepted", None)]), Effects()):
        await overlapping.commit("mine", [change(1, 2)], effects)
        sizes.append(overlapping.group_size(200, 200))
    assert sizes == [200, 100]
