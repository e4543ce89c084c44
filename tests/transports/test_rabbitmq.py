"""Over a real RabbitMQ, no command or reply is lost and no bad message blocks a queue."""

import asyncio
import json
import logging
import ssl
import time
from unittest import mock

import pytest
from aiormq import spec

from sagafsm import PENDING, Client, DefinitionError, Retry, Runner, SagaError
from sagafsm.participant.rabbitmq import RabbitMQParticipant
from sagafsm.stores import open_store
from sagafsm.transports import wire
from sagafsm.transports.cloudevents import MESSAGE_BYTES
from sagafsm.transports.rabbitmq import RabbitMQTransport
from sagafsm.transports.rabbitmq.broker import Broker, Unconfirmed
from sagafsm.transports.rabbitmq.queues import Exchange, Queue, queue_name
from tests.support.helpers import Events
from tests.support.remote import (
    SMALL,
    TOO_MUCH,
    UNSHIPPABLE,
    Bank,
    Cable,
    Inbox,
    admin_of,
    behind,
    certificate,
    command_for,
    new_name,
    opened,
    pay_saga,
    reply_event,
    until,
)
from tests.support.servers import RabbitMQ


@pytest.fixture
def url(rabbitmq_url):
    return rabbitmq_url


@pytest.fixture
def name():
    return new_name()


@pytest.fixture
def queue(name):
    return f"sagafsm.commands.{name}"


@pytest.fixture
async def admin(url):
    async with admin_of(url) as admin:
        yield admin


@pytest.fixture
async def cable(url):
    async with Cable(url) as cable:
        yield cable


@pytest.fixture
async def bank():
    return Bank()


def serving(name, handlers, url, **options):
    return RabbitMQParticipant(name, handlers, url, sagas=[pay_saga(name)], **options)


def replies_of(runner):
    return f"sagafsm.replies.{runner.client.store.identity}"


async def test_a_command_waits_for_a_participant_that_starts_later(url, name, queue, admin, bank):
    saga = pay_saga(name)
    async with Runner([saga], behind(name, url), ":memory:") as runner:
        await runner.start(saga, SMALL, "a")
        message = await admin.take(queue, no_ack=False)
        assert (message.delivery_mode, message.reply_to) == (2, replies_of(runner))
        assert message.content_type == "application/cloudevents+json"
        await message.nack()
        async with serving(name, bank, url):
            assert (await runner.wait("a")).data.receipt == "receipt-a"
    assert [call.attempt for call in bank.calls] == [1]


async def test_two_applications_never_take_each_others_replies(url, name, bank):
    saga = pay_saga(name)
    async with (
        serving(name, bank, url),
        Runner([saga], behind(name, url), ":memory:") as one,
        Runner([saga], behind(name, url), ":memory:") as other,
    ):
        runs = [one.run(saga, SMALL, f"{n}") for n in range(20)]
        runs += [other.run(saga, UNSHIPPABLE, f"{n}") for n in range(20)]
        statuses = [each.status for each in await asyncio.gather(*runs)]
        assert one.client.store.dead_letters(9) == other.client.store.dead_letters(9) == []
    assert statuses == ["completed"] * 20 + ["compensated"] * 20
    assert list(bank.ledger.values()) == [SMALL.amount] * 20
    assert len(bank.calls) == 40


async def test_runners_of_one_store_share_their_replies(url, name, bank, tmp_path):
    saga, store = pay_saga(name), tmp_path / "sagas.db"
    async with (
        serving(name, bank, url),
        Runner([saga], behind(name, url), store) as one,
        Runner([saga], behind(name, url), store),
    ):
        done = await asyncio.gather(*(one.run(saga, SMALL) for _ in range(40)))
    assert {each.status for each in done} == {"completed"}
    assert len(bank.calls) == 40


async def test_a_restart_with_a_reply_queued_finishes_the_saga(url, name, queue, admin, tmp_path):
    saga, store = pay_saga(name), tmp_path / "sagas.db"
    async with Runner([saga], behind(name, url), store, drain=0) as runner:
        await runner.start(saga, SMALL, "a")
        message = await admin.take(queue)
    key = json.loads(message.body)["data"]["key"]
    await admin.put(message.reply_to, reply_event(key, attempt=1, result="queued"))
    # Nothing new is started, and no participant runs: only the queued reply can finish it.
    async with Runner([saga], behind(name, url), store) as runner:
        instance = await runner.wait("a", timeout=30)
    assert (instance.status, instance.data.receipt) == ("completed", "queued")


async def test_replies_that_come_before_send_returns_with_a_slow_store(url, name, bank):
    saga, events, store = pay_saga(name), Events(), open_store(":memory:")
    commit, overtaken = store.commit, []

    def slow_commit(*arguments):
        time.sleep(0.05)
        return commit(*arguments)

    class Overtaken(RabbitMQTransport):
        async def send(self, command):
            outcome = await super().send(command)
            await events.until("completed", count=30)
            overtaken.append(command.key)
            return outcome

    store.commit = slow_commit
    async with (
        serving(name, bank, url),
        Runner([saga], behind(name, Overtaken(url)), store, events) as runner,
    ):
        done = await asyncio.gather(*(runner.run(saga, SMALL) for _ in range(30)))
    store.close()
    assert {each.status for each in done} == {"completed"}
    assert len(overtaken) == len(bank.calls) == 30


async def test_replies_wait_together_and_are_acknowledged_only_once_committed(url, admin):
    stalled = Inbox()
    stalled.open.clear()
    replies = f"sagafsm.replies.{stalled.application}"
    async with opened(RabbitMQTransport(url), stalled):
        for n in range(50):
            await admin.put(replies, reply_event(f"a.{n}"))
        for _ in range(50):
            await stalled.replies.get()
    await admin.until_holding(replies, 50)
    async with opened(RabbitMQTransport(url), Inbox(stalled.application)) as (_, inbox):
        assert len({(await inbox.replies.get()).key for _ in range(50)}) == 50
    assert (await admin.count(replies)).message_count == 0


async def test_a_reply_that_the_inbox_fails_to_take_comes_again(url, admin):
    class FailsOnce(Inbox):
        has_failed = False

        async def deliver(self, reply):
            if not self.has_failed:
                self.has_failed = True
                raise SagaError("stopped")
            await super().deliver(reply)

    async with opened(RabbitMQTransport(url), FailsOnce()) as (_, inbox):
        await admin.put(f"sagafsm.replies.{inbox.application}", reply_event("a.1"))
        assert (await inbox.replies.get()).key == "a.1"


BAD = {
    b"\xff\x00 card 4111": "malformed",
    b"": "malformed",
    b"[" * 100_000: "malformed",
    reply_event("a.1").replace(b"sagafsm.reply", b"card 4111"): "unknown",
    b" " * (MESSAGE_BYTES + 1): "oversized",
}


async def test_bad_commands_are_set_aside_and_block_nothing(url, name, queue, admin, bank, caplog):
    saga = pay_saga(name)
    for body in BAD:
        await admin.put(queue, body, reply_to="somewhere")
    await admin.put(queue, unanswerable := wire.encode_command(command_for(name), "app"))
    async with (
        serving(name, bank, url, concurrency=1),
        Runner([saga], behind(name, url), ":memory:") as runner,
    ):
        assert (await runner.run(saga, SMALL)).status == "completed"
    for body, why in {**BAD, unanswerable: "malformed: it has no reply_to"}.items():
        letter = await admin.take(f"{queue}.dead")
        assert letter.body == body and letter.headers["sagafsm-reason"].startswith(why)
    assert len(bank.calls) == 1
    assert "set aside" in caplog.text and "4111" not in caplog.text


async def test_bad_and_unmatched_replies_are_set_aside_and_block_nothing(url, name, admin, bank):
    saga = pay_saga(name)
    async with serving(name, bank, url), Runner([saga], behind(name, url), ":memory:") as runner:
        for body in (*BAD, reply_event("nobody.1"), reply_event("not a key")):
            await admin.put(replies_of(runner), body)
        assert (await runner.run(saga, SMALL)).status == "completed"
        assert {(await admin.take(f"{replies_of(runner)}.dead")).body for _ in BAD} == {*BAD}

        async def letters():
            found = runner.client.store.dead_letters(99)
            return len(found) == len(BAD) + 2 and found

        reasons = sorted(each.reason.partition(":")[0] for each in await until(letters))
    assert reasons == sorted([*BAD.values(), *["no instance has a call with this key"] * 2])


async def test_a_property_that_the_driver_cannot_read_blocks_nothing(url, name, queue, admin, bank):
    marshal, saga = spec.Basic.Properties.marshal, pay_saga(name)
    with mock.patch.object(
        spec.Basic.Properties, "marshal", lambda self: marshal(self).replace(b"BYTES", b"\xff" * 5)
    ):
        await admin.put(queue, b"binary id", correlation_id="BYTES")
    async with serving(name, bank, url), Runner([saga], behind(name, url), ":memory:") as runner:
        await runner.start(saga, SMALL, "a")
        assert (await runner.wait("a", timeout=20)).status == "completed"
    assert (await admin.take(f"{queue}.dead")).body == b"binary id"


def test_the_driver_is_left_as_it_is_for_the_users_own_connections():
    assert spec.Basic.Properties.unmarshal.__module__.startswith("pamqp")


async def test_only_the_sagas_commands_are_served(url, name, queue, admin, bank):
    async with serving(name, bank, url), opened(RabbitMQTransport(url)) as (transport, inbox):
        for method in ("wipe", "__init__", "ledger"):
            await transport.send(command_for(name, method))
            outcome = (await inbox.replies.get()).outcome
            assert (outcome.kind, outcome.reason) == ("unavailable", "no_handler")
            assert method in (await admin.take(f"{queue}.dead")).headers["sagafsm-reason"]
    assert bank.ledger == {}


async def test_a_reply_with_no_queue_is_kept(url, name, queue, admin, bank):
    await admin.put(queue, wire.encode_command(command_for(name), "app"), reply_to=new_name())
    async with serving(name, bank, url):
        letter = await admin.take(f"{queue}.dead")
    assert letter.headers["sagafsm-reason"].startswith("unroutable reply")
    assert wire.decode_reply(letter.body).outcome.result == '"receipt-id"'


async def test_a_rejection_after_a_redelivery_is_still_compensated(url, name, bank):
    class DiesAfterCharging(Bank):
        async def charge(self, payment, call):
            bank.ledger[call.key] = "charged"
            await super().charge(TOO_MUCH, call)

    saga, first = pay_saga(name), DiesAfterCharging()
    first.open.clear()
    async with Runner([saga], behind(name, url), ":memory:") as runner:
        async with serving(name, first, url, drain=0):
            await runner.start(saga, TOO_MUCH, "a")
            await first.entered.get()
        assert bank.ledger
        async with serving(name, bank, url):
            instance = await runner.wait("a")
    assert (instance.status, instance.cause.reason) == ("compensated", "insufficient_funds")
    assert bank.ledger == {}


async def test_a_command_whose_confirm_is_lost_goes_again_and_says_so(
    url, cable, name, queue, admin, bank
):
    async with opened(RabbitMQTransport(cable.url)) as (transport, inbox):
        await transport.send(command_for(name))
        await admin.take(queue)
        cable.passes_answers = False
        sending = asyncio.ensure_future(transport.send(command_for(name, payload='{"amount":900}')))
        await admin.until_holding(queue, 1)
        assert not sending.done()
        cable.cut()
        assert await sending is None
        async with serving(name, bank, url, concurrency=1):
            outcomes = [(await inbox.replies.get()).outcome for _ in range(2)]
    assert [(each.kind, each.uncertain) for each in outcomes] == [
        ("rejected", False),
        ("rejected", True),
    ]


async def test_unavailable_only_if_the_command_surely_did_not_arrive(cable, name, queue, admin):
    async with opened(RabbitMQTransport(cable.url)) as (transport, _):
        await transport.send(command_for(name))
        cable.passes_answers = False
        assert await transport.send(command_for(name, timeout=0.5)) is None
        await admin.until_holding(queue, 2)
    cable.is_plugged = False
    async with opened(RabbitMQTransport(cable.url)) as (transport, _):
        outcome = await transport.send(command_for(name, timeout=0.2))
    assert (outcome.kind, outcome.reason) == ("unavailable", "broker_unavailable")
    assert (await admin.count(queue)).message_count == 2


async def test_a_broker_that_is_down_at_the_start_uses_no_attempt(cable, name, bank, caplog):
    saga, events, cable.is_plugged = pay_saga(name, retry=Retry(1)), Events(), False
    async with (
        serving(name, bank, cable.url),
        Runner([saga], behind(name, cable.url), ":memory:", events) as runner,
    ):
        await runner.start(saga, SMALL, "a")
        await events.until("sent")
        cable.is_plugged = True
        assert (await runner.wait("a")).status == "completed"
    assert "out of reach" in caplog.text and "is back" in caplog.text


async def test_a_lost_connection_does_not_interrupt_a_handler(url, cable, name, bank, caplog):
    caplog.set_level(logging.DEBUG)
    bank.open.clear()
    async with (
        serving(name, bank, cable.url, concurrency=1),
        opened(RabbitMQTransport(url)) as (transport, inbox),
    ):
        await transport.send(command_for(name, payload='{"amount":"41.11"}'))
        await bank.entered.get()
        cable.cut()
        bank.open.set()
        assert (await inbox.replies.get()).outcome.kind == "succeeded"
        # The redelivery comes before this command, and is not run.
        await transport.send(later := command_for(name))
        assert (await inbox.replies.get()).key == later.key
    assert len(bank.calls) == 2
    for secret in ("guest:guest", '"41.11"', "Traceback"):
        assert secret not in caplog.text


async def test_a_killed_broker_loses_nothing_and_its_size_limit_harms_no_other(name, bank):
    saga, events = pay_saga(name, retry=Retry(1), timeout=150), Events()
    server = RabbitMQ()
    with open(server.folder / "rabbitmq.conf", "a") as settings:
        settings.write("max_message_size = 100000\n")
    with server:
        async with Runner([saga], behind(name, server.url), ":memory:", events) as runner:
            async with serving(name, bank, server.url, concurrency=4):
                bank.open.clear()
                ids = [(await runner.start(saga, SMALL)).id for _ in range(20)]
                await bank.entered.get()
                await asyncio.to_thread(server.stop)
                bank.open.set()
                ids += [(await runner.start(saga, UNSHIPPABLE)).id for _ in range(20)]
                await asyncio.to_thread(server.start)
                statuses = [(await runner.wait(id)).status for id in ids]
            assert statuses == ["completed"] * 20 + ["compensated"] * 20
            assert list(bank.ledger.values()) == [SMALL.amount] * 20

        handlers = {"grow": lambda size: "x" * size}
        async with (
            RabbitMQParticipant(name, handlers, server.url, commands=handlers),
            opened(RabbitMQTransport(server.url)) as (transport, inbox),
        ):
            large = json.dumps("x" * 200_000)
            await transport.send(command_for(name, "grow", large))
            assert "100000" in (await transport.send(command_for(name, "grow", large))).details
            for size, reason in (("200000", "bad_result"), ("1", None)):
                await transport.send(command_for(name, "grow", size))
                outcome = (await inbox.replies.get()).outcome
                assert (outcome.kind, outcome.reason) == ("succeeded", reason)


async def test_deleted_queues_come_back(url, name, queue, admin, bank):
    saga = pay_saga(name, retry=Retry(1))
    async with serving(name, bank, url), Runner([saga], behind(name, url), ":memory:") as runner:
        for _ in range(2):
            done = await asyncio.gather(*(runner.run(saga, SMALL) for _ in range(5)))
            assert {each.status for each in done} == {"completed"}
            await admin.channel.queue_delete(queue)
        await admin.channel.queue_delete(replies_of(runner))

        async def is_read_again():
            return (await admin.count(replies_of(runner))).consumer_count

        await until(is_read_again)
        assert (await runner.run(saga, SMALL)).status == "completed"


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


async def test_pending_is_answered_by_a_client_or_over_the_wire(url, name, admin, tmp_path):
    saga, events, store = pay_saga(name), Events(), tmp_path / "sagas.db"
    handlers = {"charge": lambda _: PENDING, "refund": lambda _: None}
    async with (
        serving(name, handlers, url),
        Runner([saga], behind(name, url), store, events) as runner,
    ):
        await runner.start(saga, SMALL, "a")
        key = (await events.until("pending")).key
        with Client(store) as client:
            await asyncio.to_thread(client.reply, key, result="later")
        assert (await runner.wait("a")).data.receipt == "later"
        await runner.start(saga, SMALL, "b")
        key = (await events.until("pending", count=2)).key
        await admin.put(replies_of(runner), reply_event(key, "rejected", reason="fraud"))
        assert (await runner.wait("b")).cause.reason == "fraud"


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
