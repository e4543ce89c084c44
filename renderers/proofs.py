"""Reads a picture that Graphviz has laid out, to find where it needs better input."""

import itertools
import re
from collections.abc import Iterator
from xml.etree import ElementTree

from .ladder.geometry import LABEL_SIZE, Rect, text_size
from .model import Arrow, Box, Diagram
from .ranks import Faces, downwards

_LEAST_BETWEEN_HEADS = 8
_APPROACH = 30
"""How far above or below a box its arrows are put in order."""

Curve = list[complex]
"""The four points of a cubic Bezier curve."""
Text = tuple[Arrow, Rect]
"""A line of an arrow's label."""


class Proof:
    """Where the lines, the arrowheads and the labels are in one SVG of a diagram."""

    def __init__(self, diagram: Diagram, svg: str) -> None:
        groups = {group.get("id"): group for group in ElementTree.fromstring(svg).iter()}
        self._lines: dict[Arrow, list[Curve]] = {}
        self._heads: dict[Box, list[complex]] = {}
        self._texts: list[Text] = []
        for arrow in diagram.arrows:
            line, head, *texts = groups[arrow.id]
            self._lines[arrow] = [
                points[first : first + 4]
                for points in map(_points, line.attrib["d"].split("M"))
                for first in range(0, len(points) - 3, 3)
            ]
            side, tip, other_side, *_ = _points(head.attrib["points"])
            self._heads.setdefault(arrow.target, []).append((side + 2 * tip + other_side) / 4)
            for text in texts:
                x, y = float(text.attrib["x"]), float(text.attrib["y"])
                width, _ = text_size([text.text or ""], LABEL_SIZE)
                self._texts.append((arrow, Rect(x - 1, y - LABEL_SIZE, x + width, y + 4)))

    def struck(self) -> set[Arrow]:
        """The arrows whose labels a line runs through, or another label."""
        found: set[Arrow] = set()
        for curves in self._lines.values():
            near = _near(list(itertools.chain(*curves)), self._texts)
            found.update(arrow for curve in curves for arrow in _struck_by(curve, near))
        texts = sorted(self._texts, key=lambda text: text[1].top)
        for place, (one, rect) in enumerate(texts):
            for other, below in texts[place + 1 :]:
                if below.top >= rect.bottom:
                    break
                if one is not other and rect.meets(below):
                    found |= {one, other}
        return found

    def piled(self, within: float = _LEAST_BETWEEN_HEADS) -> set[Box]:
        """The boxes at which two arrowheads are so close."""
        return {
            box
            for box, heads in self._heads.items()
            if any(abs(one - other) < within for one, other in itertools.combinations(heads, 2))
        }

    def faces(self, box: Box) -> Faces:
        """The arrows at a box, in the order in which they come near it."""
        top: dict[Arrow, float] = {}
        bottom: dict[Arrow, float] = {}
        for arrow, curves in self._lines.items():
            if box in (arrow.source, arrow.target) and not arrow.is_loop:
                if downwards(arrow)[0] is box:
                    bottom[arrow] = _approach(curves)
                else:
                    top[arrow] = _approach([curve[::-1] for curve in reversed(curves)])
        return sorted(top, key=top.__getitem__), sorted(bottom, key=bottom.__getitem__)


def _points(text: str) -> list[complex]:
    return [complex(float(x), float(y)) for x, y in re.findall(r"([-\d.]+),([-\d.]+)", text)]


def _near(points: list[complex], texts: list[Text]) -> list[Text]:
    """The texts that meet the rectangle around these points."""
    xs, ys = [point.real for point in points], [point.imag for point in points]
    around = Rect(min(xs), min(ys), max(xs), max(ys))
    return [text for text in texts if around.meets(text[1])]


def _struck_by(curve: Curve, texts: list[Text]) -> Iterator[Arrow]:
    """A curve lies within its points' rectangle, so halve it for as long as that meets a text."""
    texts = _near(curve, texts)
    if max(abs(point - curve[0]) for point in curve) < 2:
        yield from (arrow for arrow, _ in texts)
    elif texts:
        for half in _halves(curve):
            yield from _struck_by(half, texts)


def _halves(curve: Curve) -> tuple[Curve, Curve]:
    a, b, c, d = curve
    middle = (a + 3 * b + 3 * c + d) / 8
    first = [a, (a + b) / 2, (a + 2 * b + c) / 4, middle]
    return first, [middle, (b + 2 * c + d) / 4, (c + d) / 2, d]


def _approach(curves: list[Curve]) -> float:
    """The x at which a line is `_APPROACH` above or below its start."""

    def is_beyond(curve: Curve) -> bool:
        return abs(curve[-1].imag - curves[0][0].imag) > _APPROACH

    curve = next(filter(is_beyond, curves), curves[-1])
    for _ in range(8):
        first, second = _halves(curve)
        curve = first if is_beyond(first) else second
    return curve[-1].real
