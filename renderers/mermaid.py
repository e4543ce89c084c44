"""Diagrams in Mermaid."""

import warnings

from sagafsm.rendering import DiagramWarning, Drawing, Renderer

from . import palette
from .flowchart import flowchart
from .sequence import choreographed, orchestrated
from .templating import fill
from .views import diagram_of, events_of

MOST_CHARACTERS = 50_000
MOST_FLOWCHART_EDGES = 500


def draw(drawing: Drawing) -> str:
    values: dict[str, object] = {"saga": drawing.definition, "palette": palette}
    if drawing.view == "sequence":
        tell = choreographed if drawing.choreography else orchestrated
        values["sequence"] = tell(drawing.definition, events_of(drawing))
    else:
        values["diagram"] = diagram = diagram_of(drawing)
        if drawing.view == "flow":
            values["chart"] = chart = flowchart(diagram)
            edges = len(chart.links)
            _warn_if_over(drawing, edges, MOST_FLOWCHART_EDGES, "edges", "maxEdges")
    text = fill(f"{drawing.view}.mmd.j2", drawing.templates, **values)
    _warn_if_over(drawing, len(text), MOST_CHARACTERS, "characters", "maxTextSize")
    return text


def _warn_if_over(drawing: Drawing, count: int, most: int, unit: str, setting: str) -> None:
    if count > most:
        message = (
            f"The {drawing.view} view of saga '{drawing.definition.name}' has {count:,} {unit}, "
            f"and Mermaid draws at most {most:,} unless its {setting} is raised. "
            "Use -f svg, or split the saga with subsaga(...)."
        )
        warnings.warn(message, DiagramWarning, stacklevel=4)


MERMAID = Renderer(draw, ".mmd")
