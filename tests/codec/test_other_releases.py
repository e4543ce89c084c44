"""Data that another release stored: added fields, unknown fields, bounds and repeated starts."""

import enum
import json
import uuid
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Literal

import attrs
import pytest
from attrs import validators
from pydantic import Field, create_model

from sagafsm import BadData, Saga, State, codec, step
from sagafsm.codec import schema
from sagafsm.definition.serialization import from_json, to_json
from sagafsm.simulation.engine import Engine
from tests.codec.libraries import in_each_library
from tests.dsl.card_sagas import carrying


@pytest.fixture
def order(record):
    line = record("Line", sku=str, tag=(uuid.UUID, uuid.uuid4), count=(int, 1))
    return record("Order", lines=list[line], notes=(list[str], list), receipt=(str | None, None))


@in_each_library
def test_a_default_is_fixed_once_and_unknown_fields_stay(order):
    text = codec.with_defaults('{"lines":[{"sku":"A","new":1}],"gift":true}', order)
    plain = json.loads(text)
    tag = plain["lines"][0]["tag"]
    line = {"sku": "A", "new": 1, "tag": tag, "count": 1}
    assert plain == {"lines": [line], "gift": True, "notes": [], "receipt": None}
    assert codec.with_defaults(text, order) is text
    earlier = codec.with_defaults('{"lines":[{"sku":"A"}]}', order, known=text)
    assert json.loads(earlier)["lines"] == [{"sku": "A", "tag": tag, "count": 1}]


def bounded(validator, kind=int):
    return attrs.make_class("Box", {"x": attrs.field(type=kind, validator=validator)})


def model(kind):
    return create_model("Box", x=(kind, ...))


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (model(Annotated[int, Field(le=10)]), 4242),
        (model(list[Annotated[int, Field(le=10)]] | None), [1, 4242]),
        (model(dict[str, model(Annotated[str, Field(max_length=2)])]), {"4242": {"x": "4242"}}),
        (model(Annotated[Decimal, Field(decimal_places=2)]), "0.4242"),
        (bounded(validators.optional(validators.le(10))), 4242),
        (bounded(validators.deep_iterable(validators.in_([1])), list[int]), [4242]),
        (bounded(validators.matches_re("a+"), str), "4242"),
        (model(enum.Enum("Tier", "gold")), 4242),
        (model(str), 4242),
    ],
)
def test_a_type_or_a_bound_refuses_stored_data_without_quoting_it(kind, value):
    for read in (codec.with_defaults, codec.parse):
        with pytest.raises(BadData, match="field 'x") as raised:
            read(json.dumps({"x": value}), kind)
        assert "4242" not in str(raised.value)


@in_each_library
def test_a_repeated_start_is_the_same_whatever_the_defaults(order):
    stored = codec.as_input({"lines": [{"sku": "A"}]}, order)
    assert codec.same_input(stored, {"lines": [{"sku": "A"}]}, order)
    assert codec.same_input(stored, {"lines": [{"count": 1.0, "sku": "A"}], "notes": []}, order)
    assert codec.same_input('{"lines":[{"sku":"A"}]}', codec.restore(stored, order), order)
    assert codec.same_input(stored[:-1] + ',"gift":true}', {"lines": [{"sku": "A"}]}, order)
    for other in (
        {"lines": [{"sku": "B"}]},
        {"lines": []},
        {"lines": [{"sku": "A", "count": 2}]},
        {"lines": [{"sku": "A", "tag": str(uuid.uuid4())}]},
        {"lines": [{"sku": "A"}], "notes": ["ring twice"]},
        {"lines": [{"sku": "A"}], "gift": True},
        {"lines": [{"sku": "A"}], "receipt": "r"},
    ):
        assert not codec.same_input(stored, other, order)
    noted = codec.as_input({"lines": [], "notes": ["ring twice"]}, order)
    assert not codec.same_input(noted, {"lines": []}, order)


def test_a_model_knows_which_of_its_values_were_generated():
    placed = Field(default_factory=lambda: datetime.now(UTC))
    order = create_model("Order", sku=(str, ...), placed=(datetime, placed))
    stored = codec.as_input(order(sku="A"), order)
    assert codec.same_input(stored, order(sku="A"), order)
    assert not codec.same_input(stored, order(sku="A", placed=datetime(2000, 1, 1)), order)


@in_each_library
def test_unknown_fields_are_kept_through_into_and_in_payloads(order):
    class Packing(Saga[order]):
        new, done = State(initial=True), State(final=True)
        pack = step(new.to(done), at="shop", each=lambda order: order.lines, undo=False)

    stored = codec.with_defaults('{"lines":[{"sku":"A","new":[1]}],"gift":true}', order)
    changed = codec.with_field(stored, order, "receipt", '"r"')
    assert json.loads(changed) == json.loads(stored) | {"receipt": "r"}
    assert payloads_of(Packing, stored) == json.loads(stored)["lines"]


def payloads_of(saga, stored):
    engine = Engine(saga.definition, stored, "o")
    engine.start()
    return [json.loads(attempt.command.payload) for attempt in engine.flights.values()]


def test_unknown_fields_are_kept_in_a_field_that_the_class_derives():
    @attrs.define
    class Total:
        cents: int = 0

    @attrs.define
    class Order:
        total: Total
        fee: int = 0

        def __attrs_post_init__(self):
            self.total = Total(100 + self.fee)

    changed = codec.with_field('{"total":{"cents":100,"new":1},"fee":0}', Order, "fee", "5")
    assert json.loads(changed) == {"total": {"cents": 105, "new": 1}, "fee": 5}


def tier(*names):
    return enum.StrEnum("Tier", names)


def at_most(limit, name="le"):
    return model(Annotated[int, Field(**{name: limit})])


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        (model(tier("gold", "tin")), model(tier("gold")), 'no longer takes "tin"'),
        (model(tier("gold")), model(tier("gold", "tin")), None),
        (model(list[Literal["a.b", "c.b"]]), model(list[Literal["a.b"]]), 'no longer takes "c.b"'),
        (at_most(100), at_most(10), "has the tighter bound le=10"),
        (at_most(10), at_most(10, "lt"), "has the tighter bound lt=10"),
        (model(int), bounded(validators.ge(0)), "has the tighter bound ge=0"),
        (at_most(9), at_most(10), None),
        (at_most(10), bounded(validators.le(10)), None),
        (at_most(10), model(int), None),
        (model(int), model(int | Annotated[str, Field(max_length=2)]), None),
        (
            model(int),
            model(Annotated[int, Field(alias="y")]),
            "was stored as 'x', and is stored as 'y'",
        ),
    ],
)
def test_a_shape_shows_how_a_class_takes_less(old, new, change):
    released = from_json(to_json(carrying(old).definition)).data_type
    found = schema.narrowings(released, schema.shape_of(new))
    assert found == ([("x", f"its field 'x' {change}")] if change else [])
