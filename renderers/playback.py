"""The runs that the HTML page can play.

A *story* is one run, worked out by the core. It is cut into *frames*, one for each message.
"""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sagafsm.definition import Definition, Transition
from sagafsm.errors import SagaError
from sagafsm.rendering import Drawing
from sagafsm.simulation.faults import REJECT, TIMEOUT, UNAVAILABLE
from sagafsm.views import Event

from .model import Diagram
from .overlay import Trail
from .scenario import play, reasons_of
from .sequence import orchestrated
from .views import events_of

_MOST_WORK = 8_000
"""The most subjects times declarations on a page, because a story can be as long as the saga."""
_FAULT_WORDS = {fault.name: fault.words for fault in (REJECT, UNAVAILABLE, TIMEOUT)}

Diagrams = dict[tuple[str, int], list[Diagram]]
"""The diagrams of a saga and of its children, by name and version."""


class Plot(NamedTuple):
    """A story's place in the page's menus, and the choices that make its run."""

    group: str
    subject: str
    how: str = ""
    fail: Mapping[str, str] = {}
    take: Sequence[str] = ()


def stories(drawing: Drawing, diagrams: Diagrams) -> tuple[list[dict[str, Any]], bool]:
    """The stories, beginning with what the drawing asks for, and whether some were left out."""
    saga = drawing.definition

    def story(plot: Plot, events: Sequence[Event]) -> dict[str, Any]:
        frames = _frames(saga, events, diagrams)
        return {"group": plot.group, "subject": plot.subject, "how": plot.how, "frames": frames}

    found = []
    if drawing.history is not None:
        id = drawing.history[0].id if drawing.history else "not started"
        return [story(Plot("Instance", id), drawing.history)], False
    if drawing.shows_a_run:
        asked = [*drawing.take, *(f"{name}={how}" for name, how in drawing.fail.items())]
        found.append(story(Plot("As asked", ", ".join(asked)), events_of(drawing)))
    plots = _plots(saga)
    size = sum(len(each.named) for each in saga.family())
    stride = math.ceil(len(plots) * max(size, 1) / _MOST_WORK)
    for plot in (plot for subject in plots[::stride] for plot in subject):
        # A saga with errors, or with a very long loop, may have no such run.
        with contextlib.suppress(SagaError):
            found.append(story(plot, play(saga, plot.fail, plot.take)))
    return found, stride > 1


def _plots(saga: Definition) -> list[list[Plot]]:
    """The plots to offer, grouped by subject: the happy path, each branch, and each call."""
    happy: set[str | None] = set()
    with contextlib.suppress(SagaError):
        happy = {event.name for event in play(saga, {})}
    family = saga.family()
    branches = {
        transition.name: [
            Plot("Nothing fails", f"by way of {transition.name}", take=[transition.name])
        ]
        for each in family
        for exits in each.exits.values()
        for transition in exits
        if len(exits) > 1 and transition.name not in happy
    }
    commands = {spec.name: spec for each in family for spec in each.commands()}
    steps = [name for name, spec in commands.items() if isinstance(spec, Transition)]
    undos = [name for name, spec in commands.items() if not isinstance(spec, Transition)]
    return [
        [Plot("Nothing fails", "the happy path")],
        *branches.values(),
        *(list(_failures(saga, name)) for name in steps),
        *(
            [Plot("A compensation fails", name, REJECT.words, fail={name: "reject"})]
            for name in undos
        ),
    ]


def _failures(saga: Definition, name: str) -> Iterator[Plot]:
    hows = _FAULT_WORDS | {reason: f"fails with {reason}" for reason in reasons_of(saga, name)}
    return (Plot("A step fails", name, text, fail={name: how}) for how, text in hows.items())


def _frames(saga: Definition, events: Sequence[Event], diagrams: Diagrams) -> list[dict[str, Any]]:
    """One frame for each message, with what the events up to it change in the diagrams."""
    family = {(each.name, each.version): each for each in saga.family()}
    told = [
        (message, passage.times)
        for section in orchestrated(saga, events).sections
        for passage in section.passages
        for message in passage.messages
    ]
    trails: dict[str, list[Trail]] = {}
    frames, events_read = [], 0
    for number, (message, times) in enumerate(told, 1):
        end = len(events) if number == len(told) else message.event + 1
        visited: dict[str, None] = {}
        verdicts: dict[str, str] = {}
        for event in events[events_read:end]:
            key = event.saga, event.version
            if event.id not in trails:
                trails[event.id] = [Trail(each, family[key]) for each in diagrams.get(key, ())]
            for change in [trail.follow(event) for trail in trails[event.id]]:
                visited |= dict.fromkeys(item.id for item in change.visited)
                verdicts |= {item.id: _symbol(verdict) for item, verdict in change.verdicts.items()}
        events_read = end
        root, acting = trails[events[0].id], trails[events[message.event].id]
        frames.append(
            {
                "kind": message.kind,
                "from": message.sender.label,
                "to": message.receiver.label,
                "text": " ".join(message.lines),
                "times": times,
                "unwinding": message.unwinding,
                "status": root[0].status if root else "",
                "here": list({t.here.id: None for t in (*acting, *root) if t.here}),
                "visited": list(visited),
                "verdicts": verdicts,
            }
        )
    return frames


def _symbol(verdict: str) -> str:
    """The sign that a verdict such as "✓ done" begins with."""
    return verdict[:1]
