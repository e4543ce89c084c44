"""The workload on DBOS, as durable as on sagafsm, in each use that DBOS has too."""

import contextlib
import copy
import http.client
import json
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import attrs

from benchmarks import remote
from benchmarks.workload import (
    IN_FLIGHT,
    STEPS,
    UNDOS,
    Payload,
    Stopwatch,
    Tally,
    ending_of,
    is_rejected,
)


class TenthRejected(Exception):
    pass


@contextlib.contextmanager
def launched(store, in_flight):
    """DBOS at its best: WAL, no pre-ping, and a pool of 4, or of 1 for a busy SQLite."""
    from dbos import DBOS

    is_postgres = store.startswith("postgresql://")
    if not is_postgres:
        with contextlib.closing(sqlite3.connect(store)) as db:
            db.execute("PRAGMA journal_mode = WAL")
            assert db.execute("PRAGMA synchronous").fetchone() == (2,), "FULL is not the default"
    DBOS(
        config={
            "name": "bench",
            "system_database_url": store if is_postgres else f"sqlite:///{store}",
            "sys_db_pool_size": 1 if in_flight > 1 and not is_postgres else 4,
            "db_engine_kwargs": {"pool_pre_ping": False, "pool_timeout": 300},
            "log_level": "ERROR",
        }
    )
    DBOS.launch()
    try:
        yield
    finally:
        DBOS.destroy()


def four_steps(handler, *, into=False):
    """The saga as a sync workflow, which is faster than an async one. It returns its ending."""
    from dbos import DBOS

    call = DBOS.step()(handler)

    @DBOS.workflow()
    def four(data):
        return _ending(call, STEPS, data, into=into)

    return four


def _ending(call, steps, data, *, into=False):
    try:
        for name in steps:
            result = call(name, data)
            if into:
                data = copy.copy(data)
                object.__setattr__(data, "receipt", result)
    except TenthRejected:
        for name in UNDOS:
            call(name, data)
        return "compensated"
    assert not into or data.receipt == "four"
    return "completed"


def counted_in(tally):
    def handler(name, data):
        tally.append(name)
        if is_rejected(name, data.number):
            raise TenthRejected

    return handler


def through(workflow, store, sagas, in_flight=IN_FLIGHT, data_for=Payload):
    def run_one(number):
        assert workflow(data_for(number)) == ending_of(number)

    with launched(store, in_flight), ThreadPoolExecutor(in_flight) as threads:
        stopwatch = Stopwatch()
        list(threads.map(run_one, range(sagas)))
        return stopwatch.cost_of_each(sagas)


def plain(store, sagas, in_flight=IN_FLIGHT):
    tally = Tally()
    cost = through(four_steps(counted_in(tally)), store, sagas, in_flight)
    tally.verify(sagas)
    return cost


def with_data(store, sagas, kind, *, into=False):
    """DBOS pickles the input once, and its steps share the object. It returns no data."""
    from benchmarks.data import KINDS

    data, tally = KINDS[kind], Tally()
    content, count = data.make_content(), counted_in(tally)

    def handler(name, given):
        assert data.is_whole(given, content)
        count(name, given)
        return name if into else None

    workflow = four_steps(handler, into=into)
    cost = through(workflow, store, sagas, data_for=lambda number: data.make(number, content))
    tally.verify(sagas)
    return cost


def with_a_child(store, sagas):
    """The child has the first three steps. DBOS cannot recall it, so the parent undoes them."""
    from dbos import DBOS

    tally = Tally()
    call = DBOS.step()(counted_in(tally))

    @DBOS.workflow()
    def child(data):
        for name in STEPS[:3]:
            call(name, data)

    @DBOS.workflow()
    def parent(data):
        child(data)
        return _ending(call, STEPS[3:], data)

    cost = through(parent, store, sagas)
    tally.verify(sagas)
    return cost


def with_a_child_as_pivot(store, sagas):
    from dbos import DBOS

    tally = Tally()
    child = four_steps(counted_in(tally))

    @DBOS.workflow()
    def parent(data):
        return child(data)

    cost = through(parent, store, sagas)
    tally.verify(sagas)
    return cost


def over_http(store, sagas):
    """Each thread keeps a connection of `http.client`, which is the leanest sync client."""
    port, own = remote.free_port(), threading.local()

    def post(name, data):
        if not hasattr(own, "connection"):
            own.connection = http.client.HTTPConnection("127.0.0.1", port)
        own.connection.request("POST", f"/{name}", json.dumps(attrs.asdict(data)).encode())
        with own.connection.getresponse() as response:
            if response.status == 422:
                raise TenthRejected
            assert response.status == 200

    with remote.participant([sys.executable, "-m", remote.__name__, str(port)], sagas):
        return through(four_steps(post), store, sagas)
