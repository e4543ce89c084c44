"""A runner forgets the turns behind a checkpoint, and still undoes a step that lands from there."""

import asyncio

import attrs
import pytest

from sagafsm import (
    PENDING,
    MemoryBus,
    Rejected,
    Retry,
    Runner,
    Saga,
    State,
    compensation,
    move,
    step,
    subsaga,
    wait,
)
from sagafsm.errors import DefinitionError
from sagafsm.messages import Outcome
from sagafsm.runtime.resting import RestingInstances
from sagafsm.stores.sql.store import SqlStore
from sagafsm.testing import VirtualClock
from tests.choreography.peers import running, until
from tests.support.sagas import Recorder
from tests.support.stepping import Trial


@attrs.frozen
class Plan:
    turn: int = 0
    turns: int = 40
    receipt: str | None = None


def looping(*, refunds_at="p", timeout=60, rests=True):
    class Looping(Saga[Plan], name="looping"):
        due, paid, active, idle = State(initial=True), State(), State(), State()
        ended = State(final=True)

        charge = step(
            due.to(paid), at="p", into="receipt", retry=Retry(1), timeout=timeout, otherwise=paid
        )
        extend = step(paid.to(active), at="q", pivot=True, checkpoint=True)
        renew = move(
            active.to(due),
            when=lambda plan: plan.turn + 1 < plan.turns,
            update=lambda plan: attrs.evolve(plan, turn=plan.turn + 1),
        )
        rest = move(active.to(idle))
        quit = wait(idle.to(ended)) if rests else move(idle.to(ended))
        refund = compensation(charge, at=refunds_at)

    return Looping


Looping = looping()


def both(seen):
    return {"p": seen, "q": seen, "r": seen}


async def decline_even_turns(plan, call):
    if plan["turn"] % 2 == 0:
        raise Rejected("declined")
    return f"receipt {plan['turn']}"


async def comes_to_rest(runner, id="x"):
    async def is_idle():
        return (await runner.get(id)).state == "idle"

    await until(is_idle)


@pytest.fixture
def loads(monkeypatch):
    """The bytes of the pages that each `load` has returned, to a runner without its cache."""
    monkeypatch.setattr(RestingInstances, "keep", lambda *_: None)
    sizes, load = [], SqlStore.load

    def counted(store, *arguments):
        found = load(store, *arguments)
        sizes.append(sum(len(page) for _, pages in found for page in pages))
        return found

    monkeypatch.setattr(SqlStore, "load", counted)
    return sizes


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    return (
        tmp_path / "s.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")
    )


async def test_what_a_runner_loads_does_not_grow_with_the_turns(store, loads):
    seen, loaded = Recorder(charge=decline_even_turns), {}
    for turns in (20, 200):
        async with Runner([Looping], both(seen), store) as runner:
            await runner.start(Looping, Plan(turns=turns), id=str(turns))
            await comes_to_rest(runner, str(turns))
        loads.clear()
        async with Runner([Looping], both(seen), store) as runner:
            await runner.signal(str(turns), "quit")
            assert (await runner.wait(str(turns))).status == "completed"
            loaded[turns] = max(loads)
            history = await runner.history(str(turns))
        assert sum(each.reason == "checkpoint" for each in history) == turns
    assert loaded[200] < 1.1 * loaded[20] < 3000
    assert len({call.key for call in seen.calls["charge"]}) == 220


@pytest.mark.parametrize("has_ended", [False, True])
async def test_a_declined_charge_that_lands_turns_later_is_refunded_once(store, has_ended):
    refunds = asyncio.Queue()

    async def refund(plan, call):
        refunds.put_nowait((call.step_key, plan))

    seen = Recorder(charge=decline_even_turns, refund=refund)
    async with Runner([Looping], both(seen), store) as runner:
        await runner.start(Looping, Plan(), id="x")
        await comes_to_rest(runner)
        if has_ended:
            await runner.signal("x", "quit")
    declined, standing = (seen.calls["charge"][turn].key for turn in (4, 5))
    async with Runner([Looping], both(seen), store) as runner:
        await runner.reply(standing, result="receipt 5")
        await runner.reply(declined, result="late")
        assert await refunds.get() == (declined, {"turn": 4, "turns": 40, "receipt": "late"})
        await runner.reply(declined, result="late")
        if not has_ended:
            await runner.signal("x", "quit")
        ended = await runner.wait("x")
        assert await runner.dead_letters() == []
    assert (ended.status, ended.data.receipt, refunds.qsize()) == ("completed", "receipt 39", 0)


async def test_a_handler_that_succeeds_turns_after_its_timeout_is_undone_again():
    may_land, may_go_on, outcomes = asyncio.Event(), asyncio.Event(), asyncio.Queue()

    async def charge(plan, call):
        if plan["turn"] == 0:
            await may_land.wait()

    async def extend(plan, call):
        if plan["turn"] == 30:  # The instance is in the runner's memory when the news comes.
            may_land.set()
            await may_go_on.wait()

    async def refund(plan, call):
        if plan["turn"] == 0:  # On a busy machine, other turns can time out too.
            outcomes.put_nowait(call.step_outcome)

    saga, seen = looping(timeout=0.3), Recorder(charge=charge, extend=extend, refund=refund)
    async with Runner([saga], both(seen), ":memory:") as runner:
        await runner.start(saga, Plan(), id="x")
        assert [await outcomes.get(), await outcomes.get()] == ["unknown", "succeeded"]
        may_go_on.set()
        await comes_to_rest(runner)


async def test_a_repeated_success_of_a_step_that_stands_reads_no_old_page(tmp_path, loads):
    seen = Recorder()
    async with Runner([Looping], both(seen), tmp_path / "s.db") as runner:
        await runner.start(Looping, Plan(), id="x")
        await comes_to_rest(runner)
        await runner.reply(seen.calls["charge"][3].key, result="again")
        assert max(loads) < 3000
        [request] = (await runner.show("x")).requests
    assert "before a checkpoint, so nothing changed" in request.reason
    assert "refund" not in seen.names


async def test_a_refund_that_is_still_owed_outlasts_checkpoints_and_a_restart(tmp_path):
    class Ticking(Saga[Plan], name="ticking"):
        new, running, ended = State(initial=True), State(), State(final=True)
        charge = step(new.to(running), at="p", otherwise=running)
        tick = wait(running.to(running), checkpoint=True)
        quit = wait(running.to(ended))
        refund = compensation(charge)

    seen = Recorder(charge=decline_even_turns, refund=lambda *_: asyncio.sleep(0, PENDING))
    async with Runner([Ticking], both(seen), tmp_path / "s.db") as runner:
        await runner.start(Ticking, Plan(), id="x")
        await runner.signal("x", "tick")
        await until(lambda: asyncio.sleep(0, seen.names))
        await runner.signal("x", "tick")
        await runner.reply("x", "charge", result=None)
        await until(lambda: asyncio.sleep(0, "refund" in seen.names))
        for _ in range(20):
            await runner.signal("x", "tick")
    async with Runner([Ticking], both(seen), tmp_path / "s.db") as runner:
        await runner.signal("x", "quit")
        shown = await runner.show("x")
        assert (shown.instance.status, [each.name for each in shown.calls]) == (
            "running",
            ["refund"],
        )
        await runner.reply(seen.calls["refund"][0].key, result=None)
        assert (await runner.wait("x")).status == "completed"


@pytest.mark.parametrize("was_declined", [False, True])
async def test_an_edit_must_keep_the_refund_of_a_charge_that_may_still_land(tmp_path, was_declined):
    async def charge(plan, call):
        if was_declined and plan["turn"] == 0:
            raise Rejected("declined")

    seen = Recorder(charge=charge)
    async with Runner([Looping], both(seen), tmp_path / "s.db") as runner:
        await runner.start(Looping, Plan(), id="x")
        await comes_to_rest(runner)
    edited = Runner([looping(refunds_at="r")], both(seen), tmp_path / "s.db")
    if was_declined:
        with pytest.raises(DefinitionError, match="sends the compensation of 'charge' to r.refund"):
            await edited.__aenter__()
    else:
        async with edited:
            await edited.signal("x", "quit")


async def test_children_behind_a_checkpoint_do_not_hold_up_an_edit(tmp_path):
    def parent(refunds_at):
        class Month(Saga[Plan], name="month"):
            due, paid = State(initial=True), State(final=True)
            charge = step(due.to(paid), at="p")
            refund = compensation(charge, at=refunds_at)

        class Year(Saga[Plan], name="year"):
            due, idle, ended = State(initial=True), State(), State(final=True)
            bill = subsaga(due.to(idle), Month, checkpoint=True)
            quit = wait(idle.to(ended))

        return Year

    seen, saga = Recorder(), parent("p")
    async with Runner([saga], both(seen), tmp_path / "s.db") as runner:
        await runner.start(saga, Plan(), id="x")
        await comes_to_rest(runner)
    async with Runner([parent("r")], both(seen), tmp_path / "s.db") as runner:
        await runner.cancel("x")
        assert (await runner.wait("x")).status == "compensated"
    assert seen.names == ["charge"]


async def test_among_peers_too_a_late_charge_is_refunded(tmp_path):
    saga, seen = looping(rests=False), Recorder(charge=decline_even_turns)
    async with running(saga, seen, MemoryBus(), tmp_path, "pq") as (p, _):
        await p.start(saga, Plan(turns=12), id="x")
        assert (await p.wait("x", timeout=30)).data.receipt == "receipt 11"
        key = seen.calls["charge"][2].key
        await p.reply(key, result="late")
        await until(lambda: asyncio.sleep(0, "refund" in seen.names))
    assert [call.step_key for call in seen.calls["refund"]] == [key]


class Bill(Saga[Plan], name="bill"):
    due, paid = State(initial=True), State(final=True)
    charge = step(due.to(paid), at="p")
    refund = compensation(charge)


class Locked(Saga[Plan], name="locked", lock=lambda plan: "account"):
    due, idle, ended = State(initial=True), State(), State(final=True)
    bill = subsaga(due.to(idle), Bill, otherwise=idle)
    renew = wait(idle.to(due), checkpoint=True)
    quit = wait(idle.to(ended))


async def test_a_childs_late_charge_is_refunded_while_its_parent_has_the_lock(store):
    seen = Recorder(charge=decline_even_turns, refund=lambda *_: asyncio.sleep(0, PENDING))
    async with Runner([Locked], both(seen), store, clock=VirtualClock()) as runner:
        await runner.start(Locked, Plan(), "x")
        await runner.start(Locked, Plan(), "rival")
        await runner.advance()
        await runner.reply(seen.calls["charge"][0].key, result=None)
        await runner.advance()
        assert seen.names == ["charge", "refund"]
        await runner.signal("x", "quit")
        await runner.advance()
        assert (await runner.get("rival")).waiting_for == "x#bill.1"
        await runner.reply(seen.calls["refund"][0].key, result=None)
        await runner.advance()
        assert seen.names == ["charge", "refund", "charge"]


def test_in_a_simulation_too_that_refund_does_not_wait_for_the_parents_end():
    trial = Trial(Locked)
    declined = trial.reply("charge", Outcome.failure("rejected", "no"))
    trial.answer(declined, Outcome.success())
    assert trial.flight("refund").command.step_key == declined.command.key
