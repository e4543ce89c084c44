"""Events that arrive together share statements, and each still counts exactly once."""

import asyncio
from collections import Counter

import pytest

from sagafsm import Peer
from sagafsm.choreography import events as wire
from sagafsm.stores.sqlite.session import SqliteSession
from tests.choreography.peers import Gated, Relay, refuse_odd, running, soon, type_of, until
from tests.support.sagas import Data, Recorder

COUNT = 21


async def hold_handovers(p, bus):
    for n in range(COUNT):
        await p.start(Relay, Data(n=n), id=str(n))
    await soon(lambda: len({body for _, body in bus.held}) == COUNT)


def handovers_to_q():
    return Gated(lambda peer, body: peer == "q" and type_of(body) == wire.HANDOVER)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
async def test_repeats_in_one_group_run_nothing_twice(tmp_path, request, database):
    store = tmp_path / "q.db" if database == "sqlite" else request.getfixturevalue("postgres_url")
    seen, bus = Recorder(c=refuse_odd), handovers_to_q()
    async with (
        running(Relay, seen, bus, tmp_path, "pr") as (p, _),
        Peer([Relay], "q", seen, bus, store) as q,
    ):
        await hold_handovers(p, bus)
        bus.held *= 3
        bus.open()
        for peer in (p, q):
            ended = await asyncio.gather(*(peer.wait(str(n), timeout=30) for n in range(COUNT)))
            assert [each.status for each in ended] == (["completed", "compensated"] * COUNT)[:COUNT]
        assert not await q.dead_letters()
    undone = dict.fromkeys(["undo_a", "undo_b"], COUNT // 2)
    assert Counter(seen.names) == dict.fromkeys("abc", COUNT) | undone


async def test_handovers_share_their_statements(tmp_path, monkeypatch):
    bus, statements, run = handovers_to_q(), [], SqliteSession.run

    def counted(session, sql, *values):
        statements.append(sql)
        return run(session, sql, *values)

    async def have_arrived():
        return len(await q.find()) == COUNT

    async with running(Relay, Recorder(), bus, tmp_path, "pq") as (p, q):
        await hold_handovers(p, bus)
        monkeypatch.setattr(SqliteSession, "run", counted)
        bus.open()
        await until(have_arrived)
    for table in ("received", "instances", "journal"):
        assert 0 < sum(sql.startswith(f"INSERT INTO {{t}}{table}") for sql in statements) < 8
