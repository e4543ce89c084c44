"""Prints a store with an instance in every kind of position, as this version writes it.

At a release: python -m tests.stored.write > tests/stored/VERSION.sql
and, with an empty database: python -m tests.stored.write URL > tests/stored/postgres/VERSION.sql
With `peer` or `barrier` in place of the URL, it prints what belongs in the folder of that name.
"""

import asyncio
import contextlib
import sqlite3
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from definitions import delivery, trip
from sagafsm import PENDING, Barrier, Call, Client, Pending, Rejected, Runner
from sagafsm.testing import VirtualClock
from tests.choreography import peers
from tests.core.test_batches_and_waits import Parent
from tests.stored import features
from tests.support.helpers import Events
from tests.support.sagas import Data, Recorder, abc, raising

Abc = abc(timeout=100 * 365 * 86400)
SAGAS = [Abc, Parent, trip.TripSaga, delivery.DeliverySaga]
Relay = peers.relay(timeout=features.CENTURY)
LONG_AGO = datetime(2025, 1, 1, tzinfo=UTC)
"""A store is written at this time, so that its test shows at once that it can be opened later."""


def runner_for(participant, store, events=None, **options):
    names = {rules.at for saga in SAGAS for rules in saga.definition.commands()}
    return Runner(SAGAS, dict.fromkeys(names, participant), store, events, drain=0, **options)


async def answer(result):
    return result


async def write(store):
    clock = VirtualClock(LONG_AGO)
    participant, events, no = Recorder(), Events(), raising(Rejected("no", {"why": "é"}))

    async def leave(id, saga, data, until, **behaviours):
        participant.behaviours = {"b": lambda *_: answer("r-1"), **behaviours}
        events.clear()
        await runner.start(saga, data, id)
        await events.until(*until)

    async with runner_for(participant, store, events, clock=clock) as runner:
        await leave("completed", Abc, Data(), ["completed"])
        await leave("stuck", Abc, Data(), ["stuck"], c=no, undo_b=raising(OSError("down")))
        await leave("pending", Abc, Data(), ["pending"], c=lambda *_: answer(PENDING))
        await leave("parent", Parent, Data(items=(1,)), ["stuck", "fan"], finish=no, undo_a=no)
        await leave("batch", trip.TripSaga, trip.Trip("x"), ["stuck"], book_car=no, cancel_hotel=no)
        await leave("timer", delivery.DeliverySaga, delivery.sample, ["moved", "take_payment"])
        await leave("in doubt", Abc, Data(), ["sent", "c"], c=lambda *_: asyncio.Event().wait())
    with Client(store, clock=clock) as client:
        client.start(Abc, Data(), "new")
        client.retry_many()
        client.reply("pending", "c")
        client.signal("timer", "driver_found", "d-7")
    await features.write(store, clock)


async def write_peer(file):
    """The store of the peer p, with a handover that it has sent and q has never confirmed."""
    async with peers.running(Relay, Recorder(), bus := peers.Tapped(), file.parent, "p") as (p,):
        await p.start(Relay, Data(7), id="handed over")
        await peers.soon(lambda: bus.seen and peers.sql(file, "SELECT 1 FROM sagafsm_kept_events"))


def call_of(step, undo=False, **facts):
    facts = {"first_sent": LONG_AGO.timestamp() + 1} | facts
    return Call(f"{step}.undo" if undo else step, step, "id", **facts)


async def write_barrier(file):
    def work(value):
        if isinstance(value, Rejected):
            raise value
        return value

    barrier = Barrier()
    with contextlib.closing(sqlite3.connect(file)) as db:
        barrier.create_table(db)
        barrier.run(db, call_of("pruned"), work, None)
        barrier.prune(db, 0)
        for step, *values in [
            ("done", "paid"),
            ("rejected", Rejected("no_funds", 5)),
            ("pending", Pending.on("pi-1")),
            ("undone", "paid", None),
            ("undo pending", "paid", Pending.on("re-1")),
            ("undo rejected", "paid", Rejected("no")),
        ]:
            for is_undo, value in enumerate(values):
                with contextlib.suppress(Rejected):
                    barrier.run(db, call_of(step, is_undo, first_sent=time.time()), work, value)
        barrier.run(db, call_of("blocked", undo=True, first_sent=time.time()), work, None)


def postgres_dump(url):
    """Plain statements, without the settings and psql commands that differ between servers."""
    command = ["pg_dump", "--inserts", "--no-owner", "--schema=sagafsm", url]
    # `splitlines` would also split at the control character that begins an encrypted text.
    lines = subprocess.check_output(command, encoding="utf-8").split("\n")
    return [line for line in lines if line and not line.startswith(("--", "\\", "SET "))]


if __name__ == "__main__":
    what = "".join(sys.argv[1:])
    writers = {"": write, "peer": write_peer, "barrier": write_barrier}
    if what not in writers:
        asyncio.run(write(what))
        print("\n".join(postgres_dump(what)))
    else:
        with tempfile.TemporaryDirectory() as folder:
            asyncio.run(writers[what](file := Path(folder, "p.db")))
            print("\n".join(sqlite3.connect(file).iterdump()))
