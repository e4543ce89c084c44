"""Sizes and positions of boxes, and the lines that arrows may run along."""

import itertools
import math
from typing import NamedTuple

from ..model import Arrow, Box, Diagram
from .grid import ABORTS

TITLE_SIZE, PART_SIZE, LABEL_SIZE, NOTE_SIZE = 13, 12, 11, 10
LANE_MARGIN = 9
Point = tuple[float, float]

_PORT_X, _PORT_Y = 26, 12
"""How far from the middle of a box's side a second or third arrow can meet it."""
_TRACK = 18
"""The distance between the lines that arrows run along, outside the cells."""
_OUTER_TRACKS = 8
"""How many such lines go round the whole diagram."""
_LEADING, _CJK_LEADING = 1.2, 1.5
"""The height of a line of text, relative to the size of its font."""
_SMALL = {"start": 14, "junction": 14}
_LEAST_WIDTH = {"step": 150, "undo": 150}
_ROOM = {"pivot": (1.3, 1.05), "choice": (1.5, 1.7), "wait": (1.2, 1.0), "stuck": (1.15, 1.1)}
_ROOM |= dict.fromkeys(["completed", "compensated"], (1.0, 1.15))  # For their second border.
"""How much wider and higher than its text a shape is."""
_TAPER = {"pivot": 0.5, "choice": 1.0}
"""How much of its width a shape has lost at its top and its bottom."""


class Rect(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, x: float, y: float, width: float, height: float) -> "Rect":
        return cls(x - width / 2, y - height / 2, x + width / 2, y + height / 2)

    @classmethod
    def between(cls, a: Point, b: Point) -> "Rect":
        return cls(min(a[0], b[0]), min(a[1], b[1]), max(a[0], b[0]), max(a[1], b[1]))

    @property
    def centre(self) -> Point:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def size(self) -> Point:
        return self.right - self.left, self.bottom - self.top

    def grown(self, by: float) -> "Rect":
        return Rect(self.left - by, self.top - by, self.right + by, self.bottom + by)

    def meets(self, other: "Rect") -> bool:
        beside = self.right <= other.left or other.right <= self.left
        return not (beside or self.bottom <= other.top or other.bottom <= self.top)


def text_size(lines: list[str], size: float) -> Point:
    """Estimate the size of text in Arial. Measuring would depend on the machine's fonts."""
    # Not `sum`, which rounds differently from Python 3.12 on, and would move a line.
    widest = max((math.fsum(map(_ems, line)) for line in lines), default=0)
    leadings = (_CJK_LEADING if max(line, default="") > "\u2e80" else _LEADING for line in lines)
    return widest * size, math.fsum(leadings) * size


def _ems(character: str) -> float:
    """A character's width, relative to the size of its font."""
    if character in " .,:;!|'()[]fijlrtI":
        return 0.32
    if character > "\u2000":
        return 1.0
    if character in "mwMW@%":
        return 0.88
    return 0.72 if character.isupper() else 0.58


def parts_across(box: Box) -> int:
    """How many members of a parallel block stand side by side in its box."""
    return 3 if len(box.parts) == 3 else 2


def box_size(box: Box) -> Point:
    if box.role in _SMALL:
        return _SMALL[box.role], _SMALL[box.role]
    texts = (
        (box.title, TITLE_SIZE),
        (box.notes, NOTE_SIZE),
        (box.loop_lines, LABEL_SIZE),
        (box.remarks, NOTE_SIZE),
    )
    blocks = [text_size([line], size) for lines, size in texts for line in lines]
    if box.parts:
        across = parts_across(box)
        cells = [
            _stacked(
                [text_size(part.title, PART_SIZE), text_size(part.notes + part.remarks, NOTE_SIZE)]
            )
            for part in box.parts
        ]
        columns = (cells[column::across] for column in range(min(across, len(cells))))
        rows = (cells[first : first + across] for first in range(0, len(cells), across))
        width = math.fsum(max(w for w, _ in column) + 16 for column in columns)
        blocks.append((width - 12, math.fsum(max(h for _, h in row) + 16 for row in rows) + 2))
    width, height = _stacked(blocks)
    wider, higher = _ROOM.get(box.role, (1, 1))
    text_height, width, height = height, (width + 28) * wider, (height + 12) * higher
    # A shape that tapers is narrowest beside the first and the last line of its text.
    edge = -text_height / 2
    for across_line, down_line in blocks if box.role in _TAPER else ():
        outermost, edge = max(abs(edge), abs(edge + down_line)) - 2, edge + down_line
        width = max(width, across_line / (1 - _TAPER[box.role] * 2 * outermost / height))
    return round(max(width, _LEAST_WIDTH.get(box.role, 108))), round(max(height, 38))


def _stacked(sizes: list[Point]) -> Point:
    """The size of blocks that stand one above the other."""
    return max((width for width, _ in sizes), default=0), math.fsum(height for _, height in sizes)


class Geometry:
    """Where the boxes are, and the grid of lines that arrows may run along.

    A box is centred in its cell. Three lines cross each cell either way, and more run between the
    cells. `xs` and `ys` are the positions of all those lines.
    """

    def __init__(self, diagram: Diagram) -> None:
        sizes = {box: box_size(box) for box in diagram.boxes}
        widths: dict[int, float] = {}
        heights: dict[int, float] = {}
        alike: dict[tuple[int, str], float] = {}
        for box, (width, height) in sizes.items():
            widths[box.column] = max(widths.get(box.column, 2 * _PORT_X), width)
            heights[box.row] = max(heights.get(box.row, 2 * _PORT_Y), height)
            if box.role in _LEAST_WIDTH and not box.parts:
                alike[box.column, box.role] = max(alike.get((box.column, box.role), 0), width)
        self.columns = sorted(widths)
        self.cells = {(box.row, box.column): box for box in diagram.boxes}
        across, down = self._gaps(diagram.arrows, widths, heights)
        centre_x, self.xs = _spread(widths, across, _PORT_X)
        centre_y, self.ys = _spread(heights, down, _PORT_Y)
        self.rects = {
            box: Rect.around(
                centre_x[box.column],
                centre_y[box.row],
                max(width, alike.get((box.column, box.role), 0)),
                height,
            )
            for box, (width, height) in sizes.items()
        }
        lanes: dict[int, list[Box]] = {}
        for box in sorted(diagram.boxes, key=lambda box: box.row):
            if box.role in ("undo", "junction"):
                lanes.setdefault(box.column, []).append(box)
        self.lanes = {
            column: boxes
            for column, boxes in lanes.items()
            if any(box.role == "undo" for box in boxes)
        }
        """By column, the boxes of each lane from the top down."""

    def backdrop(self, column: int) -> Rect:
        """The tinted rectangle behind the lane in this column."""
        lefts, tops, rights, bottoms = zip(
            *map(self.rects.__getitem__, self.lanes[column]), strict=True
        )
        return Rect(min(lefts), min(tops), max(rights), max(bottoms)).grown(LANE_MARGIN)

    def outline(self, box: Box, point: Point, heading: tuple[int, int]) -> Point:
        """Where a line from `point`, inside the box, leaves its shape."""
        rect = self.rects[box]
        (x, y), (width, height) = rect.centre, rect.size
        if heading[0]:
            off = (point[1] - y) / height * 2
            slants = {"choice": 0.5, "pivot": 0.25, "junction": 0.5}
            inset = slants.get(box.role, 0) * abs(off) * width
            if box.role == "wait":
                inset = 0.028 * width * (1 + off * heading[0])
            return x + heading[0] * (width / 2 - inset), point[1]
        inset = abs(point[0] - x) / width * height if box.role == "choice" else 0
        return point[0], y + heading[1] * (height / 2 - inset)

    def _gaps(
        self, arrows: list[Arrow], widths: dict[int, float], heights: dict[int, float]
    ) -> tuple[dict[int, float], dict[int, float]]:
        """The room after each column and row, for the labels of the arrows that start there."""
        across = {
            column: 44.0 if column < 0 else 30.0 if column == ABORTS else 72.0 for column in widths
        }
        down = dict.fromkeys(heights, 30.0)
        down[0] = 18.0
        for arrow in arrows:
            source, target = arrow.source, arrow.target
            width, height = text_size(arrow.beside, LABEL_SIZE)
            if source.column == target.column:
                down[source.row] = max(down[source.row], height + 22)
                continue
            left = self.columns.index(source.column) - (target.column < source.column)
            margin = 0 if not width else 40 if self.columns[left + 1] == ABORTS else 52
            across[self.columns[left]] = max(across[self.columns[left]], width + margin)
            down[source.row] = max(down[source.row], height - 6)
            if source.column == 0 and target.column < 0:  # Its label stands above it.
                down[source.row - 1] = max(down.get(source.row - 1, 0), height - 6)
            if source.column < 0 or target.column < 0:  # It may have to pass between the rows.
                for row in {source.row - 1, source.row, target.row - 1} & down.keys():
                    down[row] = max(down[row], 42)
        if -1 in across:
            across[-1] += max(map(self._room_for_loop, arrows), default=0)
        return across, down

    def _room_for_loop(self, arrow: Arrow) -> float:
        """A loop on the happy path runs up beside a branch, and must keep off its labels."""
        source, target = arrow.source, arrow.target
        rows = range(target.row + 1, source.row) if source.column == target.column == 0 else ()
        passes_a_branch = any((row, -1) in self.cells for row in rows)
        return text_size(arrow.beside, LABEL_SIZE)[0] if passes_a_branch else 0


def _spread(
    sizes: dict[int, float], gaps: dict[int, float], port: float
) -> tuple[dict[int, float], list[float]]:
    """Along one axis: the centre of each cell, and all the lines."""
    centres: dict[int, float] = {}
    lines = [-22.0 - _TRACK * track for track in reversed(range(_OUTER_TRACKS))]
    edge = 0.0
    for index, following in itertools.zip_longest(sorted(sizes), sorted(sizes)[1:]):
        centres[index] = centre = round(edge + sizes[index] / 2)
        edge += sizes[index]
        lines += [centre - port, centre, centre + port]
        if following is None:
            lines += [edge + 22 + _TRACK * track for track in range(_OUTER_TRACKS)]
        else:
            count = max(1, min(5, int((gaps[index] - 22) // _TRACK)))
            lines += [edge + gaps[index] * (track + 1) / (count + 1) for track in range(count)]
            edge += gaps[index]
    return centres, lines
