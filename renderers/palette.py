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
    "abort": (ORANGE, "#FFFFFF"),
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

# One Mermaid text is drawn on light pages and on dark ones, and a site such as MkDocs Material sets
# the labels' colour itself. So labels keep the page's colour, fills are tints through which the
# page shows, and lines are neither dark nor light.
_MID_GREY = "#808080"
_MID_TONES = {
    DARK: _MID_GREY,
    GREY: _MID_GREY,
    FAINT: f"{_MID_GREY}99",
    GREEN: "#008A66",
    PURPLE: "#9B5FC0",
    HERE: "#E0407F",
    EMPHASES["red"][0]: "#DC4437",
    EMPHASES["amber"][0]: "#A87000",
}
_MOST_OPACITY = 0x38
_HEAT_TINTS = ("#FFFFFF00", "#FFB00020", "#FF900036", "#FF680044", "#F8401855", "#E8181866")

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
        name, border = f"{box.role}Box", _BORDERS.get(box.role, "")
        line, fill = box_colours(box)[0], _mermaid_fill(box)
        if (mark := box.emphasis) != Mark():
            level = "" if mark.heat is None else f"heat{heat_level(mark.heat)}"
            name = "_".join(filter(None, [name, mark.colour, mark.line, level]))
            if mark.line:
                border = f",stroke-width:3px,stroke-dasharray:{_DASHES[mark.line]}"
        if box.here:
            name, line, border = "here", HERE, ",stroke-width:5px"
        elif marked and not box.visited:
            name, line, fill, border = "unvisited", FAINT, _tint("#FFFFFF"), ""
        look = Look(name, f"fill:{fill},stroke:{_MID_TONES.get(line, line)}{border}")
        classes.setdefault(look, []).append(box.id)
    return classes


def _mermaid_fill(box: Box) -> str:
    if box.emphasis.heat is not None:
        return _HEAT_TINTS[heat_level(box.emphasis.heat)]
    fill = box_colours(box)[1]
    is_a_dot = box.role in ("start", "junction") and not box.title + box.notes + box.remarks
    return _MID_TONES.get(fill, fill) if is_a_dot else _tint(_MID_TONES.get(fill, fill))


def _tint(fill: str) -> str:
    """The most transparent colour that looks like `fill` on white, or a paler one if it is dark."""
    depths = [255 - part for part in bytes.fromhex(fill[1:])]
    if len(set(depths)) == 1:  # A tint of black would not show on a dark page.
        return f"{_MID_GREY}{min(depths[0], _MOST_OPACITY):02X}"
    parts = [round(255 - 255 * depth / max(depths)) for depth in depths]
    return "#" + bytes([*parts, min(max(depths), _MOST_OPACITY)]).hex().upper()


def arrow_style(arrow: Arrow, marked: bool) -> str:
    colour = arrow_colour(arrow)
    width = arrow_width(arrow, 2.5 if arrow.role == "forward" else 1.8)
    if marked:
        colour, width = (colour, 4) if arrow.visited else (FAINT, 1)
    dashes = f",stroke-dasharray:{_DASHES[arrow.emphasis.line]}" if arrow.emphasis.line else ""
    return f"stroke:{_MID_TONES.get(colour, colour)},stroke-width:{width:g}px{dashes}"
