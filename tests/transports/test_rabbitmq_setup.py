"""URLs, TLS, names and queues that an operator made, on a real RabbitMQ."""

import asyncio
import logging
import ssl
from urllib.parse import urlsplit

import pytest

from sagafsm import (
    DefinitionError,
    Runner,
    SagaError,
)
from sagafsm.transports.rabbitmq import RabbitMQTransport
from sagafsm.transports.rabbitmq.broker import Broker
from sagafsm.transports.rabbitmq.failures import Unconfirmed
from sagafsm.transports.rabbitmq.queues import Exchange, Queue, queue_name
from tests.support.remote import (
    SMALL,
    Cable,
    behind,
    certificate,
    command_for,
    opened,
    pay_saga,
    until,
)
from tests.transports.rabbitmq_helpers import (
    serving,
)


async def test_a_quorum_queue_is_used_and_a_transient_one_refused(url, name, queue, admin, bank):
    saga = pay_saga(name)
    await admin.channel.declare_queue(queue, durable=True, arguments={"x-queue-type": "quorum"})
    async with serving(name, bank, url), Runner([saga], behind(name, url), ":memory:") as runner:
        assert (await runner.run(saga, SMALL)).status == "completed"
    await admin.channel.declare_queue(f"{queue}-2", durable=False)
    tasks = asyncio.all_tasks()
    with pytest.raises(SagaError, match=r"'durable'.*delete it"):
        await serving(f"{name}-2", bank, url).__aenter__()
    assert asyncio.all_tasks() <= tasks, "A connection was left open."


async def test_concurrency_is_bounded_and_leaving_drains(url, name, queue, admin, bank):
    bank.open.clear()
    async with opened(RabbitMQTransport(url)) as (transport, inbox):
        participant = await serving(name, bank, url, concurrency=3, drain=60).__aenter__()
        await asyncio.gather(*(transport.send(command_for(name)) for _ in range(10)))
        for _ in range(3):
            await bank.entered.get()
        leaving = asyncio.ensure_future(participant.__aexit__())

        async def takes_no_more():
            return (await admin.count(queue)).consumer_count == 0

        await until(takes_no_more)
        bank.open.set()
        await leaving
        assert [(await inbox.replies.get()).outcome.kind for _ in range(3)] == ["succeeded"] * 3
    assert len(bank.calls) == 3
    assert not any([(await admin.take(queue)).redelivered for _ in range(7)])


async def test_any_name_gets_a_queue_and_a_prefix_keeps_them_apart(url, name, admin, bank):
    odd, url = f"{name} é.dead", f"{url}?prefix=shop"
    saga = pay_saga(odd)
    async with serving(odd, bank, url), Runner([saga], behind(odd, url), ":memory:") as runner:
        assert (await runner.run(saga, SMALL)).status == "completed"
        assert (await admin.count(f"shop.commands.{name}+20+C3+A9+2Edead")).consumer_count == 1
    with pytest.raises(DefinitionError, match="too long"):
        queue_name("é" * 50)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda url: url.replace(":guest", ":hunter2"), "the login was refused"),
        (lambda url: url.replace(":guest", ":hunter2/x"), "percent-encode the password"),
        (lambda url: url.replace(":guest", ":12#hunter2"), "percent-encode the password"),
        (lambda url: url.replace(":guest", ":[hunter2"), "check its host and port"),
        (lambda url: url.replace(":guest", ":hunter2").replace("amqp", "ampq"), "No transport"),
        (lambda url: url.replace(":guest", ":hunter2").replace("amqp://", ""), "No transport"),
        (lambda url: url.replace(":guest", ":hunter2") + "?heartbeat=soon", "in whole seconds"),
        (lambda url: url.replace("amqp:", "amqps:") + "?cafile=none.pem", "cafile= cannot be read"),
        (lambda url: url + "nowhere", "the virtual host was refused"),
    ],
)
async def test_a_wrong_url_is_explained_without_its_password(url, name, change, message, caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(SagaError, match=message) as raised:
        async with Runner([pay_saga(name)], behind(name, change(url)), ":memory:"):
            pass
    assert "hunter2" not in f"{raised.value} {caplog.text}"


async def test_tls_checks_the_brokers_certificate(url, name, bank, tmp_path):
    (cert, key), cable, saga = certificate(tmp_path), Cable(url), pay_saga(name)
    cable.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    cable.tls.load_cert_chain(cert, key)
    async with cable:
        secure = cable.url.replace("amqp:", "amqps:")
        with pytest.raises(SagaError, match=r"self.signed.*cafile="):
            await serving(name, bank, secure).__aenter__()
        async with (
            serving(name, bank, secure, tls=ssl.create_default_context(cafile=cert)),
            Runner([saga], behind(name, f"{secure}?cafile={cert}"), ":memory:") as runner,
        ):
            assert (await runner.run(saga, SMALL)).status == "completed"
    with pytest.raises(SagaError, match="use amqps://"):
        RabbitMQTransport(url, tls=ssl.create_default_context())


async def test_the_broker_routes_by_topic_and_never_confirms_what_no_queue_took(url, name):
    broker, seen = Broker(url, "test"), asyncio.Queue()
    broker.consume(Queue(name, ((name, "order.*"),)), seen.put, 8)
    await broker.open()
    try:
        route = {"exchange": name, "needs": [Exchange(name)]}
        await broker.publish(b"taken", "order.paid", **route)
        assert (await seen.get()).body == b"taken"
        lost = [broker.publish(b"same", "trip.paid", **route) for _ in range(5)]
        for error in await asyncio.gather(*lost, return_exceptions=True):
            assert isinstance(error, Unconfirmed) and not error.maybe_sent
    finally:
        await broker.close()


async def test_a_url_may_escape_its_parts_and_leave_out_the_defaults(url, name, bank):
    place = f"127.0.0.1:{urlsplit(url).port}"
    for each in (f"amqp://{place}", f"amqp://%67uest:gue%73t@{place}/%2F?heartbeat=5&prefix=a"):
        async with serving(name, bank, each) as participant:
            assert participant.trouble is None


async def test_the_driver_logs_nothing_of_ours(url, name, bank, caplog):
    caplog.set_level(logging.DEBUG)
    saga = pay_saga(name)
    async with serving(name, bank, url), Runner([saga], behind(name, url), ":memory:") as runner:
        assert (await runner.run(saga, SMALL)).status == "completed"
    assert [each.message for each in caplog.records if each.name.startswith("pika")] == []
