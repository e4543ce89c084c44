"""Colours, chosen to stay apart for colour-blind readers. Shapes and words repeat their meaning."""

import math
from typing import NamedTuple

from sagafsm.rendering import Mark

from .model import Arrow, Box

INK = "#1F2328"
GREY = "#57606A"
FAINT = "#AFB8C1"
BLUE = "#0072B2"
ORANGE = "#B84A00"
GREEN = "#00795A"
PURPLE = "#7A3E9D"
DARK = "#333333"
HERE = "#C2185B"
UNDO_LANE = "#FFF7F0"

BOXES = {
    "start": (DARK, DARK),
    "state": (BLUE, "#E3F1FA"),
    "step": (BLUE, "#E3F1FA"),
    "pivot": (BLUE, "#FFF6C9"),
    "choice": (BLUE, "#FFFFFF"),
    "wait": (BLUE, "#FFFFFF"),
    "undo": (ORANGE, "#FDEBDD"),
    "junction": (ORANGE, ORANGE),
    "completed": (GREEN, "#DDF3EA"),
    "compensated": (ORANGE, "#FDEBDD"),
    "stuck": (DARK, DARK),
}
"""Line and fill."""

ARROWS = {
    "forward": BLUE,
    "pivot": BLUE,
    "otherwise": PURPLE,
    "fails": ORANGE,
    "doubt": ORANGE,
    "undo": ORANGE,
    "stuck": DARK,
    "never": GREY,
}

IN_THE_DARK = {
    INK: "#E6EDF3",
    GREY: "#9DA7B3",
    BLUE: "#58B4F0",
    ORANGE: "#FFA066",
    GREEN: "#4AD1A5",
    PURPLE: "#CFA3F0",
    DARK: "#C9D1D9",
    UNDO_LANE: "#1F1813",
    "#FFFFFF": "#0D1117",
    "#E3F1FA": "#10293D",
    "#FFF6C9": "#3A3210",
    "#FDEBDD": "#38200F",
    "#DDF3EA": "#0F3026",
}

EMPHASES = {
    "green": (GREEN, "#C9F0D6"),
    "red": ("#B3261E", "#FFDAD6"),
    "amber": ("#8A5A00", "#FFE9A8"),
    "grey": (GREY, "#F0F2F4"),
}
"""Line and fill, for each colour that a mark can have."""
HEAT = ("#FFFFFF", "#FFF3C4", "#FEDB8B", "#FDB863", "#F98E5F", "#F2685C")
"""Fills from no heat to the most. `INK` can be read on each."""

_DASHES = {"thick": "0", "dashed": "8 4", "dotted": "2 4"}
_BORDERS = {
    "undo": ",stroke-dasharray:5 3",
    "pivot": ",stroke-width:3px",
    "completed": ",stroke-width:3px",
    "compensated": ",stroke-width:3px",
}


class Look(NamedTuple):
    name: str
    css: str


def heat_level(heat: float) -> int:
    """A place in `HEAT`. Any heat at all is told from none."""
    return math.ceil(min(max(heat, 0), 1) * (len(HEAT) - 1))


def box_colours(box: Box) -> tuple[str, str]:
    """Line and fill."""
    colour, heat = box.emphasis.colour, box.emphasis.heat
    line, fill = EMPHASES[colour] if colour else BOXES[box.role]
    return line, fill if heat is None else HEAT[heat_level(heat)]


def arrow_colour(arrow: Arrow) -> str:
    colour = arrow.emphasis.colour
    return EMPHASES[colour][0] if colour else ARROWS[arrow.role]


def arrow_width(arrow: Arrow, usual: float) -> float:
    if arrow.emphasis.heat is not None:
        return 1 + 0.7 * heat_level(arrow.emphasis.heat)
    return 3.6 if arrow.emphasis.line == "thick" else usual


def box_classes(boxes: list[Box], marked: bool) -> dict[Look, list[str]]:
    """Mermaid's classes, each with the ids of its boxes."""
    classes: dict[Look, list[str]] = {}
    for box in boxes:
        line, fill = box_colours(box)
        text = "#FFFFFF" if box.role == "stuck" else INK
        look = Look(
            f"{box.role}Box", f"fill:{fill},stroke:{line},color:{text}{_BORDERS.get(box.role, '')}"
        )
        if (mark := box.emphasis) != Mark():
            level = "" if mark.heat is None else f"heat{heat_level(mark.heat)}"
            name = "_".join(filter(None, [look.name, mark.colour, mark.line, level]))
            border = f",stroke-width:3px,stroke-dasharray:{_DASHES[mark.line]}" if mark.line else ""
            css = f"fill:{fill},stroke:{line},color:{text}{border or _BORDERS.get(box.role, '')}"
            look = Look(name, css)
        if box.here:
            look = Look("here", f"fill:{fill},stroke:{HERE},color:{text},stroke-width:5px")
        elif marked and not box.visited:
            look = Look("unvisited", f"fill:#FFFFFF,stroke:{FAINT},color:{GREY}")
        classes.setdefault(look, []).append(box.id)
    return classes


def arrow_style(arrow: Arrow, marked: bool) -> str:
    # Mermaid's page may be dark, where DARK would vanish.
    colour = "#808080" if arrow.role == "stuck" else arrow_colour(arrow)
    width = arrow_width(arrow, 2.5 if arrow.role == "forward" else 1.8)
    if marked:
        colour, width = (colour, 4) if arrow.visited else (FAINT, 1)
    dashes = f",stroke-dasharray:{_DASHES[arrow.emphasis.line]}" if arrow.emphasis.line else ""
    return f"stroke:{colour},stroke-width:{width:g}px{dashes}"
