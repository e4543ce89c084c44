"""Colours, chosen to stay apart for colour-blind readers. Shapes and words repeat their meaning."""

from typing import NamedTuple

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

_BORDERS = {
    "undo": ",stroke-dasharray:5 3",
    "pivot": ",stroke-width:3px",
    "completed": ",stroke-width:3px",
    "compensated": ",stroke-width:3px",
}


class Look(NamedTuple):
    name: str
    css: str


def box_classes(boxes: list[Box], marked: bool) -> dict[Look, list[str]]:
    """Mermaid's classes, each with the ids of its boxes."""
    classes: dict[Look, list[str]] = {}
    for box in boxes:
        line, fill = BOXES[box.role]
        text = "#FFFFFF" if box.role == "stuck" else INK
        look = Look(
            f"{box.role}Box", f"fill:{fill},stroke:{line},color:{text}{_BORDERS.get(box.role, '')}"
        )
        if box.here:
            look = Look("here", f"fill:{fill},stroke:{HERE},color:{text},stroke-width:5px")
        elif marked and not box.visited:
            look = Look("unvisited", f"fill:#FFFFFF,stroke:{FAINT},color:{GREY}")
        classes.setdefault(look, []).append(box.id)
    return classes


def arrow_style(arrow: Arrow, marked: bool) -> str:
    # Mermaid's page may be dark, where DARK would vanish.
    colour = "#808080" if arrow.role == "stuck" else ARROWS[arrow.role]
    width = 2.5 if arrow.role == "forward" else 1.8
    if marked:
        colour, width = (colour, 4) if arrow.visited else (FAINT, 1)
    return f"stroke:{colour},stroke-width:{width}px"
