"""Questions about a definition's paths. They hold for definitions with errors too."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping

import attrs

from sagafsm.definition import Definition, Transition


@attrs.frozen
class Arc:
    """One way from a state to another: a transition's edge, or one of its `otherwise` routes."""

    transition: Transition
    source: str
    target: str
    failed: bool = False
    """It is an `otherwise` route, taken on a failure for `reason`, or for any if that is None."""
    reason: str | None = None


def arcs_from(definition: Definition, source: str) -> Iterator[Arc]:
    """Every way out of a state, in the order declared."""
    for transition in definition.exits[source]:
        yield Arc(transition, source, transition.target(source))
        for reason, target in transition.otherwise:
            yield Arc(transition, source, target, failed=True, reason=reason)


def reach(starts: Iterable[str], following: Mapping[str, Iterable[str]]) -> set[str]:
    """`starts` and all that can be reached from them."""
    found = set(starts)
    queue = deque(found)
    while queue:
        for state in following.get(queue.popleft(), ()):
            if state not in found:
                found.add(state)
                queue.append(state)
    return found


def can_repeat(definition: Definition, transition: Transition) -> bool:
    """Whether one instance can take the transition more than once."""
    arcs = [arc for name in definition.nodes for arc in arcs_from(definition, name)]
    targets = [arc.target for arc in arcs if arc.transition is transition]
    later = reach(targets, _following(arcs))
    return any(source in later for source, _ in transition.edges)


def always_taken(transition: Transition) -> bool:
    """Whether it wins on entering its state, whatever the data."""
    return transition.is_immediate and transition.when is None


def shadowed(exits: tuple[Transition, ...]) -> Iterator[tuple[Transition, Transition]]:
    """A state's exits that are never taken, each with the unguarded one that always wins."""
    for place, winner in enumerate(exits):
        if always_taken(winner):
            # Waits and timers count only if nothing immediate is taken, wherever they stand.
            earlier = [each for each in exits[:place] if not each.is_immediate]
            yield from ((loser, winner) for loser in (*earlier, *exits[place + 1 :]))
            return


class Paths:
    """Which states come before and after the pivot, and what unwinding can pass over."""

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.arcs = [arc for name in definition.nodes for arc in arcs_from(definition, name)]
        starts = [state.name for state in definition.states if state.initial]
        self._reversible = [arc for arc in self.arcs if arc.failed or not arc.transition.pivot]
        self.before = reach(starts, _following(self._reversible))
        """States that an instance can be in while it can still unwind."""
        crossings = [
            arc.target
            for arc in self.arcs
            if arc.source in self.before and arc.transition.pivot and not arc.failed
        ]
        self.after = reach(crossings, _following(self.arcs))
        """States that an instance can be in once a pivot has succeeded."""

    def leading_to(self, states: Iterable[str], arcs: Iterable[Arc] | None = None) -> set[str]:
        """These states and all that lead to them, over `arcs` if given."""
        preceding: dict[str, list[str]] = {}
        for arc in self.arcs if arcs is None else arcs:
            preceding.setdefault(arc.target, []).append(arc.source)
        return reach(states, preceding)

    def runs_before(self, transition: Transition) -> bool:
        """Whether an instance can take the transition while it can still unwind."""
        return any(source in self.before for source, _ in transition.edges)

    def runs_after(self, transition: Transition) -> bool:
        """Whether an instance can take the transition once a pivot has succeeded."""
        return any(source in self.after for source, _ in transition.edges)

    def undoable(self) -> list[Arc]:
        """The arcs that unwinding can pass back over.

        A cancel can begin it in any state before the pivot, and a parent in a final one.
        """
        return [arc for arc in self._reversible if arc.source in self.before]


def _following(arcs: Iterable[Arc]) -> dict[str, list[str]]:
    """For each state, the states that these arcs lead to from it."""
    following: dict[str, list[str]] = {}
    for arc in arcs:
        following.setdefault(arc.source, []).append(arc.target)
    return following
