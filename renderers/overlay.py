"""Marks a history on a diagram: where the instance went, and how its calls ended."""

from collections import Counter, deque
from collections.abc import Iterable
from typing import NamedTuple

import attrs

from sagafsm.core.status import HistoryReader
from sagafsm.definition import Definition, Transition
from sagafsm.views import Event

from .flow import STUCK
from .model import Arrow, Box, Diagram
from .unwinding import END

DONE, FAILED, IN_DOUBT = "✓ done", "✗ failed", "? in doubt"
NOT_RUN = "– not run"
_OPEN = ""
_WORST_FIRST = (FAILED, IN_DOUBT, _OPEN, DONE, NOT_RUN)
"""Of a batch's calls, the one whose verdict comes first here speaks for all."""


class Line(NamedTuple):
    """A line of an arrow's label. In the `states` view, each member of a parallel block has one."""

    arrow: Arrow
    number: int


Judged = Box | Arrow | Line


@attrs.define
class Change:
    """What one event adds to the marks."""

    visited: list[Box | Arrow] = attrs.Factory(list)
    verdicts: dict[Judged, str] = attrs.Factory(dict)


def mark(diagram: Diagram, definition: Definition, history: Iterable[Event]) -> None:
    """Mark the path and the position of the instance that the first event belongs to."""
    trail, events = Trail(diagram, definition), list(history)
    verdicts: dict[Judged, str] = {}
    for event in (event for event in events if event.id == events[0].id):
        change = trail.follow(event)
        for item in change.visited:
            item.visited = True
        verdicts |= change.verdicts
    for judged, verdict in verdicts.items():
        if not isinstance(judged, Line):
            judged.verdict = verdict
        elif verdict:
            judged.arrow.lines[judged.number] += f"  {verdict}"
    diagram.marked = True
    if trail.here:
        trail.here.here, trail.here.visited = trail.status, True


class Trail:
    """Follows one instance over one diagram, event by event.

    It passes over names that the diagram lacks, because a saga can be edited under an instance.
    """

    def __init__(self, diagram: Diagram, definition: Definition) -> None:
        self.diagram, self.is_flow = diagram, diagram.view == "flow"
        self.state = next((state.name for state in definition.states if state.initial), "")
        self.here = diagram.box_of.get(("state", self.state))
        """The box that the instance is at."""
        self._history = HistoryReader()
        self._has_begun_unwinding = False
        self._transition_of = {
            name: whole
            for whole in definition.transitions
            for part in (whole, *whole.members)
            for name in (part.name, *(each.name for each in part.commands))
        }
        """For the name of any step, member or compensation, the transition that it is part of."""
        self._path: list[tuple[str, str]] = []
        """The transitions taken and not undone, each with its source."""
        self._under_way: str | None = None
        self._calls: dict[str, tuple[list[Judged], str]] = {}
        """By key, the calls of the transition that is being done or undone: where each is shown,
        and its verdict."""
        self._tallies: dict[Judged, Counter[str]] = {}
        """How many of those calls have each verdict."""
        self._leaving: dict[Box, list[Arrow]] = {}
        for arrow in diagram.arrows:
            self._leaving.setdefault(arrow.source, []).append(arrow)
        self._change = Change()

    @property
    def status(self) -> str:
        history = self._history
        return (
            "not started"
            if (history.phase, history.status) == ("new", "running")
            else history.status
        )

    def follow(self, event: Event) -> Change:
        """Read the instance's next event, and return the marks that it adds."""
        self._change, kind = Change(), event.kind
        self._history.read(kind, event.key, final=event.final)
        if self._history.phase == "unwinding":
            self._has_begun_unwinding = True
        if kind == "started":
            self._visit(self.diagram.box_of.get(("start",)))
            self._cross(self.diagram.arrow_of.get(("started", event.state)))
        elif kind in ("moved", "otherwise"):
            self._move(event)
        elif kind == "moved_back" and self._path:
            self._path.pop()
            self._end_transition()
        elif kind == "unwinding":
            self._settle_open_calls()
        elif event.key:
            self._call(event)
        elif kind == "compensated" and self.is_flow:
            self._go_back(self.diagram.box_of.get(END))
        elif kind == "stuck" and self.is_flow:
            self._get_stuck()
        self.state = event.state
        if not self.is_flow:
            self.here = self.diagram.box_of.get(("state", event.state), self.here)
        self._visit(self.here)
        return self._change

    def _visit(self, item: Box | Arrow | None) -> None:
        if item:
            self._change.visited.append(item)

    def _cross(self, arrow: Arrow | None) -> None:
        """Go along an arrow, if the diagram has it."""
        if arrow:
            self._change.visited += [arrow.source, arrow, arrow.target]
            self.here = arrow.target

    def _move(self, event: Event) -> None:
        """Follow a transition that has ended, in its target or by `otherwise`."""
        name, arrows = event.name or "", self.diagram.arrow_of
        self._cross(arrows.get(("chosen", name, self.state)))
        if event.kind == "otherwise":
            self._settle_open_calls()
            self._cross(arrows.get(("otherwise", name, self.state, event.state)))
        elif arrow := arrows.get(("moved", name, self.state)):
            self._cross(arrow)
            if not self.is_flow:
                self._change.verdicts[arrow] = DONE
            elif arrow.source.role in ("step", "pivot"):
                self._change.verdicts[arrow.source] = DONE
        self._path.append((name, self.state))
        self._end_transition()

    def _end_transition(self) -> None:
        self._under_way = None
        self._calls.clear()
        self._tallies.clear()

    def _call(self, event: Event) -> None:
        """Follow an event of a call, on the box or the arrow that stands for that call."""
        if (whole := self._transition_of.get(event.name or "")) is None:
            return
        edges, boxes, arrows = dict(whole.edges), self.diagram.box_of, self.diagram.arrow_of
        is_current = whole.name == self._under_way
        if event.kind == "sent" and not event.is_compensation:
            self._under_way, is_current = whole.name, True
            self._cross(arrows.get(("chosen", whole.name, self.state)))
        taken = (source for name, source in reversed(self._path) if name == whole.name)
        source = self.state if is_current else next(taken, next(iter(edges), ""))
        item: Box | Arrow | None
        if self.is_flow:
            role = "undo" if event.is_compensation else "step"
            item = boxes.get((role, whole.name, edges.get(source, "")))
            if event.kind == "sent" and role == "undo" and self._has_begun_unwinding:
                self._go_back(item)
        else:
            item = arrows.get(("undo" if event.is_compensation else "moved", whole.name, source))
        if item is None:
            return
        self._visit(item)
        if (verdict := self._verdict_of(event)) is None:
            return
        members = self._members(item, whole, edges.get(source, ""), event.is_compensation)
        own = members.get(event.name or "")
        self._judge(event.key or "", [item, own] if own else [item], verdict)
        if isinstance(own, Box):
            self._visit(own)
        if is_current or event.kind in ("sent", "succeeded"):
            # A group's calls all go out before any ends, so a member without one is then left out.
            for member in (each for each in members.values() if each not in self._tallies):
                self._change.verdicts[member] = verdict and NOT_RUN

    def _members(
        self, item: Box | Arrow, whole: Transition, target: str, is_undo: bool
    ) -> dict[str, Judged]:
        """Where each member of a parallel block is shown, by the name of its call."""
        found: dict[str, Judged | None] = {}
        for part in whole.members:
            name = part.spec(undoing=is_undo).name
            if isinstance(item, Box):
                key = "undo" if is_undo else "step", part.name, target
                found[name] = self.diagram.part_of.get(key)
            else:
                lines = (n for n, line in enumerate(item.lines) if name in line.split()[:2])
                found[name] = next((Line(item, number) for number in lines), None)
        return {name: shown for name, shown in found.items() if shown}

    def _verdict_of(self, event: Event) -> str | None:
        """What an event makes of its call's verdict, if anything."""
        if event.kind in ("rejected", "gave_up"):
            return IN_DOUBT if event.key in self._history.keys_in_doubt else FAILED
        if event.kind == "resolve":
            return DONE if event.reason == "succeeded" else FAILED
        return {"sent": _OPEN, "succeeded": DONE, "late_success": DONE}.get(event.kind)

    def _judge(self, key: str, places: list[Judged], verdict: str) -> None:
        """Give a call a verdict. Each place where it is shown may stand for a batch of calls."""
        _, earlier = self._calls.get(key, ([], None))
        self._calls[key] = places, verdict
        for place in places:
            tally = self._tallies.setdefault(place, Counter())
            if earlier is not None:
                tally[earlier] -= 1
            tally[verdict] += 1
            self._change.verdicts[place] = next(each for each in _WORST_FIRST if tally[each])

    def _settle_open_calls(self) -> None:
        """A step that waits for its next attempt when the saga stops ends with no event."""
        for key, (places, verdict) in list(self._calls.items()):
            if verdict == _OPEN:
                self._judge(
                    key, places, IN_DOUBT if key in self._history.keys_in_doubt else NOT_RUN
                )

    def _go_back(self, goal: Box | None) -> None:
        """Mark the shortest way to a box of the way back.

        The history has no event for a fork, or for a batch that had nothing to undo, so the way is
        found by searching the diagram.
        """
        if self.here is None or goal is None:
            return
        came_by: dict[Box, Arrow | None] = {self.here: None}
        queue = deque([self.here])
        while queue and queue[0] is not goal:
            for arrow in self._leaving.get(queue.popleft(), ()):
                if arrow.role in ("fails", "doubt", "undo") and arrow.target not in came_by:
                    came_by[arrow.target] = arrow
                    queue.append(arrow.target)
        self.here, last = goal, came_by.get(goal)
        while last:
            # A step that was cancelled after it succeeded was never in doubt.
            is_only_for_doubt = last.role == "doubt" and last.lines == ["in doubt"]
            if self._history.keys_in_doubt or not is_only_for_doubt:
                self._change.visited += [last, last.target]
            last = came_by[last.source]

    def _get_stuck(self) -> None:
        """Mark the arrow from here to the "stuck" box."""
        if self.here is None:
            return
        arrow = self.diagram.arrow_of.get((*STUCK, self.here.id))
        if self.here.role == "undo":
            arrow = next((each for each in self.diagram.arrows if each.from_lane), arrow)
        self._visit(arrow)
        self._visit(self.diagram.box_of.get(STUCK))
