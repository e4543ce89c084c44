"""What a release stored opens whole, and its sagas go on."""

import contextlib
import sqlite3

import pytest

from sagafsm.definition.serialization import from_json
from sagafsm.testing import replay
from tests.stored.write import SAGAS, runner_for
from tests.support.helpers import ROOT
from tests.support.sagas import Recorder

DUMPS = sorted((ROOT / "tests" / "stored").glob("*.sql"))


@pytest.mark.parametrize("dump", DUMPS, ids=lambda dump: dump.stem)
async def test_a_released_store_opens_and_runs_to_the_end(dump, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "store.db")) as db:
        db.executescript(dump.read_text(encoding="utf-8"))
        for (text,) in db.execute("SELECT body FROM sagafsm_definitions").fetchall():
            assert from_json(text).states
    participant, charts = Recorder(), {saga.definition.name: saga.chart for saga in SAGAS}
    async with runner_for(participant, tmp_path / "store.db") as runner:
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
