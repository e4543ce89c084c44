"""The picture of a change in Mermaid.

It is a flowchart, because a state diagram cannot give an arrow a line or a colour of its own. An
arrow's label is a node on that arrow, because Mermaid lets real labels cover each other.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sagafsm.comparison.model import Comparison

from .. import palette
from ..mermaid import MOST_CHARACTERS, MOST_FLOWCHART_EDGES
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
    sign: str
    head: Box
    style: str = ""


def draw(comparison: Comparison, most_marked: int = MOST_MARKED) -> str:
    """It draws fewer of the changes if that is what it takes for Mermaid to show them."""
    diagram = changes_diagram(comparison, most_marked)
    labels = {
        arrow: Box(arrow.id, "step", arrow.lines, emphasis=arrow.emphasis)
        for arrow in diagram.arrows
        if arrow.lines
    }
    links = list(_links(diagram.arrows, labels))
    styles: dict[str, list[int]] = {}
    for number, link in enumerate(links):
        if link.style:
            styles.setdefault(link.style, []).append(number)
    marked = [label for label in labels.values() if label.emphasis != UNCHANGED]
    drawn = fill(
        "changes.mmd.j2",
        None,
        caption=diagram.caption,
        boxes=[*diagram.boxes, *labels.values()],
        states=[box.id for box in diagram.boxes if box.role not in ("start", "step")],
        links=links,
        classes=palette.box_classes([*diagram.boxes, *marked], False),
        plain_labels=[label.id for label in labels.values() if label.emphasis == UNCHANGED],
        styles=styles,
    )
    is_too_large = len(drawn) > MOST_CHARACTERS or len(links) > MOST_FLOWCHART_EDGES
    return draw(comparison, most_marked // 2) if is_too_large and most_marked > 1 else drawn


def _links(arrows: list[Arrow], labels: dict[Arrow, Box]) -> Iterator[_Link]:
    """Mermaid runs the first ways that it is given down the page."""
    for arrow, label in labels.items():
        if arrow.backward:  # Unseen links keep its label between its ends.
            yield from (_Link(arrow.target, "~~~", label), _Link(label, "~~~", arrow.source))
    for arrow in sorted(arrows, key=lambda arrow: not arrow.spine):
        style = f"stroke:{_COLOURS[arrow.emphasis.colour or 'grey']},{_LINES[arrow.emphasis.line]}"
        if arrow in labels:
            yield _Link(arrow.source, "---", labels[arrow], style)
        yield _Link(labels.get(arrow, arrow.source), "-->", arrow.target, style)
