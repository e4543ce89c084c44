"""Replies and operators' requests reach the peer that has the instance, or are refused."""

import asyncio

import pytest

from definitions import delivery, trip
from sagafsm import (
    Client,
    DefinitionError,
    MemoryBus,
    Peer,
    Refused,
    Rejected,
    Retry,
    Runner,
    StoreError,
    limits,
)
from sagafsm.choreography import events as wire
from tests.choreography.peers import (
    Relay,
    relay,
    running,
    until,
)
from tests.support.helpers import Events
from tests.support.sagas import Data, Recorder, raising


async def test_only_the_peer_that_holds_a_stuck_instance_operates_it(tmp_path):
    seen = Recorder(c=raising(Rejected("no")), undo_b=raising(OSError()))
    async with running(Relay, seen, MemoryBus(), tmp_path) as (p, q, _):
        stuck = await p.run(Relay, Data(), id="x")
        assert (stuck.status, stuck.holder, stuck.stuck.step) == ("stuck", "q", "undo_b")
        with pytest.raises(Refused, match="store of peer 'q'"):
            await p.retry("x")
        with pytest.raises(Refused, match="cancel needs a coordinator"):
            await q.cancel("x")
        assert await p.retry_many() == []
        del seen.behaviours["undo_b"]
        await q.retry("x")
        assert (await q.wait("x")).status == "compensated"
    assert seen.names[-2:] == ["undo_b", "undo_a"]


async def test_a_late_success_follows_the_instance_and_is_undone(tmp_path):
    release, events, saga = asyncio.Event(), Events(), relay(0.2, Retry(1))

    async def held_up(data, call):
        await release.wait()
        return "late"

    seen = Recorder(b=held_up)
    async with running(saga, seen, MemoryBus(), tmp_path, on_event=events) as (p, _, _):
        assert (await p.run(saga, Data())).status == "compensated"
        release.set()
        await events.until("succeeded", "undo_b", count=2)
    assert [call.result for call in seen.calls["undo_b"]] == [None, "late"]
    assert seen.names == ["a", "b", "undo_b", "undo_a", "undo_b"]


async def test_a_reply_whose_instance_no_peer_has_is_not_passed_on_for_ever(tmp_path, monkeypatch):
    class Losing(MemoryBus):
        handovers = 0

        def put(self, mailbox, body):
            self.handovers += (is_handover := wire.HANDOVER.encode() in body)
            if not (is_handover and self.handovers == 2):
                super().put(mailbox, body)

    monkeypatch.setattr(limits, "HOPS", 6)
    seen, events = Recorder(b=raising(Rejected("no"))), Events()
    async with running(Relay, seen, Losing(), tmp_path, "pq", events) as (p, q):
        await p.start(Relay, Data(), id="x")
        await p.reply((await events.until("rejected")).key)
        while not (letters := [*await p.dead_letters(), *await q.dead_letters()]):
            await asyncio.sleep(0.005)
    assert "no peer has the instance" in letters[0].reason


async def test_copies_learn_that_a_repair_after_the_end_is_no_longer_stuck(tmp_path):
    release, events, saga = asyncio.Event(), Events(), relay(0.2, Retry(1))

    async def held_up(data, call):
        await release.wait()

    seen = Recorder(b=held_up)
    async with running(saga, seen, MemoryBus(), tmp_path, on_event=events) as (p, q, _):
        await p.run(saga, Data(), id="x")
        seen.behaviours["undo_b"] = raising(OSError())
        release.set()
        await until(lambda: p.find(status="stuck"))
        del seen.behaviours["undo_b"]
        await q.retry("x")
        await until(lambda: p.find(status="compensated"))


async def test_a_request_for_an_instance_that_has_yet_to_leave_is_judged(tmp_path):
    async with running(Relay, Recorder(), MemoryBus(), tmp_path, "q"):
        pass
    with Client(tmp_path / "q.db") as client:
        client.start(Relay, Data(), id="x")
        receipt = client.signal("x", "go")
    async with running(Relay, Recorder(), MemoryBus(), tmp_path, "q") as (q,):
        assert (await q.verdict(receipt, 5)).status == "refused"
        assert [each.name for each in await q.dead_letters()] == ["go"]


async def test_what_needs_a_coordinator_or_another_store_is_refused_by_name(tmp_path):
    for saga, words in (
        (trip.TripSaga, "'book_everything' is parallel"),
        (delivery.DeliverySaga, "'driver_found' waits"),
    ):
        with pytest.raises(DefinitionError, match=words):
            Peer([saga], "web", None, MemoryBus(), ":memory:")
    with pytest.raises(DefinitionError, match="No step goes to 'pp'"):
        Peer([Relay], "pp", Recorder(), MemoryBus(), ":memory:")
    with pytest.raises(DefinitionError, match="no handler for 'undo_a'"):
        Peer([Relay], "p", {"a": print}, MemoryBus(), ":memory:")
    async with (
        running(Relay, Recorder(), MemoryBus(), tmp_path, "p"),
        Runner([Relay], dict.fromkeys("pqr", Recorder()), tmp_path / "runner.db"),
    ):
        for store, owner in (("p.db", "peer 'p'"), ("runner.db", "a runner")):
            with pytest.raises(StoreError, match=f"belongs to {owner}"):
                await Peer([Relay], "q", Recorder(), MemoryBus(), tmp_path / store).__aenter__()
