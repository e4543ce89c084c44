"""What a release stored opens whole, and its sagas go on."""

import contextlib
import sqlite3

import psycopg
import pytest

from sagafsm.definition.serialization import from_json
from sagafsm.testing import replay
from tests.stored.write import SAGAS, runner_for
from tests.support.helpers import ROOT
from tests.support.sagas import Recorder

STORED = ROOT / "tests" / "stored"


@pytest.mark.parametrize("dump", sorted(STORED.glob("*.sql")), ids=lambda dump: dump.stem)
async def test_a_released_sqlite_store_opens_and_runs_to_the_end(dump, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "store.db")) as db:
        db.executescript(dump.read_text(encoding="utf-8"))
        definitions = db.execute("SELECT body FROM sagafsm_definitions").fetchall()
    await check_it_runs_to_the_end(tmp_path / "store.db", definitions)


@pytest.mark.parametrize("dump", sorted(STORED.glob("postgres/*.sql")), ids=lambda dump: dump.stem)
async def test_a_released_postgres_store_opens_and_runs_to_the_end(dump, postgres_url):
    with psycopg.connect(postgres_url) as db:
        db.execute(dump.read_text(encoding="utf-8"))
        definitions = db.execute("SELECT body FROM sagafsm.definitions").fetchall()
    await check_it_runs_to_the_end(postgres_url, definitions)


async def check_it_runs_to_the_end(store, definitions):
    assert definitions
    for (text,) in definitions:
        assert from_json(text).states
    participant, charts = Recorder(), {saga.definition.name: saga.chart for saga in SAGAS}
    async with runner_for(participant, store) as runner:
        ended = {
            each.id: await runner.wait(each.id) for each in await runner.find() if not each.parent
        }
        for id, instance in ended.items():
            assert replay(charts[instance.saga], await runner.history(id)).is_terminated
    undone = {id for id, instance in ended.items() if instance.status == "compensated"}
    assert (len(ended), undone) == (8, {"stuck", "parent", "batch"})
    assert (ended["stuck"].cause.details, ended["timer"].data.driver) == ({"why": "é"}, "d-7")
    assert [(call.attempt, call.result) for call in participant.calls["undo_b"]] == [(3, "r-1")]
    assert sorted(participant.names) == sorted(
        ["a", "b", "c", "c", "undo_b", "undo_a", "undo_a", "undo_begin", "cancel_hotel"]
    )
