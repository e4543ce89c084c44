"""Draws the sagas of a target, and writes or checks the files that result."""

import json
import operator
import os
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import attrs
import click

from sagafsm.cli.output import say
from sagafsm.definition import Definition
from sagafsm.errors import SagaError
from sagafsm.rendering import DiagramWarning, formats, render, renderer_for

_BY_SUFFIX = {".mmd": "mermaid", ".txt": "mermaid", ".gv": "dot", ".md": "markdown", ".htm": "html"}
_CAN_FOLLOW_EACH_OTHER = ("mermaid", "dot", "markdown")


@attrs.frozen
class File:
    """What a file should hold. `same` says whether two contents are the same drawing."""

    path: Path
    content: bytes
    same: Callable[[bytes, bytes], bool] = operator.eq
    saga: Definition | None = None
    """In a folder with a file for each saga, this file's."""
    objection: str | None = None
    """Why what is at the path must not be replaced."""

    def found(self) -> bytes:
        """What the file holds."""
        try:
            return self.path.read_bytes()
        except OSError as error:
            raise SagaError(f"{self.path} cannot be read: {error.strerror}.") from None

    def is_stale(self) -> bool:
        if not os.path.isfile(self.path):
            return True
        found = self.found()
        # Git may have checked the file out with CRLF.
        return found != self.content and not self.same(found.replace(b"\r\n", b"\n"), self.content)

    def write(self) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if not self.path.is_file():
                self.path.write_bytes(self.content)
                return
            # It may hold the user's own text, so it is replaced whole or not at all.
            real = self.path.resolve()
            with tempfile.TemporaryDirectory(dir=real.parent, prefix=".sagafsm-") as folder:
                draft = Path(folder, real.name)
                draft.write_bytes(self.content)
                shutil.copymode(real, draft)
                draft.replace(real)
        except OSError as error:
            raise SagaError(f"{self.path} cannot be written: {error.strerror}.") from None


@attrs.frozen
class Job:
    """A format, and the other arguments of `render`."""

    format: str
    options: dict[str, Any]

    def draw(self, definition: Definition) -> bytes:
        """One saga's drawing. Warnings go to standard error."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", DiagramWarning)
            drawn: str | bytes = render(definition, self.format, **self.options)
        for warning in caught:
            say(f"Warning: {warning.message}", err=True)
        return drawn.encode() if isinstance(drawn, str) else drawn

    def subjects(self, definitions: Sequence[Definition]) -> Sequence[Definition]:
        """The sagas to draw. Where there is room for only one picture, it is the parent's."""
        has_room = self.format in ("markdown", "json") and not self.shows_a_run
        return definitions if has_room else roots(definitions)

    @property
    def shows_a_run(self) -> bool:
        """Whether --fail or --take is given. The children are then part of their parent's run."""
        return bool(self.options.get("fail") or self.options.get("take"))

    def draw_together(self, definitions: Sequence[Definition], *, to_file: bool) -> bytes:
        """One file, or standard output, for all of these sagas."""
        if self.format == "json" and len(definitions) > 1:
            plain = [json.loads(self.draw(each)) for each in definitions]
            return (json.dumps(plain, indent=2, ensure_ascii=False) + "\n").encode()
        definitions = self.subjects(definitions)
        is_a_listing = self.format in _CAN_FOLLOW_EACH_OTHER and not to_file
        if len(definitions) > 1 and not (is_a_listing or self.format == "markdown"):
            names = ", ".join(each.name for each in definitions)
            raise SagaError(
                f"There are several sagas ({names}); pick one with TARGET:ClassName, "
                "or write a file for each with -o FOLDER."
            )
        return b"\n".join(map(self.draw, definitions))

    def files(self, definitions: Sequence[Definition], output: str) -> list[File]:
        """The files for -o: one, or in a folder one for each saga."""
        renderer = renderer_for(self.format)
        if not is_folder(output):
            return [
                File(Path(output), self.draw_together(definitions, to_file=True), renderer.same)
            ]
        family = {id(member): member for each in definitions for member in each.family()}
        stems = _stems(roots(definitions) if self.shows_a_run else list(family.values()))
        return [
            File(Path(output, stem + renderer.suffix), self.draw(each), renderer.same, each)
            for stem, each in stems.items()
        ]


def format_for(given: str | None, output: str | None) -> str:
    """The format from -f, or else from the suffix of the output file, or else Mermaid."""
    if given or not output or is_folder(output):
        return given or "mermaid"
    suffix = Path(output).suffix.lower()
    if suffix[1:] not in formats() and suffix not in _BY_SUFFIX:
        raise SagaError(f"The name {output} does not say which format; add -f FORMAT.")
    return _BY_SUFFIX.get(suffix, suffix[1:])


def is_folder(output: str) -> bool:
    """Whether -o names a folder. A new name without a suffix does."""
    is_bare = not (Path(output).suffix or os.path.exists(output))
    return is_bare or os.path.isdir(output) or output.endswith(("/", os.sep))


def roots(definitions: Iterable[Definition]) -> list[Definition]:
    """The sagas that are not children of another."""
    definitions = list(definitions)
    below = {id(child) for each in definitions for child in each.family()[1:]}
    return [each for each in definitions if id(each) not in below]


def print_drawn(content: bytes) -> None:
    if content.startswith(b"\x89PNG") and sys.stdout.isatty():
        raise SagaError("A PNG would garble the terminal; write it to a file with -o.")
    click.echo(content, nl=False)


def _stems(definitions: list[Definition]) -> dict[str, Definition]:
    """Each saga by its file's name without the suffix.

    The latest version has the plain name, so that links to it outlive a new version.
    """
    latest = {each.name: each.version for each in sorted(definitions, key=lambda d: d.version)}
    stems: dict[str, Definition] = {}
    taken: dict[str, Definition] = {}
    for each in definitions:
        stem = re.sub(r"[^\w.-]|^\.", "_", each.name)
        if each.version != latest[each.name]:
            stem += f".v{each.version}"
        if (twin := taken.setdefault(stem.casefold(), each)) is not each:
            raise SagaError(
                f"The sagas '{twin.name}' ({twin.file}) and '{each.name}' ({each.file}) would "
                f"both be written to {stem}; give one another name= or version=."
            )
        stems[stem] = each
    return stems
