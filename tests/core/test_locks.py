"""When an instance with `lock=` waits, goes on and lets go. These tests need no store."""

import enum

import attrs
import pytest

from sagafsm import Saga, State, check, compensation, move, render, step, wait
from sagafsm.core import locks
from sagafsm.core.decision import LockChange
from sagafsm.core.events import Granted
from sagafsm.core.lock_queues import LockQueues
from sagafsm.definition.serialization import from_json, to_json
from sagafsm.messages import Outcome
from sagafsm.simulation.engine import Engine
from sagafsm.validation.changes import breaking_changes
from tests.support.sagas import Data, abc, simulate


class Offer(Saga[Data], name="offer", lock=lambda data: f"offer:{data.n}"):
    made, taken, paid = State(initial=True), State(), State()
    done = State(final=True)

    accept = wait(made.to(taken))
    expire = move(made.to(done), after=60)
    pay = step(taken.to(paid), at="p", checkpoint=True)
    ship = step(paid.to(done), at="p", pivot=True)
    refund = compensation(pay)


def asking(id, *keys, goes_first=False):
    return LockChange(id, keys, Granted(id, int(goes_first)), goes_first)


def behind_a_rival():
    engine = Engine(Offer.definition, "{}", "x")
    engine.locks.apply(asking("rival", "offer:0"))
    engine.start()
    return engine


def let_rival_go(engine):
    [turn] = engine.locks.apply(asking("rival"))
    engine.apply(turn.id, turn.grant)


def test_a_signal_is_held_until_its_turn_and_a_checkpoint_releases_nothing():
    engine = behind_a_rival()
    assert "held" in engine.signal(engine.root, "accept", "null").remark
    engine.apply("x", Granted("a purged instance with this id", 0))
    assert not engine.flights
    let_rival_go(engine)
    for name in ("pay", "ship"):
        [flight] = engine.flights.values()
        assert (flight.command.name, list(engine.locks.holding)) == (name, ["x"])
        engine.answer(flight, Outcome("succeeded"))
    assert (engine.root.machine.head.status, engine.locks.holding) == ("completed", {})


def test_a_timer_counts_from_the_start_but_does_not_fire_without_the_keys():
    engine = behind_a_rival()
    assert engine.next_alarm() is None
    engine.now += 100
    let_rival_go(engine)
    engine.ring()
    assert (engine.root.machine.head.status, engine.now) == ("completed", engine.started + 100)


def test_nobody_overtakes_but_the_undo_of_a_late_success():
    queues = LockQueues()

    def granted(change):
        return [each.id for each in queues.apply(change)]

    assert granted(asking("holder", "a")) == ["holder"]
    assert granted(asking("both", "a", "b")) == granted(asking("later", "b")) == []
    assert granted(asking("undo", "a", goes_first=True)) == granted(asking("both", "a", "b")) == []
    assert [queues.waiting_for(id) for id in ("holder", "both", "later")] == [
        None,
        "holder",
        "both",
    ]
    assert [granted(asking(id)) for id in ("holder", "undo", "both")] == [
        ["undo"],
        ["both"],
        ["later"],
    ]


class Shelf(enum.StrEnum):
    TOP = "top"


@pytest.mark.parametrize(
    ("given", "keys"),
    [(None, []), ((), []), ("ab", ["ab"]), (["b", "a", "b"], ["a", "b"]), ({Shelf.TOP}, ["top"])],
)
def test_keys_are_plain_strings_and_count_once(given, keys):
    lock = locks.for_start(attrs.evolve(Offer.definition, lock=lambda data: given), "{}")
    assert lock.keys == keys
    assert all(type(key) is str for key in lock.keys)


def test_a_simulation_takes_the_locks_and_the_chart_follows_it():
    kinds = [event.kind for event in simulate(Offer, Data()).history]
    assert kinds[:2] == ["started", "locked"]


def test_the_stored_definition_shows_the_lock_and_an_edit_must_keep_it():
    stored = from_json(to_json(Offer.definition))
    assert to_json(stored) == to_json(Offer.definition)
    assert '"lock"' not in to_json(abc().definition)
    for view in ("flow", "states", "sequence"):
        assert "one at a time" in render(stored, "mermaid", view=view)

    without = attrs.evolve(Offer.definition, lock=None)
    assert not list(breaking_changes(stored, attrs.evolve(Offer.definition, lock=str)))
    for old, new, told in ((stored, without, "removes lock="), (without, stored, "adds lock=")):
        [flaw] = breaking_changes(old, new)
        assert told in flaw.message


def test_check_refuses_a_lock_among_peers_and_one_that_is_no_function():
    [finding] = check(attrs.evolve(abc().definition, lock=str), choreography=True)
    assert (finding.code, "lock=" in finding.message) == ("needs-coordinator", True)

    class Constant(Saga[Data], lock="account"):
        new, done = State(initial=True), State(final=True)
        go = move(new.to(done))

    assert [each.code for each in check(Constant)] == ["bad-option"]
