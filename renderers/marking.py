"""Puts a caller's `Marks` on the boxes and arrows that stand for the parts which they name."""

from collections import Counter

from sagafsm.definition import Definition
from sagafsm.rendering import Mark, Marks
from sagafsm.views.stats import undo_name

from . import words
from .model import Arrow, Box, Diagram

_CAPTION_WIDTH = 70
_TAKEN = ("chosen", "moved", "never")
"""The kinds of key whose arrows stand for a transition itself, and not for its failure."""


def add_marks(diagram: Diagram, definition: Definition, marks: Marks) -> None:
    """Mark the diagram. The text for a part that it does not show goes in the caption."""
    items_of = _items_of(diagram, definition)
    sharers = Counter(item for items in items_of.values() for item in items)
    left_over = []
    for kind, marked in (
        ("transition", marks.transitions),
        ("compensation", marks.compensations),
        ("state", marks.states),
    ):
        for name, mark in marked.items():
            subject = f"state {name}" if kind == "state" else name
            if mark.text and (kind, name) not in items_of:
                left_over.append(f"{subject}: {mark.text}")
            for item in items_of.get((kind, name), ()):
                # A state that only runs a step shares the box of that step, which bears its name.
                is_titled = kind != "state" and isinstance(item, Box)
                is_shared = sharers[item] > 1 and not is_titled
                _put(
                    mark, item, f"{subject}: {mark.text}" if is_shared and mark.text else mark.text
                )
    for status, mark in marks.ends.items():
        if len(boxes := {box for box in diagram.box_of.values() if box.role == status}) == 1:
            _put(mark, boxes.pop(), mark.text)
    diagram.caption += words.lines(*left_over, *marks.caption, width=_CAPTION_WIDTH)


def _items_of(diagram: Diagram, definition: Definition) -> dict[tuple[str, str], set[Box | Arrow]]:
    """The boxes and arrows that stand for each state, transition and compensation."""
    found: dict[tuple[str, str], set[Box | Arrow]] = {}

    def add(kind: str, name: str, item: Box | Arrow) -> None:
        """Note an item of a state, of a transition ("step") or of its undo."""
        if kind != "undo":
            found.setdefault((kind if kind == "state" else "transition", name), set()).add(item)
        else:
            found.setdefault(("compensation", undo_name(definition.named[name])), set()).add(item)

    for key, box in (*diagram.box_of.items(), *diagram.part_of.items()):
        if key[0] in ("state", "step", "undo"):
            add(key[0], key[1], box)
    boxed = set(found)
    for key, arrow in diagram.arrow_of.items():
        is_taken = key[0] in _TAKEN and ("transition", key[1]) not in boxed
        if is_taken or (key[0] == "undo" and diagram.view == "states"):
            for each in (definition.named[key[1]], *definition.named[key[1]].members):
                add(key[0], each.name, arrow)
    return found


def _put(mark: Mark, item: Box | Arrow, text: str) -> None:
    """Of several emphases on one item the hottest wins, and otherwise the first."""
    item.tags += words.lines(text)
    if item.emphasis == Mark() or (mark.heat or 0) > (item.emphasis.heat or 0):
        item.emphasis = Mark("", mark.colour, mark.line, mark.heat)
