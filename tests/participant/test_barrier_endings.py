"""Behind the barrier, a saga's ending is true or the saga is stuck. See `barrier_world`."""

import collections
import contextlib
import logging
import os
import zlib

import attrs
import pytest
from msgspec.structs import replace

from sagafsm import Barrier
from sagafsm.connections.adapter import BrokenTransaction
from sagafsm.participant.barrier import running, table
from sagafsm.participant.barrier.rules import Row
from tests.participant.barrier_world import (
    ENDINGS,
    FAULTS,
    RARE_EVENTS,
    Clock,
    World,
    WrongEnding,
    tables,
)
from tests.support import links
from tests.support.links import only

database = links.database
SCALE = int(os.environ.get("SAGAFSM_BARRIER_SCALE", 1))
"""Multiplies the number of sagas, for a long run."""


@pytest.fixture
def run(database, monkeypatch, caplog):
    """Runs a saga for each seed, and counts what happened."""

    def run(seeds):
        seen = collections.Counter()
        for seed in seeds:
            clock.world = World(link, books, seed)
            seen += clock.world.run()
        return seen

    clock = Clock()
    for module in (running, table):
        monkeypatch.setattr(module, "time", clock)
    caplog.set_level(logging.ERROR, "sagafsm.participant")
    with tables(database) as books, database.link() as link:
        if link.kind == "sqlite3":
            link.execute("PRAGMA synchronous = OFF")
        yield run


@only(*links.ON_SQLITE, *links.ON_POSTGRES, "postgres-psycopg-autocommit")
def test_on_each_library(run, request):
    """Each has seeds of its own, and goes on until it has met every fault and ending."""
    first = zlib.crc32(request.node.name.encode())
    seen = run(range(first, first + 12 * SCALE))
    for seed in range(first - 100, first):
        if not (FAULTS | ENDINGS) - set(seen):
            break
        seen += run([seed])
    assert (FAULTS | ENDINGS) - set(seen) == set()


@only("sqlite-sqlite3")
def test_many_sagas(run):
    seen = run(range(1000 * SCALE))
    assert (FAULTS | RARE_EVENTS) - set(seen) == set()
    assert min(seen[ending] for ending in ENDINGS) > 50


def blind_to(**facts):
    """The barrier gets calls that lack these facts."""
    return Barrier, "run", lambda self, db, call, work: RUN(self, db, replace(call, **facts), work)


def forgetting(is_forgotten):
    """The barrier does not save some of the rows that it should after its work."""

    def after_work(row, call, value):
        after = AFTER_WORK(row, call, value)
        return row if is_forgotten(after) else after

    return Row, "after_work", after_work


def misreading(**fields):
    """The barrier reads every row with these values."""
    return table, "_row_from", lambda *columns: attrs.evolve(ROW_FROM(*columns), **fields)


def run_heedless_of_rollbacks(*arguments):
    with contextlib.suppress(BrokenTransaction):
        return RUN(*arguments)


RUN, AFTER_WORK, ROW_FROM = Barrier.run, Row.after_work, table._row_from
BREAKS = {
    "it ignores the step's outcome": blind_to(step_outcome=None),
    "it ignores the watermark": blind_to(first_sent=None),
    "it takes a pending undo for done": misreading(undo_is_pending=False),
    "it forgets what became of an undone step": misreading(undone_step=None),
    "it repeats pending work": (
        Row,
        "_was_rejected_since",
        lambda row, call: call.attempt > row.attempt,
    ),
    "it does not block a step": (Row, "without_work", lambda row, call, maybe_pruned: row),
    "it forgets a step's rejection": forgetting(lambda row: row.state == "rejected"),
    "it forgets an undo's rejection": forgetting(lambda row: row.rejected_undo_attempt > 0),
    "it joins any transaction": (Barrier.__init__, "__kwdefaults__", {"join": True, "final": True}),
    "it misses a rollback": (Barrier, "run", run_heedless_of_rollbacks),
    "it trusts its own clock": (table, "_now", lambda call: table.time.time()),
}


@only("sqlite-sqlite3")
@pytest.mark.parametrize("fault", BREAKS)
def test_the_judge_fails_a_broken_barrier(run, monkeypatch, fault):
    monkeypatch.setattr(*BREAKS[fault])
    with pytest.raises(WrongEnding):
        run(range(3000))
