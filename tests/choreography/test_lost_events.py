"""What one peer sends to another is sent again if it is lost, and only then."""

import asyncio
import json
from collections import Counter

import pytest

from sagafsm import MemoryBus, Peer
from sagafsm.choreography import events as wire
from sagafsm.choreography import follow_ups
from tests.choreography.peers import (
    Gated,
    Relay,
    Tapped,
    Unruly,
    all_confirmed,
    is_held_by,
    later,
    refuse_odd,
    running,
    soon,
    sql,
    type_of,
    until,
)
from tests.support.helpers import Events
from tests.support.sagas import Data, Recorder

pytestmark = pytest.mark.usefixtures("hurried")


def losing_the_first(wanted):
    """A bus that loses the first copy of each message for which `wanted(peer, body)` is true."""

    def loses(peer, body):
        return wanted(peer, body) and (peer, body) not in lost and not lost.add((peer, body))

    lost = set()
    return Gated(loses)


class Lossy(Unruly):
    def put(self, mailbox, body):
        if self.dice.random() > 0.3:
            super().put(mailbox, body)


@pytest.mark.parametrize("seed", range(2))
async def test_with_any_messages_lost_every_copy_ends_and_no_step_runs_twice(tmp_path, seed):
    seen = Recorder(c=refuse_odd)
    async with running(Relay, seen, Lossy(seed), tmp_path) as peers, asyncio.timeout(30):
        runs = await asyncio.gather(*(peers[n % 3].run(Relay, Data(n), f"{n}") for n in range(20)))
        assert [run.status for run in runs] == ["completed", "compensated"] * 10
        await all_confirmed(tmp_path)
        for peer in peers:
            statuses = Counter(each.status for each in await peer.find())
            assert statuses == {"completed": 10, "compensated": 10}
    assert Counter(seen.names) == {"a": 20, "b": 20, "c": 20, "undo_b": 10, "undo_a": 10}


async def test_a_handover_that_is_lost_while_its_sender_is_down_is_sent_again(tmp_path, caplog):
    seen, bus = Recorder(), Tapped()
    async with running(Relay, seen, bus, tmp_path, "p") as (p,):
        await p.start(Relay, Data(), id="x")
        await soon(lambda: bus.seen)
    async with running(Relay, seen, MemoryBus(), tmp_path) as (p, _, _):
        assert (await p.wait("x", timeout=10)).status == "completed"
    assert seen.names == ["a", "b", "c"]
    assert "Peer 'q' lacks events of saga 'relay'" in caplog.text


async def test_a_handover_of_which_one_part_is_lost_arrives(tmp_path, monkeypatch):
    monkeypatch.setattr(wire, "_PART_CHARACTERS", 500)
    seen, bus = Recorder(), losing_the_first(lambda _, body: b'"number":1,' in body)
    async with running(Relay, seen, bus, tmp_path) as (p, _, _), asyncio.timeout(10):
        assert (await p.run(Relay, Data(receipt="é" * 999))).status == "completed"
        await all_confirmed(tmp_path)
    assert seen.names == ["a", "b", "c"] and len(bus.held) == 2
    assert not sql(tmp_path / "q.db", "SELECT 1 FROM sagafsm_parts WHERE revision > 0")


async def test_a_reply_that_is_lost_on_its_way_to_the_holder_arrives_once(tmp_path):
    bus, events = losing_the_first(lambda _, body: type_of(body) == wire.ANSWER), Events()
    async with running(Relay, Recorder(b=later), bus, tmp_path, on_event=events) as (p, q, _):
        await p.start(Relay, Data(), id="x")
        await p.reply((await events.until("pending")).key, result="paid")
        assert (await q.wait("x", timeout=10)).data.receipt == "paid"
        assert len(bus.held) == 1
        await all_confirmed(tmp_path)
        # If the lost one turns up after a purge, it must not wait for another instance.
        assert await q.purge(0) == 1
        bus.open()
        await p.start(Relay, Data(), id="y")
        await until(lambda: q.find(id_prefix="y"))
        assert not sql(tmp_path / "q.db", "SELECT 1 FROM sagafsm_requests")


async def test_a_start_that_is_turned_away_hears_so_although_the_notice_is_lost(tmp_path):
    bus = losing_the_first(lambda _, body: b".notice." in body)
    async with running(Relay, Recorder(a=later), bus, tmp_path) as (p, _, r), asyncio.timeout(10):
        await p.start(Relay, Data(1), id="x")
        assert (await r.run(Relay, Data(2), id="x")).cause.reason == "id_in_use"
    assert bus.held


async def test_a_peer_that_is_down_gets_no_repeats_and_few_questions(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(follow_ups, "_RECEIPTS_IN_A_QUESTION", 7)
    seen, bus = Recorder(), Tapped()

    def asked_about():
        sent = [json.loads(body) for mailbox, body in bus.seen if mailbox.name[1] == "q"]
        return [len(each["data"]["receipts"]) for each in sent if each["type"] == wire.QUESTION]

    async with running(Relay, seen, bus, tmp_path, "pr") as (p, _):
        for n in range(50):
            await p.start(Relay, Data(n), id=str(n))
        await soon(lambda: "Peer 'q' has not confirmed" in caplog.text)
        await soon(lambda: asked_about().count(0) >= 5)
        assert sum(asked_about()) <= 50
        async with running(Relay, seen, bus, tmp_path, "q"):
            await asyncio.gather(*(p.wait(str(n), timeout=10) for n in range(50)))
            await all_confirmed(tmp_path)
    kinds = Counter(type_of(body) for _, body in bus.seen)
    assert kinds[wire.HANDOVER] == 3 * 50  # The bus sees a message again when its reader starts.
    assert not any(b".notice." in body for _, body in bus.seen)
    assert "Peer 'q' answers again" in caplog.text and "lacks" not in caplog.text


async def test_either_process_of_a_peer_may_get_the_answer(postgres_url):
    seen, bus = Recorder(), losing_the_first(lambda _, body: type_of(body) == wire.HANDOVER)
    p, other, q, r = (
        Peer([Relay], name, seen, bus, f"{postgres_url}?schema={name}") for name in "ppqr"
    )
    async with p, other, q, r, asyncio.timeout(20):
        assert (await p.run(Relay, Data(), id="x")).status == "completed"
        assert await is_held_by(q, "r")
    assert seen.names == ["a", "b", "c"]


def test_a_question_is_also_progress_of_no_instance_for_peers_of_0_1_0():
    body = wire.asking(wire.Question("relay", "p", 1.0, True, {7: wire.Receipt("k")}))
    assert wire.read(body).receipts == {7: wire.Receipt("k")}
    assert type_of(body).startswith(wire.PROGRESS)
    assert wire.read(body.replace(b"saga.question", b"saga.started")).uid == "0" * 32
