"""Peers, each with a store of its own, on the in-memory bus and on RabbitMQ."""

import asyncio
import contextlib
import json
import random
import uuid
from decimal import Decimal

import aio_pika
import psycopg
import pytest
from cloudevents.core.formats.json import JSONFormat

from definitions import delivery, order, trip
from sagafsm import (
    PENDING,
    AsyncClient,
    Client,
    DefinitionError,
    IdInUse,
    MemoryBus,
    Observer,
    Peer,
    Refused,
    Rejected,
    Retry,
    Runner,
    Saga,
    State,
    StoreError,
    compensation,
    limits,
    move,
    step,
)
from sagafsm.choreography import events as wire
from sagafsm.testing import replay
from tests.support.helpers import DEFINITIONS, Events, background, cli, eventually, read_until
from tests.support.sagas import QUICK, Data, Recorder, raising

SECRET = "4111-1111"


def relay(timeout=60, retry=QUICK):
    class Relay(Saga[Data], name="relay"):
        start, after_a, after_b, done = State(initial=True), State(), State(), State(final=True)
        a = step(start.to(after_a), at="p", retry=retry, timeout=timeout)
        b = step(after_a.to(after_b), at="q", retry=retry, timeout=timeout, into="receipt")
        c = step(after_b.to(done), at="r", retry=retry, timeout=timeout, pivot=True)
        undo_a, undo_b = compensation(a, retry=retry), compensation(b, retry=retry)

    return Relay


Relay = relay()


class Tapped(MemoryBus):
    def __init__(self):
        super().__init__()
        self.seen = []

    def put(self, mailbox, body):
        self.seen.append((mailbox, body))
        super().put(mailbox, body)

    def again(self):
        for mailbox, body in reversed(self.seen):
            super().put(mailbox, body)


class Unruly(MemoryBus):
    """Every message comes one to three times, each after some turns of the loop."""

    def __init__(self, seed):
        super().__init__()
        self.dice = random.Random(seed)

    def put(self, mailbox, body):
        for _ in range(self.dice.randint(1, 3)):
            self._later(self.dice.choice((0, 5, 50, 500)), mailbox, body)

    def _later(self, turns, *message):
        if turns:
            asyncio.get_running_loop().call_soon(self._later, turns - 1, *message)
        else:
            super().put(*message)


@contextlib.asynccontextmanager
async def running(saga, handlers, bus, folder, names="pqr", on_event=None):
    async with contextlib.AsyncExitStack() as stack:
        yield [
            await stack.enter_async_context(
                Peer([saga], name, handlers, bus, folder / f"{name}.db", on_event, drain=0)
            )
            for name in names
        ]


async def refuse_odd(data, call):
    if data["n"] % 2:
        raise Rejected("odd")


async def settled_at(client, id):
    while not await client.find(id_prefix=id, status=["completed", "compensated"]):
        await asyncio.sleep(0.005)  # The store is all that an observer has to show.
    return await client.get(id)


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


async def test_one_id_started_at_several_peers_runs_once(tmp_path):
    seen = Recorder()
    async with running(Relay, seen, MemoryBus(), tmp_path) as peers:
        runs = await asyncio.gather(*(peer.run(Relay, Data(), id="x") for peer in peers))
        assert [run.status for run in runs] == ["completed"] * 3
        for input, status in ((Data(), "completed"), (Data(7), "abandoned")):
            async with Peer([Relay], f"web-{status}", None, peers[0]._bus, ":memory:") as web:
                assert (await web.run(Relay, input, id="x")).status == status
    assert seen.names == ["a", "b", "c"]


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
        assert len(sizes) == 119 and max(sizes) < 1.3 * sizes[3]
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


class Gated(MemoryBus):
    """Holds back the messages that `holds` picks, until `open`."""

    def __init__(self, holds):
        super().__init__()
        self.holds, self.held = holds, []

    def put(self, mailbox, body):
        if self.holds(mailbox.name[1], body):
            self.held.append((mailbox, body))
        else:
            super().put(mailbox, body)

    def open(self):
        self.holds = lambda peer, body: False
        for message in self.held:
            self.put(*message)


async def until(condition):
    async with asyncio.timeout(10):
        while not await condition():
            await asyncio.sleep(0.005)


async def later(data, call):
    return PENDING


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


async def is_held_by(peer, holder):
    return (await peer.get("x")).holder == holder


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


async def test_a_peer_on_the_memory_bus_goes_on_when_its_other_process_stops(tmp_path):
    seen, bus = Recorder(), MemoryBus()
    async with running(Relay, seen, bus, tmp_path) as (p, _, _):
        async with running(Relay, seen, bus, tmp_path, "q"):
            pass
        await p.start(Relay, Data(), id="x")
        assert (await p.wait("x", timeout=5)).status == "completed"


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


async def test_on_rabbitmq_and_postgres_anyone_can_subscribe_and_sees_no_data(
    rabbitmq_url, postgres_url
):
    prefix = uuid.uuid4().hex
    bus, seen, heard = f"{rabbitmq_url}?prefix={prefix}", Recorder(c=refuse_odd), []
    async with contextlib.AsyncExitStack() as stack:
        channel = await (
            await stack.enter_async_context(await aio_pika.connect(rabbitmq_url))
        ).channel()
        exchange = await channel.declare_exchange(f"{prefix}.events", "topic", durable=True)
        queue = await channel.declare_queue(exclusive=True)
        await queue.bind(exchange, "#")
        # Peer q runs twice, on one store.
        peers = [Peer([Relay], name, seen, bus, f"{postgres_url}?schema={name}") for name in "pqqr"]
        p, *_ = [await stack.enter_async_context(peer) for peer in peers]
        runs = await asyncio.gather(
            *(p.run(Relay, Data(n, receipt=SECRET), id=str(n)) for n in range(20))
        )
        assert [run.status for run in runs] == ["completed", "compensated"] * 10
        async with queue.iterator(no_ack=True) as messages:
            async for message in messages:
                assert SECRET.encode() not in message.body
                event = JSONFormat().read(None, message.body)
                if event.get_subject() == "0":
                    heard.append(
                        (event.get_data()["sequence"], message.routing_key, event.get_type())
                    )
                if len(set(heard)) == 7:
                    break
    assert [each[1:] for each in sorted(set(heard))] == [
        ("relay.started", "sagafsm.saga.started"),
        ("relay.succeeded.a", "sagafsm.saga.succeeded"),
        ("relay.sent.b", "sagafsm.saga.sent"),
        ("relay.succeeded.b", "sagafsm.saga.succeeded"),
        ("relay.sent.c", "sagafsm.saga.sent"),
        ("relay.succeeded.c", "sagafsm.saga.succeeded"),
        ("relay.completed", "sagafsm.saga.completed"),
    ]
    assert len(seen.names) == 20 * 3 + 10 * 2


def test_the_commands_run_the_order_saga_as_one_process_for_each_service(tmp_path, rabbitmq_url):
    app, bus = DEFINITIONS / "order.py", f"{rabbitmq_url}?prefix={uuid.uuid4().hex}"
    with contextlib.ExitStack() as stack:
        commands = [("observe", app, "--store", "all.db")]
        commands += [("peer", app, name, "--store", f"{name}.db") for name in order.participants]
        for process in [
            stack.enter_context(background(*each, cwd=tmp_path, SAGAFSM_BUS=bus))
            for each in commands
        ]:
            read_until(process, "Ready")
        with Client(tmp_path / "orders.db") as orders, Client(tmp_path / "all.db") as observed:
            orders.start(order.OrderSaga, order.Order("A1", 1, Decimal(900)), id="x")
            assert orders.wait("x").cause.reason == "insufficient_funds"
            eventually(lambda: observed.find(status="compensated"))
    shown = cli("show", "x", "--store", "all.db", cwd=tmp_path).stdout
    assert "charge_card was rejected" in shown and "peer 'orders' has the instance" in shown
    assert "amount" not in shown
    assert (
        "parallel work"
        in cli("check", DEFINITIONS, "--choreography", cwd=tmp_path, status=1).stdout
    )
