"""`step(interruptible=True)`: a saga that is stopped does not wait for the step."""

import asyncio
from datetime import timedelta

import attrs
import pytest

from sagafsm import PENDING, Rejected, Runner, Saga, State, check, compensation, parallel, step
from sagafsm.core.events import Cancel
from sagafsm.messages import Outcome
from sagafsm.runtime import dispatcher
from sagafsm.testing import ScenarioFailed, explore, simulate
from tests.support.stepping import Trial

HOUR = timedelta(hours=1)


@attrs.frozen
class Film:
    title: str = "Up"


def encoding(*, interruptible=True, deadline=None):
    class Encoding(Saga[Film], deadline=deadline):
        new, done = State(initial=True), State(final=True)
        encode = step(new.to(done), at="farm", timeout=HOUR, interruptible=interruptible)
        license = step(new.to(done), at="farm")
        both = parallel(encode, license)
        discard = compensation(encode)
        revoke = compensation(license)

    return Encoding


@pytest.mark.parametrize("interruptible", [True, False])
@pytest.mark.parametrize("stop", ["cancel", "deadline", "sibling"])
@pytest.mark.parametrize(
    "hangs", [{"faults": {"encode": "timeout"}}, {"results": {"encode": PENDING}}]
)
def test_only_an_interruptible_step_is_compensated_at_once(stop, hangs, interruptible):
    saga = encoding(interruptible=interruptible, deadline=5 if stop == "deadline" else None)
    faults = hangs.get("faults", {}) | ({"license": "reject"} if stop == "sibling" else {})
    cancel = 5 if stop == "cancel" else None
    run = simulate(saga, Film(), faults, results=hangs.get("results"), cancel=cancel)
    [discard] = [each for each in run.commands if each.declaration == "discard"]
    assert (run.status, discard.step_outcome) == ("compensated", "unknown")
    assert run.elapsed == (timedelta(seconds=5 * (stop != "sibling")) if interruptible else HOUR)


def test_a_success_after_the_compensation_is_undone_again():
    trial = Trial(encoding())
    running = trial.flight("encode")
    trial.reply("license", Outcome.success())
    trial.ask(Cancel())
    trial.reply("discard", Outcome.success())
    trial.reply("revoke", Outcome.success())
    assert trial.head.status == "compensated"
    trial.answer(running, Outcome.success())
    assert trial.flight("discard").command.attempt == 2


def test_a_pivot_cannot_be_interruptible():
    class Shipping(Saga[Film]):
        a, z = State(initial=True), State(final=True)
        ship = step(a.to(z), at="p", pivot=True, interruptible=True)

    assert [each.code for each in check(Shipping)] == ["bad-pivot"]


class Farm:
    """Its `discard` runs once for each key, even if it found nothing the first time."""

    def __init__(self):
        self.files, self.discarded = set(), set()
        self.participants = {"farm": self}

    def encode(self, film):
        self.files.add("film")

    def discard(self, film, call):
        if call.key not in self.discarded:
            self.files.clear()
        self.discarded.add(call.key)

    def license(self, film): ...
    def revoke(self, film): ...

    def check(self, instance):
        assert bool(self.files) == (instance.status == "completed")


def test_explore_lets_the_compensation_overtake_the_step():
    late = ["late", "late_lost", "late_duplicate"]
    explore(encoding(interruptible=False), Film(), Farm, faults=1, without=late)
    with pytest.raises(ScenarioFailed, match="its compensation comes first") as failed:
        explore(encoding(), Film(), Farm, faults=1, without=late)
    assert failed.value.replay == "encode:cancel encode:overtaken"


@pytest.mark.parametrize("stop", ["cancel", "sibling"])
async def test_a_runner_compensates_while_the_handler_runs_and_again_when_it_ends(
    stop, monkeypatch
):
    monkeypatch.setattr(dispatcher, "GRACE_SECONDS", 0.0)  # The handler keeps its own timeout.
    began, may_end, discards = asyncio.Event(), asyncio.Event(), asyncio.Queue()

    async def encode(film):
        began.set()
        await may_end.wait()

    async def license(film):
        await began.wait()
        if stop == "sibling":
            raise Rejected("no")

    async def discard(film, call):
        discards.put_nowait(call.step_outcome)

    farm = {"encode": encode, "license": license, "discard": discard, "revoke": lambda film: None}
    saga = encoding()
    async with Runner([saga], {"farm": farm}, store=":memory:") as runner:
        await runner.start(saga, Film(), id="up")
        await began.wait()
        if stop == "cancel":
            await runner.cancel("up")
        assert (await runner.wait("up")).status == "compensated"
        assert await discards.get() == "unknown"
        may_end.set()
        assert await discards.get() == "succeeded"
