"""Mistakes that people make, which must never end in a quiet wrong result."""

from __future__ import annotations

import dataclasses
import enum
import uuid
from datetime import date
from decimal import Decimal
from typing import Literal, NamedTuple, NotRequired, Optional, TypedDict, TypeVar

import attrs
import pydantic
import pytest
from typing_extensions import TypeAliasType

from definitions import loan
from sagafsm import (
    BadData,
    Call,
    Rejected,
    Saga,
    SagaError,
    State,
    Unavailable,
    check,
    codec,
    compensation,
    parallel,
    step,
    wait,
)
from sagafsm.cli.common import json_value
from sagafsm.definition.serialization import from_json, to_json
from sagafsm.testing import explore, simulate
from sagafsm.validation.changes import breaking_changes

Item = TypeVar("Item")
Several = TypeAliasType("Several", list[Item], type_params=(Item,))


@attrs.frozen
class Card:
    number: str


@attrs.frozen
class Account:
    number: str


@attrs.frozen
class GiftCard(Card):
    pass


@attrs.frozen
class CardWithPin:
    number: str
    pin: int = 0


@attrs.frozen
class Tagged:
    number: str
    kind: Literal["tagged"] = "tagged"


class Paying(Saga[Card]):
    new, paid, done = State(initial=True), State(), State(final=True)
    charge = step(new.to(paid), at="payments")
    ship = step(paid.to(done), at="shipping", pivot=True)
    refund = compensation(charge)


def carrying(kind, into=None):
    class Carrying(Saga[kind]):
        new, done = State(initial=True), State(final=True)
        work = step(new.to(done), at="p", undo=False, into=into)

    return Carrying


def box(kind):
    return dataclasses.make_dataclass("Box", [("item", kind)])


async def refund_at_the_gateway(card):
    pass


async def forgets_await(card):
    return refund_at_the_gateway(card)


@pytest.mark.parametrize(
    ("refund", "advice"),
    [
        (lambda card: Rejected("no"), "returned Rejected; raise it"),
        (lambda card: Unavailable, "returned Unavailable; raise it"),
        (forgets_await, "refund_at_the_gateway() without await"),
        (lambda card: (each for each in [card]), "generator"),
    ],
)
def test_a_refund_that_did_not_happen_is_no_success(refund, advice):
    payments = {"charge": lambda card: None, "refund": refund}
    run = simulate(Paying, Card("1"), {"ship": "reject"}, participants={"payments": payments})
    assert run.status == "stuck"
    assert advice in run.instance.stuck.details


def test_another_result_without_a_json_form_is_still_a_success():
    run = simulate(carrying(Card), Card("1"), participants={"p": {"work": lambda card: object()}})
    assert run.status == "completed"


def yields(card):
    yield card


def call_first(call: Call, card: Card):
    pass


def misspelt_type(card: attrs.Card):
    pass


@pytest.mark.parametrize(
    ("handler", "advice"),
    [
        (yields, "yields"),
        (call_first, "takes the call first"),
        (misspelt_type, "cannot be found"),
        (str, "has no signature"),
    ],
)
def test_a_handler_that_cannot_work_is_a_finding(handler, advice):
    [found] = check(carrying(Card), {"p": {"work": handler}})
    assert advice in found.message


def test_string_annotations_of_a_callable_object_and_an_optional_call():
    seen = []

    class Work:
        def __call__(self, card: Card, context: Call | None = None):
            seen.append((card, context.attempt))

    simulate(carrying(Card), Card("1"), participants={"p": {"work": Work()}})
    assert seen == [(Card("1"), 1)]


@attrs.frozen
class Converted:
    cents: int | None = attrs.field(converter=lambda euros: euros and euros * 100)


@dataclasses.dataclass
class WithFee:
    cents: int

    def __post_init__(self):
        self.cents += 30


class Validated(pydantic.BaseModel):
    cents: int

    @pydantic.field_validator("cents")
    @classmethod
    def from_euros(cls, euros):
        return euros * 100


@dataclasses.dataclass
class Drawn:
    cents: int
    reference: uuid.UUID = dataclasses.field(init=False, default_factory=uuid.uuid4)


@pytest.mark.parametrize("kind", [Converted, WithFee, Validated, Drawn])
def test_data_that_changes_at_each_reading_is_refused(kind):
    for data in (kind(cents=5), {"cents": 5}):
        with pytest.raises(BadData, match="field '(cents|reference)': it changes each time"):
            simulate(carrying(kind), data)


def test_a_result_that_changes_at_each_reading_is_stuck():
    run = simulate(carrying(Converted, into="cents"), Converted(None), results={"work": 5})
    assert (run.status, run.cause.reason) == ("stuck", "bad_result")


def test_data_that_is_only_tidied_is_accepted():
    kind = box(tuple[Decimal, ...])
    assert simulate(carrying(kind), kind([5])).data == kind((Decimal(5),))


def test_a_subclass_does_not_come_back_as_its_base():
    kind = box(list[Card])
    with pytest.raises(BadData, match=r"'item\[0\]': a GiftCard would come back as a Card"):
        simulate(carrying(kind), kind([GiftCard("1")]))


@pytest.mark.parametrize(
    "union", [Card | Account, enum.StrEnum("In", ["card"]) | enum.StrEnum("Out", ["card"])]
)
def test_a_union_of_look_alikes_is_a_finding(union):
    [found] = check(carrying(box(union)))
    assert "look the same as JSON" in found.message


class Price(TypedDict):
    amount: Decimal
    note: NotRequired[str]


class Pair(NamedTuple):
    amount: Decimal


class Outer(pydantic.BaseModel):
    inner: Inner


class Inner(pydantic.BaseModel):
    amount: Decimal = pydantic.Field(validation_alias="Amount")
    extra: pydantic.JsonValue = None


def test_a_model_can_name_a_later_one_and_is_read_by_its_validation_alias():
    assert check(carrying(Outer)) == []
    run = simulate(carrying(Outer), {"inner": {"Amount": "9.90", "extra": {"a": [1]}}})
    assert (run.data.inner.amount, run.data.inner.extra) == (Decimal("9.90"), {"a": [1]})


@pytest.mark.parametrize(
    ("kind", "item"),
    [
        (Price, {"amount": Decimal("9.90")}),
        (Pair, Pair(Decimal("9.90"))),
        (CardWithPin | Card, Card("1")),
        (Several[Decimal], [Decimal("9.90")]),
        (Card | Tagged, Tagged("1")),
    ],
)
def test_it_comes_back_as_it_went_in(kind, item):
    data = box(kind)(item)
    assert repr(simulate(carrying(type(data)), data).data) == repr(data)


def test_a_typed_dict_names_its_bad_field():
    with pytest.raises(BadData, match="field 'amount': missing"):
        codec.parse("{}", Price)
    with pytest.raises(BadData, match="did you mean 'note'"):
        codec.parse('{"amount": "1", "nte": ""}', Price)


def test_a_parallel_without_a_name_is_not_a_branch():
    class Both(Saga[Card]):
        new, done = State(initial=True), State(final=True)
        wrap = step(new.to(done), at="p", undo=False, when=bool)
        charge = step(new.to(done), at="p", undo=False)
        parallel(wrap, charge)

    assert "is in a parallel(...) that has no name" in check(Both)[0].message


def test_unknown_options_are_findings():
    class Misspelt(Saga[Card], deadline=60):
        new, asked, done = State(initial=True), State(), State(final=True)
        ask = step(new.to(asked), at="p", undo=False, retries=3, cond="ready")
        answer = wait(asked.to(done), timeout=5)

    assert [found.fix for found in check(Misspelt)] == [
        "use retry=",
        "use when=",
        "add a move(edge, after=...) from the same state",
    ]


@pytest.mark.parametrize(
    ("attempt", "advice"),
    [
        (lambda: simulate(Paying, Card("1"), participants={"payment": {}}), "mean 'payments'"),
        (lambda: simulate(Paying, Card("1"), ["ship"]), "maps names to faults"),
        (lambda: simulate(Paying, Card("1"), signals=[(1, "ship")]), "no wait 'ship'"),
        (lambda: simulate(loan.LoanSaga, loan.sample, signals=[(1, "denny")]), "mean 'deny'"),
        (lambda: explore(loan.LoanSaga, loan.sample, dict, results={"expire": 1}), "no step or"),
        (lambda: check(Paying, [object()]), "give a mapping"),
        (lambda: explore(Paying, Card("1"), world=Card), "world cannot be made"),
        (lambda: codec.parse('"02/01/2020"', date), 'ISO 8601, such as "2030-12-31"'),
        (lambda: json_value('{"amount": 1, "amount": 900}', "It"), "'amount' is given 2 times"),
        (lambda: json_value('{\n"a": 1\n"b": 2}', "It"), "line 3, column 1"),
        (lambda: json_value('{"a": NaN}', "It"), "NaN is not a JSON number"),
        (lambda: json_value("[" * 100_000, "It"), "nests deeper"),
        (lambda: explore(Paying, Card("1"), world=dict, faults={"ship": "reject"}), "the most"),
    ],
)
def test_wrong_arguments_are_explained(attempt, advice):
    with pytest.raises(SagaError, match=advice):
        attempt()


def line(*names):
    return dataclasses.make_dataclass("Line", [(name, int) for name in names])


@pytest.mark.parametrize(
    ("released", "edited", "problems"),
    [
        (list[line("a")], list[line("a", "b")], ["its new field 'Line.b' has no default"]),
        (line("a", "b") | None, line("a") | None, ["it no longer has the field 'Line.b'"]),
        (Optional[int], int | None, []),  # noqa: UP045
        (Literal["a"], Literal["a", "b"], []),
        (list[int | None], list[int], ["its field 'item' was list[int | None]"]),
    ],
)
def test_the_release_gate_sees_inside_fields_and_past_spelling(released, edited, problems):
    old = from_json(to_json(carrying(box(released)).definition))
    found = breaking_changes(old, carrying(box(edited)).definition)
    assert [flaw.message.partition(",")[0] for flaw in found] == problems


def test_an_alias_does_not_hide_an_ambiguous_union():
    [found] = check(carrying(box(TypeAliasType("Amount", Decimal | str))))
    assert "Amount is ambiguous" in found.message
