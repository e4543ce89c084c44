"""Past its limits `stats` reads a sample, says so, and stays near the truth."""

import contextlib
import random

import pytest

from sagafsm import Client, limits
from sagafsm.core.records import Entry, Head, Page
from sagafsm.storage import rows
from sagafsm.stores import open_store
from sagafsm.stores.protocol import Change, Effects, Row

COMPLETED, STUCK, BATCH = 4000, 7, 3000


def instance(dice, status, failures, at=1000.0, revision=1):
    """An instance with a call of `charge` for each of these failures. None is a success."""
    history = []
    for call, failure in enumerate(failures, 1):
        kind, ended = "rejected" if failure else "succeeded", at + dice.random()
        history += [
            Entry(at, "sent", "new", "charge", call, 1),
            Entry(ended, kind, "new", "charge", call, 1, failure),
        ]
    uid, head = dice.randbytes(16).hex(), rows.text(Head("new"))
    row = Row(uid, uid, "pay", 1, status, "new", revision, at, at + 1, head, "{}")
    return Change(row, is_new=True, page=rows.text(Page(history, [], [])))


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def store(request):
    """Every tenth completed instance has a failure, and one is a large batch. A few are recent."""
    is_sqlite, dice = request.param == "sqlite", random.Random(1)
    address = ":memory:" if is_sqlite else request.getfixturevalue("postgres").new_database()
    changes = [
        *(instance(dice, "completed", [None if n % 10 else "busy"]) for n in range(COMPLETED)),
        instance(dice, "completed", [None] * BATCH, revision=200),
        *(instance(dice, "stuck", ["expired"], at=5000.0) for _ in range(STUCK)),
    ]
    with contextlib.closing(open_store(address)) as store:
        store.commit("r", changes, Effects())
        store.follow_clock(lambda: 6000.0)
        yield store


def test_an_estimate_has_the_rare_failures_and_the_large_batch(store, monkeypatch):
    monkeypatch.setattr(limits, "STATS_INSTANCES", 1000)
    stats = Client(store).stats("pay")
    charge = stats.steps["charge"]
    assert stats.outcomes == {"completed": COMPLETED + 1, "stuck": STUCK}
    assert (charge.calls, charge.failures["expired"]) == (COMPLETED + BATCH + STUCK, STUCK)
    assert charge.failures["busy"] == pytest.approx(COMPLETED / 10, rel=0.25)
    assert (charge.p50, charge.p95) == pytest.approx((0.5, 0.95), abs=0.04)
    assert stats.estimated
    assert "of the 4,008 instances" in stats.notes[0]
    assert Client(store).stats("pay") == stats


def test_exact_figures_can_be_asked_for_and_a_quiet_period_has_them(store):
    client = Client(store)
    whole, recent = client.stats("pay", exact=True), client.stats("pay", since=2000)
    assert whole.steps["charge"].failures == {"busy": COMPLETED / 10, "expired": STUCK}
    assert recent.steps["charge"].calls == STUCK
    assert (whole.estimated, whole.notes, recent.estimated, recent.notes) == (False, [], False, [])


def test_long_journals_make_the_sample_smaller(store, monkeypatch):
    monkeypatch.setattr(limits, "STATS_INSTANCES", 10_000)
    monkeypatch.setattr(limits, "STATS_COMMITS", 300)
    stats = Client(store).stats("pay")
    assert "sample of 108 of" in stats.notes[0]
    assert stats.steps["charge"].calls == COMPLETED + BATCH + STUCK


def test_a_second_question_takes_one_survey_and_reads_no_journal(store, monkeypatch):
    client, asked = Client(store), []
    first = client.stats("pay")
    monkeypatch.setattr(client.store, "load", None)
    monkeypatch.setattr(client.store, "survey", lambda *a: asked.append(a) or store.survey(*a))
    assert (client.stats("pay"), len(asked)) == (first, 1)
