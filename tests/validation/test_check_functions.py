"""What `check` finds in a saga's functions and in handlers' results: only what is sure."""

import contextlib
import dataclasses
import enum
import functools
import operator
from datetime import datetime
from decimal import Decimal
from typing import Any, ClassVar, Literal, NoReturn, TypedDict

import attrs
import pydantic
import pytest

from sagafsm import PENDING, Pending, Saga, State, check, compensation, move, step
from sagafsm.testing import simulate


@attrs.frozen
class Card:
    number: str = ""


@dataclasses.dataclass
class Order:
    cents: int = 0
    card: Card | None = None
    extra: Any = None
    limit: ClassVar[int] = 5

    def __post_init__(self):
        if self.cents < 0:
            raise ValueError("cents")

    @property
    def euros(self):
        return self.cents / 100

    def remember(self):
        self.remembered = True


def sending(function, data=Order):
    class Sending(Saga[data]):
        new, done = State(initial=True), State(final=True)
        work = step(new.to(done), at="p", undo=False, send=function)

    return Sending


def misspelt(order, factor=1):
    cents = order.cents
    return cents and order.cnts * factor


class Callable:
    def __call__(self, order):
        return order.cnts


@pytest.mark.parametrize(
    "function",
    [
        lambda order: order.cnts,
        lambda order: order.cnts.bit_length(),
        lambda order: [order.cnts for _ in "ab"],
        lambda order: sum(order.cnts for _ in "ab"),
        lambda order: isinstance(order.extra, str) and order.cnts,
        eval("lambda order: order.cnts"),
        misspelt,
        functools.partial(misspelt, factor=2),
        functools.partial(lambda other, order: other.real + order.cnts, 1),
        operator.attrgetter("cnts"),
        Callable(),
        Callable().__call__,
    ],
)
def test_a_field_that_the_data_lacks_is_found(function):
    [found] = check(sending(function))
    assert (found.code, found.fix) == ("unknown-field", "add it, or use 'cents'")
    assert "the send= of 'work' reads 'cnts', which is not a field of Order" in found.message


@pytest.mark.parametrize(
    "data",
    [
        Order,
        attrs.make_class("Slots", ["cents"], slots=True),
        pydantic.create_model("M", cents=int),
    ],
)
def test_every_kind_of_function_is_read(data):
    class Every(Saga[data]):
        a, b, c, z = State(initial=True), State(), State(), State(final=True)
        one = step(a.to(b), at="p", when=lambda order: order.w)
        two = step(a.to(b), at="p", each=lambda order: order.e, undo=False)
        three = move(b.to(c), after=lambda order: order.a)
        four = move(c.to(z))
        undo = compensation(one, send=lambda order: order.s)

    assert [found.message.split("'")[5] for found in check(Every)] == ["w", "e", "a", "s"]


def test_a_nested_field_is_found_and_the_saga_still_runs():
    saga = sending(lambda order: order.cents and order.card.nmber)
    assert "'nmber', which is not a field of Card" in check(saga)[0].message
    assert simulate(saga, Order()).status == "completed"


def tries(order):
    try:
        return order.note
    except AttributeError:
        return None


def suppresses(order):
    with contextlib.suppress(AttributeError):
        return order.note


def rebinds(order):
    order = order.cents
    return order.real


def sets(order):
    order.note = 1
    return order.note


def matches(order):
    match order:
        case Card():
            return order.number


def remembers(order):
    order.remember()
    return order.remembered


@dataclasses.dataclass
class Dynamic:
    cents: int = 0

    def __getattr__(self, name):
        return 0


@dataclasses.dataclass
class Derived:
    cents: int = 0

    def __post_init__(self):
        setattr(self, "NOTE".lower(), 1)


@dataclasses.dataclass
class NotStored:
    cents: int = 0
    note: list = dataclasses.field(init=False, default_factory=list)


class Open(pydantic.BaseModel, extra="allow"):
    cents: int = 0


class Private(pydantic.BaseModel):
    cents: int = 0
    _note: int = 1


@pytest.mark.parametrize(
    ("function", "data"),
    [
        (lambda order: (order.euros, order.limit, order.extra and order.extra.any), Order),
        (lambda order: hasattr(order, "note") and order.note, Order),
        (lambda order: order.number if isinstance(order, Card) else 0, Order),
        (lambda order: "note" in order.__dict__ and order.note, Order),
        (lambda order: hasattr(order.card, "pin") and order.card.pin, Order),
        (lambda order: [order.real for order in [order.cents]], Order),
        (lambda order: (lambda order: order.real)(1), Order),
        (lambda order: (order := 1) and order.real, Order),
        (lambda *orders: orders.count(1), Order),
        *((function, Order) for function in (tries, suppresses, rebinds, sets, matches, remembers)),
        *((lambda order: order.note, data) for data in (Dynamic, Derived, NotStored)),
        (lambda order: order.cents and order.note, Open),
        (lambda order: (order.model_dump(), order.model_fields_set, order._note), Private),
    ],
)
def test_a_function_that_works_gives_no_finding(function, data):
    saga = sending(function, data)
    assert check(saga) == []
    assert simulate(saga, {}).status == "completed"


@attrs.frozen
class Receipt:
    id: str
    cents: int = 0


@attrs.frozen
class Base:
    cents: int


@attrs.frozen
class Derivative(Base):
    id: str


class Aliased(pydantic.BaseModel):
    reference: str = pydantic.Field(alias="id")


class Keyed(TypedDict):
    id: str


Tier = enum.Enum("Tier", {"gold": "gold"})


def findings(returns, field, *, decorate=lambda handler: handler, **options):
    def work(payload): ...

    work.__annotations__ = {"return": returns}

    class Keeping(Saga[dataclasses.make_dataclass("Box", [("kept", field)])]):
        new, done = State(initial=True), State(final=True)
        work = step(new.to(done), at="p", undo=False, into="kept", **options)

    return [found.code for found in check(Keeping, {"p": {"work": decorate(work)}})]


@pytest.mark.parametrize(
    ("returns", "field"),
    [
        (int, str | None),
        (int | Pending, str),
        (None, str),
        (str, int),
        (bool, int),
        (Tier, int),
        (Receipt, str | None),
        (str, Receipt),
        (list[str], str),
        (list[int], tuple[str, ...]),
        (Card, Receipt),
        (Receipt, Card),
        (dataclasses.make_dataclass("Other", [("id", int)]), Receipt),
    ],
)
def test_a_result_that_cannot_fit_is_found(returns, field):
    assert findings(returns, field) == ["handler-result"]
    assert findings(returns, list[field], each=list) == ["handler-result"]
    assert findings(returns, field, decorate=functools.cache) == []


@pytest.mark.parametrize(
    ("returns", "field"),
    [
        *((returns, str) for returns in (Any, object, "Unimported", NoReturn, Tier, int | str)),
        *((returns, str) for returns in (Pending, Pending | None, Literal[PENDING], str | Pending)),
        (None, str | None),
        (int, Decimal),
        (int, float),
        (str, datetime),
        (Receipt, Any),
        (Receipt, dict[str, Any]),
        (Receipt, Keyed),
        (Keyed, Receipt),
        (dict, Receipt),
        (Receipt, Aliased),
        (Aliased, Receipt),
        (Base, Receipt),
        (set[int], list[int]),
        (tuple[int, str], tuple[Decimal, str]),
        (pydantic.RootModel[str], str),
    ],
)
def test_a_result_that_may_fit_gives_no_finding(returns, field):
    assert findings(returns, field) == findings(returns, list[field], each=list) == []
