"""Picks the diagram that a drawing asks for."""

from sagafsm.rendering import Drawing

from .model import Diagram
from .states import states_diagram


def diagram_of(drawing: Drawing) -> Diagram:
    return states_diagram(drawing.definition)
