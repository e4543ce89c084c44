"""Questions about a definition's paths. They hold for definitions with errors too."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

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

    @property
    def is_checkpoint(self) -> bool:
        return self.transition.checkpoint and not self.failed

    @property
    def leads_past_a_pivot(self) -> bool:
        """Whether it is a pivot that has succeeded, and is not a checkpoint too."""
        return self.transition.pivot and not self.failed and not self.transition.checkpoint

    @property
    def is_irreversible(self) -> bool:
        """Whether unwinding never comes back over it."""
        return self.is_checkpoint or self.leads_past_a_pivot


def arcs_from(definition: Definition, source: str) -> Iterator[Arc]:
    """Every way out of a state, in the order declared."""
    for transition in definition.exits[source]:
        yield Arc(transition, source, definition.targets[transition.name, source])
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


def loops(arcs: list[Arc]) -> list[list[Arc]]:
    """The arcs that lie on cycles, in groups within which each leads to every other (Kosaraju)."""
    following = _following(arcs)
    preceding = _following(attrs.evolve(arc, source=arc.target, target=arc.source) for arc in arcs)
    finished: list[str] = []
    seen: set[str] = set()
    stack: list[tuple[str | None, Iterator[str]]] = [(None, iter(following))]
    while stack:
        state, ahead = stack[-1]
        if (next_state := next((each for each in ahead if each not in seen), None)) is not None:
            seen.add(next_state)
            stack.append((next_state, iter(following.get(next_state, ()))))
        else:
            stack.pop()
            finished += [] if state is None else [state]
    group_of: dict[str, str] = {}
    for first in reversed(finished):
        queue = [first]
        for state in queue:
            if state not in group_of:
                group_of[state] = first
                queue += preceding.get(state, ())
    groups: dict[str, list[Arc]] = {}
    for arc in arcs:
        if group_of[arc.source] == group_of[arc.target]:
            groups.setdefault(group_of[arc.source], []).append(arc)
    return list(groups.values())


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
        self._following = _following(self.arcs)
        reachable = reach(starts, self._following)
        self.checkpoints = [
            arc for arc in self.arcs if arc.is_checkpoint and arc.source in reachable
        ]
        """Each of these puts an instance before a pivot again."""
        self._reversible = [arc for arc in self.arcs if not arc.is_irreversible]
        fresh_starts = [*starts, *(arc.target for arc in self.checkpoints)]
        self.before = reach(fresh_starts, _following(self._reversible))
        """States that an instance can be in while it can still unwind."""
        crossings = [
            arc.target for arc in self.arcs if arc.source in self.before and arc.leads_past_a_pivot
        ]
        self._within_a_turn = _following(arc for arc in self.arcs if not arc.is_checkpoint)
        self.after = reach(crossings, self._within_a_turn)
        """States that an instance can be in once a pivot has succeeded, until a checkpoint."""
        self.before_any_checkpoint = reach(starts, self._within_a_turn)
        self.after_a_checkpoint = reach((arc.target for arc in self.checkpoints), self._following)

    @cached_property
    def exits_by_name(self) -> Mapping[str, Mapping[str, Transition]]:
        """For each state, the transitions that leave it."""
        exits = self.definition.exits
        return {state: {each.name: each for each in exits[state]} for state in exits}

    def turn_from(self, state: str) -> set[str]:
        """This state and all that it leads to without passing a checkpoint."""
        return reach([state], self._within_a_turn)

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
