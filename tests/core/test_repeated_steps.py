"""Each turn of a loop, and each item of an `each`, is settled and undone by itself."""

import json

import attrs
import pydantic
import pytest

from sagafsm import (
    PENDING,
    AsyncClient,
    Refused,
    Retry,
    Runner,
    Saga,
    State,
    compensation,
    move,
    step,
)
from sagafsm.core.events import Answer
from sagafsm.messages import Outcome
from sagafsm.storage import rows
from tests.support.helpers import Events
from tests.support.sagas import Recorder, simulate
from tests.support.stepping import Trial


@attrs.frozen
class Plan:
    payment: str | None = "none yet"
    items: tuple[int, ...] = ()
    receipts: tuple[int, ...] = ()


class AliasedPlan(pydantic.BaseModel):
    payment: str | None = pydantic.Field("none yet", alias="paymentId")


def instalments(kind=Plan, **undo):
    class Instalments(Saga[kind]):
        due, done = State(initial=True), State(final=True)

        charge = step(
            due.to(due), at="p", into="payment", retry=Retry(1), when=lambda d: d.payment != "last"
        )
        finish = move(due.to(done))
        refund = compensation(charge, **undo)

    return Instalments


@pytest.mark.parametrize("kind", [Plan, AliasedPlan])
@pytest.mark.parametrize("undo", [{}, {"send": lambda plan: {"payment": plan.payment}}])
def test_the_undo_of_a_turn_in_doubt_does_not_see_the_result_of_the_turn_before(kind, undo):
    ids, faults = iter(["first", "second", "third"]), {"charge": [None, None, "lost"]}
    run = simulate(instalments(kind, **undo), {}, faults, results={"charge": lambda _: next(ids)})

    payloads = [json.loads(each.payload) for each in run.commands if each.name == "refund"]
    assert [next(iter(each.values())) for each in payloads] == ["none yet", "second", "first"]


async def later(payload, call):
    return PENDING


async def test_a_reply_by_name_is_refused_on_a_cycle_also_by_a_client_without_the_saga(tmp_path):
    saga, events, participant = instalments(), Events(), Recorder(charge=later)
    async with (
        Runner([saga], {"p": participant}, tmp_path / "s.db", events) as runner,
        AsyncClient(tmp_path / "s.db") as client,
    ):
        await runner.start(saga, {}, "x")
        await events.until("pending")
        for name in ("charge", "refund"):
            for caller in (runner, client):
                with pytest.raises(Refused, match="cycle.*call.key"):
                    await caller.reply("x", name, result="first")

        for _ in range(2):
            await runner.reply(participant.calls["charge"][0].key, result="first")
    assert len(events.matching("succeeded")) == 1


def test_a_stored_reply_by_name_on_a_cycle_becomes_a_dead_letter():
    trial = Trial(instalments())
    turn = trial.apply("x", Answer("charge", None, Outcome.success("first")))

    assert "cycle" in turn.refusal
    assert [letter.body for letter in trial.dead_letters] == ['"first"']


async def test_a_reply_by_name_does_not_settle_one_item_after_another():
    class OneByOne(Saga[Plan]):
        new, done = State(initial=True), State(final=True)

        charge = step(new.to(done), at="p", each=lambda plan: plan.items, limit=1, undo=False)

    events = Events()
    async with Runner([OneByOne], {"p": Recorder(charge=later)}, ":memory:", events) as runner:
        await runner.start(OneByOne, Plan(items=(1, 2)), "x")
        await events.until("pending")
        receipt = await runner.reply("x", "charge")

    assert (receipt.status, events.matching("succeeded")) == ("refused", [])


def test_the_one_payload_of_an_eachs_compensations_is_made_and_stored_once():
    made = []

    def whole(plan):
        made.append(plan)
        return plan

    class Batch(Saga[Plan], ignore=["same-undo-for-each"]):
        new, held, done = State(initial=True), State(), State(final=True)

        hold = step(new.to(held), at="p", each=lambda plan: plan.items, into="receipts")
        finish = step(held.to(done), at="p", pivot=True)
        release = compensation(hold, send=whole)

    items = tuple(range(40))
    trial = Trial(Batch, rows.text({"items": items}))
    while trial.flights:
        flight = next(iter(trial.flights.values()))
        is_hold = flight.command.name == "hold"
        result = json.loads(flight.command.payload) + 100 if is_hold else None
        failure = Outcome.failure("rejected", "no") if flight.command.name == "finish" else None
        trial.answer(flight, failure or Outcome.success(result))

    assert trial.head.status == "compensated"
    assert [plan.receipts for plan in made] == [tuple(item + 100 for item in items)]
    assert len({call.payload for call in trial.root.machine.calls.values() if call.number < 0}) == 1


def test_the_undo_of_a_step_in_doubt_does_not_see_another_steps_result_in_their_field():
    class TwoHalves(Saga[Plan]):
        new, half, done = State(initial=True), State(), State(final=True)

        deposit = step(new.to(half), at="p", into="payment")
        balance = step(half.to(done), at="p", into="payment", retry=Retry(1))
        refund_deposit, refund_balance = compensation(deposit), compensation(balance)

    run = simulate(TwoHalves, Plan(), {"balance": "timeout"}, results={"deposit": "first"})

    assert [json.loads(each.payload)["payment"] for each in run.commands[2:]] == [
        "none yet",
        "first",
    ]
