"""The rows of `make bench`: what is measured, how much of it, and the target."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from benchmarks import on_dbos, on_sagafsm

HEADLINE = "sqlite"


class Throughput(NamedTuple):
    """Each contender is a function of the store, which asserts its work and gives a `Cost`."""

    title: str
    ours: Callable[..., Any]
    dbos: Callable[..., Any] | None = None
    times_headline: float | None = None
    """The most that a saga may take."""
    times_dbos: float = 2
    """The least by which sagafsm must be faster, if DBOS can do the same."""
    database: str = "SQLite"
    needs_broker: bool = False


def _headline(database, in_flight, sagas, target):
    return Throughput(
        f"{database}, {f'{in_flight} in flight' if in_flight > 1 else 'one at a time'}",
        partial(on_sagafsm.plain, sagas=sagas, in_flight=in_flight),
        partial(on_dbos.plain, sagas=500, in_flight=in_flight),
        times_dbos=target,
        database=database,
    )


def _data(title, kind, target, *, into=False):
    return Throughput(
        title,
        partial(on_sagafsm.with_data, sagas=800, kind=kind, into=into),
        partial(on_dbos.with_data, sagas=300, kind=kind, into=into),
        target,
    )


USES = {
    HEADLINE: _headline("SQLite", 200, 12_000, 28),
    "sqlite-single": _headline("SQLite", 1, 1500, 4),
    "postgres": _headline("PostgreSQL", 200, 10_000, 16),
    "postgres-single": _headline("PostgreSQL", 1, 1200, 2.5),
    "attrs": _data("20 KB of nested attrs records", "attrs", 6),
    "attrs-into": _data("The same, with into= on each step", "attrs", 15, into=True),
    "pydantic": _data("20 KB as a pydantic model", "pydantic", 15),
    "text": _data("200 KB of text", "text", 8),
    "sync": Throughput(
        "Sync handlers",
        partial(on_sagafsm.plain, sagas=6000, sync=True),
        partial(on_dbos.plain, sagas=300),
        1.5,
    ),
    "child": Throughput(
        "One child",
        partial(on_sagafsm.with_a_child, sagas=4000),
        partial(on_dbos.with_a_child, sagas=300),
        1.9,
    ),
    "otel": Throughput(
        "OpenTelemetry (DBOS without)",
        partial(on_sagafsm.with_opentelemetry, sagas=4000),
        partial(on_dbos.plain, sagas=300),
        2.2,
    ),
    "http": Throughput(
        "A participant over HTTP",
        partial(on_sagafsm.over_http, sagas=2000),
        partial(on_dbos.over_http, sagas=300),
        7,
    ),
    "rabbitmq": Throughput(
        "A participant over RabbitMQ",
        partial(on_sagafsm.over_rabbitmq, sagas=2000),
        times_headline=6.5,
        needs_broker=True,
    ),
    "peers": Throughput(
        "Four peers on MemoryBus", partial(on_sagafsm.among_peers, sagas=1500), times_headline=7
    ),
    "peers-rabbitmq": Throughput(
        "Four peers on RabbitMQ",
        partial(on_sagafsm.among_peers, sagas=800),
        times_headline=18,
        needs_broker=True,
    ),
}
