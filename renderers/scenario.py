"""Runs the real core through a chosen story, with no sample data and none of the user's code.

The definition is copied with stand-ins for its functions. Its guards ask which way leads to the
steps that were named and, after those, along the happy path.
"""

import heapq
from collections.abc import Iterable, Mapping

import attrs

from sagafsm.core.decision import Decision
from sagafsm.core.events import Cancel, Signal, Trigger
from sagafsm.definition import Definition, Transition
from sagafsm.definition.graph import Arc
from sagafsm.definition.names import require_known
from sagafsm.errors import DefinitionError, SagaError
from sagafsm.messages import TIMED_OUT, Outcome
from sagafsm.simulation.engine import Engine, Flight, Member
from sagafsm.validation.findings import finding
from sagafsm.validation.structure import move_cycles, start_and_finish
from sagafsm.views import Event as HistoryEvent

from .routes import Routes

FAILURES = {
    "reject": Outcome("rejected", reason="rejected"),
    "unavailable": Outcome("unavailable", reason="unavailable"),
    "error": Outcome("doubt", reason="error"),
    "timeout": TIMED_OUT,
}
MOST_EVENTS = 20_000
_UNPLAYABLE = ("initial-state", "no-way-to-finish", "leaves-final-state", "move-cycle")
_ITEMS = 2
_MUCH_LATER = 1e9
_TIMER_COST, _ABORT_COST, _FAILURE_COST = 100, 10_000, 1_000_000


@attrs.frozen
class _NoData:
    pass


def play(
    definition: Definition, fail: Mapping[str, str], take: Iterable[str] = ()
) -> list[HistoryEvent]:
    """The events of a run, the children's too, in which `fail` fail and `take` are taken."""
    take, family = list(take), definition.family()
    commands = {rules.name for each in family for rules in each.commands()}
    require_known(fail, commands, definition, "step or compensation")
    require_known(take, {name for d in family for name in d.named}, definition, "transition")
    outcomes = {name: _outcome(definition, name, how) for name, how in fail.items()}

    events = _Stage(definition, outcomes, take).run()
    if missed := _missed(events, fail, take):
        # A compensation that should fail needs something to set it off.
        undone = [
            part
            for each in family
            for part in each.named.values()
            if part.compensation and part.compensation.name in missed
        ]
        if undone:
            doubts = {part.name: TIMED_OUT for part in undone[:1] if part.kind == "step"}
            cancel_after = None if doubts else undone[0].name
            events = _Stage(definition, doubts | outcomes, take, cancel_after).run()
            missed = _missed(events, fail, take)
    if missed:
        others = " together with the other choices" * (len(fail) + len(take) > 1)
        raise SagaError(f"No run of saga '{definition.name}' reaches '{missed[0]}'{others}.")
    return events


def reasons_of(definition: Definition, name: str) -> list[str]:
    """The reasons that an `otherwise` tells apart, for a failure of this step."""
    found: list[str] = []
    for whole in definition.transitions:
        if name in _names(whole):
            found += [reason for reason, _ in whole.otherwise if reason]
            found += [r for part in whole.parts if part.child for r in reasons_of(part.child, name)]
    return list(dict.fromkeys(found))


def _outcome(definition: Definition, name: str, how: str) -> Outcome:
    reasons = reasons_of(definition, name)
    if how not in FAILURES and how not in reasons:
        known = ", ".join(dict.fromkeys([*FAILURES, *reasons]))
        raise SagaError(f"Saga '{definition.name}': '{name}' cannot fail as '{how}'; use {known}.")
    return FAILURES.get(how) or Outcome("rejected", reason=how)


def _missed(events: list[HistoryEvent], fail: Iterable[str], take: Iterable[str]) -> list[str]:
    seen = {event.name for event in events if event.kind in ("sent", "moved", "otherwise")}
    return [name for name in (*fail, *take) if name not in seen]


def _names(whole: Transition) -> set[str]:
    """Every name that can be reached only through this transition."""
    names = {whole.name}
    for part in whole.parts:
        names |= {part.name, *(each.name for each in part.commands)}
        for member in part.child.family() if part.child else ():
            names |= {*member.named, *(each.name for each in member.commands())}
    return names


class _Map:
    """For one definition, the next arc from each state towards each goal."""

    def __init__(self, definition: Definition, wanted: list[str]) -> None:
        self.routes = routes = Routes(definition)
        flaws = (*start_and_finish(routes.paths), *move_cycles(routes.paths))
        if flaw := next((flaw for flaw in flaws if flaw.code in _UNPLAYABLE), None):
            raise DefinitionError(
                f"{finding(definition, flaw).message} Until then it has no run to show, "
                "but its states and flow views can be drawn."
            )
        self._spine = {(arc.transition.name, arc.source, arc.target) for arc in routes.spine}
        self._arriving: dict[str, list[Arc]] = {}
        for arc in routes.paths.arcs:
            self._arriving.setdefault(arc.target, []).append(arc)
        owners = [(whole.name, _names(whole)) for whole in definition.transitions if wanted]
        goals = dict.fromkeys(owner for name in wanted for owner, names in owners if name in names)
        self.towards = {goal: self._towards_transition(goal) for goal in goals}
        happy_end = routes.spine[-1].target if routes.spine else None
        self.towards_end = self._towards(
            {
                state.name: _ABORT_COST if state.abort else _TIMER_COST * (state.name != happy_end)
                for state in definition.states
                if state.final
            }
        )

    def next_arc(self, state: str, goals: list[str]) -> Arc | None:
        ahead = [goal for goal in goals if state in self.towards[goal]]
        for goal in ahead:
            whole = self.routes.definition.named[goal]
            ends = [end for _, end in (*whole.edges, *whole.otherwise)]
            others = (other for other in ahead if other != goal)
            if all(any(end in self.towards[other] for end in ends) for other in others):
                return self.towards[goal][state]
        return (self.towards[ahead[0]] if ahead else self.towards_end).get(state)

    def _towards_transition(self, name: str) -> dict[str, Arc]:
        arcs = self.routes.paths.arcs
        last = {arc.source: arc for arc in arcs if arc.transition.name == name and not arc.failed}
        return self._towards(dict.fromkeys(last, 0)) | last

    def _towards(self, costs: dict[str, int]) -> dict[str, Arc]:
        first: dict[str, Arc] = {}
        queue = sorted((cost, state) for state, cost in costs.items())
        while queue:
            cost, state = heapq.heappop(queue)
            for arc in self._arriving.get(state, ()) if cost == costs[state] else ():
                total = cost + self._cost(arc)
                if arc.source not in costs or total < costs[arc.source]:
                    costs[arc.source], first[arc.source] = total, arc
                    heapq.heappush(queue, (total, arc.source))
        return first

    def _cost(self, arc: Arc) -> int:
        if arc.failed:
            return _FAILURE_COST
        if (arc.transition.name, arc.source, arc.target) in self._spine:
            return 0
        return _TIMER_COST if arc.transition.is_timer else 1


class _Stage(Engine):
    def __init__(
        self,
        definition: Definition,
        outcomes: Mapping[str, Outcome],
        take: list[str],
        cancel_after: str | None = None,
    ) -> None:
        self._outcomes, self._wanted, self._cancel_after = (
            outcomes,
            [*take, *outcomes],
            cancel_after,
        )
        self._copies: dict[int, Definition] = {}
        self._maps: dict[int, _Map] = {}
        self._goals: dict[Member, tuple[int, list[str]]] = {}
        """How much of each instance's path has been read, and the goals that it has yet to meet."""
        self._doomed: dict[str, str] = {}
        """A named failure hits one call, so that a loop or a batch can show what follows."""
        super().__init__(self._stand_in(definition), "{}", "example")
        self._deciding = self.root

    def run(self) -> list[HistoryEvent]:
        self.start()
        while len(self.log) <= MOST_EVENTS:
            if self._cancel_after and any(
                entry.name == self._cancel_after for _, entry in self.log
            ):
                self._cancel_after = None
                self.apply(self.root.machine.id, Cancel())
            elif flight := next(iter(self.flights.values()), None):
                self.answer(flight, self._outcome(flight))
            elif not self._send_signal():
                if self.next_alarm() is None:
                    return self.events()
                self.ring()
        raise SagaError(
            f"This run of saga '{self.root.definition.name}' has more than {MOST_EVENTS:,} events, "
            "which is the limit for drawing; take a way out of its loop with --take."
        )

    def decided(self, member: Member, event: Trigger) -> Decision:
        self._deciding = member
        return super().decided(member, event)

    def _next_arc(self, member: Member) -> Arc | None:
        way, path = self._maps[id(member.definition)], member.machine.path
        read, goals = self._goals.get(member, (0, list(way.towards)))
        met = {visit.transition for visit in path[read:]}
        goals = [goal for goal in goals if goal not in met]
        self._goals[member] = len(path), goals
        return way.next_arc(member.machine.head.state, goals)

    def _is_next(self, name: str) -> bool:
        arc = self._next_arc(self._deciding)
        return arc is not None and arc.transition.name == name

    def _outcome(self, flight: Flight) -> Outcome:
        command = flight.command
        name = command.declaration
        if name in self._outcomes and self._doomed.setdefault(name, command.key) == command.key:
            return self._outcomes[name]
        # The way to a goal can lead over the `otherwise` of this step, or of a parent's.
        member = self.members[command.saga_id]
        while flight.number > 0:
            arc, machine = self._next_arc(member), member.machine
            if arc and arc.failed and arc.transition.name == machine.current_visit.transition:
                return Outcome("rejected", reason=arc.reason or "rejected")
            if machine.head.parent is None or machine.head.pivoted:
                break
            member = self.members[machine.head.parent.id]
        return Outcome.success()

    def _send_signal(self) -> bool:
        for member in self.members.values():
            machine = member.machine
            rests = machine.head.phase == "forward" and not (
                machine.head.in_transition or machine.is_stuck
            )
            if rests and (arc := self._next_arc(member)) and arc.transition.kind == "wait":
                self.apply(machine.id, Signal(arc.transition.name, "null", _MUCH_LATER, self.now))
                return True
        return False

    def _stand_in(self, definition: Definition) -> Definition:
        if id(definition) not in self._copies:
            transitions = tuple(self._stand_in_for(each) for each in definition.transitions)
            copy = attrs.evolve(definition, data_type=_NoData, transitions=transitions)
            self._copies[id(definition)] = copy
            self._maps[id(copy)] = _Map(definition, self._wanted)
        return self._copies[id(definition)]

    def _stand_in_for(self, real: Transition, *, is_member: bool = False) -> Transition:
        def delay(_: object) -> float:
            return 0.0 if self._is_next(real.name) else _MUCH_LATER

        return attrs.evolve(
            real,
            when=(lambda _: self._is_next(real.name)) if real.when and not is_member else None,
            send=None,
            into=None,
            each=(lambda data: [data] * (1 if real.child else _ITEMS)) if real.each else None,
            after=delay if callable(real.after) else real.after,
            members=tuple(self._stand_in_for(each, is_member=True) for each in real.members),
            child=real.child and self._stand_in(real.child),
            compensation=real.compensation and attrs.evolve(real.compensation, send=None),
        )
