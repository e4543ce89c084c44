"""Reads the states and edges that are written in python-statemachine's notation.

Outside a chart its states all compare equal, so they are told apart by `id()`.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from statemachine import Event, State, StateChart
from statemachine.state import AnyState, HistoryState
from statemachine.states import States
from statemachine.transition_list import TransitionList

__all__ = ["Abort", "Edge", "State"]

Edge = TransitionList

_IN_A_STEP = "do the work in a step's handler"
_GUARD = "pass when= to the step or move"
_EDGE_CALLBACKS = {
    "cond": _GUARD,
    "validators": _GUARD,
    "on": _IN_A_STEP,
    "before": _IN_A_STEP,
    "after": "for a timer use move(edge, after=...); for work, a step",
}
_CALLBACK_PREFIXES = ("on_enter_", "on_exit_", "on_invoke_")


class Abort(State):
    """A final state that means: unwind, then end here, as `compensated`."""

    def __init__(self, name: str = "") -> None:
        super().__init__(name, final=True)


def pairs(edge: Edge) -> list[tuple[Any, Any]]:
    """The source and target state of each link in the edge."""
    return [(transition.source, transition.target) for transition in edge]


def link_ids(edge: Edge) -> set[int]:
    """Identities of the `a.to(b)` objects that make up an edge."""
    return set(map(id, edge))


def is_any(state: object) -> bool:
    """Whether it is the source that `from_.any()` makes up."""
    return isinstance(state, AnyState)


def unused_targets(state: State, used: set[int]) -> Iterator[Any]:
    """Targets of the `state.to(...)` calls that no declaration took."""
    return (transition.target for transition in state.transitions if id(transition) not in used)


def porting_advice(values: Iterable[object]) -> str:
    """What to add to an error if a python-statemachine class is among the values, or else ""."""
    for value in values:
        if isinstance(value, type) and issubclass(value, StateChart) and vars(value).get("states"):
            return (
                f" {value.__name__} is a python-statemachine class; to make it a saga, follow the "
                "table in docs/adopting.md#from-python-statemachine."
            )
    return ""


def unsupported_in_edge(edge: Edge) -> Iterator[tuple[str, str]]:
    """The features of an edge that a saga does not run, each with its replacement."""
    for transition in edge:
        for feature, replacement in _EDGE_CALLBACKS.items():
            # These lists are truthy even when empty.
            if list(getattr(transition, feature)):
                yield f"{feature}=", replacement
        if transition.internal:
            yield "internal=", "remove it: a.to(a) enters the state again"
        if list(transition.events):
            yield "event=", "a transition's name is its attribute name"
        if len(transition.targets) > 1:
            yield "a list of targets", "use parallel(...) for work that runs at once"


def unsupported_in_state(state: State) -> Iterator[tuple[str, str]]:
    """The features of a state that a saga does not run, each with its replacement."""
    for feature in ("enter", "exit", "invoke"):
        if list(getattr(state, feature)):
            yield f"{feature}=", _IN_A_STEP
    if state.states or state.parallel:
        yield "nested states", "use subsaga(...) or parallel(...)"
    if isinstance(state, HistoryState):
        yield "a history state", "use a plain State(); the runner records the path itself"


def unsupported_attribute(name: str, value: object, events: set[str]) -> tuple[str, str] | None:
    """The feature and its replacement, if a class attribute is notation that a saga ignores."""
    if isinstance(value, TransitionList | Event):
        return "a bare transition", "wrap it in step(...), move(...) or wait(...)"
    if isinstance(value, States):
        return "States(...)", "declare each State() as an attribute"
    prefix, _, event = name.partition("_")
    is_callback = name.startswith(_CALLBACK_PREFIXES) or (
        prefix in ("on", "before", "after") and (event in events or event == "transition")
    )
    return ("a callback method", _IN_A_STEP) if is_callback and callable(value) else None
