"""A message that a real RabbitMQ delivers again and again is neither lost nor in the way."""

import asyncio
import contextlib
import json
import os
import signal
import sys

import aio_pika
import attrs
import pytest

from sagafsm import (
    Retry,
    Runner,
    Saga,
    SagaError,
    State,
    compensation,
    step,
)
from sagafsm.participant.rabbitmq import RabbitMQParticipant
from sagafsm.transports import wire
from sagafsm.transports.rabbitmq import (
    RabbitMQTransport,
    broker,
    suspects,
)
from sagafsm.transports.rabbitmq.broker import Broker
from sagafsm.transports.rabbitmq.queues import Queue
from tests.support.helpers import ROOT, Events
from tests.support.remote import (
    TOO_MUCH,
    Bank,
    behind,
    command_for,
    opened,
    pay_saga,
)
from tests.transports.rabbitmq_helpers import (
    QUORUM,
    serving,
)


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


SUPERVISOR = """
import asyncio, os, sys
from sagafsm.participant.rabbitmq import RabbitMQParticipant
from sagafsm.transports.rabbitmq import suspects

url, name, suspects.ALONE_SECONDS = sys.argv[1], sys.argv[2], float(sys.argv[3])

async def charge(work):
    await asyncio.sleep(work["seconds"])
    if work["is_deadly"]:
        os._exit(9)

async def serve():
    handlers = {"charge": charge, "refund": lambda _: None}
    async with (
        RabbitMQParticipant(name, handlers, url, commands=handlers),
        RabbitMQParticipant(name + "-2", handlers, url, commands=handlers),
    ):
        await asyncio.Event().wait()

while os.fork():
    os.wait()
    print("died", flush=True)
asyncio.run(serve())
"""


@contextlib.asynccontextmanager
async def supervised(url, name, seconds_alone=5):
    """Two participants in a process that is restarted whenever it dies. Gives its deaths."""
    command, deaths = (sys.executable, "-c", SUPERVISOR, url, name, str(seconds_alone)), []
    process = await asyncio.create_subprocess_exec(
        *command, cwd=ROOT, stdout=asyncio.subprocess.PIPE, start_new_session=True
    )
    try:
        yield deaths
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        deaths += (await process.communicate())[0].split()


@attrs.frozen
class Work:
    seconds: float
    is_deadly: bool = False


def charging(at):
    class Charge(Saga[Work], name=at.replace("-", "_")):
        new, done = State(initial=True), State(final=True)
        charge = step(new.to(done), at=at, retry=Retry(3, delay=0.01))
        refund = compensation(charge)

    return Charge


@pytest.mark.parametrize("arguments", [None, QUORUM])
async def test_a_deadly_command_is_set_aside_and_its_neighbours_complete(
    url, name, queue, admin, arguments
):
    for each in (queue, f"{queue}.solo"):
        await admin.channel.declare_queue(each, durable=True, arguments=arguments)
    saga, other, events = charging(name), charging(f"{name}-2"), Events()
    async with Runner([saga, other], {name: url, f"{name}-2": url}, ":memory:", events) as runner:
        await runner.start(saga, Work(0.02, is_deadly=True), "deadly")
        ids = [(await runner.start(each, Work(0.04))).id for each in [saga, other] * 5]
        async with supervised(url, name) as deaths:
            assert {(await runner.wait(id, timeout=50)).status for id in ids} == {"completed"}
            deadly = await runner.wait("deadly", timeout=50)
    assert (deadly.status, deadly.cause.reason) == ("compensated", "killed_participant")
    assert len(deaths) == 2 + suspects.DEATHS
    letters = [await admin.take(f"{queue}.dead") for _ in range(3)]
    commands = [wire.decode_command(each.body)[0] for each in letters]
    assert [(each.saga_id, each.attempt) for each in commands] == [("deadly", n) for n in (1, 2, 3)]
    assert all(each.headers["sagafsm-reason"].startswith("deadly") for each in letters)
    for each in (queue, f"{queue}-2"):
        assert (await admin.count(f"{each}.dead")).message_count == 0


async def test_a_command_that_kills_slowly_is_found_too(url, name, queue, admin):
    saga = charging(name)
    async with Runner([saga], {name: url}, ":memory:") as runner:
        await runner.start(saga, Work(0.15, is_deadly=True), "deadly")
        await runner.start(saga, Work(0.25), "healthy")
        async with supervised(url, name, seconds_alone=0.1):
            assert (await runner.wait("healthy", timeout=50)).status == "completed"
            assert (await runner.wait("deadly", timeout=50)).cause.reason == "killed_participant"
    assert (await admin.count(f"{queue}.dead")).message_count == 3


async def test_a_suspect_that_hangs_holds_up_no_other_for_long(
    url, name, queue, admin, monkeypatch
):
    monkeypatch.setattr(suspects, "ALONE_SECONDS", 0.1)
    entered, release = asyncio.Queue(), asyncio.Event()

    async def hang(_):
        entered.put_nowait(1)
        await release.wait()

    handlers = {"hang": hang, "quick": lambda _: None}
    async with opened(RabbitMQTransport(url)) as (transport, inbox):
        await transport.send(suspect := command_for(name, "hang"))
        sent = await admin.take(queue)
        lost_twice = {"sagafsm-losses": 2}
        await admin.put(f"{queue}.solo", sent.body, reply_to=sent.reply_to, headers=lost_twice)
        async with RabbitMQParticipant(name, handlers, url, commands=handlers):
            await entered.get()
            await transport.send(quick := command_for(name, "quick"))
            assert (await inbox.replies.get()).key == quick.key
            release.set()
            assert (await inbox.replies.get()).key == suspect.key
    assert entered.empty()
    for each in (queue, f"{queue}.solo", f"{queue}.dead"):
        assert (await admin.count(each)).message_count == 0


@pytest.mark.parametrize(("suffix", "losses"), [("", 0), (".solo", 2)])
async def test_an_orderly_stop_counts_as_no_loss_and_no_death(
    url, name, queue, admin, bank, suffix, losses, monkeypatch
):
    monkeypatch.setattr(broker, "_HAND_BACK_SECONDS", 30)
    event = wire.encode_command(command_for(name), "app")
    await admin.put(queue + suffix, event, reply_to=name, headers={"sagafsm-losses": losses})
    bank.open.clear()
    async with serving(name, bank, url, drain=0.1):
        await bank.entered.get()
    assert (await admin.count(f"{queue}.solo")).message_count == 0
    copy = await admin.take(queue)
    assert not copy.redelivered and wire.decode_command(copy.body)[1] is True
    assert copy.headers == {"sagafsm-losses": losses, "sagafsm-deaths": 0}


async def test_a_backlog_that_looks_lost_does_not_all_run_alone(
    url, name, queue, admin, bank, caplog, monkeypatch
):
    count_loss, counted = suspects.Suspects.count_loss, asyncio.Queue()

    async def noting_losses(*arguments):
        counted.put_nowait(was_moved := await count_loss(*arguments))
        return was_moved

    monkeypatch.setattr(suspects.Suspects, "count_loss", noting_losses)
    await admin.count(name)
    for _ in range(10):
        event = wire.encode_command(command_for(name), "app")
        await admin.put(queue, event, reply_to=name, headers={"sagafsm-losses": 1})
    # This leaves them as a second crash of the broker does.
    for message in [await admin.take(queue, no_ack=False) for _ in range(10)]:
        await message.nack(requeue=True)
    await admin.until_holding(queue, 10)
    bank.open.clear()
    async with serving(name, bank, url, concurrency=2):
        assert [await counted.get() for _ in range(10)] == [True] * 10
        bank.open.set()
        await admin.until_holding(name, 10)
    assert (caplog.text.count("It runs alone"), len(bank.calls)) == (2, 10)


async def test_a_copy_tells_any_participant_that_it_may_have_run(url, name, queue, admin, bank):
    command = command_for(name, payload='{"amount":1.10000000000000000001}')
    event = wire.encode_command(command, "app").replace(b"{", b'{"ours":7,', 1)
    await admin.put(queue, event, reply_to=name)
    bank.open.clear()
    for _ in range(2):
        async with serving(name, bank, url, drain=0):
            await bank.entered.get()
    copy = await admin.take(queue)
    assert wire.decode_command(copy.body) == (command, True)
    assert (json.loads(copy.body)["ours"], copy.reply_to) == (7, name)


async def test_a_delivery_limit_drops_no_reply_or_event(url, name, admin, monkeypatch):
    monkeypatch.setattr(broker, "REQUEUE_SECONDS", 0)
    await admin.channel.declare_queue(name, durable=True, arguments=QUORUM)
    await admin.channel.default_exchange.publish(aio_pika.Message(b"kept"), name)
    deliveries = asyncio.Queue()

    async def fail(delivery):
        deliveries.put_nowait(delivery.body)
        raise SagaError("not yet")

    (reader := Broker(url, "test")).consume(Queue(name), fail, 8)
    await reader.open()
    try:
        async with asyncio.timeout(30):
            assert [await deliveries.get() for _ in range(30)] == [b"kept"] * 30
    finally:
        await reader.close()
