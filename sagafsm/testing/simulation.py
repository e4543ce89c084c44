"""`simulate`: one run of a saga, with the faults that a test names."""

import difflib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

import attrs

from sagafsm import codec
from sagafsm.core.decision import Undeliverable
from sagafsm.core.events import Cancel, Request, Signal
from sagafsm.core.records import Status
from sagafsm.definition import Definition, Duration, seconds
from sagafsm.definition.inputs import input_text
from sagafsm.definition.names import require_known
from sagafsm.dsl.saga import Saga, definition_of
from sagafsm.errors import BadData, Rejected
from sagafsm.messages import PENDING, TIMED_OUT, Cause, Command, Outcome
from sagafsm.simulation.calling import Caller, in_process
from sagafsm.simulation.engine import EPOCH, Engine, Flight
from sagafsm.simulation.samples import stub_result
from sagafsm.validation import refuse_errors, runnable
from sagafsm.validation.findings import finding
from sagafsm.validation.handlers import handler_flaws, require_mapping
from sagafsm.views import Event, Instance

Data = TypeVar("Data")
Fault = str | Rejected | None
When = Duration | str
"""A time since the start, or the name of a transition that has just been taken."""

SIGNAL_TTL = 1e10
FAILURES = {
    "reject": Outcome("rejected", reason="rejected"),
    "unavailable": Outcome("unavailable", reason="unavailable"),
    "error": Outcome("doubt", reason="error"),
}
_SILENT = ("timeout", "lost")


@attrs.frozen
class Run(Generic[Data]):
    """What happened in a simulation."""

    instance: Instance[Data]
    commands: list[Command]
    """Every attempt, in the order sent, the children's too."""
    events: list[Event]
    """The histories of the instance and of its children, merged in order."""
    children: list[Instance[Any]]
    dead_letters: list[Undeliverable]
    elapsed: timedelta

    @property
    def status(self) -> Status:
        return self.instance.status

    @property
    def state(self) -> str:
        return self.instance.state

    @property
    def data(self) -> Data:
        return self.instance.data

    @property
    def cause(self) -> Cause | None:
        return self.instance.cause

    @property
    def calls(self) -> list[str]:
        """The names of the steps and compensations in order, one for each key."""
        return list({command.key: command.declaration for command in self.commands}.values())

    @property
    def history(self) -> list[Event]:
        return [event for event in self.events if event.id == self.instance.id]


def simulate(
    saga: type[Saga[Data]] | Definition,
    data: Data | Mapping[str, Any],
    faults: Mapping[str, Fault | Sequence[Fault]] | None = None,
    *,
    results: Mapping[str, object] | None = None,
    signals: Iterable[tuple[When, str, object] | tuple[When, str]] = (),
    cancel: When | None = None,
    participants: Mapping[str, object] | None = None,
    now: datetime | None = None,
) -> Run[Data]:
    """Run a saga through the real core in virtual time, until nothing more can happen.

    `faults` maps a step or compensation to "reject" (or a `Rejected`), "unavailable", "error",
    "timeout" or "lost" (the handler runs, and its reply never comes). A list gives one fault for
    each attempt, and None lets one through. `results` gives what stubs return: a value, or a
    function of the payload. Participants that are not given are stubs.
    """
    definition = definition_of(saga)
    family = runnable([definition]).values()
    require_mapping(participants or {})
    handlers = in_process(participants or {})
    # An app's mapping may serve other sagas too, but a misspelt name must not leave a stub behind.
    used = {rules.at for member in family for rules in member.commands()}
    stubbed = used - set(participants or ())
    misspelt = [name for name in handlers if difflib.get_close_matches(name, stubbed, cutoff=0.8)]
    require_known(misspelt, used, definition, "participant")
    if not isinstance(faults or {}, Mapping):
        raise BadData('faults= maps names to faults, such as {"ship": "reject"}.')
    refuse_errors(
        finding(member, flaw)
        for member in family
        for name in handlers
        for flaw in handler_flaws(member, participants or {}, only=name)
    )
    commands = {rules.name for member in family for rules in member.commands()}
    faults, results = faults or {}, results or {}
    require_known([*faults, *results], commands, definition, "step or compensation")
    engine = Engine(
        definition, input_text(definition, data), "sim", now.timestamp() if now else EPOCH
    )
    plan = _Plan(engine, faults, results)
    waits = {name for member in family for name in _waits(member)}
    for when, name, *payload in signals:
        require_known([name], waits, definition, "wait")
        plan.schedule(when, Signal(name, codec.encode(payload[0] if payload else None), SIGNAL_TTL))
    if cancel is not None:
        plan.schedule(cancel, Cancel())

    sent = []
    with Caller() as caller:
        engine.start()
        while True:
            plan.send_what_is_due()
            if flight := plan.next_flight():
                sent.append(command := flight.command)
                fault = plan.next_fault(command.declaration)
                if fault is None or fault == "lost":
                    real = handlers.get(command.participant)
                    outcome = caller.call(real, command) if real else plan.stub(flight)
                if fault in _SILENT:
                    plan.silent.append(flight)
                else:
                    engine.answer(flight, outcome if fault is None else _failure(fault))
            elif not plan.let_time_pass():
                break
    root, *children = map(engine.instance, engine.members.values())
    elapsed = timedelta(seconds=engine.now - engine.started)
    return Run(root, sent, engine.events(), children, engine.dead_letters, elapsed)


def send_signal(engine: Engine, signal: Signal) -> None:
    """Give a signal to the root or, if only a running child has that wait, to the child."""
    takers = (
        member
        for member in engine.members.values()
        if signal.name in _waits(member.definition)
        and (member is engine.root or member.machine.head.phase == "forward")
    )
    id = next(takers, engine.root).machine.id
    engine.apply(id, Signal(signal.name, signal.payload, signal.ttl, engine.now))


def _waits(definition: Definition) -> list[str]:
    return [each.name for each in definition.transitions if each.kind == "wait"]


def _failure(fault: str | Rejected) -> Outcome:
    if isinstance(fault, Rejected):
        return Outcome.rejection(fault)
    return FAILURES[fault]


class _Plan:
    """What the test asked for, and how much of it has happened."""

    def __init__(
        self,
        engine: Engine,
        faults: Mapping[str, Fault | Sequence[Fault]],
        results: Mapping[str, object],
    ) -> None:
        self.engine, self.faults, self.results = engine, faults, results
        self.silent: list[Flight] = []
        self._attempts: Counter[str] = Counter()
        self._timed: list[tuple[float, Request]] = []
        self._after: dict[str, list[Request]] = {}
        self._seen = 0
        for name, given in faults.items():
            for fault in given if isinstance(given, list | tuple) else [given]:
                if not isinstance(fault, Rejected) and fault not in (None, *FAILURES, *_SILENT):
                    known = ", ".join([*FAILURES, *_SILENT])
                    raise BadData(f"The fault {fault!r} for '{name}' is unknown; use {known}.")

    def schedule(self, when: When, request: Request) -> None:
        definition = self.engine.root.definition
        if isinstance(when, str):
            known = {each.name for member in definition.family() for each in member.transitions}
            require_known([when], known, definition, "transition")
            self._after.setdefault(when, []).append(request)
        else:
            self._timed.append((self.engine.started + seconds(when), request))
            self._timed.sort(key=lambda timed: timed[0])

    def send_what_is_due(self) -> None:
        engine = self.engine
        while self._timed and self._timed[0][0] <= engine.now:
            self._send(self._timed.pop(0)[1])
        while self._after and self._seen < len(engine.log):
            entry = engine.log[self._seen][1]
            self._seen += 1
            for request in self._after.pop(entry.name or "", ()) if entry.kind == "moved" else ():
                self._send(request)

    def _send(self, request: Request) -> None:
        if isinstance(request, Signal):
            send_signal(self.engine, request)
        else:
            self.engine.apply(self.engine.root.machine.id, request)

    def next_flight(self) -> Flight | None:
        flights = self.engine.flights
        return flights.pop(next(iter(flights))) if flights else None

    def next_fault(self, name: str) -> Fault:
        given = self.faults.get(name)
        if given is None or isinstance(given, str | Rejected):
            return given
        self._attempts[name] += 1
        return given[self._attempts[name] - 1] if self._attempts[name] <= len(given) else None

    def stub(self, flight: Flight) -> Outcome:
        """The result that the test gave, or else one that leaves the data as it is."""
        command, transition = flight.command, self.engine.transition(flight)
        member = self.engine.members[command.saga_id]
        kind = member.definition.data_type
        if command.declaration in self.results:
            result = self.results[command.declaration]
            if callable(result):
                is_data = not (transition.send or transition.each or flight.number < 0)
                result = result(codec.decode(command.payload, kind if is_data else Any))
            return Outcome("pending") if result is PENDING else Outcome.success(result)
        if flight.number < 0:
            return Outcome.success()
        return Outcome.success(stub_result(member.definition, member.machine.data, transition))

    def let_time_pass(self) -> bool:
        """Go to the next timeout, signal or timer. False if there is none."""
        engine, alarm = self.engine, self.engine.next_alarm()
        flight = min(self.silent, key=lambda each: each.times_out, default=None)
        times = [
            *([self._timed[0][0]] if self._timed else []),
            *([flight.times_out] if flight else []),
            *([alarm[0]] if alarm else []),
        ]
        if not times:
            return False
        engine.now = max(engine.now, min(times))
        if self._timed and self._timed[0][0] <= engine.now:
            return True
        if flight and flight.times_out <= engine.now:
            self.silent.remove(flight)
            engine.answer(flight, TIMED_OUT)
        else:
            engine.ring()
        return True
