"""A new child stays at its parent's runner if that has room, and is in the store either way."""

import asyncio

import pytest

from sagafsm import Client, Runner, Saga, State, compensation, step, subsaga, wait
from sagafsm.core.events import Answer, Cancel
from sagafsm.messages import Outcome
from sagafsm.runtime.intake import Intake
from sagafsm.stores.sql.store import SqlStore
from tests.support.helpers import Events
from tests.support.sagas import Data, Recorder


class Child(Saga[Data], name="child"):
    new, done = State(initial=True), State(final=True)

    work = step(new.to(done), at="p")
    undo_work = compensation(work)


class Approved(Saga[Data], name="approved"):
    new, done = State(initial=True), State(final=True)

    approve = wait(new.to(done))


def parent_of(child, count=1):
    class Parent(Saga[Data], name="parent"):
        new, done = State(initial=True), State(final=True)

        all = subsaga(new.to(done), child, each=lambda data: [data] * count, limit=count)

    return Parent


@pytest.fixture
def claimed(monkeypatch):
    """The name of the saga of each instance that a poll claims."""
    names, claim = [], SqlStore.claim

    def noting(store, runner, rooms):
        claims, requests = claim(store, runner, rooms)
        names.extend(each.saga for each in claims)
        return claims, requests

    monkeypatch.setattr(SqlStore, "claim", noting)
    return names


async def test_a_child_begins_without_being_claimed(any_store, claimed):
    saga, handlers = parent_of(Child, 3), Recorder()
    async with Runner([saga], {"p": handlers}, any_store) as runner:
        assert (await runner.run(saga, Data())).status == "completed"
    assert handlers.names == ["work"] * 3
    assert set(claimed) == {"parent"}


async def test_the_children_that_do_not_fit_are_left_for_any_runner(any_store, claimed):
    saga, handlers = parent_of(Child, 10), Recorder()
    async with Runner([saga], {"p": handlers}, any_store, concurrency=4) as runner:
        assert (await runner.run(saga, Data())).status == "completed"
    assert len({call.key for call in handlers.calls["work"]}) == len(handlers.names) == 10
    assert claimed.count("child") >= 6


async def test_a_child_finds_a_signal_that_was_sent_ahead_of_it(any_store):
    saga, events = parent_of(Approved), Events()
    async with Runner([saga], {}, ":memory:", events) as runner:
        await runner.start(saga, Data(), "x")
        child_id = (await events.until("started", count=2)).id
    with Client(any_store) as client:
        client.signal(child_id, "approve")
    async with Runner([saga], {}, any_store) as runner, asyncio.timeout(30):
        assert (await runner.run(saga, Data(), "x")).status == "completed"


async def test_a_child_that_was_stored_as_claimed_and_never_began_is_taken_up(
    any_store, monkeypatch
):
    saga, handlers = parent_of(Child), Recorder()
    with monkeypatch.context() as patch:
        patch.setattr(Intake, "take_up_new", lambda intake, rows: None)
        async with Runner([saga], {"p": handlers}, any_store) as runner:
            await runner.start(saga, Data(), "x")
    async with Runner([saga], {"p": handlers}, any_store) as runner:
        assert (await runner.wait("x", 30)).status == "completed"
    assert handlers.names == ["work"]


async def test_a_child_that_is_recalled_in_the_commit_that_stores_it_makes_no_call(any_store):
    class Both(Saga[Data], name="both"):
        new, asked, done = State(initial=True), State(), State(final=True)

        ask = step(new.to(asked), at="p", undo=False)
        child = subsaga(asked.to(done), Child)

    async def answer_and_cancel(payload, call):
        """Both events reach the instance in one turn of the event loop, and so share a commit."""
        active = runner.store_loop.active
        [instance] = active.by_uid.values()
        active.apply(instance, Answer(call.key, 1, Outcome.success()))
        active.apply(instance, Cancel())

    handlers = Recorder(ask=answer_and_cancel)
    async with Runner([Both], {"p": handlers}, any_store) as runner:
        assert (await runner.run(Both, Data())).status == "compensated"
        assert len(await runner.find(saga="child")) == 1
    assert handlers.names == ["ask"]
