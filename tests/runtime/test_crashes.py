"""A real process is killed before and after each commit and each call."""

import asyncio
import signal
import sys

import pytest

from sagafsm import Client, Runner
from tests.support.doomed import LEASE, Ledger, Saga
from tests.support.helpers import ROOT
from tests.support.sagas import Data


async def doomed(folder, n, fatal):
    folder.mkdir(exist_ok=True)
    arguments = "-m", "tests.support.doomed", folder, str(n), str(fatal)
    process = await asyncio.create_subprocess_exec(sys.executable, *arguments, cwd=ROOT, stdout=-1)
    output, _ = await process.communicate()
    return process.returncode, output


@pytest.mark.parametrize(
    ("n", "boundaries", "effects"), [(0, 14, "a b c"), (1, 22, "a b undo_b undo_a")]
)
async def test_no_effect_is_lost_or_doubled_at_any_boundary(tmp_path, n, boundaries, effects):
    assert await doomed(tmp_path / "whole", n, -1) == (0, f"{boundaries}\n".encode())
    few = asyncio.Semaphore(3)

    async def crash_and_recover(fatal):
        folder = tmp_path / str(fatal)
        async with few:
            assert (await doomed(folder, n, fatal))[0] == -signal.SIGKILL
        ledger = Ledger(folder)
        async with Runner(
            [Saga], {"p": ledger.handlers()}, folder / "sagas.db", lease=LEASE
        ) as runner:
            if fatal == 0:  # Before the start was committed.
                assert (await runner.find(), ledger.effects()) == ([], [])
                return
            instance = await runner.wait("x")
        assert instance.status == ("compensated" if n else "completed"), fatal
        assert ledger.effects() == effects.split(), fatal

    await asyncio.gather(*map(crash_and_recover, range(boundaries)))


async def test_a_handler_that_kills_its_process_cannot_loop_for_ever(tmp_path):
    program = (
        "import os\n"
        "from sagafsm import BlockingRunner\n"
        "from tests.support.doomed import Saga, Data\n"
        "handlers = dict.fromkeys(('b', 'c', 'undo_a', 'undo_b'), lambda data: None)\n"
        "handlers['a'] = lambda data: os._exit(9)\n"
        f"store = {str(tmp_path / 's.db')!r}\n"
        "with BlockingRunner([Saga], {'p': handlers}, store, lease=0.3) as r:\n"
        "    r.run(Saga, Data(), id='x')\n"
    )
    statuses = []
    for _ in range(4):
        process = await asyncio.create_subprocess_exec(sys.executable, "-c", program, cwd=ROOT)
        statuses.append(await process.wait())
    with Client(tmp_path / "s.db", [Saga]) as client:
        instance = client.get("x")
    assert statuses == [9, 9, 9, 0]
    assert (instance.status, instance.cause.reason, instance.data) == (
        "compensated",
        "crash",
        Data(),
    )
