"""Picks the diagram, and the run to show on it, that a drawing asks for."""

from collections.abc import Sequence

from sagafsm.rendering import Drawing
from sagafsm.views import Event

from .flow import flow_diagram
from .marks import mark
from .model import Diagram
from .states import states_diagram

DIAGRAMS = {"flow": flow_diagram, "states": states_diagram}


def events_of(drawing: Drawing) -> Sequence[Event]:
    """A real instance's history, or else that of a simulated run."""
    if drawing.history is not None:
        return drawing.history
    from .scenario import play  # Slow to import, and most drawings show no run.

    return play(drawing.definition, drawing.fail, drawing.take)


def diagram_of(drawing: Drawing) -> Diagram:
    events = events_of(drawing) if drawing.shows_a_run else None
    as_child = (
        any(event.by == "parent" and event.id == events[0].id for event in events)
        if events
        else False
    )
    diagram = DIAGRAMS[drawing.view](drawing.definition, as_child=as_child)
    if events is not None:
        mark(diagram, drawing.definition, events)
    return diagram
