"""Purging by id, as a dry run and for `retain=`, on the stores themselves."""

import asyncio
import contextlib
import re

import pytest

from sagafsm import BadData, SagaError, StoreError
from sagafsm.client.purging import purge
from sagafsm.runtime.retention import Retention, retained_seconds
from sagafsm.stores import Store, open_store
from sagafsm.stores.protocol import Change, DeadLetter, Effects, Query, Row
from sagafsm.stores.purges import Purge
from sagafsm.stores.sql import schema

DAY = 86400.0


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    is_file = request.param == "sqlite"
    address = tmp_path / "sagas.db" if is_file else request.getfixturevalue("postgres_url")
    with contextlib.closing(open_store(address)) as store:
        yield store


def row_of(store, uid, status="completed", age=40 * DAY, input="1"):
    at = store.now() - age
    return Row(uid, f"id-{uid}", "order", 1, status, "done", 0, at, at, "{}", input)


def add(store, uids, **how):
    changes = [Change(row_of(store, uid, **how), True, "0") for uid in uids]
    assert not store.commit("r", changes, Effects())


def uids_in(store):
    return sorted(row.uid for row in store.find(Query()))


def test_a_purge_clears_every_table_that_has_a_uid(store):
    rows = {
        "journal": "(?, 0, 'page')",
        "lock_tickets (uid, asked, kind, body)": "(?, 1, 'granted', '1')",
        "locks (uid, lock_key, place)": "(?, 'key', {n})",
        "indexed_fields": "(?, 'field', 'saga', 1, '1')",
        "call_references (uid, reference, call_key)": "(?, 'ref-{n}', 'key')",
        "progress": "(?, 'key', 1, 1, '1')",
        "lines": "(?, 'saga', 1, 'bank', 'step', 1)",
        "parts": "(?, -1, 0, 'note')",
    }
    for n, uid in enumerate(["goes", "stays"]):
        store.create(row_of(store, uid, input="1" * 5000))
        with store.writing() as session:
            for table, values in rows.items():
                session.run(f"INSERT INTO {{t}}{table} VALUES {values.format(n=n)}", uid)
    assert purge(store, ids=["id-goes"]) == 0  # It still waits in a queue.
    assert store.purge_batch(Purge(None, ids=["id-goes"], as_they_are=True)).count == 1

    with_uid = re.findall(r"TABLE \{t\}(\w+) \([^;]*?\buid \{key", ";".join(schema.CREATION))
    assert len(with_uid) > 8
    with store.reading() as session:
        for table in set(with_uid) - {"received"}:  # A peer must not take an old handover again.
            assert session.run(f"SELECT uid FROM {{t}}{table}") == [("stays",)], table


def test_a_purge_of_one_saga_leaves_the_dead_letters_of_anothers_instances(store):
    add(store, ["live"], status="stuck")
    letters = [DeadLetter(1.0, "reply", "late", "1", id) for id in ("id-live", "id-gone", None)]
    store.commit("r", [], Effects(dead_letters=letters))
    purge(store, DAY, saga="other", dead_letters=True)
    assert [each.instance for each in store.dead_letters(9)] == ["id-live"]
    purge(store, DAY, dead_letters=True)
    assert not store.dead_letters(9)


def test_a_dry_run_counts_what_a_purge_deletes_in_any_number_of_batches(store):
    roots = [f"u{number:04}" for number in range(400)]
    add(store, [uid for root in roots for uid in (root, f"{root}-1", f"{root}-2")])
    add(store, ["u0007-3"], status="stuck")
    ids = [f"id-{root}" for root in roots[:150]] * 2
    for how, count in [({"ids": ids}, 447), ({"older_than": DAY}, 750)]:
        before = uids_in(store)
        assert (purge(store, dry_run=True, **how), uids_in(store)) == (count, before)
        assert (purge(store, **how), len(uids_in(store))) == (count, len(before) - count)
    assert uids_in(store) == ["u0007", "u0007-1", "u0007-2", "u0007-3"]


def test_a_purge_by_id_takes_only_the_dead_letters_of_what_is_gone(store):
    add(store, ["a", "a-1", "other"])
    add(store, ["live"], status="running")
    about = ["id-a", "id-a-1", "id-other", "id-live", "id-purged-earlier", None]
    letters = [DeadLetter(1.0, "signal", "why", "1", id) for id in about]
    store.commit("r", [], Effects(dead_letters=letters))
    ids = ["id-a", "id-live", "id-purged-earlier"]
    assert purge(store, ids=ids, dead_letters=True, dry_run=True) == 2
    assert len(store.dead_letters(10)) == 6
    assert purge(store, ids=ids, dead_letters=True) == 2
    assert {each.instance for each in store.dead_letters(10)} == {"id-other", "id-live", None}


def test_a_slip_deletes_nothing(store):
    add(store, ["a", "b"])
    for how in [
        {},
        {"saga": "order"},
        {"older_than": -1},
        {"older_than": "30d"},
        {"ids": ["id-a", 7]},
    ]:
        with pytest.raises(BadData):
            purge(store, **how)
    assert (purge(store, 0, ids=[]), uids_in(store)) == (0, ["a", "b"])
    assert (purge(store, ids="id-a"), uids_in(store)) == (1, ["b"])
    for retain in (0, -1, "30d", float("nan")):
        with pytest.raises(SagaError, match="retain= is"):
            retained_seconds(retain)


def test_a_store_without_the_ability_purges_by_age_and_refuses_the_rest(store):
    add(store, ["a"])
    plain = type("Mine", (), {n: getattr(store, n) for n in [*vars(Store)] if n[0] != "_"})()
    with pytest.raises(StoreError, match=r"purge\(ids=\) needs .* purge_batch"):
        purge(plain, ids=["id-a"])
    with pytest.raises(StoreError, match=r"purge\(dry_run=\) needs"):
        purge(plain, DAY, dry_run=True)
    with pytest.raises(StoreError, match="retain= needs"):
        Retention(plain, DAY)
    assert purge(plain, DAY) == 1


async def test_a_sweep_spares_the_abandoned_and_does_not_read_all_the_young(store, monkeypatch):
    add(store, [f"a{number:03}" for number in range(300)], status="abandoned")
    add(store, ["b", "b-1", "c"], status="compensated")
    add(store, ["c-1"], status="abandoned")
    add(store, [f"y{number:04}" for number in range(2000)], age=DAY)
    batches, purge_batch = [], store.purge_batch
    monkeypatch.setattr(store, "purge_batch", lambda *a: batches.append(a) or purge_batch(*a))
    assert await Retention(store, 30 * DAY).sweep() == 2
    assert [uid for uid in uids_in(store) if uid[0] in "bc"] == ["c", "c-1"]
    assert len(batches) == 3


async def test_retention_goes_on_after_a_failure(store, monkeypatch, caplog):
    add(store, ["a"])
    loop, purged, purge_batch = asyncio.get_running_loop(), asyncio.Event(), store.purge_batch
    failures = [StoreError("The disk is full.")]

    def failing_once(*arguments):
        if failures:
            raise failures.pop()
        loop.call_soon_threadsafe(purged.set)
        return purge_batch(*arguments)

    monkeypatch.setattr(store, "purge_batch", failing_once)
    async with Retention(store, 0.1).running():
        await purged.wait()
    assert uids_in(store) == []
    assert "tried again: The disk is full." in caplog.text
