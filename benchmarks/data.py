"""What larger data costs, in multiples of the headline saga: `python -m benchmarks.data`.

It compares processor time, which other work on the machine disturbs less than it does a rate.
"""

import dataclasses
import sys
import time
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

import attrs
import click
import pydantic

from benchmarks.harness import alone, hardware, sqlite_file
from benchmarks.workload import STEPS, UNDOS, Payload, Tally, is_rejected, timed
from sagafsm import Rejected, Runner, Saga, State, codec, compensation, step

IN_FLIGHT = 200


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


WORKLOADS = {
    # The class, its large field, what that holds, whether steps have into=, and the target.
    "Headline": (Payload, "text", lambda: "x" * 175, False, None),
    "20 KB of attrs records": (Order, "lines", lambda: lines(Line), False, 6),
    "The same, with into=": (Order, "lines", lambda: lines(Line), True, 15),
    "The same as a pydantic model": (OrderModel, "lines", lambda: lines(LineModel), False, 15),
    "The model, with into=": (OrderModel, "lines", lambda: lines(LineModel), True, None),
    "20 KB of dataclasses with times, and into=": (Shipment, "lines", scans, True, None),
    "200 KB of text": (Payload, "text", lambda: "A line of text.\n" * 12_000, False, 8),
}


def saga_of(kind, into):
    class Four(Saga[kind]):
        start, first, second, third = State(initial=True), State(), State(), State()
        done = State(final=True)

        one = step(start.to(first), at="p", into=into)
        two = step(first.to(second), at="p", into=into)
        three = step(second.to(third), at="p", into=into)
        four = step(third.to(done), at="p", into=into, pivot=True)
        undo_one, undo_two, undo_three = compensation(one), compensation(two), compensation(three)

    return Four


async def seconds_for_a_saga(name, store, sagas):
    kind, field, make, has_into, _ = WORKLOADS[name]
    content, tally = make(), Tally()
    saga = saga_of(kind, "receipt" if has_into else None)

    def is_whole(data):
        got = getattr(data, field)
        return type(data) is kind and len(got) == len(content) and got[-1] == content[-1]

    def handler_for(command):
        async def handler(data: kind) -> Any:
            assert is_whole(data)
            tally.append(command)
            if is_rejected(command, data.number):
                raise Rejected("tenth")
            return command if has_into else None

        return handler

    async def run_one(number):
        instance = await runner.run(saga, kind(number=number, **{field: content}))
        is_undone = is_rejected("four", number)
        assert instance.status == ("compensated" if is_undone else "completed")
        assert is_whole(instance.data)
        assert not has_into or is_undone or instance.data.receipt == "four"

    handlers = {command: handler_for(command) for command in STEPS + UNDOS}
    async with Runner([saga], {"p": handlers}, store) as runner:
        began = time.process_time()
        await timed(run_one, sagas, IN_FLIGHT)
        spent = time.process_time() - began
    tally.verify(sagas)
    return spent / sagas


@click.command()
@click.option("--runs", default=3, show_default=True, help="Each figure is the least of these.")
@click.option("--sagas", default=1000, show_default=True, help="The headline runs ten times more.")
def main(runs, sagas):
    print(f"Processor time for one saga on SQLite, least of {runs}. {hardware()}.\n")
    print("| Data | Bytes | Milliseconds | Times the headline | Target |\n|---|--:|--:|--:|--:|")
    times = {name: [] for name in WORKLOADS}
    for _ in range(runs):  # In turns, so that a change in the machine's load hits all.
        for name, found in times.items():
            with sqlite_file() as store:
                count = sagas * 10 if name == "Headline" else sagas
                found.append(alone(seconds_for_a_saga, name, store, count))
    all_met = True
    for name, (_, _, make, _, target) in WORKLOADS.items():
        spent, size = min(times[name]), len(codec.encode(make()))
        ratio = spent / min(times["Headline"])
        all_met &= (met := target is None or ratio <= target)
        verdict = f"{target}: {'met' if met else 'MISSED'}" if target else ""
        print(f"| {name} | {size:,} | {spent * 1000:.2f} | {ratio:.1f} | {verdict} |")
    sys.exit(0 if all_met else 1)


if __name__ == "__main__":
    main()
