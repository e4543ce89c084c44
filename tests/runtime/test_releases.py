"""Edits within a version, and two releases on one store."""

import asyncio
import types
import uuid

import attrs
import pytest

from sagafsm import (
    Abort,
    AsyncClient,
    DefinitionError,
    Rejected,
    Retry,
    Runner,
    Saga,
    State,
    Unavailable,
    compensation,
    move,
    step,
    wait,
)
from sagafsm.definition.serialization import from_json, to_json
from sagafsm.validation.changes import breaking_changes
from tests.support.helpers import Events
from tests.support.sagas import Recorder, raising

LEASE = 0.5


@attrs.frozen
class Order:
    cents: int = 30
    payment: str | None = None
    other: str | None = None


@attrs.frozen
class Tagged(Order):
    tag: uuid.UUID = attrs.field(factory=uuid.uuid4)


@attrs.frozen
class Capped(Order):
    cents: int = attrs.field(default=30, validator=attrs.validators.le(10))


def checkout(data=Order, *, charge=(), refund=(), waits=("approve",), timers=(), commit=False):
    """charge, wait, ship. `refund=None` leaves the compensation out."""
    new, charged, paid, approved = State(initial=True), State(), State(), State()
    done = State(final=True)
    body = {"new": new, "charged": charged, "paid": paid, "approved": approved, "done": done}
    options = {"at": "shop", "into": "payment", "retry": Retry(3, delay=0)} | dict(charge)
    if refund is None and not options.get("pivot"):
        options["undo"] = False
    body["charge"] = step(new.to(charged), **options)
    body["commit"] = move(charged.to(paid), pivot=commit)
    body |= {name: wait(paid.to(approved)) for name in waits}
    if timers:
        body["lapsed"] = Abort()
        body |= {name: move(paid.to(body["lapsed"]), after=after) for name, after in timers}
    is_pivot = not (commit or options.get("pivot"))
    body["ship"] = step(approved.to(done), at="shop", pivot=is_pivot)
    if refund is not None:
        body["refund"] = compensation(body["charge"], **dict(refund))
    settings = {"name": "checkout", "ignore": ["endless-wait"]}
    return types.new_class("Checkout", (Saga[data],), settings, lambda space: space.update(body))


class Shop:
    """One store, on which releases come and go."""

    def __init__(self, store):
        self.store, self.events, self.calls = store, Events(), Recorder()

    def runner(self, saga):
        participants = {"shop": self.calls, "bank": self.calls}
        return Runner([saga], participants, self.store, self.events, lease=LEASE)

    async def park(self, saga, id="x"):
        """Leave an instance charged, and waiting."""
        async with self.runner(saga) as runner:
            await self.park_with(runner, saga, id)

    async def park_with(self, runner, saga, id):
        count = len(self.events.matching("moved", "commit")) + 1
        await runner.start(saga, {}, id)
        await self.events.until("moved", "commit", count)

    async def make_known(self, saga):
        async with self.runner(saga):
            pass


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "sagas.db")


def against(old, new):
    released = from_json(to_json(old.definition))
    return " ".join(flaw.message for flaw in breaking_changes(released, new.definition))


UNSAFE = {
    "makes 'charge' the pivot": {"charge": {"pivot": True}, "refund": None},
    "sends 'charge' to 'bank' in place of 'shop'": {"charge": {"at": "bank"}},
    "to bank.refund in place of shop.refund": {"refund": {"at": "bank"}},
    "to shop.forget in place of shop.refund": {"refund": {"command": "forget"}},
    "compensation 'refund'": {"refund": None},
    "in 'other' in place of 'payment'": {"charge": {"into": "other"}},
    "in no field in place of 'payment'": {"charge": {"into": None}},
    "has state 'paid' only after the pivot": {"commit": True},
    "cents": {"data": Capped},
}


@pytest.mark.parametrize("words", UNSAFE)
async def test_an_edit_that_changes_what_an_instance_owes_is_refused(shop, words):
    old, new = checkout(), checkout(**UNSAFE[words])
    await shop.park(old)

    with pytest.raises(DefinitionError, match=f"{words}.*such as 'x'"):
        await shop.make_known(new)
    assert words in against(old, new)
    # A refused definition does not become known, or the next try would start.
    with pytest.raises(DefinitionError):
        await shop.make_known(new)


async def test_an_instance_past_its_pivot_cannot_be_put_before_it(shop):
    await shop.park(checkout(commit=True))
    with pytest.raises(DefinitionError, match="has state 'paid' only before the pivot"):
        await shop.make_known(checkout())


async def test_a_forgotten_compensation_can_be_added(shop):
    old, new = checkout(refund=None), checkout()
    await shop.park(old)
    async with shop.runner(new) as runner:
        await runner.cancel("x")
        assert (await runner.wait("x", 30)).status == "compensated"

    assert shop.calls.names == ["charge", "refund"]
    assert against(old, new) == ""


async def test_a_known_edition_starts_and_leaves_what_it_cannot_carry(shop, caplog):
    old, new = checkout(), checkout(charge={"at": "bank"})
    await shop.make_known(old)
    await shop.park(new)

    async with shop.runner(old) as runner:
        receipt = await runner.cancel("x", wait=0)
        await shop.park_with(runner, old, "y")
        await runner.cancel("y")
        assert (await runner.wait("y", 30)).status == "compensated"
        assert (await runner.verdict(receipt)).status == "pending"
    assert "leaves instances to another release: it sends 'charge' to 'shop'" in caplog.text

    async with shop.runner(new) as runner:
        assert (await runner.wait("x", 30)).status == "compensated"


@pytest.mark.parametrize("timers", [[], [("late", 3600)]], ids=["none", "a_later_one"])
async def test_an_added_timer_reaches_an_instance_that_waits(shop, timers):
    await shop.park(checkout(timers=timers))
    async with shop.runner(checkout(timers=[*timers, ("lapse", 0.01)])) as runner:
        assert (await runner.wait("x", 30)).state == "lapsed"


async def test_an_added_timer_reaches_an_instance_that_the_old_release_parks_later(shop):
    old, new = checkout(), checkout(timers=[("lapse", 0.01)])
    async with shop.runner(old) as older, shop.runner(new) as newer:
        await older.start(old, {}, "first")
        for number in range(8):
            await older.start(old, {}, f"x{number}")
        await shop.events.until("moved", "commit", 9)
        await older.__aexit__()
        ended = await asyncio.gather(*(newer.wait(f"x{number}", 30) for number in range(8)))
    assert {each.state for each in ended} == {"lapsed"}


async def test_a_timer_that_is_set_keeps_its_time(shop):
    await shop.park(checkout(timers=[("lapse", 3600)]))
    async with AsyncClient(shop.store) as client:
        before = (await client.show("x")).timers
    async with shop.runner(checkout(timers=[("lapse", 0.01)])) as runner:
        await runner.signal("x", "no_such_wait")  # Its verdict shows that the instance was claimed.
        assert (await runner.show("x")).timers == before


async def test_after_a_rollback_an_instance_goes_on_without_the_newer_timer(shop):
    await shop.make_known(old := checkout())
    await shop.park(checkout(timers=[("lapse", 3600)]))
    async with shop.runner(old) as runner:
        await runner.signal("x", "approve")
        assert (await runner.wait("x", 30)).status == "completed"


async def test_a_signal_that_only_the_other_release_has_waits_for_it(shop):
    old, new = checkout(), checkout(waits=("approve", "hurry"))
    await shop.park(new)
    async with shop.runner(old) as runner:
        receipt = await runner.signal("x", "hurry")
        assert (receipt.status, await runner.dead_letters()) == ("accepted", [])
        assert (await runner.show("x")).held_signals == ["hurry"]
        assert (await runner.signal("x", "hury")).status == "refused"
    async with shop.runner(new) as runner:
        assert (await runner.wait("x", 30)).status == "completed"


async def test_a_held_signal_of_the_other_release_does_not_stop_a_cancel(shop):
    await shop.park(checkout(waits=("approve", "hurry")))
    async with shop.runner(checkout()) as runner:
        await runner.signal("x", "hurry")
        await runner.cancel("x")
        assert (await runner.wait("x", 30)).status == "compensated"


async def test_while_both_run_each_signal_reaches_the_release_that_has_it(shop):
    old, new = checkout(), checkout(waits=("approve", "hurry"))
    ids = [f"x{number}" for number in range(8)]
    async with shop.runner(old) as older, shop.runner(new):
        for id in ids:
            await shop.park_with(older, old, id)
        await asyncio.gather(*(older.signal(id, "hurry") for id in ids))
        ended = await asyncio.gather(*(older.wait(id, 30) for id in ids))
        assert await older.dead_letters() == []
    assert {each.status for each in ended} == {"completed"}


async def test_the_release_before_keeps_an_added_field(shop):
    async with AsyncClient(shop.store) as client:
        tag = (await client.start(checkout(Tagged), {}, "x")).data.tag
    payloads = []

    async def ship(payload, call):
        payloads.append(payload)

    shop.calls.behaviours["ship"] = ship
    async with shop.runner(checkout()) as runner:
        await runner.signal("x", "approve")
        assert (await runner.wait("x", 30)).status == "completed"
    assert [each["tag"] for each in payloads] == [str(tag)]


async def test_an_added_default_has_one_value_for_every_attempt_and_compensation(shop):
    await shop.park(checkout())
    seen = []

    def noting(error):
        async def behaviour(payload, call):
            seen.append(payload["tag"])
            await raising(error if call.attempt > 1 else Unavailable())(payload, call)

        return behaviour

    shop.calls.behaviours |= {"ship": noting(Rejected()), "refund": noting(Rejected())}
    async with shop.runner(checkout(Tagged, refund={"retry": Retry(2, delay=0)})) as runner:
        await runner.signal("x", "approve")
        ended = await runner.wait("x", 30)

    assert seen == [str(ended.data.tag)] * 4


async def test_a_compensation_that_one_release_began_is_left_to_it(shop):
    old, new = checkout(refund=None), checkout(refund={"retry": Retry(1)})
    await shop.park(old)
    shop.calls.behaviours["refund"] = raising(Rejected())
    async with shop.runner(new) as runner:
        await runner.cancel("x")
        assert (await runner.wait("x", 30)).status == "stuck"

    del shop.calls.behaviours["refund"]
    async with shop.runner(old) as runner:
        await runner.retry("x", wait=0)
        await shop.park_with(runner, old, "y")
        await runner.signal("y", "approve")
        await runner.wait("y", 30)
    async with shop.runner(new) as runner:
        await shop.events.until("compensated")

    assert shop.calls.names == ["charge", "refund", "charge", "ship", "refund"]
