"""Edits that concern children, fallbacks past the pivot, and steps that were given up."""

import asyncio

import attrs
import pytest

from sagafsm import (
    DefinitionError,
    Rejected,
    Retry,
    Runner,
    Saga,
    State,
    compensation,
    step,
    subsaga,
    wait,
)
from sagafsm.core import edits
from sagafsm.core.decide import decide
from sagafsm.core.events import Signal
from sagafsm.core.machine import Machine
from sagafsm.core.records import Head
from sagafsm.definition.graph import Paths
from tests.runtime.test_releases import against
from tests.support.helpers import ROOT, Events, cli
from tests.support.sagas import Recorder, raising

ONCE = Retry(1)


@attrs.frozen
class Trip:
    nights: int = 1


def trip(*, is_pivot=False, child_version=1, child_undo="shop"):
    """A signal, a child that books, and another signal."""

    class Booking(Saga[Trip], name="booking", version=child_version):
        new, booked = State(initial=True), State(final=True)
        book = step(new.to(booked), at="shop", pivot=is_pivot)
        if not is_pivot:
            release = compensation(book, at=child_undo)

    class Travel(Saga[Trip], name="travel", ignore=["endless-wait"]):
        new, ready, booked, done = State(initial=True), State(), State(), State(final=True)
        go = wait(new.to(ready))
        stay = subsaga(ready.to(booked), Booking, pivot=is_pivot)
        confirm = wait(booked.to(done))

    return Travel


def delivery(*, falls_back=True, gift_at="shop"):
    """Past its pivot, it tries to add a gift, and goes on without one."""

    class Delivery(Saga[Trip], name="delivery", ignore=["endless-wait"]):
        new, paid, packed, done = State(initial=True), State(), State(), State(final=True)
        charge = step(new.to(paid), at="shop", pivot=True)
        gift = step(
            paid.to(packed), at=gift_at, retry=ONCE, otherwise=packed if falls_back else None
        )
        take_back = compensation(gift, retry=ONCE)
        confirm = wait(packed.to(done))

    return Delivery


def purchase(at="shop"):
    class Purchase(Saga[Trip], name="purchase"):
        new, done = State(initial=True), State(final=True)
        charge = step(new.to(done), at=at, retry=ONCE)
        refund = compensation(charge)

    return Purchase


class Site:
    def __init__(self, store):
        self.store, self.events, self.calls = store, Events(), Recorder()

    def runner(self, *sagas):
        participants = {"shop": self.calls, "bank": self.calls}
        return Runner(list(sagas), participants, self.store, self.events, lease=0.5)

    async def book(self, saga):
        async with self.runner(saga) as runner:
            await runner.start(saga, {}, "x")
            await runner.signal("x", "go")
            await self.events.until("moved", "stay")

    async def refuses(self, saga, words):
        with pytest.raises(DefinitionError, match=words):
            async with self.runner(saga):
                pass


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "sagas.db")


async def test_a_completed_child_of_a_live_parent_holds_an_edit_to_its_terms(site):
    await site.book(trip())
    await site.refuses(trip(child_undo="bank"), "compensation of 'book' to bank.release")


async def test_a_childs_version_cannot_go_while_its_parent_can_undo_it(site, tmp_path):
    await site.book(trip())
    async with site.runner(trip(child_version=2)):
        pass
    app = f"from {__name__} import trip\nTravel = trip(child_version=2)"
    (tmp_path / "app.py").write_text(app)

    command = "check", tmp_path / "app.py:Travel", "--store", site.store
    done = await asyncio.to_thread(cli, *command, cwd=ROOT, status=1, PYTHONPATH=ROOT)
    assert "version 1 has 1 completed instance(s) that a live parent may yet undo" in done.stdout


def test_a_child_that_its_parent_can_undo_is_not_given_to_a_release_with_a_pivot_in_it():
    old, new = trip().definition, trip(is_pivot=True).definition
    with_a_pivot = Paths(new.named["stay"].child)

    def child_of(parent):
        machine = Machine("x", "u", 0, Head("new"), "{}")
        [spawn] = decide(parent, machine, Signal("go", "null", 60), 0).effects
        return spawn.machine

    [breach] = edits.breaches_for(with_a_pivot, child_of(old), None)
    assert str(breach) == "has a pivot, though the parent can still unwind"
    assert not edits.breaches_for(with_a_pivot, child_of(new), None)


async def test_a_fallback_that_is_under_way_past_the_pivot_cannot_be_removed(site):
    site.calls.behaviours |= {"gift": raising(OSError()), "take_back": raising(Rejected())}
    async with site.runner(old := delivery()) as runner:
        await runner.start(old, {}, "x")
        assert (await runner.wait("x", 30)).status == "stuck"

    await site.refuses(new := delivery(falls_back=False), "lacks the otherwise= of 'gift'")
    assert "the otherwise= of 'gift'" in against(old, new)


async def test_a_step_that_may_land_late_holds_an_edit_to_its_terms(site):
    site.calls.behaviours["gift"] = raising(OSError())
    async with site.runner(old := delivery()) as runner:
        await runner.start(old, {}, "x")
        await site.events.until("otherwise")

    await site.refuses(delivery(gift_at="bank"), "sends 'gift' to 'bank' in place of 'shop'")


async def test_a_late_success_that_no_release_can_undo_becomes_a_dead_letter(site):
    site.calls.behaviours["charge"] = raising(OSError())
    async with site.runner(old := purchase()) as runner:
        await runner.start(old, {}, "x")
        assert (await runner.wait("x", 30)).status == "compensated"
    key = site.events.matching("sent", "charge")[0].key

    async with site.runner(purchase(at="bank")) as runner:
        assert (await runner.reply(key, result=None)).status == "refused"
        [letter] = await runner.dead_letters()
    assert "sends 'charge' to 'bank' in place of 'shop'" in letter.reason
    assert site.calls.names == ["charge", "refund"]


def rental(at="shop"):
    class Rental(Saga[Trip], name="rental", ignore=["endless-wait"]):
        new, due, billed, done = State(initial=True), State(), State(), State(final=True)
        sign = step(new.to(due), at="shop", pivot=True)
        bill = step(due.to(billed), at=at, retry=ONCE)
        renew = wait(billed.to(due))
        end = wait(billed.to(done))

    return Rental


async def test_a_loop_past_the_pivot_goes_on_under_the_new_terms_of_its_step(site):
    async with site.runner(old := rental()) as runner:
        await runner.start(old, {}, "x")
        await site.events.until("moved", "bill")

    site.calls.behaviours["bill"] = raising(Rejected())
    async with site.runner(rental(at="bank")) as runner:
        await runner.signal("x", "renew")
        assert (await runner.wait("x", 30)).status == "stuck"
        del site.calls.behaviours["bill"]
        assert (await runner.retry("x", wait=10)).status == "accepted"
        await runner.signal("x", "end")
        assert (await runner.wait("x", 30)).status == "completed"


def stay(each=None):
    class Stay(Saga[Trip], name="stay", ignore=["endless-wait"]):
        new, held, done = State(initial=True), State(), State(final=True)
        hold = step(new.to(held), at="shop", each=each)
        free = compensation(hold)
        confirm = wait(held.to(done))

    return Stay


async def test_a_step_that_ran_for_each_item_cannot_become_a_single_call(site):
    async with site.runner(old := stay(lambda trip: [1, 2])) as runner:
        await runner.start(old, {}, "x")
        await site.events.until("moved", "hold")

    await site.refuses(stay(), "lacks step 'hold' with each=")
    assert "step 'hold' with each=" in against(old, stay())
