"""Peers on a real broker, in one process and in one each."""

import asyncio
import contextlib
import uuid
from decimal import Decimal

import aio_pika
import pytest
from cloudevents.core.formats.json import JSONFormat

from definitions import order
from sagafsm import (
    Client,
    Peer,
)
from tests.choreography.peers import (
    SECRET,
    Relay,
    all_confirmed,
    refuse_odd,
    running,
    soon,
    sql,
)
from tests.support.helpers import DEFINITIONS, background, cli, eventually, read_until
from tests.support.proxy import Proxy
from tests.support.sagas import Data, Recorder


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


@contextlib.asynccontextmanager
async def bus_and_channel(url):
    """The URL of a bus of its own, its prefix, and another service's channel."""
    prefix = uuid.uuid4().hex
    async with await aio_pika.connect(url) as connection:
        yield f"{url}?prefix={prefix}", prefix, await connection.channel()


async def test_a_full_subscriber_holds_up_no_saga_and_gets_its_events_once_it_reads(
    rabbitmq_url, tmp_path, caplog, hurried
):
    healthy, recovered = [], set()

    async def subscribe(arguments):
        queue = await channel.declare_queue(exclusive=True, arguments=arguments)
        await queue.bind(exchange, "#")
        return queue

    async def hear(message):
        healthy.append(message.body)

    async def catch_up(message):
        recovered.add(message.body)

    async with (
        bus_and_channel(rabbitmq_url) as (bus, prefix, channel),
        running(Relay, Recorder(), bus, tmp_path) as (p, _, _),
        asyncio.timeout(30),
    ):
        exchange = await channel.declare_exchange(f"{prefix}.events", "topic", durable=True)
        full = await subscribe({"x-max-length": 10, "x-overflow": "reject-publish"})
        await (await subscribe({})).consume(hear, no_ack=True)
        runs = await asyncio.gather(*(p.run(Relay, Data(n)) for n in range(40)))
        assert {run.status for run in runs} == {"completed"}
        await soon(lambda: "A queue refuses events for the subscribers" in caplog.text)
        await full.consume(catch_up, no_ack=True)
        await soon(lambda: len(recovered) == len(set(healthy)) == 7 * 40)
        await all_confirmed(tmp_path)
    assert len(healthy) < 4 * len(recovered)


@pytest.mark.parametrize("loss", ["delete", "purge"])
async def test_handovers_that_are_lost_with_their_queue_are_sent_again(
    rabbitmq_url, tmp_path, hurried, loss
):
    seen = Recorder()
    async with (
        bus_and_channel(rabbitmq_url) as (bus, prefix, channel),
        running(Relay, seen, bus, tmp_path, "pr") as (p, _),
    ):
        for n in range(5):
            await p.start(Relay, Data(n), id=str(n))
        sent = "SELECT count(*) FROM sagafsm_kept_events WHERE receipt IS NOT NULL"
        await soon(lambda: sql(tmp_path / "p.db", sent) == [(5,)])
        queue = await channel.get_queue(f"{prefix}.peers.q.relay")
        await (queue.purge() if loss == "purge" else queue.delete(if_empty=False))
        async with running(Relay, seen, bus, tmp_path, "q"):
            await asyncio.gather(*(p.wait(str(n), timeout=20) for n in range(5)))
    assert sorted(seen.names) == sorted("abc" * 5)


async def test_a_peer_is_not_ready_while_its_broker_is_out_of_reach(rabbitmq, tmp_path):
    with Proxy(rabbitmq.port) as proxy:
        bus = f"amqp://guest:guest@127.0.0.1:{proxy.port}/?prefix={uuid.uuid4().hex}"
        async with running(Relay, Recorder(), bus, tmp_path, "p") as (p,):
            await soon(lambda: p.health().ready)
            proxy.intercept = lambda link, data: link.close() or True
            proxy.close_links()
            await soon(lambda: "RabbitMQ" in " ".join(p.health().reasons))
            proxy.intercept = None
            await soon(lambda: p.health().ready)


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
