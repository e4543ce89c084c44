"""A definition as a python-statemachine `StateChart`.

It shares no code with the core, so replaying a history through it is an independent check.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any

from statemachine import StateChart
from statemachine.io import create_machine_class_from_definition

from sagafsm.definition import Definition
from sagafsm.definition.graph import Arc, Paths
from sagafsm.views import Event

_RESERVED_NAMES = {
    *dir(StateChart),
    *("prepare", "model", "states", "name", "id", "listeners", "trail"),
    *("history_values", "state_field", "states_map", "initial_state", "final_states"),
}
_RESERVED_PREFIXES = ("error_", "done_", "on_", "before_", "after_", "_")
# The library writes a state's id and name into Mermaid and DOT as they are, with no escapes.
_DIAGRAM_KEYWORD = re.compile(
    "state|statediagram|note|class|classdef|style|scale|click|href|default|as|acctitle|accdescr"
    "|root|root_start|root_end|node|edge|graph|digraph|subgraph|strict",
    re.IGNORECASE,
)
_DIAGRAM_SYNTAX = re.compile(r'["<>&\\`*]|#\w+;|%%|\$\$|\[\[|direction\s', re.IGNORECASE)


class _Trail:
    """The path that a chart instance took since its last checkpoint, which is its only way back.

    It holds only names, so that a copy of the instance goes the same ways.
    """

    def __init__(self, *, is_whole: bool) -> None:
        self.arcs: list[tuple[str, str]] = []
        """The name and the source of each transition."""
        self.is_whole = is_whole
        """False if the instance began further on, by `start_value=` or by its model's state."""
        self.unwinding = self.pivoted = False


def _trail(machine: Any) -> _Trail:
    """The chart instance's trail. Every guard asks for it, so it exists before the first move."""
    if "trail" not in vars(machine):
        machine.trail = _Trail(is_whole=any(state.initial for state in machine.configuration))
    trail: _Trail = machine.trail
    return trail


def _forward(arc: Arc) -> dict[str, Any]:
    """The guard and the action for going along an arc."""

    def may_go_forward(machine: Any, to: str | None = None) -> bool:
        return not _trail(machine).unwinding and to in (None, arc.target)

    def remember(machine: Any) -> None:
        if arc.is_checkpoint:
            machine.trail = _Trail(is_whole=True)
        else:
            _trail(machine).arcs.append((arc.transition.name, arc.source))
            _trail(machine).pivoted |= arc.leads_past_a_pivot

    return {"cond": may_go_forward, "on": remember}


def _back(arc: Arc) -> dict[str, Any]:
    """The guard and the action for unwinding over an arc."""

    def came_this_way(machine: Any, to: str | None = None) -> bool:
        trail = _trail(machine)
        if trail.pivoted:
            return False
        if trail.arcs:
            return trail.arcs[-1] == (arc.transition.name, arc.source)
        # Before the state in which it began, it may have come by any way that the saga has.
        return not trail.is_whole and to in (None, arc.source)

    def forget(machine: Any) -> None:
        del _trail(machine).arcs[-1:]
        _trail(machine).unwinding = True

    return {"cond": came_this_way, "on": forget}


def _all_undone(machine: Any) -> bool:
    return not _trail(machine).arcs


def _not_unwinding(machine: Any) -> bool:
    return not _trail(machine).unwinding


def _is_plain(label: str) -> bool:
    """Whether the label can go into Mermaid and DOT without escapes."""
    return label.isprintable() and not _DIAGRAM_SYNTAX.search(label)


def build_chart(definition: Definition) -> "type[StateChart[Any]]":
    """Make the chart's class, with the saga's names unless the library or a diagram reserves them.

    A state whose name only a diagram reserves keeps it as its value, for `start_value=`.

    A transition `t` with no compensation is passed back by `undo_t`, and its `otherwise` is
    `t_otherwise`. The event `end` leads to the chart's own `completed` or `compensated`.
    """
    names: dict[tuple[str, str], str] = {}
    taken = set(_RESERVED_NAMES)

    def chart_name(role: str, own: str, wanted: str | None = None) -> str:
        """The chart's name for the saga's name `own` in this role, chosen on first use."""
        if (role, own) not in names:
            name = wanted or own
            name = f"saga_{name}" if name.startswith(_RESERVED_PREFIXES) else name
            while name in taken or (role == "state" and _DIAGRAM_KEYWORD.fullmatch(name)):
                name += "_"
            taken.add(name)
            names[role, own] = name
        return names[role, own]

    states: dict[str, Any] = {
        chart_name("state", node.name): {
            "name": node.label if _is_plain(node.label) else node.name,
            "value": node.name
            if _DIAGRAM_KEYWORD.fullmatch(node.name)
            else names["state", node.name],
            "initial": node.initial,
            "on": {},
        }
        for node in definition.states
    }
    # Transitions get their names first, so that a name made up below never displaces one.
    for transition in definition.transitions:
        chart_name("moved", transition.name)

    def connect(source: str, event: str, target: str, callbacks: dict[str, Any]) -> None:
        ways = states[names["state", source]]["on"].setdefault(event, [])
        ways.append({"target": target, **callbacks})

    paths = Paths(definition)
    for arc in paths.arcs:
        name = arc.transition.name
        role, wanted = ("otherwise", f"{name}_otherwise") if arc.failed else ("moved", name)
        connect(
            arc.source, chart_name(role, name, wanted), names["state", arc.target], _forward(arc)
        )
    for arc in paths.undoable():
        name, compensation = arc.transition.name, arc.transition.compensation
        event = chart_name(
            "moved_back", name, compensation.name if compensation else f"undo_{name}"
        )
        connect(arc.target, event, names["state", arc.source], _back(arc))

    endings: list[tuple[str, str, Callable[[Any], bool]]] = []
    for node in definition.states:
        if node.final and not node.abort:
            endings.append((node.name, "completed", _not_unwinding))
    checkpoint_targets = {arc.target for arc in paths.checkpoints}
    for node in definition.states:
        if node.initial or (node.name in checkpoint_targets and (node.abort or not node.final)):
            endings.append((node.name, "compensated", _all_undone))
    for source, status, guard in endings:
        states.setdefault(chart_name("end", status), {"name": status, "final": True})
        connect(source, chart_name("event", "end"), names["end", status], {"cond": guard})

    return create_machine_class_from_definition(
        definition.name,
        states,
        allow_event_without_transition=False,
        catch_errors_as_events=False,
        validate_disconnected_states=False,
        validate_trap_states=False,
        validate_final_reachability=False,
        __saga_names__=names,
    )


def replay(chart: "type[StateChart[Any]]", history: Iterable[Event]) -> "StateChart[Any]":
    """Send a history through a saga's chart. It raises if the two disagree at any point."""
    names = chart.__saga_names__  # type: ignore[attr-defined]
    machine, ending = chart(), None
    for event in history:
        if event.kind in ("moved", "otherwise", "moved_back"):
            machine.send(names[event.kind, event.name], to=event.state)
            _expect(machine, names["state", event.state])
        if event.kind in ("completed", "compensated", "unwinding"):
            # A child that has completed can still be reopened.
            ending = event.kind if event.kind != "unwinding" else None
    if ending:
        machine.send(names["event", "end"])
        _expect(machine, names["end", ending])
    return machine


def _expect(machine: "StateChart[Any]", state: str) -> None:
    if (actual := [each.id for each in machine.configuration]) != [state]:
        raise AssertionError(f"The history is in '{state}', but the chart is in {actual}.")
