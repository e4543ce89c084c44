"""A saga's data comes back as it went in, or its type or value is refused."""

from __future__ import annotations

import dataclasses
import enum
import uuid
from decimal import Decimal
from typing import Literal, NamedTuple, NotRequired, TypedDict, TypeVar

import attrs
import pydantic
import pytest
from typing_extensions import TypeAliasType

from sagafsm import (
    BadData,
    check,
    codec,
)
from sagafsm.testing import simulate
from tests.dsl.card_sagas import Card, box, carrying

Item = TypeVar("Item")
Several = TypeAliasType("Several", list[Item], type_params=(Item,))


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


def test_an_alias_does_not_hide_an_ambiguous_union():
    [found] = check(carrying(box(TypeAliasType("Amount", Decimal | str))))
    assert "Amount is ambiguous" in found.message


@dataclasses.dataclass
class Stamped:
    notes: list[str] | None = None

    def __post_init__(self):
        if self.notes:
            self.notes.append("seen")


def test_a_result_that_its_class_changes_in_place_at_each_reading_is_refused():
    with pytest.raises(BadData, match="field 'notes': it changes each time"):
        codec.with_field('{"notes":null}', Stamped, "notes", '["paid"]')


@pytest.mark.parametrize(
    "change",
    [
        lambda bill: bill.lines.append(bill.fee),
        lambda bill: bill.totals["due"].append(bill.fee),
        lambda bill: bill.totals.update(id=[uuid.uuid4().int]),
        lambda bill: bill.lines.append(object()),
    ],
)
def test_a_result_is_refused_if_its_class_changes_another_field_in_place_at_each_reading(change):
    bill = dataclasses.make_dataclass(
        "Bill",
        [("lines", list), ("totals", dict), ("fee", int), ("receipt", str | None)],
        namespace={"__post_init__": change},
    )
    data = '{"lines":[100],"totals":{"due":[]},"fee":5,"receipt":null}'
    with pytest.raises(BadData, match="changes each time|no JSON form"):
        codec.with_field(data, bill, "receipt", '"r"')


def test_a_class_that_only_looks_at_a_result_has_its_other_data_read_once():
    lines_built = []

    @dataclasses.dataclass
    class Line:
        sku: str

        def __post_init__(self):
            lines_built.append(self.sku)

    order = dataclasses.make_dataclass(
        "Order",
        [("lines", list[Line]), ("receipt", str | None)],
        namespace={"__post_init__": lambda self: None},
    )
    data = codec.with_field('{"lines":[{"sku":"a"}],"receipt":null}', order, "receipt", '"r"')
    assert (data, lines_built) == ('{"lines":[{"sku":"a"}],"receipt":"r"}', ["a"])
