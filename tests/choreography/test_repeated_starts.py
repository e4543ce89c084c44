"""One id is started twice, or by two sagas, and runs once."""

import asyncio

import psycopg
import pytest

from sagafsm import (
    IdInUse,
    MemoryBus,
    Peer,
    Saga,
    State,
    step,
)
from tests.choreography.peers import (
    Gated,
    Relay,
    is_held_by,
    later,
    running,
    until,
)
from tests.support.helpers import Events
from tests.support.sagas import Data, Recorder


async def test_one_id_started_at_several_peers_runs_once(tmp_path):
    seen = Recorder()
    async with running(Relay, seen, MemoryBus(), tmp_path) as peers:
        runs = await asyncio.gather(*(peer.run(Relay, Data(), id="x") for peer in peers))
        assert [run.status for run in runs] == ["completed"] * 3
        for input, status in ((Data(), "completed"), (Data(7), "abandoned")):
            async with Peer([Relay], f"web-{status}", None, peers[0]._bus, ":memory:") as web:
                assert (await web.run(Relay, input, id="x")).status == status
    assert seen.names == ["a", "b", "c"]


@pytest.mark.parametrize(("n", "status"), [(0, "completed"), (7, "abandoned")])
async def test_a_second_start_ends_only_once_its_input_has_been_compared(
    tmp_path, postgres_url, n, status
):
    bus, events = Gated(lambda peer, body: b".notice" in body), Events()
    async with (
        running(Relay, Recorder(c=later), bus, tmp_path, on_event=events) as (p, _, r),
        Peer([Relay], "web", None, bus, postgres_url) as web,
    ):
        await p.start(Relay, Data(), id="x")
        await events.until("pending")
        await web.start(Relay, Data(n), id="x")
        await until(lambda: asyncio.sleep(0, bus.held))
        await r.reply("x", "c")
        await p.wait("x")
        await web.start(Relay, Data(), id="y")
        await events.until("pending", count=2)
        await r.reply("y", "c")
        await web.wait("y")  # So it has heard of the end of x too.
        assert (await web.get("x")).status == "running"
        bus.open()
        assert (await web.wait("x", timeout=10)).status == status


async def test_a_second_start_follows_an_instance_whose_end_is_published_late(tmp_path):
    bus = Gated(lambda peer, body: b"saga.completed" in body)
    async with (
        running(Relay, Recorder(), bus, tmp_path) as (p, _, _),
        Peer([Relay], "web", None, bus, ":memory:") as web,
    ):
        await p.start(Relay, Data(), id="x")
        await until(lambda: asyncio.sleep(0, bus.held))
        await web.start(Relay, Data(), id="x")
        await until(lambda: is_held_by(web, "q"))
        bus.open()
        assert (await web.wait("x", timeout=5)).status == "completed"


async def test_run_never_returns_the_instance_of_another_input(tmp_path):
    bus = Gated(lambda peer, body: peer == "q")
    async with running(Relay, Recorder(), bus, tmp_path) as (p, _, r):
        await p.start(Relay, Data(), id="x")
        bus.holds = lambda peer, body: peer == "q" or b".notice" in body
        second = asyncio.ensure_future(r.run(Relay, Data(7), id="x"))
        await until(lambda: asyncio.sleep(0, len(bus.held) == 2))
        bus.holds = lambda peer, body: False
        bus.put(*next(each for each in bus.held if b".notice" not in each[1]))
        with pytest.raises(IdInUse):
            await second


async def test_an_instance_goes_on_when_another_saga_arrives_under_its_id(tmp_path):
    class Other(Saga[Data]):
        start, half, done = State(initial=True), State(), State(final=True)
        d = step(start.to(half), at="s", undo=False)
        e = step(half.to(done), at="q", undo=False)

    seen, bus, events, id = Recorder(b=later, c=later), MemoryBus(), Events(), "x" * 200
    async with (
        running(Relay, seen, bus, tmp_path, "pr", events) as (p, _),
        running(Other, seen, bus, tmp_path, "s") as (s,),
        Peer([Relay, Other], "q", seen, bus, tmp_path / "q.db", events),
    ):
        await p.start(Relay, Data(), id=id)
        pending = await events.until("pending", "b")
        await s.run(Other, Data(), id=id)
        await p.reply(pending.key)
        await until(lambda: asyncio.sleep(0, seen.calls["c"]))
        await p.reply(seen.calls["c"][0].key)
        assert (await p.wait(id, timeout=10)).status == "completed"


async def test_a_handover_survives_a_start_of_its_id_that_commits_meanwhile(tmp_path, postgres_url):
    seen, bus = Recorder(), MemoryBus()
    async with (
        running(Relay, seen, bus, tmp_path, "pr") as (p, _),
        Peer([Relay], "q", seen, bus, postgres_url) as q,
        await psycopg.AsyncConnection.connect(postgres_url) as connection,
        await psycopg.AsyncConnection.connect(postgres_url, autocommit=True) as watching,
    ):

        async def is_blocked():
            blocked = "SELECT 1 FROM pg_stat_activity WHERE %s = ANY(pg_blocking_pids(pid))"
            found = await watching.execute(blocked, [connection.info.backend_pid])
            return await found.fetchall()

        await q.start(Relay, Data(), id="x", connection=connection)
        await p.start(Relay, Data(), id="x")
        await until(is_blocked)
        await connection.commit()
        assert (await p.wait("x", timeout=5)).status == "completed"
    assert seen.names == ["a", "b", "c"]
