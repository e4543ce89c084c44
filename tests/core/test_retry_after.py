"""A participant's `retry_after` puts the next attempt off, whatever happens meanwhile."""

from datetime import timedelta

from sagafsm import Retry, Unavailable
from sagafsm.messages import TIMED_OUT, Outcome
from tests.support.sagas import Data, abc, simulate
from tests.support.stepping import Trial

HOUR = timedelta(hours=1)


def test_simulate_waits_as_long_as_a_fault_asks():
    run = simulate(abc(), Data(), {"b": [Unavailable(retry_after=HOUR)]})
    assert (run.status, run.elapsed) == ("completed", HOUR)


def test_a_cancel_gives_up_the_step_but_a_compensation_keeps_waiting():
    faults = {"b": Unavailable(retry_after=HOUR), "undo_a": [Unavailable(retry_after=2 * HOUR)]}
    run = simulate(abc(), Data(), faults, cancel=60)
    assert (run.status, run.elapsed) == ("compensated", 2 * HOUR + timedelta(seconds=60))


def test_a_late_success_does_not_cut_a_compensations_pause_short():
    trial = Trial(abc(retry=Retry(2, delay=0)))
    trial.reply("a", TIMED_OUT)
    trial.ring()
    late = trial.reply("a", TIMED_OUT)
    trial.reply("undo_a", Outcome.unavailability(Unavailable(retry_after=HOUR)))
    trial.answer(late, Outcome.success())
    assert not trial.flights
    trial.ring()
    assert trial.now - trial.started == HOUR.total_seconds()
    assert trial.flight("undo_a").command.step_outcome == "succeeded"
