"""Colours, chosen to stay apart for colour-blind readers. Shapes and words repeat their meaning."""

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
