"""Users' text stays text in the Markdown format, whichever parser reads the page."""

import html
import random
import re

import attrs
import pytest

from definitions.order import OrderSaga
from sagafsm import render

EXTENSIONS = ["tables", "attr_list", "def_list", "admonition", "footnotes", "abbr", "md_in_html"]
EXTENSIONS += [f"pymdownx.{name}" for name in ("arithmatex", "caret", "critic", "details", "emoji")]
EXTENSIONS += [f"pymdownx.{name}" for name in ("betterem", "keys", "mark", "superfences", "tilde")]


def mkdocs():
    markdown = pytest.importorskip("markdown", reason="pip install mkdocs-material")
    parser = markdown.Markdown(extensions=EXTENSIONS)
    return lambda page: parser.reset().convert(page)


def github():
    cmarkgfm = pytest.importorskip("cmarkgfm", reason="pip install cmarkgfm")
    return lambda page: cmarkgfm.github_flavored_markdown_to_html(
        page, options=cmarkgfm.Options.CMARK_OPT_UNSAFE
    )


TEXTS = [
    "costs $5 & up, if total < 10",
    "from $5 to $10, or $$x$$",
    "<b>bold</b> &amp; &#35; <!-- gone -->",
    r"C:\new\(x\) \* a\|b \\",
    "*a* __b__ `c` ~~d~~ ^e^ ==f== ++g++ {--h--} [i](j) [^k] :smile: snake_case",
    "https://example.com/a_?b=1&c=<2> www.example.com/*a*",
    *["# a #", "- a", "+ a", "1. a", "2)", "> a", "---", "===", ": a", "!!! note", "??? a", "% a"],
    "a {: .hidden }",
    "支払い ✓",
]
chance = random.Random(1)
PIECES = [*"\\`*_{}[]()<>#+-.!|&~$=^:;/\"'%@? a1", "amp;", "www.", "http://"]
TEXTS += ["".join(chance.choices(PIECES, k=8)) + "z" for _ in range(60)]


@pytest.mark.parametrize("parser", [mkdocs, github])
def test_text_shows_as_it_is_in_a_heading_a_paragraph_and_a_cell(parser):
    convert, order = parser(), OrderSaga.definition
    for text in (" ".join(each.split()) for each in TEXTS):
        first, *rest = order.transitions
        steps = attrs.evolve(first, at=text), *rest
        saga = attrs.evolve(order, name=text, description=text, transitions=steps)
        page = convert(render(saga, "markdown")).replace("<span>", "").replace("</span>", "")
        heading, paragraph = re.findall("<(?:h1|p)>(.*)</(?:h1|p)>", page)[:2]
        for shown in (heading, paragraph, re.findall("<td>(.*)</td>", page)[1]):
            assert "<" not in shown and html.unescape(shown) == text


def test_two_dollar_signs_are_kept_apart():
    """GitHub looks for mathematics after it has read the Markdown, within each run of text."""
    saga = attrs.evolve(OrderSaga.definition, description="from $5 to 10$")
    assert "from <span>$</span>5 to 10<span>$</span>" in github()(render(saga, "markdown"))
