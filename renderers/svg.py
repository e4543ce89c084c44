"""Tidies Graphviz's SVG, so that it suits any reader's fonts and each arrow is one element."""

import re

from .ranks import LABEL, LOWER_HALF

_FONTS = "Arial, Helvetica, 'Liberation Sans', Arimo, sans-serif"
# Comments name Graphviz's version, and titles would show ids as tooltips.
_UNWANTED = re.compile(r"<!--.*?-->\n|<title>.*?</title>\n")
_GROUP = (
    r'<g id="([^"]+){}" class="(?:node|edge)[^"]*">\n(.*?)</g>\n'
    r'(?=<g id="[^"]+" class=|</g>\n</svg>)'
)
"""A box or an arrow whose id has some ending, up to the next one. It may have groups inside."""
_LINE = re.compile(r'(<path [^>]*? d="[^"]+)("/>\n)(<polygon .*\n)?')
_SHAPE_OR_TEXT = re.compile(r' (?:d|points)="([^"]+)"|text-anchor="start" x="[^"]+"')


def tidied(text: str) -> str:
    """The <svg> element alone, which is both a file and a part of a page."""
    svg = _joined(_UNWANTED.sub("", text[text.index("<svg") :]))
    svg = re.sub(_GROUP.format(""), _centred, svg, flags=re.DOTALL)
    return re.sub(r'(<text [^>]*font-family=")[^"]*', rf"\1{_FONTS}", svg)


def _joined(svg: str) -> str:
    """Put together the arrows that `ranks` gave to Graphviz in three parts."""
    parts: dict[tuple[str, str], str] = {}

    def take_out(group: re.Match[str]) -> str:
        parts[group[1], group[2]] = group[3]
        return ""

    def put_together(group: re.Match[str]) -> str:
        upper, lower = _LINE.match(group[2]), _LINE.match(parts.get((group[1], LOWER_HALF), ""))
        if not (upper and lower):
            return group[0]
        line = upper[1] + lower[1].rpartition('d="')[2] + upper[2]
        texts = "".join(re.findall("<text .*\n", parts[group[1], LABEL]))
        return group[0].replace(group[2], f"{line}{upper[3] or lower[3]}{texts}")

    svg = re.sub(
        _GROUP.format(f"({re.escape(LABEL)}|{re.escape(LOWER_HALF)})"),
        take_out,
        svg,
        flags=re.DOTALL,
    )
    return re.sub(_GROUP.format(""), put_together, svg, flags=re.DOTALL)


def _centred(group: re.Match[str]) -> str:
    """Anchor a box's texts at the middle of the shape before them.

    Graphviz gives the left end of each, as measured in this machine's fonts.
    """
    middle = 0.0

    def anchor(found: re.Match[str]) -> str:
        nonlocal middle
        if not found[1]:
            return f'text-anchor="middle" x="{middle:g}"'
        xs = [float(x) for x in re.findall(r"([-\d.]+),", found[1])]
        middle = round((min(xs) + max(xs)) / 2, 1)
        return found[0]

    is_a_box = 'class="node' in group[0].partition("\n")[0]
    return _SHAPE_OR_TEXT.sub(anchor, group[0]) if is_a_box else group[0]
