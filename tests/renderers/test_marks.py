"""A caller's marks on a picture, and the ids that keep the diff of a picture's text small."""

import difflib

import pytest
from sagafsm.renderers.model import id_for

from sagafsm import render
from sagafsm.definition import Definition, Node, Transition
from sagafsm.rendering import Mark, Marks
from tests.support.drawn_sagas import Data, linear


@pytest.mark.parametrize(
    ("format", "view"), [("mermaid", "states"), ("mermaid", "flow"), ("dot", "states")]
)
def test_a_step_put_first_leaves_the_lines_of_the_others_alone(format, view):
    def chain(names):
        states = [Node(f"to_{n}", f"to_{n}", n == names[0]) for n in names]
        states.append(Node("done", "done", final=True))
        edges = zip(names, states, states[1:], strict=False)
        steps = (Transition(n, "step", ((a.name, b.name),), at="p", command=n) for n, a, b in edges)
        return render(Definition("chain", 1, Data, tuple(states), tuple(steps)), format, view)

    names = list("abcdefghijklmnopqrst")
    changes = difflib.ndiff(chain(names).splitlines(), chain(["new", *names]).splitlines())
    assert 1 <= sum(line.startswith("- ") for line in changes) <= 8


def test_every_name_has_an_id_of_its_own():
    names = ["a", "A", "a b", "a-b", "a_b", "a__b", "_a", "a_", "a\n", "注文", "支払", "\ud800"]
    names += ["x" * 50, "x" * 51, ""]
    keys = [("step", name) for name in names] + [("step", a, b) for a in names for b in names]
    ids = set(map(id_for, keys))
    assert len(ids) == len(keys)
    assert all(id.isascii() and id.isidentifier() for id in ids)
    assert id_for(("step", "charge_card")) == "step_charge_card"


@pytest.mark.parametrize("view", ["flow", "states"])
def test_a_mark_is_on_its_part_or_else_in_the_caption(view):
    saga = linear([("pay", "p", "refund"), ("ship", "p", None)], pivot=1)
    marks = Marks(
        transitions={"pay": Mark("added", "green", "thick"), "gone": Mark("removed")},
        compensations={"refund": Mark("3 calls", "red", "dotted")},
        caption=["thick: new"],
    )
    lines = render(saga, "dot", view, marks=marks).splitlines()
    (added,), (counted,) = (
        [each for each in lines if text in each] for text in ("added", "3 calls")
    )
    assert all(each in added for each in ("pay", "#00795A", "penwidth=3"))
    assert all(each in counted for each in ("refund", "#B3261E", "dotted"))
    assert any("gone: removed" in line and "thick: new" in line for line in lines)
