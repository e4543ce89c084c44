"""The driver of `explore_together`, which lets several instances take turns at one world.

Each instance has its own engine and its own clock, since it may start at any time and be held up
for any time. So its timers, retries and signals fall anywhere among the others' calls. Only a
handler can see or change the world, so the order in which handlers run is all there is to choose.
"""

from collections.abc import Mapping, Sequence

from sagafsm.codec import sensitive
from sagafsm.handlers import Handlers
from sagafsm.messages import Outcome
from sagafsm.simulation.calling import Caller
from sagafsm.simulation.clock import SentAttempt
from sagafsm.simulation.engine import Engine
from sagafsm.testing.choices import Chooser
from sagafsm.testing.story import Delivery, Story, Turn
from sagafsm.testing.trial import Setting, Trial

_LONGEST_VALUE = 100
"""In characters. A longer input or result is cut short in a story."""


class Racer(Trial):
    """One instance with its children. It runs a turn at a time, when it is told to."""

    def __init__(
        self,
        engine: Engine,
        handlers: Mapping[str, Handlers],
        caller: Caller,
        chooser: Chooser,
        setting: Setting,
    ) -> None:
        super().__init__(engine, handlers, caller, chooser, setting)
        self.letter = engine.root.machine.id
        self._has_started = self._has_run_a_handler = False
        self._calls_and_waits = 0
        self.entries_told = 0
        """How much of its own story is in the story of all the instances."""

    @property
    def is_endless(self) -> bool:
        return self.is_too_long(self._calls_and_waits)

    @property
    def is_ready(self) -> bool:
        """Whether it can take a turn."""
        return not self._has_started or bool(self.engine.flights or self._late_copies)

    def take_turn(self) -> None:
        """Go on until one handler has run, or until none can."""
        self._has_run_a_handler = False
        if not self._has_started:
            self._has_started = True
            self.engine.start()
            self.go_to_next_call()
        while self.is_ready and not (self._has_run_a_handler or self.is_endless):
            if not self._deliver_late_copy(only_compensated=bool(self.engine.flights)):
                self._calls_and_waits += 1
                attempt = self.next_attempt()
                self.engine.take(attempt)
                self.deliver(attempt)
            self.go_to_next_call()

    def go_to_next_call(self) -> None:
        """Let signals, time and the operator act, until a call is on its way or none will be."""
        while self._has_started and not (self.engine.flights or self.is_endless):
            if any(self._is_compensated(attempt) for attempt, _ in self._late_copies):
                return
            if not (
                self._signal_or_wait() or (not self._late_copies and self._call_the_operator())
            ):
                return
            self._calls_and_waits += 1

    def _point(self, name: str) -> str:
        return super()._point(f"{self.letter}.{name}")

    def _run_handler(self, attempt: SentAttempt) -> Outcome:
        self._has_run_a_handler = True
        return super()._run_handler(attempt)

    def result_of(self, delivery: Delivery) -> str:
        """What a step put into the saga's data, as it is told. That is often what it has read."""
        outcome, command = delivery.outcome, delivery.command
        definition = self.engine.members[command.saga_id].definition
        step = definition.named.get(command.declaration)
        is_taken = delivery.fault is None and delivery.is_heard
        if not (step and step.into and is_taken and outcome and outcome.result):
            return ""
        field = (step.into, sensitive.EVERY) if step.each else (step.into,)
        paths = sensitive.paths_of(definition.data_type)
        inside = [path[len(field) :] for path in paths if path[:1] in ((), field[:1])]
        return shortened(sensitive.masked(outcome.result, inside))


class Interleaving:
    """One run of all the instances. The scenario's chooser says whose turn is next."""

    def __init__(self, racers: Sequence[Racer], chooser: Chooser) -> None:
        self._racers, self._chooser = racers, chooser
        self.story: Story = []

    def run(self) -> Racer | None:
        """Play until no instance can go on. Returns the one that was cut short, if any."""
        last = None
        while ready := [each for each in self._racers if each.is_ready]:
            last = self._next_of(ready, last)
            last.take_turn()
            self._note_the_news(last)
            if last.is_endless:
                return last
        return None

    def _next_of(self, ready: list[Racer], last: Racer | None) -> Racer:
        """Unless the scenario says otherwise, an instance goes on for as long as it can."""
        usual = last if last in ready else ready[0]
        others = {each.letter: each for each in ready if each is not usual}
        point = self._chooser.point("(turn)")
        choice = self._chooser.choose(point, list(others), "order" if usual is last else "free")
        return others[choice] if choice else usual

    def _note_the_news(self, racer: Racer) -> None:
        """Add what an instance has done since it was last asked to the story of them all."""
        for entry in racer.story[racer.entries_told :]:
            assert not isinstance(entry, Turn)
            self.story.append(Turn(racer.letter, entry))
        racer.entries_told = len(racer.story)


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
