"""Larger data for the workload, of the kinds that users have."""

import dataclasses
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

import attrs
import pydantic

from benchmarks.workload import Payload


@attrs.frozen
class Line:
    sku: str
    name: str
    quantity: int
    price: Decimal


@attrs.frozen
class Order:
    number: int
    lines: list[Line]
    receipt: str | None = None


class LineModel(pydantic.BaseModel):
    sku: str
    name: str
    quantity: int = pydantic.Field(gt=0)
    price: Decimal


class OrderModel(pydantic.BaseModel):
    number: int
    lines: list[LineModel]
    receipt: str | None = None


@dataclasses.dataclass
class Scan:
    parcel: UUID
    at: datetime
    weight: float
    labels: dict[str, str]


@dataclasses.dataclass
class Shipment:
    number: int
    lines: tuple[Scan, ...]
    receipt: str | None = None

    def __post_init__(self):
        if not self.lines:
            raise ValueError("a shipment needs a scan")


def lines(cls):
    return [
        cls(sku=f"SKU-{n:05}", name=f"Article number {n}", quantity=n + 1, price=Decimal("19.90"))
        for n in range(250)
    ]


def scans():
    at = datetime(2030, 1, 1, tzinfo=UTC)
    return tuple(Scan(UUID(int=n), at, n / 4, {"depot": "north"}) for n in range(160))


class Data(NamedTuple):
    kind: type
    field: str
    """The name of the large field."""
    make_content: Callable[[], Any]

    def make(self, number, content):
        return self.kind(number=number, **{self.field: content})

    def is_whole(self, data, content):
        got = getattr(data, self.field)
        return type(data) is self.kind and len(got) == len(content) and got[-1] == content[-1]


KINDS = {
    "attrs": Data(Order, "lines", lambda: lines(Line)),
    "pydantic": Data(OrderModel, "lines", lambda: lines(LineModel)),
    "dataclasses": Data(Shipment, "lines", scans),
    "text": Data(Payload, "text", lambda: "A line of text.\n" * 12_000),
}
