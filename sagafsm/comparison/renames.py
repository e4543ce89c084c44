"""States and transitions that have only got another name.

To the deploy gates a rename is a removal. To a reader it is one change, and not one for each
transition that names the state.
"""

from collections.abc import Hashable, Mapping

import attrs

from sagafsm.definition import Definition, Transition

Renames = Mapping[str, str]
"""The new name for each old one."""


def renamed_states(old: Definition, new: Definition) -> Renames:
    """A state is renamed if the transitions that stay lead into it and out of it as before."""
    staying = old.named.keys() & new.named.keys()
    return _matched(_states_by_use(old, staying), _states_by_use(new, staying))


def renamed_transitions(old: Definition, new: Definition) -> Renames:
    """A transition is renamed if it is the only one of its kind and participant on its edges."""
    return _matched(_transitions_by_place(old), _transitions_by_place(new))


def _states_by_use(saga: Definition, staying: set[str]) -> dict[str, Hashable]:
    uses: dict[str, set[tuple[str, str]]] = {name: set() for name in saga.nodes}
    for each in (each for each in saga.transitions if each.name in staying):
        for source, target in each.edges:
            uses[source].add((each.name, "leaves"))
            uses[target].add((each.name, "enters"))
        for _, target in each.otherwise:
            uses[target].add((each.name, "falls back"))
    # A state that none of them uses is like no other.
    return {
        node.name: (node.initial, node.final, node.abort, frozenset(uses[node.name]) or object())
        for node in saga.states
    }


def _transitions_by_place(saga: Definition) -> dict[str, Hashable]:
    return {
        name: (each.kind, each.is_timer, each.at, frozenset(each.edges))
        for name, each in saga.named.items()
    }


def _matched(old: Mapping[str, Hashable], new: Mapping[str, Hashable]) -> Renames:
    """Pairs a name that is gone with one that is new, if they alone have the same traits."""
    groups: dict[Hashable, tuple[list[str], list[str]]] = {}
    for side, (own, other) in enumerate(((old, new), (new, old))):
        for name in (name for name in own if name not in other):
            groups.setdefault(own[name], ([], []))[side].append(name)
    return {gone[0]: come[0] for gone, come in groups.values() if len(gone) == len(come) == 1}


def with_names(saga: Definition, states: Renames, transitions: Renames) -> Definition:
    """The saga with these parts renamed. A label that was only its state's name follows that."""

    def state(name: str) -> str:
        return states.get(name, name)

    def transition(each: Transition) -> Transition:
        return attrs.evolve(
            each,
            name=transitions.get(each.name, each.name),
            edges=tuple((state(source), state(target)) for source, target in each.edges),
            otherwise=tuple((reason, state(target)) for reason, target in each.otherwise),
            since=each.since and state(each.since),
            members=tuple(map(transition, each.members)),
        )

    if not (states or transitions):
        return saga
    nodes = (
        attrs.evolve(n, name=state(n.name), label=state(n.name) if n.label == n.name else n.label)
        for n in saga.states
    )
    return attrs.evolve(
        saga, states=tuple(nodes), transitions=tuple(map(transition, saga.transitions))
    )
