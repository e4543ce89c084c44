"""Typed values go to JSON and come back exactly, or are refused with the field's name."""

import dataclasses
import enum
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, Literal
from uuid import UUID

import attrs
import pydantic
import pytest

from sagafsm import codec, limits
from sagafsm.errors import BadData


class Size(enum.IntEnum):
    SMALL = 1


class Colour(str, enum.Enum):  # noqa: UP042
    RED = "red"


@dataclasses.dataclass(frozen=True)
class Line:
    sku: str
    quantity: int = 1


@attrs.frozen
class Basket:
    lines: list[Line]
    total: Decimal = Decimal(0)
    gift: bool = False


@attrs.frozen
class Tree:
    branches: "tuple[Tree, ...]" = ()


class Card(pydantic.BaseModel):
    holder: str = pydantic.Field(alias="cardHolder", min_length=1)
    token: pydantic.SecretStr
    chip: bytes = b"\xff\x00"
    limit: Decimal = Decimal("1.10")
    line: Line | None = None


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        (Decimal("12345678901234567890.10"), Decimal),
        (datetime(2026, 1, 2, 3, 4, 5, 6, UTC), datetime),
        (datetime(2026, 1, 2), datetime),
        (date(2026, 1, 2), date),
        (timedelta(days=400, microseconds=1), timedelta),
        (UUID(int=7), UUID),
        (b"\x00\xff", bytes),
        (Size.SMALL, Size),
        (Colour.RED, Colour),
        (2**80, int),
        ("nul \x00 é", str),
        ({1: "a"}, dict[int, str]),
        ({Size.SMALL: Decimal("1.0")}, dict[Size, Decimal]),
        ({UUID(int=1): [1]}, dict[UUID, list[int]]),
        (frozenset({"b"}), frozenset[str]),
        ((1, "a"), tuple[int, str]),
        ("5", int | str),
        (5, str | int | None),
        ("x", Literal["x", "y"]),
        (Basket([Line("A", 2)], Decimal("9.90")), Line | Basket),
        (Tree((Tree(),)), Tree),
        (Card(cardHolder="A", token="secret", line=Line("A")), Card),
    ],
)
def test_values_come_back_exact(value, kind):
    for read in (codec.decode, codec.parse):
        back = read(codec.encode(value), kind)
        assert (back, repr(back)) == (value, repr(value))


def test_a_json_number_keeps_its_digits_as_a_decimal():
    assert str(codec.parse("12345678901234567890.10", Decimal)) == "12345678901234567890.10"


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ('{"sku": null}', Line, "field 'sku': expected a string, got null"),
        ('{"sku": "A", "quantity": 3.7}', Line, "field 'quantity': expected a whole number"),
        ('{"sku": "A", "quantity": true}', Line, "field 'quantity'"),
        ('{"sku": "A", "quantiy": 2}', Line, "unknown field 'quantiy' (did you mean 'quantity'?)"),
        ("{}", Line, "field 'sku': missing"),
        ("[]", Line, "expected an object, got a list"),
        ('{"lines": [{"sku": 1}]}', Basket, "field 'lines[0].sku'"),
        ('{"lines": "abc"}', Basket, "field 'lines': expected a list"),
        ('{"lines": [], "gift": "false"}', Basket, "field 'gift'"),
        ('{"lines": [], "total": "NaN"}', Basket, "field 'total': expected a decimal"),
        ('{"lines": [], "total": "9,90"}', Basket, "field 'total': expected a decimal"),
        ('{"cardHolder": "", "token": "t"}', Card, "field 'holder': String should have"),
        ('{"cardHolder": "A", "token": "t", "limt": 1}', Card, "did you mean 'limit'"),
        ('{"cardHolder": "A", "token": "t", "line": {}}', Card, "field 'line.sku': missing"),
        ("{", Any, "truncated"),
    ],
)
def test_a_misfit_is_named_and_never_coerced(text, kind, message):
    with pytest.raises(BadData) as raised:
        codec.parse(text, kind)
    assert message in str(raised.value)


@pytest.mark.parametrize("value", [float("nan"), {"a": [float("inf")]}, object(), "\ud800"])
def test_what_json_cannot_hold_is_refused(value):
    with pytest.raises(BadData):
        codec.encode(value)


def test_size_and_nesting_are_limited():
    def nested(depth):
        return "[" * depth + "]" * depth

    deepest = codec.parse(nested(limits.NESTING))
    assert codec.encode(deepest) == nested(limits.NESTING)
    for refused in (
        lambda: codec.encode([deepest]),
        lambda: codec.parse(nested(limits.NESTING + 1)),
        lambda: codec.parse(nested(500_000)),
        lambda: codec.encode("x" * limits.PAYLOAD_BYTES),
    ):
        with pytest.raises(BadData, match="limit"):
            refused()


def test_setting_a_field_runs_the_validators():
    card = codec.encode(Card(cardHolder="A", token="t"))
    assert codec.decode(codec.with_field(card, Card, "holder", '"B"'), Card).holder == "B"
    with pytest.raises(BadData, match="holder"):
        codec.with_field(card, Card, "holder", '""')
