"""Each outage of a real RabbitMQ is reported while it lasts, and work goes on after it."""

import asyncio
import collections
import logging
import resource
import time
from unittest import mock
from urllib.parse import urlsplit

import pytest

from sagafsm import (
    Retry,
    Runner,
)
from sagafsm.errors import NoCapacity
from sagafsm.participant.rabbitmq import RabbitMQParticipant
from sagafsm.transports import wire
from sagafsm.transports.rabbitmq import (
    RabbitMQTransport,
    adapter,
    connection,
    link,
)
from tests.support.helpers import Events
from tests.support.proxy import Proxy
from tests.support.remote import (
    SMALL,
    UNSHIPPABLE,
    behind,
    command_for,
    opened,
    pay_saga,
    until,
)
from tests.support.servers import RabbitMQ
from tests.transports.rabbitmq_helpers import (
    is_troubled,
    is_well,
    replies_of,
    serving,
    through,
)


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


async def test_unavailable_only_if_the_command_surely_did_not_arrive(
    cable, name, queue, admin, monkeypatch
):
    monkeypatch.setattr(connection, "CLOSE_SECONDS", 0.05)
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


async def test_a_broker_killed_in_a_burst_loses_nothing_and_leaves_no_send_hanging(name, bank):
    saga, events = pay_saga(name, retry=Retry(1), timeout=150), Events()
    with RabbitMQ() as server:
        transport = RabbitMQTransport(server.url)
        async with (
            Runner([saga], behind(name, transport), ":memory:", events) as runner,
            serving(name, bank, server.url) as participant,
        ):
            runs = [runner.run(saga, each) for each in [SMALL, UNSHIPPABLE] * 150]
            burst = asyncio.gather(*runs)
            await bank.entered.get()
            server.stop()
            await is_troubled(transport, participant)
            assert not burst.done()
            await asyncio.to_thread(server.start)
            statuses = [each.status for each in await asyncio.wait_for(burst, 60)]
            await is_well(transport, participant)
    assert statuses == ["completed", "compensated"] * 150
    assert list(bank.ledger.values()) == [SMALL.amount] * 150


async def test_connections_cut_at_any_point_of_a_burst_lose_nothing(url, name, queue, admin):
    cuts = [40_000, 9000, 1000, 600, 500, 450, 400, 350, 300, 10, 20_000]

    def cut_after_enough_bytes(each, data):
        each.passed = getattr(each, "passed", 0) + len(data)
        if is_sending and cuts and each.passed > cuts[-1]:
            cuts.pop()
            each.server.sendall(data)
            each.close()
            return True
        return False

    is_sending, commands = False, [command_for(name) for _ in range(200)]
    with (
        Proxy(urlsplit(url).port, cut_after_enough_bytes) as proxy,
        mock.patch.object(link, "_LONGEST_PAUSE", 0.01),
    ):
        async with opened(RabbitMQTransport(through(proxy, url))) as (transport, _):
            is_sending = True
            assert set(await asyncio.gather(*map(transport.send, commands))) == {None}
    assert not cuts
    copies = collections.defaultdict(list)
    for _ in range((await admin.count(queue)).message_count):
        command, is_copy = wire.decode_command((await admin.take(queue)).body)
        copies[command.key].append(is_copy)
    assert set(copies) == {each.key for each in commands}
    assert all(each.count(False) <= 1 for each in copies.values())


async def test_silent_connections_are_replaced(url, name, bank, caplog, monkeypatch):
    call_later = adapter.Adapter._adapter_call_later
    # pika adds 5 s to the heartbeat before it looks for one.
    monkeypatch.setattr(
        adapter.Adapter, "_adapter_call_later", lambda self, s, f: call_later(self, min(s, 1), f)
    )
    monkeypatch.setattr(link, "CONNECT_SECONDS", 0.5)
    saga = pay_saga(name, retry=Retry(1))
    with Proxy(urlsplit(url).port) as proxy:
        url = f"{through(proxy, url)}?heartbeat=1"
        async with (
            serving(name, bank, url) as participant,
            Runner([saga], behind(name, transport := RabbitMQTransport(url)), ":memory:") as runner,
        ):
            await is_well(transport, participant)
            proxy.silence(new_ones_too=True)
            await runner.start(saga, SMALL, "a")
            await is_troubled(transport, participant)

            async def handshake_has_hung():
                return "timed out" in transport.trouble

            await until(handshake_has_hung)
            proxy.heal()
            assert (await runner.wait("a", timeout=30)).status == "completed"
            await is_well(transport, participant)
    assert "went silent" in caplog.text and "is back" in caplog.text


@pytest.mark.parametrize("waits_for", ["a declaration", "a confirm"])
async def test_an_answer_that_never_comes_needs_no_heartbeat(
    url, name, queue, admin, monkeypatch, waits_for
):
    monkeypatch.setattr(connection, "ANSWER_SECONDS", 0.3)
    monkeypatch.setattr(connection, "CLOSE_SECONDS", 0.05)
    with Proxy(urlsplit(url).port) as proxy:
        async with opened(RabbitMQTransport(f"{through(proxy, url)}?heartbeat=0")) as (sender, _):
            if waits_for == "a confirm":
                await sender.send(command_for(name))
            proxy.silence()
            sending = asyncio.ensure_future(sender.send(command_for(name)))
            await is_troubled(sender)
            assert "no answer" in sender.trouble
            assert await sending is None
            await is_well(sender)
    assert (await admin.count(queue)).message_count >= 1 + (waits_for == "a confirm")


async def test_a_blocked_event_loop_recovers(url, name, caplog):
    calls = []

    async def block(_):
        calls.append(1)
        time.sleep(3.5)  # The broker hangs up after three heartbeats at most.

    url, handlers = f"{url}?heartbeat=1", {"block": block}
    async with (
        RabbitMQParticipant(name, handlers, url, commands=handlers) as participant,
        opened(RabbitMQTransport(url)) as (transport, inbox),
    ):
        await transport.send(command_for(name, "block"))
        assert (await inbox.replies.get()).outcome.kind == "succeeded"
        await is_well(transport, participant)
    assert "is back" in caplog.text and len(calls) == 1


async def test_a_memory_alarm_is_reported_and_leaves_later_commands_in_no_doubt(
    rabbitmq, url, name, queue, admin, caplog
):
    async with opened(RabbitMQTransport(url)) as (transport, _):
        await transport.send(command_for(name))
        await asyncio.to_thread(rabbitmq.set_memory_alarm, True)
        try:
            held = asyncio.ensure_future(transport.send(command_for(name, timeout=100)))
            await is_troubled(transport)
            outcome = await transport.send(command_for(name, timeout=0.1))
            assert outcome.kind == "unavailable" and "memory" in outcome.details
            assert "memory" in transport.trouble and "memory" in caplog.text
        finally:
            await asyncio.to_thread(rabbitmq.set_memory_alarm, False)
        assert await held is None
        await is_well(transport)
    assert (await admin.count(queue)).message_count == 2


async def test_a_queue_that_cannot_be_read_is_reported_until_it_can(
    url, name, queue, admin, bank, caplog
):
    async with serving(name, bank, url) as participant:
        with mock.patch.object(link, "_FIRST_PAUSE", 0.5):  # Time to put another in its place.
            await admin.channel.queue_delete(queue)
            await admin.channel.declare_queue(queue, durable=False)

        async def says_why():
            return "'durable'" in (participant.trouble or "")

        await until(says_why)
        await admin.channel.queue_delete(queue)
        await is_well(participant)
        assert (await admin.count(queue)).consumer_count == 1
    assert "cancelled the consumer" in caplog.text and "being read again" in caplog.text


async def test_a_lack_of_sockets_is_the_runners_own_trouble(cable, name, queue, admin):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    async with opened(RabbitMQTransport(cable.url)) as (transport, _):
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
        try:
            cable.cut()
            await is_troubled(transport)
            with pytest.raises(NoCapacity, match="open files"):
                await transport.send(command_for(name, timeout=1))
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        await is_well(transport)
        assert await transport.send(command_for(name)) is None
    assert (await admin.count(queue)).message_count == 1
