"""Finds each arrow's line: the cheapest way along the grid, counting bends and crossings."""

import heapq
import itertools
import math
from bisect import bisect_left, bisect_right
from collections import Counter

import attrs

from ..model import Arrow, Box, Diagram
from .geometry import LABEL_SIZE, LANE_MARGIN, Geometry, Point, Rect, text_size
from .grid import ABORTS, way_back_of
from .labels import Labels

Spot = tuple[int, int]
"""Where two lines of the grid cross, by their numbers."""
Heading = tuple[int, int]
"""A direction along the grid, as the change in a spot's two numbers."""
Joins = dict[Spot, tuple[list[Spot], int]]
"""Spots on lines that lead to one box, each with its line and its place on that."""

_HEADINGS = ((0, 1), (1, 0), (-1, 0), (0, -1))

# What speaks against a way. A cost is in points: a bend is as bad as a line 90 points longer.
_BEND, _OFF_CENTRE, _CROSSING, _OVER_TEXT, _OVERLAP = 90, 30, 90, 400, 1500
_CRAMPED = 250
_LABEL_ON_A_BOX, _LABEL_ON_A_LINE, _LABEL_ON_A_SLANT = 5000, 600, 300

_FAR = 1200
"""Beyond this distance the search hurries, and may miss the cheapest way."""
_MOST_TRIES, _TRIES_FOR_ALL = 10_000, 100_000
"""How long the search may go on for one arrow, and for all but a few tries of each."""
_MOST_COLUMNS, _MOST_CROSSINGS = 7, 3
_LEAST_BETWEEN_HEADS = 10


class Crowded(Exception):
    """The diagram cannot be drawn as a ladder in which nothing covers anything else."""


@attrs.frozen
class Wire:
    """The line of one arrow, and the place of its label."""

    points: list[Point]
    """From the source's outline to the target's."""
    own: list[Point]
    """The same, or only as far as where it joins another arrow to the same box."""
    label: Rect | None


def wires(diagram: Diagram, geometry: Geometry) -> dict[Arrow, Wire]:
    """Lay the spine first, then the simple arrows, then the rest by length. Or raise `Crowded`."""
    if len(geometry.columns) > _MOST_COLUMNS:
        raise Crowded
    grid = _Grid(geometry)
    for arrow in (each for each in diagram.arrows if each.target.column == ABORTS):
        # The label of the happy path goes on its left, to leave this arrow the way down.
        rect = geometry.rects[arrow.source]
        below = Rect(rect.centre[0], rect.bottom, rect.centre[0] + 12, rect.bottom + 40)
        grid.labels.discourage(below)

    def laying_order(arrow: Arrow) -> tuple[bool, bool, float]:
        source, target = grid.origin(arrow), arrow.target
        rows, columns = abs(source.row - target.row), abs(source.column - target.column)
        columns = min(columns, 1) if target.column == way_back_of(source.column) else columns
        is_simple = rows + columns == 1 or grid.is_slanted(arrow)
        return not arrow.spine, not is_simple, (arrow.role != "undo") * (rows + 2 * columns)

    def batch(arrow: Arrow) -> str | None:
        """The spine and the simple arrows are one batch, and every other arrow is its own."""
        is_off_spine, is_complex, _ = laying_order(arrow)
        return arrow.id if is_off_spine and is_complex else None

    ordered = sorted(diagram.arrows, key=laying_order)
    found = {}
    # A label is placed once the simple lines near it are there. Later lines go round it.
    for _, group in itertools.groupby(ordered, batch):
        for arrow, (points, own) in [(arrow, grid.lay(arrow)) for arrow in group]:
            found[arrow] = Wire(points, own, grid.label(arrow, own))
    labels = [wire.label for wire in found.values() if wire.label]
    heads = sorted(w.points[-1][::-1] for w in found.values() if w.own == w.points)
    is_piled = any(
        math.dist(head, other) < _LEAST_BETWEEN_HEADS
        for place, head in enumerate(heads)
        for other in heads[place + 1 : place + _MOST_COLUMNS * 3]
    )
    if is_piled or not all(map(grid.labels.is_clear, labels)):
        raise Crowded
    return found


class _Grid:
    """The grid, with what the arrows laid so far have taken up."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry, self.xs, self.ys = geometry, geometry.xs, geometry.ys
        self.labels = Labels()
        self.centres: dict[Box, Spot] = {}
        self.owners: dict[Spot, Box] = {}
        """The spots that lie inside a box."""
        self.extra_costs: Counter[tuple[Spot, Spot]] = Counter()
        """The extra cost of going from one spot to the next, where a line or a label is."""
        self.used: set[Spot] = set()
        self.joins: dict[tuple[Box, str], Joins] = {}
        """By target and kind of arrow."""
        self.fans: dict[Box, set[tuple[Spot, Spot]]] = {}
        """The ways back from one box may begin as one line."""
        self.tries = self.crossings = 0
        self.most_crossings = _MOST_CROSSINGS + len(geometry.rects) // 10
        for box, rect in geometry.rects.items():
            x, y = bisect_left(self.xs, rect.centre[0]), bisect_left(self.ys, rect.centre[1])
            self.centres[box] = x, y
            self.owners |= {(x + i, y + j): box for i in (-1, 0, 1) for j in (-1, 0, 1)}
            self.labels.avoid(rect.grown(1), _LABEL_ON_A_BOX)

    def origin(self, arrow: Arrow) -> Box:
        """The box that an arrow's line starts at. For a whole lane, that is its lowest box."""
        lane = self.geometry.lanes.get(arrow.target.column)
        return lane[-1] if arrow.from_lane and lane else arrow.source

    def is_slanted(self, arrow: Arrow) -> bool:
        """Whether it is a rung to the row below, which is drawn straight and not along the grid."""
        source, target = arrow.source, arrow.target
        is_beside = target.column == way_back_of(source.column)
        is_a_failure = arrow.role in ("doubt", "fails", "stuck") and not arrow.from_lane
        has_corner = target.role in ("undo", "stuck") and source.role in ("step", "pivot")
        return is_a_failure and has_corner and is_beside and target.row == source.row + 1

    def lay(self, arrow: Arrow) -> tuple[list[Point], list[Point]]:
        """Find an arrow's line, and take up its spots. Returns its wire's `points` and `own`."""
        source, target = self.origin(arrow), arrow.target
        if self.is_slanted(arrow):
            return self._slant(source, target)
        joins = self.joins.setdefault((target, "undo" if arrow.role == "fails" else arrow.role), {})
        if source is target:
            joins = {}
        if (spots := self._search(arrow, joins)) is None:
            raise Crowded
        way, place = joins.get(spots[-1], ([], 0))
        fan = {spot for pair in self.fans.get(source, ()) for spot in pair}
        whole = spots + way[place + 1 :]
        for a, b in itertools.pairwise(spots):
            self.extra_costs[min(a, b), max(a, b)] += _OVERLAP
        self.crossings += sum(
            spot in self.used and spot not in self.owners for spot in spots[:-1] if spot not in fan
        )
        if self.crossings > self.most_crossings:
            raise Crowded
        self.used.update(spots)
        if arrow.role == "undo":
            self.fans.setdefault(source, set()).update(itertools.pairwise(spots))
        # A line that joined before the first bend would seem to share the label.
        straight = sum(spot[0] == spots[0][0] or spot[1] == spots[0][1] for spot in spots)
        first = straight - 1 if arrow.beside else 0
        for place, spot in enumerate(spots):
            if spot not in self.owners and place >= first:
                joins.setdefault(spot, (whole, place))
        points = self._corners(whole, source, target)
        own = self._corners(spots, source, None) if way else points
        if arrow.from_lane and points[0][0] == points[1][0]:
            points[0] = own[0] = points[0][0], points[0][1] + LANE_MARGIN
        for start, end in itertools.pairwise(own):
            self.labels.avoid(Rect.between(start, end).grown(1.5), _LABEL_ON_A_LINE)
        return points, own

    def label(self, arrow: Arrow, points: list[Point]) -> Rect | None:
        if not arrow.beside:
            return None
        rect = self.labels.place(arrow.beside, points)
        self._add_cost(rect.grown(1), _OVER_TEXT)
        return rect

    def _slant(self, source: Box, target: Box) -> tuple[list[Point], list[Point]]:
        """From the lower corner of one box to the upper corner of the other."""
        a, b = self.geometry.rects[source], self.geometry.rects[target]
        side = 1 if b.centre[0] >= a.centre[0] else -1
        start = self.geometry.outline(source, (0, a.bottom - 4), (side, 0))
        inset = 0.1 * b.size[0] * (target.role == "stuck")
        end = (b.left + inset if side > 0 else b.right - inset), b.top + 5
        start = start[0] - side, start[1]
        dots = [
            (start[0] + (end[0] - start[0]) * n / 16, start[1] + (end[1] - start[1]) * n / 16)
            for n in range(17)
        ]
        for one, other in itertools.pairwise(dots):
            self.labels.avoid(Rect.between(one, other), _LABEL_ON_A_SLANT)
            self._add_cost(Rect.between(one, other).grown(2), _CROSSING / 2)
        return [start, end], [start, end]

    def _add_cost(self, rect: Rect, cost: float) -> None:
        """Make the stretches of the grid that pass through `rect` dearer."""
        left, right = bisect_left(self.xs, rect.left), bisect_right(self.xs, rect.right)
        top, bottom = bisect_left(self.ys, rect.top), bisect_right(self.ys, rect.bottom)
        for x, y in itertools.product(range(left - 1, right), range(top, bottom)):
            self.extra_costs[(x, y), (x + 1, y)] += int(cost)
        for x, y in itertools.product(range(left, right), range(top - 1, bottom)):
            self.extra_costs[(x, y), (x, y + 1)] += int(cost)

    def _search(self, arrow: Arrow, joins: Joins) -> list[Spot] | None:
        """The cheapest way from any side of the source to the target, or to a line there (A*)."""
        source, target = self.origin(arrow), arrow.target
        shared = self.fans.get(source, set()) if arrow.role == "undo" else set()
        width, height = text_size(arrow.beside, LABEL_SIZE)
        left, top, right, bottom = self.geometry.rects[source]
        room = Rect(left - width - 8, top - height - 8, right + width + 8, bottom + height + 8)
        sideways = source is target or (arrow.role in ("fails", "stuck") and not arrow.from_lane)
        start, end = self.centres[source], self.centres[target]
        aims = [end, min(joins, key=lambda spot: self._distance(start, spot), default=end)]
        haste = 1 if self._distance(start, aims[1]) < _FAR else 3

        most_tries = _MOST_TRIES if self.tries < _TRIES_FOR_ALL else _MOST_TRIES // 20

        def estimate(spot: Spot) -> float:
            return haste * min(self._distance(spot, aim) for aim in aims)

        queue: list[tuple[float, float, Spot, Heading, tuple[Spot, Heading] | None]] = []
        for heading in _HEADINGS:
            for off in (0,) if source.role in ("start", "junction") else (0, -1, 1):
                spot = start[0] + (heading[0] or off), start[1] + (heading[1] or off)
                cost = _OFF_CENTRE * abs(off) + self._distance(start, spot)
                cost += _CRAMPED * (sideways and heading[1] != 0)
                heapq.heappush(queue, (cost + estimate(spot), cost, spot, heading, None))
        came_from: dict[tuple[Spot, Heading], tuple[Spot, Heading] | None] = {}
        while queue and len(came_from) < most_tries:
            _, cost, spot, heading, before = heapq.heappop(queue)
            if (spot, heading) in came_from:
                continue
            came_from[spot, heading] = before
            self.tries += 1
            point = self.xs[spot[0]], self.ys[spot[1]]
            # A line that joined another so soon would leave no room for its label.
            is_cramped = width > 0 and room.meets(Rect(*point, *point))
            if before and ((spot in joins and not is_cramped) or self.owners.get(spot) is target):
                spots = [spot]
                while before:
                    spots.append(before[0])
                    before = came_from[before]
                return spots[::-1]
            for turn in _HEADINGS if before else (heading,):
                after = spot[0] + turn[0], spot[1] + turn[1]
                price = self._price(spot, after, target, joins)
                if price == math.inf or turn == (-heading[0], -heading[1]):
                    continue
                if (spot, after) in shared:
                    price = self._distance(spot, after)
                if turn != heading:
                    leaves_a_fan = before is not None and (before[0], spot) in shared
                    price += _BEND + _OVERLAP * (spot in self.used and not leaves_a_fan)
                    price += _CRAMPED * is_cramped
                price += cost
                entry = price + estimate(after), price, after, turn, (spot, heading)
                heapq.heappush(queue, entry)
        return None

    def _price(self, spot: Spot, after: Spot, target: Box, joins: Joins) -> float:
        """The cost of going from one spot to the next. It is infinite into another box."""
        owner = self.owners.get(after, target)
        if owner is not target or not (
            0 <= after[0] < len(self.xs) and 0 <= after[1] < len(self.ys)
        ):
            return math.inf
        price = self._distance(spot, after) + self.extra_costs[min(spot, after), max(spot, after)]
        if after not in self.owners:
            return price + _CROSSING * (after in self.used and after not in joins)
        x, y = self.centres[target]
        is_off_centre = after[0] != x and after[1] != y
        if is_off_centre:
            price += math.inf if target.role == "junction" else _OFF_CENTRE
        return price

    def _distance(self, a: Spot, b: Spot) -> float:
        return abs(self.xs[a[0]] - self.xs[b[0]]) + abs(self.ys[a[1]] - self.ys[b[1]])

    def _corners(self, spots: list[Spot], source: Box, target: Box | None) -> list[Point]:
        """A way's bends as points, with its ends moved to the outlines of the boxes."""
        headings = [(b[0] - a[0], b[1] - a[1]) for a, b in itertools.pairwise(spots)]
        turns = zip(spots[1:], itertools.pairwise(headings), strict=False)
        kept = [spots[0], *(spot for spot, (was, now) in turns if was != now), spots[-1]]
        points: list[Point] = [(self.xs[x], self.ys[y]) for x, y in kept]
        points[0] = self.geometry.outline(source, points[0], headings[0])
        if target:
            points[-1] = self.geometry.outline(
                target, points[-1], (-headings[-1][0], -headings[-1][1])
            )
        return points
