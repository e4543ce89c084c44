"""Which ways through a saga can run, which of them is the happy path, and what goes where."""

from collections.abc import Iterator

import attrs

from sagafsm.definition import Definition, Transition
from sagafsm.definition.graph import Arc, Paths, always_taken, arcs_from


class Routes:
    def __init__(self, declared: Definition, *, as_child: bool = False) -> None:
        self.declared = declared
        self.never = [
            Arc(transition, state, transition.target(state))
            for state, exits in declared.exits.items()
            for transition in _never_taken(exits)
        ]
        """Declared, but another transition always wins."""
        self.definition = definition = _without(declared, self.never)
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
        return self.place[arc.target] <= self.place[arc.source]

    def passes_back(self, arc: Arc) -> bool:
        """Whether unwinding can come back over this arc, from its target to its source."""
        crosses_pivot = arc.transition.pivot and not arc.failed
        return arc.source in self.unwinds and arc.target in self.unwinds and not crosses_pivot

    def _can_turn_back(self, state: str, as_child: bool) -> bool:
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
        best: dict[str, tuple[tuple[int, int, int], Arc | None]] = dict.fromkeys(
            self.starts[:1], ((0, 0, 0), None)
        )
        for state in (state for state in self.order if state in best):
            failures, timers, length = best[state][0]
            for arc in (arc for arc in self.arcs[state] if not self.is_backward(arc)):
                cost = failures + arc.failed, timers + arc.transition.is_timer, length - 1
                if arc.target not in best or cost < best[arc.target][0]:
                    best[arc.target] = cost, arc
        ends = [state for state in self.definition.states if state.name in best]
        if not ends:
            return []
        end = min(
            ends,
            key=lambda state: (
                (False, state.abort, best[state.name][0][0])
                if state.final
                else (True, False, best[state.name][0][2])
            ),
        )
        path, last = [], best[end.name][1]
        while last:
            path.append(last)
            last = best[last.source][1]
        return path[::-1]


def undone_parts(transition: Transition) -> list[Transition]:
    """The parts of a transition that have a way back."""
    return [part for part in transition.parts if part.undo and (part.compensation or part.child)]


def is_batch(transition: Transition) -> bool:
    return bool(transition.members or transition.each)


def leaves_traces(transition: Transition) -> bool:
    """Whether a failure of it can need compensations. A lone child has undone itself."""
    return bool(undone_parts(transition)) and (transition.kind == "step" or is_batch(transition))


def _never_taken(exits: tuple[Transition, ...]) -> Iterator[Transition]:
    winner = next((turn for turn, each in enumerate(exits) if always_taken(each)), None)
    timers = {
        each.name: (each.after, not each.since, turn)
        for turn, each in enumerate(exits)
        if isinstance(each.after, int | float)
    }
    sure = [timers[each.name] for each in exits if each.name in timers and not each.when]
    for turn, each in enumerate(exits):
        if winner is not None:
            if turn > winner or not each.is_immediate:
                yield each
        elif each.name in timers and not each.since and sure and min(sure) < timers[each.name]:
            yield each


def _without(definition: Definition, arcs: list[Arc]) -> Definition:
    if not arcs:
        return definition
    gone = {(arc.transition.name, arc.source) for arc in arcs}
    transitions = (
        attrs.evolve(each, edges=tuple(e for e in each.edges if (each.name, e[0]) not in gone))
        for each in definition.transitions
    )
    return attrs.evolve(definition, transitions=tuple(transitions))
