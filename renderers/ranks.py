"""A diagram for Graphviz to lay out in ranks: the `states` view, or a flow that fits no ladder."""

from collections import Counter

import attrs
import graphviz

from sagafsm.errors import SagaError

from . import looks
from .ladder.geometry import LABEL_SIZE, Point, box_size
from .model import Arrow, Box, Diagram

LABEL, LOWER_HALF = ".label", ".lower"
"""What is added to an arrow's id, for the other parts of one whose label is a node."""

MOST_ARROWS_AT_A_BOX, MOST_ROWS_PASSED = 100, 3_000
"""Graphviz's time grows much faster than either."""

_BUSY = 4
"""A box is busy if so many arrows meet its top, or its bottom."""
_WIDTH_PER_ARROW = 60
"""Arrows aim at a box's middle, so they are only apart at its edge if it is wide."""
_PORT_WIDTH, _PORT_HEIGHT = 18, 2
_LEVEL = {"pivot": 0.5, "choice": 0.4, "stuck": 0.4, "wait": 0.8}
"""How much of a shape's width is level at its top and its bottom."""

Faces = tuple[list[Arrow], list[Arrow]]
"""The arrows at the top and at the bottom of a box, each from left to right."""


@attrs.define
class Remedies:
    """Input that is less graceful, but that keeps Graphviz from two of its faults."""

    in_the_line: bool = False
    """Lines may run through a label, but not through a node. With this, the labels are nodes."""
    ports: dict[Box, Faces] = attrs.Factory(dict)
    """Arrowheads have piled up at these boxes, so they have a port for each arrow."""


def add_ranked(graph: graphviz.Digraph, diagram: Diagram, remedies: Remedies) -> None:
    fans = _fans(diagram)
    # To hold the happy path straight at a busy box would bunch its other arrows on one side.
    straight = {box for box in diagram.boxes if box.spine and fans[box] < _BUSY}
    in_the_line = remedies.in_the_line or has_a_busy_box(diagram)
    graph.attr(nodesep="0.35", ranksep="0.5" if in_the_line else "0.4")
    ports: dict[tuple[Arrow, Box], str] = {}
    for box in diagram.boxes:
        look, size = looks.node(box, diagram), box_size(box)
        if fans[box] > 2 and box.role != "start":
            look |= {"shape": "box"} if box.role == "junction" else {}  # A bar, when it is wide.
            size = max(size[0], fans[box] * _WIDTH_PER_ARROW), size[1]
        if faces := remedies.ports.get(box):
            look, size = _with_ports(box, look, size, faces)
            for side, face in zip("ns", faces, strict=True):
                ports |= {(arrow, box): f":{side}{n}:{side}" for n, arrow in enumerate(face)}
        graph.node(box.id, group="spine" if box in straight else None, **looks.sized(look, size))
    for arrow in diagram.arrows:
        upper, lower = (box.id + ports.get((arrow, box), "") for box in downwards(arrow))
        is_straight = arrow.spine and {arrow.source, arrow.target} <= straight
        look = looks.edge(arrow, diagram) | ({"weight": "100"} if is_straight else {})
        direction = "back" if arrow.backward and not arrow.is_loop else None
        if in_the_line and arrow.beside:
            label = _add_label(graph, arrow, look["fontcolor"], "spine" if is_straight else None)
            graph.edge(upper, label, dir=direction or "none", **look)
            look["id"] += LOWER_HALF
            graph.edge(label, lower, dir=direction and "none", **look)
        else:
            text = f"<{looks.beside(arrow.beside, margin=6)}>" if arrow.beside else None
            graph.edge(upper, lower, text, dir=direction, **look)


def has_a_busy_box(diagram: Diagram) -> bool:
    """If so, its labels are nodes from the start: Graphviz would run lines through them."""
    return any(fan >= _BUSY for fan in _fans(diagram).values())


def _fans(diagram: Diagram) -> Counter[Box]:
    """How many arrows meet each box at its top or at its bottom, whichever has more."""
    pairs = [downwards(arrow) for arrow in diagram.arrows if not arrow.is_loop]
    return Counter(upper for upper, _ in pairs) | Counter(lower for _, lower in pairs)


def refuse_if_tangled(diagram: Diagram) -> None:
    """Raise for a diagram that Graphviz would take minutes to lay out."""
    about = f"The {diagram.view} view of saga '{diagram.name}' has"
    pairs = [downwards(arrow) for arrow in diagram.arrows if not arrow.is_loop]
    for box, count in Counter(box for pair in pairs for box in pair).items():
        if count > MOST_ARROWS_AT_A_BOX:
            raise SagaError(
                f"{about} {count:,} arrows at '{' '.join(box.title) or box.id}', and a picture "
                f"shows at most {MOST_ARROWS_AT_A_BOX}. Use one step that is sent the choice as "
                "data, or use -f mermaid."
            )
    rows = dict.fromkeys(sorted(diagram.boxes, key=lambda box: box.row), 0)
    place = {box: number for number, box in enumerate(rows)}
    for upper, lower in sorted(pairs, key=lambda pair: place[pair[0]]):
        rows[lower] = max(rows[lower], rows[upper] + 1)
    passed = sum(abs(rows[lower] - rows[upper] - 1) for upper, lower in pairs)
    if passed > MOST_ROWS_PASSED:
        raise SagaError(
            f"{about} arrows that pass {passed:,} rows of boxes in all, and in a picture they pass "
            f"at most {MOST_ROWS_PASSED:,}. Split the saga with subsaga(...), or use -f mermaid."
        )


def downwards(arrow: Arrow) -> tuple[Box, Box]:
    """Its upper and its lower box. Edges are written so, or they would turn the ranks over."""
    return (arrow.target, arrow.source) if arrow.backward else (arrow.source, arrow.target)


def _add_label(graph: graphviz.Digraph, arrow: Arrow, colour: str, group: str | None) -> str:
    name = f"label_of_{arrow.id}"
    is_a_list = any(line.startswith("•") for line in arrow.beside)
    graph.node(
        name,
        f"<{looks.beside(arrow.beside, margin=3, centred=not is_a_list)}>",
        id=arrow.id + LABEL,
        shape="plaintext",
        margin="0,0.04",
        width="0",
        height="0",
        group=group,
        fontsize=str(LABEL_SIZE),
        fontcolor=colour,
    )
    return name


def _with_ports(
    box: Box, look: dict[str, str], least: Point, faces: Faces
) -> tuple[dict[str, str], Point]:
    """The look and the size of a box whose label lies between two rows of ports."""
    width, height = least
    width = max(width, (max(map(len, faces)) + 1) * _PORT_WIDTH / _LEVEL.get(box.role, 1))
    size = f'WIDTH="{_PORT_WIDTH}" HEIGHT="{_PORT_HEIGHT}"'

    def row(side: str, count: int) -> str:
        cells = "".join(f'<TD PORT="{side}{n}" {size}></TD>' for n in range(count))
        return f"<TD>{looks.table([cells], size=(count * _PORT_WIDTH, _PORT_HEIGHT))}</TD>"

    top, bottom = (max(len(face), 1) for face in faces)
    text = f'<TD HEIGHT="{round(height) - 2 * _PORT_HEIGHT}">{look["label"][1:-1]}</TD>'
    label = f"<{looks.table([row('n', top), text, row('s', bottom)])}>"
    # A diamond has no level side for arrows to meet.
    shape = {"choice": "octagon", "junction": "box"}.get(box.role, look["shape"])
    return look | {"label": label, "shape": shape}, (width, height)
