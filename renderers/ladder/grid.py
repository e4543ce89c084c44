"""Rows and columns. The happy path is column 0, with its way back in column 2.

An abort that a waiting state or a choice on the happy path leads to stands between those two.
Each side branch is a mirrored ladder on the left: columns -1 and -2, then -3 and -4, and so on.
A compensation is one row below its step, so that the next step's failure arrow is level.
"""

import itertools

from ..model import Arrow, Box, Diagram

ABORTS, LANE = 1, 2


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
    _place_aborts(diagram, order)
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
            claim(way_back, box.row + rows_below, way_back_of(box.column))
    placed = set(cells.values())
    for box in sorted(diagram.boxes, key=lambda box: box.role == "stuck"):
        if box not in placed:
            causes = (arrow.source for arrow in diagram.arrows if arrow.target is box)
            row = 1 if box.role == "compensated" else min(cause.row for cause in causes)
            if box.role == "stuck":
                row = max([row, *(r + 1 for r, column in cells if column == LANE)])
            claim(box, row, LANE)
    for arrow in diagram.arrows:
        rows_down = arrow.target.row - arrow.source.row
        is_up = rows_down < 0 or (rows_down == 0 and arrow.role in ("fails", "undo"))
        arrow.backward = is_up and arrow.role != "stuck"


def way_back_of(column: int) -> int:
    """The column of the compensations for the steps in this one."""
    return column - 1 if column < 0 else LANE


def _place_aborts(diagram: Diagram, order: list[Box]) -> None:
    """Give each abort beside the happy path a row of its own, so that no rung runs into it."""
    for abort in (box for box in order if box.role == "abort" and not box.spine):
        sources = [arrow.source for arrow in diagram.arrows if arrow.target is abort]
        if all(source.spine and source.role in ("wait", "choice") for source in sources):
            for box in order:
                needs_the_row = box.role != "completed" and (box.spine or box.role == "abort")
                if box is not abort and box.row + needs_the_row > abort.row:
                    box.row += 1
            abort.column = ABORTS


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
            chain.append(min(following, key=lambda box: box.role == "abort"))
        rows = range(first.row, chain[-1].row + 2)
        columns = itertools.count(-1, -2)
        column = next(c for c in columns if not any((row, c) in taken for row in rows))
        taken.update((row, column) for row in rows)
        for box in chain:
            box.column = column
