"""What the barrier writes in its table stays the same, because other releases share the table."""

import contextlib
import sqlite3

import pytest

from sagafsm import PENDING, Barrier, Call, Pending, Rejected

SENT = 1767225600.0


def step(value, **facts):
    return Call("a.1", "a.1", "id", attempt=2, **facts), value


def undo(value, **facts):
    return Call("a.1.undo", "a.1", "id", attempt=3, **facts), value


def work(value):
    if isinstance(value, Rejected):
        raise value
    return value


@pytest.mark.parametrize(
    ("calls", "columns"),
    [
        ([step("paid")], ("done", '"paid"', 2)),
        ([step("paid", first_sent=SENT)], ("done", '"paid" ', 2)),
        ([step(PENDING)], ("pending", None, 2)),
        ([step(PENDING, first_sent=SENT)], ("pending", "null ", 2)),
        ([step(Pending.on("pi"))], ("pending", '{"reference":"pi"}', 2)),
        ([step(Rejected("no_funds", 5))], ("rejected", '["no_funds",5]', 2)),
        ([undo(None)], ("undone", '{"step":"blocked"}', 3)),
        ([undo(None, step_outcome="succeeded")], ("undone", '{"step":"unknown"}', 3)),
        ([step("paid"), undo(None)], ("undone", None, 3)),
        ([step("paid"), undo(Rejected("no"))], ("done", '"paid"', -3)),
        ([step("paid", first_sent=SENT), undo(Rejected("no"))], ("done", '"paid" ', -3)),
        ([step(PENDING), undo(PENDING)], ("undone", '{"step":"pending","undo":"pending"}', 3)),
    ],
)
def test_the_columns_of_a_row(calls, columns):
    barrier = Barrier()
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        barrier.create_table(connection)
        for call, value in calls:
            with contextlib.suppress(Rejected):
                barrier.run(connection, call, work, value)
        rows = connection.execute("SELECT state, reply, attempt FROM sagafsm_barrier").fetchall()
    assert rows == [columns]


def test_a_repeat_gets_the_same_reference():
    barrier = Barrier()
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        barrier.create_table(connection)
        for make, reference in ((step, "pi_1"), (undo, "re_1")):
            for given in (reference, "not run"):
                call, value = make(Pending.on(given), first_sent=SENT)
                assert barrier.run(connection, call, work, value) == Pending.on(reference)
