"""Picks the diagram, and the run to show on it, that a drawing asks for."""

from collections.abc import Sequence

from sagafsm.rendering import Drawing, Marks
from sagafsm.views import Event

from .flow import flow_diagram
from .marking import add_marks
from .model import Diagram
from .overlay import mark
from .states import states_diagram

DIAGRAMS = {"flow": flow_diagram, "states": states_diagram}


def events_of(drawing: Drawing) -> Sequence[Event]:
    """A real instance's history, or else that of a simulated run."""
    if drawing.history is not None:
        return drawing.history
    from . import scenario  # Slow to import, and most drawings show no run.

    events = scenario.play(drawing.definition, drawing.fail, drawing.take)
    scenario.warn_of_errors(drawing.definition)
    return events


def diagram_of(drawing: Drawing) -> Diagram:
    build, saga, marks = DIAGRAMS[drawing.view], drawing.definition, drawing.marks
    events = events_of(drawing) if drawing.shows_a_run else ()
    was_recalled = any(event.by == "parent" and event.id == events[0].id for event in events)
    diagram = build(saga, as_child=was_recalled)
    if drawing.shows_a_run:
        mark(diagram, saga, events)
    if marks != Marks():
        add_marks(diagram, saga, marks)
    return diagram
