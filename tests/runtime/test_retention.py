"""`retain=` and `purge`, through runners and commands."""

import asyncio
import contextlib
import json
import subprocess

import pytest

from sagafsm import BlockingRunner, Client, Rejected, Runner, SagaError, StoreError
from sagafsm.stores import Store, open_store
from tests.support.helpers import ROOT, SAGAFSM, cli, environment
from tests.support.sagas import Data, Recorder, abc, raising

Abc = abc()
NO = raising(Rejected("no"))


async def test_a_runner_purges_the_completed_and_the_compensated_alone(tmp_path):
    participant = Recorder()
    async with Runner([Abc], {"p": participant}, tmp_path / "s.db", retain=0.2) as runner:
        participant.behaviours = {"c": NO, "undo_b": NO}
        for id in ("stuck", "abandoned"):
            assert (await runner.run(Abc, Data(), id)).status == "stuck"
        await runner.abandon("abandoned", "By hand.")
        for behaviours, status in [({"c": NO}, "compensated"), ({}, "completed")]:
            participant.behaviours = behaviours
            assert (await runner.run(Abc, Data(), status)).status == status
        async with asyncio.timeout(30):
            while await runner.find(status=["completed", "compensated"]):
                await asyncio.sleep(0.05)
        assert {each.status for each in await runner.find()} == {"stuck", "abandoned"}


def test_retain_is_refused_at_once_if_it_cannot_work():
    with pytest.raises(SagaError, match="retain= is 0"):
        BlockingRunner([Abc], {"p": Recorder()}, ":memory:", retain=0)
    with contextlib.closing(open_store(":memory:")) as store:
        mine = type("Mine", (), {n: getattr(store, n) for n in vars(Store) if n[0] != "_"})()
        runner = BlockingRunner([Abc], {"p": Recorder()}, mine, retain=60)
        with pytest.raises(StoreError, match="retain= needs"), runner:
            pass
        assert not store.definitions()


def test_the_commands_purge_by_id_as_a_dry_run_and_with_retain(tmp_path):
    store = tmp_path / "s.db"
    with BlockingRunner([Abc], {"p": Recorder()}, store) as runner:
        for id in "abc":
            runner.run(Abc, Data(), id)

    def purge(*options, status=0):
        return cli("purge", *options, "--store", store, cwd=tmp_path, status=status)

    assert "give --older-than, --id or both" in purge(status=2).stderr
    assert purge("--id", "a", "--id", "b", "--dry-run").stdout == "Would purge 2 instances.\n"
    assert json.loads(purge("--older-than", "0", "--dry-run", "--json").stdout) == {
        "would_purge": 3
    }
    assert purge("--id", "a", "--id", "unknown").stdout == "Purged 1 instance.\n"

    app = tmp_path / "app.py"
    app.write_text(
        "from tests.support.sagas import Recorder, abc\n"
        "Abc, participants = abc(), {'p': Recorder()}\n"
        "sagas = [Abc]\n"
    )
    command = [*SAGAFSM, "worker", app, "--store", store, "--retain", "0.1s"]
    options = {"cwd": ROOT, "env": environment(), "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options) as worker:
        try:
            assert any("Purged 2 instance" in line for line in worker.stderr)
        finally:
            worker.terminate()
    with Client(store) as client:
        assert client.find() == []
