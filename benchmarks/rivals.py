"""The workload on DBOS and on a bare write loop, each as durable as sagafsm."""

import asyncio
import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import attrs

from benchmarks.workload import STEPS, UNDOS, Payload, Tally, is_rejected, timed


def is_postgres(store):
    return store.startswith("postgresql://")


class TenthRejected(Exception):
    pass


def on_dbos(store, sagas, in_flight):
    """At its best: sync workflows, WAL, no pre-ping, and a pool of 4, or 1 for a busy SQLite."""
    from dbos import DBOS

    if not is_postgres(store):
        with sqlite3.connect(store) as db:
            db.execute("PRAGMA journal_mode = WAL")
            assert db.execute("PRAGMA synchronous").fetchone() == (2,), "FULL is not the default"
    pool = 1 if in_flight > 1 and not is_postgres(store) else 4
    DBOS(
        config={
            "name": "bench",
            "system_database_url": store if is_postgres(store) else f"sqlite:///{store}",
            "sys_db_pool_size": pool,
            "db_engine_kwargs": {"pool_pre_ping": False, "pool_timeout": 300},
            "log_level": "ERROR",
        }
    )
    tally = Tally()

    @DBOS.step()
    def call(name, payload):
        tally.append(name)
        if is_rejected(name, payload["number"]):
            raise TenthRejected

    @DBOS.workflow()
    def four(payload):
        try:
            for name in STEPS:
                call(name, payload)
        except TenthRejected:
            for name in UNDOS:
                call(name, payload)

    DBOS.launch()
    with ThreadPoolExecutor(in_flight) as threads:
        began = time.perf_counter()
        list(threads.map(four, (attrs.asdict(Payload(number)) for number in range(sagas))))
        rate = sagas / (time.perf_counter() - began)
    DBOS.destroy()
    tally.verify(sagas)
    return rate


def bare_writer(store):
    """A function that commits a batch: one row and one history entry for each step."""
    if is_postgres(store):
        import psycopg

        db = psycopg.connect(store, autocommit=True)
    else:
        db = sqlite3.connect(store, check_same_thread=False)
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
    db.execute("CREATE TABLE sagas (id INTEGER PRIMARY KEY, state TEXT, data TEXT)")
    db.execute("CREATE TABLE history (id INTEGER, state TEXT)")
    upsert = "ON CONFLICT (id) DO UPDATE SET state = excluded.state, data = excluded.data"

    def to_postgres(batch):
        db.execute(
            "WITH new AS (SELECT * FROM json_to_recordset(%s) AS t (id int, state text, data text)"
            f"), saved AS (INSERT INTO sagas SELECT * FROM new {upsert}) "
            "INSERT INTO history SELECT id, state FROM new",
            [json.dumps([{"id": id, "state": state, "data": data} for id, state, data in batch])],
        )

    def to_sqlite(batch):
        with db:
            db.executemany(f"INSERT INTO sagas VALUES (?, ?, ?) {upsert}", batch)
            db.executemany("INSERT INTO history VALUES (?, ?)", [row[:2] for row in batch])

    return to_postgres if is_postgres(store) else to_sqlite


async def on_bare_loop(store, sagas, in_flight):
    """Group commit and nothing else. No leases, timers, retries or recovery."""
    write, tally, loop = bare_writer(store), Tally(), asyncio.get_running_loop()
    waiting, filled = [], asyncio.Event()

    async def commit_for_ever():
        while await filled.wait():
            filled.clear()
            batch, waiting[:] = waiting[:], []
            await asyncio.to_thread(write, [row for row, _ in batch])
            for _, saved in batch:
                saved.set_result(None)

    async def run_one(number):
        data = json.dumps(attrs.asdict(Payload(number)))
        for name in (*STEPS, *UNDOS * is_rejected("four", number), None):
            waiting.append(((number, name or "done", data), saved := loop.create_future()))
            filled.set()
            await saved
            if name:
                tally.append(name)

    committing = asyncio.create_task(commit_for_ever())
    rate = await timed(run_one, sagas, in_flight)
    committing.cancel()
    tally.verify(sagas)
    return rate
