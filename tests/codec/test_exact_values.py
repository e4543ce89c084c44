"""Values that `==` or a plain reading would let change unnoticed, and what counts as a repeat."""

import dataclasses
import enum
import json
import re
import uuid
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Annotated
from zoneinfo import ZoneInfo

import attrs
import pydantic
import pytest
from pydantic.alias_generators import to_camel

from sagafsm import BadData, codec

BERLIN = ZoneInfo("Europe/Berlin")


def holder(kind):
    return dataclasses.make_dataclass("Holder", [("value", kind)])


def model_holder(kind):
    return pydantic.create_model("Holder", value=(kind, ...))


def carried(data):
    return codec.restore(codec.as_input(data, type(data)), type(data))


@dataclasses.dataclass
class Uncompared:
    id: int
    cents: int = dataclasses.field(compare=False)

    def __post_init__(self):
        self.cents *= 100


@attrs.frozen
class WithoutEq:
    id: int
    cents: int = attrs.field(eq=False, converter=lambda euros: euros * 100)


class Entity(pydantic.BaseModel):
    id: int
    cents: Annotated[int, pydantic.AfterValidator(lambda euros: euros * 100)]

    def __eq__(self, other):
        return self.id == other.id

    def __hash__(self):
        return self.id


@pytest.mark.parametrize("cls", [Uncompared, WithoutEq, Entity])
def test_a_change_that_the_class_does_not_compare_is_refused(cls):
    for data in cls(id=1, cents=5), holder(list[cls])([cls(id=1, cents=5)]):
        with pytest.raises(BadData, match="cents': it changes each time"):
            carried(data)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (holder(float)(2**53 + 1), "rounded"),
        (holder(bytes)("abcd"), "a str would come back as a bytes"),
        (model_holder(re.Pattern)(value=re.compile("a", re.I)), "without its flags"),
    ],
)
def test_a_value_that_would_lose_something_is_refused(data, message):
    with pytest.raises(BadData, match=message):
        carried(data)


class Rate(enum.Enum):
    FULL = Decimal("0.19")
    SPLIT = (1, 2)


@pytest.mark.parametrize("make", [holder, model_holder])
@pytest.mark.parametrize("value", [time(9, tzinfo=BERLIN), Rate.FULL, Rate.SPLIT])
def test_a_value_comes_back_exactly(make, value):
    assert repr(carried(make(type(value))(value=value)).value) == repr(value)


class Cleaned(pydantic.BaseModel, alias_generator=to_camel):
    first_name: str
    payment_id: str | None = None

    @pydantic.model_validator(mode="before")
    @classmethod
    def strip(cls, given):
        return {**given, "firstName": given["firstName"].strip()}


@pydantic.dataclasses.dataclass
class Imported:
    number: int = pydantic.Field(validation_alias="Number")


def test_a_class_that_takes_only_aliases_is_given_them():
    assert carried(Imported(Number=1)).number == 1
    text = codec.as_input({"firstName": " a"}, Cleaned)
    text = codec.with_field(text, Cleaned, "payment_id", '"p"')
    assert codec.decode(text, Cleaned) == Cleaned(firstName="a", paymentId="p")


@pytest.mark.parametrize("days", [365, 400, -800])
def test_a_long_duration_is_read_as_a_model_writes_it(days):
    data = model_holder(timedelta)(value=timedelta(days=days, seconds=1))
    text = codec.as_input(json.loads(data.model_dump_json()), type(data))
    assert codec.restore(text, type(data)) == data


def test_the_two_readings_of_a_repeated_hour_are_different_inputs():
    kind, first = holder(datetime), datetime(2030, 10, 27, 2, 30, tzinfo=BERLIN)
    stored = codec.as_input(kind(first), kind)
    assert not codec.same_input(stored, kind(first.replace(fold=1)), kind)
    assert codec.same_input(stored, {"value": "2030-10-27T00:30:00Z"}, kind)


@attrs.define
class Numbered:
    amount: int = 0
    id: uuid.UUID = attrs.Factory(uuid.uuid4)
    reference: str = attrs.Factory(lambda self: f"order-{self.id}", takes_self=True)
    token: str | None = None

    def __attrs_post_init__(self):
        self.token = self.token or uuid.uuid4().hex


def test_a_default_that_the_class_makes_up_does_not_spoil_a_repeat():
    stored = codec.as_input({"amount": 5}, Numbered)
    assert codec.same_input(stored, {"amount": 5}, Numbered)
    assert not codec.same_input(stored, {}, Numbered)
    assert not codec.same_input(stored, {"amount": 5, "token": "mine"}, Numbered)


def test_a_check_that_fails_later_leaves_the_converted_value():
    withdrawn = []

    def on_sale(value):
        if withdrawn:
            raise ValueError("withdrawn")
        return value

    class Sku(str):
        def __new__(cls, text):
            return super().__new__(cls, on_sale(text))

    class Code(str):
        @classmethod
        def __get_pydantic_core_schema__(cls, source, handler):
            return handler(Annotated[str, pydantic.AfterValidator(lambda it: cls(on_sale(it)))])

    class Money:
        def __init__(self, cents):
            self.cents = getattr(cents, "cents", cents)

    class Order(pydantic.BaseModel, arbitrary_types_allowed=True):
        token: Annotated[pydantic.Base64Bytes, pydantic.AfterValidator(on_sale)]
        price: Annotated[
            Money,
            pydantic.BeforeValidator(Money),
            pydantic.AfterValidator(on_sale),
            pydantic.PlainSerializer(lambda money: money.cents),
        ]

    kind = dataclasses.make_dataclass("Both", [("sku", Sku), ("code", Code), ("order", Order)])
    text = codec.as_input(kind(Sku("a"), Code("c"), Order(token=b"YWJj", price=3)), kind)
    withdrawn.append(True)
    data = codec.restore(text, kind)
    assert (type(data.sku), data.sku, type(data.code)) == (Sku, "a", Code)
    assert (data.order.token, data.order.price.cents) == (b"abc", 3)
    assert codec.encode(data) == text
    with pytest.raises(BadData, match="withdrawn"):
        codec.decode(text, kind)


class Line(pydantic.BaseModel):
    id: uuid.UUID = pydantic.Field(default_factory=uuid.uuid4)
    cents: int = 0


class Basket(pydantic.BaseModel):
    id: uuid.UUID = pydantic.Field(default_factory=uuid.uuid4)
    reference: str = pydantic.Field(default_factory=lambda fields: f"basket-{fields['id']}")
    line: Line = pydantic.Field(default_factory=lambda: Line(id=uuid.uuid4()))
    notes: dict = pydantic.Field(default_factory=lambda: {"id": uuid.uuid4().hex, "cents": 0})
    lines: list[Line] = pydantic.Field(default_factory=list)


@pytest.mark.parametrize(
    "change",
    [
        lambda basket, cents: setattr(basket.line, "cents", cents),
        lambda basket, cents: basket.notes.update(cents=cents),
        lambda basket, cents: basket.lines.append(Line(cents=cents)),
    ],
)
def test_a_generated_default_that_was_changed_in_place_is_part_of_the_input(change):
    first, other = Basket(), Basket()
    assert codec.same_input(codec.as_input(first, Basket), other, Basket)
    change(first, 1)
    change(other, 2)
    stored = codec.as_input(first, Basket)
    assert codec.same_input(stored, first, Basket)
    for different in other, Basket(), {}:
        assert not codec.same_input(stored, different, Basket)


@attrs.frozen
class Payee:
    id: int
    cents: int = attrs.field(eq=False)


def test_sets_of_records_differ_in_a_field_that_is_not_compared():
    kind = holder(frozenset[Payee])
    stored = codec.as_input(kind(frozenset({Payee(1, 5)})), kind)
    assert not codec.same_input(stored, kind(frozenset({Payee(1, 6)})), kind)
