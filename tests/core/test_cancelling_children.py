"""A cancel reaches a child that is its parent's pivot, until the child's own pivot is under way."""

import asyncio
from collections import Counter
from datetime import timedelta

import pytest

from sagafsm import Refused, Runner, Saga, State, compensation, move, step, subsaga, wait
from sagafsm.core import actions
from sagafsm.core.events import Abandon, Cancel
from sagafsm.messages import Outcome
from sagafsm.testing import replay
from tests.support.sagas import Data, Recorder, simulate
from tests.support.stepping import Trial

DAY = timedelta(days=1)


def family(*, grace=30 * DAY, depth=1, undo=True):
    class Erasing(Saga[Data], name="erasing"):
        new, marked, due, erased = State(initial=True), State(), State(), State(final=True)
        mark = step(new.to(marked), at="p")
        expire = move(marked.to(due), after=grace)
        erase = step(due.to(erased), at="p", pivot=True, otherwise={"busy": marked})
        unmark = compensation(mark)

    child = Erasing
    for level in range(depth):

        class Closing(Saga[Data], name=f"closing{level}"):
            open, locked, closed = State(initial=True), State(), State(final=True)
            lock = step(open.to(locked), at="p")
            close = subsaga(locked.to(closed), child, pivot=True, undo=undo)
            unlock = compensation(lock)

        child = Closing
    return child


@pytest.mark.parametrize("depth", [1, 3])
def test_a_grace_period_can_be_cancelled(depth):
    run = simulate(family(depth=depth), Data(), cancel=29 * DAY)
    assert run.calls == ["lock"] * depth + ["mark", "unmark"] + ["unlock"] * depth
    assert {each.status for each in (run.instance, *run.children)} == {"compensated"}
    assert (run.refused, run.cause.reason) == ([], "cancelled")


@pytest.mark.parametrize("depth", [1, 3])
def test_it_is_refused_once_the_childs_pivot_is_under_way(depth):
    run = simulate(family(depth=depth), Data(), cancel="expire")
    [refused] = run.refused
    assert (refused.kind, refused.at, run.status) == ("cancel", 30 * DAY, "completed")
    assert refused.reason == "its pivot 'close' is under way"


def test_a_child_that_needs_no_undo_is_not_reached():
    assert simulate(family(undo=False), Data(), cancel=DAY).status == "completed"


def test_the_actions_offer_a_cancel_again_once_the_childs_pivot_has_failed():
    trial = Trial(family())

    def offers_a_cancel():
        return actions.cancel_action(trial.root.definition, trial.root.machine) is not None

    trial.reply("lock", Outcome.success())
    trial.reply("mark", Outcome.success())
    assert offers_a_cancel()
    trial.ring()
    assert not offers_a_cancel()
    trial.reply("erase", Outcome.failure("rejected", "busy"))
    assert offers_a_cancel()
    trial.ask(Cancel())
    assert trial.flight("unmark")


@pytest.mark.parametrize(("is_root", "status"), [(True, "completed"), (False, "compensated")])
def test_the_child_of_an_abandoned_parent_does_not_wait_for_ever(is_root, status):
    class Closing(Saga[Data], name="closing"):
        open, billed, closed = State(initial=True), State(), State(final=True)
        fee = step(open.to(billed), at="p", otherwise=billed)
        close = subsaga(billed.to(closed), family(depth=0), pivot=True)
        refund = compensation(fee)

    class Leaving(Saga[Data]):
        here, gone = State(initial=True), State(final=True)
        leave = subsaga(here.to(gone), Closing, pivot=True)

    trial, no = Trial(Closing if is_root else Leaving), Outcome.failure("rejected", "no")
    fee = trial.reply("fee", no)
    trial.reply("mark", Outcome.success())
    trial.answer(fee, Outcome.success())
    trial.reply("refund", no)
    trial.ask(Abandon("tired"))
    trial.ring()
    trial.reply("erase" if is_root else "unmark", Outcome.success())
    *ancestors, child = (each.machine.head.status for each in trial.members.values())
    assert ({*ancestors}, child) == ({"abandoned"}, status)


def test_a_wait_that_is_the_childs_pivot_keeps_its_payload():
    class Signing(Saga[Data]):
        sent, signed = State(initial=True), State(final=True)
        sign = wait(sent.to(signed), into="receipt", pivot=True)

    class Deal(Saga[Data]):
        open, done = State(initial=True), State(final=True)
        close = subsaga(open.to(done), Signing, pivot=True)

    run = simulate(Deal, Data(), signals=[(5, "sign", "ink"), (9, "sign", "again")])
    assert (run.status, run.children[0].data.receipt) == ("completed", "ink")
    assert [(each.kind, each.name) for each in run.refused] == [("signal", "sign")]
    replay(Signing.chart, [each for each in run.events if each.id != run.instance.id])


async def test_between_runners_an_accepted_cancel_always_wins(tmp_path):
    """Each cancel is sent about when its child comes to the pivot."""
    saga, store, marked = family(grace=0), tmp_path / "sagas.db", asyncio.Queue()

    async def mark(data, call):
        marked.put_nowait(call.saga_id.partition("#")[0])

    async def cancel(id, delay):
        await asyncio.sleep(delay)
        try:
            await other.cancel(id)
        except Refused:
            return id, "completed"
        return id, "compensated"

    seen = Recorder(mark=mark)
    async with (
        Runner([saga], {"p": seen}, store) as one,
        Runner([saga], {"p": seen}, store) as other,
    ):
        for number in range(40):
            await one.start(saga, Data(), id=str(number))
        cancels = [asyncio.create_task(cancel(await marked.get(), n / 400)) for n in range(40)]
        promised = dict(await asyncio.gather(*cancels))
        ended = {id: (await one.wait(id, timeout=30)).status for id in promised}
    assert ended == promised
    calls, endings = Counter(seen.names), Counter(ended.values())
    assert (calls["erase"], calls["unmark"]) == (endings["completed"], endings["compensated"])
