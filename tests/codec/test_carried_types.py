"""Particular types that a saga's data may have, through a whole run."""

import collections
import dataclasses
import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, Generic, TypeVar
from zoneinfo import ZoneInfo

import attrs
import pydantic
import pytest

from sagafsm import BadData, Saga, State, check, codec, compensation, move, step
from sagafsm.testing import simulate
from tests.codec.libraries import in_each_library
from tests.dsl.card_sagas import box, carrying

T = TypeVar("T")
EVE_OF_SUMMER_TIME = datetime(2030, 3, 30, 9, tzinfo=ZoneInfo("Europe/Berlin"))


@in_each_library
def test_a_sagas_functions_see_the_zone_and_participants_the_offset(record):
    visit, payloads = record("Visit", at=datetime), []

    def a_day_later(visit):
        return visit.at + timedelta(days=1)

    class Reminder(Saga[visit]):
        new, booked, due, done = State(initial=True), State(), State(), State(final=True)
        book = step(new.to(booked), at="p")
        unbook = compensation(book)
        sleep = move(booked.to(due), after=a_day_later)
        remind = step(due.to(done), at="p", send=a_day_later, pivot=True)

    handlers = dict.fromkeys(["book", "unbook", "remind"], lambda got: payloads.append(got))
    run = simulate(Reminder, {"at": EVE_OF_SUMMER_TIME}, participants={"p": handlers})
    assert payloads == [{"at": "2030-03-30T09:00:00+01:00"}, "2030-03-31T09:00:00+02:00"]
    assert run.data.at.tzinfo is EVE_OF_SUMMER_TIME.tzinfo


@pytest.mark.parametrize("kind", [str, Any])
def test_a_zones_name_never_shows_in_a_string(kind):
    value = codec.encode(EVE_OF_SUMMER_TIME, with_zones=True)
    text = codec.with_field('{"item":""}', box(kind), "item", value)
    assert text == '{"item":"2030-03-30T09:00:00+01:00"}'


def test_a_zone_that_this_machine_lacks_leaves_the_offset():
    moment = codec.restore('"2030-03-30T09:00:00+01:00\\u005bMars/Olympus]"', datetime)
    assert moment == datetime(2030, 3, 30, 8, tzinfo=UTC)


@in_each_library
def test_a_whole_fraction_is_an_int(record):
    kind = record("Box", item=int)
    for data in ({"item": 2.0}, kind(item=2.0), codec.Verbatim('{"item": 2.0}')):
        assert codec.as_input(data, kind) == '{"item":2}'
    assert codec.with_field('{"item":1}', kind, "item", "2e0") == '{"item":2}'
    for number in ("2.5", "2.00000000000000000001", "1e30"):
        with pytest.raises(BadData, match="whole number"):
            codec.with_field('{"item":1}', kind, "item", number)


@pytest.mark.parametrize("text", ['"NaN"', '"-inf"', '" Infinity "', '"N_aN"', '"\\u004eaN"'])
def test_a_payload_cannot_hold_a_decimal_that_is_no_number(text):
    with pytest.raises(BadData, match="decimal"):
        codec.decode(f'{{"item":{text}}}', box(Decimal))


class OwnInit(pydantic.BaseModel):
    cents: int = pydantic.Field(0, alias="amountCents")
    fee: int = pydantic.Field(0, validation_alias=pydantic.AliasPath("fees", "card"))

    def __init__(self, **fields):
        super().__init__(**fields)


class Money(pydantic.BaseModel):
    cents: int

    @pydantic.model_serializer
    def as_text(self):
        return f"{self.cents} cents"

    @pydantic.model_validator(mode="before")
    @classmethod
    def from_text(cls, text):
        return {"cents": text.split()[0]}


class Priced(pydantic.BaseModel):
    cents: int = pydantic.Field(serialization_alias="Cents")
    counts: collections.defaultdict[str, int]
    at: Annotated[datetime, pydantic.PlainSerializer(datetime.timestamp)]
    money: Money
    tags: pydantic.RootModel[list[str]]

    @pydantic.computed_field
    def euros(self) -> float:
        return self.cents / 100


PRICED = Priced(
    cents=30, counts={"a": 1}, at=datetime(2030, 1, 1, tzinfo=UTC), money="5 cents", tags=["a"]
)


@pytest.mark.parametrize(
    "data",
    [
        OwnInit(amountCents=30, fees={"card": 2}),
        PRICED,
        box(Annotated[dict[bool, int], []])({True: 1}),
    ],
)
def test_it_is_carried(data):
    assert simulate(carrying(type(data)), data).data == data


@pytest.mark.parametrize("by_alias", [False, True])
def test_a_models_own_json_is_a_valid_input(by_alias):
    run = simulate(carrying(Priced), json.loads(PRICED.model_dump_json(by_alias=by_alias)))
    assert (run.data, run.data.counts.default_factory) == (PRICED, int)


@attrs.frozen
class Quote:
    cents: Decimal


@attrs.frozen
class Envelope(Generic[T]):
    body: T | None = None


@dataclasses.dataclass
class Parcel(Generic[T]):
    body: T | None = None


@attrs.frozen
class Quoted(Envelope[Quote]):
    pass


class Wrapper(pydantic.BaseModel, Generic[T]):
    body: T | None = None


@pytest.mark.parametrize("kind", [Envelope[Quote], Parcel[Quote], Quoted, Wrapper[Money]])
def test_a_result_goes_into_a_generic_field(kind):
    body = Money.model_validate("5 cents") if kind is Wrapper[Money] else Quote(Decimal("9.90"))
    assert simulate(carrying(kind, into="body"), kind(), results={"work": body}).data.body == body


@pytest.mark.parametrize("key", [int | str, tuple[int, int], bool | str])
def test_a_key_that_would_not_come_back_is_a_finding(key):
    [found] = check(carrying(box(dict[key, int])))
    assert found.code == "bad-data-type"


@pytest.mark.parametrize("item", [Decimal(1), {7: 1}, [EVE_OF_SUMMER_TIME], Quote(Decimal(1))])
def test_a_field_without_a_type_takes_only_plain_values(item):
    kind = box(Any)
    with pytest.raises(BadData, match="field 'item.*would come back"):
        simulate(carrying(kind), kind(item))
