"""Finds the markers in a Markdown page, wherever they are nested. Those in code are examples."""

import re
from collections.abc import Iterator
from typing import NamedTuple

SUFFIXES = (".md", ".markdown")

_LIST_ITEM = r"(?:[-*+:]|\d+[.)]|\[\^[^\]\s]+\]:)[ \t]+"
"""What begins an item, a definition or a footnote."""
_LINE = re.compile(rf"\ufeff?(?P<margin>(?:[ \t>]|{_LIST_ITEM})*)(?P<text>.*)", re.DOTALL)
_TAB_OR_ADMONITION = re.compile(r'===[!+]* +"|(?:!!!|\?\?\?\+?) ?\w')
_HEADING = re.compile(r"#+ ")
_FENCE = re.compile(r"`{3,}(?!.*`)|~{3,}")
_OPENING = re.compile(r"<!--\s*sagafsm\s+render\s(?P<arguments>.*?)-->")
_CLOSING = re.compile(r"<!--\s*/sagafsm\s*-->")
_INDENT = 4


class Marker(NamedTuple):
    line: int
    """Counted from 0."""
    margin: str
    """What puts a further line in the same list item, tab or quote."""
    arguments: str | None
    """None in a closing marker."""


def markers_in(lines: list[str]) -> Iterator[Marker]:
    for number, margin, text in _prose(lines):
        if (opening := _OPENING.fullmatch(text)) or _CLOSING.fullmatch(text):
            yield Marker(number, re.sub(r"[^\t>]", " ", margin), opening and opening["arguments"])


def _prose(lines: list[str]) -> Iterator[tuple[int, str, str]]:
    """The number, margin and text of each line that is not code, whether fenced or indented.

    Parsers disagree here: what is in a MkDocs tab is code to CommonMark. So this takes a line for
    code only if it is indented further than the item, tab, admonition or quote around it needs.
    """
    fence, quotes_around_fence = "", 0
    columns = [0]  # Where the content of each item, tab or admonition around this line begins.
    follows_prose = False
    for number, line in enumerate(lines):
        parts = _LINE.fullmatch(line)
        assert parts
        margin, text = parts["margin"], parts["text"].rstrip()
        quotes, has_bullet = margin.count(">"), bool(margin.strip(" \t>"))
        if fence and quotes >= quotes_around_fence:
            is_bare_fence = text.startswith(fence) and not text.strip(fence[0]) and not has_bullet
            if is_bare_fence and quotes == quotes_around_fence:
                fence = ""
            continue
        fence = ""  # The end of a quote ends a fence in it.
        if not text:
            follows_prose = False
            continue
        wide = margin.expandtabs(_INDENT)
        before_bullet = wide[: len(wide) - len(wide.lstrip(" >"))]
        has_a_body = _TAB_OR_ADMONITION.match(text)
        # The further lines of a paragraph may have any indent.
        if not follows_prose or has_bullet or has_a_body:
            columns = [each for each in columns if each <= len(before_bullet)]
        after_quotes = before_bullet.rfind(">") + 2 if ">" in before_bullet else 0
        if not follows_prose and len(before_bullet) >= max(columns[-1], after_quotes) + _INDENT:
            continue
        # Indented code cannot interrupt a paragraph, but it can follow a heading directly.
        follows_prose = not _HEADING.match(text)
        if has_a_body:
            columns.append(len(wide) + _INDENT)
        elif has_bullet:
            columns.append(min(len(wide), len(before_bullet) + _INDENT))
        if opening := _FENCE.match(text):
            fence, quotes_around_fence = opening[0], quotes
        else:
            yield number, margin, text
