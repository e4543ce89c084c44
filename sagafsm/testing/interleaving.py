"""The driver of `explore_together`, which lets several instances take turns at one world.

Each instance has its own engine and its own clock, since it may start at any time and be held up
for any time. So its timers, retries and signals fall anywhere among the others' calls. Only a
handler can see or change the world, so the order in which handlers run is all there is to choose.
Once in a scenario, an instance may take its turn while another's handler sleeps.
"""

import functools
from collections.abc import Callable, Mapping, Sequence

from sagafsm.codec import sensitive
from sagafsm.handlers import Handlers
from sagafsm.messages import Command, Outcome
from sagafsm.simulation.calling import Caller
from sagafsm.simulation.clock import SentAttempt
from sagafsm.simulation.engine import Engine
from sagafsm.simulation.overlap import Interlude
from sagafsm.testing.choices import Chooser, Cost
from sagafsm.testing.story import Delivery, Story, Turn
from sagafsm.testing.trial import MOST_TURNS, Setting, Trial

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
        self.is_in_a_queue = False
        """Its story says that it waits for a lock, and not yet that the wait is over."""
        self._calls_and_waits = 0
        self.entries_told = 0
        """How much of its own story is in the story of all the instances."""
        self.when_asleep: Callable[[Command], Interlude | None] = lambda command: None
        """Says what the others do while one of its handlers sleeps."""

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
                if attempts := self._calls_that_overtake() or list(self.engine.flights.values()):
                    attempt = self._one_of(attempts)
                    self.engine.take(attempt)
                    self.deliver(attempt)
            self.go_to_next_call()

    def _calls_that_overtake(self) -> list[SentAttempt]:
        """The calls that a signal or a short pause leads to while others are still on their way.

        There are none unless the scenario says so.
        """
        earlier = set(self.engine.flights)
        for _ in range(MOST_TURNS):
            resting = [member for member in self.engine.members.values() if member.is_at_rest]
            if not (self._waits_of(resting) or self._can_time_pass()):
                break
            if not self._chooser.choose(self._point("(meanwhile)"), ["go_on"], "order"):
                break
            self._signal_or_wait()
            if new := [each for key, each in self.engine.flights.items() if key not in earlier]:
                return new
        return []

    def _can_time_pass(self) -> bool:
        """Whether something falls due before a call on its way would time out, or the deadline."""
        due = self.engine.clock.next_due()
        if due is None:
            return False
        limits = [attempt.times_out for attempt in self.engine.flights.values()]
        deadlines = (member.machine.head.deadline for member in self.engine.members.values())
        return all(due < limit for limit in (*limits, *deadlines) if limit is not None)

    def _let_time_pass(self) -> bool:
        return (not self.engine.flights or self._can_time_pass()) and super()._let_time_pass()

    def go_to_next_call(self) -> None:
        """Let signals, time and the operator act, until a call is on its way or none will be."""
        while self._has_started and not (self.engine.flights or self.is_endless):
            has_a_copy_due = any(self._is_compensated(each) for each, _ in self._late_copies)
            # How long it waits for a lock depends on the others, so its own time stands still.
            if has_a_copy_due or self._waits_for_locks:
                return
            # As in `explore`, the copies that the network has kept come before the operator.
            if not self._signal_or_wait() and (self._late_copies or not self._call_the_operator()):
                return
            self._calls_and_waits += 1

    @property
    def _waits_for_locks(self) -> bool:
        return self.engine.root.machine.head.waits_for_locks

    def join_the_queue(self, cost_of_the_deadline: Cost) -> None:
        """If it has just begun to wait for a lock, tell that, and let the scenario end the wait."""
        if self.is_in_a_queue or not self._waits_for_locks:
            return
        self.is_in_a_queue = True
        ahead = self.engine.locks.waiting_for(self.letter)
        self.story.append(f"the saga waits for the lock, behind {ahead}")
        point = self._point("(lock)")
        if self._maybe_cancel(point) or not self.engine.next_alarm():
            return
        if self._chooser.choose(point, ["deadline"], cost_of_the_deadline):
            self.wait_in_vain()

    def wait_in_vain(self) -> bool:
        """Let its deadline pass while it waits for a lock. False if it has none."""
        if not (self._waits_for_locks and self.engine.next_alarm()):
            return False
        self._calls_and_waits += 1
        return self._let_time_pass()

    def leave_the_queue(self) -> bool:
        """Go on, if its wait for a lock is over. False if there is no such news."""
        if not self.is_in_a_queue or self._waits_for_locks:
            return False
        self.is_in_a_queue = False
        if self.engine.flights or self.letter in self.engine.locks.holding:
            self.story.append("the saga gets the lock")
        self.go_to_next_call()
        return True

    def _point(self, name: str) -> str:
        return super()._point(f"{self.letter}.{name}")

    def _call_handler(self, command: Command) -> Outcome:
        self._has_run_a_handler = True
        handlers = self._handlers[command.participant]
        return self._caller.call(handlers, command, lambda: self.when_asleep(command))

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

    def __init__(self, racers: Sequence[Racer], chooser: Chooser, some_can_rest: bool) -> None:
        self._racers, self._chooser = racers, chooser
        # Only behind a timer or a signal can a wait for a lock last long when nothing is wrong.
        self._cost_of_a_long_wait: Cost = "free" if some_can_rest else "fault"
        self.story: Story = []
        self._have_calls_overlapped = False
        for each in racers:
            each.when_asleep = functools.partial(self._choose_an_interlude, each)

    def run(self) -> Racer | None:
        """Play until no instance can go on. Returns the one that was cut short, if any."""
        last = None
        while not (endless := next((each for each in self._racers if each.is_endless), None)):
            if ready := [each for each in self._racers if each.is_ready]:
                last = self._next_of(ready, last)
                last.take_turn()
                last.join_the_queue(self._cost_of_a_long_wait)
            elif not (last := next((each for each in self._racers if each.wait_in_vain()), None)):
                break
            self._note_the_news(last)
            while moved := next((each for each in self._racers if each.leave_the_queue()), None):
                self._note_the_news(moved)
        return endless

    def _next_of(self, ready: list[Racer], last: Racer | None) -> Racer:
        """Unless the scenario says otherwise, an instance goes on for as long as it can."""
        usual = last if last in ready else ready[0]
        others = {each.letter: each for each in ready if each is not usual}
        point = self._chooser.point("(turn)")
        choice = self._chooser.choose(point, list(others), "order" if usual is last else "free")
        return others[choice] if choice else usual

    def _choose_an_interlude(self, sleeper: Racer, command: Command) -> Interlude | None:
        """Another instance's turn, if the scenario puts one inside this call."""
        others = {each.letter: each for each in self._racers if each.is_ready}
        others.pop(sleeper.letter, None)
        if self._have_calls_overlapped or not others:
            return None
        choice = self._chooser.choose(self._chooser.point("(await)"), list(others), "order")
        if choice is None:
            return None
        self._have_calls_overlapped, other = True, others[choice]

        def interlude() -> None:
            sleeper.story.append(f"{command.declaration} begins, and is held up at an await")
            self._note_the_news(sleeper)
            other.take_turn()
            other.join_the_queue(self._cost_of_a_long_wait)
            self._note_the_news(other)

        return interlude

    def _note_the_news(self, racer: Racer) -> None:
        """Add what an instance has done since it was last asked to the story of them all."""
        for entry in racer.story[racer.entries_told :]:
            assert not isinstance(entry, Turn)
            self.story.append(Turn(racer.letter, entry))
        racer.entries_told = len(racer.story)


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
