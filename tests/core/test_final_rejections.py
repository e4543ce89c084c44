"""A final rejection clears doubt, and an operator can say what became of a step in doubt."""

import dataclasses

import pytest

from sagafsm import PENDING, Rejected, Retry, Runner, Saga, State, compensation, render, step
from sagafsm.messages import TIMED_OUT, Outcome
from tests.support.helpers import Events
from tests.support.sagas import Data, Recorder, abc, raising, simulate
from tests.support.stepping import Trial

FINAL = Rejected("no", final=True)


@pytest.mark.parametrize(("rejection", "status"), [(FINAL, "compensated"), (Rejected(), "stuck")])
def test_only_a_final_rejection_frees_a_pivot_in_doubt(rejection, status):
    assert simulate(abc(pivot=True), Data(), {"c": ["timeout", rejection]}).status == status


@pytest.mark.parametrize("atomic", [True, False])
def test_a_final_rejection_spares_the_compensation_of_an_atomic_step(atomic):
    run = simulate(abc(atomic=atomic), Data(), {"c": ["error", FINAL]})
    assert ("undo_c" in run.calls) == (not atomic)


def at_the_pivot(attempts):
    trial = Trial(abc(pivot=True, retry=Retry(attempts, delay=1)))
    trial.reply("a", Outcome.success())
    trial.reply("b", Outcome.success("receipt"))
    return trial


def test_a_final_rejection_of_an_earlier_attempt_clears_nothing():
    trial = at_the_pivot(attempts=2)
    first = trial.reply("c", TIMED_OUT)
    trial.ring()
    trial.answer(first, Outcome.rejection(FINAL))
    trial.reply("c", TIMED_OUT)

    assert trial.head.status == "stuck"


@pytest.mark.parametrize("attempts", [1, 2])
def test_a_final_rejection_of_the_latest_attempt_counts_after_its_timeout(attempts):
    trial = at_the_pivot(attempts)
    trial.answer(trial.reply("c", TIMED_OUT), Outcome.rejection(FINAL))

    assert trial.head.status == "compensating"


def test_a_redelivery_that_ends_in_doubt_does_not_undo_a_final_rejection():
    trial = at_the_pivot(attempts=1)
    flight = trial.reply("c", Outcome.failure("rejected", "no", uncertain=True, final=True))
    trial.answer(flight, Outcome.failure("doubt", "error", uncertain=True))

    assert trial.head.status == "compensating"


@pytest.mark.parametrize(("attempt", "status"), [(1, "compensated"), (2, "stuck")])
async def test_a_reply_is_final_only_if_one_attempt_was_sent(attempt, status):
    async def ship(payload, call):
        if call.attempt == 1:
            raise OSError
        return PENDING

    saga, events = abc(pivot=True, retry=Retry(attempt, delay=0)), Events()
    async with Runner([saga], {"p": Recorder(c=ship)}, ":memory:", events) as runner:
        await runner.start(saga, Data(), "x")
        await events.until("stuck" if attempt == 1 else "pending")
        await runner.reply("x", "c", rejected=FINAL)
        assert (await runner.wait("x", 60)).status == status


class Checkout(Saga[Data]):
    new, done = State(initial=True), State(final=True)

    charge = step(new.to(done), at="p", retry=Retry(1), into="n")
    refund = compensation(charge)


@pytest.mark.parametrize(("succeeded", "outcomes"), [(True, ["succeeded"]), (False, [])])
async def test_resolving_a_step_in_doubt_runs_or_skips_its_blocked_undo(succeeded, outcomes):
    async def refund(payload, call):
        if call.step_outcome == "unknown":
            raise Rejected("cannot_tell")

    participant = Recorder(charge=raising(OSError()), refund=refund)
    async with Runner([Checkout], {"p": participant}, ":memory:") as runner:
        assert (await runner.run(Checkout, Data(), "x")).status == "stuck"
        advice = [command for command, _ in (await runner.show("x")).advice]
        assert f"sagafsm resolve x charge --{'succeeded' if succeeded else 'no-effect'}" in advice

        await runner.resolve("x", "charge", succeeded)
        assert (await runner.wait("x", 60)).status == "compensated"

    assert [call.step_outcome for call in participant.calls["refund"]] == ["unknown", *outcomes]


async def test_a_retry_tells_the_handler_which_attempt_was_refused():
    async def undo(payload, call):
        return None if call.last_rejected else PENDING

    saga, events = abc(), Events()
    participant = Recorder(c=raising(Rejected()), undo_b=undo)
    async with Runner([saga], {"p": participant}, ":memory:", events) as runner:
        await runner.start(saga, Data(), "x")
        await events.until("pending")
        await runner.reply("x", "undo_b", rejected="card_closed")
        await runner.retry("x")
        assert (await runner.wait("x", 60)).status == "compensated"

    assert [call.last_rejected for call in participant.calls["undo_b"]] == [0, 1]
    sent = {call.first_sent for call in [*participant.calls["b"], *participant.calls["undo_b"]]}
    assert len(sent) == 1
    assert None not in sent


@pytest.mark.parametrize(("rejection", "mark"), [(FINAL, "✗ failed"), (Rejected(), "? in doubt")])
def test_a_picture_shows_whether_a_rejection_left_doubt(rejection, mark):
    run = simulate(saga := abc(), Data(), {"c": ["timeout", rejection]})
    assert mark in render(saga, "dot", "flow", history=run.history)


async def test_a_result_that_an_operator_gives_reaches_the_compensations_payload():
    payloads = []

    async def refund(payload, call):
        payloads.append(payload["n"])
        if call.step_outcome == "unknown":
            raise Rejected("cannot_tell")

    participant = Recorder(charge=raising(OSError()), refund=refund)
    async with Runner([Checkout], {"p": participant}, ":memory:") as runner:
        await runner.run(Checkout, Data(), "x")
        await runner.resolve("x", "charge", result=7)
        await runner.wait("x", 60)

    assert payloads == [0, 7]


def test_a_subclass_of_rejected_may_have_its_own_init():
    @dataclasses.dataclass
    class Declined(Rejected):
        reason: str = "declined"
        details: object = None

    assert simulate(Checkout, Data(), {"charge": Declined()}).cause.reason == "declined"
