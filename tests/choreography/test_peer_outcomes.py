"""The rules for time, withdrawn calls, replies and repairs hold among peers as in one runner."""

import asyncio
import contextvars
import uuid

import pytest

from sagafsm import (
    MemoryBus,
    Peer,
    Refused,
    Rejected,
    Retry,
    Saga,
    State,
    compensation,
    move,
    step,
)
from sagafsm.choreography import events as wire
from sagafsm.stores.sqlite import SqliteStore
from tests.choreography.peers import (
    SECRET,
    Gated,
    Relay,
    Tapped,
    later,
    relay,
    running,
    until,
)
from tests.support.helpers import Events
from tests.support.sagas import QUICK, Data, Recorder, raising

HOUR = 3600


@pytest.fixture
def let_pass(monkeypatch):
    """Moves the clock of every SQLite store forward by some seconds."""
    real, passed = SqliteStore.now, []
    monkeypatch.setattr(SqliteStore, "now", lambda store: real(store) + sum(passed))
    return passed.append


def sale(*, deadline=None, timeout=10 * HOUR, pivot=False):
    class Sale(Saga[Data], name="sale", deadline=deadline):
        start, held, done = State(initial=True), State(), State(final=True)
        a = step(start.to(held), at="p")
        b = step(held.to(done), at="q", timeout=timeout, retry=Retry(1), pivot=pivot)
        undo_a = compensation(a)
        if not pivot:
            undo_b = compensation(b)

    return Sale


@pytest.mark.parametrize("pivot", [False, True])
async def test_a_deadline_during_a_handover_withdraws_the_unsent_step(tmp_path, let_pass, pivot):
    saga, seen = sale(deadline=HOUR, pivot=pivot), Recorder()
    bus = Gated(lambda peer, body: peer == "q")
    async with running(saga, seen, bus, tmp_path, "pq") as (p, _):
        await p.start(saga, Data(), id="x")
        await until(lambda: asyncio.sleep(0, bus.held))
        let_pass(2 * HOUR)
        bus.open()
        ended = await p.wait("x", timeout=10)
    assert (ended.status, ended.cause.reason) == ("compensated", "deadline")
    assert seen.names == ["a", "undo_a"]


async def test_a_start_that_reaches_its_first_peer_after_the_deadline_calls_nobody(
    tmp_path, let_pass
):
    saga, seen, bus = sale(deadline=HOUR), Recorder(), Gated(lambda peer, body: peer == "p")
    async with running(saga, seen, bus, tmp_path, "pq") as (_, q):
        await q.start(saga, Data(), id="x")
        let_pass(2 * HOUR)
        bus.open()
        assert (await q.wait("x", timeout=10)).cause.reason == "deadline"
    assert seen.names == []


@pytest.mark.parametrize(
    ("kind", "limit", "is_in_time"),
    [
        ("memory", "deadline", True),
        ("memory", "deadline", False),
        ("memory", "timeout", True),
        ("rabbitmq", "deadline", True),
    ],
)
async def test_an_outage_of_the_holder_does_not_change_whether_a_reply_came_in_time(
    request, tmp_path, let_pass, kind, limit, is_in_time
):
    saga, seen, events, bus = sale(**{limit: HOUR}), Recorder(b=later), Events(), MemoryBus()
    if kind == "rabbitmq":
        bus = f"{request.getfixturevalue('rabbitmq_url')}?prefix={uuid.uuid4().hex}"
    ids = [str(n) for n in range(40)]
    async with running(saga, seen, bus, tmp_path, "pq", events) as (p, _):
        await asyncio.gather(*(p.start(saga, Data(), id=id) for id in ids))
        await events.until("pending", count=len(ids))
    async with running(saga, seen, bus, tmp_path, "p") as (p,):
        let_pass(0 if is_in_time else 2 * HOUR)
        for receipt in await asyncio.gather(*(p.reply(id, "b") for id in ids)):
            assert receipt.reason == "It was passed on to 'q'."
    let_pass(2 * HOUR)
    async with running(saga, seen, bus, tmp_path, "qp") as (_, p):
        ended = {(await p.wait(id, timeout=10)).status for id in ids}
    assert ended == {"completed" if is_in_time else "compensated"}
    assert len(seen.calls["undo_b"]) == (0 if is_in_time else len(ids))


@pytest.mark.parametrize(
    ("timer", "status"), [(HOUR / 2, "completed"), (1.5 * HOUR, "compensated")]
)
async def test_an_outage_keeps_the_order_of_a_timer_and_the_deadline(
    tmp_path, let_pass, timer, status
):
    class Offer(Saga[Data], deadline=HOUR):
        start, open, lapsed = State(initial=True), State(), State(final=True)
        a = step(start.to(open), at="p")
        lapse = move(open.to(lapsed), after=timer)
        undo_a = compensation(a, at="q")

    seen, bus, events = Recorder(), MemoryBus(), Events()
    async with running(Offer, seen, bus, tmp_path, "p", events) as (p,):
        await p.start(Offer, Data(), id="x")
        await events.until("moved")
    let_pass(2 * HOUR)
    async with running(Offer, seen, bus, tmp_path, "pq") as (p, _):
        ended = await p.wait("x", timeout=10)
    assert ended.status == status


async def test_a_failed_sibling_withdraws_the_calls_that_wait_for_a_place(tmp_path):
    class Batch(Saga[Data]):
        start, half, done = State(initial=True), State(), State(final=True)
        a = step(start.to(half), at="p")
        b = step(half.to(done), at="q", each=lambda data: data.items)
        undo_a, undo_b = compensation(a), compensation(b)

    seen, bus = Recorder(b=raising(Rejected("no"))), MemoryBus()
    async with (
        running(Batch, seen, bus, tmp_path, "p") as (p,),
        Peer([Batch], "q", seen, bus, ":memory:", concurrency=1),
    ):
        assert (await p.run(Batch, Data(items=(1, 2, 3, 4)))).status == "compensated"
    assert seen.names == ["a", "b", "undo_a"]


async def test_no_message_of_an_exception_and_no_data_is_public(tmp_path):
    saga, bus = relay(retry=Retry(1)), Tapped()
    seen = Recorder(b=raising(OSError(SECRET)), undo_a=raising(Rejected("no", details=SECRET)))
    async with running(saga, seen, bus, tmp_path, "pq") as (p, q):
        bus.put(wire.Mailbox(("anyone", "anyone"), (("relay",),)), b"")
        assert (await p.run(saga, Data(receipt=SECRET), id="x")).status == "stuck"
        await q.wait("x", timeout=10)
    public = b"".join(body for mailbox, body in bus.seen if mailbox.name[0] == "anyone")
    assert b"saga.gave_up" in public and b"saga.stuck" in public
    assert SECRET.encode() not in public
    for undo in ("undo_b", "undo_a"):
        assert seen.calls[undo][0].cause.details == "OSError"


async def test_no_context_passes_from_one_call_to_another(tmp_path):
    tenant, found = contextvars.ContextVar("tenant", default=None), []

    async def note(data, call):
        found.append(tenant.get())
        tenant.set(call.saga_id)

    async with running(Relay, Recorder(a=note, b=note, c=note), MemoryBus(), tmp_path) as (p, _, _):
        tenant.set("the caller's")
        await asyncio.gather(*(p.run(Relay, Data()) for _ in range(5)))
    assert found == [None] * 15


class Instalments(Saga[Data]):
    due, billed, done = State(initial=True), State(), State(final=True)
    bill = step(due.to(billed), at="p", when=lambda data: data.n < 2, into="n", undo=False)
    pay = step(billed.to(due), at="q", into="receipt", retry=QUICK)
    finish = move(due.to(done))
    refund = compensation(pay)


async def count(data, call):
    return data["n"] + 1


async def test_a_reply_by_name_on_a_cycle_is_refused_at_the_holder_and_at_a_copy(tmp_path):
    seen, events = Recorder(bill=count, pay=later), Events()
    async with running(Instalments, seen, MemoryBus(), tmp_path, "pq", events) as (p, q):
        await p.start(Instalments, Data(), id="x")
        first = await events.until("pending")
        for peer in (p, q):
            with pytest.raises(Refused, match="on a cycle"):
                await peer.reply("x", "pay", result="first")
        await p.reply(first.key, result="first")
        await events.until("pending", count=2)
        await q.reply(first.key, result="first")
        assert len(events.matching("succeeded", "pay")) == 1


async def test_the_undo_of_a_turn_in_doubt_sees_no_earlier_result(tmp_path):
    refunded = []

    async def pay(data, call):
        if data["n"] == 2:
            raise OSError
        return "first"

    async def refund(data, call):
        refunded.append(data["receipt"])

    seen = Recorder(bill=count, pay=pay, refund=refund)
    async with running(Instalments, seen, MemoryBus(), tmp_path, "pq") as (p, _):
        assert (await p.run(Instalments, Data())).status == "compensated"
    assert refunded == [None, "first"]


async def test_a_final_rejection_of_the_pivot_needs_no_operator(tmp_path):
    async def ship(data, call):
        raise OSError if call.attempt == 1 else Rejected("no", final=True)

    async with running(Relay, Recorder(c=ship), MemoryBus(), tmp_path) as (p, _, _):
        assert (await p.run(Relay, Data())).status == "compensated"


async def test_a_repair_goes_on_at_a_peer_that_has_purged_its_copy(tmp_path):
    release, events, saga = asyncio.Event(), Events(), relay(0.2, Retry(1))

    async def held_up(data, call):
        await release.wait()
        return "late"

    seen = Recorder(b=held_up)
    async with running(saga, seen, MemoryBus(), tmp_path, on_event=events) as (p, q, _):
        await p.run(saga, Data(3), id="x")
        await q.wait("x")
        assert await q.purge(0) == 1
        await p.reply(seen.calls["b"][0].key, result="late")
        await events.until("succeeded", "undo_b", count=2)
        assert (await q.get("x")).data.n == 3
        assert await q.dead_letters() == []
        release.set()
    assert [call.result for call in seen.calls["undo_b"]][:2] == [None, "late"]


async def test_a_signal_is_kept_as_a_dead_letter_at_the_holder_and_at_a_copy(tmp_path):
    events = Events()
    async with running(Relay, Recorder(b=later), MemoryBus(), tmp_path, "pq", events) as peers:
        await peers[0].start(Relay, Data(), id="x")
        await events.until("pending")
        receipts = [await peer.signal("x", "go", 7) for peer in peers]
        assert [receipt.status for receipt in receipts] == ["refused"] * 2
        assert "signals need a coordinator" in receipts[0].reason
        for peer in peers:
            assert [(each.name, each.body) for each in await peer.dead_letters()] == [("go", "7")]
