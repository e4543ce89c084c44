"""Validators judge what comes in. They do not judge stored data again, and quote no value."""

import asyncio
import json
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated

import attrs
import pydantic
import pytest

from sagafsm import BadData, codec
from sagafsm.handlers import Handlers
from sagafsm.messages import Command
from tests.codec.libraries import in_each_library

STALE = '{"trip":{"day":1},"seat":null}'


def is_ahead(trip):
    if trip.day < 5:
        raise ValueError(f"day {trip.day} has passed")


@pytest.fixture
def booking(record):
    def has_a_real_seat(booking):
        if booking.seat == "on the wing":
            raise ValueError(f"{booking.seat!r} is no seat")

    trip = record("Trip", is_ahead, day=int)
    return record("Booking", has_a_real_seat, trip=trip, seat=(str | None, None))


@in_each_library
def test_stored_data_is_built_without_the_validator_that_fails(booking):
    restored = codec.restore(STALE, booking)
    assert (type(restored), restored.trip.day) == (booking, 1)
    assert codec.with_defaults(STALE, booking) is STALE
    assert codec.same_input(STALE, {"trip": {"day": 1}}, booking)
    assert json.loads(codec.with_field(STALE, booking, "seat", '"4A"'))["seat"] == "4A"


@in_each_library
def test_what_comes_in_is_judged(booking):
    with pytest.raises(BadData, match=r"field 'trip': .*day \.\.\. has passed"):
        codec.as_input(json.loads(STALE), booking)
    with pytest.raises(BadData, match="has passed"):
        codec.with_field(STALE, booking, "trip", '{"day":2}')
    with pytest.raises(BadData, match=r"'\.\.\.' is no seat"):
        codec.with_field(STALE, booking, "seat", '"on the wing"')
    assert "wing" in codec.with_field(STALE, booking, "seat", '"on the wing"', judge=False)


class Ticket(pydantic.BaseModel):
    leaves: pydantic.FutureDatetime
    code: pydantic.Base64Str
    words: Annotated[
        list[str], pydantic.BeforeValidator(str.split), pydantic.PlainSerializer(" ".join)
    ]
    seats: int = pydantic.Field(1, le=9)
    _note: str = "private"


def test_the_other_fields_of_a_stale_model_are_still_validated():
    stored = '{"leaves":"2000-01-01T00:00:00+00:00","code":"aGk=","words":"a b","seats":1}'
    ticket = codec.restore(stored, Ticket)
    assert (ticket.leaves, ticket.code) == (datetime(2000, 1, 1, tzinfo=UTC), "hi")
    assert (ticket.words, ticket._note) == (["a", "b"], "private")
    assert codec.with_field(stored, Ticket, "seats", "2") == stored.replace(":1}", ":2}")
    with pytest.raises(BadData, match="field 'seats'"):
        codec.with_field(stored, Ticket, "seats", "10")


def test_a_stale_model_keeps_its_spelling():
    price = Annotated[Decimal, pydantic.PlainSerializer(float)]
    offer = pydantic.create_model("Offer", ends=pydantic.FutureDate, price=price)
    stored = '{"ends":"2000-01-01","price":"9.90"}'
    assert codec.encode(codec.restore(stored, offer)) == stored


def test_a_converter_that_fails_later_is_passed_over():
    @attrs.frozen(cache_hash=True)
    class Order:
        country: str = attrs.field(converter={"NL": "NL"}.__getitem__)
        sku: str = attrs.field(default="a", converter=str.upper)

    order = codec.restore('{"country":"YU"}', Order)
    assert (order.country, order.sku, len({order})) == ("YU", "A", 1)


@in_each_library
@pytest.mark.parametrize(
    ("key", "is_in_the_runner", "is_the_datas_class", "kind"),
    [
        ("a.1", True, True, "succeeded"),
        ("a.1", True, False, "unavailable"),
        ("a.1.undo", True, False, "succeeded"),
        ("a.1.undo", False, True, "unavailable"),
    ],
)
def test_which_handlers_have_their_payload_judged(
    record, booking, key, is_in_the_runner, is_the_datas_class, kind
):
    own = record("Own", trip=record("Trip", is_ahead, day=int))

    async def work(payload: booking if is_the_datas_class else own, call):
        return call.version

    data_type = booking if is_in_the_runner else None
    command = Command(
        "p", "work", key, "a.1", "o", "s", 7, "work", 1, STALE, 1, data_type=data_type
    )
    outcome = asyncio.run(Handlers("p", {"work": work}).handle(command))
    assert (outcome.kind, outcome.result) == (kind, "7" if kind == "succeeded" else None)
