"""Prints a store with an instance in every kind of position, as this version writes it.

At a release: python -m tests.stored.write > tests/stored/VERSION.sql
and, with an empty database: python -m tests.stored.write URL > tests/stored/postgres/VERSION.sql
"""

import asyncio
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

from definitions import delivery, trip
from sagafsm import PENDING, Client, Rejected, Runner
from tests.core.test_batches_and_waits import Parent
from tests.support.helpers import Events
from tests.support.sagas import Data, Recorder, abc, raising

Abc = abc(timeout=100 * 365 * 86400)
SAGAS = [Abc, Parent, trip.TripSaga, delivery.DeliverySaga]


def runner_for(participant, store, events=None):
    names = {rules.at for saga in SAGAS for rules in saga.definition.commands()}
    return Runner(SAGAS, dict.fromkeys(names, participant), store, events, drain=0)


async def answer(result):
    return result


async def write(store):
    participant, events, no = Recorder(), Events(), raising(Rejected("no", {"why": "é"}))

    async def leave(id, saga, data, until, **behaviours):
        participant.behaviours = {"b": lambda *_: answer("r-1"), **behaviours}
        events.clear()
        await runner.start(saga, data, id)
        await events.until(*until)

    async with runner_for(participant, store, events) as runner:
        await leave("completed", Abc, Data(), ["completed"])
        await leave("stuck", Abc, Data(), ["stuck"], c=no, undo_b=raising(OSError("down")))
        await leave("pending", Abc, Data(), ["pending"], c=lambda *_: answer(PENDING))
        await leave("parent", Parent, Data(items=(1,)), ["stuck", "fan"], finish=no, undo_a=no)
        await leave("batch", trip.TripSaga, trip.Trip("x"), ["stuck"], book_car=no, cancel_hotel=no)
        await leave("timer", delivery.DeliverySaga, delivery.sample, ["moved", "take_payment"])
        await leave("in doubt", Abc, Data(), ["sent", "c"], c=lambda *_: asyncio.Event().wait())
    with Client(store) as client:
        client.start(Abc, Data(), "new")
        client.retry_many()
        client.reply("pending", "c")
        client.signal("timer", "driver_found", "d-7")


def postgres_dump(url):
    """Plain statements, without the settings and psql commands that differ between servers."""
    command = ["pg_dump", "--inserts", "--no-owner", "--schema=sagafsm", url]
    lines = subprocess.check_output(command, encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith(("--", "\\", "SET "))]


if __name__ == "__main__":
    if sys.argv[1:]:
        asyncio.run(write(sys.argv[1]))
        print("\n".join(postgres_dump(sys.argv[1])))
    else:
        with tempfile.TemporaryDirectory() as folder:
            asyncio.run(write(file := Path(folder, "store.db")))
            print("\n".join(sqlite3.connect(file).iterdump()))
