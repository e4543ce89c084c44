"""A comparison as text for a terminal, as Markdown for a pull request, and as a picture."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping

import attrs

from sagafsm.comparison.model import Change, Comparison, written
from sagafsm.validation.changes import KEEP_THE_OLD

from .. import dot, images
from ..model import Diagram
from . import mermaid
from .picture import changes_diagram

_HEAT = {None: 0.0, "dotted": 0.4, "dashed": 0.4, "thick": 0.6}
_SIGNS = {"added": "+", "removed": "-", "changed": "~"}


def _summary(comparison: Comparison) -> str:
    changes = comparison.changes
    count, unsafe = len(changes), sum(each.is_unsafe for each in changes)
    if count == 1:
        return f"1 change, which is {'unsafe' if unsafe else 'safe'} for instances under way."
    share = f"{unsafe:,} of them unsafe" if unsafe else "all safe"
    return f"{count:,} changes, {share} for instances under way." if count else "No changes."


def _sections(comparison: Comparison) -> Iterator[tuple[str, list[Change]]]:
    """Each saga's title and changes. The unsafe changes of all sagas come before any other."""
    rows = [(saga.title, change) for saga in comparison.sagas for change in saga.changes]
    rows.sort(key=lambda row: not row[1].is_unsafe)
    for title, group in itertools.groupby(rows, key=lambda row: row[0]):
        yield title, [change for _, change in group]


def _remarks(comparison: Comparison) -> list[str]:
    is_unsafe = any(each.is_unsafe for each in comparison.changes)
    advice = f"For an unsafe edit, {KEEP_THE_OLD}."
    return [advice] * is_unsafe + list(comparison.gaps)


def text(comparison: Comparison) -> str:
    lines = [_summary(comparison)]
    for title, changes in _sections(comparison):
        lines += ["", f"Saga {title}"]
        lines += (
            f"  {'! UNSAFE' if each.is_unsafe else _SIGNS[each.verb]} {each.sentence}"
            for each in changes
        )
    if remarks := _remarks(comparison):
        lines += ["", *remarks]
    return written("\n".join(lines)) + "\n"


def markdown(comparison: Comparison) -> str:
    blocks = [f"**{_summary(comparison)}**"]
    for title, changes in _sections(comparison):
        items = (f"- {'**Unsafe:** ' * each.is_unsafe}{each.sentence}" for each in changes)
        blocks += [f"### Saga {title}", "\n".join(items)]
    page = written("\n\n".join([*blocks, *_remarks(comparison)]), _code_span) + "\n"
    return f"{page}\n```mermaid\n{mermaid.draw(comparison)}```\n" if comparison.sagas else page


def _code_span(text: str) -> str:
    """Only in a code span does GitHub leave `@name`, `#12` and addresses as they are."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    gap = " " if not text or text != text.strip("` ") else ""
    return f"{fence}{gap}{text}{gap}{fence}"


def _for_graphviz(comparison: Comparison) -> Diagram:
    diagram = changes_diagram(comparison)
    for arrow in diagram.arrows:  # Heat makes an arrow wider, so that the marked ones stand out.
        arrow.emphasis = attrs.evolve(arrow.emphasis, heat=_HEAT[arrow.emphasis.line])
    return diagram


FORMATS: Mapping[str, Callable[[Comparison], str | bytes]] = {
    "text": text,
    "markdown": markdown,
    "mermaid": mermaid.draw,
    "dot": lambda comparison: dot.dot_source(_for_graphviz(comparison)),
    "svg": lambda comparison: images.proofed(_for_graphviz(comparison))[1],
    "png": lambda comparison: images.png_of(_for_graphviz(comparison)),
}
