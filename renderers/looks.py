"""How boxes and arrows look in Graphviz, as attributes and HTML-like labels."""

import html
import math

from . import palette
from .ladder.geometry import (
    LABEL_SIZE,
    NOTE_SIZE,
    PART_SIZE,
    TITLE_SIZE,
    Point,
    parts_across,
    text_size,
)
from .model import Arrow, Box, Diagram

_SECOND_BORDER = 8
_ROUNDED = {"shape": "box", "style": "rounded,filled"}
_END = {**_ROUNDED, "peripheries": "2"}
_SHAPES = {
    "start": {"shape": "circle", "style": "filled", "width": "0.2", "height": "0.2"},
    "state": _ROUNDED,
    "step": _ROUNDED,
    "pivot": {"shape": "hexagon", "style": "filled", "penwidth": "2.6"},
    "choice": {"shape": "diamond", "style": "filled"},
    "wait": {"shape": "polygon", "sides": "4", "skew": "0.1", "style": "filled"},
    "abort": _ROUNDED,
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


def node(box: Box, diagram: Diagram) -> dict[str, str]:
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


def sized(look: dict[str, str], size: Point) -> dict[str, str]:
    """A node's look, with a size that does not depend on the machine's fonts."""
    width, height = ((side - _SECOND_BORDER * ("peripheries" in look)) / 72 for side in size)
    return look | {"fixedsize": "shape", "width": f"{width:.2f}", "height": f"{height:.2f}"}


def _box_label(box: Box, line: str) -> str:
    if not box.title:
        return ""
    rows = _rows(box.title, TITLE_SIZE, bold=box.role in ("pivot", "stuck"))
    rows += _rows(box.notes, NOTE_SIZE) + _rows(box.loop_lines, LABEL_SIZE)
    rows += _rows(box.remarks, NOTE_SIZE, bold=True)
    if box.parts:
        across = parts_across(box)
        cells = [_cell(part, line) for part in box.parts]
        grid = ["".join(cells[first : first + across]) for first in range(0, len(cells), across)]
        rows.append(f"<TD>{table(grid, spacing=4)}</TD>")
    return f"<{table(rows)}>"


def _cell(part: Box, line: str) -> str:
    """A member of a parallel block. With a title, it gets an SVG group whose id is "a_ID"."""
    mark, fill = part.emphasis, "white"
    if mark.colour or mark.heat is not None:
        line, fill = palette.box_colours(part)
    rows = _rows(part.title, PART_SIZE) + _rows(part.notes, NOTE_SIZE)
    rows += _rows(part.remarks, NOTE_SIZE, bold=True)
    style = f"rounded,{mark.line}" if mark.line in ("dashed", "dotted") else "rounded"
    return (
        f'<TD ID="{part.id}" TITLE=" " BORDER="{2 if mark.line else 1}" STYLE="{style}" '
        f'COLOR="{line}" BGCOLOR="{fill}" CELLPADDING="{4 if mark.line else 5}">'
        f"{table(rows)}</TD>"
    )


def edge(arrow: Arrow, diagram: Diagram) -> dict[str, str]:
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


def beside(lines: list[str], *, margin: int = 0, centred: bool = False) -> str:
    """A table of lines that are aligned on the left, as they stand beside an arrow, or `centred`.

    With a `margin` at either side, it is as wide as they may be in any reader's font.
    """
    align = "" if centred else ' ALIGN="LEFT"'
    if not margin:
        return table(_rows(lines, LABEL_SIZE, cell=align))
    width, gap = math.ceil(text_size(lines, LABEL_SIZE)[0]), f'<TD WIDTH="{margin}"></TD>'
    rows = _rows(lines, LABEL_SIZE, cell=f'{align} WIDTH="{width}"')
    return table([gap + row + gap for row in rows])


def table(rows: list[str], *, spacing: int = 0, size: tuple[int, int] | None = None) -> str:
    """A table without borders. With a `size`, it is not stretched to fill the cell around it."""
    fixed = f' FIXEDSIZE="TRUE" WIDTH="{size[0]}" HEIGHT="{size[1]}"' if size else ""
    inner = "".join(f"<TR>{row}</TR>" for row in rows)
    return f'<TABLE BORDER="0" CELLSPACING="{spacing}" CELLPADDING="0"{fixed}>{inner}</TABLE>'


def _rows(lines: list[str], size: int, *, bold: bool = False, cell: str = "") -> list[str]:
    """A cell for each line, because some versions of Graphviz set lines of one cell too close."""
    rows = []
    for line in lines:
        text = f"<B>{_text(line)}</B>" if bold else _text(line)
        height = round(text_size([line], size)[1])
        rows.append(f'<TD HEIGHT="{height}"{cell}><FONT POINT-SIZE="{size}">{text}</FONT></TD>')
    return rows


def _text(text: str) -> str:
    """Escape text. Graphviz expands backslashes even in HTML, and older ones trip over "]"."""
    return html.escape(text.replace("\\", "\\\\"), quote=False).replace("]", "&#93;")
