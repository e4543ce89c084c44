"""Makes the picture of a change small enough to read, whatever the size of the saga."""

from collections.abc import Hashable

from sagafsm.definition.graph import reach
from sagafsm.rendering import Mark

from ..model import Arrow, Box, Diagram

UNCHANGED = Mark(colour="grey")
UNSAFE = " (UNSAFE)"
MOST_MARKED = 40
"""The marked boxes and arrows in one picture. The words list every change."""
_MOST_BOXES_UNFOLDED = 16
_MOST_LINES = 14
_ARROWS_FOR_EACH_MARK = 4


def fold(diagram: Diagram, most_marked: int) -> None:
    """Keep the marked parts and the states that they touch. Other states share boxes."""
    _move_loops_into_boxes(diagram)
    parts: list[Box | Arrow] = [*diagram.boxes, *diagram.arrows]
    marked = sorted(
        (each for each in parts if each.emphasis != UNCHANGED),
        key=lambda each: each.emphasis.colour != "red",
    )
    shown = set(marked[:most_marked])
    if len(marked) > most_marked:
        diagram.caption.append(f"Of {len(marked):,} marked parts, {most_marked} are drawn.")
    kept = {box for box in diagram.boxes if box in shown}
    kept |= {end for each in shown if isinstance(each, Arrow) for end in (each.source, each.target)}
    kept.update([box for box in diagram.boxes if box.role in ("start", "step")][:most_marked])
    if len(diagram.boxes) > _MOST_BOXES_UNFOLDED:
        _fold_boxes(diagram, kept)
    left_out = set(marked[most_marked:])
    arrows = _merged([each for each in diagram.arrows if each not in left_out])
    room = most_marked * _ARROWS_FOR_EACH_MARK
    if dropped := set([each for each in arrows if each.emphasis == UNCHANGED][room:]):
        diagram.caption.append(f"{len(dropped):,} unchanged arrows are left out.")
    diagram.arrows = [each for each in arrows if each not in dropped]
    for arrow in diagram.arrows:
        arrow.lines = _cut(arrow.lines)
    for box in diagram.boxes:
        box.notes, box.tags = _cut(box.notes), _cut(box.tags)


def _move_loops_into_boxes(diagram: Diagram) -> None:
    """Neither Graphviz nor Mermaid leaves room for the label of an arrow from a box to itself."""
    for loop in (each for each in diagram.arrows if each.source is each.target):
        box = loop.source
        if loop.emphasis == UNCHANGED:
            box.notes.append(f"loop: {loop.lines[0]}")
            continue
        box.tags += [f"loop: {loop.lines[0]}", *loop.lines[1:]]
        if box.emphasis.line in (None, "dashed"):
            box.emphasis = _mixed(box.emphasis, loop.emphasis)
    diagram.arrows = [each for each in diagram.arrows if each.source is not each.target]


def _mixed(one: Mark, other: Mark) -> Mark:
    """The emphasis of a box or an arrow that stands for two parts."""
    if one == other:
        return one
    return Mark(colour="red" if "red" in (one.colour, other.colour) else "amber", line="dashed")


def _cut(lines: list[str]) -> list[str]:
    """The last lines stay, because they hold the marks."""
    if len(lines) <= _MOST_LINES:
        return lines
    half = _MOST_LINES // 2
    is_unsafe = any(UNSAFE.strip() in line for line in lines[half : 1 - half])
    return [*lines[:half], "..." + UNSAFE * is_unsafe, *lines[1 - half :]]


def _fold_boxes(diagram: Diagram, kept: set[Box]) -> None:
    """Put one box in the place of all the others that lie between the same kept boxes."""
    near: dict[str, set[str]] = {box.id: set() for box in diagram.boxes}
    for arrow in diagram.arrows:
        near[arrow.source.id].add(arrow.target.id)
        near[arrow.target.id].add(arrow.source.id)
    others = {box.id: box for box in diagram.boxes if box not in kept}
    among_others = {id: near[id] & others.keys() for id in others}
    borders: dict[str, frozenset[str]] = {}
    groups: dict[frozenset[str], list[Box]] = {}
    for id, box in others.items():
        if id not in borders:
            region = reach([id], among_others)
            border = frozenset(n for each in region for n in near[each] if n not in others)
            borders |= dict.fromkeys(region, border)
        groups.setdefault(borders[id], []).append(box)
    stand_ins: dict[Box, Box] = {}
    for group in (each for each in groups.values() if len(each) > 1):
        title = [f"{len(group):,} other states"]
        spine = any(each.spine for each in group)
        box = Box(f"{group[0].id}__and_others", "state", title, spine=spine, emphasis=UNCHANGED)
        stand_ins |= dict.fromkeys(group, box)
    diagram.boxes = list(dict.fromkeys(stand_ins.get(box, box) for box in diagram.boxes))
    arrows = []
    for arrow in diagram.arrows:
        source, target = stand_ins.get(arrow.source), stand_ins.get(arrow.target)
        if not (source and target):
            arrow.source, arrow.target = source or arrow.source, target or arrow.target
            arrows.append(arrow)
    diagram.arrows = arrows


def _merged(arrows: list[Arrow]) -> list[Arrow]:
    """One arrow for the ways between two boxes that are marked alike, and one for their undos."""
    first: dict[Hashable, Arrow] = {}
    for arrow in arrows:
        likeness = "undo" if arrow.role == "undo" else arrow.emphasis
        twin = first.setdefault((arrow.source, arrow.target, likeness), arrow)
        if twin is not arrow and arrow.lines:
            name, *rest = arrow.lines
            if rest and twin.lines[-len(rest) :] == rest:  # What holds for both is said once.
                del twin.lines[-len(rest) :]
            twin.lines += [f"{'and' if arrow.role == 'undo' else 'or'} {name}", *rest]
            twin.spine |= arrow.spine
            twin.emphasis = _mixed(twin.emphasis, arrow.emphasis)
    return list(first.values())
