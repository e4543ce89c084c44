"""A diagram in Graphviz's DOT."""

import html

import graphviz

from sagafsm.rendering import Drawing, Renderer

from . import palette
from .model import Diagram
from .views import diagram_of

_FONT = "Arial"
_ROUNDED = {"shape": "box", "style": "rounded,filled"}
_END = {**_ROUNDED, "peripheries": "2", "width": "1.5", "height": "0.4"}
_SHAPES = {
    "start": {"shape": "circle", "style": "filled", "width": "0.2", "height": "0.2"},
    "state": {**_ROUNDED, "width": "1.5", "height": "0.42"},
    "completed": _END,
    "compensated": _END,
}
_STROKES = {
    "forward": ("solid", 1.8),
    "pivot": ("solid", 3.4),
    "otherwise": ("dashed", 1.4),
    "fails": ("dashed", 1.2),
    "doubt": ("dotted", 1.4),
    "undo": ("dashed", 1.4),
    "stuck": ("dotted", 1.6),
    "never": ("dotted", 1.0),
}


def dot_source(diagram: Diagram) -> str:
    graph = graphviz.Digraph("saga")
    graph.attr(bgcolor="white", pad="0.2", fontname=_FONT, nodesep="0.4", ranksep="0.35")
    graph.attr("node", fontname=_FONT, fontsize="13", penwidth="1.4")
    graph.attr("edge", fontname=_FONT, fontsize="11", arrowsize="0.75")
    for box in diagram.boxes:
        line, fill = palette.BOXES[box.role]
        label = "<" + "<BR/>".join(map(_text, box.title + box.notes)) + ">" if box.title else ""
        graph.node(box.id, label, color=line, fillcolor=fill, **_SHAPES[box.role])
    for arrow in diagram.arrows:
        colour, (style, width) = palette.ARROWS[arrow.role], _STROKES[arrow.role]
        label = "<" + "<BR/>".join(map(_text, arrow.lines)) + ">" if arrow.lines else ""
        ends = (arrow.target, arrow.source) if arrow.backward else (arrow.source, arrow.target)
        graph.edge(
            ends[0].id,
            ends[1].id,
            label,
            color=colour,
            fontcolor=colour,
            style=style,
            penwidth=str(width),
            dir="back" if arrow.backward else None,
        )
    return str(graph.source)


def _text(text: str) -> str:
    """Graphviz expands backslashes even in an HTML label, and older ones trip over "]"."""
    return html.escape(text.replace("\\", "\\\\"), quote=False).replace("]", "&#93;")


def draw(drawing: Drawing) -> str:
    return dot_source(diagram_of(drawing))


DOT = Renderer(draw, ".dot", ("states", "flow"))
