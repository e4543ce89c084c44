"""Every example in every view, drawn by the real Graphviz and the real Mermaid."""

import itertools
import json
import subprocess
import sys
from xml.etree import ElementTree

import attrs
import pytest
from sagafsm.renderers.flow import flow_diagram
from sagafsm.renderers.ladder.geometry import Geometry, Rect
from sagafsm.renderers.ladder.wiring import wires

from sagafsm import Retry, render
from sagafsm.cli.targets import load_sagas
from sagafsm.definition import Compensation, Definition, Node, Transition
from sagafsm.definition.describe import Described
from sagafsm.errors import MissingExtra
from sagafsm.rendering import DiagramWarning
from tests.support import drawn_sagas
from tests.support.browser import browser, mermaid  # noqa: F401
from tests.support.drawn_sagas import Data, Onboarding, linear
from tests.support.helpers import DEFINITIONS
from tests.support.servers import program

SAGAS = {s.definition.name: s for s in load_sagas([str(DEFINITIONS), drawn_sagas.__file__])}
LINES = {
    **{name: SAGAS[name] for name in ("order", "booking", "delivery", "trip", "parcel")},
    "twelve": Onboarding,
    "one": linear([("a", "p", "b")]),
    "pivot first": linear([(f"s_{n}", "p", None) for n in range(4)], pivot=0),
    "pivot last": linear([(f"s_{n}" * (n + 1), "p", f"u{n}") for n in range(5)], pivot=4),
}
AWKWARD = [
    "retry: 3; {x}",
    "say \"hi\" & 'bye'",
    "<b>bold</b> &amp; &#35;",
    "<script>alert(1)</script>",
    "<img src=x onerror=alert(1)>",
    "a\\b \\N \\G \\n \\",
    "#35; %%{init: {}}%% $$x$$",
    "direction LR",
    "**x** __init__ `y` _z_",
    "[*] --> end [[choice]] ]",
    "1. a|b fa:fa-car",
    "end note",
    "注文 für Ünï 🚀",
    "ﬂ°°35¶ß",
]


def squeezed(texts):
    return "".join("".join(texts).split()).replace("\u2060", "")


def svg_texts(svg):
    return ["".join(each.itertext()) for each in ElementTree.fromstring(svg).findall(".//{*}text")]


def system_dot(source, format):
    command = [program("dot", "graphviz"), f"-T{format}"]
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=True)
    assert not done.stderr
    return done.stdout


def names_in(definition, view):
    names = {name for rules in definition.commands() for name in (rules.name, rules.at)}
    if view == "states":
        names |= {*definition.named, *(state.label for state in definition.states)}
    return names


def crossings(lines):
    def left_of(a, b, c):
        return (c[1] - a[1]) * (b[0] - a[0]) - (b[1] - a[1]) * (c[0] - a[0])

    def cross(one, other):
        return any(
            left_of(a, b, c) * left_of(a, b, d) < 0 and left_of(c, d, a) * left_of(c, d, b) < 0
            for a, b in itertools.pairwise(one)
            for c, d in itertools.pairwise(other)
        )

    def near(one, other):
        (low, high), (other_low, other_high) = (
            (min(y for _, y in line), max(y for _, y in line)) for line in (one, other)
        )
        return low < other_high and other_low < high

    return sum(near(*pair) and cross(*pair) for pair in itertools.combinations(lines, 2))


@pytest.mark.parametrize("view", ["states", "flow"])
@pytest.mark.parametrize("name", SAGAS)
def test_every_example_shows_all_its_names(name, view, mermaid):  # noqa: F811
    saga = SAGAS[name]
    for texts in (
        svg_texts(render(saga, "svg", view)),
        svg_texts(system_dot(render(saga, "dot", view), "svg")),
        mermaid.draw(render(saga, "mermaid", view))["texts"],
    ):
        seen = squeezed(texts)
        assert [n for n in names_in(saga.definition, view) if squeezed(n) not in seen] == []
        assert "lambda" not in seen


@pytest.mark.parametrize("name", SAGAS)
def test_every_example_is_drawn_as_a_sequence_and_with_a_run_marked(name, mermaid):  # noqa: F811
    saga = SAGAS[name]
    first = next(saga.definition.commands())
    assert "completed" in mermaid.draw(render(saga, view="sequence"))["texts"]
    failing = mermaid.draw(render(saga, view="sequence", fail=first.name))["texts"]
    assert first.at in failing
    assert "rejected" in squeezed(failing)
    for view in ("states", "flow"):
        drawn = mermaid.draw(render(saga, view=view, fail=first.name))["texts"]
        assert "▶now:" in squeezed(drawn)
        assert squeezed(svg_texts(render(saga, "svg", view, fail=first.name))).count("▶now:") == 1


@pytest.mark.parametrize("text", AWKWARD)
def test_any_text_survives_as_text(text, mermaid):  # noqa: F811
    def tagged(tag):
        return text if tag == "S" else f"{tag} {text}"

    undo = Compensation("undo", tagged("U"), "undo")
    first = Transition(
        "first",
        "step",
        (("a", "b"),),
        at=tagged("P"),
        command="first",
        when=Described(tagged("G")),
        otherwise=((tagged("R"), "b"),),
        compensation=undo,
    )
    skip = Transition("skip", "move", (("a", "b"),))
    last = Transition("last", "step", (("b", "c"),), at="p", command="last", pivot=True)
    states = Node("a", "a", initial=True), Node("b", "b"), Node("c", tagged("S"), final=True)
    saga = Definition(tagged("N"), 1, Data, states, (first, skip, last))

    def assert_shown(texts, tags):
        seen = squeezed(texts)
        assert [tag for tag in tags if squeezed(tagged(tag)) not in seen] == []
        assert seen.count(squeezed(text)) >= len(tags)

    for view in ("states", "flow"):
        assert_shown(svg_texts(render(saga, "svg", view)), "SPUGR")
        assert_shown(svg_texts(system_dot(render(saga, "dot", view), "svg")), "SPUGR")
        drawn = mermaid.draw(render(saga, "mermaid", view))
        assert_shown(drawn["texts"], "SPUGR")
        assert not {"b", "script", "img", "strong", "em", "code", "li"} & set(drawn["elements"])
    assert_shown(mermaid.draw(render(saga, view="sequence", fail="last"))["texts"], "NPUG")


def test_states_with_similar_names_stay_apart(mermaid):  # noqa: F811
    names, label = ["a b", "a-b", "a_b"], "retry: 3; {x}"
    states = tuple(Node(name, name, name == "a b", name == "a_b") for name in names)
    moves = (
        Transition(label, "move", (("a b", "a-b"),)),
        Transition("on", "move", (("a-b", "a_b"),)),
    )
    saga = Definition("similar", 1, Data, states, moves)

    drawn = mermaid.draw(render(saga))
    assert sorted(filter(None, drawn["nodes"])) == names
    assert label in drawn["texts"]
    svg = ElementTree.fromstring(render(saga, "svg"))
    nodes = [each for each in svg.iter() if each.get("class", "").startswith("node")]
    assert sorted(filter(None, ("".join(node.itertext()).strip() for node in nodes))) == names
    assert squeezed(label) in squeezed(svg.itertext())


def test_control_characters_and_endless_labels_are_tamed(mermaid):  # noqa: F811
    labels = "bell\x07 nul\x00 half\ud800 \uffff", "x" * 30_000, "two\nlines", " "
    states = tuple(Node(f"s{n}", label, n == 0, n == 3) for n, label in enumerate(labels))
    waits = tuple(Transition(f"w{n}", "wait", ((f"s{n}", f"s{n + 1}"),)) for n in range(3))
    saga = Definition("odd", 1, Data, states, waits)
    for view in ("states", "flow"):
        for texts in (
            svg_texts(render(saga, "svg", view)),
            mermaid.draw(render(saga, view=view))["texts"],
        ):
            seen = squeezed(texts)
            assert all(each in seen for each in ("bell\\x07", "x" * 297 + "...", "twolines", "s3"))


@pytest.mark.parametrize("view", ["states", "flow"])
@pytest.mark.parametrize("name", LINES)
def test_a_line_of_steps_has_no_crossings_and_fits_a_readme(name, view, mermaid):  # noqa: F811
    drawn = mermaid.draw(render(LINES[name], "mermaid", view))
    assert crossings(drawn["lines"]) == 0
    assert drawn["width"] < 830
    laid = json.loads(system_dot(render(LINES[name], "dot", view), "json"))
    lines = [op["points"] for edge in laid["edges"] for op in edge["_draw_"] if op["op"] == "b"]
    assert len(lines) == len(laid["edges"])
    assert crossings(lines) == 0
    assert float(laid["bb"].split(",")[2]) * 4 / 3 < 830


def test_the_count_of_crossings_sees_one():
    assert crossings([[(0, 0), (2, 2)], [(0, 2), (2, 0)], [(5, 0), (5, 2)]]) == 1


@pytest.mark.parametrize("name", SAGAS)
def test_nothing_in_a_ladder_covers_anything_else(name):
    diagram = flow_diagram(SAGAS[name].definition)
    geometry = Geometry(diagram)
    laid = wires(diagram, geometry)
    solids = [*geometry.rects.values(), *(wire.label for wire in laid.values() if wire.label)]
    assert not [pair for pair in itertools.combinations(solids, 2) if pair[0].meets(pair[1])]
    for arrow, wire in laid.items():
        others = [r for box, r in geometry.rects.items() if box not in (arrow.source, arrow.target)]
        for start, end in itertools.pairwise(wire.points):
            if start[0] == end[0] or start[1] == end[1]:
                assert not any(Rect.between(start, end).meets(rect) for rect in others)
    assert len({geometry.rects[box].centre[0] for box in diagram.boxes if box.spine}) == 1


def test_images_come_from_pygraphviz_or_else_from_dot(monkeypatch, tmp_path):
    program("dot", "graphviz")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path))
        assert render(Onboarding, "png", "flow").startswith(b"\x89PNG")
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert render(Onboarding, "png", "flow").startswith(b"\x89PNG")
    assert "port_number" in svg_texts(render(Onboarding, "svg", "flow"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MissingExtra, match=r"sagafsm\[images\]"):
        render(Onboarding, "svg")
    assert Onboarding._repr_mimebundle_()["text/markdown"].startswith("```mermaid\n")


def test_a_saga_class_is_a_picture_in_a_notebook():
    bundle = SAGAS["order"]._repr_mimebundle_(include=None, exclude=None)
    assert "refund_card" in svg_texts(bundle["image/svg+xml"])


def test_a_warning_comes_just_when_mermaid_would_refuse(mermaid, recwarn):  # noqa: F811
    def steps(count):
        return linear([(f"s_{n}", "p", f"u_{n}") for n in range(count)])

    render(steps(99), view="flow")
    assert not recwarn.list
    with pytest.warns(DiagramWarning, match="503 edges.*at most 500"):
        text = render(steps(100), view="flow")
    with pytest.raises(Exception, match="Edge limit exceeded"):
        mermaid.draw(text)
    with pytest.warns(DiagramWarning, match="characters.*at most 50,000"):
        text = render(steps(600))
    assert "Maximum text size" in "".join(mermaid.draw(text)["texts"])


def test_a_page_of_markdown_keeps_text_as_text():
    markdown_it = pytest.importorskip("markdown_it", reason="pip install markdown-it-py")
    text = "a|b <i>*c*</i> [d](e) `f` &amp; __g__"
    order = SAGAS["order"].definition
    first = attrs.evolve(order.transitions[0], at=text, retry=Retry(3, delay=2), timeout=120)
    saga = attrs.evolve(order, description=f"# {text}", transitions=(first, *order.transitions[1:]))
    page = markdown_it.MarkdownIt("commonmark").enable("table").render(render(saga, "markdown"))
    root = ElementTree.fromstring(f"<div>{page}</div>")
    rows = [[cell.text for cell in row] for row in root.iter("tr")]
    assert root.find("p").text == f"# {text}"
    assert root.find("pre/code").text == render(saga, view="flow")
    assert [
        "create_order",
        text,
        "cancel_order",
        "3 attempts, from 2 s apart",
        "2 min",
        None,
    ] in rows
    assert ["ship", "shipping", "none", "20 attempts, from 1 s apart", "1 min", "pivot"] in rows
    assert [
        "refund_card",
        "payments",
        "charge_card",
        "20 attempts, from 1 s apart",
        "1 min",
    ] in rows
