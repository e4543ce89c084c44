"""What the barrier makes of pending work, unknown outcomes and pruned rows. It never guesses."""

import contextlib
import json
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from sagafsm import PENDING, Barrier, Rejected
from sagafsm.errors import SagaError
from sagafsm.participant.barrier.rules import REJECTIONS
from tests.participant import barrier_calls
from tests.participant.barrier_calls import book, raising, step, undo, use
from tests.support import links
from tests.support.helpers import ROOT, eventually
from tests.support.links import only

database, link, entries = links.database, barrier_calls.link, barrier_calls.entries
on_both_databases = only("sqlite-sqlite3", "postgres-psycopg")
KNOWN, UNKNOWN = {"step_outcome": "succeeded"}, {"step_outcome": "unknown"}


def pending():
    return PENDING


def refusal(*arguments, **options):
    """The reason for which `book` is rejected, and whether that is final."""
    with pytest.raises(Rejected) as caught:
        book(*arguments, **options)
    return caught.value.reason, caught.value.final


@on_both_databases
@pytest.mark.parametrize("kind", ["step", "undo", "standalone"])
def test_pending_work_runs_again_only_after_a_refusal(link, entries, kind):
    def call(attempt, last_rejected):
        if kind == "step":
            return step("k", attempt, last_rejected=last_rejected)
        standalone = kind == "standalone"
        return undo("k", attempt, last_rejected=last_rejected, standalone=standalone, **KNOWN)

    if kind == "undo":
        book(link, step(), 0)
    for attempt, last_rejected, runs in [(1, 0, 1), (2, 0, 1), (3, 2, 2), (4, 2, 2), (1, 0, 2)]:
        assert book(link, call(attempt, last_rejected), 1, pending) is PENDING
        assert sum(entries()) == runs
    assert refusal(link, call(5, 4), 1, raising(Rejected("no")))[0] == "no"
    refusal(link, call(5, 4), 1)  # A duplicate may not run after its attempt was rejected.
    assert [book(link, call(attempt, 5), 1) for attempt in (6, 7)] == [None, None]
    assert sum(entries()) == 3


@on_both_databases
def test_a_rejected_compensation_holds_back_the_attempts_before_it(link, entries):
    book(link, step(), 5, lambda: "paid")
    assert refusal(link, undo("k", 2, **KNOWN), -5, raising(Rejected("no"))) == ("no", False)
    assert refusal(link, undo("k", 1, **KNOWN), -5) == ("already_rejected", False)
    assert book(link, step(), 5) == "paid"
    book(link, undo("k", 3, **KNOWN), -5)
    assert entries() == [5, -5]


@on_both_databases
def test_a_step_that_succeeds_after_it_was_written_off_needs_a_person(link, entries):
    for key in ("late", "in_time"):
        book(link, step(key), 5, pending)
    for key in ("late", "late", "blocked"):
        assert book(link, undo(key, **UNKNOWN), -5) is None
    for attempt in (2, 3):
        assert refusal(link, undo("late", attempt, **KNOWN), -5)[0] == "step_succeeded_late"
        assert refusal(link, undo("blocked", attempt, **KNOWN), -5)[0] == "step_was_blocked"
        assert refusal(link, undo("absent", attempt, **KNOWN), -5)[0] == "step_not_recorded"
        assert book(link, undo("in_time", attempt, **KNOWN), -5) is None
    assert [entries(key) for key in ("late", "in_time", "blocked")] == [[5, -5], [5, -5], []]


@on_both_databases
def test_another_participants_step_is_undone_only_once_it_is_known(link, entries):
    unknown, known = undo(standalone=True, **UNKNOWN), undo(standalone=True, **KNOWN)
    assert refusal(link, unknown, -5) == ("step_unknown", False)
    assert entries() == []
    for call in (known, unknown, known):
        book(link, call, -5)
    assert entries() == [-5]


@on_both_databases
def test_a_rejection_is_final_if_the_barrier_can_promise_that(link):
    class Declined(Rejected):
        def __init__(self):
            super().__init__("declined", {"code": 51})

    shared, modest = Declined(), Barrier(final=False)
    for _ in range(2):
        assert refusal(link, step("a"), 5, raising(shared)) == ("declined", True)
        assert refusal(link, step("b"), 5, raising(shared), modest) == ("declined", False)
    with pytest.raises(Declined) as caught:
        book(link, step("c"), 5, raising(shared))
    assert caught.value.details == {"code": 51}
    assert refusal(link, step("d"), 5, raising(Rejected("no", final=True)), modest) == ("no", True)

    book(link, step("undone"), 5)
    for key in ("undone", "blocked"):
        book(link, undo(key), -5)
        assert refusal(link, step(key), 5) == ("already_compensated", key == "blocked")


def test_a_call_whose_row_may_have_been_pruned_is_not_guessed_at(link, entries):
    sent = {"first_sent": time.time() - 60}
    elsewhere = undo("elsewhere", standalone=True, **KNOWN, **sent)
    book(link, step(**sent), 5)
    book(link, elsewhere, -5)
    use(link, "prune", 0)
    use(link, "prune", 0)  # The watermark outlasts this.

    with pytest.raises(SagaError, match="may have run before"):
        book(link, step(attempt=2, **sent), 5)
    assert refusal(link, elsewhere, -5) == ("maybe_pruned", False)
    for attempt in (1, 2):
        assert refusal(link, undo("k", attempt, **UNKNOWN, **sent), -5) == ("maybe_pruned", False)
    assert refusal(link, undo("k", 3, **KNOWN, **sent), -5) == ("step_not_recorded", False)
    assert refusal(link, step(attempt=3, **sent), 5) == ("already_compensated", False)
    assert (entries(), entries("elsewhere")) == ([5], [-5])

    book(link, step("later", first_sent=time.time()), 5)
    assert book(link, undo("never", first_sent=time.time(), **UNKNOWN), -5) is None
    assert (entries("later"), entries("never")) == ([5], [])


@on_both_databases
def test_a_clock_that_is_behind_the_stores_does_not_prune_early(link, entries):
    call = step(first_sent=time.time() + 3600)
    for _ in range(2):
        book(link, call, 5)
        use(link, "prune", 0)
    assert entries() == [5]


@only("postgres-psycopg")
def test_a_duplicate_that_races_with_prune_does_not_run_again(link, database, entries):
    def duplicate():
        with database.link() as other:
            book(other, call, 5)

    call = step(first_sent=time.time())
    book(link, call, 5)
    with database.link() as early:
        early.raw.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        with early.block():
            early.execute("SELECT 1")  # Its snapshot will never show the watermark.
            with ThreadPoolExecutor(1) as threads, link.block():
                use(link, "prune", 0)
                waiting = threads.submit(duplicate)
                blocked = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() "
                eventually(lambda: database.query(blocked + "AND wait_event_type = 'Lock'"))
            assert "may have run before" in str(waiting.exception())
            with pytest.raises(psycopg.errors.SerializationFailure):
                book(early, call, 5)
            compensation = undo(first_sent=call.first_sent, **UNKNOWN)
            assert refusal(early, compensation, -5)[0] == "maybe_pruned"
    assert entries() == [5]


@on_both_databases
def test_rows_of_the_first_release_keep_their_meaning(link, database, entries):
    database.query(
        "INSERT INTO sagafsm_barrier VALUES ('done', 'done', '7', 1, 0), "
        "('pending', 'pending', NULL, 1, 0), ('undone', 'undone', NULL, 1, 0), "
        """('rejected', 'rejected', '["poor",null]', 2, 0)"""
    )
    sent = {"first_sent": time.time()}
    assert [book(link, step(key, 2, **sent), 5) for key in ("done", "pending")] == [7, PENDING]
    assert refusal(link, step("rejected", 2, **sent), 5)[0] == "poor"
    assert refusal(link, step("undone", 2, **sent), 5) == ("already_compensated", False)
    for key in ("done", "pending", "undone") * 2:
        book(link, undo(key, **KNOWN, **sent), -5)
    assert [entries(key) for key in ("done", "pending", "undone")] == [[-5], [-5], []]


@on_both_databases
def test_the_first_release_can_read_every_row(link, database):
    sent = {"first_sent": time.time()}
    book(link, step("pruned", **sent), 5)
    use(link, "prune", 0)
    sent = {"first_sent": time.time()}
    for key, then in (("a", lambda: 7), ("b", pending), ("c", raising(Rejected("no")))):
        with contextlib.suppress(Rejected):
            book(link, step(key, **sent), 5, then)
    refusal(link, undo("a", **KNOWN, **sent), -5, raising(Rejected()))
    book(link, undo("b", **UNKNOWN, **sent), -5, pending)
    rows = database.query("SELECT state, reply FROM sagafsm_barrier ORDER BY key")
    assert [state for state, _ in rows] == ["done", "undone", "rejected", "undone"]
    assert (json.loads(rows[0][1]), json.loads(rows[2][1])) == (7, ["no", None])


@only("sqlite-sqlite3")
def test_a_call_takes_few_statements(link):
    for call in (step(first_sent=1.0), undo(first_sent=1.0, **KNOWN)):
        statements = []
        link.raw.set_trace_callback(statements.append)
        Barrier().run(link.raw, call, lambda: None)
        kinds = " ".join(each.split()[0] for each in statements)
        assert kinds == "BEGIN INSERT SAVEPOINT UPDATE RELEASE UPDATE COMMIT"


def test_the_manual_explains_every_rejection():
    page = (ROOT / "docs/barrier.md").read_text()
    assert [reason for reason in REJECTIONS if f"| `{reason}` |" not in page] == []
