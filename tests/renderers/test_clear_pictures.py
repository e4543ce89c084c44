"""In Graphviz's pictures of any saga, nothing is in the way of anything else.

Set PICTURE_SEEDS to a range, such as 100-400, to try other random sagas.
"""

import difflib
import itertools
import os
import re
import sys

import pytest
from sagafsm.renderers.flow import flow_diagram
from sagafsm.renderers.images import svg_of
from sagafsm.renderers.states import states_diagram

from sagafsm import Abort, Saga, SagaError, State, compensation, move, render, step, subsaga, wait
from sagafsm.definition import Compensation, Definition, Node, Transition
from sagafsm.rendering import Mark, Marks
from sagafsm.testing import simulate
from tests.renderers.clutter import clutter, entangled, measured, overlapping_labels
from tests.renderers.random_sagas import random_saga
from tests.renderers.test_pictures import SAGAS, svg_texts
from tests.support.browser import browser, mermaid  # noqa: F401
from tests.support.drawn_sagas import Data, Parcel
from tests.support.servers import program

SEEDS = range(*map(int, os.environ.get("PICTURE_SEEDS", "0-12").split("-")))
VIEWS = ("states", "flow")


class Ledger(Saga[Data], ignore=["endless-wait"]):
    """Many signals on few states."""

    draft = State(initial=True)
    saved, booked = State(), State("上長による審査を待っています")
    voided = State(final=True)

    refresh = wait(draft.to(draft) | saved.to(saved))
    save = wait(draft.to(saved))
    save_and_book = wait(draft.to(booked))
    book_in_batch = wait(draft.to(booked) | saved.to(booked))
    annotate = wait(saved.to(saved) | booked.to(booked))
    amend = wait(saved.to(saved))
    コメントを追加 = wait(booked.to(booked))
    void = wait(booked.to(voided))


class Semaphore(Saga[Data]):
    """Five arrows into one state, and a step that aborts whether it fails or not."""

    outside, left, failed = State(initial=True), State(final=True), Abort()
    missing, refused, pausing, inside, broken = (State() for _ in range(5))

    take = step(outside.to(inside), at="table", otherwise={"no_row": missing, "full": refused})
    make_row = step(missing.to(outside), at="table", undo=False, otherwise=outside)
    read = step(refused.to(pausing), at="table", undo=False, otherwise=broken)
    try_again = move(pausing.to(outside), after=3)
    report = step(broken.to(failed), at="pager", undo=False, otherwise=failed)
    work = step(inside.to(left), at="worker", undo=False)
    give_back = compensation(take)


class Dunning(Saga[Data]):
    """Short cycles beside other exits."""

    due, paid, lapsed = State(initial=True), State(final=True), Abort()
    declined, chasing = State(), State()

    charge = step(due.to(paid), at="cards", undo=False, otherwise={"declined": declined})
    new_card = wait(declined.to(due))
    paid_by_hand = wait(declined.to(paid))
    try_again = move(declined.to(chasing), after=86_400)
    lapse = move(declined.to(lapsed), after=9 * 86_400, since=declined)
    chase = step(chasing.to(declined), at="mail", undo=False, otherwise=declined)


class Hold(Saga[Data], ignore=["endless-wait"]):
    """Two states with a signal each way, and loops that make their boxes large."""

    booked, held, voided = State(initial=True), State(), State(final=True)

    annotate = wait(booked.to(booked) | held.to(held))
    duplicate = wait(booked.to(booked))
    make_sale = wait(booked.to(booked))
    make_purchase = wait(booked.to(booked))
    print_out = wait(booked.to(booked))
    hold = wait(booked.to(held))
    release = wait(held.to(booked))
    void = wait(booked.to(voided))


@pytest.fixture(scope="module")
def page(browser):  # noqa: F811
    return browser.new_page(offline=True)


@pytest.fixture(params=["pygraphviz", "dot"])
def engine(request, monkeypatch):
    if request.param == "dot":
        program("dot", "graphviz")
        monkeypatch.setitem(sys.modules, "pygraphviz", None)
    else:
        pytest.importorskip("pygraphviz", reason="pip install pygraphviz")
    return request.param


@pytest.mark.parametrize("view", VIEWS)
def test_random_sagas_are_clear(view, engine, page):
    found = {}
    for seed in SEEDS[engine == "dot" :: 2]:
        saga = random_saga(seed)
        counts = {name: Mark("1,234 calls\n5 failed", heat=0.5) for name in saga.named}
        svg = render(saga, "svg", view, marks=Marks(transitions=counts) if seed % 5 == 0 else None)
        shown = "".join("".join(svg_texts(svg)).split())
        found[seed] = clutter(page, svg) + [name for name in saga.named if name not in shown]
    assert {seed: faults for seed, faults in found.items() if faults} == {}


def test_the_examples_are_clear(page):
    for saga in (*SAGAS.values(), Ledger, Semaphore):
        for view in VIEWS:
            assert clutter(page, render(saga, "svg", view)) == [], (saga.definition.name, view)


def test_a_short_cycle_beside_other_exits_keeps_its_lines_apart(engine, page):
    for saga in (SAGAS["loan"], Semaphore, Dunning):
        assert entangled(page, render(saga, "svg")) == set(), saga.definition.name


def test_dot_of_a_crowded_saga_is_clear_as_it_is(engine, page):
    for saga in (SAGAS["loan"], Ledger, Semaphore, Dunning):
        assert clutter(page, svg_of(render(saga, "dot"))) == [], saga.definition.name


def test_a_busy_fork_in_the_way_back_is_a_bar_with_room_for_its_arrows(page):
    assert clutter(page, svg_of(render(random_saga(0), "dot", "flow"))) == []


def test_a_new_step_changes_few_lines_of_a_flow_in_dot():
    def lines(names):
        states = tuple(Node(name, name, name == "a", name == "z") for name in names)
        steps = tuple(
            Transition(a, "step", ((a, b),), "shop", compensation=Compensation(f"un{a}", "shop", a))
            for a, b in itertools.pairwise(names)
        )
        return render(Definition("line", 1, Data, states, steps), "dot", "flow").splitlines()

    old, new = lines([*"abcdefgz"]), lines(["a", "a_step_with_a_much_longer_name", *"bcdefgz"])
    gone = [line for line in difflib.unified_diff(old, new, n=0) if line.startswith("-\t")]
    assert 0 < len(gone) <= 5  # The arrows beside the new step, and the line of positions.


@pytest.mark.parametrize(("saga", "view"), [(Hold, "flow"), (Semaphore, "states")])
def test_the_labels_of_a_cycle_are_apart_in_mermaid(saga, view, mermaid):  # noqa: F811
    assert overlapping_labels(mermaid, render(saga, "mermaid", view)) == []


def test_the_search_for_clutter_finds_each_kind(page):
    crossed = """digraph { layout=nop2; node [shape=point]; a [pos="0,0"]; b [pos="100,0"]
        a -> b [id=one label=words lp="50,0" pos="e,100,0 0,0 30,0 60,0 90,0"]
        a -> b [id=two pos="e,100,1 0,-9 30,9 60,1 90,1"] }"""
    assert {each.split(":")[0] for each in clutter(page, svg_of(crossed))} == {"struck", "piled"}
    assert entangled(page, svg_of(crossed)) == {("one", "two")}
    huge = render(Ledger, "svg").replace('font-size="11.00"', 'font-size="60"')
    assert {"overlap", "covers", "spills"} <= {each.split(":")[0] for each in clutter(page, huge)}


@pytest.mark.parametrize("font", ["DejaVu Sans", "Liberation Serif"])
def test_text_stays_centred_and_clear_in_another_font(font, page):
    for saga, view in ((SAGAS["delivery"], "flow"), (SAGAS["loan"], "states")):
        svg = re.sub('font-family="[^"]*"', f'font-family="{font}"', render(saga, "svg", view))
        assert clutter(page, svg) == []
        for box in (item for item in measured(page, svg) if item["box"]):
            for text in box["texts"]:
                middle = (text["rect"][0] + text["rect"][2]) / 2
                assert middle == pytest.approx((box["box"][0] + box["box"][2]) / 2, abs=1)


@pytest.mark.parametrize("build", [states_diagram, flow_diagram])
def test_signals_between_the_same_states_are_one_list(build):
    arrows = build(Ledger.definition).arrow_of
    assert arrows["moved", "save_and_book", "draft"] is arrows["moved", "book_in_batch", "draft"]
    loop = arrows["moved", "amend", "saved"]
    assert " ".join(loop.source.loop_lines) == "↺ on signal refresh, annotate or amend"


def test_a_timer_that_shares_an_arrow_does_not_read_as_a_signal():
    class Offer(Saga[Data]):
        made, closed = State(initial=True), State(final=True)
        decline = wait(made.to(closed))
        lapse = move(made.to(closed), after=86_400)

    arrow = flow_diagram(Offer.definition).arrow_of["moved", "lapse", "made"]
    assert " ".join(arrow.lines) == "lapse after 1 day or on signal decline"


def test_an_abort_has_a_box_from_which_the_saga_unwinds():
    diagram = flow_diagram(Semaphore.definition)
    abort = diagram.box_of["state", "failed"]
    assert [a.lines for a in diagram.arrows if a.target is abort] == [[], ["fails"]]
    assert [a.role for a in diagram.arrows if a.source is abort] == ["undo"]
    arrow = flow_diagram(SAGAS["delivery"].definition).arrow_of["abort", "undeliverable"]
    assert arrow.target.title == ["refund_payment"]


@pytest.mark.parametrize("undo", [True, False])
@pytest.mark.parametrize("goes_on", [True, False])
def test_a_cancel_is_drawn_where_it_reaches_a_child_that_is_the_pivot(undo, goes_on):
    class Parent(Saga[Data]):
        new, paid, done = State(initial=True), State(), State(final=True)
        pay = step(new.to(paid), at="bank")
        send = subsaga(
            paid.to(done), Parcel, pivot=True, undo=undo, otherwise=done if goes_on else None
        )
        refund = compensation(pay)

    diagram = flow_diagram(Parent.definition)
    pivot = diagram.box_of["step", "send", "done"]
    cancels = [a.target.title for a in diagram.arrows if "cancelled" in " ".join(a.lines)]
    is_reached = simulate(Parent, Data(), cancel="pay").status == "compensated"
    assert is_reached == undo == ("can be cancelled until" in pivot.notes)
    assert cancels == [["refund"]] * is_reached


@pytest.mark.parametrize("view", VIEWS)
def test_a_picture_that_would_take_minutes_is_refused(view):
    states = tuple(Node(f"s{n}", f"s{n}", n == 0, n == 400) for n in range(401))
    line = tuple(Transition(f"t{n}", "move", ((f"s{n}", f"s{n + 1}"),)) for n in range(400))

    def with_branches(edges):
        more = (Transition(f"b{a}_{b}", "move", ((f"s{a}", f"s{b}"),), when=bool) for a, b in edges)
        return Definition("tangle", 1, Data, states, (*more, *line))

    with pytest.raises(
        SagaError, match=r"has 4\d\d arrows at 's0', and a picture shows at most 100"
    ):
        render(with_branches((0, n) for n in range(1, 401)), "svg", view)
    with pytest.raises(SagaError, match=r"rows of boxes in all.*at most 3,000"):
        render(with_branches((n, 400 - n) for n in range(30)), "svg", view)
