"""Which ways through a saga can run, in what order to draw them, and which is the happy path."""

from collections.abc import Iterator
from typing import NamedTuple

import attrs

from sagafsm.definition import Definition, Node, Transition
from sagafsm.definition.graph import Arc, Paths, always_taken, arcs_from, shadowed


class _Cost(NamedTuple):
    """What speaks against a way as the happy path. The earlier fields weigh more."""

    failures: int = 0
    timers: int = 0
    negative_length: int = 0
    """Negative, so that the longer way wins and more of the saga is on the spine."""


class Routes:
    """What the views need to know about a saga's graph.

    With `as_child`, the saga can unwind from its final states too, because a parent can recall it.
    With `all_taken`, a transition that always loses to another counts as one that can be taken.
    """

    def __init__(
        self, declared: Definition, *, as_child: bool = False, all_taken: bool = False
    ) -> None:
        self.declared = declared
        self.never = [
            Arc(transition, state, transition.target(state))
            for state, exits in declared.exits.items()
            for transition in _never_taken(exits)
            if not all_taken
        ]
        """The arcs that are declared and never taken, because another always wins."""
        self.definition = definition = _without(declared, self.never)
        """The saga without those arcs."""
        self.paths = paths = Paths(definition)
        self.starts = [state.name for state in definition.states if state.initial]
        self.arcs = {name: list(arcs_from(definition, name)) for name in definition.nodes}
        origins = [name for name in paths.before if self._can_turn_back(name, as_child)]
        self.unwinds = paths.leading_to(origins, paths.undoable()) & paths.before
        """States that unwinding can begin in, or pass through."""
        self.order = self._reading_order()
        self.place = {name: place for place, name in enumerate(self.order)}
        self.spine = self._happy_path()

    def is_backward(self, arc: Arc) -> bool:
        """Whether the arc points up the page, because it closes a loop."""
        return self.place[arc.target] <= self.place[arc.source]

    def passes_back(self, arc: Arc) -> bool:
        """Whether unwinding can come back over this arc, from its target to its source."""
        return arc.source in self.unwinds and arc.target in self.unwinds and not arc.is_irreversible

    def _can_turn_back(self, state: str, as_child: bool) -> bool:
        """Whether unwinding can begin in this state."""
        exits = self.definition.exits[state]
        if not exits:
            return self.definition.nodes[state].abort or as_child
        # Only an unguarded move leaves no moment at which a failure or a cancel could come.
        return any(each.kind != "move" or each.is_timer for each in exits) or not any(
            map(always_taken, exits)
        )

    def _reading_order(self) -> list[str]:
        """States sorted so that only the arcs that close a loop point backwards."""
        seen: set[str] = set()
        order: list[str] = []
        for root in (*self.starts, *self.definition.nodes):
            finished: list[str] = []
            stack = [] if root in seen else [(root, self._following(root))]
            seen.add(root)
            while stack:
                state, following = stack[-1]
                if (next_state := next((s for s in following if s not in seen), None)) is None:
                    finished.append(state)
                    stack.pop()
                else:
                    seen.add(next_state)
                    stack.append((next_state, self._following(next_state)))
            order += reversed(finished)
        return order

    def _following(self, state: str) -> Iterator[str]:
        return (arc.target for arc in sorted(self.arcs[state], key=lambda arc: arc.failed))

    def _happy_path(self) -> list[Arc]:
        """The longest way to the first final state, with as few failures and timers as can be."""
        costs = dict.fromkeys(self.starts[:1], _Cost())
        came_by: dict[str, Arc] = {}
        for state in self.order:
            if state not in costs:
                continue
            for arc in self.arcs[state]:
                cost = _Cost(
                    failures=costs[state].failures + arc.failed,
                    timers=costs[state].timers + arc.transition.is_timer,
                    negative_length=costs[state].negative_length - 1,
                )
                is_better = arc.target not in costs or cost < costs[arc.target]
                if is_better and not self.is_backward(arc):
                    costs[arc.target], came_by[arc.target] = cost, arc

        def rank_as_end(state: Node) -> tuple[bool, bool, int]:
            """Final states come first, aborts last among them. With none, the furthest wins."""
            cost = costs[state.name]
            if state.final:
                return False, state.abort, cost.failures
            return True, False, cost.negative_length

        ends = [state for state in self.definition.states if state.name in costs]
        if not ends:
            return []
        path, last = [], came_by.get(min(ends, key=rank_as_end).name)
        while last:
            path.append(last)
            last = came_by.get(last.source)
        return path[::-1]


def undone_parts(transition: Transition) -> list[Transition]:
    """The parts of a transition that have a way back."""
    return [part for part in transition.parts if part.can_be_undone]


def is_batch(transition: Transition) -> bool:
    """Whether it makes several calls at once, as a `parallel` or an `each` does."""
    return bool(transition.members or transition.each)


def leaves_traces(transition: Transition) -> bool:
    """Whether a failure of it can need compensations. A lone child has undone itself."""
    return bool(undone_parts(transition)) and (transition.kind == "step" or is_batch(transition))


def cancel_reaches_child(transition: Transition) -> bool:
    """Whether it is a pivot that a cancel can still stop, because its child can unwind."""
    return transition.pivot and transition.undo and transition.child is not None


def _never_taken(exits: tuple[Transition, ...]) -> list[Transition]:
    """The exits of a state that always lose: to an unguarded one, or to an earlier timer."""
    if losers := [loser for loser, _ in shadowed(exits)]:
        return losers
    ranked = [
        (timer, timer.timer_rank(timer.after, place))
        for place, timer in enumerate(exits)
        if isinstance(timer.after, int | float)
    ]
    first_sure = min((rank for timer, rank in ranked if not timer.when), default=None)
    if first_sure is None:
        return []
    # A timer with `since=` may have begun long before, so it can win whatever its delay.
    return [timer for timer, rank in ranked if not timer.since and first_sure < rank]


def _without(definition: Definition, arcs: list[Arc]) -> Definition:
    """A copy of the definition that lacks these arcs."""
    if not arcs:
        return definition
    gone = {(arc.transition.name, arc.source) for arc in arcs}
    transitions = (
        attrs.evolve(each, edges=tuple(e for e in each.edges if (each.name, e[0]) not in gone))
        for each in definition.transitions
    )
    return attrs.evolve(definition, transitions=tuple(transitions))
