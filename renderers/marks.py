"""Follows an instance's history over a diagram. It reads what happened, and decides nothing."""

from collections import deque
from collections.abc import Iterable

import attrs

from sagafsm.definition import Definition
from sagafsm.views import Event

from .flow import STUCK
from .model import Arrow, Box, Diagram
from .unwinding import END

DONE, FAILED, IN_DOUBT = "✓ done", "✗ failed", "? in doubt"
_STATUSES = {
    "started": "running",
    "unwinding": "compensating",
    "stuck": "stuck",
    "completed": "completed",
    "compensated": "compensated",
    "abandoned": "abandoned",
}


@attrs.define
class Change:
    """What one event adds to the marks."""

    visited: list[Box | Arrow] = attrs.Factory(list)
    verdicts: dict[Box | Arrow, str] = attrs.Factory(dict)


def mark(diagram: Diagram, definition: Definition, history: Iterable[Event]) -> None:
    """Mark the path and the position of the instance that the first event belongs to."""
    trail, events = Trail(diagram, definition), list(history)
    for event in (event for event in events if event.id == events[0].id):
        change = trail.follow(event)
        for item in change.visited:
            item.visited = True
        for item, verdict in change.verdicts.items():
            item.verdict = verdict
    diagram.marked = True
    if trail.here:
        trail.here.here, trail.here.visited = trail.status, True


class Trail:
    """It passes over names that the diagram lacks, as a saga can be edited under an instance."""

    def __init__(self, diagram: Diagram, definition: Definition) -> None:
        self.diagram, self.is_flow = diagram, diagram.view == "flow"
        self.state = next((state.name for state in definition.states if state.initial), "")
        self.status = "not started"
        self.here = diagram.box_of.get(("state", self.state))
        self._moving_status = "running"
        self._wholes = {
            name: whole
            for whole in definition.transitions
            for part in (whole, *whole.members)
            for name in (part.name, *(each.name for each in part.commands))
        }
        self._path: list[tuple[str, str]] = []
        """The transitions taken and not undone, each with its source."""
        self._under_way: str | None = None
        self._doubts: set[str | None] = set()
        self._open: dict[Box | Arrow, set[str | None]] = {}
        self._failed: set[Box | Arrow] = set()
        self._leaving: dict[Box, list[Arrow]] = {}
        for arrow in diagram.arrows:
            self._leaving.setdefault(arrow.source, []).append(arrow)
        self._change = Change()

    def follow(self, event: Event) -> Change:
        self._change, kind = Change(), event.kind
        self._update_status(event)
        if kind == "started":
            self._visit(self.diagram.box_of.get(("start",)))
            self._cross(self.diagram.arrow_of.get(("started", event.state)))
        elif kind in ("moved", "otherwise"):
            self._move(event)
        elif kind == "moved_back" and self._path:
            self._path.pop()
            self._under_way = None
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

    def _update_status(self, event: Event) -> None:
        if event.kind == "unwinding":
            self._moving_status = "compensating"
        resumed = self._moving_status if event.kind == "resumed" else self.status
        self.status = _STATUSES.get(event.kind, resumed)

    def _visit(self, item: Box | Arrow | None) -> None:
        if item:
            self._change.visited.append(item)

    def _cross(self, arrow: Arrow | None) -> None:
        if arrow:
            self._change.visited += [arrow.source, arrow, arrow.target]
            self.here = arrow.target

    def _move(self, event: Event) -> None:
        name, arrows = event.name or "", self.diagram.arrow_of
        self._cross(arrows.get(("chosen", name, self.state)))
        if event.kind == "otherwise":
            self._cross(arrows.get(("otherwise", name, self.state, event.state)))
        elif arrow := arrows.get(("moved", name, self.state)):
            self._cross(arrow)
            if not self.is_flow:
                self._change.verdicts[arrow] = DONE
            elif arrow.source.role in ("step", "pivot"):
                self._change.verdicts[arrow.source] = DONE
        self._path.append((name, self.state))
        self._under_way = None
        self._failed.clear()

    def _call(self, event: Event) -> None:
        if (whole := self._wholes.get(event.name or "")) is None:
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
            lane = "undo" if event.is_compensation else "step"
            item = boxes.get((lane, whole.name, edges.get(source, "")))
            if event.kind == "sent" and lane == "undo" and self._moving_status == "compensating":
                self._go_back(item)
        else:
            item = arrows.get(("undo" if event.is_compensation else "moved", whole.name, source))
        if item:
            self._visit(item)
            self._judge(item, event)

    def _judge(self, item: Box | Arrow, event: Event) -> None:
        """One failed call fails its whole batch, whatever the others answer afterwards."""
        kind = event.kind
        if kind == "sent":
            self._open.setdefault(item, set()).add(event.key)
        elif kind in ("succeeded", "rejected", "gave_up"):
            self._open.get(item, set()).discard(event.key)
        if kind == "doubt":
            self._doubts.add(event.key)
        elif event.final:
            self._doubts.discard(event.key)
        if kind in ("rejected", "gave_up"):
            self._failed.add(item)
            self._change.verdicts[item] = IN_DOUBT if event.key in self._doubts else FAILED
        elif kind == "resolve":
            self._failed.discard(item)
            self._change.verdicts[item] = DONE if event.reason == "succeeded" else FAILED
        elif kind == "sent" and (event.attempt > 1 or item not in self._failed):
            self._failed.discard(item)
            self._change.verdicts[item] = ""
        elif kind == "succeeded" and item not in self._failed:
            self._change.verdicts[item] = "" if self._open.get(item) else DONE

    def _go_back(self, goal: Box | None) -> None:
        """Along failure arrows, through forks and through batches that had nothing to undo."""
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
            if last.role != "doubt" or self._doubts or last.lines != ["in doubt"]:
                self._change.visited += [last, last.target]
            last = came_by[last.source]

    def _get_stuck(self) -> None:
        if self.here is None:
            return
        arrow = self.diagram.arrow_of.get((*STUCK, self.here.id))
        if self.here.role == "undo":
            arrow = next((each for each in self.diagram.arrows if each.from_lane), arrow)
        self._visit(arrow)
        self._visit(self.diagram.box_of.get(STUCK))
