"""What is drawn is what the core does."""

import contextlib
import itertools
import random
import re

import attrs
import pytest
from sagafsm.renderers.flow import flow_diagram
from sagafsm.renderers.overlay import mark
from sagafsm.renderers.plots import groups
from sagafsm.renderers.scenario import play, reasons_of
from sagafsm.renderers.states import states_diagram

from sagafsm import (
    DefinitionError,
    Rejected,
    Saga,
    SagaError,
    State,
    check,
    compensation,
    move,
    parallel,
    render,
    step,
)
from sagafsm.cli.targets import load_sagas
from sagafsm.definition import Compensation, Definition, Node, Transition
from sagafsm.definition.serialization import from_json, to_json
from sagafsm.testing import simulate
from tests.core.test_checkpoints import subscription
from tests.model.generated import random_plan, saga_of
from tests.support import drawn_sagas
from tests.support.drawn_sagas import Checkout, Data, Fulfilment, Odd, Polling, Shipment, linear
from tests.support.helpers import DEFINITIONS

SAGAS = {s.definition.name: s for s in load_sagas([str(DEFINITIONS), drawn_sagas.__file__])}
ORDER, LOAN = SAGAS["order"], SAGAS["loan"]
ORDER_DATA = {"sku": "A1", "quantity": 1, "amount": "5"}


class Guarded(Saga[Data], name="guarded"):
    new = State(initial=True)
    quick = State()
    slow = State()
    joined = State()
    paid = State()
    done = State(final=True)

    hurry = move(new.to(quick), when=lambda order: order.express)
    prepare = step(new.to(slow), at="a")
    left = step(quick.to(joined) | slow.to(joined), at="a")
    right = step(quick.to(joined) | slow.to(joined), at="b", when=lambda order: order.gift)
    both = parallel(left, right)
    pay = step(joined.to(paid), at="c", pivot=True)
    thank = step(paid.to(done), at="d")

    unprepare = compensation(prepare)
    unleft = compensation(left)
    unright = compensation(right)
    unthank = compensation(thank)


def edges(mermaid):
    """(source, first line of the label, target) in the text of a state diagram."""
    names = {id: name for name, id in re.findall(r'state "(\w+).*" as (\w+)', mermaid)}
    found = re.findall(r"(\w+) --> (\w+) : (.*)", mermaid)
    return [(names[source], label, names[target]) for source, target, label in found]


def calls(events):
    return list({event.key: event.name for event in events if event.kind == "sent"}.values())


def marked(build, definition, events):
    diagram = build(definition)
    mark(diagram, definition, events)
    return diagram


def test_with_guards_and_a_join_the_edges_are_exactly_those_that_run():
    ran = set()
    for express, failing in itertools.product(
        [True, False], ["", "prepare", "left", "pay", "thank"]
    ):
        run = simulate(
            Guarded, Data(express=express, gift=True), {failing: "reject"} if failing else {}
        )
        for before, event in itertools.pairwise(run.history):
            undone = event.kind == "moved_back" and event.name != "hurry"
            if event.kind == "moved" or undone:
                ran.add((before.state, undone, event.state))
    drawn = [
        (source, label.startswith("undo"), target)
        for source, label, target in edges(render(Guarded))
    ]
    assert sorted(drawn) == sorted(ran)
    assert "unthank" not in render(Guarded) + render(Guarded, view="flow")


def every_run(definition):
    """Each way through, with each failure on it, with each compensation failing; each stop."""
    ways = [[], *([name] for name in definition.named)]
    steps = [r.name for d in definition.family() for r in d.commands() if isinstance(r, Transition)]
    undos = [r.name for r in definition.commands() if isinstance(r, Compensation)]
    faults = [{}, *({name: "reject"} for name in undos)] + [
        {name: how}
        for name in steps
        for how in ("reject", "unavailable", "timeout", *reasons_of(definition, name))
    ]
    for take, fail in itertools.product(ways, faults):
        with contextlib.suppress(SagaError):
            yield play(definition, fail, take)
    for subject in itertools.chain(*groups(definition, set())):
        for stop in filter(None, (plot.stop for plot in subject)):
            yield play(definition, {}, stop=stop)


@pytest.mark.parametrize("name", sorted(SAGAS.keys() - {"onboarding", "parcel"}))
def test_every_arrow_is_taken_by_some_run_and_every_run_stays_on_arrows(name):
    definition = SAGAS[name].definition
    for build in (states_diagram, flow_diagram):
        diagram, taken = build(definition), set()
        for events in every_run(definition):
            for item in (*diagram.boxes, *diagram.arrows):
                item.visited = False
            mark(diagram, definition, events)
            path = [arrow for arrow in diagram.arrows if arrow.visited]
            taken |= set(path)
            # It hangs together, but for a clean-up and for a step that a cancel overtook.
            reached = {diagram.boxes[0]}
            for _ in path:
                reached |= {arrow.target for arrow in path if arrow.source in reached}
            touched = {box for box in diagram.boxes if box.visited and box.role != "stuck"}
            kinds = [event.kind for event in events]
            apart = {"undo"} if "otherwise" in kinds else set()
            if {("sent", "cancel"), ("sent", "deadline")} & set(itertools.pairwise(kinds)):
                apart = {"undo", "compensated"}
            assert {box.role for box in touched - reached} <= apart
        assert [arrow.lines for arrow in diagram.arrows if arrow not in taken] == []


def test_the_ladder_has_every_failure_edge():
    arrows = {
        (" ".join(arrow.source.title), " ".join(arrow.lines), " ".join(arrow.target.title))
        for arrow in flow_diagram(ORDER.definition).arrows
        if arrow.role != "forward"
    }
    assert arrows == {
        ("create_order", "fails", "compensated"),
        ("create_order", "in doubt", "cancel_order"),
        ("reserve_stock", "fails", "cancel_order"),
        ("reserve_stock", "in doubt", "release_stock"),
        ("charge_card", "fails", "release_stock"),
        ("charge_card", "in doubt", "refund_card"),
        ("ship", "fails", "refund_card"),
        ("ship", "in doubt", "stuck"),
        ("complete_order", "fails", "stuck"),
        ("refund_card", "", "release_stock"),
        ("release_stock", "", "cancel_order"),
        ("cancel_order", "", "compensated"),
        ("refund_card", "any undo fails", "stuck"),
    }


def test_a_compensation_that_only_a_cancel_reaches_is_drawn():
    class Stubborn(Saga[Data]):
        a = State(initial=True)
        b = State(final=True)
        go = step(a.to(b), at="p", otherwise=b)
        come_back = compensation(go)

    arrows = flow_diagram(Stubborn.definition).arrows
    assert [a.target.title for a in arrows if a.lines == ["cancelled"]] == [["come_back"]]


@pytest.mark.parametrize("how", ["reject", "unavailable", "error", "timeout"])
@pytest.mark.parametrize("name", ["create_order", "charge_card", "ship", "complete_order"])
def test_a_story_is_the_run_that_simulate_gives(name, how):
    run = simulate(ORDER, ORDER_DATA, {name: how})
    story = play(ORDER.definition, {name: how})
    assert [(e.kind, e.name, e.attempt) for e in story] == [
        (e.kind, e.name, e.attempt) for e in run.events
    ]
    for view in ("states", "flow", "sequence"):
        assert render(ORDER, view=view, fail={name: how}) == render(
            ORDER, view=view, history=run.events
        )


@pytest.mark.parametrize(
    ("saga", "fail", "take", "expected", "end"),
    [
        (Fulfilment, {}, [], "authorize pick pack book_courier capture", "done"),
        (
            Fulfilment,
            {},
            ["issue_licence"],
            "authorize issue_licence grant_download capture",
            "done",
        ),
        (
            Fulfilment,
            {"grant_download": "reject"},
            [],
            "authorize issue_licence grant_download revoke_licence void",
            "placed",
        ),
        (LOAN, {}, ["fast_track"], "pay_out", "paid_out"),
        (LOAN, {}, ["approve", "remind"], "request_approval remind pay_out", "paid_out"),
        (LOAN, {}, ["expire"], "request_approval remind remind withdraw_request", "expired"),
        (
            Checkout,
            {"charge": "card_declined"},
            [],
            "hold_seats charge charge issue_tickets",
            "done",
        ),
        (Checkout, {}, ["too_slow"], "hold_seats charge free_seats", "given_up"),
        (Odd, {}, ["lapse", "wrap"], "wrap offer withdraw unwrap", "lapsed"),
        (Odd, {}, ["post"], "offer email post", "done"),
        (Odd, {"unskip": "reject"}, [], "offer withdraw unskip", "plain"),
        (Polling, {"begin": "busy"}, ["poke"], "begin begin", "closed"),
        (
            Shipment,
            {"book_pickup": "reject"},
            [],
            "send_sample print_label book_pickup void_label",
            "new",
        ),
    ],
)
def test_branches_are_chosen_without_data(saga, fail, take, expected, end):
    for definition in (saga.definition, from_json(to_json(saga.definition))):
        events = play(definition, fail, take)
        assert (calls(events), events[-1].state) == (expected.split(), end)


def test_a_sequence_says_who_sends_what():
    text = render(ORDER, view="sequence", fail="reserve_stock=timeout")
    assert [line.strip() for line in text[text.index("  participant") :].splitlines()] == [
        "participant p0 as order saga",
        "participant p1 as orders",
        "participant p2 as inventory",
        "p0->>p1: create_order",
        "p1-->>p0: ok",
        "loop 5 times",
        "p0->>p2: reserve_stock",
        "Note over p0: no answer in 1 min#58;<br>reserve_stock may have<br>happened",
        "end",
        "Note over p0: gives up on<br>reserve_stock",
        "rect rgba(213, 94, 0, 0.12)",
        "Note over p0: turns back, and undoes<br>reserve_stock too, in<br>case it happened",
        "p0->>p2: undo#58; release_stock",
        "p2-->>p0: ok",
        "p0->>p1: undo#58; cancel_order",
        "p1-->>p0: ok",
        "Note over p0: compensated#58;<br>its work is undone",
        "end",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fail": "shipp"}, "did you mean 'ship'"),
        ({"fail": "ship=badly"}, "cannot fail as 'badly'; use reject, unavailable"),
        ({"take": "nowhere"}, "no transition 'nowhere'"),
        ({"fail": ["create_order", "ship"]}, "No run of saga 'order' reaches 'ship' together"),
        ({"view": "sequence", "format": "dot"}, "cannot be drawn as dot; use mermaid"),
        ({"view": "side"}, "no view 'side'"),
        ({"format": "gif"}, "no format 'gif'; the formats are dot, html"),
        ({"fail": "ship", "history": []}, "leave out fail="),
        ({"history": play(LOAN.definition, {})}, "of saga 'loan', not of 'order'"),
    ],
)
def test_a_wrong_request_says_what_would_be_right(options, message):
    with pytest.raises(SagaError, match=message):
        render(ORDER, **options)


def test_a_run_is_refused_past_the_limit_of_events():
    *others, tick, finish, drop = Polling.definition.transitions
    busy = attrs.evolve(
        Polling.definition, transitions=(*others, attrs.evolve(tick, after=0.001), finish, drop)
    )
    with pytest.raises(SagaError, match="more than 20,000 events"):
        render(busy, view="sequence", take="drop")


@pytest.mark.parametrize(
    ("options", "verdicts", "here"),
    [
        (
            {"faults": {"charge_card": "timeout", "release_stock": Rejected()}},
            "✓create_order ✓reserve_stock ?charge_card ✓refund_card ✗release_stock",
            ("release_stock", "stuck"),
        ),
        (
            {"faults": {"reserve_stock": ["error", None], "ship": "error"}},
            "✓create_order ✓reserve_stock ✓charge_card ?ship",
            ("ship", "stuck"),
        ),
        (
            {"cancel": "create_order"},
            "✓create_order ✓reserve_stock ✓cancel_order ✓release_stock",
            ("compensated", "compensated"),
        ),
    ],
)
def test_a_history_marks_its_path_and_position(options, verdicts, here):
    stored = from_json(to_json(ORDER.definition))
    diagram = marked(flow_diagram, stored, simulate(ORDER, ORDER_DATA, **options).history)
    judged = {box.verdict[0] + box.title[0] for box in diagram.boxes if box.verdict}
    assert judged == set(verdicts.split())
    assert [(box.title[0], box.here) for box in diagram.boxes if box.here] == [here]
    in_doubt = [a for a in diagram.arrows if a.visited and a.lines == ["in doubt"]]
    assert len(in_doubt) == verdicts.count("?")


def test_a_history_is_drawn_at_any_point_and_on_an_edited_definition():
    history = simulate(ORDER, ORDER_DATA, {"ship": "reject"}).history
    edited = attrs.evolve(linear([("other", "p", "back")]).definition, name="order")
    for view in ("states", "flow"):
        assert "now#58; not started" in render(ORDER, view=view, history=[])
        for length in range(1, len(history)):
            assert render(ORDER, view=view, history=history[:length]).count("▶ now") == 1
        assert "other" in render(edited, view=view, history=history)


def test_a_stored_definition_is_drawn_like_its_class():
    for saga, view in itertools.product(SAGAS.values(), ("states", "flow", "sequence")):
        assert render(from_json(render(saga, "json")), view=view) == render(saga, view=view)


def test_a_saga_with_errors_is_drawn_with_its_mistake_in_sight():
    class Broken(Saga[Data]):
        a = State(initial=True)
        b = State()
        lost = State()
        first = step(a.to(b), at="p")
        second = step(a.to(b), at="p")

    assert check(Broken)
    assert ("a", "second<br>at p<br>never taken", "b") in edges(render(Broken))
    assert all(
        each in render(Broken, view="flow") for each in ("never taken", "no way out", "lost")
    )
    with pytest.raises(DefinitionError, match="'b' has no way out"):
        render(Broken, view="sequence")


def careless(seed):
    dice = random.Random(seed)
    names = [f"s{n}" for n in range(dice.randint(0, 7))]
    finals = {name for name in names[1:] if name == names[-1] or dice.random() < 0.15}
    states = [
        Node(name, name, dice.random() < (0.03 if n else 0.95), name in finals)
        for n, name in enumerate(names)
    ]
    states = [
        attrs.evolve(s, abort=s.final and not s.initial and dice.random() < 0.3) for s in states
    ]
    transitions = []
    for n in range(dice.randint(0, 2 * len(names))):
        kind = dice.choice(["step", "step", "step", "move", "wait"])
        pairs = {dice.choice(names): dice.choice(names) for _ in range(dice.choice([1, 1, 2]))}
        fallback = ((dice.choice([None, "why"]), dice.choice(names)),)
        transition = Transition(
            f"t{n}",
            kind,
            tuple(pairs.items()),
            at="p" * (kind == "step"),
            when=bool if kind != "wait" and dice.random() < 0.6 else None,
            pivot=dice.random() < 0.15,
            after=dice.choice([None, 5, 9]) if kind == "move" else None,
            otherwise=fallback if kind == "step" and dice.random() < 0.3 else (),
            compensation=Compensation(f"u{n}", "p", f"u{n}") if dice.random() < 0.7 else None,
        )
        transitions.append(transition)
    return Definition("careless", 1, Data, tuple(states), tuple(transitions))


def test_a_failure_after_a_checkpoint_leads_to_no_earlier_compensation():
    diagram = flow_diagram(subscription().definition)
    assert diagram.arrow_of["cancel", "active"].target.role == "compensated"
    assert diagram.arrow_of["fails", "extend", "paid"].target.title == ["refund"]
    for view in ("states", "flow"):
        text = render(subscription().definition, "dot", view)
        assert "all up to here is final" in text
        assert "sets month=month + 1" in text
    assert "checkpoint" in render(subscription().definition, "mermaid", "sequence")
    assert "pivot; checkpoint" in render(subscription().definition, "markdown")


def test_any_definition_can_be_drawn():
    for seed in range(150):
        definition = careless(seed)
        for format in ("dot", "mermaid"):
            states, flow = render(definition, format), render(definition, format, "flow")
            assert all(each.name in states for each in definition.transitions), seed
            assert all(each.name in flow for each in definition.transitions), seed


def test_any_valid_saga_can_be_played_through_any_step():
    for seed in range(25):
        plan = random_plan(seed, 1 + seed % 5)
        for each in reversed(plan.family()):  # A deadline can put a step out of any run's reach.
            each.deadline = None
            each.saga = saga_of(each)
        definition = plan.saga.definition
        assert play(definition, {})[-1].kind in ("completed", "compensated")
        for rules in definition.commands():
            if isinstance(rules, Transition):
                events = play(definition, {rules.name: "timeout"})
                assert rules.name in calls(events)
                assert any(box.here for box in marked(flow_diagram, definition, events).boxes)


def test_arrows_grow_only_as_the_saga_does():
    """With optional steps, any earlier compensation can be the next to run."""
    count = 120
    states = [Node(f"s{n}", f"s{n}", n == 0, n == count) for n in range(count + 1)]
    transitions = []
    for n in range(count):
        edge, undo = ((f"s{n}", f"s{n + 1}"),), Compensation(f"u{n}", "p", f"u{n}")
        transitions.append(Transition(f"t{n}", "step", edge, "p", when=bool, compensation=undo))
        transitions.append(Transition(f"skip{n}", "move", edge))
    definition = Definition("optional", 1, Data, tuple(states), tuple(transitions))
    assert len(flow_diagram(definition).arrows) < 9 * count
