"""A peer's calls can be throttled and paused, and an instance that leaves stands in no line."""

import asyncio
from collections import Counter

from sagafsm import MemoryBus, Peer, Saga, State, Throttle, compensation, step
from tests.choreography.peers import Relay, refuse_odd, running, soon, sql
from tests.support.sagas import Data, Recorder


def in_line(file):
    return sql(file, "SELECT count(*) FROM sagafsm_lines")[0][0]


async def test_a_throttle_bounds_a_peers_calls(tmp_path):
    at_once, most = set(), []

    async def counted(data, call):
        at_once.add(call.key)
        most.append(len(at_once))
        await asyncio.sleep(0.005)
        at_once.remove(call.key)

    seen, bus = Recorder(b=counted, undo_b=counted, c=refuse_odd), MemoryBus()
    async with (
        running(Relay, seen, bus, tmp_path, "pr") as (p, _),
        Peer([Relay], "q", Throttle(seen, concurrency=2), bus, tmp_path / "q.db"),
        asyncio.timeout(30),
    ):
        runs = await asyncio.gather(*(p.run(Relay, Data(n)) for n in range(60)))
    assert [run.status for run in runs] == ["completed", "compensated"] * 30
    assert max(most) == 2 and len(most) == 90
    assert [in_line(tmp_path / f"{name}.db") for name in "pqr"] == [0, 0, 0]


async def test_a_pause_holds_a_peers_calls_in_its_store_until_it_resumes(tmp_path):
    seen = Recorder()
    async with running(Relay, seen, MemoryBus(), tmp_path) as (p, q, _):
        await q.pause("q")
        await p.pause("q")  # This store has no calls of q's, and must still hand them over.
        for n in range(5):
            await p.start(Relay, Data(n), id=str(n))
        await soon(lambda: in_line(tmp_path / "q.db") == 5)
        assert set(seen.names) == {"a"}
        await q.resume("q")
        await asyncio.gather(*(p.wait(str(n), timeout=10) for n in range(5)))
    assert Counter(seen.names) == {"a": 5, "b": 5, "c": 5}
    assert [in_line(tmp_path / f"{name}.db") for name in "pqr"] == [0, 0, 0]


async def test_an_instance_that_leaves_at_its_deadline_leaves_its_line(tmp_path):
    class Hasty(Saga[Data], deadline=1):
        start, half, done = State(initial=True), State(), State(final=True)
        a, b = step(start.to(half), at="p"), step(half.to(done), at="q")
        undo_a, undo_b = compensation(a), compensation(b)

    seen = Recorder()
    async with running(Hasty, seen, MemoryBus(), tmp_path, "pq") as (p, q), asyncio.timeout(10):
        await q.pause("q")
        assert (await p.run(Hasty, Data())).cause.reason == "deadline"
    assert seen.names == ["a", "undo_a"]
    assert in_line(tmp_path / "q.db") == 0
