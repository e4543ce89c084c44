"""A diagram, apart from the language that it is written in. All its text is unescaped."""

from typing import Literal

import attrs

BoxRole = Literal[
    "start",
    "state",
    "step",
    "pivot",
    "choice",
    "wait",
    "undo",
    "junction",
    "completed",
    "compensated",
    "stuck",
]
ArrowRole = Literal["forward", "pivot", "otherwise", "fails", "doubt", "undo", "stuck", "never"]
Key = tuple[str, ...]
"""What a box or an arrow stands for: a kind, and then names. `overlay` finds things by these.

    Box                              Arrow
    ("state", state)                 ("started", state)
    ("step", transition, target)     ("chosen", transition, source), from a state to a step's box
    ("undo", transition, target)     ("moved", transition, source)
    ("fork", state)                  ("otherwise", transition, source, target)
    ("start",), ("stuck",)           ("undo", transition, source), in the `states` view
    ("compensated",)                 ("stuck", the id of the source box)
"""


@attrs.define(eq=False)
class Box:
    """A node of a diagram. `row` and `column` place it in the ladder of the `flow` view."""

    id: str
    role: BoxRole
    title: list[str]
    notes: list[str] = attrs.Factory(list)
    parts: list[list[str]] = attrs.Factory(list)
    """The members of a parallel block: each a name, and then its notes."""
    row: int = 0
    column: int = 0
    spine: bool = False
    """On the happy path."""
    visited: bool = False
    verdict: str = ""
    """How its calls ended in the marked run."""
    here: str = ""
    """The status of the marked instance, if it stands here."""

    @property
    def part_lines(self) -> list[str]:
        return [f"• {name} {', '.join(notes)}" for name, *notes in self.parts]

    @property
    def remarks(self) -> list[str]:
        """The marks in words, for those who cannot tell by colour."""
        remarks = [self.verdict] if self.verdict else []
        if self.here:
            remarks.append(f"▶ now: {self.here}")
        return remarks


@attrs.define(eq=False)
class Arrow:
    id: str
    source: Box
    target: Box
    role: ArrowRole
    lines: list[str] = attrs.Factory(list)
    spine: bool = False
    backward: bool = False
    """It points up the page."""
    from_lane: bool = False
    """It stands for an arrow from every compensation, so it starts at the edge of their lane."""
    visited: bool = False
    verdict: str = ""


@attrs.define(eq=False)
class Diagram:
    """Boxes and arrows, each of which can be looked up by the `Key` that it stands for."""

    name: str
    view: str
    prefix: str = ""
    """Begins every id, so that several diagrams can share a page."""
    caption: list[str] = attrs.Factory(list)
    boxes: list[Box] = attrs.Factory(list)
    arrows: list[Arrow] = attrs.Factory(list)
    box_of: dict[Key, Box] = attrs.Factory(dict)
    arrow_of: dict[Key, Arrow] = attrs.Factory(dict)
    marked: bool = False
    """It shows the path of a run."""

    def box(self, key: Key, role: BoxRole, title: list[str], notes: list[str] | None = None) -> Box:
        # Ids are made up, because DOT and Mermaid each misread some names.
        box = Box(f"{self.prefix}n{len(self.boxes)}", role, title, notes or [])
        self.boxes.append(box)
        self.box_of[key] = box
        return box

    def arrow(self, key: Key, source: Box, target: Box, role: ArrowRole, lines: list[str]) -> Arrow:
        arrow = Arrow(f"{self.prefix}e{len(self.arrows)}", source, target, role, lines)
        self.arrows.append(arrow)
        self.arrow_of[key] = arrow
        return arrow
