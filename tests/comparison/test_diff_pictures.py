"""The Markdown and the picture of a diff, read by a real parser, Mermaid and Graphviz."""

import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from sagafsm.renderers.changes.formats import FORMATS

from sagafsm.comparison.sagas import compare
from tests.comparison.editing import SHOP, diff, edit, line_of_steps, release
from tests.support.browser import browser, mermaid  # noqa: F401

AWKWARD = [
    '<b onclick="x()">b</b> &amp; "q" \\n \\N',
    "`` ``` **b** [l](x) @team #12 | $a$",
    "]] }} --> %% end; #35; 注文",
]


def squeezed(texts):
    return re.sub(r"[\s\u2060]", "", "".join(texts))


@pytest.fixture
def pictures(mermaid):  # noqa: F811
    """The text that each picture of a comparison shows."""

    def texts(comparison):
        [fence] = [t for t in MarkdownIt().parse(FORMATS["markdown"](comparison)) if t.info]
        assert fence.info == "mermaid"
        drawn = mermaid.draw(fence.content)
        assert not {"b", "strong", "code", "a"} & set(drawn["elements"])
        svg = ElementTree.fromstring(FORMATS["svg"](comparison))
        in_svg = ("".join(each.itertext()) for each in svg.iterfind(".//{*}text"))
        return squeezed(drawn["texts"]), squeezed(in_svg)

    return texts


def test_each_part_is_marked_in_words(pictures):
    found = diff(
        *("days=30", "days=3", "days=90", "days=9", "    refund = compensation(charge)\n", ""),
        *("    done =", "    sealed = State()\n    done =", "step(ready.", "step(sealed."),
        *("    finish =", "    seal = move(ready.to(sealed))\n    finish ="),
        *("    approve =", "    ping = wait(in_review.to(in_review))\n    approve ="),
        *('at="stock"', 'at="stock", timeout=5', 'at="post"', 'at="post", retry=Retry(2)'),
    )
    for text in pictures(found):
        for part in (
            "expire changed: after 30 days → 3 days",
            "Saga shop changed: deadline 90 days → 9 days",
            "undo: refund − removed (UNSAFE)",
            "sealed + added",
            "finish − old route (UNSAFE)",
            "finish at orders pivot + new route",
            "loop: ping on signal + added",
            "prepare 2 in parallel changed: hold: timeout 1 min → 5 s",
            "Saga parcel (a child of shop)",
            "post at post changed: attempts 5 by default → 2",
        ):
            assert squeezed(part) in text


@pytest.mark.parametrize("awkward", AWKWARD)
def test_users_text_stays_text(awkward, pictures):
    source = edit('name="shop"', f"name={'N' + awkward!r}")
    label = f"Abort({'L' + awkward!r})"
    found = diff('"reviews"', repr("P" + awkward), "Abort()", label, source=source)
    for text in pictures(found):
        assert all(squeezed(tag + awkward) in text for tag in "PL")
    lines = [t.children for t in MarkdownIt().parse(FORMATS["markdown"](found)) if t.children]
    pieces = [piece for line in lines for piece in line]
    assert {p.type for p in pieces} == {"text", "code_inline", "strong_open", "strong_close"}
    assert {tag + awkward for tag in "NPL"} <= {p.content for p in pieces if p.tag == "code"}


def test_control_characters_cannot_steer_a_terminal_or_leave_a_code_span():
    found = diff("Sells things.", r"\x1b[2J\x03\u202e", "Abort()", r"Abort('a\n# b')")
    for format in ("text", "markdown"):
        written = FORMATS[format](found)
        assert r"\x1b[2J\x03\u202e" in written and r"a\n# b" in written
        assert re.sub("[\n\u2060]", "", written).isprintable()


def test_a_large_saga_is_folded_around_its_changes(pictures):
    source = line_of_steps(200)
    for text in pictures(diff("'p100'", "'q'", source=source)):
        assert all(part in text for part in ("100otherstates", "atp100→q", "99otherstates"))
    everything = diff("at='p", "at='q", source=source)
    assert FORMATS["markdown"](everything).count("**Unsafe:**") == 400
    assert "Of400markedparts,40aredrawn." in pictures(everything)[0]


def test_no_change_gives_no_diagram_and_an_image_that_says_so():
    found = compare(release(SHOP), release(SHOP))
    assert FORMATS["markdown"](found) == "**No changes.**\n"
    assert "No changes" in FORMATS["svg"](found)
