"""A call that cannot be stopped is still heard after the runner has cancelled its send."""

import asyncio
import contextlib
import threading

import pytest

from sagafsm import ANYONE, Call, Rejected, Retry, Runner
from sagafsm.handlers import Handlers
from sagafsm.messages import Outcome, Reply
from sagafsm.participant.asgi import HTTPParticipant
from sagafsm.participant.local import LocalTransport
from sagafsm.runtime import dispatcher
from sagafsm.transports.http import HTTPTransport
from tests.support.remote import SMALL, Bank, behind, command_for, hosted, opened, pay_saga, until


class SlowBank:
    """Each of its ways to charge waits until `go` is set."""

    def __init__(self):
        self.ledger, self.entered, self.go = {}, threading.Semaphore(0), threading.Event()

    def charge(self, _, call: Call):
        self.entered.release()
        self.go.wait(60)
        if call.saga_id == "broke":
            raise Rejected("no_funds")
        self.ledger[call.key] = "charged"
        return "receipt"

    def charge_then_await(self, payment, call: Call):
        return asyncio.sleep(0, self.charge(payment, call))

    def await_the_charge(self, payment, call: Call):
        return asyncio.to_thread(self.charge, payment, call)

    def refund(self, _, call: Call):
        if call.step_key in self.ledger:
            self.ledger[call.step_key] = "refunded"


@contextlib.asynccontextmanager
async def over_http(handlers):
    app = HTTPParticipant("payments", handlers, authorize=ANYONE, commands=handlers)
    async with hosted(app) as url:
        yield HTTPTransport(url)


def in_process(handlers):
    return contextlib.nullcontext(LocalTransport(Handlers("payments", handlers)))


async def send_and_cancel(transport, command, entered):
    sending = asyncio.ensure_future(transport.send(command))
    await entered()
    sending.cancel()
    await asyncio.wait([sending])
    assert sending.cancelled()


@pytest.mark.parametrize("connect", [in_process, over_http])
@pytest.mark.parametrize("way", ["charge", "charge_then_await", "await_the_charge"])
async def test_a_success_reaches_the_inbox_and_a_failure_does_not(connect, way):
    bank, paid = SlowBank(), command_for("payments", attempt=2)
    async with (
        connect({"charge": getattr(bank, way)}) as transport,
        opened(transport) as (_, inbox),
    ):
        for command in (command_for("payments", saga_id="broke"), paid):
            await send_and_cancel(
                transport, command, lambda: asyncio.to_thread(bank.entered.acquire)
            )
        bank.go.set()
        assert await inbox.replies.get() == Reply(paid.key, 2, Outcome("succeeded", '"receipt"'))
    assert inbox.replies.empty()


async def test_a_success_is_heard_if_the_thread_ends_just_before_the_cancel():
    bank, command = SlowBank(), command_for("payments")

    async def let_it_end_while_the_loop_stands_still():
        await asyncio.to_thread(bank.entered.acquire)
        bank.go.set()
        while not bank.ledger:
            threading.Event().wait(0.001)

    async with in_process({"charge": bank.charge}) as transport, opened(transport) as (_, inbox):
        await send_and_cancel(transport, command, let_it_end_while_the_loop_stands_still)
        assert (await inbox.replies.get()).key == command.key


@pytest.mark.parametrize("connect", [in_process, over_http])
async def test_a_charge_that_succeeds_after_the_grace_is_refunded(connect, monkeypatch):
    monkeypatch.setattr(dispatcher, "GRACE_SECONDS", 0.0)
    bank, saga = SlowBank(), pay_saga("payments", timeout=0.3, retry=Retry(1))

    async def is_refunded():
        return list(bank.ledger.values()) == ["refunded"]

    async with (
        connect({"charge": bank.charge, "refund": bank.refund}) as transport,
        Runner([saga], behind("payments", transport), ":memory:") as runner,
    ):
        assert (await runner.run(saga, SMALL)).status == "compensated"
        bank.go.set()
        await until(is_refunded)


async def test_over_http_the_oldest_is_dropped_past_the_bound_and_named(monkeypatch, caplog):
    monkeypatch.setattr("sagafsm.transports.http.transport.MOST_LATE", 2)
    bank, commands = Bank(), [command_for("payments") for _ in range(3)]
    bank.open.clear()
    async with over_http({"charge": bank.charge}) as transport, opened(transport) as (_, inbox):
        for command in commands:
            await send_and_cancel(transport, command, bank.entered.get)
        bank.open.set()
        heard = {(await inbox.replies.get()).key for _ in range(2)}
    assert heard == {commands[1].key, commands[2].key} and inbox.replies.empty()
    assert [command.key in caplog.text for command in commands] == [True, False, False]


async def test_closing_does_not_wait_for_a_thread_and_leaves_no_task():
    bank, before = SlowBank(), asyncio.all_tasks()
    async with in_process({"charge": bank.charge}) as transport, opened(transport):
        command = command_for("payments")
        await send_and_cancel(transport, command, lambda: asyncio.to_thread(bank.entered.acquire))
    assert asyncio.all_tasks() == before
    bank.go.set()
