"""Makes up a run to draw, with the real core but no sample data and none of the user's code.

The definition is copied with stand-ins for its functions. A stand-in guard passes if its transition
is the one that the `Directions` name, so the run goes to the steps that were asked for, and after
those along the happy path.
"""

import contextlib
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

import attrs

from sagafsm.core.decision import Decision
from sagafsm.core.events import WAKE, Cancel, Trigger
from sagafsm.definition import Definition, Transition
from sagafsm.definition.graph import Arc
from sagafsm.definition.names import require_known
from sagafsm.errors import SagaError
from sagafsm.messages import TIMED_OUT, Outcome
from sagafsm.rendering import DiagramWarning
from sagafsm.simulation.clock import SentAttempt
from sagafsm.simulation.driver import Driver
from sagafsm.simulation.engine import Engine, Member
from sagafsm.simulation.faults import DRAWN
from sagafsm.validation import check
from sagafsm.views import Event

from .directions import Directions, names_behind

MOST_EVENTS = 20_000
_ITEMS_OF_AN_EACH = 2
_MUCH_LATER = 1e9
"""In seconds: the delay of a computed timer that the run should not take."""


class Stop(NamedTuple):
    """A cancel or the deadline, and the moment at which it comes."""

    how: Literal["cancel", "deadline"]
    saga: Definition
    """The saga or the child in which that moment is."""
    when: Literal["in", "during", "after"]
    name: str
    """The state that it rests or has ended in, the step under way, or the transition just taken."""


class RunTooLong(SagaError):
    """A run has more than `MOST_EVENTS`."""


class _NoSuchMoment(SagaError):
    """A run does not come to the moment of its `Stop`, or the stop has no effect there."""


@attrs.frozen
class _NoData:
    """The data class of a copied definition."""


def play(
    definition: Definition,
    fail: Mapping[str, str],
    take: Iterable[str] = (),
    stop: Stop | None = None,
) -> list[Event]:
    """The events of a run, the children's too, in which `fail` fail and `take` are taken."""
    take, family = list(take), definition.family()
    commands = {spec.name for each in family for spec in each.commands()}
    require_known(fail, commands, definition, "step or compensation")
    require_known(take, {name for d in family for name in d.named}, definition, "transition")
    outcomes = {name: _outcome(definition, name, how) for name, how in fail.items()}

    events = _ExampleRun(definition, outcomes, take, stop).events()
    if missed := _missed(events, fail, take):
        # A compensation that should fail needs something to set it off.
        undone = [
            (each, part)
            for each in family
            for part in each.named.values()
            if part.compensation and part.compensation.name in missed
        ]
        for run in _runs_that_may_undo(definition, *undone[0], outcomes, take) if undone else ():
            with contextlib.suppress(_NoSuchMoment):
                events = run.events()
            if not (missed := _missed(events, fail, take)):
                break
    if missed:
        others = " together with the other choices" if len(fail) + len(take) > 1 else ""
        raise SagaError(f"No run of saga '{definition.name}' reaches '{missed[0]}'{others}.")
    return events


def reasons_of(definition: Definition, name: str) -> list[str]:
    """The reasons that an `otherwise` tells apart, for a failure of this step."""
    found: list[str] = []
    for whole in definition.transitions:
        if name in names_behind(whole):
            found += [reason for reason, _ in whole.otherwise if reason]
            found += [r for part in whole.parts if part.child for r in reasons_of(part.child, name)]
    return list(dict.fromkeys(found))


def warn_of_errors(definition: Definition) -> list[str]:
    """Warn of the errors that `check` finds, and return them. A made-up run ignores most."""
    if errors := [each.message for each in check(definition) if each.severity == "error"]:
        more = f" `sagafsm check` lists all {len(errors)}." if len(errors) > 1 else ""
        message = f"A runner refuses this saga, so a run of it can mislead. {errors[0]}{more}"
        warnings.warn(message, DiagramWarning, stacklevel=2)
    return errors


def _runs_that_may_undo(
    definition: Definition,
    owner: Definition,
    part: Transition,
    outcomes: dict[str, Outcome],
    take: list[str],
) -> Iterator["_ExampleRun"]:
    """Runs in which `part` may be compensated: a step times out, and anything else is cancelled.

    A cancel comes too late if the pivot follows at once, so the pivot is then rejected.
    """
    if part.kind == "step":
        yield _ExampleRun(definition, {part.name: TIMED_OUT} | outcomes, take)
        return
    yield _ExampleRun(definition, outcomes, take, Stop("cancel", owner, "after", part.name))
    for pivot in (each for each in owner.transitions if each.pivot and each.kind == "step"):
        rejected = {pivot.name: Outcome("rejected", reason="rejected")}
        yield _ExampleRun(definition, rejected | outcomes, [*take, part.name])


def _outcome(definition: Definition, name: str, how: str) -> Outcome:
    """The outcome that `how` names: a fault, or a reason that an `otherwise` knows."""
    reasons = reasons_of(definition, name)
    if how not in DRAWN and how not in reasons:
        known = ", ".join(dict.fromkeys([*DRAWN, *reasons]))
        raise SagaError(f"Saga '{definition.name}': '{name}' cannot fail as '{how}'; use {known}.")
    if how in DRAWN and (outcome := DRAWN[how].outcome):
        return outcome
    return Outcome("rejected", reason=how)


def _missed(events: list[Event], fail: Iterable[str], take: Iterable[str]) -> list[str]:
    """The names that were asked for, and that the run did not come to."""
    seen = {event.name for event in events if event.kind in ("sent", "moved", "otherwise")}
    return [name for name in (*fail, *take) if name not in seen]


class _BoundedEngine(Engine):
    """Refuses a long run as it grows, because one event can start any number of children."""

    def decided(self, member: Member, event: Trigger) -> Decision:
        if len(self.log) + len(self.members) > MOST_EVENTS:
            raise RunTooLong(
                f"This run of saga '{self.root.definition.name}' has more than {MOST_EVENTS:,} "
                "events, which is the limit for drawing; take a way out of its loop with --take, "
                "or draw one of its sub-sagas."
            )
        return super().decided(member, event)


class _ExampleRun(Driver):
    """The driver of diagrams. It answers every attempt at once, even with a timeout."""

    def __init__(
        self,
        definition: Definition,
        outcomes: Mapping[str, Outcome],
        take: list[str],
        stop: Stop | None = None,
    ) -> None:
        self._outcomes = outcomes
        self._stop = stop
        """None once it has come."""
        self._has_stopped = False
        """Whether the stop was taken. A cancel can be refused, and a deadline can have passed."""
        self._wanted = [*take, *outcomes]
        self._copies: dict[int, Definition] = {}
        """By the `id` of the real definition."""
        self._directions: dict[int, Directions] = {}
        """By the `id` of the copy."""
        self._goals: dict[Member, tuple[int, list[str]]] = {}
        """How much of each instance's path has been read, and the goals that it has yet to meet."""
        self._failing_keys: dict[str, str] = {}
        """A named failure hits one call, so that a loop or a batch can show what follows."""
        super().__init__(_BoundedEngine(self._stand_in(definition), "{}", "example"))

    def events(self) -> list[Event]:
        stop = self._stop
        self.run()
        if stop and not self._has_stopped:
            raise _NoSuchMoment(
                f"No run of saga '{stop.saga.name}' has a {stop.how} {stop.when} '{stop.name}'."
            )
        return self.engine.events()

    def before_turn(self) -> None:
        engine, stop = self.engine, self._stop
        member = stop and next((m for m in engine.members.values() if self._is_at(stop, m)), None)
        if stop is None or member is None:
            return
        self._stop, events_before = None, len(engine.events())
        if stop.how == "cancel":
            engine.apply(engine.root.machine.id, Cancel())
        elif (deadline := member.machine.head.deadline) is not None:
            # The run is taken to have been slow. To wait instead would let a timer fire first.
            sharers = [m for m in engine.members.values() if m.machine.head.deadline == deadline]
            for each in sharers:
                each.machine.head.deadline = engine.now
            for each in sharers:
                engine.apply(each.machine.id, WAKE)
        self._has_stopped = any(each.kind == stop.how for each in engine.events()[events_before:])

    def _is_at(self, stop: Stop, member: Member) -> bool:
        """Whether this instance has come to the moment of the stop."""
        machine, head = member.machine, member.machine.head
        if member.definition is not self._copies[id(stop.saga)] or head.pivoted:
            return False
        if stop.when == "in":
            return self._is_to_rest(member) and (member.is_at_rest or head.phase == "completed")
        if stop.when == "during":
            return head.in_transition and machine.current_visit.transition == stop.name
        path = range(machine.path_length)
        return any(machine.path[index].transition == stop.name for index in path)

    def next_attempt(self) -> SentAttempt:
        """The oldest, except that the others' answers come before a timeout is over."""
        answered = (each for each in self.engine.flights.values() if self._fate(each) != TIMED_OUT)
        return next(answered, super().next_attempt())

    def _fate(self, attempt: SentAttempt) -> Outcome | None:
        """How the attempt was asked to fail, if it was."""
        name, key = attempt.command.declaration, attempt.command.key
        is_hit = name in self._outcomes and self._failing_keys.setdefault(name, key) == key
        return self._outcomes[name] if is_hit else None

    def deliver(self, attempt: SentAttempt) -> None:
        if fate := self._fate(attempt):
            outcome = fate
        elif arc := self._otherwise_to_take(attempt):
            outcome = Outcome("rejected", reason=arc.reason or "rejected")
        else:
            outcome = Outcome.success()
        self.engine.answer(attempt, outcome)

    def when_idle(self) -> bool:
        """Send the signal that leads on, or else wait for a timer. Being stuck ends the run."""
        if self.engine.root.machine.head.status == "stuck":
            return False
        for member in self.engine.members.values():
            arc = self._next_arc(member) if member.is_at_rest else None
            if arc and arc.transition.kind == "wait":
                self.engine.signal(member, arc.transition.name, "null")
                return True
        return self.engine.let_time_pass()

    def _next_arc(self, member: Member) -> Arc | None:
        directions, machine = self._directions[id(member.definition)], member.machine
        visits_read, goals = self._goals.get(member, (0, list(directions.towards)))
        met = {machine.path[index].transition for index in range(visits_read, machine.path_length)}
        goals = [goal for goal in goals if goal not in met]
        self._goals[member] = machine.path_length, goals
        state = machine.head.state
        if self._is_to_rest(member):
            arcs = directions.routes.arcs[state]
            return next((arc for arc in arcs if not arc.transition.is_immediate), None)
        towards_stop = self._stop and directions.towards_rest.get(state)
        return towards_stop or directions.next_arc(state, goals)

    def _is_to_rest(self, member: Member) -> bool:
        """Whether this instance is in the state in which the stop is to find it."""
        stop, head = self._stop, member.machine.head
        if stop is None or (stop.when, stop.name) != ("in", head.state) or head.pivoted:
            return False
        return member.definition is self._copies[id(stop.saga)]

    def _is_next(self, name: str) -> bool:
        arc = self._next_arc(self.engine.deciding)
        return arc is not None and arc.transition.name == name

    def _otherwise_to_take(self, attempt: SentAttempt) -> Arc | None:
        """The `otherwise` of this step, or of a parent's, if the way to a goal leads over it."""
        if self.engine.call(attempt).is_compensation:
            return None
        member = self.engine.sender(attempt)
        while True:
            arc, machine = self._next_arc(member), member.machine
            if arc and arc.failed and arc.transition.name == machine.current_visit.transition:
                return arc
            if machine.head.parent is None or machine.head.pivoted:
                return None
            member = self.engine.members[machine.head.parent.id]

    def _stand_in(self, definition: Definition) -> Definition:
        """A copy of a definition, and of its children, that calls none of the user's functions."""
        if id(definition) not in self._copies:
            transitions = tuple(self._stand_in_for(each) for each in definition.transitions)
            lock = (lambda _: "key") if definition.lock else None
            copy = attrs.evolve(definition, data_type=_NoData, transitions=transitions, lock=lock)
            self._copies[id(definition)] = copy
            self._directions[id(copy)] = self._directions_for(definition)
        return self._copies[id(definition)]

    def _directions_for(self, definition: Definition) -> Directions:
        """They lead to the wanted names, and to the stop or to the child in which it is."""
        stop, wanted, rest_in = self._stop, list(self._wanted), None
        if stop and stop.saga is not definition:
            wanted += [
                part.name
                for part in definition.named.values()
                if part.child and any(each is stop.saga for each in part.child.family())
            ][:1]
        elif stop and stop.when == "in":
            rest_in = stop.name
        elif stop:
            wanted.append(stop.name)
        return Directions(definition, wanted, rest_in)

    def _stand_in_for(self, real: Transition, *, is_member: bool = False) -> Transition:
        def delay(_: object) -> float:
            is_taken = self._is_next(real.name) and not self._is_to_rest(self.engine.deciding)
            return 0.0 if is_taken else _MUCH_LATER

        item_count = 1 if real.child else _ITEMS_OF_AN_EACH
        return attrs.evolve(
            real,
            when=(lambda _: self._is_next(real.name)) if real.when and not is_member else None,
            send=None,
            into=None,
            update=None,
            each=(lambda data: [data] * item_count) if real.each else None,
            after=delay if callable(real.after) else real.after,
            members=tuple(self._stand_in_for(each, is_member=True) for each in real.members),
            child=real.child and self._stand_in(real.child),
            compensation=real.compensation and attrs.evolve(real.compensation, send=None),
        )
