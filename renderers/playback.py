"""The runs that the HTML page can play.

A *story* is the run of one plot, worked out by the core. It is cut into *frames*, one for each
message. A frame has the marks that it adds to the diagrams of one instance.
"""

import json
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sagafsm.definition import Definition
from sagafsm.errors import SagaError
from sagafsm.rendering import Drawing
from sagafsm.views import Event

from . import plots, words
from .explanations import explain
from .model import Arrow, Box, Diagram
from .overlay import Judged, Line, Trail
from .plots import HAPPY_PATH, Plot
from .scenario import MOST_EVENTS, RunTooLong, play
from .sequence import Message, orchestrated

_MOST_WORK = 11_000
"""The most subjects times declarations on a page, because a story can be as long as the saga."""
_EVENTS_OF_A_STEP = 3
_MOST_EVENTS_OF_A_PAGE = 5 * MOST_EVENTS

Diagrams = dict[tuple[str, int], list[Diagram]]
"""The diagrams of a saga and of its children, by name and version."""
Json = dict[str, Any]


class Programme(NamedTuple):
    """All that a page can play."""

    stories: list[Json]
    is_partial: bool = False
    """Some plots were left out, because the saga is large."""
    obstacle: str = ""
    """Why not even the happy path can be played."""


def programme(drawing: Drawing, diagrams: Diagrams) -> Programme:
    """The stories, beginning with what the drawing asks for."""
    saga = drawing.definition

    def story(plot: Plot, events: Sequence[Event]) -> Json:
        told = {name: getattr(plot, name) for name in ("id", "group", "subject", "how", "summary")}
        return told | {"frames": list(_frames(saga, events, diagrams))}

    if drawing.history is not None:
        id = drawing.history[0].id if drawing.history else "not started"
        summary = "This is what has really happened." if drawing.history else "It has not started."
        return Programme([story(Plot("instance", "Instance", id, "", summary), drawing.history)])
    stories = []
    if drawing.shows_a_run:
        asked = ", ".join([*drawing.take, *(f"{n}={how}" for n, how in drawing.fail.items())])
        plot = Plot("asked", "As asked", asked, "", f"The page was made for this run: {asked}.")
        stories.append(story(plot, play(saga, drawing.fail, drawing.take)))
    try:
        happy = play(saga, {})
    except SagaError as error:
        return Programme(stories, obstacle=str(error))
    stories.append(story(HAPPY_PATH, happy))
    chosen, is_partial = _affordable_plots(saga, happy)
    events_left = _MOST_EVENTS_OF_A_PAGE
    for plot in chosen:
        if events_left < 0:
            return Programme(stories, is_partial=True)
        try:
            events = play(saga, plot.fail, plot.take, plot.stop)
        except RunTooLong:
            events_left, is_partial = events_left - MOST_EVENTS, True
        except SagaError:
            pass  # No run comes to that place, or a cancel is refused there.
        else:
            events_left -= len(events)
            stories.append(story(plot, events))
    return Programme(stories, is_partial)


def _affordable_plots(saga: Definition, happy: list[Event]) -> tuple[list[Plot], bool]:
    """Evenly spaced subjects from each group, and whether any were left out."""
    groups = plots.groups(saga, {event.name for event in happy})
    size = max(sum(len(each.named) for each in saga.family()), len(happy) // _EVENTS_OF_A_STEP)
    stride = math.ceil(sum(map(len, groups)) * size / _MOST_WORK) or 1
    return [plot for group in groups for subject in group[::stride] for plot in subject], stride > 1


def packed(stories: list[Json]) -> Json:
    """The stories with a number in place of each frame. Most frames are in many stories."""
    numbers: dict[str, int] = {}
    slim = [
        story
        | {"frames": [numbers.setdefault(json.dumps(f), len(numbers)) for f in story["frames"]]}
        for story in stories
    ]
    return {"stories": slim, "frames": [json.loads(text) for text in numbers]}


class _Instance:
    """One instance of a story, followed over the diagrams of its saga."""

    def __init__(self, number: int, saga: Definition, diagrams: Diagrams) -> None:
        self.number = number
        self.figure = figure_of(saga)
        self.trails = [Trail(each, saga) for each in diagrams[saga.name, saga.version]]
        self._members = {part for trail in self.trails for part in trail.diagram.part_of.values()}
        self._unread: list[Event] = []

    def add(self, event: Event) -> None:
        self._unread.append(event)

    def marks(self) -> Json:
        """The marks that its events have added since this was last asked.

        `verdicts` has signs for boxes and arrows, and `lines` for the members of groups in an
        arrow's label. `cells` has words for the members in a box, and `cell` is the last to act.
        """
        visited: dict[str, None] = {}
        verdicts: dict[Judged, str] = {}
        cell = None
        for change in [trail.follow(event) for event in self._unread for trail in self.trails]:
            visited |= {item.id: None for item in change.visited if item not in self._members}
            verdicts |= change.verdicts
            cell = next((_cell(item) for item in change.visited if item in self._members), cell)
        self._unread.clear()
        marks: Json = {"verdicts": {}, "lines": {}, "cells": {}}
        for judged, verdict in verdicts.items():
            if isinstance(judged, Line):
                arrow = judged.arrow
                holder = arrow.source if arrow.is_loop else arrow  # A loop's text is in its box.
                place = f"{holder.id} {arrow.lines[judged.number]}"
                marks["lines"][place] = verdict[:1]
            elif judged in self._members:
                marks["cells"][_cell(judged)] = verdict
            else:
                marks["verdicts"][judged.id] = verdict[:1]
        return marks | {"visited": list(visited), "cell": cell}


def _cell(member: Box | Arrow) -> str:
    """The id that Graphviz gives to a member's cell."""
    return f"a_{member.id}"


def figure_of(saga: Definition) -> str:
    """The name by which frames refer to a saga's diagrams."""
    return f"{saga.name} {saga.version}"


def _frames(saga: Definition, events: Sequence[Event], diagrams: Diagrams) -> Iterator[Json]:
    family = {(each.name, each.version): each for each in saga.family()}
    told = [
        (message, passage.times)
        for section in orchestrated(saga, events).sections
        for passage in section.passages
        for message in passage.messages
    ]
    instances: dict[str, _Instance] = {}
    events_read = 0
    for number, (message, times) in enumerate(told, 1):
        assert message.turn is not None
        end = len(events) if number == len(told) else _end_of(message, events)
        for event in events[events_read:end]:
            if its_saga := family.get((event.saga, event.version)):
                if event.id not in instances:
                    instances[event.id] = _Instance(len(instances), its_saga, diagrams)
                instances[event.id].add(event)
        events_read = max(events_read, end)
        root, acting = next(iter(instances.values())), instances[message.turn.event.id]
        marks, step = acting.marks(), message.turn.transition
        trails = (*acting.trails, *root.trails)
        yield marks | {
            "kind": message.kind,
            "from": message.sender.label,
            "to": message.receiver.label,
            "text": " ".join(message.lines),
            "says": explain(message.turn),
            "times": times,
            "unwinding": message.unwinding,
            "status": root.trails[0].status,
            "here": list({trail.here.id: None for trail in trails if trail.here}),
            "instance": acting.number,
            "figure": acting.figure,
            "started_by": words.clean(_started_by(message.turn.event)) if acting.number else "",
            "starts": message.kind == "command" and step and step.child and figure_of(step.child),
        }


def _end_of(message: Message, events: Sequence[Event]) -> int:
    """How many events a message's frame shows. A signal is shown with the move that it causes."""
    assert message.turn is not None
    event, end = message.turn.event, message.turn.place + 1
    causes_a_move = end < len(events) and (events[end].kind, events[end].name) == (
        "moved",
        event.name,
    )
    return end + (event.kind == "signal" and causes_a_move)


def _started_by(event: Event) -> str:
    """The step that started a child, with which its id ends: "order-1#send_parcel.3"."""
    return event.id.rpartition("#")[2].rpartition(".")[0]
