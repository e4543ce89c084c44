"""What a real RabbitMQ refuses or takes back, because of its limits, harms nothing else."""

import asyncio
import contextlib
import json
from unittest import mock

import aio_pika
import pytest

from sagafsm import (
    Rejected,
    Retry,
    Runner,
    Saga,
    State,
    step,
)
from sagafsm.participant.rabbitmq import RabbitMQParticipant
from sagafsm.transports import wire
from sagafsm.transports.rabbitmq import RabbitMQTransport, connection, link
from sagafsm.transports.rabbitmq import serving as queue_server
from sagafsm.transports.rabbitmq.broker import Broker
from sagafsm.transports.rabbitmq.failures import QueueFull, Unroutable
from tests.support.helpers import Events
from tests.support.remote import (
    SMALL,
    Payment,
    admin_of,
    behind,
    command_for,
    opened,
    pay_saga,
    until,
)
from tests.support.servers import RabbitMQ
from tests.transports.rabbitmq_helpers import (
    FULL,
    QUORUM,
    is_well,
    serving,
)


@pytest.fixture(scope="module")
def strict():
    """A broker with small limits, and a user who has rights to only some queues."""
    with RabbitMQ("max_message_size = 100000") as server:
        server.control(
            "eval",
            "application:set_env(rabbit, consumer_timeout, 300),"
            "application:set_env(rabbit, channel_tick_interval, 100),"
            'rabbit_auth_backend_internal:add_user(<<"few">>, <<"few">>, <<"test">>),'
            'rabbit_auth_backend_internal:set_permissions(<<"few">>, <<"/">>,'
            '  <<"^(?!.*(solo|secret))">>, <<".*">>, <<".*">>, <<"test">>).',
        )
        yield server


@pytest.mark.parametrize("kind", ["classic", "quorum"])
async def test_a_full_queue_leaves_no_doubt_and_holds_up_no_other(url, name, queue, admin, kind):
    arguments = FULL | {"x-queue-type": kind, "x-max-length": 1}
    full = await admin.channel.declare_queue(queue, durable=True, arguments=arguments)
    async with opened(RabbitMQTransport(url)) as (transport, _):
        taken = 0
        while not (outcome := await transport.send(command_for(name, timeout=0.5))):
            taken += 1  # A quorum queue lets a few more in.
        assert (outcome.kind, outcome.reason) == ("unavailable", "queue_full")
        waiting = asyncio.ensure_future(transport.send(command_for(name)))
        others = [transport.send(command_for(f"{name}-2")) for _ in range(20)]
        assert await asyncio.gather(*others) == [None] * 20
        assert not waiting.done() and transport.trouble is None
        for _ in range(taken):
            await until(lambda: full.get(no_ack=True, fail=False))
        assert await waiting is None
        message = await until(lambda: full.get(no_ack=True, fail=False))
    assert wire.decode_command(message.body)[1] is False, "It was never delivered before."


async def test_a_pivot_that_a_full_queue_refused_can_still_be_rejected(url, name, queue, admin):
    class Order(Saga[Payment]):
        new, done = State(initial=True), State(final=True)
        pay = step(new.to(done), at=name, pivot=True, timeout=2, retry=Retry(9, delay=0.01))

    def pay(_):
        raise Rejected("no")

    arguments = FULL | {"x-max-length": 1}
    full = await admin.channel.declare_queue(queue, durable=True, arguments=arguments)
    await admin.channel.default_exchange.publish(aio_pika.Message(b""), queue)
    async with Runner([Order], {name: url}, ":memory:", events := Events()) as runner:
        await runner.start(Order, SMALL, "a")
        await events.until("sent", count=2)
        await full.purge()
        async with RabbitMQParticipant(name, {"pay": pay}, url, sagas=[Order]):
            assert (await runner.wait("a", timeout=30)).status == "compensated"


async def test_a_refusal_from_a_queue_that_is_then_gone_proves_nothing(url, name, queue, admin):
    require = connection.Connection.require

    async def after_it_has_gone(self, name):
        await admin.channel.queue_delete(name)
        await require(self, name)

    await admin.channel.declare_queue(queue, durable=True, arguments=FULL)
    async with opened(RabbitMQTransport(url)) as (transport, _):
        with mock.patch.object(connection.Connection, "require", after_it_has_gone):
            assert await transport.send(command_for(name)) is None
    assert wire.decode_command((await admin.take(queue)).body)[1] is True


async def test_a_refusal_behind_an_exchange_is_not_repeated(url, name, admin):
    exchange = await admin.channel.declare_exchange(name, "topic", durable=True)
    for suffix, arguments in (("full", FULL), ("fine", None)):
        bound = await admin.channel.declare_queue(name + suffix, durable=True, arguments=arguments)
        await bound.bind(exchange, "#")
    await (broker := Broker(url, "test")).open()
    try:
        with pytest.raises(QueueFull) as raised:
            await broker.publish(b"event", "paid", exchange=name)
    finally:
        await broker.close()
    assert raised.value.maybe_sent
    assert (await admin.count(f"{name}fine")).message_count == 1


async def test_each_return_reaches_the_message_that_caused_it(url, name, admin):
    await admin.count(name)
    await (broker := Broker(url, "test")).open()
    try:
        with mock.patch.object(connection, "_MOST_PUBLISHING_CHANNELS", 1):
            sends = [broker.publish(b"same", key) for key in [name, f"{name}-none"] * 20]
            results = await asyncio.gather(*sends, return_exceptions=True)
    finally:
        await broker.close()
    assert [type(each) for each in results] == [type(None), Unroutable] * 20


async def test_a_reply_that_finds_no_room_is_kept(url, name, queue, admin, bank, monkeypatch):
    monkeypatch.setattr(queue_server, "ROOM_SECONDS", 0.05)
    await admin.channel.declare_queue(name, durable=True, arguments=FULL)
    await admin.put(queue, wire.encode_command(command_for(name), "app"), reply_to=name)
    async with serving(name, bank, url):
        letter = await admin.take(f"{queue}.dead")
    assert "full" in letter.headers["sagafsm-reason"]
    assert wire.decode_reply(letter.body).outcome.kind == "succeeded"


async def test_a_reply_queue_that_stays_full_is_waited_for_once_until_it_takes_a_reply(
    url, name, queue, admin, bank, monkeypatch
):
    arguments = FULL | {"x-max-length": 1}
    full = await admin.channel.declare_queue(name, durable=True, arguments=arguments)

    async def send_for_the_other_application():
        await admin.put(queue, wire.encode_command(command_for(name), "app"), reply_to=name)

    monkeypatch.setattr(queue_server, "ROOM_SECONDS", 0.05)
    async with (
        serving(name, bank, url, concurrency=1),
        opened(RabbitMQTransport(url)) as (transport, inbox),
    ):
        for _ in range(2):
            await send_for_the_other_application()
        await admin.until_holding(f"{queue}.dead", 1)
        monkeypatch.setattr(queue_server, "ROOM_SECONDS", 3600)
        for _ in range(3):
            await send_for_the_other_application()
        await transport.send(command_for(name))
        assert (await asyncio.wait_for(inbox.replies.get(), 30)).outcome.kind == "succeeded"
        await admin.until_holding(f"{queue}.dead", 4)

        await full.purge()
        for _ in range(3):
            await send_for_the_other_application()
        for _ in range(3):  # Its runner is back, so replies wait for room again.
            await until(lambda: full.get(no_ack=True, fail=False))
    assert (await admin.count(f"{queue}.dead")).message_count == 4


async def test_malformed_commands_that_cannot_be_set_aside_are_kept_behind_the_others(
    url, name, queue, admin, bank, monkeypatch
):
    monkeypatch.setattr(queue_server, "REQUEUE_SECONDS", 0.01)
    await admin.channel.declare_queue(f"{queue}.dead", durable=True, arguments=FULL)
    for body in (b"1", b"2", b"3"):
        await admin.put(queue, body)
    async with (
        serving(name, bank, url, concurrency=2),
        opened(RabbitMQTransport(url)) as (transport, inbox),
    ):
        await transport.send(command_for(name))
        assert (await asyncio.wait_for(inbox.replies.get(), 30)).outcome.kind == "succeeded"
    assert {(await admin.take(queue)).body for _ in range(3)} == {b"1", b"2", b"3"}


async def test_a_full_dead_letter_queue_keeps_back_no_answer(url, name, queue, admin, bank):
    await admin.channel.declare_queue(f"{queue}.dead", durable=True, arguments=FULL)
    async with serving(name, bank, url), opened(RabbitMQTransport(url)) as (transport, inbox):
        await transport.send(command_for(name, "added_in_a_newer_version"))
        outcome = (await asyncio.wait_for(inbox.replies.get(), 30)).outcome
    assert (outcome.kind, outcome.reason, outcome.uncertain) == ("unavailable", "no_handler", False)


async def test_a_reply_that_no_queue_takes_waits_and_its_command_runs_once(
    url, name, queue, admin, bank, monkeypatch
):
    monkeypatch.setattr(queue_server, "REQUEUE_SECONDS", 0.01)
    dead_letter, refusals = Broker.dead_letter, asyncio.Queue()

    async def noting_refusals(*arguments):
        try:
            await dead_letter(*arguments)
        except QueueFull:
            refusals.put_nowait(None)
            raise

    monkeypatch.setattr(Broker, "dead_letter", noting_refusals)
    await admin.channel.declare_queue(f"{queue}.dead", durable=True, arguments=FULL)
    await admin.put(queue, wire.encode_command(command_for(name), "app"), reply_to=name)
    async with serving(name, bank, url):
        for _ in range(2):
            await refusals.get()
        assert wire.decode_reply((await admin.take(name)).body).outcome.kind == "succeeded"
    assert len(bank.calls) == 1


async def test_a_backlog_for_a_handler_that_hangs_holds_up_no_other_command(url, name, bank):
    bank.open.clear()
    async with (
        serving(name, bank, url, concurrency=4),
        opened(RabbitMQTransport(url)) as (transport, inbox),
    ):
        # Three hang, and one waits in vain. If the rest waited too, that would take hours.
        for timeout in (3600, 3600, 3600, 1, 3600, 3600):
            await transport.send(command_for(name, timeout=timeout))
        await transport.send(command_for(name, "refund"))
        outcomes = [(await asyncio.wait_for(inbox.replies.get(), 30)).outcome for _ in range(4)]
        assert [(each.kind, each.retry_after) for each in outcomes] == [
            ("unavailable", None),
            ("unavailable", 30),
            ("unavailable", 30),
            ("succeeded", None),
        ]
        bank.open.set()
        for _ in range(3):
            await inbox.replies.get()
        for _ in range(8):
            await transport.send(command_for(name))
        assert {(await inbox.replies.get()).outcome.kind for _ in range(8)} == {"succeeded"}


async def test_a_huge_command_and_a_forbidden_queue_harm_no_other(strict, name, queue):
    url, huge = strict.url.replace("guest", "few"), json.dumps("x" * 200_000)
    async with opened(RabbitMQTransport(url)) as (transport, _), admin_of(strict.url) as admin:
        bad = [command_for(f"{name}-2", payload=huge), command_for("secret")]
        commands = [command_for(name) for _ in range(20)]
        outcomes = await asyncio.gather(*map(transport.send, commands[:9] + bad + commands[9:]))
        too_large, forbidden = filter(None, outcomes)
        assert too_large.kind == "unavailable" and "100000" in too_large.details
        assert forbidden.kind == "unavailable" and "grant that right" in forbidden.details
        assert (await admin.count(queue)).message_count == 20
        assert not any([wire.decode_command((await admin.take(queue)).body)[1] for _ in commands])


async def test_a_huge_result_is_left_out_of_its_reply(strict, name):
    handlers = {"grow": lambda size: "x" * size}
    async with (
        RabbitMQParticipant(name, handlers, strict.url, commands=handlers),
        opened(RabbitMQTransport(strict.url)) as (transport, inbox),
    ):
        for size, reason in (("200000", "bad_result"), ("1", None)):
            await transport.send(command := command_for(name, "grow", size))
            while (reply := await inbox.replies.get()).key != command.key:
                pass
            assert (reply.outcome.kind, reply.outcome.reason) == ("succeeded", reason)


async def test_a_participant_with_no_right_to_a_solo_queue_still_serves(strict, name, bank, caplog):
    url, saga = strict.url.replace("guest", "few"), pay_saga(name)
    async with serving(name, bank, url), Runner([saga], behind(name, url), ":memory:") as runner:
        assert (await runner.run(saga, SMALL)).status == "completed"
    assert "cannot be set aside" in caplog.text


@pytest.mark.parametrize("arguments", [None, QUORUM | {"x-delivery-limit": 3}])
@pytest.mark.parametrize("processes", [1, 2])
async def test_a_handler_that_outlasts_consumer_timeout_runs_once_in_a_process(
    strict, name, queue, bank, arguments, processes, monkeypatch
):
    monkeypatch.setattr(link, "_LONGEST_PAUSE", 0.01)
    bank.open.clear()
    async with contextlib.AsyncExitStack() as stack:
        admin = await stack.enter_async_context(admin_of(strict.url))
        await admin.channel.declare_queue(queue, durable=True, arguments=arguments)
        transport, inbox = await stack.enter_async_context(opened(RabbitMQTransport(strict.url)))
        servers = [serving(name, bank, strict.url, concurrency=1) for _ in range(processes)]
        for each in servers:
            await stack.enter_async_context(each)
        await transport.send(command_for(name))

        async def one_is_cut_off():
            return any(each.trouble for each in servers)

        for _ in range(2):
            await until(one_is_cut_off)
            await is_well(*servers)
        bank.open.set()
        assert (await inbox.replies.get()).outcome.kind == "succeeded"
    assert len(bank.calls) <= processes
