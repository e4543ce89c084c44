"""A diagram in Graphviz's DOT."""

import itertools
import math

import graphviz

from sagafsm.rendering import Drawing, Renderer

from . import looks, palette
from .ladder.geometry import (
    LABEL_SIZE,
    TITLE_SIZE,
    Geometry,
    Point,
)
from .ladder.wiring import Crowded, Wire, wires
from .model import Diagram
from .ranks import Remedies, add_ranked
from .views import diagram_of

_FONT = "Arial"
_CORNER, _ARROWHEAD = 8, 9


def dot_source(
    diagram: Diagram, *, whole_lines: bool = False, remedies: Remedies | None = None
) -> str:
    """The diagram as DOT text.

    Arrows to one box can share the end of a line. With `whole_lines` each is drawn all the way, so
    that a page can light it up alone. `remedies` are for a diagram that is not a ladder.
    """
    graph = graphviz.Digraph("saga")
    graph.attr(id=f"{diagram.prefix}diagram", bgcolor="white", pad="0.2", fontname=_FONT)
    graph.attr("node", fontname=_FONT, fontsize=str(TITLE_SIZE), fontcolor=palette.INK)
    graph.attr("edge", fontname=_FONT, fontsize=str(LABEL_SIZE), arrowsize="0.75")
    if diagram.caption:
        graph.attr(label=f"<{looks.beside([' ', *diagram.caption])}>", fontcolor=palette.GREY)
    if remedies or not (diagram.view == "flow" and _add_ladder(graph, diagram, whole_lines)):
        add_ranked(graph, diagram, remedies or Remedies())
    return str(graph.source)


def _add_ladder(graph: graphviz.Digraph, diagram: Diagram, whole_lines: bool) -> bool:
    """Add the `flow` view, already laid out, unless it is too crowded for that."""
    geometry = Geometry(diagram)
    try:
        laid = wires(diagram, geometry)
    except Crowded:
        return False
    graph.attr(layout="nop2")  # It keeps every position as given.
    # An edit moves most boxes. So that its diff stays small, all positions are on one last line.
    places = graphviz.Digraph()
    for box, rect in geometry.rects.items():
        look = looks.sized(looks.node(box, diagram), rect.size)
        places.node(box.id, pos=_point(rect.centre), width=look.pop("width"))
        graph.node(box.id, **look)
    for number, (column, boxes) in enumerate(geometry.lanes.items()):
        left, top, right, bottom = geometry.backdrop(column)
        with graph.subgraph(name=f"cluster_{number}") as lane:
            lane.attr(id=f"{diagram.prefix}lane{number}", label="", style="rounded,filled")
            lane.attr(color=palette.UNDO_LANE)
            for box in boxes:
                lane.node(box.id)
        with places.subgraph(name=f"cluster_{number}") as lane:
            lane.attr(bb=f"{_point((left, bottom))},{_point((right, top))}")
    for arrow in sorted(diagram.arrows, key=lambda arrow: arrow.visited):
        wire = laid[arrow]
        look, place = looks.edge(arrow, diagram), _line(wire, whole=whole_lines or arrow.visited)
        if wire.label:
            look["label"] = f"<{looks.beside(arrow.beside, margin=1)}>"
            place["lp"] = _point(wire.label.centre)
        # Two statements with the same key are about one edge.
        graph.edge(arrow.source.id, arrow.target.id, key=arrow.id, **look)
        places.edge(arrow.source.id, arrow.target.id, key=arrow.id, **place)
    graph.body.append(f"\t{' '.join(line.strip() for line in places.body)}\n")
    return True


def is_a_ladder(source: str) -> bool:
    return "\n\tlayout=nop2\n" in source


def _line(wire: Wire, *, whole: bool) -> dict[str, str]:
    """A line with rounded corners, as the Bezier curves that `pos` takes."""
    joins = wire.own != wire.points and not whole
    *points, tip = wire.own if joins else wire.points
    end = _towards(tip, points[-1], 2.5 if joins else _ARROWHEAD)
    tip = _towards(tip, points[-1], -2.5 if joins else 0.5)
    curve = [points[0]]
    for (before, corner), after in zip(
        itertools.pairwise(points), [*points[2:], end], strict=False
    ):
        radius = min(_CORNER, math.dist(before, corner) / 2, math.dist(corner, after) / 2)
        entering, leaving = _towards(corner, before, radius), _towards(corner, after, radius)
        curve += [curve[-1], entering, entering, corner, corner, leaving]
    curve += [curve[-1], _towards(end, curve[-1], 1), end]
    pos = " ".join([f"e,{_point(tip)}", *map(_point, curve)])
    return {"pos": pos, "arrowhead": "dot"} if joins else {"pos": pos}


def _towards(start: Point, end: Point, length: float) -> Point:
    """The point that is `length` away from `start`, in the direction of `end`."""
    share = length / (math.dist(start, end) or 1)
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share


def _point(point: Point) -> str:
    """A point as DOT writes it. Its y grows up the page, and ours grows down."""
    return f"{round(point[0], 1):g},{round(0 - point[1], 1):g}"


def draw(drawing: Drawing) -> str:
    return dot_source(diagram_of(drawing))


DOT = Renderer(draw, ".dot", ("states", "flow"))
