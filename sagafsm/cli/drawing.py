"""Draws the sagas of a target, and writes or checks the files that result."""

import json
import re
import sys
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import attrs
import click

from sagafsm.definition import Definition
from sagafsm.errors import SagaError
from sagafsm.rendering import DiagramWarning, formats, render, renderer_for

_BY_SUFFIX = {".mmd": "mermaid", ".gv": "dot", ".md": "markdown", ".htm": "html"}
_CAN_FOLLOW_EACH_OTHER = ("mermaid", "dot", "markdown")


@attrs.frozen
class Job:
    """A format, and the other arguments of `render`."""

    format: str
    options: dict[str, Any]

    def draw(self, definition: Definition) -> bytes:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", DiagramWarning)
            drawn: str | bytes = render(definition, self.format, **self.options)
        for warning in caught:
            click.echo(f"Warning: {warning.message}", err=True)
        return drawn.encode() if isinstance(drawn, str) else drawn

    def draw_together(self, definitions: Sequence[Definition], *, to_file: bool) -> bytes:
        """One file, or standard output, for all of these sagas."""
        if self.format == "json" and len(definitions) > 1:
            plain = [json.loads(self.draw(each)) for each in definitions]
            return (json.dumps(plain, indent=2, ensure_ascii=False) + "\n").encode()
        if self.format != "markdown":
            definitions = roots(definitions)
        is_a_listing = self.format in _CAN_FOLLOW_EACH_OTHER and not to_file
        if len(definitions) > 1 and not (is_a_listing or self.format == "markdown"):
            names = ", ".join(each.name for each in definitions)
            raise SagaError(
                f"There are several sagas ({names}); pick one with TARGET:ClassName, "
                "or write a file for each with -o FOLDER."
            )
        return b"\n".join(map(self.draw, definitions))

    def files(self, definitions: Sequence[Definition], output: Path) -> dict[Path, bytes]:
        if not is_folder(output):
            return {output: self.draw_together(definitions, to_file=True)}
        family = list({id(d): d for each in definitions for d in each.family()}.values())
        # A name in --fail or --take belongs to one saga, and its children are part of its run.
        if self.options.get("fail") or self.options.get("take"):
            family = roots(definitions)
        suffix = renderer_for(self.format).suffix
        return {output / (stem + suffix): self.draw(each) for stem, each in _stems(family).items()}


def format_for(given: str | None, output: Path | None) -> str:
    """Without -f, the suffix of the output file says it."""
    if given or output is None or is_folder(output):
        return given or "mermaid"
    suffix = output.suffix.lower()
    return _BY_SUFFIX.get(suffix) or (suffix[1:] if suffix[1:] in formats() else "mermaid")


def is_folder(output: Path) -> bool:
    return output.is_dir() or not (output.suffix or output.exists())


def roots(definitions: Iterable[Definition]) -> list[Definition]:
    """Those that are not another's child."""
    definitions = list(definitions)
    below = {id(child) for each in definitions for child in each.family()[1:]}
    return [each for each in definitions if id(each) not in below]


def print_drawn(content: bytes) -> None:
    if content.startswith(b"\x89PNG") and sys.stdout.isatty():
        raise SagaError("A PNG would garble the terminal; write it to a file with -o.")
    click.echo(content, nl=False)


def is_stale(path: Path, content: bytes) -> bool:
    try:
        found = path.read_bytes() if path.is_file() else None
    except OSError as error:
        raise SagaError(f"{path} cannot be read: {error.strerror}.") from None
    # Git may have checked the file out with CRLF.
    return found is None or content not in (found, found.replace(b"\r\n", b"\n"))


def write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # A file that exists may hold the user's own text, so it is replaced whole or not at all.
        with click.open_file(path, "wb", atomic=path.is_file()) as file:
            file.write(content)
    except OSError as error:
        raise SagaError(f"{path} cannot be written: {error.strerror}.") from None


def _stems(definitions: list[Definition]) -> dict[str, Definition]:
    """The latest version has the plain name, so that links to it outlive a new version."""
    latest = {each.name: each.version for each in sorted(definitions, key=lambda d: d.version)}
    stems: dict[str, Definition] = {}
    taken: dict[str, Definition] = {}
    for each in definitions:
        stem = re.sub(r"[^\w.-]|^\.", "_", each.name)
        stem += f".v{each.version}" * (each.version != latest[each.name])
        if (twin := taken.setdefault(stem.casefold(), each)) is not each:
            raise SagaError(
                f"The sagas '{twin.name}' ({twin.file}) and '{each.name}' ({each.file}) would "
                f"both be written to {stem}; give one another name= or version=."
            )
        stems[stem] = each
    return stems
