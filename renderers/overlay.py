"""Marks a history on a diagram: where the instance went, and how its calls ended."""

from collections import deque
from collections.abc import Iterable

import attrs

from sagafsm.core.status import HistoryReader
from sagafsm.definition import Definition
from sagafsm.views import Event

from .flow import STUCK
from .model import Arrow, Box, Diagram
from .unwinding import END

DONE, FAILED, IN_DOUBT = "✓ done", "✗ failed", "? in doubt"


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
        self._open_keys: dict[Box | Arrow, set[str | None]] = {}
        self._failed: set[Box | Arrow] = set()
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
        if item:
            self._visit(item)
            self._judge(item, event)

    def _judge(self, item: Box | Arrow, event: Event) -> None:
        """Update the verdict on a step or a compensation, which may stand for a batch of calls.

        One failed call fails its whole batch, whatever the others answer afterwards.
        """
        kind = event.kind
        if kind == "sent":
            self._open_keys.setdefault(item, set()).add(event.key)
        elif kind in ("succeeded", "rejected", "gave_up"):
            self._open_keys.get(item, set()).discard(event.key)
        if kind in ("rejected", "gave_up"):
            self._failed.add(item)
            is_in_doubt = event.key in self._history.keys_in_doubt
            self._change.verdicts[item] = IN_DOUBT if is_in_doubt else FAILED
        elif kind == "resolve":
            self._failed.discard(item)
            self._change.verdicts[item] = DONE if event.reason == "succeeded" else FAILED
        elif kind == "sent" and (event.attempt > 1 or item not in self._failed):
            self._failed.discard(item)
            self._change.verdicts[item] = ""
        elif kind == "succeeded" and item not in self._failed:
            self._change.verdicts[item] = "" if self._open_keys.get(item) else DONE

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
