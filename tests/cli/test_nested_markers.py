"""A marked block is filled wherever it is nested, and never in code."""

import pytest

from tests.cli import test_render_command
from tests.cli.test_render_command import BLOCK, CLOSE, OPEN

run = test_render_command.run

# What comes before the opening marker, and the margin of the lines after it.
NESTED = {
    "tab": ('=== "Flow"\n\n    ', "    "),
    "tab with text": ('=== "A"\n\n    Text.\n\n===+ "B"\n    More.\n\n    ', "    "),
    "tab by tabs": ('=== "Flow"\n\n\t', "\t"),
    "admonition": ('!!! note "Title"\n    ', "    "),
    "details in a tab": ('=== "A"\n\n    ???+ tip\n\n        ', " " * 8),
    "list": ("- item\n\n    ", "    "),
    "list with a lazy line": ("- item\nmore\n\n    ", "    "),
    "list in a list": ("1. one\n    - two\n\n        ", " " * 8),
    "list after an empty bullet": ("-\n    ", "    "),
    "on the bullet's line": ("10. ", "    "),
    "definition": ("Term\n:   Text.\n\n    ", "    "),
    "footnote": ("[^1]: Text.\n\n    ", "    "),
    "html": ("<details>\n    <summary>Flow</summary>\n    ", "    "),
    "quote": ("> [!NOTE]\n> ", "> "),
    "quote in a quote": (">>", ">>"),
    "list in a quote": ("> - item\n>\n>     ", ">     "),
    "quote in a tab": ('=== "A"\n\n    > ', "    > "),
    "after a fence that a quote ends": ("> ```\n> code\n\n", ""),
    "after a fence in a list": ("- ```\n  code\n  ```\n\n", ""),
    "after a fence in indented code": ("Text.\n\n    ```\n\n", ""),
}
IN_CODE = {
    "indented": ("Text.\n\n    ", "    "),
    "indented at the top": ("\t", "\t"),
    "indented after a heading": ("# Title\n    ", "    "),
    "indented after a list has ended": ("- item\n\nText.\n\n    one\n\n    two\n    ", "    "),
    "indented in a list": ("- item\n\n        ", " " * 8),
    "indented in a tab": ('=== "A"\n\n        ', " " * 8),
    "indented in a quote": (">\n>     ", ">     "),
    "fenced in a tab": ('=== "A"\n\n    ```\n    ', "    "),
    "fenced in a quote": ("> ~~~\n> ", "> "),
    "fenced, after a quoted fence": ("```\n> ```\n- ```\n", ""),
}


@pytest.mark.parametrize("place", NESTED)
def test_a_nested_block_is_filled(place, run, tmp_path):
    before, margin = NESTED[place]
    (page := tmp_path / "page.md").write_text(f"{before}{OPEN}\n{margin}{CLOSE}\n")
    run(page, "--check", status=1)
    run(page)
    block = "".join(margin + line for line in BLOCK.splitlines(keepends=True))
    assert page.read_text() == f"{before}{OPEN}\n{block}{margin}{CLOSE}\n"
    run(page, "--check")


@pytest.mark.parametrize("place", IN_CODE)
def test_markers_in_code_are_examples(place, run, tmp_path):
    before, margin = IN_CODE[place]
    (page := tmp_path / "page.md").write_text(f"{before}{OPEN}\n{margin}{CLOSE}\n")
    assert "has no marked block" in run(page, status=2).stderr


def test_a_marker_may_have_no_break_spaces(run, tmp_path):
    opening = f"{OPEN[:-3]}--view states -->".replace(" ", "\N{NO-BREAK SPACE}")
    (page := tmp_path / "page.md").write_text(f"{opening}\n{CLOSE}\n")
    run(page)
    assert BLOCK in page.read_text()


def test_blank_lines_stay_in_their_quote(run, tmp_path):
    (page := tmp_path / "page.md").write_text(f"> {OPEN[:-3]}-f markdown -->\n> {CLOSE}\n")
    run(page)
    assert {line[:2] for line in page.read_text().splitlines()} == {"> ", ">"}
    run(page, "--check")
