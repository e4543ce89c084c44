"""Finds a clear place for each arrow's text, as near to the arrow's start as there is one."""

import itertools
import math
from collections.abc import Iterator

from .geometry import LABEL_SIZE, Point, Rect, text_size

_BAND = 100
"""Obstacles are filed by strips of the page this high, so that few need to be compared."""
_STRIDE = 12
"""The distance between the places that are tried along a line."""
_MOST_STRIDES = 30

# What speaks against a place. A cost is in points of distance from the arrow's start.
_OVER_A_LABEL, _LINE_TOO_SHORT, _OTHER_SIDE = 3000, 60, 20


class Labels:
    """Everything that a label should not cover, each with the cost of covering it."""

    def __init__(self) -> None:
        self._bands: dict[int, list[tuple[Rect, float]]] = {}

    def avoid(self, rect: Rect, cost: float) -> None:
        for band in _bands(rect):
            self._bands.setdefault(band, []).append((rect, cost))

    def discourage(self, rect: Rect) -> None:
        """Make a place just dear enough that a label takes the other side of its line."""
        self.avoid(rect, 2 * _OTHER_SIDE)

    def place(self, lines: list[str], points: list[Point]) -> Rect:
        """The cheapest place for text beside a line. Later labels avoid it."""
        best, least = Rect(0, 0, 0, 0), math.inf
        for rect, cost in _candidates(text_size(lines, LABEL_SIZE), points):
            if cost < least:
                near = {each for band in _bands(rect) for each in self._bands.get(band, ())}
                cost += math.fsum(price for other, price in near if rect.meets(other))
                if cost < least:
                    best, least = rect, cost
        self.avoid(best.grown(2), _OVER_A_LABEL)
        return best

    def is_clear(self, label: Rect) -> bool:
        """Whether a label that was placed meets nothing but itself."""
        near = {
            rect
            for band in _bands(label)
            for rect, cost in self._bands[band]
            if cost > 2 * _OTHER_SIDE
        }
        return sum(map(label.grown(-1).meets, near)) == 1


def _bands(rect: Rect) -> range:
    return range(int(rect.top // _BAND), int(rect.bottom // _BAND) + 1)


def _candidates(size: Point, points: list[Point]) -> Iterator[tuple[Rect, float]]:
    """Places on either side of the line, each with what it costs to be that far along."""
    width, height = size
    travelled = 0.0
    for (x, y), (x2, y2) in itertools.pairwise(points):
        length = math.hypot(x2 - x, y2 - y) or 1.0
        along_x, along_y = (x2 - x) / length, (y2 - y) / length
        half = (abs(along_x) * width + abs(along_y) * height) / 2
        places = [half + 6 + _STRIDE * stride for stride in range(_MOST_STRIDES)]
        places = [place for place in places if place < length - half] or [length / 2]
        is_slanted = bool(along_x and along_y)
        ideal = min(0.64 * length, length - half - 16) if is_slanted else 0
        for place in [ideal, *places] if ideal else places:
            cost = travelled + abs(place - ideal) + _LINE_TOO_SHORT * (length < 2 * half)
            mid_x, mid_y = x + along_x * place, y + along_y * place
            if along_x:
                clear = height / 2 + 2.5 + abs(along_y / along_x) * width / 2
                yield Rect.around(mid_x, mid_y - clear, width, height), cost
                yield Rect.around(mid_x, mid_y + clear, width, height), cost + _OTHER_SIDE
            else:
                yield Rect.around(mid_x + width / 2 + 7, mid_y, width, height), cost
                yield Rect.around(mid_x - width / 2 - 5, mid_y, width, height), cost + _OTHER_SIDE
        travelled += length
