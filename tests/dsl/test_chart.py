"""`S.chart` under python-statemachine's own tools."""

import copy
import pickle
import types

import pytest
from statemachine.exceptions import TransitionNotAllowed

from sagafsm import Saga, State, compensation, move, step
from tests.support.browser import browser, mermaid  # noqa: F401
from tests.support.sagas import Data


class Order(Saga[Data]):
    new, held, paid, shipped = State(initial=True), State(), State(), State()
    done = State(final=True)

    hold = step(new.to(held), at="p")
    pay = step(held.to(paid), at="p")
    ship = step(paid.to(shipped), at="p", pivot=True)
    close = move(shipped.to(done))
    release = compensation(hold)
    refund = compensation(pay)


def after(chart, events):
    for event in events.split():
        chart.send(event)
    return chart.current_state_value


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda chart: pickle.loads(pickle.dumps(chart))])
def test_a_copy_unwinds_on_its_own(copied):
    chart = Order.chart()
    after(chart, "hold pay")
    assert after(copied(chart), "refund release end") == "compensated"
    assert after(chart, "ship close end") == "completed"


@pytest.mark.parametrize(
    "restored",
    [
        lambda state: Order.chart(start_value=state),
        lambda state: Order.chart(types.SimpleNamespace(state=state)),
    ],
    ids=["start_value", "model"],
)
def test_a_chart_may_begin_in_any_state(restored):
    assert after(restored("paid"), "refund release end") == "compensated"
    assert after(restored("held"), "pay refund release end") == "compensated"
    assert after(restored("shipped"), "close end") == "completed"
    for state, events in [("new", "release"), ("paid", "refund pay"), ("shipped", "refund")]:
        with pytest.raises(TransitionNotAllowed):
            after(restored(state), events)


def chain(labels):
    """A saga that passes through a state for each name, with that label."""

    def body(namespace):
        namespace["first"] = previous = State(initial=True)
        for number, (name, label) in enumerate(labels.items(), 1):
            namespace[name] = state = State(label, final=number == len(labels))
            namespace[f"go{number}"] = move(previous.to(state))
            previous = state

    return types.new_class("Chain", (Saga[Data],), {"name": 'my "graph"'}, body)


KEYWORDS = (
    "state State note class classDef style scale click href default as direction accTitle accDescr "
    "stateDiagram hide end root root_start root_end fork choice node edge Graph digraph subgraph "
    "strict model name history_values state_field states_map initial_state final_states"
)
LABELS = [
    'say "no"',
    "<b>",
    "a\nb",
    "direction LR",
    "%%{init}%%",
    "back\\",
    "[[fork]]",
    "a: b; {c}",
]
AWKWARD = dict.fromkeys(KEYWORDS.split(), "") | {f"s{n}": each for n, each in enumerate(LABELS)}


def test_a_reserved_name_does_not_stop_the_chart():
    chart = chain(AWKWARD).chart
    assert after(chart(start_value="State"), "undo_go2") == "state"
    forwards = " ".join(f"go{number}" for number, _ in enumerate(AWKWARD, 1))
    assert after(chart(), f"{forwards} end_") == "completed"


def test_mermaid_draws_every_state(mermaid):  # noqa: F811
    chart = chain(AWKWARD).chart
    drawn = mermaid.draw(format(chart, "mermaid"))["nodes"]
    assert sorted(filter(None, drawn)) == sorted(state.name for state in chart.states)


def test_graphviz_draws_every_state():
    pytest.importorskip("pydot", reason="pip install pydot")
    pygraphviz = pytest.importorskip("pygraphviz", reason="pip install pygraphviz")
    chart = chain(AWKWARD).chart
    graph = pygraphviz.AGraph(string=format(chart, "dot"))
    for state in chart.states:
        assert graph.get_node(state.id).attr["label"] == state.name
