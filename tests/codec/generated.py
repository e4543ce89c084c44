"""Data classes and their values, made from a seed.

It does not import sagafsm, so that `write_corpus.py` can give the same values to any release. The
corpus names its cases by seed, so a change to what a seed gives needs a new corpus.
"""

import collections
import dataclasses
import enum
import ipaddress
import itertools
import random
import re
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, NamedTuple, NewType
from uuid import UUID
from zoneinfo import ZoneInfo

import attrs
import pydantic
from typing_extensions import TypedDict

BERLIN = ZoneInfo("Europe/Berlin")
Tier = enum.Enum("Tier", {"GOLD": "gold", "TIN": "tin"})
Size = enum.IntEnum("Size", "SMALL LARGE")
Sku = NewType("Sku", str)

TEXTS = ["", "aGk=", "é \x00 \U0001f600", "2030-01-01T00:00:00+01:00[Europe/Berlin]", '0\\u005bA]"']
MOMENTS = [
    datetime(2030, 1, 2, 3, 4, 5, 6),
    datetime(2030, 1, 2, tzinfo=UTC),
    datetime(2030, 1, 2, tzinfo=timezone(-timedelta(hours=3, minutes=30))),
    datetime(2030, 3, 30, 9, tzinfo=BERLIN),
    datetime(2030, 3, 31, 2, 30, tzinfo=BERLIN),
    datetime(2030, 10, 27, 2, 30, fold=1, tzinfo=BERLIN),
]
KEYS = [
    (str, TEXTS),
    (int, [0, -7, 2**80]),
    (UUID, [UUID(int=7), UUID(int=2**127)]),
    (Tier, list(Tier)),
    (Size, list(Size)),
    (date, [date(1, 1, 1), date(2030, 12, 31)]),
    (Decimal, [Decimal("9.90"), Decimal("-1E+30"), Decimal("12345678901234567890.10")]),
    (Sku, ["A1"]),
]
SCALARS = [
    *KEYS,
    (bool, [True, False]),
    (float, [0.1, 2.0, -1e300, 5e-324]),
    (bytes, [b"", b"\xff\x00", b"text"]),
    (datetime, MOMENTS),
    (time, [time(1, 2, 3, 4), time(23, tzinfo=UTC)]),
    (timedelta, [timedelta(0), timedelta(days=-400, microseconds=1)]),
    (PurePosixPath, [PurePosixPath("/a/b")]),
    (Literal["a", 1], ["a", 1]),
    (int | str, [5, "5"]),
    (int | float, [2, 2.0]),
    (Annotated[int, "a note"], [1]),
    (Any, [None, {"a": [1, 2.5, "x"]}]),
    (ipaddress.IPv4Address, [ipaddress.IPv4Address("127.0.0.1")]),
    (pydantic.SecretStr, [pydantic.SecretStr("hidden")]),
]
IN_MODELS = [
    (pydantic.Base64Str, ["aGk=", "YUdrPQ=="]),
    (pydantic.Base64Bytes, ["/wA=", "YUdrPQ=="]),
    (pydantic.SecretBytes, [b"\xff"]),
    (pydantic.Secret[int], [5]),
    (pydantic.IPvAnyAddress, ["::1"]),
    (pydantic.HttpUrl, ["https://example.com/a"]),
    (pydantic.AwareDatetime, MOMENTS[1:]),
    (pydantic.PositiveInt, [3]),
    (pydantic.ByteSize, [1024]),
    (pydantic.Json[list[int]], ["[1]"]),
    (Fraction, [Fraction(1, 3)]),
    (complex, [1 + 2j]),
    (re.Pattern, ["a+"]),
    (ZoneInfo, [BERLIN]),
    (Annotated[Decimal, pydantic.PlainSerializer(float)], [Decimal("9.90")]),
    (
        Annotated[
            list[str], pydantic.BeforeValidator(str.split), pydantic.PlainSerializer(" ".join)
        ],
        ["a b"],
    ),
]
"""Types that need a model around them, with what its constructor is given."""
UNCARRIABLE = [
    (dict[int | str, int], [{7: 1}]),
    (Decimal | str, [Decimal(1), "1"]),
    (Any, [Decimal(1), {1: 2}, {"a"}, MOMENTS[0]]),
    (float, [float("nan")]),
    (dict[tuple[int, int], int], [{(1, 2): 3}]),
]


class Generator:
    """Each method gives a kind, and a function that makes a value of it."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), itertools.count()
        self.is_carriable = True

    def one_of(self, table):
        kind, values = self.random.choice(table)
        return kind, lambda: self.random.choice(values)

    def several(self, make):
        return [make() for _ in range(self.random.randrange(3))]

    def kind(self, depth):
        draw = self.random.random()
        if draw < 0.01:
            self.is_carriable = False
            return self.one_of(UNCARRIABLE)
        if depth == 0 or draw < 0.45:
            return self.one_of(SCALARS)
        return self.record(depth - 1) if draw < 0.65 else self.collection(depth - 1)

    def collection(self, depth):
        (item, make), (key, make_key) = self.kind(depth), self.one_of(KEYS)
        name = f"Part{next(self.numbers)}"
        row = NamedTuple(name, [("key", key), ("item", item)])  # noqa: UP014

        def pairs():
            return {each: make() for each in self.several(make_key)}

        return self.random.choice(
            [
                (list[item], lambda: self.several(make)),
                (tuple[item, ...], lambda: tuple(self.several(make))),
                (tuple[key, item], lambda: (make_key(), make())),
                (collections.deque[item], lambda: collections.deque(self.several(make))),
                (frozenset[key], lambda: frozenset(self.several(make_key))),
                (dict[key, item], pairs),
                (collections.OrderedDict[key, item], lambda: collections.OrderedDict(pairs())),
                (list[item] | None, lambda: self.random.choice([None, [make()]])),
                (TypedDict(name, {"item": item}), lambda: {"item": make()}),
                (row, lambda: row(make_key(), make())),
            ]
        )

    def record(self, depth):
        library = self.random.choice(["attrs", "dataclasses", "pydantic"])
        name, fields, makers = f"Record{next(self.numbers)}", {}, {}
        for field in "abc"[: self.random.randint(1, 3)]:
            is_special = library == "pydantic" and self.random.random() < 0.3
            fields[field], makers[field] = (
                self.one_of(IN_MODELS) if is_special else self.kind(depth)
            )
        if library == "attrs":
            body = {"__annotations__": fields}
            cls = attrs.define(type(name, (), body), frozen=self.random.random() < 0.5)
        elif library == "dataclasses":
            cls = dataclasses.make_dataclass(name, list(fields.items()))
        else:
            annotated = {field: (kind, ...) for field, kind in fields.items()}
            if self.random.random() < 0.3:
                annotated["a"], makers["A"] = (fields["a"], pydantic.Field(alias="A")), makers["a"]
                del makers["a"]
            config = pydantic.ConfigDict(arbitrary_types_allowed=True)
            cls = pydantic.create_model(name, __config__=config, **annotated)
        return cls, lambda: cls(**{field: make() for field, make in makers.items()})


def case(seed):
    """A record, and whether it has only parts that the manual says are carried."""
    generator = Generator(seed)
    _, make = generator.record(3)
    return make(), generator.is_carriable


def exactly(value, *, zones=True):
    """A form of a value that is equal only for the same types, digits and time zones."""

    def inner(each):
        return exactly(each, zones=zones)

    if hasattr(value, "get_secret_value"):
        parts = inner(value.get_secret_value())
    elif attrs.has(type(value)):
        parts = inner(attrs.asdict(value, recurse=False))
    elif dataclasses.is_dataclass(value) or isinstance(value, pydantic.BaseModel):
        parts = inner(vars(value))
    elif isinstance(value, dict):
        parts = sorted([inner(key), inner(item)] for key, item in value.items())
    elif isinstance(value, frozenset):
        parts = sorted(map(inner, value))
    elif isinstance(value, list | tuple | collections.deque):
        parts = list(map(inner, value))
    elif isinstance(value, datetime):
        parts = value.isoformat(), zones and getattr(value.tzinfo, "key", None)
    else:
        parts = value
    return f"{type(value).__name__}({parts!r})"
