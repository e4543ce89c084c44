"""The validator: the manual's example of every rule, the harder cases, formats and gates."""

import json
import re
import textwrap
from collections.abc import Callable
from decimal import Decimal

import attrs
import jsonschema
import pytest
from statemachine import Event, HistoryState

import sagafsm
from definitions import loan
from sagafsm import BlockingRunner, DefinitionError, Runner, Saga, State, check, step, subsaga
from sagafsm.definition.serialization import from_json, to_json
from sagafsm.validation.findings import ERRORS, WARNINGS
from tests.support.helpers import DEFINITIONS, ROOT, cli, eventually


@attrs.frozen
class Order:
    paid: bool = False
    receipt: str | None = None
    lines: list[str] = attrs.Factory(list)


@attrs.frozen
class Parcel:
    address: str


@attrs.frozen
class Bill:
    invoice: str | None = None


def nested(name, depth, data=Order, **options):
    class Level(Saga[data], name=name):
        a, z = State(initial=True), State(final=True)
        if depth:
            work = subsaga(a.to(z), nested(f"{name}+", depth - 1))
        else:
            work = step(a.to(z), at="p", undo=False, **options)

    return Level


def saga_of(body, data=Order):
    if not body.startswith("class"):
        states = "a = State(initial=True)\nb = State()\nz = State(final=True)\n"
        body = "class Example(Saga[Data]):\n" + textwrap.indent(states + body, "    ")
    space = {name: getattr(sagafsm, name) for name in sagafsm.__all__}
    space |= {"Order": Order, "Data": data, "Event": Event, "HistoryState": HistoryState}
    space |= {"Shipping": nested("shipping", 0, pivot=True), "Namesake": nested("Example", 0)}
    space |= {"Renewal": nested("renewal", 0, checkpoint=True), "Month": nested("month", 0)}
    space |= {"Delivery": nested("delivery", 0, data=Parcel)}
    space |= {"Transfer": nested("transfer", 0), "Payment": nested("payment", 0)}
    space["Transfer"].definition = attrs.evolve(space["Transfer"].definition, lock=str)
    exec(compile(body, "example.py", "exec"), space := space | {"Deep": nested("deep", 8)})
    return space["Example"]


class Payments:
    def charge(self, order: Order): ...


class Mail:
    def notify(self, text: str) -> str: ...
    def remind(self, bill: Bill): ...


MANUAL = (ROOT / "docs" / "checks.md").read_text()
EXAMPLES = dict(re.findall(r"^### (\S+)\n.*?```diff\n(.*?)```", MANUAL, re.DOTALL | re.MULTILINE))


def test_every_code_is_in_the_manual():
    assert {*EXAMPLES, "strands-instances"} == {*ERRORS, *WARNINGS}


@pytest.mark.parametrize("code", EXAMPLES)
def test_the_manuals_example_fails_and_its_fix_passes(code):
    options = (
        {"participants": {"payments": Payments(), "mail": Mail()}} if "handler" in code else {}
    )
    options |= {"choreography": True} if code == "needs-coordinator" else {}
    for left_out, expected in (("+", {code}), ("-", set())):
        lines = [line[1:] for line in EXAMPLES[code].splitlines() if line[0] != left_out]
        found = check(saga_of("\n".join(lines)), **options)
        extra = {"endless-wait"} if code == "needs-coordinator" else set()
        assert {each.code for each in found} - extra == expected
        for each in found:
            assert (each.file, each.saga) == ("example.py", "Example")
            assert each.message.endswith(f"Fix: {each.fix}.")
            assert each.severity == ("warning" if each.code in WARNINGS else "error")


LINE = "one = move(a.to(b))\ntwo = move(b.to(z))\n"


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        (LINE + "three = a.to(z)", "unsupported-feature", "wrap it in step"),
        (LINE + "three = Event(a.to(z))", "unsupported-feature", "wrap it in step"),
        (LINE + "a.to(z)", "unsupported-feature", "a.to(z)"),
        (LINE + "step(a.to(z), at='p')", "unsupported-feature", "assign it to a name"),
        (LINE + "def on_enter_b(self): ...", "unsupported-feature", "handler"),
        (LINE + "def before_one(self): ...", "unsupported-feature", "handler"),
        (LINE + "c = State(enter='x')", "unsupported-feature", "enter="),
        (LINE + "c = HistoryState()", "unsupported-feature", "history"),
        (LINE + "class c(State.Compound):\n  d = State()", "unsupported-feature", "subsaga"),
        (LINE + "three = move(z.from_.any())", "unsupported-feature", "name the sources"),
        ("one = move(a.to(b, z))", "unsupported-feature", "two targets"),
        ("one = move(a.to(b, on='x'))", "unsupported-feature", "on="),
        ("one = move(a.to(b, unless='x'))", "unsupported-feature", "when="),
        ("class Example(Shipping):\n  pass", "unsupported-feature", "do not inherit"),
        ("class Example(Saga):\n  pass", "bad-data-type", "no data type"),
        ("class Example(Saga[Order], verison=2):\n  pass", "bad-option", "verison"),
        ("class Example(Saga[Order], ignore=['bad-pivot']):\n  pass", "bad-option", "only warn"),
        ("class Example(Saga[Order], deadline=-1):\n  pass", "bad-option", "above 0"),
        ("one = step(a.to(b))", "bad-option", "no participant"),
        ("one = step(a, at='p')", "bad-option", "no edge"),
        ("one = step(a.to(State()), at='p')", "bad-option", "not a state of this saga"),
        ("one = step(a.to(b), at='p', timeout=None)", "bad-option", "timeout=None"),
        ("one = step(a.to(b), at='p', when=True)", "bad-option", "function"),
        ("one = step(a.to(b), at='p', when=lambda: 1)", "bad-option", "one argument"),
        ("one = step(a.to(b), at='p', otherwise='z')", "bad-option", "otherwise"),
        ("one = step(a.to(b), at='p', each=list, send=str)", "bad-option", "both"),
        ("one = step(a.to(b), at='p', retry=Retry(0))", "bad-option", "attempts"),
        ("one = move(a.to(b), after=float('nan'))", "bad-option", "after="),
        ("one = move(a.to(b), after=1, since=z)\ntwo = move(b.to(z))", "bad-option", "never comes"),
        ("one = subsaga(a.to(b), dict)", "bad-option", "not a saga"),
        (LINE + "back = compensation(one)", "bad-option", "add at="),
        (LINE + "back = compensation(a)", "bad-option", "cannot apply"),
        (LINE + "both = parallel()", "bad-option", "no members"),
        (LINE + "chart = State()", "duplicate-name", "every saga class"),
        (LINE + "alias = one", "duplicate-name", "second name"),
        (LINE + "b = State()", "duplicate-name", "line 3"),
        (LINE + "ring = move(a.to(z), after=1)", "shadowed-transition", "'one' always does"),
        ("one = step(a.to(b), at='p', each=list, into='paid')", "bad-into", "a list"),
        ("one = step(a.to(b), at='p', pivot=True, atomic=False)", "bad-pivot", "atomic"),
        ("one = step(a.to(b), at='p', pivot=True)\nu = compensation(one)", "bad-pivot", "'u'"),
        ("one = step(a.to(b), at='p', pivot=True)\nall = parallel(one)", "bad-pivot", "'all'"),
        ("one = subsaga(a.to(b), Shipping, each=list)", "child-pivot", "alone"),
        ("one = move(a.to(b), after=1)\ntwo = move(b.to(a))", "no-way-to-finish", "'a', 'b'"),
        # The pivot's own `otherwise` is still before it, and a loop leads back to after it.
        (
            "one = step(a.to(z), at='p', pivot=True, otherwise=b)\ntwo = step(b.to(z), at='p')",
            "missing-compensation",
            "'two'",
        ),
        (
            "no = Abort()\nquit = move(a.to(no), when=bool)\n"
            "one = step(a.to(b), at='p', pivot=True)\ntwo = move(b.to(a))",
            "abort-after-pivot",
            "'quit'",
        ),
    ],
)
def test_a_mistake_is_a_finding_and_never_an_exception(body, code, words):
    saga = saga_of(body)
    assert any(each.code == code and words in each.message for each in check(saga)), check(saga)
    assert to_json(from_json(to_json(saga.definition))) == to_json(saga.definition)


@pytest.mark.parametrize("kind", [Callable, object, list[complex], Decimal | str, "Missing"])
def test_a_field_that_cannot_round_trip_is_an_error(kind):
    data = attrs.make_class("Odd", {"field": attrs.field()})
    data.__annotations__ = {"field": kind}
    assert [each.code for each in check(saga_of(LINE, data))] == ["bad-data-type"]


def test_one_payload_for_every_undo_can_be_meant():
    body = """class Example(Saga[Order], ignore=["same-undo-for-each"]):
        a, z = State(initial=True), State(final=True)
        hold = step(a.to(z), at="stock", each=lambda order: order.lines)
        release = compensation(hold, send=lambda order: order.receipt)"""
    assert check(saga_of(body)) == []


def test_all_findings_come_at_once_with_their_lines_and_a_runner_lists_them():
    saga = saga_of("one = step(a.to(b), at='p', into='x')\ntwo = step(b.to(z), at='p')")
    found = [(each.line, each.code) for each in check(saga)]
    assert found == [(5, "bad-into"), (5, "missing-compensation"), (6, "missing-compensation")]
    with pytest.raises(DefinitionError) as raised:
        Runner([saga], {"p": {"one": len, "two": len}}, ":memory:")
    assert str(raised.value).count("example.py:") == 3


APP = """
from dataclasses import dataclass
from sagafsm import *
@dataclass
class Data: ...
class Waits(Saga[Data], name="50%, a:b"):
    a, z = State(initial=True), State(final=True)
    go = wait(a.to(z))
"""


@pytest.fixture
def warned(tmp_path):
    (tmp_path / "my sagas").mkdir()
    (tmp_path / "my sagas" / "a,b.py").write_bytes(APP.replace("\n", "\r\n").encode("utf-8-sig"))
    (tmp_path / "my sagas" / "script.py").write_text("raise SystemExit('not a saga file')")
    return lambda *options, status=0: (
        cli("check", ".", *options, cwd=tmp_path, status=status).stdout
    )


def test_warnings_fail_only_with_strict_and_can_be_silenced(warned):
    assert "my sagas/a,b.py:8: warning [endless-wait]" in warned()
    warned("--strict", status=1)
    assert (
        warned("--strict", "--ignore", "endless-wait") == "Checked 1 saga: 0 errors, 0 warnings.\n"
    )
    quiet = "class Example(Saga[Order], ignore=['endless-wait']):\n" + "\n".join(
        APP.splitlines()[-2:]
    )
    assert check(saga_of(quiet)) == []


def test_json_and_github_formats(warned):
    (finding,) = json.loads(warned("--json"))
    assert (finding["code"], finding["file"], finding["line"]) == (
        "endless-wait",
        "my sagas/a,b.py",
        8,
    )
    start = "::warning file=my sagas/a%2Cb.py,line=8,title=endless-wait::Saga '50%25, a:b'"
    assert warned("-f", "github").startswith(start)


def test_sarif_fits_the_real_schema(warned):
    schemas = list((ROOT / "tests" / "sarif").rglob("sarif-2.1.0*.json"))
    if not schemas:
        pytest.skip("The SARIF schema is missing: npm install --prefix tests/sarif")
    schema, document = json.loads(schemas[0].read_text()), json.loads(warned("-f", "sarif"))
    jsonschema.validate(document, schema)
    (result,) = document["runs"][0]["results"]
    assert (
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
        == "my%20sagas/a%2Cb.py"
    )
    result["level"] = "fatal"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, schema)


@pytest.mark.parametrize(
    ("old", "new", "against", "live"),
    [
        ("<= 1000", "<= 2000", None, None),
        ("in_review", "with_a_clerk", "state 'in_review'", "state 'in_review'"),
        ("denied", "refused", "state 'denied'", None),
        ("request_approval", "ask", "step 'request_approval'", "transition 'request_approval'"),
        ('name="loan"', 'name="loan", version=2', "version 1 was released", "1 live instance"),
        ("    amount: Decimal\n", "    amount: Decimal\n    term: int = 0\n", None, None),
        ("account: str", "iban: str", "new field 'iban'", "a data class that fits"),
    ],
)
def test_the_deploy_gates(tmp_path, old, new, against, live):
    (tmp_path / "released.json").write_bytes(to_json(loan.LoanSaga.definition).encode("utf-8-sig"))
    with BlockingRunner([loan.LoanSaga], loan.World().participants, tmp_path / "s.db") as runner:
        runner.start(loan.LoanSaga, loan.sample, id="x")
        eventually(lambda: runner.get("x").state == "in_review")
    (tmp_path / "app.py").write_text((DEFINITIONS / "loan.py").read_text().replace(old, new))
    for option, value, words in (
        ("--against", "released.json", against),
        ("--store", "s.db", live),
    ):
        output = cli("check", "app.py", option, value, cwd=tmp_path, status=int(bool(words))).stdout
        assert (words or "0 errors") in output
