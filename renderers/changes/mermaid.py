"""The picture of a change in Mermaid.

It is a flowchart, because a state diagram cannot give an arrow a line or a colour of its own. An
arrow's label is a node on that arrow, because Mermaid lets real labels cover each other.
"""

from typing import NamedTuple

from sagafsm.comparison.model import Comparison

from .. import palette
from ..mermaid import MOST_CHARACTERS
from ..model import Arrow, Box
from ..templating import fill
from .folding import MOST_MARKED, UNCHANGED
from .picture import changes_diagram

_COLOURS = {"green": "#2DA44E", "red": "#E5534B", "amber": "#BF8700", "grey": "#8C959F"}
"""For lines, which must show on a light page and on a dark one."""
_LINES = {
    None: "stroke-width:1.2px",
    "thick": "stroke-width:3.5px",
    "dashed": "stroke-width:2.5px,stroke-dasharray:8 4",
    "dotted": "stroke-width:2.5px,stroke-dasharray:2 4",
}


class _Link(NamedTuple):
    tail: Box
    head: Box
    has_arrowhead: bool


def draw(comparison: Comparison, most_marked: int = MOST_MARKED) -> str:
    """It draws fewer of the changes if that is what it takes for Mermaid to show them."""
    diagram = changes_diagram(comparison, most_marked)
    labels: list[Box] = []
    links: list[_Link] = []
    styles: dict[str, list[int]] = {}
    # Mermaid runs the first way that it is given straight down.
    for arrow in sorted(diagram.arrows, key=lambda arrow: not arrow.spine):
        first = len(links)
        if arrow.lines:
            labels.append(label := _label(arrow))
            links += [_Link(arrow.source, label, False), _Link(label, arrow.target, True)]
        else:
            links.append(_Link(arrow.source, arrow.target, True))
        style = f"stroke:{_COLOURS[arrow.emphasis.colour or 'grey']},{_LINES[arrow.emphasis.line]}"
        styles.setdefault(style, []).extend(range(first, len(links)))
    plain = [label for label in labels if label.emphasis == UNCHANGED]
    marked = [label for label in labels if label.emphasis != UNCHANGED]
    drawn = fill(
        "changes.mmd.j2",
        None,
        caption=diagram.caption,
        boxes=[*diagram.boxes, *labels],
        links=links,
        classes=palette.box_classes([*diagram.boxes, *marked], False),
        plain_labels=[label.id for label in plain],
        styles=styles,
    )
    if len(drawn) > MOST_CHARACTERS and most_marked > 1:
        return draw(comparison, most_marked // 2)
    return drawn


def _label(arrow: Arrow) -> Box:
    return Box(arrow.id, "step", arrow.lines, emphasis=arrow.emphasis)
