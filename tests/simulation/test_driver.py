"""The loop and the clock that `simulate`, `explore` and the diagrams share."""

import pytest

from sagafsm import Retry, Saga, State, step
from sagafsm.messages import Outcome
from sagafsm.simulation import faults
from sagafsm.simulation.clock import Alarm, Clock
from sagafsm.simulation.driver import Driver
from sagafsm.simulation.engine import Engine
from tests.support.sagas import Data


class Ping(Saga[Data]):
    new, done = State(initial=True), State(final=True)
    ping = step(new.to(done), at="p", undo=False, timeout=7, retry=Retry(attempts=1))


class OneFault(Driver):
    def __init__(self, fault):
        super().__init__(Engine(Ping.definition, "{}", "x"))
        self.fault = fault

    def before_turn(self): ...

    def deliver(self, attempt):
        self.settle(attempt, self.fault, Outcome.success())

    def when_idle(self):
        return self.engine.let_time_pass()


@pytest.mark.parametrize(
    ("fault", "heard", "seconds"),
    [
        (None, "succeeded", 0),
        (faults.REJECT_AFTER_EFFECT, "rejected", 0),
        (faults.UNAVAILABLE, "unavailable", 0),
        (faults.ERROR, "doubt", 0),
        (faults.TIMEOUT, "doubt", 7),
        (faults.LOST, "doubt", 7),
    ],
)
def test_a_fault_decides_what_the_runner_hears_and_when(fault, heard, seconds):
    driver = OneFault(fault)
    assert driver.run()
    engine = driver.engine
    assert [event.kind for event in engine.events()][:3] == ["started", "sent", heard]
    assert engine.now - engine.started == seconds


def test_only_the_latest_alarm_of_an_instance_counts():
    clock = Clock(0)
    clock.set_alarm("a", 1)
    clock.set_alarm("b", 2)
    clock.set_alarm("a", 3)
    assert clock.next_alarm() == Alarm(2, "b")
    clock.set_alarm("b", None)
    assert clock.next_due() == 3
    clock.set_alarm("a", None)
    assert clock.next_due() is None


def test_time_never_goes_back():
    clock = Clock(5)
    clock.advance_to(4)
    assert clock.now == 5
