"""Diagrams can be read where docs live: MkDocs Material, Sphinx and GitHub, light and dark.

The sites are built by the manual's own recipes. They are changed only to load Mermaid from this
machine, and no fonts.
"""

import contextlib
import functools
import http.server
import re
import shutil
import threading

import attrs
import pytest
from sagafsm.renderers import palette
from sagafsm.renderers.changes.formats import FORMATS

from definitions.loan import LoanSaga
from definitions.order import OrderSaga
from definitions.trip import TripSaga
from sagafsm import render
from sagafsm.rendering import Mark, Marks
from tests.comparison import editing
from tests.project.test_docs import BLOCK, run_console
from tests.support import browser as browsing
from tests.support import contrast
from tests.support.drawn_sagas import Polling, linear
from tests.support.helpers import DEFINITIONS, ROOT

browser = browsing.browser
MANUAL = ROOT / "docs" / "diagrams.md"
CAPTION = '- a legend: "this" #1, that:'


def every_mark(view):
    """A saga with each colour and heat that a diff or a heat map can give a box or an arrow."""
    marks = [Mark(colour, colour, "thick") for colour in palette.EMPHASES]
    marks += [Mark(f"heat {n}", heat=n / 5) for n in range(6)]
    count = len(marks) // 2 if view == "flow" else len(marks) - 1
    saga = linear([(f"do_{n}", "p", f"undo_{n}") for n in range(count)]).definition
    steps = {f"do_{n}": mark for n, mark in enumerate(marks[:count])}
    undos = {f"undo_{n}": mark for n, mark in enumerate(marks[-count:])}
    states = {state.name: mark for state, mark in zip(saga.states, marks, strict=False)}
    on = Marks(transitions=steps, compensations=undos) if view == "flow" else Marks(states)
    return saga, {"view": view, "marks": attrs.evolve(on, caption=[CAPTION])}


STUCK = {"fail": {"ship": "reject", "refund_card": "error"}}
# Between them, they have every kind of box, arrow, note and message.
PICTURES = [
    (Polling, {"view": "states"}),
    (OrderSaga, {"view": "states", **STUCK}),
    every_mark("states"),
    (LoanSaga, {"view": "flow"}),
    (TripSaga, {"view": "flow"}),
    (OrderSaga, {"view": "flow", **STUCK}),
    every_mark("flow"),
]
SEQUENCES = [
    (OrderSaga, {"view": "sequence", "fail": {"charge_card": "timeout"}}),
    (LoanSaga, {"view": "sequence"}),
    (OrderSaga, {"view": "sequence", "choreography": True}),
]


def a_diff(format):
    source = (DEFINITIONS / "order.py").read_text()
    edits = 'at="shipping"', 'at="couriers"', "complete_order = step", "finish = step"
    return FORMATS[format](editing.diff(*edits, source=source))


SOME_TEXTS = {"▶ now: stuck", "heat 5", "amber", "undo: refund_card", CAPTION}


@pytest.fixture(scope="module")
def diagrams():
    return [render(saga, **options) for saga, options in PICTURES + SEQUENCES] + [a_diff("mermaid")]


def page_of(diagrams):
    return "# Views\n\n" + "".join(f"```mermaid\n{each}```\n\n" for each in diagrams)


def follow_recipe(heading, folder, edits):
    """Save and run the blocks of the manual's section. `edits` has a function for some files."""
    [section] = re.findall(rf"^## {heading}\n.*?(?=^## )", MANUAL.read_text(), re.M | re.S)
    shutil.copytree(DEFINITIONS, folder / "definitions")
    for _, language, title, body in BLOCK.findall(section):
        if title:
            save(folder / title, edits.get(title, str)(body))
        elif language == "console":
            run_console(body, folder)


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


class Files(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextlib.contextmanager
def visiting(browser, folder):
    """Gives a function that opens a page of the site, once so many diagrams are drawn."""

    def visit(path, diagrams):
        page.goto(site + path)
        page.wait_for_function(f"{contrast.DIAGRAMS}.length == {diagrams}", polling=200)
        return page

    def refuse(route):
        elsewhere.append(route.request.url)
        route.abort()

    handler, elsewhere = functools.partial(Files, directory=folder), []
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        browser.new_page(viewport={"width": 1100, "height": 800}) as page,
    ):
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        site = f"http://127.0.0.1:{server.server_port}/"
        page.set_default_timeout(120_000)
        page.route(lambda url: not url.startswith(site), refuse)
        page.add_init_script(contrast.OPEN_SHADOW_ROOTS)
        try:
            yield visit
        finally:
            server.shutdown()
    assert elsewhere == []


def least_contrast(text):
    """WCAG's 4.5, except where a theme sets both colours for every diagram, and falls short."""
    if text.text == "loop":  # Mermaid's own word, in Material's accent colour.
        return 3
    labels_and_notes_in_mermaids_dark_theme = [[88, 88, 88], [71, 73, 73]]
    return 4.4 if text.behind in labels_and_notes_in_mermaids_dark_theme else 4.5


def assert_readable(page, *, is_dark, expected=SOME_TEXTS):
    texts = contrast.texts_on(page)
    assert expected <= {each.text for each in texts}
    on_dark = [each for each in texts if contrast.luminance(each.behind) < 0.18]
    assert (len(on_dark) > len(texts) / 2) == is_dark
    faint = [f"{t}: {t.contrast:.2f}" for t in texts if t.contrast < least_contrast(t)]
    assert not faint, "\n".join(faint)


NESTED = """# Nested

=== "Flow"

    <!-- sagafsm render ../definitions/order.py --view flow -->
    <!-- /sagafsm -->

!!! note

    1. A list in a note

        <!-- sagafsm render ../definitions/transfer.py -f markdown -->
        <!-- /sagafsm -->

> <!-- sagafsm render ../definitions/order.py -->
> <!-- /sagafsm -->
"""


@pytest.fixture(scope="module")
def mkdocs(browser, diagrams, tmp_path_factory):
    pytest.importorskip("material", reason="pip install mkdocs-material")
    folder = tmp_path_factory.mktemp("mkdocs")
    save(folder / "docs/views.md", page_of(diagrams))
    save(folder / "docs/nested.md", NESTED)
    shutil.copy(browsing.mermaid_script(), folder / "docs")

    def edit(settings):
        run_console("$ sagafsm render docs/nested.md\n", folder)
        settings += "  - admonition\n  - pymdownx.tabbed: {alternate_style: true}\n"
        settings += "extra_javascript: [mermaid.min.js]\n"
        return settings.replace("theme:\n", "theme:\n  font: false\n")

    follow_recipe("MkDocs", folder, {"mkdocs.yml": edit})
    with visiting(browser, folder / "site") as visit:
        yield visit


def test_every_text_can_be_read_in_mkdocs_material(mkdocs, diagrams):
    page = mkdocs("views/", len(diagrams))
    assert_readable(page, is_dark=False)
    page.get_by_title("Dark mode").click()
    page.wait_for_selector("body[data-md-color-scheme=slate]")
    assert_readable(page, is_dark=True)


def test_mkdocs_draws_a_sagas_page_and_the_blocks_in_tabs_lists_and_quotes(mkdocs):
    assert "refund_card" in mkdocs("sagas/order/", 1).inner_text("article table")
    page = mkdocs("nested/", 3)
    for holder in (".tabbed-block", ".admonition li", "blockquote"):
        assert page.locator(f"{holder} .mermaid svg").is_visible()
    assert "check_funds" in page.inner_text(".admonition li table")
    assert "sagafsm" not in page.inner_text("article")


def test_every_text_can_be_read_in_sphinx(browser, tmp_path):
    for module in ("myst_parser", "sphinxcontrib.mermaid"):
        pytest.importorskip(module, reason="pip install myst-parser sphinxcontrib-mermaid")
    # Sphinx takes each diagram's front matter apart, and writes it again.
    diagrams = [render(saga, **options) for saga, options in (every_mark("flow"), SEQUENCES[0])]
    diagrams.append(a_diff("mermaid"))
    save(tmp_path / "source/sagas/views.md", page_of(diagrams))
    local = 'mermaid_use_local = "/mermaid/mermaid.esm.min.mjs"\n'
    follow_recipe("Sphinx", tmp_path, {"source/conf.py": lambda settings: settings + local})
    (tmp_path / "html/mermaid").symlink_to(browsing.mermaid_script().parent)
    with visiting(browser, tmp_path / "html") as visit:
        assert_readable(visit("index.html", 1), is_dark=False, expected={"reserved"})
        assert "refund_card" in visit("sagas/order.html", 1).inner_text("table")
        page = visit("sagas/views.html", len(diagrams))
        assert_readable(page, is_dark=False, expected={CAPTION, "undo: refund_card"})


GITHUB = {"default": "#ffffff", "dark": "#0d1117"}
"""Mermaid's themes, each with the colour of the page on which GitHub uses it."""


@pytest.fixture(scope="module")
def blank_page(browser):
    """Gives a function that empties one shared page, which has Mermaid, and colours it."""

    def emptied(background):
        page.evaluate("document.body.replaceChildren()")
        page.evaluate("colour => document.body.style.background = colour", background)
        return page

    page = browser.new_page(offline=True, viewport={"width": 1100, "height": 800})
    page.add_script_tag(path=browsing.mermaid_script())
    return emptied


@pytest.mark.parametrize("theme", GITHUB)
def test_every_text_can_be_read_in_mermaids_own_themes(blank_page, diagrams, theme):
    draw = """async ([theme, diagrams]) => {
      mermaid.initialize({ startOnLoad: false, theme });
      for (const [number, text] of diagrams.entries()) {
        const { svg } = await mermaid.render(`diagram${number}`, text);
        document.body.insertAdjacentHTML("beforeend", `<div class="picture">${svg}</div>`);
      }
    }"""
    page = blank_page(GITHUB[theme])
    page.evaluate(draw, [theme, diagrams])
    assert_readable(page, is_dark=theme == "dark")


def test_an_svg_brings_its_own_background_to_a_dark_page(blank_page):
    svgs = [render(saga, "svg", **options) for saga, options in PICTURES] + [a_diff("svg")]
    page = blank_page(GITHUB["dark"])
    html = "".join(f"<div class='picture'>{svg}</div>" for svg in svgs)
    page.evaluate("html => document.body.innerHTML = html", html)
    assert_readable(page, is_dark=False, expected={"heat 5", "amber", "▶ now: stuck"})


def test_lines_stand_out_from_a_light_page_and_from_a_dark_one(diagrams):
    material_slate = "#1e2129"
    lines = set(re.findall(r"stroke:(#\w{6})\b", "".join(diagrams)))
    assert len(lines) > 5

    def least(line):
        pages = [*GITHUB.values(), material_slate]
        return min(contrast.contrast(*(bytes.fromhex(c[1:]) for c in (line, p))) for p in pages)

    assert [line for line in lines if least(line) < 3] == []


def test_the_measure_sees_text_that_is_lost_on_its_box(blank_page):
    label = "<foreignObject y='40' width='90' height='30'><p style='margin: 0; color: #444'>b</p>"
    page = blank_page("#000")
    page.evaluate(
        "html => document.body.innerHTML = html",
        "<div class='picture'><svg><rect width='90' height='30' fill='#fff8'/>"
        f"<text y='20' fill='#fff' opacity='0.2'>a</text>{label}</foreignObject></svg></div>",
    )
    faint, dark = contrast.texts_on(page)
    assert (faint.behind, faint.contrast) == ([136] * 3, pytest.approx(1.35, abs=0.02))
    assert (dark.behind, dark.contrast) == ([0] * 3, pytest.approx(2.16, abs=0.02))
