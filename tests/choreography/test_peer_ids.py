"""Among peers one id runs once, whichever versions it is started as, and wherever."""

import asyncio
import contextlib
import json
import random
import types
from collections import defaultdict

import pytest

from sagafsm import Client, DefinitionError, IdInUse, MemoryBus, Peer, Saga, State, step
from sagafsm.choreography import events as wire
from sagafsm.core import keys
from tests.choreography.peers import Gated, Tapped, Unruly, later, until
from tests.support.helpers import Events
from tests.support.sagas import Data, Recorder


def chain(version, participants, name="chain"):
    """A saga with one step at each participant, in this order. The step at p is `at_p`."""
    last = len(participants)
    states = [State(initial=n == 0, final=n == last) for n in range(last + 1)]
    body = {f"state_{n}": state for n, state in enumerate(states)}
    for n, at in enumerate(participants):
        body[f"at_{at}"] = step(states[n].to(states[n + 1]), at=at, undo=False)
    options = {"name": name, "version": version}
    return types.new_class("Chain", (Saga[Data],), options, lambda space: space.update(body))


def takes_part(name, saga):
    return f"at_{name}" in saga.definition.named


class Fleet:
    """Peers that can be stopped, and started again with other versions, on the same stores."""

    def __init__(self, folder, bus, handlers=None):
        self.folder, self.bus, self.seen = folder, bus, handlers or Recorder()
        self.peers, self.sagas, self.events = {}, {}, Events()

    async def deploy(self, name, sagas, store=None):
        await self.stop(name)
        handlers = self.seen if any(takes_part(name, saga) for saga in sagas) else None
        store = store or self.folder / f"{name}.db"
        peer = Peer(sagas, name, handlers, self.bus, store, self.events)
        self.peers[name], self.sagas[name] = await peer.__aenter__(), sagas
        return peer

    async def stop(self, name):
        if peer := self.peers.pop(name, None):
            await peer.__aexit__()

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        for name in list(self.peers):
            await self.stop(name)

    def runs(self):
        """By id: the instances for which a handler was called."""
        found = defaultdict(set)
        for call in (call for calls in self.seen.calls.values() for call in calls):
            found[call.saga_id].add(keys.split_key(call.key)[0])
        return found


async def start_everywhere(fleet, dice, ids, started):
    """Each id is started at several peers at once, as any version there, now and then amiss."""

    async def start(name, id):
        data = Data(int(id.startswith("contested") and dice.random() < 0.5))
        with contextlib.suppress(IdInUse):
            await fleet.peers[name].start(dice.choice(fleet.sagas[name]), data, id)
            started.add((name, id))

    names = sorted(fleet.peers)
    await asyncio.gather(
        *(start(n, id) for id in ids for n in dice.sample(names, min(3, len(names))))
    )


async def all_end(fleet, started):
    for name, id in sorted(started):
        instance = await fleet.peers[name].wait(id, timeout=30)
        if instance.status != "completed":
            assert id.startswith("contested") and instance.cause.reason == "id_in_use"


@pytest.mark.parametrize("seed", range(8))
async def test_one_id_runs_once_through_a_rolling_deploy_and_a_retirement(tmp_path, seed):
    dice, started, versions = random.Random(seed), set(), []
    for number in range(oldest := dice.choice((1, 1, 4)), oldest + 3):
        participants = ["s", *dice.sample("abtu", dice.randint(0, 2))]
        versions.append(chain(number, dice.sample(participants, len(participants))))

    def ids(*waves):
        return [f"{kind}-{wave}" for wave in waves for kind in ("plain", "other", "contested")]

    async def roll_out(release, wave):
        """One peer after another gets the versions that it needs, and perhaps others."""
        for name in dice.sample("sabtuw", 6):
            needed = [saga for saga in release if takes_part(name, saga)]
            if needed or name == "w":
                extra = [saga for saga in release if saga not in needed and dice.random() < 0.3]
                await fleet.deploy(name, needed + extra or release[-1:])
                await start_everywhere(fleet, dice, ids(wave, f"{wave}{name}"), started)
        await all_end(fleet, started)

    async with Fleet(tmp_path, Unruly(seed)) as fleet:
        await roll_out(versions[:1], 0)
        await roll_out(versions, 1)
        await start_everywhere(fleet, dice, ids(0, 1, 2), started)
        await all_end(fleet, started)

        # The oldest version is retired, and the peers that only it needed are gone for good.
        for name in list(fleet.peers):
            await fleet.stop(name)
        for name in "sabtu":
            if needed := [saga for saga in versions[1:] if takes_part(name, saga)]:
                await fleet.deploy(name, needed)
        await fleet.deploy("newcomer", versions[-1:])
        earlier, started = {id for _, id in started}, set()
        await start_everywhere(fleet, dice, [*sorted(earlier), *ids(3)], started)
        await all_end(fleet, started)
        for peer in fleet.peers.values():
            assert await peer.dead_letters() == []

    runs = fleet.runs()
    assert set(runs) == earlier | set(ids(3))
    assert [id for id, instances in runs.items() if len(instances) > 1] == []
    calls = [call.key for calls in fleet.seen.calls.values() for call in calls]
    assert len(calls) == len(set(calls))


@pytest.mark.parametrize("old_first", [True, False])
@pytest.mark.parametrize("risk_has_both", [True, False])
async def test_a_new_first_step_at_another_peer(tmp_path, postgres_url, old_first, risk_has_both):
    old, new = chain(1, "s"), chain(2, "rs")
    async with Fleet(tmp_path, MemoryBus()) as fleet:
        shop = await fleet.deploy("s", [old, new], postgres_url)
        risk = await fleet.deploy("r", [old, new] if risk_has_both else [new])
        starts = [(shop, old), (risk, new)]
        for peer, saga in starts if old_first else reversed(starts):
            assert (await peer.run(saga, Data(), "x")).status == "completed"
        await shop.run(old, Data(), "y")
        assert (await risk.run(new, Data(7), "y")).cause.reason == "id_in_use"
    assert fleet.seen.names == ([] if old_first else ["at_r"]) + ["at_s", "at_s"]


async def test_an_old_first_peer_keeps_ids_until_its_version_is_retired(tmp_path):
    old, new = chain(1, "as"), chain(2, "bs")
    async with Fleet(tmp_path, Gated(lambda peer, body: False)) as fleet:
        a, b = await fleet.deploy("a", [old]), await fleet.deploy("b", [new])
        await fleet.deploy("s", [old, new])
        await b.run(new, Data(), "first")
        # Version 1 has taken its first step, and no peer of version 2 has heard of it.
        fleet.bus.holds = lambda peer, body: peer == "s" and b"/peers/a" in body
        await a.start(old, Data(), "x")
        await fleet.events.until("succeeded", "at_a")
        await b.start(new, Data(), "x")
        await until(lambda: is_following(b, a, "x"))
        fleet.bus.open()
        assert (await b.wait("x", timeout=10)).status == "completed"
        for id in ("first", "x"):
            await a.wait(id, timeout=10)
        assert await a.purge(0) == 2
    assert fleet.seen.names == ["at_b", "at_s", "at_a", "at_s"]


async def is_following(peer, other, id):
    ours, theirs = await peer.get(id), await other.get(id)
    return ours.created == theirs.created


async def test_versions_with_one_first_peer_take_no_extra_hop(tmp_path):
    versions = [chain(7, "as"), chain(9, "ats")]
    async with Fleet(tmp_path, Tapped()) as fleet:
        for name in "sta":
            await fleet.deploy(name, versions)
        await fleet.peers["a"].run(versions[1], Data())  # This one asks about older versions.
        a = await fleet.deploy("a", versions)
        fleet.bus.seen.clear()
        await a.run(versions[1], Data())
    handovers = [box.name[1] for box, body in fleet.bus.seen if wire.HANDOVER.encode() in body]
    assert handovers == ["t", "s"]


async def test_a_start_that_wins_gets_its_id_back_from_one_that_lost(tmp_path):
    old, new = chain(1, "s"), chain(2, "as")
    async with Fleet(tmp_path, Gated(lambda peer, body: peer == "s")) as fleet:
        a, web = await fleet.deploy("a", [old, new]), await fleet.deploy("web", [new])
        await fleet.deploy("s", [old, new])
        winner = asyncio.ensure_future(a.run(old, Data(1), "x"))
        await until(lambda: asyncio.sleep(0, len(fleet.bus.held) == 1))
        await web.start(new, Data(2), "x")
        await until(lambda: asyncio.sleep(0, len(fleet.bus.held) == 2))
        MemoryBus.put(fleet.bus, *fleet.bus.held.pop(0))
        await fleet.events.until("completed")
        fleet.bus.open()
        assert ((won := await winner).status, won.data.n) == ("completed", 1)
        assert (await web.wait("x", timeout=10)).cause.reason == "id_in_use"
    assert fleet.seen.names == ["at_s"]


async def test_a_stored_start_with_another_input_does_not_run_under_another_id(tmp_path):
    old, new = chain(1, "ps"), chain(2, "ps")
    async with Fleet(tmp_path, MemoryBus()) as fleet:
        p = await fleet.deploy("p", [old, new])
        await fleet.deploy("s", [old])
        with Client(tmp_path / "s.db") as client:
            client.start(new, Data(7), "x")  # It waits, as this peer has yet to get version 2.
        await p.run(old, Data(), "x")
        s = await fleet.deploy("s", [old, new])
        await s.run(new, Data(), "y")
        (lost,) = await s.find(status="abandoned")
        assert (lost.data.n, lost.cause.reason) == (7, "id_in_use")
    assert set(fleet.runs()) == {"x", "y"}


async def test_two_sagas_with_one_id_each_keep_it_for_their_handlers(tmp_path):
    one, other = chain(1, "pqr", "one"), chain(1, "tqr", "other")
    async with Fleet(tmp_path, MemoryBus(), Recorder(at_q=later)) as fleet:
        p, t = await fleet.deploy("p", [one]), await fleet.deploy("t", [other])
        q = await fleet.deploy("q", [one, other])
        await fleet.deploy("r", [one, other])
        await p.start(one, Data(), "x")
        await fleet.events.until("pending")
        await t.start(other, Data(), "x")
        await fleet.events.until("pending", count=2)
        await t.reply("x", "at_q")
        assert (await t.wait("x", timeout=10)).status == "completed"
        assert ((kept := await q.get("x")).saga, kept.status) == ("one", "running")
        await p.reply("x", "at_q")
        assert (await p.wait("x", timeout=10)).status == "completed"
    assert {id: len(instances) for id, instances in fleet.runs().items()} == {"x": 2}


async def test_a_deploy_that_could_run_one_id_twice_is_refused(tmp_path):
    async with Fleet(tmp_path, MemoryBus()) as fleet:
        released = chain(2, "as")
        await fleet.deploy("s", [released])
        await (await fleet.deploy("a", [released])).run(released, Data())
        with pytest.raises(DefinitionError, match="would begin at 'b'.*the next version="):
            await fleet.deploy("s", [chain(2, "bas")])
        with pytest.raises(DefinitionError, match="version 1 is new.*version= above 2"):
            await fleet.deploy("s", [chain(1, "bs"), released])


async def test_an_older_version_that_is_deployed_last_looks_out_for_the_newer(tmp_path):
    old, new = chain(1, "s"), chain(2, "as")
    async with Fleet(tmp_path, MemoryBus(), Recorder(at_a=later)) as fleet:
        await fleet.deploy("s", [new])
        await (await fleet.deploy("a", [new])).start(new, Data(), "x")
        pending = await fleet.events.until("pending")
        shop = await fleet.deploy("s", [old, new])
        await shop.start(old, Data(), "x")
        await until(lambda: is_following(shop, fleet.peers["a"], "x"))
        await fleet.peers["a"].reply(pending.key)
        assert (await shop.wait("x", timeout=10)).status == "completed"
    assert fleet.seen.names == ["at_a", "at_s"]


async def test_a_start_as_release_0_1_0_sends_it_is_checked_against_older_versions(tmp_path):
    class OfRelease010(MemoryBus):
        """Its starts have no route, and list their sender with the revision that it has."""

        def put(self, mailbox, body):
            if wire.HANDOVER.encode() in body and b"/peers/web" in body:
                event = json.loads(body)
                baton = json.loads(event["data"]["text"])
                assert set(baton) == {"sender", "row", "base", "pages"}
                text = event["data"]["text"].replace('{\\"web\\":0}', '{\\"web\\":1}')
                assert text != event["data"]["text"]
                body = json.dumps(event | {"data": event["data"] | {"text": text}}).encode()
            super().put(mailbox, body)

    old, new = chain(1, "s"), chain(2, "rs")
    async with Fleet(tmp_path, OfRelease010()) as fleet:
        shop, web = await fleet.deploy("s", [old, new]), await fleet.deploy("web", [new])
        await fleet.deploy("r", [new])
        await shop.run(old, Data(), "x")
        for id in "xy":
            assert (await asyncio.wait_for(web.run(new, Data(), id), 10)).status == "completed"
    assert fleet.seen.names == ["at_s", "at_r", "at_s"]
