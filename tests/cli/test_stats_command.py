"""`sagafsm stats`: its tables, its JSON and its heat map."""

import json
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from sagafsm import BlockingRunner, Client, Rejected, render
from sagafsm.cli.main import main
from sagafsm.heat import heat_marks
from sagafsm.views.stats import count_text, percent_text, seconds_text
from tests.client.test_stats import Abc, shop
from tests.core.test_batches_and_waits import Parent
from tests.support.sagas import Data, Recorder, abc, raising
from tests.support.servers import program

ODD_REASON = "<b>&\x1b[2J" + "x" * 100


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store, odd = tmp_path_factory.mktemp("stats") / "s.db", abc(name="odd")
    with BlockingRunner([Abc], shop(), store) as runner:
        for n in (0, 1, 2, 2, 3):
            runner.run(Abc, Data(n))
    with BlockingRunner([odd], {"p": Recorder(a=raising(Rejected(ODD_REASON)))}, store) as runner:
        runner.run(odd, Data())
    with Client(store) as client:
        client.start(abc(name="unrun"), Data())
    return store


def stats(store, *arguments, status=0):
    done = CliRunner().invoke(main, ["stats", *map(str, arguments), "--store", str(store)])
    assert done.exit_code == status, done.output
    return done


def test_the_tables_give_each_figure(store):
    lines = [" ".join(line.split()) for line in stats(store, "abc").stdout.splitlines()]
    assert {"completed 2", "compensated 2", "stuck 1", "after_b 1 1"} < set(lines)
    [c] = (line for line in lines if line.startswith("c "))
    assert c.startswith("c 5 5 3 (60%) ")
    assert c.endswith("s no_2 2, no_3 1")
    assert "\x1b[2J" not in stats(store, "odd").stdout
    assert "no saga 'abd'; it has 'abc', 'odd', 'unrun'" in stats(store, "abd", status=2).stderr


def test_the_json_has_the_names_that_programs_read(store):
    found = json.loads(stats(store, "abc", "--since", "24h", "--json").stdout)
    assert found["outcomes"] == {"completed": 2, "compensated": 2, "stuck": 1}
    assert (found["states"], found["estimated"], found["notes"]) == ({"after_b": 1}, False, [])
    undo = found["steps"]["undo_b"]
    assert 0 <= undo.pop("p50") <= undo.pop("p95")
    assert undo == {"calls": 3, "attempts": 4, "failures": {"error": 2}}


def test_only_the_step_that_fails_most_is_named_so_and_has_a_thick_border(store):
    with Client(store) as client:
        marks = heat_marks(Abc.definition, client.stats("abc"))
    a, b, c, undo_b = *(marks.transitions[name] for name in "abc"), marks.compensations["undo_b"]
    assert 0 == a.heat < b.heat < undo_b.heat < c.heat == 1
    assert [each for each in (a, b, c, undo_b) if each.line or "MOST" in each.text] == [c]
    assert (marks.states, marks.ends["stuck"].text) == ({}, "1 instance")
    assert (c.line, "FAILS MOST" in c.text) == ("thick", True)


def test_the_heat_map_has_the_counts_and_keeps_a_reason_as_text(store, tmp_path):
    program("dot", "graphviz")

    def drawn(saga):
        assert json.loads(stats(store, saga, "-o", tmp_path / "heat.svg", "--json").stdout)
        return "".join(ElementTree.parse(tmp_path / "heat.svg").getroot().itertext())

    text = drawn("abc")
    assert all(
        each in text
        for each in ("5 calls", "3 failed attempts (60%)", "no_2", "1 instance", "2 completed")
    )
    assert "<b>&" in drawn("odd")
    assert "use --json" in stats(store, "abc", "-o", store, status=2).stderr
    assert "start a runner" in stats(store, "unrun", "-o", tmp_path / "x.svg", status=2).stderr


@pytest.mark.parametrize(
    ("words", "cases"),
    [
        (seconds_text, {0: "<1 ms", 0.0123: "12 ms", 1.26: "1.3 s", 90: "1.5 min", 9e7: "1,042 d"}),
        (percent_text, {1e-6: "<0.1%", 0.056: "5.6%", 0.05: "5%", 0.999: ">99%", 1: "100%"}),
        (lambda count: count_text(count, True), {7: "~7", 123_456: "~123,000"}),
    ],
)
def test_a_figure_is_short_and_not_misleading(words, cases):
    assert {value: words(value) for value in cases} == cases


def test_the_ends_and_the_undo_of_a_child_have_their_counts_in_their_boxes():
    with BlockingRunner([Parent], {"p": Recorder(finish=raising(Rejected("no")))}, ":memory:") as r:
        r.run(Parent, Data(items=(1, 2, 3)))
        r.pause("p")
        r.start(Parent, Data())
        marks = heat_marks(Parent.definition, r.stats(Parent), caption=False)
    assert marks.states["start"].text == "1 here"
    lines = render(Parent, "mermaid", "flow", marks=marks).splitlines()
    [undo] = (line for line in lines if '"undo fan' in line)
    [end] = (line for line in lines if '"compensated' in line)
    assert ("3 calls" in undo, "1 instance" in end) == (True, True)
