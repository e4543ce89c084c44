"""A caller who waits for an instance is never left waiting for one that is gone."""

import asyncio

import pytest

from sagafsm import (
    PENDING,
    Runner,
    UnknownInstance,
)
from sagafsm.stores.sqlite import SqliteStore
from tests.support.helpers import Events
from tests.support.sagas import Data, Recorder, abc

Abc = abc()


async def later(data, call):
    return PENDING


async def test_a_waiter_learns_that_its_instance_ended_elsewhere_and_was_purged(tmp_path):
    class Hasty(SqliteStore):
        """As if a purge always came before the next look."""

        def rows(self, ids, statuses=()):
            found = super().rows(ids, statuses)
            if any(row.status == "completed" for row in found):
                self.purge(self.now(), None)
                return super().rows(ids, statuses)
            return found

    path, events = tmp_path / "sagas.db", Events()
    async with (
        Runner([Abc], {"p": Recorder(b=later)}, path, events) as worker,
        Runner([abc(name="other")], {"p": Recorder()}, store := Hasty(path), lease=1) as watcher,
    ):
        await worker.start(Abc, Data(), id="x")
        waiting = asyncio.ensure_future(watcher.wait("x", timeout=5))
        await events.until("pending")
        await watcher.get("x")
        await worker.reply("x", "b")
        with pytest.raises(UnknownInstance, match="purged"):
            await waiting
    store.close()
