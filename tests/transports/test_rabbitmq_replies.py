"""Over a real RabbitMQ, no command or reply is lost and no bad message blocks a queue."""

import asyncio
import json
import time
from unittest import mock

import pytest
from aiormq import spec

from sagafsm import (
    PENDING,
    Client,
    Runner,
    SagaError,
)
from sagafsm.stores import open_store
from sagafsm.transports import wire
from sagafsm.transports.cloudevents import MESSAGE_BYTES
from sagafsm.transports.rabbitmq import (
    RabbitMQTransport,
)
from tests.support.helpers import Events
from tests.support.remote import (
    SMALL,
    UNSHIPPABLE,
    Inbox,
    behind,
    command_for,
    new_name,
    opened,
    pay_saga,
    reply_event,
    until,
)
from tests.transports.rabbitmq_helpers import (
    replies_of,
    serving,
)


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


def nested(depth):
    return {"in": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("properties", "plain", "odd"),
    [
        ({"correlation_id": "BYTES"}, b"BYTES", b"\xff" * 5),
        ({"reply_to": "BYTES"}, b"BYTES", b"\xff" * 5),
        ({"headers": {"BYTES": "BYTES"}}, b"BYTES", b"\xff" * 5),
        ({"headers": {"at": 2**62}}, b"atl", b"atT"),  # A timestamp in nanoseconds.
        ({"timestamp": 1}, (1).to_bytes(8), (2**62).to_bytes(8)),
        ({"headers": nested(40)}, b"in", b"in"),
        ({"headers": {"x-delivery-count": "many", "sagafsm-losses": []}}, b"many", b"many"),
    ],
)
async def test_odd_properties_block_nothing(url, name, queue, admin, bank, properties, plain, odd):
    marshal, saga = spec.Basic.Properties.marshal, pay_saga(name)

    def oddly(self):
        assert plain in marshal(self)
        return marshal(self).replace(plain, odd)

    with mock.patch.object(spec.Basic.Properties, "marshal", oddly):
        await admin.put(queue, b"odd", **properties)
    async with serving(name, bank, url), Runner([saga], behind(name, url), ":memory:") as runner:
        await runner.start(saga, SMALL, "a")
        assert (await runner.wait("a", timeout=20)).status == "completed"
        assert (await admin.take(f"{queue}.dead")).body == b"odd"
