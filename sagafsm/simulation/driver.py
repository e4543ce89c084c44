"""The loop that runs an engine until nothing more can happen."""

import abc

from sagafsm.messages import Outcome
from sagafsm.simulation.clock import SentAttempt
from sagafsm.simulation.engine import Engine
from sagafsm.simulation.faults import CRASH, Fault


class Driver(abc.ABC):
    """Plays everything outside the core: the network, the participants, and people.

    Each turn deals with one attempt that is on its way or, if there is none, lets the outside world
    act. So time passes only when no attempt is left. A subclass makes the choices.
    """

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def run(self) -> bool:
        """Start the saga and play it. True if it came to an end, and False if it was cut short."""
        self.engine.start()
        turns = 0
        while not self.is_too_long(turns):
            turns += 1
            self.before_turn()
            if self.engine.flights:
                attempt = self.next_attempt()
                self.engine.take(attempt)
                self.deliver(attempt)
            elif not self.when_idle():
                return True
        return False

    def is_too_long(self, turns: int) -> bool:
        """Whether to cut the run short after so many turns, because it may never end."""
        return False

    @abc.abstractmethod
    def before_turn(self) -> None:
        """Do whatever must not wait for the attempts that are on their way."""

    def next_attempt(self) -> SentAttempt:
        """The attempt to deliver next. By default that is the oldest."""
        return next(iter(self.engine.flights.values()))

    @abc.abstractmethod
    def deliver(self, attempt: SentAttempt) -> None:
        """Decide what becomes of an attempt, and tell the engine."""

    @abc.abstractmethod
    def when_idle(self) -> bool:
        """Send a request, or let time pass. False if there is nothing left to do."""

    def settle(self, attempt: SentAttempt, fault: Fault | None, outcome: Outcome | None) -> None:
        """Let the runner hear what the fault leaves of `outcome`, which is the handler's own."""
        if fault is CRASH:
            self.engine.crash()
        elif fault and fault.is_silent:
            if not self.engine.was_interrupted(attempt):
                self.engine.clock.unanswered.append(attempt)
        elif fault and fault.outcome:
            self.engine.answer(attempt, fault.outcome)
        else:
            assert outcome is not None
            self.engine.answer(attempt, outcome)
