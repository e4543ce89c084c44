"""SVG and PNG, laid out by Graphviz: pygraphviz if it is installed, or else the `dot` program."""

import hashlib
import re

import graphviz

from sagafsm.errors import MissingExtra, SagaError
from sagafsm.rendering import Renderer

from . import dot
from .model import Diagram
from .proofs import Proof
from .ranks import Remedies, has_a_busy_box, refuse_if_tangled
from .svg import tidied
from .views import diagram_of

_PNG_DPI = 144
_MOST_ATTEMPTS = 5
"""How often a picture is laid out again."""
_STAMPED = re.compile(rb"(?P<svg>.*)<!-- sagafsm (?P<source>\w+) (?P<own>\w+) -->\n", re.DOTALL)


def lay_out(source: str, format: str) -> bytes:
    try:
        import pygraphviz
    except ImportError:
        try:
            return bytes(graphviz.pipe("dot", format, source.encode(), quiet=True))
        except graphviz.ExecutableNotFound:
            raise MissingExtra("Without Graphviz's `dot` program, an image", "images") from None
        except graphviz.CalledProcessError as error:
            raise SagaError(f"Graphviz failed: {error.stderr.decode(errors='replace')}") from None
    return bytes(pygraphviz.AGraph(string=source).draw(format=format, prog="dot"))


def svg_of(source: str) -> str:
    return tidied(lay_out(source, "svg").decode())


def proofed(diagram: Diagram, *, whole_lines: bool = False) -> tuple[str, str]:
    """DOT in whose picture no line strikes a label and no arrowheads touch, and that picture.

    Where Graphviz has done either, it is asked again with its labels as nodes, and after that
    with ports where heads are still piled.
    """
    source = dot.dot_source(diagram, whole_lines=whole_lines)
    if dot.is_a_ladder(source):
        return source, svg_of(source)
    refuse_if_tangled(diagram)
    svg, remedies = svg_of(source), Remedies(in_the_line=has_a_busy_box(diagram))
    for attempt in range(_MOST_ATTEMPTS):
        proof = Proof(diagram, svg)
        if not proof.piled() and (remedies.in_the_line or not proof.struck()):
            break
        if remedies.in_the_line:
            # Each layout has faults of its own, so later attempts forestall more and more of them.
            piled = proof.piled() | proof.piled(within=10 * attempt**2)
            remedies.ports = {box: proof.faces(box) for box in {*remedies.ports, *piled}}
        remedies.in_the_line = True
        source = dot.dot_source(diagram, remedies=remedies)
        svg = svg_of(source)
    return source, svg


def svg_file(diagram: Diagram) -> str:
    """An SVG file, stamped with digests of its source and of itself for `same_svg`."""
    source, (_, svg) = dot.dot_source(diagram), proofed(diagram)
    return f"{svg}<!-- sagafsm {_digest(source.encode())} {_digest(svg.encode())} -->\n"


def same_svg(found: bytes, fresh: bytes) -> bool:
    """Whether a file is unedited, and was drawn from the same DOT as a fresh one.

    Another Graphviz or font moves things about, and that should not make a file stale.
    """
    old, new = _STAMPED.fullmatch(found), _STAMPED.fullmatch(fresh)
    if not (old and new):
        return False
    return old["source"] == new["source"] and old["own"].decode() == _digest(old["svg"])


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def png_of(diagram: Diagram) -> bytes:
    source, _ = proofed(diagram)
    return lay_out(source.replace("{", f"{{ dpi={_PNG_DPI}", 1), "png")


SVG = Renderer(lambda drawing: svg_file(diagram_of(drawing)), ".svg", dot.DOT.views, same_svg)
PNG = Renderer(lambda drawing: png_of(diagram_of(drawing)), ".png", dot.DOT.views)
