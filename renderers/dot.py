"""A diagram in Graphviz's DOT."""

import html
import itertools
import math

import graphviz

from sagafsm.rendering import Drawing, Renderer

from . import palette
from .ladder.geometry import (
    LABEL_SIZE,
    NOTE_SIZE,
    PART_SIZE,
    TITLE_SIZE,
    Geometry,
    Point,
    parts_across,
)
from .ladder.wiring import Wire, wires
from .model import Arrow, Box, Diagram
from .views import diagram_of

_FONT = "Arial"
_CORNER, _ARROWHEAD, _SECOND_BORDER = 8, 9, 8
_ROUNDED = {"shape": "box", "style": "rounded,filled"}
_END = {**_ROUNDED, "peripheries": "2"}
_SHAPES = {
    "start": {"shape": "circle", "style": "filled", "width": "0.2", "height": "0.2"},
    "state": _ROUNDED,
    "step": _ROUNDED,
    "pivot": {"shape": "hexagon", "style": "filled", "penwidth": "2.6"},
    "choice": {"shape": "diamond", "style": "filled"},
    "wait": {"shape": "polygon", "sides": "4", "skew": "0.1", "style": "filled"},
    "undo": {**_ROUNDED, "style": "rounded,filled,dashed"},
    "junction": {"shape": "diamond", "style": "filled"},
    "completed": _END,
    "compensated": _END,
    "stuck": {"shape": "octagon", "style": "filled", "fontcolor": "white"},
}
_STROKES = {
    "forward": ("solid", 1.8),
    "pivot": ("solid", 3.4),
    "otherwise": ("dashed", 1.4),
    "fails": ("dashed", 1.2),
    "doubt": ("dotted", 1.5),
    "undo": ("dashed", 1.5),
    "stuck": ("dotted", 1.5),
    "never": ("dotted", 1.0),
}


def dot_source(diagram: Diagram, *, whole_lines: bool = False) -> str:
    """The diagram as DOT text.

    Arrows to one box can share the end of a line. With `whole_lines` each is drawn all the way, so
    that a page can light it up alone.
    """
    graph = graphviz.Digraph("saga")
    graph.attr(id=f"{diagram.prefix}diagram", bgcolor="white", pad="0.2", fontname=_FONT)
    graph.attr("node", fontname=_FONT, fontsize=str(TITLE_SIZE), fontcolor=palette.INK)
    graph.attr("edge", fontname=_FONT, fontsize=str(LABEL_SIZE), arrowsize="0.75")
    if diagram.caption:
        graph.attr(
            label=_label([" ", *diagram.caption]), fontsize=str(LABEL_SIZE), fontcolor=palette.GREY
        )
    if diagram.view == "flow":
        _add_ladder(graph, diagram, whole_lines)
    else:
        _add_states(graph, diagram)
    return str(graph.source)


def _add_states(graph: graphviz.Digraph, diagram: Diagram) -> None:
    """Add the `states` view, which Graphviz lays out itself."""
    graph.attr(nodesep="0.35", ranksep="0.4")
    graph.attr("node", width="1.4", height="0.42", margin="0.18,0.06")
    for box in diagram.boxes:
        graph.node(box.id, group="spine" if box.spine else None, **_node(box, diagram))
    for arrow in diagram.arrows:
        look = _edge(arrow, diagram) | ({"weight": "100"} if arrow.spine else {})
        if lines := [*arrow.lines, *filter(None, [arrow.verdict])]:
            # Spaces keep the text clear of its own line, and of the next.
            look["label"] = _label([f"  {line}  " for line in lines])
        if arrow.backward:  # Written downwards, so that it does not turn the ranks over.
            graph.edge(arrow.target.id, arrow.source.id, dir="back", **look)
        else:
            graph.edge(arrow.source.id, arrow.target.id, **look)


def _add_ladder(graph: graphviz.Digraph, diagram: Diagram, whole_lines: bool) -> None:
    """Add the `flow` view, already laid out. The layout `nop2` keeps every position as given."""
    graph.attr(layout="nop2")
    geometry = Geometry(diagram)
    for box, rect in geometry.rects.items():
        look = _node(box, diagram)
        width, height = (side - _SECOND_BORDER * ("peripheries" in look) for side in rect.size)
        look |= {"width": f"{width / 72:.2f}", "height": f"{height / 72:.2f}"}
        graph.node(box.id, pos=_point(rect.centre), fixedsize="shape", **look)
    for number, (column, boxes) in enumerate(geometry.lanes.items()):
        left, top, right, bottom = geometry.backdrop(column)
        with graph.subgraph(name=f"cluster_{number}") as lane:
            lane.attr(id=f"{diagram.prefix}lane{number}", label="", style="rounded,filled")
            lane.attr(
                color=palette.UNDO_LANE, bb=f"{_point((left, bottom))},{_point((right, top))}"
            )
            for box in boxes:
                lane.node(box.id)
    laid = wires(diagram, geometry)
    for arrow in sorted(diagram.arrows, key=lambda arrow: arrow.visited):
        wire = laid[arrow]
        look = _edge(arrow, diagram) | _line(wire, whole=whole_lines or arrow.visited)
        if wire.label:
            look |= {"label": _label(arrow.lines), "lp": _point(wire.label.centre)}
        graph.edge(arrow.source.id, arrow.target.id, **look)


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


def _node(box: Box, diagram: Diagram) -> dict[str, str]:
    line, fill = palette.box_colours(box)
    look = {"id": box.id, "class": box.role, "color": line, "fillcolor": fill, "penwidth": "1.4"}
    look |= _SHAPES[box.role]
    if border := box.emphasis.line:
        style = look["style"].removesuffix(",dashed") + ("" if border == "thick" else f",{border}")
        look |= {"style": style, "penwidth": "2" if "peripheries" in look else "3"}
    if diagram.marked and not box.visited:
        look |= {"color": palette.FAINT, "fillcolor": "white", "fontcolor": palette.GREY}
    elif box.here:
        look |= {"color": palette.HERE, "penwidth": "2" if "peripheries" in look else "3.6"}
    return {"label": _box_label(box, look["color"]), **look}


def _box_label(box: Box, line: str) -> str:
    if not box.title:
        return ""
    is_bold = box.role in ("pivot", "stuck")
    rows = [f"<B>{_text(each)}</B>" if is_bold else _text(each) for each in box.title]
    rows += [_small(each) for each in box.notes]
    remarks = [_small(each, bold=True) for each in box.remarks]
    if not box.parts:
        return f"<{'<BR/>'.join(rows + remarks)}>"
    across = parts_across(box)
    table = [f'<TR><TD COLSPAN="{across}">{"<BR/>".join(rows + remarks)}</TD></TR>']
    for first in range(0, len(box.parts), across):
        cells = (_cell(part, line) for part in box.parts[first : first + across])
        table.append(f"<TR>{''.join(cells)}</TR>")
    return f'<<TABLE BORDER="0" CELLSPACING="4" CELLPADDING="0">{"".join(table)}</TABLE>>'


def _cell(part: Box, line: str) -> str:
    """A member of a parallel block. With a title, it gets an SVG group whose id is "a_ID"."""
    mark, fill = part.emphasis, "white"
    if mark.colour or mark.heat is not None:
        line, fill = palette.box_colours(part)
    rows = [_small(each, PART_SIZE) for each in part.title]
    rows += [*map(_small, part.notes), *(_small(each, bold=True) for each in part.remarks)]
    style = f"rounded,{mark.line}" if mark.line in ("dashed", "dotted") else "rounded"
    return (
        f'<TD ID="{part.id}" TITLE=" " BORDER="{2 if mark.line else 1}" STYLE="{style}" '
        f'COLOR="{line}" BGCOLOR="{fill}" CELLPADDING="{4 if mark.line else 5}">'
        f"{'<BR/>'.join(rows)}</TD>"
    )


def _edge(arrow: Arrow, diagram: Diagram) -> dict[str, str]:
    colour, (style, width) = palette.arrow_colour(arrow), _STROKES[arrow.role]
    width = palette.arrow_width(arrow, width)
    if arrow.emphasis.line in ("dashed", "dotted"):
        style = arrow.emphasis.line
    look = {"id": arrow.id, "class": arrow.role, "color": colour, "fontcolor": colour}
    if diagram.marked and not arrow.visited:
        look |= {"color": palette.FAINT, "fontcolor": palette.GREY}
        width = 1.0
    elif diagram.marked:
        width = max(width, 3.0)
    return look | {"style": style, "penwidth": f"{width:g}"}


def _label(lines: list[str]) -> str:
    return "<" + "".join(f'{_text(line)}<BR ALIGN="LEFT"/>' for line in lines) + ">"


def _small(text: str, size: int = NOTE_SIZE, *, bold: bool = False) -> str:
    inner = f"<B>{_text(text)}</B>" if bold else _text(text)
    return f'<FONT POINT-SIZE="{size}">{inner}</FONT>'


def _text(text: str) -> str:
    """Escape text. Graphviz expands backslashes even in HTML, and older ones trip over "]"."""
    return html.escape(text.replace("\\", "\\\\"), quote=False).replace("]", "&#93;")


def draw(drawing: Drawing) -> str:
    return dot_source(diagram_of(drawing))


DOT = Renderer(draw, ".dot", ("states", "flow"))
