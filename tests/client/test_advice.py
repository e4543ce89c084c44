"""Whatever `show` advises for a stuck instance is accepted when an operator follows it."""

import contextlib
import json
import shlex
from dataclasses import dataclass

import click
import pytest
from click.testing import CliRunner

from sagafsm import (
    PENDING,
    BlockingRunner,
    Client,
    Rejected,
    Saga,
    State,
    compensation,
    step,
    subsaga,
    wait,
)
from sagafsm.cli.operate import abandon_command, cancel_command, resolve_command, retry_command
from sagafsm.cli.show import show_command
from sagafsm.cli.store_access import store_option
from sagafsm.client import advice
from sagafsm.client.actions import actions_for
from sagafsm.core import records
from sagafsm.core.machine import Machine
from sagafsm.core.records import Head
from sagafsm.views.narration import narrate
from tests.support.helpers import eventually
from tests.support.sagas import QUICK, Data, Recorder, abc, raising

COMMANDS = {
    command.name: command
    for command in (abandon_command, cancel_command, resolve_command, retry_command)
}
REJECT, CRASH = raising(Rejected("no")), raising(ValueError("lost"))
RETRY, CANCEL, ABANDON = "retry x", "cancel x", "abandon x --note TEXT"


async def a_number(payload, call):
    return 5


async def pending(payload, call):
    return PENDING


def abandon_the_child(runner):
    runner.abandon(runner.get("x").stuck.details, "lost cause")


def write_off_the_pivot_and_answer_it(runner):
    key = runner.show("x").calls[0].key
    runner.resolve("x", "pay", succeeded=False)
    assert runner.wait("x", 30).status == "compensated"
    runner.reply(key)


class Scenario:
    """A saga whose instance `x` gets stuck for `reason`, and the advice that it should then get.

    `then` takes it further, once it has first ended or got stuck.
    """

    def __init__(self, saga, behaviours, reason, expected, *, then=lambda runner: None):
        self.saga, self.behaviours, self.reason = saga, behaviours, reason
        self.expected, self.then = expected, then

    @contextlib.contextmanager
    def stuck(self, store):
        with BlockingRunner([self.saga], {"p": Recorder(**self.behaviours)}, store) as runner:
            runner.run(self.saga, Data(items=(1, 2)), "x")
            self.then(runner)
            eventually(lambda: self._is_stuck(runner.show("x")))
            yield runner

    def _is_stuck(self, shown):
        is_quiet = all(call.state in ("blocked", "pending") for call in shown.calls)
        return is_quiet and shown.instance.stuck and shown.instance.stuck.reason == self.reason


class PastThePivot(Saga[Data]):
    start, paid, done = State(initial=True), State(), State(final=True)
    pay = step(start.to(paid), at="p", pivot=True)
    confirm = step(paid.to(done), at="p", retry=QUICK, into="receipt")


class ImpatientPivot(Saga[Data]):
    start, done = State(initial=True), State(final=True)
    pay = step(start.to(done), at="p", pivot=True, retry=QUICK, timeout=0.02)


class Batch(Saga[Data]):
    start, held, done = State(initial=True), State(), State(final=True)
    hold = step(start.to(held), at="p", each=lambda data: data.items)
    pay = step(held.to(done), at="p", pivot=True)
    free = compensation(hold, retry=QUICK)


class Parent(Saga[Data]):
    start, done = State(initial=True), State(final=True)
    leg = subsaga(start.to(done), abc())


CHILD_GETS_STUCK = {"c": REJECT, "undo_b": REJECT}
SCENARIOS = {
    "a compensation fails": Scenario(
        abc(),
        {"c": REJECT, "undo_b": REJECT},
        "no",
        [RETRY, "resolve x undo_b --succeeded", ABANDON],
    ),
    "the compensation of a step in doubt fails": Scenario(
        abc(),
        {"b": CRASH, "undo_b": REJECT},
        "no",
        [
            RETRY,
            "resolve x undo_b --succeeded",
            "resolve x b --succeeded",
            "resolve x b --no-effect",
            ABANDON,
        ],
    ),
    "the pivot is in doubt": Scenario(
        abc(pivot=True),
        {"c": CRASH},
        "error",
        [RETRY, "resolve x c --succeeded", "resolve x c --no-effect", ABANDON],
    ),
    "a step with into= fails past the pivot": Scenario(
        PastThePivot,
        {"confirm": REJECT},
        "no",
        [RETRY, "resolve x confirm --succeeded --result JSON", ABANDON],
    ),
    "a result does not fit into=": Scenario(
        abc(),
        {"b": a_number},
        "bad_result",
        [RETRY, "resolve x b --succeeded --result JSON", CANCEL, ABANDON],
    ),
    "a guard raises": Scenario(
        abc(when=lambda data: 1 / 0), {}, "when_raised", [RETRY, CANCEL, ABANDON]
    ),
    "send= raises": Scenario(
        abc(send=lambda data: 1 / 0), {}, "send_raised", [RETRY, CANCEL, ABANDON]
    ),
    "no guard holds": Scenario(
        abc(when=lambda data: False), {}, "no_way_on", [RETRY, CANCEL, ABANDON]
    ),
    "several calls of an each fail": Scenario(
        Batch, {"pay": REJECT, "free": REJECT}, "no", [RETRY, "resolve x KEY --succeeded", ABANDON]
    ),
    "the pivot succeeds after it was given up": Scenario(
        ImpatientPivot,
        {"pay": pending},
        "late_pivot",
        [RETRY, ABANDON],
        then=write_off_the_pivot_and_answer_it,
    ),
    "a child is stuck": Scenario(
        Parent, CHILD_GETS_STUCK, "child_stuck", ["show 'x#leg.1'", RETRY]
    ),
    "a child was abandoned": Scenario(
        Parent,
        CHILD_GETS_STUCK,
        "child_abandoned",
        ["resolve x KEY --succeeded", "resolve x KEY --no-effect", CANCEL, ABANDON],
        then=abandon_the_child,
    ),
}


def advised(runner):
    """The advice for `x`, with the word KEY for a call's key, which differs in each run."""
    shown = runner.show("x")
    for command, _ in shown.advice:
        general = command.removeprefix("sagafsm ")
        for call in shown.calls:
            general = general.replace(f" {call.key} ", " KEY ")
        yield general, command


def follow(command, runner, store):
    """Run the command, with values in place of its placeholders, and require that it works."""
    values = {"JSON": '"a receipt"', "TEXT": "a note"}
    _, verb, *words = (values.get(word, word) for word in shlex.split(command))
    if verb == "show":
        assert runner.get(*words).status == "stuck"
        return
    done = CliRunner().invoke(COMMANDS[verb], [*words, "--store", str(store), "--wait", "30s"])
    # A remark after the verdict would say that the request was accepted, but did not help.
    assert (done.exit_code, done.output) == (0, f"x: {verb} accepted.\n")


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_piece_of_advice_is_accepted(name, tmp_path):
    scenario = SCENARIOS[name]
    for number, piece in enumerate(scenario.expected):
        store = tmp_path / f"{number}.db"
        with scenario.stuck(store) as runner:
            commands = dict(advised(runner))
            assert list(commands) == scenario.expected
            with Client(store) as without_classes:
                assert dict(advised(without_classes)) == commands
            follow(commands[piece], runner, store)


@pytest.mark.parametrize("details", [None, "4242-4242"])
@pytest.mark.parametrize("reason", ["child_stuck", "child_abandoned", "late_pivot"])
def test_a_handlers_reason_is_not_taken_for_one_of_the_cores(reason, details):
    def shown_for(reason):
        participant = Recorder(b=REJECT, undo_a=raising(Rejected(reason, details)))
        with BlockingRunner([saga := abc()], {"p": participant}, ":memory:") as runner:
            runner.run(saga, Data(), "x")
            shown = runner.show("x")
        return shown.advice, [call.child for call in shown.calls]

    assert shown_for(reason) == shown_for("no")


@pytest.mark.parametrize("unwinds", [False, True])
def test_the_advice_for_a_batch_mends_the_results_that_do_not_fit_and_no_other(unwinds, tmp_path):
    @dataclass
    class Basket:
        receipts: list[str] | None = None

    class Batch(Saga[Basket], ignore=["same-undo-for-each"]):
        new, done = State(initial=True), State(final=True)
        buy = step(new.to(done), at="p", each=lambda _: ["a", 2, "c", 4], into="receipts")
        sell = compensation(buy, send=lambda basket: basket.receipts)

    store, participants = (
        tmp_path / "s.db",
        {"p": {"buy": lambda item: item, "sell": lambda _: None}},
    )
    with BlockingRunner([Batch], participants, store) as runner:
        runner.run(Batch, Basket(), "x")
        if unwinds:
            runner.cancel("x")
        for _ in range(2):
            assert runner.wait("x", 30).status == "stuck"
            follow(next(each for _, each in advised(runner) if "--result" in each), runner, store)
        assert runner.wait("x", 30).status == ("compensated" if unwinds else "completed")
        mended = [each.key[-1] for each in runner.history("x") if each.kind == "resolve"]
        assert mended == ["2", "4"]


class Approval(Saga[Data]):
    start, asked, done = State(initial=True), State(), State(final=True)
    ask = step(start.to(asked), at="p", undo=False, retry=QUICK)
    approve = wait(asked.to(done), into="n")


def test_a_signal_is_advised_only_while_the_instance_waits_for_it(tmp_path):
    def commands():
        return [command for command, _ in runner.show("x").advice if " signal " in command]

    with BlockingRunner([Approval], {"p": Recorder()}, tmp_path / "s.db") as runner:
        runner.start(Approval, Data(), "x")
        eventually(lambda: runner.get("x").state == "asked")
        assert commands() == ["sagafsm signal x approve --payload JSON"]
        assert runner.signal("x", "approve", 1, by="ann", wait=30).status == "accepted"
        assert "signal approve arrived from ann" in map(narrate, runner.history("x"))
        assert runner.wait("x", 30).status == "completed"
        assert commands() == []


def test_a_child_that_no_runner_has_seen_is_not_advised_to_cancel():
    def commands(parent):
        machine = Machine("x", "uid", 0.0, Head("start", parent=parent), "{}")
        return [
            command for command, _ in advice.advice_for(None, machine, actions_for(None, machine))
        ]

    assert commands(parent=None) == ["sagafsm cancel x"]
    assert commands(records.Parent(id="p", call=1, attempt=1, past_pivot=False)) == []


def test_an_action_is_a_call_of_the_client_and_a_reply_is_recorded_with_its_name(tmp_path):
    with BlockingRunner([PastThePivot], {"p": Recorder(confirm=pending)}, tmp_path / "s") as runner:
        runner.start(PastThePivot, Data(), "x")
        eventually(lambda: any(each.helps and each.key for each in runner.show("x").actions))
        succeeded, rejected = runner.show("x").actions
        assert (succeeded.needs, rejected.needs) == (("result",), ("rejected",))
        send = getattr(runner, succeeded.kind)
        send("x", **succeeded.arguments, result="r-1", by="ann", wait=30)
        assert runner.wait("x", 30).data.receipt == "r-1"
        assert "confirm succeeded, says ann" in map(narrate, runner.history("x"))
        assert runner.show("x").actions == []


@pytest.mark.parametrize("note", ["TEXT", "", " \t"])
def test_abandon_needs_a_real_note(tmp_path, note):
    with SCENARIOS["a compensation fails"].stuck(tmp_path / "s.db") as runner:
        done = CliRunner().invoke(
            abandon_command, ["x", "--note", note, "--store", tmp_path / "s.db"]
        )
        assert "Write a real note" in str(done.exception)
        assert runner.show("x").requests == []


def test_a_command_names_its_store_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SAGAFSM_STORE", "sqlite:///my.db")
    with SCENARIOS["a compensation fails"].stuck("my.db"):
        shown = CliRunner().invoke(show_command, ["x"]).output
        in_json = json.loads(CliRunner().invoke(show_command, ["x", "--json"]).output)["advice"]
    assert len(in_json) == 3
    for command, _ in in_json:
        assert command in shown and shlex.split(command)[-2:] == [
            "--store",
            str(tmp_path / "my.db"),
        ]


def test_a_url_without_its_password_gets_that_of_the_same_store_alone(monkeypatch):
    @click.command()
    @store_option
    def echo(store):
        click.echo(store, nl=False)

    whole = "postgresql://ann:hush@db/shop?schema=a"
    monkeypatch.setenv("SAGAFSM_STORE", whole)
    assert advice.location_of(whole) == "postgresql://db/shop?schema=a"
    assert CliRunner().invoke(echo, ["--store", advice.location_of(whole)]).output == whole
    for other in ("postgresql://db/shop", "postgresql://other/shop?schema=a"):
        assert CliRunner().invoke(echo, ["--store", other]).output == other
