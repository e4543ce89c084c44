"""An instance passes from peer to peer, however the bus delivers its events."""

import asyncio
import json

import attrs
import pytest

from sagafsm import (
    AsyncClient,
    MemoryBus,
    Observer,
    Saga,
    State,
    compensation,
    move,
    step,
)
from sagafsm.choreography import events as wire
from sagafsm.storage import rows
from sagafsm.testing import replay
from tests.choreography.peers import (
    Relay,
    Tapped,
    Unruly,
    later,
    refuse_odd,
    running,
    settled_at,
)
from tests.support.helpers import Events
from tests.support.sagas import Data, Recorder


@pytest.mark.parametrize("seed", range(3))
async def test_duplicated_late_and_reordered_events_run_no_step_twice(tmp_path, seed):
    seen, bus = Recorder(c=refuse_odd), Unruly(seed)
    async with (
        Observer([Relay], bus, tmp_path / "all.db"),
        running(Relay, seen, bus, tmp_path) as peers,
        AsyncClient(tmp_path / "all.db") as observed,
    ):
        starts = (peers[n % 3].run(Relay, Data(n), id=f"{n:02}") for n in range(30))
        runs = await asyncio.gather(*starts)
        assert [run.status for run in runs] == ["completed", "compensated"] * 15
        assert (await settled_at(observed, "01")).cause.reason == "odd"
        whole = [(each.kind, each.name, each.at) for each in await peers[0].history("01")]
        while len(history := await observed.history("01")) < len(whole):
            await asyncio.sleep(0.005)
    assert [(each.kind, each.name, each.at) for each in history] == whole
    assert replay(Relay.chart, history).is_terminated
    counts = {name: len(calls) for name, calls in seen.calls.items()}
    assert counts == {"a": 30, "b": 30, "c": 30, "undo_b": 15, "undo_a": 15}


async def test_an_event_waits_for_a_peer_that_has_never_started(tmp_path):
    seen, bus, events = Recorder(), MemoryBus(), Events()
    async with running(Relay, seen, bus, tmp_path, "p", events) as (p,):
        await p.start(Relay, Data(), id="x")
        await events.until("succeeded", "a")
        assert (await p.get("x")).holder == "q"
    async with running(Relay, seen, bus, tmp_path, "q", events):
        await events.until("succeeded", "b")
    async with running(Relay, seen, bus, tmp_path, "rp") as (_, p):
        assert (await p.wait("x")).status == "completed"
    assert seen.names == ["a", "b", "c"]


async def test_old_events_change_nothing_even_after_a_purge(tmp_path):
    seen, bus = Recorder(), Tapped()
    async with running(Relay, seen, bus, tmp_path) as peers:
        await peers[1].run(Relay, Data(), id="x")
        for peer in peers:
            await peer.wait("x")
            assert await peer.purge(0) == 1
        bus.again()
        await peers[1].run(Relay, Data(), id="y")
        assert [[each.id for each in await peer.find()] for peer in peers] == [["y"]] * 3
    assert seen.names == ["a", "b", "c"] * 2


async def test_pending_timers_each_and_the_deadline(tmp_path):
    class Mixed(Saga[Data], deadline=2):
        start, asked, rested, looped = State(initial=True), State(), State(), State()
        done = State(final=True)
        ask = step(start.to(asked), at="p")
        rest = move(asked.to(rested), after=0.01)
        fan = step(rested.to(looped), at="q", each=lambda data: data.items, into="results")
        never = move(looped.to(done), after=3600)
        undo_ask, undo_fan = compensation(ask), compensation(fan, at="r")

    async def double(item, call):
        return 2 * item

    seen, events = Recorder(ask=later, fan=double), Events()
    async with running(Mixed, seen, MemoryBus(), tmp_path, on_event=events) as (p, _, _):
        await p.start(Mixed, Data(items=(1, 2)), id="x")
        await p.reply((await events.until("pending")).key)
        ended = await p.wait("x")
    assert (ended.status, ended.cause.reason, ended.data.results) == (
        "compensated",
        "deadline",
        (2, 4),
    )
    assert seen.names == ["ask", "fan", "fan", "undo_fan", "undo_fan", "undo_ask"]


async def test_a_loop_between_peers_sends_only_what_is_new_and_large_batons_go_in_parts(
    tmp_path, monkeypatch
):
    class Rally(Saga[Data]):
        here, there, done = State(initial=True), State(), State(final=True)
        ping = step(here.to(there), at="p", when=lambda data: data.n < 60, undo=False)
        pong = step(there.to(here), at="q", into="n", undo=False)
        finish = move(here.to(done))

    async def count(data, call):
        return data["n"] + 1

    bus = Tapped()
    async with running(Rally, Recorder(pong=count), bus, tmp_path, "pq") as (p, q):
        await p.run(Rally, Data(), id="x")
        assert (await q.get("x")).data.n == 60
        sizes = [len(body) for _, body in bus.seen if wire.HANDOVER.encode() in body]
        assert len(sizes) == 119
        # A few carry a page that abridges the journal, and those do not grow either.
        assert sum(size > 1.3 * sizes[3] for size in sizes) < len(sizes) / 10
        assert max(sizes[60:]) < 1.1 * max(sizes[:60])
        monkeypatch.setattr(wire, "_PART_CHARACTERS", 100)
        assert (await p.run(Rally, Data(58, receipt="é" * 999))).status == "completed"


async def test_what_cannot_be_read_is_set_aside_and_blocks_nothing(tmp_path):
    bus = Tapped()
    async with running(Relay, Recorder(), bus, tmp_path) as (p, q, _):
        await p.run(Relay, Data())
        mailbox, good = next(each for each in bus.seen if wire.HANDOVER.encode() in each[1])
        torn = json.loads(good)
        torn["data"] |= {"uid": "0" * 32, "text": torn["data"]["text"][:-9]}
        for body in (
            b"\xff",
            b"{}",
            good.replace(b"peer.handover", b"other"),
            json.dumps(torn).encode(),
        ):
            bus.put(mailbox, body)
        assert (await p.run(Relay, Data())).status == "completed"
        assert len(await q.dead_letters()) == 4


async def test_a_peer_on_the_memory_bus_goes_on_when_its_other_process_stops(tmp_path):
    seen, bus = Recorder(), MemoryBus()
    async with running(Relay, seen, bus, tmp_path) as (p, _, _):
        async with running(Relay, seen, bus, tmp_path, "q"):
            pass
        await p.start(Relay, Data(), id="x")
        assert (await p.wait("x", timeout=5)).status == "completed"


async def test_a_loop_ahead_of_the_first_commit_stores_whole_values_for_older_peers(tmp_path):
    def next_turn(data):
        return attrs.evolve(data, n=data.n + 1)

    class Counting(Saga[Data], name="counting"):
        start, counted, done = State(initial=True), State(), State(final=True)

        again = move(start.to.itself(), after=lambda data: 0, update=next_turn)
        enough = move(start.to(counted), when=lambda data: data.n == 3)
        work = step(counted.to(done), at="p")
        undo_work = compensation(work)

    async with running(Counting, Recorder(), MemoryBus(), tmp_path, "p") as (p,):
        ended = await p.run(Counting, Data(receipt="x" * 5000), "x")
        [(_, pages)] = p.client.store.load([p.client.row("x").uid])
    assert ended.data.n == 3
    assert [type(each) for page in pages for each in rows.read_page(page).values] == [str] * 3
