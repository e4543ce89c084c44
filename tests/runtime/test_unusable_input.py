"""A request or a reply that cannot be read or stored as it is stops no runner."""

import math

import pytest

from sagafsm import (
    PENDING,
    BadData,
    Client,
    Runner,
)
from sagafsm.client.blocking import Receipt
from sagafsm.messages import Outcome, Reply
from sagafsm.stores.protocol import Post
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
