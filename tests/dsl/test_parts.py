"""`S.paid` and `S.charge` stand for their names, and `saga=S` types what is read."""

import copy
import json
import pickle
import subprocess
import sys

import attrs
import msgspec
import pytest

from sagafsm import (
    PENDING,
    Abort,
    AsyncClient,
    BadData,
    BlockingRunner,
    Client,
    Rejected,
    Retry,
    Saga,
    State,
    UnknownInstance,
    compensation,
    move,
    render,
    step,
    wait,
)
from sagafsm.cli.new import _files
from sagafsm.testing import explore, explore_together, simulate
from tests.support.helpers import ROOT, eventually


@attrs.frozen
class Order:
    receipt: str | None = None
    approver: str | None = None


class Buy(Saga[Order], name="buy"):
    new, paid = State(initial=True), State("Paid in full")
    z = State(final=True)

    charge = step(new.to(paid), at="pay", into="receipt")
    approve = wait(paid.to(z), into="approver")
    refund = compensation(charge, retry=Retry(attempts=2, delay=0))


class Other(Saga[Order], name="other"):
    paid, z = State(initial=True), State(final=True)
    approve = wait(paid.to(z))


class World:
    participants = {"pay": {"charge": lambda order: "r", "refund": lambda order: None}}

    def check(self, instances):
        for each in instances if isinstance(instances, list) else [instances]:
            assert each.status != "completed" or each.data.approver == "ann"


def test_an_instance_is_in_one_state_of_one_saga():
    for state, signals in (Buy.paid, []), (Buy.z, [(1, Buy.approve, "ann")]):
        run = simulate(Buy, Order(), signals=signals)
        states = [Buy.new, Buy.paid, Buy.z, Other.paid, Other.z]
        assert [each for each in states if run.instance.state == each] == [state]
        assert [each for each in states if each == run.history[-1].state] == [state]
        assert {Other.paid: 0, Other.z: 0, state: 1}[run.state] == 1
    assert Buy.paid == "paid" != Buy.new and Buy.paid != Other.paid and Buy.paid != "Paid in full"


def test_a_state_is_still_a_plain_string():
    instance = simulate(Buy, Order()).instance
    assert type(instance.state) is str and {"paid": 1}[instance.state] == 1
    assert json.dumps(instance.state) == msgspec.json.encode(instance.state).decode() == '"paid"'
    assert pickle.loads(pickle.dumps(instance)).state == Buy.paid
    assert copy.deepcopy(instance).state != Other.paid
    assert pickle.loads(pickle.dumps([Buy.paid, Buy.charge])) == [Buy.paid, Buy.charge]
    assert (f"{Buy.paid}", repr(Buy.charge)) == ("paid", "Buy.charge")


def test_two_sagas_may_share_a_state_object():
    gone = Abort()

    def saga(name):
        class Sharing(Saga[Order], name=name):
            start, end = State(initial=True), gone
            leave = move(start.to(end))

        return Sharing

    one, two = saga("one"), saga("two")
    run = simulate(two, Order())
    assert (run.status, run.state == two.end, run.state == one.end) == ("compensated", True, False)


def test_simulations_and_diagrams_take_declarations():
    run = simulate(
        Buy, Order(), {Buy.refund: ["error"]}, results={Buy.charge: "r-1"}, cancel=Buy.charge
    )
    assert (run.calls, run.data.receipt) == ([Buy.charge, Buy.refund], "r-1")
    assert len(run.commands) == 3
    assert simulate(Buy, Order(), signals=[(Buy.charge, Buy.approve, "bo")]).data.approver == "bo"
    assert explore(Buy, Order(), world=World, faults=0, results={Buy.approve: "ann"}).scenarios
    with pytest.raises(AssertionError, match=r"results=\{'approve': 'bo'\}"):
        explore_together([(Buy, Order())] * 2, world=World, results={Buy.approve: "bo"})
    for given in Buy.charge, [Buy.charge], {Buy.charge: "reject"}:
        assert render(Buy, fail=given) == render(Buy, fail="charge") != render(Buy)
    assert render(Buy, take=Buy.approve) == render(Buy, take="approve")


def test_a_part_of_another_saga_or_of_another_kind_is_refused(tmp_path):
    with Client(tmp_path / "s.db") as client:
        client.start(Buy, Order(), "a")
        for mistake in (
            lambda: client.signal("a", Other.approve),
            lambda: client.find(saga=Buy, state=Other.paid),
            lambda: simulate(Buy, Order(), signals=[(1, Other.approve)]),
            lambda: render(Buy, take=Other.approve),
        ):
            with pytest.raises(BadData, match="is of saga 'other', not of 'buy'"):
                mistake()
        with pytest.raises(BadData, match=r"Buy\.paid is a state"):
            client.signal("a", Buy.paid)
        with pytest.raises(BadData, match=r"Buy\.charge is a step"):
            client.find(state=Buy.charge)
        assert client.show("a").requests == []


def test_a_runner_takes_states_and_declarations(tmp_path):
    def refund(order):
        raise Rejected("too_late")

    handlers = {"pay": {"charge": lambda order: PENDING, "refund": refund}}
    with BlockingRunner([Buy, Other], handlers, tmp_path / "s.db") as runner:
        for id, saga in ("a", Buy), ("b", Buy), ("c", Other):
            runner.start(saga, Order(), id)
        eventually(lambda: all(runner.show(id).calls for id in "ab"))
        runner.reply("a", Buy.charge, result="r-1")
        runner.reply("b", Buy.charge, result="r-2")
        assert [each.id for each in runner.find(state=Buy.paid)] == ["b", "a"]
        assert [each.id for each in runner.find(state="paid")] == ["c", "b", "a"]
        runner.signal("a", Buy.approve, "ann")
        assert runner.wait("a", saga=Buy).data == Order("r-1", "ann")
        runner.cancel("b")
        assert runner.wait("b").stuck.step == Buy.refund
        runner.resolve("b", Buy.refund)
        assert runner.wait("b").status == "compensated"
        for read in runner.get, runner.wait:  # The instance would never end.
            with pytest.raises(UnknownInstance, match="is of saga 'other', not of 'buy'"):
                read("c", saga=Buy)


async def test_saga_gives_its_class_to_a_client_that_lacks_it(tmp_path):
    @attrs.frozen
    class Renamed:
        number: int

    class Second(Saga[Renamed], name="buy", version=2):
        z = State(initial=True, final=True)

    with Client(tmp_path / "s.db") as writer:
        writer.start(Buy, Order("r"), "a")
    async with AsyncClient(tmp_path / "s.db") as client:
        assert (await client.get("a", saga=Buy)).data == Order("r")
        assert (await client.get("a")).data["receipt"] == "r"
        with pytest.raises(UnknownInstance):
            await client.wait("a", saga=Other)
        with pytest.raises(BadData, match=r"\(version 1\) does not fit Renamed"):
            await client.get("a", saga=Second)


TYPED = """
from typing import Any, assert_type

from sagafsm import AsyncClient, BlockingRunner, Client, Instance, Runner, render
from sagafsm.testing import simulate

from pay import PaySaga, Transfer, sample


def blocking(client: Client, runner: BlockingRunner) -> None:
    assert_type(client.get("a", saga=PaySaga), Instance[Transfer])
    assert_type(client.wait("a", 5, saga=PaySaga).data, Transfer)
    assert_type(runner.get("a", saga=PaySaga), Instance[Transfer])
    assert_type(runner.wait("a", saga=PaySaga), Instance[Transfer])
    assert_type(client.get("a"), Instance[Any])
    assert_type(client.wait("a"), Instance[Any])
    assert_type(runner.get("a"), Instance[Any])
    client.get("a", saga=PaySaga).data.colour  # type: ignore[attr-defined]
    if client.get("a").state == PaySaga.done:
        client.reply("a", PaySaga.debit)
        client.find(state=PaySaga.done, where={"source": "x"})
        client.signal("a", PaySaga.done)  # type: ignore[arg-type]


async def awaited(client: AsyncClient, runner: Runner) -> None:
    assert_type(await client.get("a", saga=PaySaga), Instance[Transfer])
    assert_type(await client.wait("a", saga=PaySaga), Instance[Transfer])
    assert_type(await runner.get("a", saga=PaySaga), Instance[Transfer])
    assert_type(await runner.wait("a", saga=PaySaga), Instance[Transfer])
    assert_type(await client.get("a"), Instance[Any])
    assert_type(await runner.wait("a"), Instance[Any])


run = simulate(PaySaga, sample, results={PaySaga.debit: 1, "credit": 2}, cancel=PaySaga.debit)
assert run.calls[0] == PaySaga.debit
render(PaySaga, fail=PaySaga.credit, take=[PaySaga.debit])
"""


def test_mypy_knows_these_types_and_passes_what_new_writes(tmp_path):
    """One run serves both, because mypy takes seconds to read the library."""
    pytest.importorskip("mypy", reason="pip install mypy")
    for path, text in (_files("pay") | {"typed.py": TYPED}).items():
        (tmp_path / path).write_text(text)
    # In the project's folder, mypy has the cache that the lint has left.
    command = [sys.executable, "-m", "mypy", "--strict", *tmp_path.glob("*.py")]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.startswith("Success: no issues found in 3 source files"), done.stdout
