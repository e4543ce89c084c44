"""One scenario of `explore`: real handlers, the real core, and a network that misbehaves."""

from collections import Counter
from collections.abc import Mapping, Sequence

import attrs

from sagafsm import codec
from sagafsm.core.events import Cancel, Resolve, Signal, TryAgain
from sagafsm.core.keys import call_key
from sagafsm.core.operators import unknown_steps
from sagafsm.core.records import CallRecord
from sagafsm.definition import Transition
from sagafsm.errors import BadData
from sagafsm.handlers import Handlers
from sagafsm.messages import TIMED_OUT, Outcome
from sagafsm.simulation.calling import Caller
from sagafsm.simulation.engine import Engine, Flight, Member
from sagafsm.simulation.samples import stub_result
from sagafsm.testing.choices import FAULTS, Chooser
from sagafsm.testing.simulation import FAILURES, SIGNAL_TTL
from sagafsm.testing.story import Beat

MOST_TURNS = 4
"""How often the ways out of one waiting state are all tried."""

_OUTAGES = ("outage", "outage_after_effect", "late", "late_lost")
_WITHOUT_THE_HANDLER = ("reject", "error", "outage", "late", "late_lost")
_TIME = "(time)"
_ASKS_FOR_THE_OUTCOME = "step_unknown"
"""The reason with which a barrier rejects an undo until an operator resolves its step."""


@attrs.frozen
class Setting:
    """What all the trials of one exploration share."""

    faults: Sequence[str]
    results: Mapping[str, object]
    """The payloads of signals, and the replies to PENDING, by name."""
    max_length: int
    """The most calls and waits in one trial."""


class Trial:
    def __init__(
        self,
        engine: Engine,
        handlers: Mapping[str, Handlers],
        caller: Caller,
        chooser: Chooser,
        setting: Setting,
    ) -> None:
        self.engine, self.beats = engine, list[Beat]()
        self.bounds: set[str] = set()
        self.resolved: set[str] = set()
        """The steps in doubt that the operator had to resolve."""
        self._handlers, self._caller, self._chooser = handlers, caller, chooser
        self._setting = setting
        self._options: dict[tuple[bool, bool], list[str]] = {}
        self._silent: list[Flight] = []
        self._held: list[tuple[Flight, str]] = []
        self._out: set[str] = set()
        """The keys of the calls that are in an outage."""
        self._pending: set[str] = set()
        """The keys of the calls whose handlers have returned PENDING."""
        self._taken: Counter[tuple[str, str]] = Counter()
        self._rests: Counter[str] = Counter()
        self._retried: set[str] = set()
        self._troubled = False

    def run(self) -> bool:
        """False if it was cut short."""
        engine = self.engine
        engine.start()
        for _ in range(self._setting.max_length + 1):
            if self._held:
                self._release(only_compensated=True)
            if engine.flights:
                self._attempt(self._next_flight())
            elif not (self._rest() or self._release(only_compensated=False) or self._operate()):
                return True
        return False

    def _note(self, text: str) -> None:
        self.beats.append(Beat("note", text=text))

    def _next_flight(self) -> Flight:
        flights = list(self.engine.flights.values())
        # Once a call is in an outage, nothing new can come of moving its attempts about.
        others = [each for each in flights[1:] if each.command.key not in self._out]
        if not others or flights[0].command.key in self._out:
            return flights[0]
        names = [f"{each.command.declaration}({abs(each.number)})" for each in others]
        choice = self._chooser.choose(self._chooser.point("(next)"), names, "order")
        return others[names.index(choice)] if choice else flights[0]

    def _maybe_cancel(self, point: str) -> bool:
        root = self.engine.root
        if "cancel" not in self._setting.faults or self.engine.is_choreographed:
            return False
        head = root.machine.head
        if head.cancelled or head.phase != "forward" or head.pivoted:
            return False
        if cancelled := self._chooser.choose(point, ("cancel",), "fault"):
            refusal = self.engine.apply(root.machine.id, Cancel()).refusal
            self._note(f"a cancel is refused, as {refusal}" if refusal else FAULTS["cancel"])
        return bool(cancelled)

    def _faults_for(self, flight: Flight, transition: Transition) -> list[str]:
        kind = is_step, is_atomic = flight.number > 0, transition.atomic
        if kind not in self._options:
            left_out = {"cancel", *(() if is_step else ("late", "late_lost"))}
            left_out |= {"reject_after_effect"} if is_atomic or not is_step else set()
            self._options[kind] = [each for each in self._setting.faults if each not in left_out]
        if flight.command.key in self._pending:
            # A rejection would say that the pending work was refused, and here it has succeeded.
            return [each for each in self._options[kind] if each != "reject"]
        return self._options[kind]

    def _attempt(self, flight: Flight) -> None:
        engine, command = self.engine, flight.command
        del engine.flights[command.key, command.attempt]
        if command.key in self._out:
            self.beats.append(Beat("call", command, heard=False))
            engine.answer(flight, FAILURES["error"])
            return
        point = self._chooser.point(command.declaration)
        self._maybe_cancel(point)
        fault = self._chooser.choose(
            point, self._faults_for(flight, engine.transition(flight)), "fault"
        )
        self._troubled |= fault is not None
        outcome = None if fault in _WITHOUT_THE_HANDLER else self._handle(flight)
        heard = fault not in (*_OUTAGES, "lost", "crash")
        self.beats.append(Beat("call", command, outcome, fault, heard))
        if fault in _OUTAGES:
            self._out.add(command.key)
        if fault in ("late", "late_lost", "late_duplicate"):
            self._held.append((flight, fault))
        if fault == "crash":
            self._silent.clear()
            engine.crash()
        elif not heard:
            self._silent.append(flight)
        elif outcome is None or fault == "reject_after_effect":
            engine.answer(flight, FAILURES["error" if fault == "error" else "reject"])
        else:
            again = self._handle(flight) if fault == "duplicate" else None
            engine.answer(flight, outcome)
            if again:
                self.beats.append(Beat("held", command, again, text="arrives again"))
                engine.answer(flight, again)

    def _handle(self, flight: Flight) -> Outcome:
        outcome = self._caller.call(self._handlers[flight.command.participant], flight.command)
        if outcome.kind != "pending":
            return outcome
        self._pending.add(flight.command.key)
        member = self.engine.members[flight.command.saga_id]
        return Outcome.success(self._result(member, flight.command.declaration))

    def _result(self, member: Member, name: str) -> object:
        if name in self._setting.results:
            return self._setting.results[name]
        transition = member.definition.named.get(name)
        return (
            stub_result(member.definition, member.machine.data, transition) if transition else None
        )

    def _release(self, *, only_compensated: bool) -> bool:
        for flight, fault in self._held:
            command = flight.command
            undo = self.engine.members[command.saga_id].machine.calls.get(-flight.number)
            if not only_compensated or (flight.number > 0 and undo and undo.state == "done"):
                self._held.remove((flight, fault))
                outcome, heard = self._handle(flight), fault != "late_lost"
                text = "arrives again" if fault == "late_duplicate" else "arrives at last"
                text += "" if heard else " (its reply will be lost)"
                self.beats.append(Beat("held", command, outcome, heard=heard, text=text))
                self._troubled = True
                if heard:
                    self.engine.answer(flight, outcome)
                return True
        return False

    def _rest(self) -> bool:
        """With nothing in flight, a signal arrives or time passes. False if neither can."""
        engine, alarm = self.engine, self.engine.next_alarm()
        if alarm and alarm[0] < engine.now:  # What is overdue comes before any signal sent now.
            self._let_time_pass()
            return True
        resting = [each for each in engine.members.values() if _is_resting(each)]
        ways: dict[str, tuple[Member, str] | None] = {
            wait.name if member is engine.root else f"{wait.name}({member.machine.uid})": (
                member,
                wait.name,
            )
            for member in resting
            for wait in member.definition.exits[member.machine.head.state]
            if wait.kind == "wait"
        }
        if self._silent or alarm:
            ways[_TIME] = None
        if not ways:
            return False
        choice = _TIME
        if resting:
            state = resting[0].machine.head.state
            point = self._chooser.point(state)
            self._rests[state] += 1
            # Unless told otherwise, take the way that was taken least, so that a loop is left.
            choice, *others = sorted(ways, key=lambda way: self._taken[state, way])
            if self._rests[state] <= MOST_TURNS:
                if self._maybe_cancel(point):
                    return True
                choice = self._chooser.choose(point, others, "free") or choice
            elif others:
                self.bounds.add(f"loops through '{state}' were varied for {MOST_TURNS} turns")
            self._taken[state, choice] += 1
        if way := ways[choice]:
            self._signal(*way)
        else:
            self._let_time_pass()
        return True

    def _signal(self, member: Member, name: str) -> None:
        self._note(f"the signal {name} arrives")
        payload = codec.encode(self._result(member, name))
        turn = self.engine.apply(
            member.machine.id, Signal(name, payload, SIGNAL_TTL, self.engine.now)
        )
        if turn.refusal:
            raise BadData(
                f"The signal '{name}' is refused: {turn.refusal}. Give it one in results=."
            )

    def _let_time_pass(self) -> None:
        engine, alarm = self.engine, self.engine.next_alarm()
        flight = min(self._silent, key=lambda each: each.times_out, default=None)
        seen = len(engine.log)
        if flight and (not alarm or flight.times_out <= alarm[0]):
            self._silent.remove(flight)
            engine.now = max(engine.now, flight.times_out)
            engine.answer(flight, TIMED_OUT)
        else:
            engine.ring()
        for member, entry in engine.log[seen:]:
            if entry.kind == "deadline":
                self._note("the deadline passes")
            elif entry.kind == "moved" and member.definition.named[entry.name or ""].is_timer:
                self._note(f"the timer {entry.name} fires")

    def _operate(self) -> bool:
        """Do what an operator would about a stuck instance, once the trouble is over."""
        engine = self.engine
        for id, member in engine.members.items():
            machine = member.machine
            if not machine.blocked:
                continue
            self._out.clear()
            if self._troubled or id not in self._retried:
                self._troubled = False
                self._retried.add(id)
                self._note("the saga is stuck, and an operator retries it")
                engine.apply(id, TryAgain())
                return True
            if self._resolve_pivot(member) or self._resolve_for_a_barrier(member):
                return True
        return False

    def _resolve_pivot(self, member: Member) -> bool:
        call = next(iter(member.machine.blocked.values()))
        is_pivot = member.definition.named[call.transition].pivot
        if not (is_pivot and call.doubt and self._was_rejected(member, call.number)):
            return False
        return self._resolve(member, call, None)

    def _resolve_for_a_barrier(self, member: Member) -> bool:
        """A barrier rejects the undo of a step that it never saw, until it is told the outcome."""
        machine = member.machine
        for step in unknown_steps(machine):
            failure = machine.calls[-step.number].failure
            if failure and failure.reason == _ASKS_FOR_THE_OUTCOME:
                outcomes = self._outcomes(member, step.number)
                success = next((each for each in outcomes if each.kind == "succeeded"), None)
                return self._resolve(member, step, success)
        return False

    def _resolve(self, member: Member, step: CallRecord, success: Outcome | None) -> bool:
        self._note(
            f"an operator finds that {step.transition} had {'its' if success else 'no'} effect"
        )
        self.resolved.add(step.transition)
        key = call_key(member.machine.uid, step.number)
        request = Resolve(key, succeeded=bool(success), result=success.result if success else None)
        return not self.engine.apply(member.machine.id, request).refusal

    def _outcomes(self, member: Member, number: int) -> list[Outcome]:
        """What the handler really did each time that it ran this call, heard or not."""
        key = call_key(member.machine.uid, number)
        beats = (beat for beat in self.beats if beat.command and beat.command.key == key)
        return [beat.outcome for beat in beats if beat.outcome]

    def _was_rejected(self, member: Member, number: int) -> bool:
        outcomes = self._outcomes(member, number)
        return bool(outcomes) and outcomes[-1].kind == "rejected"

    def stuck_on_a_bug(self) -> bool:
        """Stuck, and not because a handler said no."""
        return any(
            member.machine.head.fault
            or any(
                not self._was_rejected(member, number)
                for number, call in member.machine.blocked.items()
                if not member.definition.named[call.transition].child
            )
            for member in self.engine.members.values()
        )


def _is_resting(member: Member) -> bool:
    head = member.machine.head
    return (
        head.status == "running"
        and not head.in_transition
        and bool(member.definition.exits[head.state])
    )
