"""Tells a user's own file from an earlier drawing, so that `render` replaces only the drawing."""

import os
import re
import shlex

from sagafsm.cli import markers
from sagafsm.cli.drawing import File, Job

_SIGNS_OF_A_DRAWING = {
    "mermaid": rb"fontSize\W+14px|actorMargin\W+30",
    "dot": rb"digraph saga \{\s+bgcolor=white",
    "svg": rb"<!-- sagafsm \w+ \w+ -->",
    "png": rb"(?s)\A\x89PNG.{28}\0\0\0\x06bKGD",  # Graphviz gives the background first.
    "html": rb'<script id="stories"',
    "markdown": rb"\A# .*\n\n(?:[^#\n].*\n\n)*```mermaid\n---\n",
    "json": rb'"transitions"\s*:',
}
"""What each format's output has, even without the label that a file in a folder gets."""
_WRITTEN_BY_HAND = (".py", *markers.SUFFIXES)


def objection(file: File, job: Job, label: re.Pattern[bytes]) -> str | None:
    """Why what is at the file's path must not be replaced, or None if it may be."""
    path = file.path
    if not os.path.isfile(path):
        return None
    found, suffix = file.found().replace(b"\r\n", b"\n"), path.suffix.lower()
    if suffix in markers.SUFFIXES and any(
        markers.markers_in(found.decode(errors="replace").split("\n"))
    ):
        again = f"sagafsm render {shlex.quote(str(path))}"
        return f"-o would replace all of {path}; to rewrite its blocks, run `{again}`."
    if job.format not in _SIGNS_OF_A_DRAWING:
        return None  # Nothing is known about a plug-in's output.
    # A file that -o names is meant, unless it is code or prose. A template can write any prose.
    is_named = file.saga is None
    if is_named and suffix not in ((".py",) if job.options["templates"] else _WRITTEN_BY_HAND):
        return None
    if not found.strip() or label.search(found):
        return None
    if re.search(_SIGNS_OF_A_DRAWING[job.format], found):
        return None
    if job.options["templates"] and _could_be_from_a_template(found, file.content):
        return None
    return (
        f"{path} does not look like a drawing by sagafsm, so nothing was written. "
        "Choose another -o, or delete that file if it may be replaced."
    )


def _could_be_from_a_template(found: bytes, fresh: bytes) -> bool:
    """Whether it holds one of our diagrams, or has most lines in common with the fresh drawing."""
    old, new = (set(filter(None, each.splitlines())) for each in (found, fresh))
    is_alike = 2 * len(old & new) > max(len(old), len(new))
    return is_alike or bool(re.search(_SIGNS_OF_A_DRAWING["mermaid"], found))
