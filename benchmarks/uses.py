"""The rows of `make bench`: what is measured, how much of it, and the target.

Each count of sagas is a few seconds' worth.
"""

from functools import partial

from benchmarks import latency, on_dbos, on_sagafsm, signals
from benchmarks.rows import HEADLINE, Delay, Idle, Throughput

_DBOS_SAGAS = 300
_SAMPLES = 12


def _both(ours, sagas, dbos=None, **options):
    measures = {"ours": partial(ours, sagas=sagas, **options)}
    return measures | ({"dbos": partial(dbos, sagas=_DBOS_SAGAS)} if dbos else {})


def _headline(database, in_flight, sagas, target):
    return Throughput(
        f"{database}, {f'{in_flight} in flight' if in_flight > 1 else 'one at a time'}",
        {
            "ours": partial(on_sagafsm.plain, sagas=sagas, in_flight=in_flight),
            "dbos": partial(on_dbos.plain, sagas=500, in_flight=in_flight),
        },
        times_dbos=target,
        database=database,
    )


def _data(title, target, **options):
    dbos = partial(on_dbos.with_data, **options)
    return Throughput(title, _both(on_sagafsm.with_data, 800, dbos, **options), target)


def _after_idling(ours, dbos):
    return {"ours": partial(ours, samples=_SAMPLES), "dbos": partial(dbos, samples=_SAMPLES)}


USES = {
    HEADLINE: _headline("SQLite", 200, 12_000, 28),
    "sqlite-single": _headline("SQLite", 1, 1500, 4),
    "postgres": _headline("PostgreSQL", 200, 10_000, 16),
    "postgres-single": _headline("PostgreSQL", 1, 1200, 2.5),
    "attrs": _data("20 KB of nested attrs records", 6, kind="attrs"),
    "attrs-into": _data("The same, with into= on each step", 15, kind="attrs", into=True),
    "pydantic": _data("20 KB as a pydantic model", 15, kind="pydantic"),
    "dataclasses-into": _data("20 KB with times, and into=", None, kind="dataclasses", into=True),
    "text": _data("200 KB of text", 8, kind="text"),
    "signal": Throughput(
        "Start, signal, wait", _both(signals.from_tasks, 3000, signals.on_dbos), 3.5
    ),
    "sync": Throughput(
        "Sync handlers", _both(on_sagafsm.plain, 6000, on_dbos.plain, sync=True), 1.5
    ),
    "child": Throughput(
        "One child", _both(on_sagafsm.with_a_child, 4000, on_dbos.with_a_child), 1.9
    ),
    "child-pivot": Throughput(
        "A child that has the pivot",
        _both(on_sagafsm.with_a_child_as_pivot, 3000, on_dbos.with_a_child_as_pivot),
    ),
    "otel": Throughput(
        "OpenTelemetry (DBOS without it)",
        _both(on_sagafsm.with_opentelemetry, 4000, on_dbos.plain),
        2.2,
    ),
    "http": Throughput(
        "A participant over HTTP", _both(on_sagafsm.over_http, 2000, on_dbos.over_http), 7
    ),
    "rabbitmq": Throughput(
        "A participant over RabbitMQ", _both(on_sagafsm.over_rabbitmq, 2000), 6.5, needs_broker=True
    ),
    "peers": Throughput("Four peers on MemoryBus", _both(on_sagafsm.among_peers, 1000), 7),
    "peers-rabbitmq": Throughput(
        "Four peers on RabbitMQ", _both(on_sagafsm.among_peers, 800), 18, needs_broker=True
    ),
    "latency-start": Delay(
        "Client.start to the end of wait, SQLite",
        _after_idling(latency.start_to_end, latency.start_to_end_on_dbos)
        | {"inside": latency.inside_the_runner},
        "SQLite",
        most_insides=25,
    ),
    "latency-signal": Delay(
        "Client.signal to the next step, PostgreSQL",
        _after_idling(latency.signal_to_step, latency.signal_to_step_on_dbos),
        "PostgreSQL",
    ),
    "idle-sqlite": Idle("An idle runner, SQLite", {"ours": latency.idle_percent}, "SQLite"),
    "idle-postgres": Idle(
        "An idle runner, PostgreSQL", {"ours": latency.idle_percent}, "PostgreSQL"
    ),
}
