"""`move(update=)`: the data changes exactly, or the instance is stuck where it stood."""

import dataclasses
import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import attrs
import pydantic
import pytest

from sagafsm import Saga, State, check, compensation, move, step
from sagafsm.core.events import TryAgain
from sagafsm.definition.serialization import from_json, to_json
from sagafsm.testing import simulate
from tests.support.stepping import Trial


@attrs.frozen
class Line:
    sku: str


@attrs.frozen
class Count:
    turns: int = 0
    lines: tuple[Line, ...] = ()
    at: datetime | None = None


def updating(update, data=Count):
    class Updating(Saga[data]):
        a, z = State(initial=True), State(final=True)
        change = move(a.to(z), update=update)

    return Updating


def test_a_loop_counts_its_turns_and_each_undo_sees_its_own():
    class Thrice(Saga[Count], ignore=["loop-undoes-earlier-turns"]):
        due, paid, done = State(initial=True), State(), State(final=True)
        stop = step(due.to(done), at="p", when=lambda count: count.turns == 3, pivot=True)
        pay = step(due.to(paid), at="p")
        again = move(paid.to(due), after=60, update=lambda c: attrs.evolve(c, turns=c.turns + 1))
        refund = compensation(pay)

    run = simulate(Thrice, Count(), {"stop": "reject"})
    turns = [json.loads(each.payload)["turns"] for each in run.commands]
    assert turns == [0, 1, 2, 3, 2, 1, 0]
    assert (run.status, run.data.turns) == ("compensated", 3)


@dataclasses.dataclass
class Mutable:
    turns: int = 0


class Model(pydantic.BaseModel):
    turns: int = 0


def in_place(data):
    data.turns += 1
    return data


@pytest.mark.parametrize(
    ("data", "update"),
    [(Mutable, in_place), (Model, lambda model: model.model_copy(update={"turns": 1}))],
)
def test_any_kind_of_record_can_be_updated(data, update):
    assert simulate(updating(update, data), {}).data == data(turns=1)


def test_a_time_keeps_its_zone():
    berlin = ZoneInfo("Europe/Berlin")
    saga = updating(lambda count: attrs.evolve(count, at=count.at + timedelta(days=1)))
    at = simulate(saga, Count(at=datetime(2027, 3, 27, 9, tzinfo=berlin))).data.at
    assert (at.day, at.hour, at.tzinfo) == (28, 9, berlin)


@pytest.mark.parametrize(
    ("update", "words"),
    [
        (lambda count: 1 / 0, "ZeroDivisionError"),
        (lambda count: None, "it gave None, and must return the new Count"),
        (lambda count: {"turns": 1}, "it gave a dict"),
        (lambda count: attrs.evolve(count, turns="many"), "turns"),
    ],
)
def test_a_bad_update_leaves_the_instance_stuck_where_it_was(update, words):
    run = simulate(updating(update), Count())
    assert (run.status, run.state, run.data) == ("stuck", "a", Count())
    assert run.cause.reason == "update_raised"
    assert words in run.cause.details


def test_a_retry_after_a_fix_updates_once():
    divisors = [1, 0]
    trial = Trial(updating(lambda c: attrs.evolve(c, turns=c.turns + 1 // divisors.pop())))
    assert trial.head.status == "stuck"
    trial.ask(TryAgain())
    assert (trial.head.status, trial.instance(trial.root).data.turns) == ("completed", 1)


def test_fields_of_another_release_stay_with_their_records():
    stored = {"turns": 0, "lines": [{"sku": "a", "size": 1}, {"sku": "b"}], "tier": "gold"}
    saga = updating(lambda count: attrs.evolve(count, lines=count.lines[::-1]))
    data = json.loads(Trial(saga, json.dumps(stored)).root.machine.data)
    assert (data["tier"], data["lines"]) == ("gold", [{"sku": "b"}, {"sku": "a", "size": 1}])


def test_check_and_the_json_know_of_it():
    saga = updating(lambda count: Count(turns=count.turn + 1))
    assert [each.code for each in check(saga)] == ["unknown-field"]
    text = to_json(saga.definition)
    assert "turns=turn + 1" in text
    assert to_json(from_json(text)) == text
