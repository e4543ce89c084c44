"""A reply finds its call by the other side's id, however early, late or often it comes."""

import asyncio
import contextlib
import pickle
import sqlite3
import threading

import attrs
import pytest

from sagafsm import (
    PENDING,
    BadData,
    Client,
    MemoryBus,
    Pending,
    Rejected,
    Retry,
    Runner,
    Saga,
    State,
    compensation,
    move,
    step,
    wait,
)
from sagafsm.storage.keyring import new_key
from sagafsm.stores import open_store
from sagafsm.stores.protocol import Effects, Post, Reference, Room
from sagafsm.testing import explore, simulate
from tests.choreography.peers import Relay, running
from tests.support.helpers import eventually
from tests.support.sagas import Data


@attrs.frozen
class Bill:
    turn: int = 0
    receipt: str | None = None


def paying(timeout=60):
    class Paying(Saga[Bill], name="paying"):
        due, paid, done = State(initial=True), State(), State(final=True)
        charge = step(due.to(paid), at="p", into="receipt", timeout=timeout, retry=Retry(2, 0))
        ship = step(paid.to(done), at="p", undo=False)
        refund = compensation(charge, timeout=timeout)

    return Paying


class Monthly(Saga[Bill], name="monthly"):
    due, paid, active, idle = State(initial=True), State(), State(), State()
    ended = State(final=True)
    charge = step(due.to(paid), at="p", otherwise=paid)
    close = move(paid.to(active), checkpoint=True)
    renew = move(
        active.to(due),
        when=lambda bill: bill.turn < 3,
        update=lambda bill: attrs.evolve(bill, turn=bill.turn + 1),
    )
    rest = move(active.to(idle))
    quit = wait(idle.to(ended))
    refund = compensation(charge)


Paying = paying()


class Provider:
    def __init__(self):
        self.refunded = []

    async def charge(self, bill: Bill, call) -> Pending:
        return Pending.on(f"pi_{bill.turn}")

    async def ship(self, bill):
        pass

    async def refund(self, bill: Bill, call):
        self.refunded.append((bill.turn, call.result))


async def until(condition):
    async with asyncio.timeout(60):
        while not await condition():
            await asyncio.sleep(0.005)


async def given(runner, id, reference):
    async def is_shown():
        return any(reference in call.references for call in (await runner.show(id)).calls)

    await until(is_shown)


def test_pending_on_is_a_value():
    pending = Pending.on("PENDING")
    assert (pending.reference, PENDING.reference, pending != PENDING) == ("PENDING", None, True)
    assert pickle.loads(pickle.dumps([pending, PENDING])) == [pending, PENDING]
    for bad in ("", 7, None, "a\0", "x" * 256):
        with pytest.raises(BadData, match="reference"):
            Pending.on(bad)


async def test_replies_before_and_after_their_references(any_store):
    async with Runner([Paying], {"p": Provider()}, any_store, encryption_keys=new_key()) as runner:
        early = await runner.reply(ref="pi_0", result="early")
        await runner.reply(ref="nobody's", result="lost", ttl=0)
        assert (early.id, early.status) == ("", "pending")
        assert (await runner.run(Paying, Bill(0), "a")).data.receipt == "early"
        early = await runner.verdict(early)
        assert (early.id, early.status) == ("a", "accepted")

        await runner.start(Paying, Bill(1), "b")
        await given(runner, "b", "pi_1")
        assert (await runner.reply(ref="pi_1", result="late")).status == "accepted"
        assert (await runner.wait("b")).data.receipt == "late"
        history = await runner.history("b")
        assert "nothing changed" in (await runner.reply(ref="pi_1", result="late")).reason
        assert await runner.history("b") == history

        [letter] = await runner.dead_letters()
        assert (letter.instance, letter.name, "lost" in letter.body) == (None, "nobody's", True)
        with pytest.raises(BadData, match="in one way"):
            await runner.reply("b", ref="pi_1")


async def test_a_reference_has_one_call_until_it_is_purged(any_store):
    async with Runner([Paying], {"p": Provider()}, any_store) as runner:
        await runner.start(Paying, Bill(), "first")
        await given(runner, "first", "pi_0")
        assert (await runner.run(Paying, Bill(), "second")).stuck.reason == "reference_taken"
        assert (await runner.reply(ref="pi_0", result="r")).id == "first"
        await runner.resolve("second", "charge", result="by hand")
        assert (await runner.wait("second")).data.receipt == "by hand"
        await runner.wait("first")
        assert await runner.purge(ids=["first"]) == 1
        await runner.reply(ref="pi_0", result="anew")
        assert (await runner.run(Paying, Bill(), "third")).data.receipt == "anew"


async def test_a_webhook_is_judged_behind_a_checkpoint(tmp_path):
    provider = Provider()
    async with Runner([Monthly], {"p": provider}, tmp_path / "s.db") as runner:
        await runner.reply(ref="pi_1", rejected="declined")
        for turn in (0, 2, 3):
            await runner.reply(ref=f"pi_{turn}", result="paid")
        await runner.start(Monthly, Bill(), "m")
        await runner.signal("m", "quit")
        await runner.wait("m", 60)
    async with Runner([Monthly], {"p": provider}, tmp_path / "s.db") as runner:
        await runner.reply(ref="pi_0", result="paid")
        await runner.reply(ref="pi_2", rejected="declined")
        for _ in range(2):
            await runner.reply(ref="pi_1", result="after all")
            await runner.wait("m", 60)
    assert provider.refunded == [(1, "after all")]


async def test_a_reference_counts_after_its_attempt_has_timed_out():
    saga, provider, go_on = paying(timeout=0.05), Provider(), asyncio.Event()

    async def charge(bill, call):
        await go_on.wait()
        return Pending.on(f"pi_{call.attempt}")

    provider.charge = charge
    async with Runner([saga], {"p": provider}, ":memory:") as runner:
        assert (await runner.run(saga, Bill(), "a")).status == "compensated"
        receipt = await runner.reply(ref="pi_1", result="landed")
        go_on.set()
        assert (await runner.verdict(receipt, 60)).status == "accepted"
        await runner.wait("a")
    assert provider.refunded[-1] == (0, "landed")


async def test_a_reply_joins_the_callers_transaction(tmp_path):
    async with Runner([Paying], {"p": Provider()}, tmp_path / "s.db") as runner:
        with contextlib.closing(sqlite3.connect(tmp_path / "s.db")) as connection:
            await runner.reply(ref="pi_0", rejected="rolled back", connection=connection)
            connection.rollback()
            await runner.reply(ref="pi_0", result="kept", connection=connection)
            connection.commit()
        assert (await runner.run(Paying, Bill())).data.receipt == "kept"


def test_a_reply_that_races_with_its_reference_is_not_put_off(postgres_url):
    with Client(postgres_url) as client, contextlib.closing(open_store(postgres_url)) as other:
        client.start(Paying, Bill(), "a")
        uid, found = client.row("a").uid, []
        reference = Reference("pi_0", uid, f"{uid}.1", Post("a", "unused", "", 0, 0))
        rooms = [Room(("paying", 1), 1, other.now() + 60)]
        poll = threading.Thread(target=lambda: found.extend(client.store.claim("r", rooms)[1]))
        with other.writing() as session:
            other.write_effects(session, Effects(references=[reference]))
            assert client.reply(ref="pi_0").id == ""
            poll.start()
            waiting = "SELECT 1 FROM pg_locks WHERE NOT granted"
            eventually(lambda: session.run(waiting) or not poll.is_alive())
        poll.join()
    assert [(each.instance, each.kind) for each in found] == [("a", "reply")]


def simulated(replies, *, same_reference=False, **options):
    def charge(bill, call):
        return Pending.on("pi_1" if same_reference else f"pi_{call.attempt}")

    provider = {"charge": charge, "ship": lambda _: None, "refund": lambda _: None} | options
    return simulate(Paying, Bill(), replies=replies, participants={"p": provider})


def test_each_attempt_may_have_its_own_reference():
    run = simulated([(70, "pi_1", Rejected("expired")), (80, "pi_2", "paid"), (90, "pi_9", None)])
    assert (run.status, run.data.receipt, run.dead_letters[0].name) == ("completed", "paid", "pi_9")
    assert simulated([(70, "pi_1", "slow")]).data.receipt == "slow"
    assert simulated([(70, "pi_1", Rejected("no"))], same_reference=True).cause.reason == "no"


def test_a_success_after_a_rejection_is_undone_once():
    run = simulated([(1, "pi_1", Rejected("no")), (2, "pi_1", "paid"), (3, "pi_1", "paid")])
    assert (run.status, [each.name for each in run.commands]) == (
        "compensated",
        ["charge", "refund"],
    )


def test_a_charges_webhook_never_settles_its_refund():
    def ship(bill):
        raise Rejected("no_stock")

    replies = [(0, "pi_1", "paid"), (5, "pi_1", "paid")]
    run = simulated(replies, ship=ship, refund=lambda _: Pending.on("pi_1"))
    assert (run.instance.stuck.step, run.instance.stuck.reason) == ("refund", "reference_taken")


def test_explore_finds_a_refund_that_gives_its_charges_reference():
    def world_with(reference_of):
        class World:
            def __init__(self):
                def start(bill, call):
                    return Pending.on(reference_of(call))

                self.participants = {
                    "p": {"charge": start, "ship": lambda _: None, "refund": start}
                }

            def check(self, instance):
                pass

        return World

    explore(Paying, Bill(), world_with(lambda call: call.key), faults=1)
    with pytest.raises(AssertionError, match=r"(?s)another call has.*refund will answer later"):
        explore(Paying, Bill(), world_with(lambda call: call.step_key), faults=1)


async def test_a_peer_takes_the_webhooks_of_its_own_calls(tmp_path):
    handlers = dict.fromkeys(("a", "c", "undo_a", "undo_b"), lambda _: None)
    handlers["b"] = lambda _: Pending.on("pi_1")
    async with running(Relay, handlers, MemoryBus(), tmp_path) as (p, q, r):
        await q.reply(ref="pi_1", result="paid")
        await p.run(Relay, Data(), "a")
        assert (await r.get("a")).data.receipt == "paid"


@pytest.mark.parametrize(
    "unclear",
    [{"rejected": False}, {"rejected": ""}, {"result": PENDING}, {"result": Pending.on("pi_0")}],
)
async def test_a_reply_that_gives_no_outcome_settles_nothing(unclear):
    async with Runner([Paying], {"p": Provider()}, ":memory:") as runner:
        await runner.start(Paying, Bill(0), "a")
        with pytest.raises(BadData, match=f"{next(iter(unclear))}="):
            await runner.reply(ref="pi_0", **unclear)
        await runner.reply(ref="pi_0", result="paid")
        assert (await runner.wait("a")).data.receipt == "paid"
