"""Tells a user's own file from an earlier drawing, so that -o replaces only the drawing."""

import os
import re
import shlex
from pathlib import Path

from sagafsm.cli import markers
from sagafsm.cli.drawing import File
from sagafsm.errors import SagaError

LABEL = re.compile(rb"Drawn by sagafsm from (?P<origin>\S+) \((?P<digest>\w{12})\)")
"""What ends a file that `render` writes into a folder."""
_SUMMARY_OF_A_DIFF = rb"(?:No changes|[\d,]+ changes?, .* for instances under way)\."
_SIGNS_OF_A_DRAWING = {
    "text": rb"\A" + _SUMMARY_OF_A_DIFF,
    "mermaid": rb"fontSize\W+14px|actorMargin\W+30",
    "dot": rb"digraph saga \{\s+bgcolor=white",
    "svg": rb"<!-- sagafsm \w+ \w+ -->",
    "png": rb"(?s)\A\x89PNG.{28}\0\0\0\x06bKGD",  # Graphviz gives the background first.
    "html": rb'<script id="stories"',
    "markdown": rb"\A# .*\n\n(?:[^#\n].*\n\n)*```mermaid\n---\n|\A\*\*" + _SUMMARY_OF_A_DIFF,
    "json": rb'"transitions"\s*:',
}
"""What each format's output has, even without the label that a file in a folder gets."""
_SUFFIXES_OF_DRAWINGS = (".svg", ".png", ".mmd", ".dot", ".gv", ".html", ".htm", ".txt")
_SQLITE_HEADER = b"SQLite format 3\0"


def write_drawing(output: str, content: bytes, format: str) -> None:
    """Write the one file that -o names, unless that would replace a file of the user's own."""
    file = File(Path(os.path.expanduser(output)), content)
    if why := objection(file, format):
        raise SagaError(why)
    file.write()


def objection(file: File, format: str, *, has_templates: bool = False) -> str | None:
    """Why what is at the file's path must not be replaced, or None if it may be."""
    path = file.path
    if not os.path.isfile(path):
        return None
    if _is_part_of_a_database(path):
        return f"{path} belongs to a SQLite database, so nothing was written. Choose another -o."
    found, suffix = file.found().replace(b"\r\n", b"\n"), path.suffix.lower()
    if suffix in markers.SUFFIXES and any(
        markers.markers_in(found.decode(errors="replace").split("\n"))
    ):
        again = f"sagafsm render {shlex.quote(str(path))}"
        return f"-o would replace all of {path}; to rewrite its blocks, run `{again}`."
    if format not in _SIGNS_OF_A_DRAWING:
        return None  # Nothing is known about a plug-in's output.
    # A file that -o names is meant if its name suits a drawing. A template can write any prose.
    suffixes = (".json",) if format == "json" else _SUFFIXES_OF_DRAWINGS
    if file.saga is None and (suffix != ".py" if has_templates else suffix in suffixes):
        return None
    if not found.strip() or LABEL.search(found):
        return None
    if re.search(_SIGNS_OF_A_DRAWING[format], found):
        return None
    if has_templates and _could_be_from_a_template(found, file.content):
        return None
    return (
        f"{path} does not look like a drawing by sagafsm, so nothing was written. "
        "Choose another -o, or delete that file if it may be replaced."
    )


def _is_part_of_a_database(path: Path) -> bool:
    """Whether it is a SQLite file, such as a store, or one that SQLite keeps beside that."""
    try:
        with open(re.sub(r"-(wal|shm|journal)$", "", str(path.resolve())), "rb") as database:
            return database.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER
    except OSError:
        return False


def _could_be_from_a_template(found: bytes, fresh: bytes) -> bool:
    """Whether it holds one of our diagrams, or has most lines in common with the fresh drawing."""
    old, new = (set(filter(None, each.splitlines())) for each in (found, fresh))
    is_alike = 2 * len(old & new) > max(len(old), len(new))
    return is_alike or bool(re.search(_SIGNS_OF_A_DRAWING["mermaid"], found))
