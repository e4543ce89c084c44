"""Faults that the runner once had."""

import asyncio
import math
import os
import signal

import pytest

from sagafsm import (
    PENDING,
    BadData,
    BlockingRunner,
    Client,
    Runner,
    SagaError,
    UnknownInstance,
)
from sagafsm.client.blocking import Receipt
from sagafsm.messages import Outcome, Reply
from sagafsm.stores.protocol import Post
from sagafsm.stores.sqlite import SqliteStore
from tests.support.helpers import Events
from tests.support.sagas import Data, Recorder, abc

Abc = abc()


async def later(data, call):
    return PENDING


def test_a_client_stores_no_request_that_a_runner_could_not_read():
    with Client(":memory:") as client:
        client.start(Abc, Data(), id="x")
        for ttl in (math.inf, math.nan, -1):
            with pytest.raises(BadData, match="ttl="):
                client.signal("x", "go", ttl=ttl)
        for succeeded in (1, "no", None):
            with pytest.raises(BadData, match="succeeded="):
                client.resolve("x", "a", succeeded)
        assert client.store.requests("x") == []


async def test_an_unreadable_request_is_refused_and_stops_nothing():
    events, body = Events(), '{"kind":"from-a-later-release"}'
    async with Runner([Abc], {"p": Recorder(b=later)}, ":memory:", events) as runner:
        await runner.start(Abc, Data(), id="x")
        await events.until("pending")
        posted = runner.client.store.post(Post("x", "unknown", body, 0, 0))
        verdict = await runner.verdict(Receipt("x", posted.number, "pending"), 5)
        assert verdict.status == "refused"
        assert [(each.instance, each.body) for each in await runner.dead_letters()] == [("x", body)]
        await runner.reply("x", "b")
        assert (await runner.wait("x")).status == "completed"


async def test_a_delivered_failure_whose_details_cannot_be_stored_still_counts():
    class Queueing:
        async def open(self, inbox):
            self.inbox = inbox

        async def send(self, command):
            outcome = Outcome("rejected", reason="no\0", details=object())
            await self.inbox.deliver(Reply(command.key, command.attempt, outcome))

        async def close(self):
            pass

    async with Runner([Abc], {"p": Queueing()}, ":memory:") as runner:
        ended = await runner.run(Abc, Data())
    assert (ended.status, ended.cause.reason) == ("compensated", "no\\x00")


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


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_blocking_runner_says_so_after_a_fork_and_does_not_hang(tmp_path):
    with BlockingRunner([Abc], {"p": Recorder()}, tmp_path / "sagas.db") as runner:
        if (child := os.fork()) == 0:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(5)
            try:
                runner.run(Abc, Data())
            except SagaError as error:
                runner.close()
                os._exit(0 if "fork" in str(error) else 1)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
        assert runner.run(Abc, Data()).status == "completed"
