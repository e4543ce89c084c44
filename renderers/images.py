"""SVG and PNG, laid out by Graphviz: pygraphviz if it is installed, or else the `dot` program."""

import hashlib
import re

import graphviz

from sagafsm.errors import MissingExtra, SagaError
from sagafsm.rendering import Drawing, Renderer

from . import dot

_PNG_DPI = 144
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
    """The <svg> element alone, which is both a file and a part of a page."""
    text = lay_out(source, "svg").decode()
    # Comments name Graphviz's version, and titles would show ids as tooltips.
    return re.sub(r"<!--.*?-->\n|<title>.*?</title>\n", "", text[text.index("<svg") :])


def draw_svg(drawing: Drawing) -> str:
    """An SVG file, stamped with digests of its source and of itself for `same_svg`."""
    source = dot.draw(drawing)
    svg = svg_of(source)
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


def draw_png(drawing: Drawing) -> bytes:
    return lay_out(dot.draw(drawing).replace("{", f"{{ dpi={_PNG_DPI}", 1), "png")


SVG = Renderer(draw_svg, ".svg", dot.DOT.views, same_svg)
PNG = Renderer(draw_png, ".png", dot.DOT.views)
