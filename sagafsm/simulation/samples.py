"""Made-up values that fit a type, for stubs."""

import enum
import types
import typing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from sagafsm import codec
from sagafsm.codec import read, schema
from sagafsm.definition import Definition, Transition

_SAMPLES: dict[Any, object] = {
    str: "stub",
    int: 0,
    float: 0.0,
    bool: False,
    bytes: b"",
    Decimal: Decimal(0),
    UUID: UUID(int=0),
    datetime: datetime(2000, 1, 1, tzinfo=UTC),
    date: date(2000, 1, 1),
    time: time(),
    timedelta: timedelta(),
}


def stub_result(definition: Definition, data: str, transition: Transition) -> object:
    """A result for a step or a signal that nobody has given one.

    It leaves the data as it is. For an item of an `each` that cannot be done, so it is a sample.
    """
    kind = definition.data_type
    if not transition.into:
        return None
    if transition.each:
        return sample(schema.item_type(codec.field_types(kind)[transition.into]))
    return getattr(codec.restore(data, kind), transition.into)


def sample(kind: Any) -> object:
    """A value that `codec.encode` turns into JSON that fits `kind`."""
    options = schema.members(kind)
    option = options[0]
    if types.NoneType in options or option is Any:
        return None
    if isinstance(option, enum.EnumType):
        return next(iter(option))
    if typing.get_origin(option) is typing.Literal:
        return typing.get_args(option)[0]
    if codec.is_record(option):
        fields = codec.field_types(option)
        if needed := schema.required_fields(option):
            return {name: sample(fields[name]) for name in fields if name in needed}
        return codec.structure({}, option)  # A result must name its fields, even if all default.
    if read.is_array(option):
        return []
    return _SAMPLES.get(option, {})
