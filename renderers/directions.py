"""Which way a made-up run should go from each state, to reach the transitions that it must show."""

import heapq

from sagafsm.definition import Definition, Transition
from sagafsm.definition.graph import Arc
from sagafsm.errors import DefinitionError
from sagafsm.validation.findings import finding
from sagafsm.validation.structure import move_cycles, start_and_finish

from .routes import Routes

_UNPLAYABLE = ("initial-state", "no-way-to-finish", "leaves-final-state", "move-cycle")
"""The codes of the flaws that leave a saga with no run to show."""

# A run takes the cheapest way. It would rather wait than abort, and abort than fail a step.
_TIMER_COST, _OTHER_END_COST, _ABORT_COST, _FAILURE_COST = 100, 100, 10_000, 1_000_000


def names_behind(whole: Transition) -> set[str]:
    """Every name that can be reached only through this transition."""
    names = {whole.name}
    for part in whole.parts:
        names |= {part.name, *(each.name for each in part.commands)}
        for member in part.child.family() if part.child else ():
            names |= {*member.named, *(each.name for each in member.commands())}
    return names


class Directions:
    """For one definition, the next arc from each state towards each goal.

    A *goal* is a transition that the run has to take, to come to one of the `wanted` names.
    `towards_rest` leads to the state `rest_in` and, if it can, past no pivot, so that a cancel
    can come there.
    """

    def __init__(self, definition: Definition, wanted: list[str], rest_in: str | None) -> None:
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
        owners = [(whole.name, names_behind(whole)) for whole in definition.transitions if wanted]
        goals = dict.fromkeys(owner for name in wanted for owner, names in owners if name in names)
        self.towards = {goal: self._towards_transition(goal) for goal in goals}
        self.towards_rest: dict[str, Arc] = {}
        if rest_in:
            self.towards_rest = self._towards({rest_in: 0})
            self.towards_rest |= self._towards({rest_in: 0}, before_pivot=True)
        happy_end = routes.spine[-1].target if routes.spine else None
        end_costs = {}
        for state in definition.states:
            if state.final and state.abort:
                end_costs[state.name] = _ABORT_COST
            elif state.final:
                end_costs[state.name] = 0 if state.name == happy_end else _OTHER_END_COST
        self.towards_end = self._towards(end_costs)

    def next_arc(self, state: str, goals: list[str]) -> Arc | None:
        """The arc towards a goal that leaves the others in reach or else to the end."""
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

    def _towards(self, costs: dict[str, int], *, before_pivot: bool = False) -> dict[str, Arc]:
        """The first arc of each state's cheapest way to one of the states in `costs` (Dijkstra)."""
        first: dict[str, Arc] = {}
        queue = sorted((cost, state) for state, cost in costs.items())
        while queue:
            cost, state = heapq.heappop(queue)
            if cost != costs[state]:
                continue  # A cheaper way from this state has been found since.
            for arc in self._arriving.get(state, ()):
                if before_pivot and arc.leads_past_a_pivot:
                    continue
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
