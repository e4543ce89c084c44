"""The driver of `explore`, which runs one scenario against the real handlers."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import attrs

from sagafsm import codec
from sagafsm.core.actions import cancel_action
from sagafsm.core.events import Cancel
from sagafsm.errors import BadData
from sagafsm.handlers import Handlers
from sagafsm.messages import Command, Outcome
from sagafsm.simulation import faults
from sagafsm.simulation.calling import Caller
from sagafsm.simulation.clock import SentAttempt
from sagafsm.simulation.driver import Driver
from sagafsm.simulation.engine import Engine, Member
from sagafsm.simulation.faults import Fault
from sagafsm.simulation.samples import stub_result
from sagafsm.testing.choices import Chooser
from sagafsm.testing.operating import Operator
from sagafsm.testing.story import Delivery, Story

MOST_TURNS = 4
"""How often the ways out of one waiting state are all tried."""

_TIME_PASSES = "(time)"
"""The option of leaving a waiting state by sending no signal."""


@attrs.frozen
class Setting:
    """What all the trials of one exploration share."""

    faults: Sequence[Fault]
    results: Mapping[str, object]
    """The payloads of signals, and the replies to PENDING, by name."""
    max_length: int
    """The most calls and waits in one trial."""


class _Wait(NamedTuple):
    member: Member
    name: str


class Trial(Driver):
    """One run. Wherever it could go more than one way, it asks the scenario's chooser."""

    def __init__(
        self,
        engine: Engine,
        handlers: Mapping[str, Handlers],
        caller: Caller,
        chooser: Chooser,
        setting: Setting,
    ) -> None:
        super().__init__(engine)
        self.story: Story = []
        self.operator = Operator(engine, self.story)
        self.bounds: set[str] = set()
        """What kept this run from offering every choice, in words for the report."""
        self._handlers, self._caller, self._chooser = handlers, caller, chooser
        self._setting = setting
        self._may_cancel = faults.CANCEL in setting.faults and not engine.is_choreographed
        self._late_copies: list[tuple[SentAttempt, Fault]] = []
        self._keys_in_outage: set[str] = set()
        self._pending_keys: set[str] = set()
        """The keys of the calls whose handlers have returned PENDING."""
        self._times_rested: Counter[str] = Counter()
        self._times_taken: Counter[tuple[str, str]] = Counter()
        """By waiting state and way out of it."""

    def is_too_long(self, turns: int) -> bool:
        # The turn after the last call or wait is the one that finds the run has ended.
        return turns > self._setting.max_length

    def before_turn(self) -> None:
        self._deliver_late_copy(only_compensated=True)

    def when_idle(self) -> bool:
        return (
            self._signal_or_wait()
            or self._deliver_late_copy(only_compensated=False)
            or self._call_the_operator()
        )

    # Attempts

    def next_attempt(self) -> SentAttempt:
        return self._one_of(self.engine.flights.values())

    def _one_of(self, attempts: Iterable[SentAttempt]) -> SentAttempt:
        oldest, *newer = attempts
        # Once a call is in an outage, nothing new can come of moving its attempts about.
        others = [each for each in newer if each.command.key not in self._keys_in_outage]
        if not others or oldest.command.key in self._keys_in_outage:
            return oldest
        named: dict[str, SentAttempt] = {}
        for each in others:
            # Children of one `each` send calls of the same name, which only their keys tell apart.
            name = self._name_of(each)
            named[f"{name}@{each.command.key}" if name in named else name] = each
        choice = self._chooser.choose(self._point("(next)"), list(named), "order")
        return named[choice] if choice else oldest

    def _point(self, name: str) -> str:
        """Name the place that this run has come to."""
        return self._chooser.point(name)

    def _name_of(self, attempt: SentAttempt) -> str:
        """A name such as `book_car(3)`. The step's number tells the items of an `each` apart."""
        step = self.engine.sender(attempt).machine.step_of(self.engine.call(attempt))
        return f"{attempt.command.declaration}({step.number})"

    def deliver(self, attempt: SentAttempt) -> None:
        command = attempt.command
        if command.key in self._keys_in_outage:
            self.story.append(Delivery(command, is_heard=False))
            self.engine.answer(attempt, faults.ERRORED)
            return
        point = self._point(command.declaration)
        self._maybe_cancel(point)
        if self._is_overtaken(attempt, point):
            self.story.append(Delivery(command, None, faults.OVERTAKEN, is_heard=False))
            self._late_copies.append((attempt, faults.OVERTAKEN))
        elif name := self._chooser.choose(point, self._possible_faults(attempt), "fault"):
            self._deliver_with_fault(attempt, faults.EXPLORED[name])
        else:
            outcome = self._run_handler(attempt)
            self.story.append(Delivery(command, outcome))
            self.engine.answer(attempt, outcome)

    def _is_overtaken(self, attempt: SentAttempt, point: str) -> bool:
        """A step that is interrupted races with its own compensation, so both orders are tried."""
        is_racing = self.engine.was_interrupted(attempt)
        return is_racing and bool(self._chooser.choose(point, [faults.OVERTAKEN.name], "free"))

    def _possible_faults(self, attempt: SentAttempt) -> list[str]:
        left_out = {faults.CANCEL}
        if self.engine.call(attempt).is_compensation:
            left_out |= {faults.LATE, faults.LATE_LOST, faults.REJECT_AFTER_EFFECT}
        elif self.engine.transition(attempt).atomic:
            left_out.add(faults.REJECT_AFTER_EFFECT)
        if attempt.command.key in self._pending_keys:
            # A rejection would say that the pending work was refused, and here it has succeeded.
            left_out.add(faults.REJECT)
        return [fault.name for fault in self._setting.faults if fault not in left_out]

    def _deliver_with_fault(self, attempt: SentAttempt, fault: Fault) -> None:
        command = attempt.command
        self.operator.has_new_trouble = True
        outcome = self._run_handler(attempt) if fault.runs_handler else None
        is_heard = not (fault.is_silent or fault is faults.CRASH)
        self.story.append(Delivery(command, outcome, fault, is_heard))
        if fault.begins_outage:
            self._keys_in_outage.add(command.key)
        if fault.is_delivered_later:
            self._late_copies.append((attempt, fault))
        # Both copies of a duplicate are handled before the runner hears of either.
        second_outcome = self._run_handler(attempt) if fault is faults.DUPLICATE else None
        self.settle(attempt, fault, outcome)
        if second_outcome:
            self.story.append(Delivery(command, second_outcome, arrival="arrives again"))
            self.engine.answer(attempt, second_outcome)

    def _deliver_late_copy(self, *, only_compensated: bool) -> bool:
        """Deliver the oldest copy that the network has kept. False if there is none."""
        for attempt, fault in self._late_copies:
            if only_compensated and not self._is_compensated(attempt):
                continue
            self._late_copies.remove((attempt, fault))
            outcome, is_heard = self._run_handler(attempt), fault is not faults.LATE_LOST
            arrival = "arrives again" if fault is faults.LATE_DUPLICATE else "arrives at last"
            if not is_heard:
                arrival += " (its reply will be lost)"
            self.story.append(
                Delivery(attempt.command, outcome, is_heard=is_heard, arrival=arrival)
            )
            self.operator.has_new_trouble = True
            if is_heard:
                self.engine.answer(attempt, outcome)
            return True
        return False

    def _is_compensated(self, attempt: SentAttempt) -> bool:
        call = self.engine.call(attempt)
        undo = self.engine.sender(attempt).machine.compensation_of(call) if call.is_step else None
        return undo is not None and undo.state == "done"

    def _run_handler(self, attempt: SentAttempt) -> Outcome:
        """The handler's outcome. Work that it leaves PENDING succeeds at once."""
        command = attempt.command
        outcome = self._call_handler(command)
        if outcome.kind != "pending":
            return outcome
        self._pending_keys.add(command.key)
        if outcome.reference and not self.engine.references.take(outcome.reference, command):
            return outcome  # Another call gets the webhook, so this one will be stuck.
        return Outcome.success(self._result(self.engine.sender(attempt), command.declaration))

    def _call_handler(self, command: Command) -> Outcome:
        return self._caller.call(self._handlers[command.participant], command)

    def _result(self, member: Member, name: str) -> object:
        """A signal's payload, or the reply to PENDING: the one that was given, or a stub's."""
        if name in self._setting.results:
            return self._setting.results[name]
        if transition := member.definition.named.get(name):
            return stub_result(member.definition, member.machine.data, transition)
        return None

    # Requests and time

    def _maybe_cancel(self, point: str) -> bool:
        """Cancel the saga, if the scenario says so at this point."""
        root = self.engine.root
        if not (self._may_cancel and _is_worth_cancelling(root)):
            return False
        if not self._chooser.choose(point, [faults.CANCEL.name], "fault"):
            return False
        refusal = self.engine.apply(root.machine.id, Cancel()).refusal
        self.story.append(f"a cancel is refused, as {refusal}" if refusal else faults.CANCEL.words)
        return True

    def _signal_or_wait(self) -> bool:
        """Send a signal that an instance waits for, or let time pass. False if neither can be."""
        engine, alarm = self.engine, self.engine.next_alarm()
        if alarm and alarm.due < engine.now:  # What is overdue comes before any signal sent now.
            return self._let_time_pass()
        resting = [member for member in engine.members.values() if member.is_at_rest]
        if not resting:
            return self._let_time_pass()
        waits = self._waits_of(resting)
        ways = list(waits)
        if engine.clock.next_due() is not None:
            ways.append(_TIME_PASSES)
        if not ways:
            return False

        state = resting[0].machine.head.state
        point = self._point(state)
        self._times_rested[state] += 1
        # Unless told otherwise, take the way that was taken least, so that a loop is left.
        way, *others = sorted(ways, key=lambda each: self._times_taken[state, each])
        if self._times_rested[state] <= MOST_TURNS:
            if self._maybe_cancel(point):
                return True
            way = self._chooser.choose(point, others, "free") or way
        elif others:
            self.bounds.add(f"loops through '{state}' were varied for {MOST_TURNS} turns")
        self._times_taken[state, way] += 1
        if way == _TIME_PASSES:
            return self._let_time_pass()
        self._signal(waits[way])
        return True

    def _waits_of(self, resting: list[Member]) -> dict[str, _Wait]:
        """The waits that these instances are at, by the names that a scenario has for them."""
        waits = {}
        for member in resting:
            suffix = "" if member is self.engine.root else f"({member.machine.uid})"
            for transition in member.definition.exits[member.machine.head.state]:
                if transition.kind == "wait":
                    waits[transition.name + suffix] = _Wait(member, transition.name)
        return waits

    def _signal(self, wait: _Wait) -> None:
        member, name = wait
        self.story.append(f"the signal {name} arrives")
        payload = codec.encode(self._result(member, name))
        if refusal := self.engine.signal(member, name, payload).refusal:
            raise BadData(f"The signal '{name}' is refused: {refusal}. Give it one in results=.")

    def _let_time_pass(self) -> bool:
        """Go to what falls due next, and note any timer or deadline. False if nothing does."""
        entries_before = len(self.engine.log)
        has_passed = self.engine.let_time_pass()
        for member, entry in self.engine.log[entries_before:]:
            if entry.kind == "deadline":
                self.story.append("the deadline passes")
            elif entry.kind == "moved" and member.definition.named[entry.name or ""].is_timer:
                self.story.append(f"the timer {entry.name} fires")
        return has_passed

    def _call_the_operator(self) -> bool:
        """End every outage, and let the operator free a blocked call. False if none can be."""
        for member in self.engine.members.values():
            if member.machine.blocked:
                self._keys_in_outage.clear()
                if self.operator.attend_to(member):
                    return True
        return False


def _is_worth_cancelling(root: Member) -> bool:
    """Whether a cancel would stop the instance, or would race with its pivot."""
    machine, head = root.machine, root.machine.head
    if action := cancel_action(root.definition, machine):
        return action.helps
    # The core refuses a cancel during the pivot. It is sent all the same, to test that refusal.
    if head.pivoted or not head.in_transition:
        return False
    return root.definition.named[machine.current_visit.transition].pivot
