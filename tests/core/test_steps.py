"""Outcomes, keys, unwinding, the pivot and being stuck, in virtual time."""

import json
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import pairwise

import pytest
from statemachine.exceptions import TransitionNotAllowed

from sagafsm import (
    PENDING,
    Abort,
    BadData,
    Rejected,
    Retry,
    Saga,
    SagaError,
    State,
    compensation,
    limits,
    move,
    step,
)
from tests.support.sagas import Data, Recorder, abc, simulate


def attempts(run, name):
    return [command for command in run.commands if command.declaration == name]


@pytest.mark.parametrize(
    ("fault", "status", "calls", "tries"),
    [
        ("reject", "compensated", "a b undo_a", 1),
        ("unavailable", "compensated", "a b undo_a", 2),
        ("error", "compensated", "a b undo_b undo_a", 2),
        ("timeout", "compensated", "a b undo_b undo_a", 2),
        (["error", "reject"], "compensated", "a b undo_b undo_a", 2),
        (["timeout", "unavailable"], "compensated", "a b undo_b undo_a", 2),
        (["unavailable", "reject"], "compensated", "a b undo_a", 2),
        (["error"], "completed", "a b c", 2),
    ],
)
def test_only_a_success_clears_doubt(fault, status, calls, tries):
    run = simulate(abc(), Data(), {"b": fault})
    assert (run.status, run.calls, len(attempts(run, "b"))) == (status, calls.split(), tries)
    assert len({(each.key, each.payload) for each in attempts(run, "b")}) == 1
    assert run.state == ("done" if status == "completed" else "start")


def test_defaults_for_attempts_backoff_and_timeout():
    saga = abc(retry=None, pivot=True)
    run = simulate(saga, Data(), {"b": "unavailable", "undo_a": "unavailable"})
    assert (len(attempts(run, "b")), len(attempts(run, "undo_a"))) == (5, 20)
    assert len(attempts(simulate(saga, Data(), {"c": "unavailable"}), "c")) == 20
    sent = [event.at for event in run.history if (event.kind, event.name) == ("sent", "undo_a")]
    shares = {
        (after - before).total_seconds() / min(2**number, 300)
        for number, (before, after) in enumerate(pairwise(sent))
    }
    assert len(shares) == 19 and min(shares) >= 0.5 and max(shares) <= 1
    once = simulate(abc(retry=Retry(1)), Data(), {"a": "timeout"})
    assert once.elapsed == timedelta(seconds=60)


def test_pending_is_answered_under_the_same_timeout():
    run = simulate(abc(retry=Retry(1)), Data(), results={"a": PENDING})
    assert (run.calls, run.cause.reason, run.elapsed.seconds) == (["a", "undo_a"], "timeout", 60)


@pytest.mark.parametrize(
    ("fault", "status", "calls"),
    [
        ("reject", "compensated", "a b c undo_b undo_a"),
        ("unavailable", "compensated", "a b c undo_b undo_a"),
        ("error", "stuck", "a b c"),
        (["timeout", "reject"], "stuck", "a b c"),
    ],
)
def test_the_pivot_unwinds_only_without_doubt(fault, status, calls):
    run = simulate(abc(pivot=True), Data(), {"c": fault})
    assert (run.status, run.calls) == (status, calls.split())


def test_a_compensation_sees_its_steps_payload_result_key_and_the_cause():
    async def receipt(payload, call):
        return "r-1"

    seen = Recorder(b=receipt)
    faults = {"c": Rejected("closed", {"until": 9})}
    run = simulate(abc(), Data(), faults, participants={"p": seen})
    (step_call,), (undo,) = seen.calls["b"], seen.calls["undo_b"]
    assert (undo.step_key, undo.result, undo.cause) == (step_call.key, "r-1", run.cause)
    assert (run.cause.step, run.cause.reason, run.cause.details) == ("c", "closed", {"until": 9})
    payloads = {each.name: json.loads(each.payload)["receipt"] for each in run.commands}
    assert payloads == {"a": None, "b": None, "c": "r-1", "undo_b": "r-1", "undo_a": None}
    assert len({command.key for command in run.commands}) == 5


class Instalments(Saga[Data]):
    paying = State(initial=True)
    done = State(final=True)

    pay = step(paying.to(paying), at="p", when=lambda data: data.n < 3, into="n")
    close = step(paying.to(done), at="p", send=lambda data: data.n, command="shut")
    refund = compensation(pay)
    reopen = compensation(close, at="q", send=lambda data: -data.n)


def test_each_turn_of_a_loop_undoes_its_own_work():
    run = simulate(Instalments, Data(), {"close": "error"}, results={"pay": lambda d: d.n + 1})
    assert run.calls == ["pay"] * 3 + ["close", "reopen"] + ["refund"] * 3
    refunds = attempts(run, "refund")
    assert [json.loads(each.payload)["n"] for each in refunds] == [3, 2, 1]
    assert [each.step_key for each in refunds] == [each.key for each in attempts(run, "pay")][::-1]
    close, reopen = attempts(run, "close")[0], attempts(run, "reopen")[0]
    assert (close.name, close.payload) == ("shut", "3")
    assert (reopen.participant, reopen.payload) == ("q", "-3")


class Branches(Saga[Data]):
    start = State(initial=True)
    left, right, joined, fallback = State(), State(), State(), State()
    done = State(final=True)
    declined = Abort()

    go_left = step(start.to(left), at="p", when=lambda data: data.n == 1)
    go_right = step(start.to(right), at="p")
    merge = step(
        left.to(joined) | right.to(joined),
        at="p",
        otherwise={"no_funds": declined, "timeout": fallback},
    )
    other_way = step(fallback.to(joined), at="p")
    finish = step(joined.to(done), at="p", undo=False)

    undo_left, undo_right = compensation(go_left), compensation(go_right)
    undo_merge, undo_other = compensation(merge), compensation(other_way)


@pytest.mark.parametrize(
    ("n", "faults", "ending", "calls"),
    [
        (1, {"finish": "error"}, "start finish", "go_left merge finish undo_merge undo_left"),
        (2, {"finish": "reject"}, "start finish", "go_right merge finish undo_merge undo_right"),
        (1, {"merge": Rejected("no_funds")}, "declined merge", "go_left merge undo_left"),
        (1, {"merge": "reject"}, "start merge", "go_left merge undo_left"),
        (1, {"merge": "timeout"}, "done", "go_left merge undo_merge other_way finish"),
        (
            2,
            {"merge": "timeout", "finish": "reject"},
            "start finish",
            "go_right merge undo_merge other_way finish undo_other undo_right",
        ),
    ],
)
def test_unwinding_follows_the_path_really_taken(n, faults, ending, calls):
    run = simulate(Branches, Data(n), faults)
    assert run.calls == calls.split()
    assert [run.state, *([run.cause.step] if run.cause else [])] == ending.split()


def test_the_chart_refuses_a_way_back_that_was_not_taken():
    chart = Branches.chart()
    for event in ("go_right", "merge", "undo_merge"):
        chart.send(event)
    assert [state.id for state in chart.configuration] == ["right"]
    for illegal in ("undo_left", "merge", "end"):
        with pytest.raises(TransitionNotAllowed):
            chart.send(illegal)


def test_names_that_python_statemachine_reserves_are_fair():
    class Awkward(Saga[Data]):
        states = State(initial=True)
        model, end, name = State(), State(), State()
        completed = State(final=True)
        prepare = step(states.to(model), at="p", undo=False)
        events = step(model.to(end), at="p", undo=False)
        error_x = step(end.to(name), at="p", undo=False)
        configuration = step(name.to(completed), at="p", undo=False)

    assert simulate(Awkward, Data()).status == "completed"
    assert simulate(Awkward, Data(), {"configuration": "reject"}).status == "compensated"


def test_a_failed_compensation_is_stuck_and_keeps_the_first_cause():
    run = simulate(abc(), Data(), {"c": "reject", "undo_b": "error"})
    assert (run.status, run.calls) == ("stuck", ["a", "b", "c", "undo_b"])
    assert (run.cause.step, run.instance.stuck.step) == ("c", "undo_b")


@pytest.mark.parametrize(
    ("options", "results", "reason"),
    [
        ({"when": lambda data: 1 / 0}, {}, "when_raised"),
        ({"when": lambda data: data.amount.is_zero}, {}, "when_raised"),
        ({"when": lambda data: (item > 0 for item in data.items)}, {}, "when_raised"),
        ({"send": lambda data: 1 / 0}, {}, "send_raised"),
        ({"each": lambda data: 1 / 0}, {}, "each_raised"),
        ({"each": lambda data: "text"}, {}, "each_raised"),
        ({"each": lambda data: range(10**12)}, {}, "too_many_items"),
        ({"send": lambda data: object()}, {}, "bad_payload"),
        ({"when": lambda data: False}, {}, "no_way_on"),
        ({}, {"b": 5}, "bad_result"),
        ({}, {"b": object()}, "bad_result"),
    ],
)
def test_a_definition_that_lets_an_instance_down_parks_it(options, results, reason):
    run = simulate(abc(**options), Data(), results=results)
    assert (run.status, run.cause.reason, run.calls) == ("stuck", reason, ["a", "b"])


def test_a_loop_that_never_ends_is_stuck_at_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "PATH_LENGTH", 50)
    run = simulate(Instalments, Data())
    assert (run.cause.reason, len(run.calls)) == ("path_too_long", 50)


def test_a_guard_cannot_change_the_data():
    @dataclass
    class Basket:
        items: list[int] = field(default_factory=list)

    class Meddling(Saga[Basket]):
        start, done = State(initial=True), State(final=True)
        sneak = move(start.to(done), when=lambda basket: basket.items.append(1))
        go = move(start.to(done))

    assert simulate(Meddling, Basket()).data == Basket()


def test_simulate_refuses_what_would_make_a_test_pass_for_nothing():
    with pytest.raises(SagaError, match="did you mean 'undo_b'"):
        simulate(abc(), Data(), {"undo_bb": "reject"})
    with pytest.raises(BadData, match="'rejcet'"):
        simulate(abc(), Data(), {"b": "rejcet"})
    with pytest.raises(SagaError, match="no handler for 'a'"):
        simulate(abc(), Data(), participants={"p": object()})
    with pytest.raises(BadData, match="field 'n'"):
        simulate(abc(), Data(n="1"))


async def test_simulate_runs_async_handlers_from_an_async_test():
    seen = Recorder()
    assert simulate(abc(), Data(), participants={"p": seen}).status == "completed"
    assert seen.names == ["a", "b", "c"]
