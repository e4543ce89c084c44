"""A diagram, apart from the language that it is written in. All its text is unescaped."""

import hashlib
import re
from typing import Literal

import attrs

from sagafsm.rendering import Mark

BoxRole = Literal[
    "start",
    "state",
    "step",
    "pivot",
    "choice",
    "wait",
    "abort",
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

A member of a parallel block is ("step", member, target), and its undo is ("undo", member, target).
These are in `Diagram.part_of`.
"""

_PLAIN_NAME = re.compile(r"(?=.{,40}$)[A-Za-z0-9]+(_[A-Za-z0-9]+)*")


def id_for(key: Key) -> str:
    """An id that depends on the key alone, so that a small edit gives a small diff of the text.

    It begins with the key's kind, so it is never a keyword of DOT or Mermaid. A name that either
    might misread is cut down to its letters and digits, and a digest keeps it apart from others.
    """
    kind, *names = key
    if all(map(_PLAIN_NAME.fullmatch, names)):
        return f"{kind}_{'__'.join(names)}" if names else kind
    hint = "_".join(re.findall("[A-Za-z0-9]+", " ".join(names)))[:24]
    return f"{kind}__{hint}_{hashlib.sha256(ascii(names).encode()).hexdigest()[:10]}"


@attrs.define(eq=False)
class Box:
    """A node of a diagram. `row` and `column` place it in the ladder of the `flow` view."""

    id: str
    role: BoxRole
    title: list[str]
    notes: list[str] = attrs.Factory(list)
    parts: list["Box"] = attrs.Factory(list)
    """The members of a parallel block, which are drawn inside it."""
    loop: "Arrow | None" = None
    """Its arrow to itself, whose text goes inside the box: no layout leaves room for it outside."""
    row: int = 0
    column: int = 0
    spine: bool = False
    """On the happy path."""
    visited: bool = False
    verdict: str = ""
    """How its calls ended in the marked run."""
    here: str = ""
    """The status of the marked instance, if it stands here."""
    tags: list[str] = attrs.Factory(list)
    """The texts of a caller's marks."""
    emphasis: Mark = attrs.Factory(Mark)

    @property
    def part_lines(self) -> list[str]:
        return [
            f"• {' '.join(part.title)} {', '.join(part.notes + part.remarks)}"
            for part in self.parts
        ]

    @property
    def loop_lines(self) -> list[str]:
        first, *rest = (self.loop and self.loop.label) or [""]
        return [f"↺ {first}", *rest] if first else []

    @property
    def remarks(self) -> list[str]:
        """The marks in words, for those who cannot tell by colour."""
        remarks = [*self.tags, *filter(None, [self.verdict])]
        if self.here:
            remarks.append(f"▶ now: {self.here}")
        return remarks


@attrs.define(eq=False)
class Arrow:
    """An edge of a diagram. It may stand for several ways between the same two boxes."""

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
    tags: list[str] = attrs.Factory(list)
    emphasis: Mark = attrs.Factory(Mark)

    @property
    def label(self) -> list[str]:
        """Its lines, with the marks in words."""
        return [*self.lines, *self.tags, *filter(None, [self.verdict])]

    @property
    def beside(self) -> list[str]:
        """What is written beside its line."""
        return [] if self.is_loop else self.label

    @property
    def is_loop(self) -> bool:
        return self.source is self.target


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
    part_of: dict[Key, Box] = attrs.Factory(dict)
    marked: bool = False
    """It shows the path of a run."""

    def box(
        self,
        key: Key,
        role: BoxRole,
        title: list[str],
        notes: list[str] | None = None,
        *,
        known_as: Key | None = None,
    ) -> Box:
        """Add a box. Its id comes from `known_as`, if a part of the key is enough to tell it by."""
        box = Box(self.prefix + id_for(known_as or key), role, title, notes or [])
        self.boxes.append(box)
        self.box_of[key] = box
        return box

    def part(self, whole: Box, key: Key, title: list[str], notes: list[str]) -> None:
        """Add a member to the box of a parallel block."""
        self.part_of[key] = Box(f"{whole.id}__{id_for(key[:2])}", whole.role, title, notes)
        whole.parts.append(self.part_of[key])

    def arrow(self, key: Key, source: Box, target: Box, role: ArrowRole, lines: list[str]) -> Arrow:
        arrow = Arrow(f"{self.prefix}arrow_{id_for(key)}", source, target, role, lines)
        self.arrows.append(arrow)
        self.arrow_of[key] = arrow
        return arrow
