"""What a release stored opens whole, and its sagas go on."""

import contextlib
import sqlite3

import psycopg
import pytest

from sagafsm import Barrier, MemoryBus, Refused, Rejected, SagaError
from sagafsm.definition.serialization import from_json
from sagafsm.storage.keyring import MissingKey
from sagafsm.testing import replay
from tests.choreography import peers
from tests.stored import features
from tests.stored.features import CARD, DOCUMENT, KEY, LAST_TURN
from tests.stored.write import SAGAS, Relay, call_of, runner_for
from tests.support.helpers import ROOT
from tests.support.sagas import Recorder

STORED = ROOT / "tests" / "stored"


def for_each(pattern):
    return pytest.mark.parametrize("dump", sorted(STORED.glob(pattern)), ids=lambda dump: dump.stem)


def restored(dump, file):
    with contextlib.closing(sqlite3.connect(file)) as db:
        db.executescript(dump.read_text(encoding="utf-8"))
    return file


@for_each("*.sql")
async def test_a_released_sqlite_store_opens_and_runs_to_the_end(dump, tmp_path):
    store = restored(dump, tmp_path / "store.db")
    await check(dump, store, peers.sql(store, "SELECT * FROM sagafsm_definitions"))


@for_each("postgres/*.sql")
async def test_a_released_postgres_store_opens_and_runs_to_the_end(dump, postgres_url):
    with psycopg.connect(postgres_url) as db:
        db.execute(dump.read_text(encoding="utf-8"))
        definitions = db.execute("SELECT * FROM sagafsm.definitions").fetchall()
    await check(dump, postgres_url, definitions)


async def check(dump, store, definition_rows):
    definitions = {saga: from_json(text) for saga, _, text in definition_rows}
    assert definitions and all(each.states for each in definitions.values())
    if dump.stem == "0.1.0":
        await check_the_first_sagas(store)
        return
    payout, loop = definitions["payout"], definitions["loop"]
    assert payout.lock and set(payout.index) == {"account", "receipt"}
    assert loop.named["settle"].checkpoint and loop.named["again"].update
    with pytest.raises(MissingKey):
        await check_the_first_sagas(store)
    assert CARD not in dump.read_text(encoding="utf-8")
    await check_the_features(store)
    await check_the_first_sagas(store, encryption_keys=KEY)


async def run_to_the_end(runner, sagas):
    charts = {saga.definition.name: saga.chart for saga in sagas}
    roots = [each for each in await runner.find() if each.saga in charts and not each.parent]
    ended = {each.id: await runner.wait(each.id, timeout=60) for each in roots}
    for id, instance in ended.items():
        assert replay(charts[instance.saga], await runner.history(id)).is_terminated
    return ended, {id for id, instance in ended.items() if instance.status == "compensated"}


async def check_the_first_sagas(store, **options):
    participant = Recorder()
    async with runner_for(participant, store, **options) as runner:
        ended, undone = await run_to_the_end(runner, SAGAS)
    assert (len(ended), undone) == (8, {"stuck", "parent", "batch"})
    assert (ended["stuck"].cause.details, ended["timer"].data.driver) == ({"why": "é"}, "d-7")
    assert [(call.attempt, call.result) for call in participant.calls["undo_b"]] == [(3, "r-1")]
    assert sorted(participant.names) == sorted(
        ["a", "b", "c", "c", "undo_b", "undo_a", "undo_a", "undo_begin", "cancel_hotel"]
    )


async def check_the_features(store):
    unbilled = {"checkpoint": [], "long loop": []}

    async def unbill(job, call):
        unbilled[call.saga_id].append((job["turn"], job["document"]))

    async def ids(**conditions):
        return {each.id for each in await runner.find(**conditions)}

    seen = Recorder(unbill=unbill)
    async with features.runner_for(features.SAGAS, seen, store, encryption_keys=KEY) as runner:
        assert await ids(where={"account": "a-1"}) == {"holder", "waiter"}
        assert (await runner.get("waiter")).waiting_for == "holder"
        with pytest.raises(Refused, match="its pivot 'close' is under way"):
            await runner.cancel("at pivot")
        for id in ("before pivot", *unbilled):
            assert (await runner.cancel(id)).status == "accepted"
        [letter] = (await runner.show("in line")).calls
        assert letter.paused and letter.in_line_since
        assert not {"pay", "post"} & set(seen.names)

        await runner.reply(ref="payout-1", result="r-1")
        await runner.reply(ref="erasure-1")
        assert await runner.resume("mail")
        ended, undone = await run_to_the_end(runner, features.SAGAS)
        assert await ids(where={"receipt": "r-1"}) == {"holder"}
    assert (len(ended), undone) == (9, {"before pivot", *unbilled})
    assert {each.status for each in ended.values()} == {"completed", "compensated"}
    assert unbilled == {
        "checkpoint": [(LAST_TURN, ""), (LAST_TURN - 1, "")],
        "long loop": [(turn, DOCUMENT) for turn in range(LAST_TURN, -1, -1)],
    }
    assert ended["encrypted"].data == features.Secret(CARD, DOCUMENT, f"receipt for {CARD}")
    for name in ("export", "charge"):
        assert [(each.attempt, each.last_progress) for each in seen.calls[name]] == [
            (2, {"page": 3})
        ]
    once = [name for name in seen.names if name != "unbill"]
    assert sorted(once) == ["charge", "export", "pay", "post", "thaw", "unmark"]


@for_each("peer/*.sql")
async def test_a_released_peer_sends_again_what_was_never_confirmed(dump, tmp_path):
    restored(dump, tmp_path / "p.db")
    async with peers.running(Relay, seen := Recorder(), MemoryBus(), tmp_path) as (p, _, _):
        ended = await p.wait("handed over", timeout=60)
    assert (ended.status, ended.data.n, seen.names) == ("completed", 7, ["b", "c"])


@for_each("barrier/*.sql")
def test_a_released_barrier_repeats_no_work_and_gives_the_same_answers(dump, tmp_path):
    def answer(step, undo=False, **facts):
        try:
            return Barrier().run(db, call_of(step, undo, **facts), worked.append, step)
        except Rejected as rejection:
            return rejection.reason

    worked = []
    with contextlib.closing(sqlite3.connect(restored(dump, tmp_path / "bank.db"))) as db:
        assert (answer("done"), answer("rejected")) == ("paid", "no_funds")
        assert answer("pending").reference == "pi-1"
        assert answer("undo pending", undo=True).reference == "re-1"
        assert answer("undone", undo=True) is None
        assert answer("undo rejected", undo=True, step_outcome="succeeded") == "already_rejected"
        assert answer("blocked", undo=True, step_outcome="succeeded") == "step_was_blocked"
        with pytest.raises(SagaError, match="has pruned rows as recent"):
            answer("pruned")
        assert worked == []
        answer("done", undo=True)
    assert worked == ["done"]
