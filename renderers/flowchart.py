"""Lays out the `flow` view in Mermaid, which has no level arrows and no way to say "up".

Mermaid searches the links depth first, in the order written, and turns upwards just those that
point to a box on the search's own path. So one path is threaded through all boxes, from each step
over its compensation to the next step, with invisible links where there is no arrow. Mermaid also
settles ties from left to right in the order written, and this order leaves a line of steps with
no crossings. A loop on one box gets no link, as Mermaid leaves no room for it.
"""

import enum
import itertools

import attrs

from . import palette
from .model import Arrow, Box, Diagram

_WAY_BACK = ("compensated", "abort", "undo", "junction")


class _Group(enum.IntEnum):
    """The kinds of link, in the order that they are written."""

    ALONG_THE_THREAD = enum.auto()
    FURTHER_DOWN = enum.auto()
    DOWN_FROM_THE_WAY_BACK = enum.auto()
    TO_STUCK = enum.auto()
    TO_STUCK_FROM_THE_LANE = enum.auto()
    UPWARDS = enum.auto()


@attrs.frozen
class Link:
    """An edge of the flowchart: an arrow, or one that is only there to place two boxes."""

    tail: Box
    head: Box
    arrow: Arrow | None = None
    """None if it is invisible."""
    is_long: bool = False
    """It spans one more row. Between two boxes that are close, Mermaid lets two labels touch."""


@attrs.frozen
class Flowchart:
    way_back: list[Box]
    others: list[Box]
    links: list[Link]
    styles: dict[str, list[int]]
    """CSS, and the numbers of the links that have it."""
    has_branches: bool
    """If so, it needs more room between its boxes, where labels stand side by side."""


def flowchart(diagram: Diagram) -> Flowchart:
    thread = _thread(diagram)
    place = {box: number for number, box in enumerate(thread)}
    arrows = [arrow for arrow in diagram.arrows if not arrow.is_loop]
    labelled = {(arrow.source, arrow.target) for arrow in arrows if arrow.label}
    there_and_back = labelled & {(target, source) for source, target in labelled}
    links = [
        Link(arrow.source, arrow.target, arrow, (arrow.source, arrow.target) in there_and_back)
        for arrow in arrows
    ]
    linked = {(link.tail, link.head) for link in links}
    links += [Link(*pair) for pair in itertools.pairwise(thread) if pair not in linked]

    def writing_order(link: Link) -> tuple[_Group, int]:
        tail, head = place.get(link.tail, -1), place.get(link.head, len(thread))
        if link.head.role == "stuck":
            from_lane = link.arrow and link.arrow.from_lane
            return _Group.TO_STUCK_FROM_THE_LANE if from_lane else _Group.TO_STUCK, -tail
        if head <= tail:
            return _Group.UPWARDS, 0
        if link.tail.role in _WAY_BACK:
            return _Group.DOWN_FROM_THE_WAY_BACK, 0
        return _Group.ALONG_THE_THREAD if head == tail + 1 else _Group.FURTHER_DOWN, tail

    links.sort(key=writing_order)
    styles: dict[str, list[int]] = {}
    for number, link in enumerate(links):
        if link.arrow:
            styles.setdefault(palette.arrow_style(link.arrow, diagram.marked), []).append(number)
    way_back = [box for box in thread if box.role in _WAY_BACK]
    others = [box for box in diagram.boxes if box.role not in _WAY_BACK or box not in place]
    ways = (link.arrow for link in links if link.arrow and link.head.role != "abort")
    has_branches = any(way.role in ("forward", "otherwise") and not way.spine for way in ways)
    return Flowchart(way_back, others, links, styles, has_branches)


def _thread(diagram: Diagram) -> list[Box]:
    """The one path through all boxes. A side branch comes whole, before the spine goes on."""
    boxes = diagram.box_of
    undos = {boxes["step", *key[1:]]: box for key, box in boxes.items() if key[0] == "undo"}
    forks = {boxes.get(("state", key[1])): box for key, box in boxes.items() if key[0] == "fork"}
    waiting = {box: 0 for key, box in boxes.items() if key[0] in ("state", "step")}
    onward: dict[Box, list[Box]] = {box: [] for box in waiting}
    for arrow in diagram.arrows:
        source, target = arrow.source, arrow.target
        if source in waiting and target in waiting and source.row < target.row:
            onward[source].append(target)
            waiting[target] += 1
    ready = [box for box in reversed(waiting) if not waiting[box]]
    thread = [boxes.get(("compensated",))]
    while ready:
        box = ready.pop()
        thread += [forks.get(box), box, undos.get(box)]
        for target in sorted(onward[box], key=lambda box: not box.spine):
            waiting[target] -= 1
            if not waiting[target]:
                ready.append(target)
    return [box for box in thread if box]
