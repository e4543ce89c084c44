"""The driver of `simulate`, which does what the test has asked for and nothing else."""

import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, NamedTuple

import attrs

from sagafsm import codec, limits
from sagafsm.core.decision import Decision
from sagafsm.core.events import Cancel
from sagafsm.definition import Definition, Duration, seconds
from sagafsm.definition.names import require_known
from sagafsm.dsl.parts import TransitionName, name_in
from sagafsm.errors import BadData, Rejected, Unavailable
from sagafsm.handlers import Handlers
from sagafsm.messages import Command, Outcome, Pending
from sagafsm.simulation.calling import Caller
from sagafsm.simulation.clock import SentAttempt
from sagafsm.simulation.driver import Driver
from sagafsm.simulation.engine import Engine
from sagafsm.simulation.faults import REJECT, SIMULATED, UNAVAILABLE, Fault
from sagafsm.simulation.samples import stub_result

GivenFault = str | Rejected | Unavailable | None
"""A fault's name, an exception to answer with, or None for an attempt that goes well."""
When = Duration | TransitionName
"""A time since the start, or the name of a transition that has just been taken."""


@attrs.frozen
class RefusedRequest:
    """A cancel or a signal that the saga turned down."""

    kind: Literal["cancel", "signal"]
    name: str | None
    """The signal's."""
    reason: str
    at: timedelta
    """The time since the start."""


class _TimedRequest(NamedTuple):
    due: float
    send: Callable[[], object]


class Script(Driver):
    """Gives each attempt the fault that the test named, and sends its requests on time."""

    def __init__(
        self,
        engine: Engine,
        caller: Caller,
        handlers: Mapping[str, Handlers],
        faults: Mapping[str, GivenFault | Sequence[GivenFault]],
        results: Mapping[str, object],
    ) -> None:
        super().__init__(engine)
        _require_known_faults(faults)
        self.sent: list[Command] = []
        self.refused: list[RefusedRequest] = []
        self._caller, self._handlers = caller, handlers
        self._faults, self._results = faults, results
        self._attempt_counts: Counter[str] = Counter()
        self._timed: list[_TimedRequest] = []
        self._after_transition: dict[str, list[Callable[[], object]]] = {}
        self._entries_read = 0

    def schedule_signal(self, when: When, name: str, payload: str) -> None:
        self._schedule(when, functools.partial(self._send_signal, name, payload))

    def schedule_reply(self, when: When, reference: str, outcome: Outcome) -> None:
        def send() -> None:
            for id, answer in self.engine.references.reply(reference, outcome):
                self.engine.apply(id, answer)

        self._schedule(when, send)

    def schedule_cancel(self, when: When) -> None:
        self._schedule(when, self._send_cancel)

    def is_too_long(self, turns: int) -> bool:
        """The limit on transitions counts from a checkpoint, so it does not end such a loop."""
        has_requests_to_come = bool(self._timed)
        is_long = self.engine.root.machine.head.final_visits > limits.PATH_LENGTH
        return is_long and not has_requests_to_come

    def before_turn(self) -> None:
        """Send the requests whose time has come, or whose transition has been taken."""
        engine = self.engine
        while self._timed and self._timed[0].due <= engine.now:
            self._timed.pop(0).send()
        while self._after_transition and self._entries_read < len(engine.log):
            _, entry = engine.log[self._entries_read]
            self._entries_read += 1
            if entry.kind == "moved" and entry.name:
                for send in self._after_transition.pop(entry.name, ()):
                    send()

    def deliver(self, attempt: SentAttempt) -> None:
        command = attempt.command
        self.sent.append(command)
        fault = self._next_fault(command.declaration)
        outcome = None
        if fault is None or fault.runs_handler:
            handlers = self._handlers.get(command.participant)
            outcome = self._caller.call(handlers, command) if handlers else self._stub(attempt)
        self.settle(attempt, fault, outcome)

    def when_idle(self) -> bool:
        """Let time pass. A request goes before a timeout or a timer that has the same time."""
        clock = self.engine.clock
        due = clock.next_due()
        if self._timed and (due is None or self._timed[0].due <= due):
            clock.advance_to(self._timed[0].due)
            return True
        if (attempt := clock.next_timeout()) and attempt.times_out <= clock.now:
            # Attempts that time out together all do so before any timer that is overdue by then.
            self.engine.time_out(attempt)
            return True
        return self.engine.let_time_pass()

    def _schedule(self, when: When, send: Callable[[], object]) -> None:
        definition = self.engine.root.definition
        when = name_in(definition.family(), when)
        if isinstance(when, str):
            known = {each.name for member in definition.family() for each in member.transitions}
            require_known([when], known, definition, "transition")
            self._after_transition.setdefault(when, []).append(send)
        else:
            self._timed.append(_TimedRequest(self.engine.started + seconds(when), send))
            self._timed.sort(key=lambda request: request.due)

    def _send_signal(self, name: str, payload: str) -> None:
        """Give a signal to the root or, if only a running child has that wait, to the child."""
        engine = self.engine
        takers = (
            member
            for member in engine.members.values()
            if name in wait_names(member.definition)
            and (member is engine.root or member.machine.head.phase == "forward")
        )
        decision = engine.signal(next(takers, engine.root), name, payload)
        self._note_refusal(decision, "signal", name)

    def _send_cancel(self) -> None:
        self._note_refusal(self.engine.apply(self.engine.root.machine.id, Cancel()), "cancel")

    def _note_refusal(
        self, decision: Decision, kind: Literal["cancel", "signal"], name: str | None = None
    ) -> None:
        if decision.refusal:
            at = timedelta(seconds=self.engine.now - self.engine.started)
            self.refused.append(RefusedRequest(kind, name, decision.refusal, at))

    def _next_fault(self, name: str) -> Fault | None:
        """The fault for the next attempt of the step or compensation with this name."""
        given = self._faults.get(name)
        if not (given is None or isinstance(given, str | Rejected | Unavailable)):
            earlier_attempts = self._attempt_counts[name]
            self._attempt_counts[name] += 1
            given = given[earlier_attempts] if earlier_attempts < len(given) else None
        if isinstance(given, Rejected):
            return attrs.evolve(REJECT, outcome=Outcome.rejection(given))
        if isinstance(given, Unavailable):
            return attrs.evolve(UNAVAILABLE, outcome=Outcome.unavailability(given))
        return None if given is None else SIMULATED[given]

    def _stub(self, attempt: SentAttempt) -> Outcome:
        """The result that the test gave, or else one that leaves the data as it is."""
        command, transition = attempt.command, self.engine.transition(attempt)
        member, is_step = self.engine.sender(attempt), self.engine.call(attempt).is_step
        if command.declaration in self._results:
            result = self._results[command.declaration]
            if callable(result):
                sends_the_data = is_step and not (transition.send or transition.each)
                payload_type = member.definition.data_type if sends_the_data else Any
                result = result(codec.decode(command.payload, payload_type))
            if isinstance(result, Pending):
                return Outcome("pending", reference=result.reference)
            return Outcome.success(result)
        if not is_step:
            return Outcome.success()
        return Outcome.success(stub_result(member.definition, member.machine.data, transition))


def wait_names(definition: Definition) -> list[str]:
    return [each.name for each in definition.transitions if each.kind == "wait"]


def _require_known_faults(faults: Mapping[str, GivenFault | Sequence[GivenFault]]) -> None:
    for name, given in faults.items():
        for fault in given if isinstance(given, list | tuple) else [given]:
            if not isinstance(fault, Rejected | Unavailable) and fault not in (None, *SIMULATED):
                known = ", ".join(SIMULATED)
                raise BadData(f"The fault {fault!r} for '{name}' is unknown; use {known}.")
