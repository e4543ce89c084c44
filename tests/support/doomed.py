"""Runs one saga against a ledger on disk, and kills its own process at the nth boundary."""

import asyncio
import contextlib
import itertools
import os
import signal
import sqlite3
import sys
from pathlib import Path

from sagafsm import Barrier, Rejected, Retry, Runner
from sagafsm.stores.sqlite import SqliteStore
from tests.support.sagas import Data, abc

Saga = abc(pivot=True, retry=Retry(3, delay=0))
LEASE = 0.5


class Ledger:
    """Every effect is a row, so one that is doubled or lost shows."""

    def __init__(self, folder, boundary=lambda: None):
        self.file, self.boundary = folder / "ledger.db", boundary
        with self.connection() as db:
            db.execute("CREATE TABLE IF NOT EXISTS effects (name)")
            Barrier().create_table(db)

    def connection(self):
        return contextlib.closing(sqlite3.connect(self.file))

    def effects(self):
        with self.connection() as db:
            return [name for (name,) in db.execute("SELECT name FROM effects ORDER BY rowid")]

    def handlers(self):
        return {name: self.handler(name) for name in ("a", "b", "c", "undo_a", "undo_b")}

    def handler(self, name):
        def work(db, data):
            if name == "c" and data.n:
                raise Rejected("no")
            db.execute("INSERT INTO effects VALUES (?)", [name])

        def handle(data: Data, call):
            self.boundary()
            try:
                with self.connection() as db:
                    Barrier().run(db, call, work, db, data)
            finally:
                self.boundary()

        return handle


async def main(folder, n, fatal):
    passed = itertools.count()

    def boundary():
        if next(passed) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    class Doomed(SqliteStore):
        def commit(self, *arguments):
            boundary()
            refused = super().commit(*arguments)
            boundary()
            return refused

    participants = {"p": Ledger(folder, boundary).handlers()}
    async with Runner([Saga], participants, Doomed(folder / "sagas.db"), lease=LEASE) as runner:
        await runner.run(Saga, Data(n), id="x")
    print(next(passed))


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])))
