"""Mistakes in a class body are findings that name their fix."""

from __future__ import annotations

from sagafsm import (
    Saga,
    State,
    check,
    parallel,
    step,
    wait,
)
from tests.dsl.card_sagas import Card


def test_a_parallel_without_a_name_is_not_a_branch():
    class Both(Saga[Card]):
        new, done = State(initial=True), State(final=True)
        wrap = step(new.to(done), at="p", undo=False, when=bool)
        charge = step(new.to(done), at="p", undo=False)
        parallel(wrap, charge)

    assert "is in a parallel(...) that has no name" in check(Both)[0].message


def test_unknown_options_are_findings():
    class Misspelt(Saga[Card], deadline=60):
        new, asked, done = State(initial=True), State(), State(final=True)
        ask = step(new.to(asked), at="p", undo=False, retries=3, cond="ready")
        answer = wait(asked.to(done), timeout=5)

    assert [found.fix for found in check(Misspelt)] == [
        "use retry=",
        "use when=",
        "add a move(edge, after=...) from the same state",
    ]
