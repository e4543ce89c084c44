"""Rows and columns. The happy path is column 0, with its way back in column 1.

Each side branch is a mirrored ladder on the left: columns -1 and -2, then -3 and -4, and so on.
A compensation is one row rows_below its step, so that the next step's failure arrow is level.
"""

import itertools

from ..model import Arrow, Box, Diagram


def place(diagram: Diagram, order: list[Box], undos: dict[Box, Box], forks: dict[Box, Box]) -> None:
    """Set the row and the column of every box.

    `order` lists the forward boxes. `undos` and `forks` map them to the boxes of the way back that
    go beside them.
    """
    rank = {box: number for number, box in enumerate(order)}
    onward: dict[Box, list[Arrow]] = {box: [] for box in order}
    for arrow in diagram.arrows:
        if arrow.target in rank and rank[arrow.source] < rank[arrow.target]:
            onward[arrow.source].append(arrow)
    for box in order:
        for arrow in onward[box]:
            needs_room = box in undos and arrow.target in forks
            arrow.target.row = max(arrow.target.row, box.row + 1 + needs_room)
    _place_branches(order, onward)

    cells: dict[tuple[int, int], Box] = {}

    def claim(box: Box, row: int, column: int) -> None:
        """Put a box in this cell or, if that is taken, in the next one outwards."""
        while (row, column) in cells:
            column += 1 if column >= 0 else -1
        box.row, box.column = row, column
        cells[row, column] = box

    for box in order:
        claim(box, box.row, box.column)
    for beside, rows_below in ((undos, 1), (forks, 0)):
        for box, way_back in beside.items():
            claim(way_back, box.row + rows_below, box.column - 1 if box.column else 1)
    placed = set(cells.values())
    for box in sorted(diagram.boxes, key=lambda box: box.role == "stuck"):
        if box not in placed:
            causes = (arrow.source for arrow in diagram.arrows if arrow.target is box)
            row = 1 if box.role == "compensated" else min(cause.row for cause in causes)
            if box.role == "stuck":
                row = max([row, *(r + 1 for r, column in cells if column == 1)])
            claim(box, row, 1)
    for arrow in diagram.arrows:
        arrow.backward = arrow.target.row < arrow.source.row


def _place_branches(order: list[Box], onward: dict[Box, list[Arrow]]) -> None:
    """Each chain of boxes off the happy path takes the nearest column that is free beside it."""
    taken: set[tuple[int, int]] = set()
    for first in order:
        if first.spine or first.column:
            continue
        chain = [first]
        while following := [
            arrow.target
            for arrow in onward[chain[-1]]
            if not (arrow.target.spine or arrow.target.column)
        ]:
            chain.append(following[0])
        rows = range(first.row, chain[-1].row + 2)
        columns = itertools.count(-1, -2)
        column = next(c for c in columns if not any((row, c) in taken for row in rows))
        taken.update((row, column) for row in rows)
        for box in chain:
            box.column = column
