"""Marked blocks in a Markdown file, whose content `render` keeps up to date."""

import itertools
import os
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from sagafsm.cli.drawing import File, Job, format_for
from sagafsm.cli.leftovers import Leftover, files_for
from sagafsm.cli.markers import markers_in
from sagafsm.cli.targets import load_sagas
from sagafsm.errors import SagaError

Parse = Callable[[list[str]], dict[str, Any]]

_USAGE = "<!-- sagafsm render TARGET --> and <!-- /sagafsm -->, each on a line of its own"


def refreshed(pages: list[Path], parse: Parse) -> list[File | Leftover]:
    """The pages with their blocks drawn afresh, and the files that those link to."""
    files = [file for page in pages for file in _refreshed(page, parse)]
    if not files:
        which = f"{pages[0]} has no" if len(pages) == 1 else "None of these files has a"
        raise SagaError(f"{which} marked block; add {_USAGE}.")
    return files


def _refreshed(path: Path, parse: Parse) -> list[File | Leftover]:
    lines = _lines(path)
    markers = list(markers_in(lines))
    if not markers:
        return []
    kept: list[str] = []
    linked: list[File | Leftover] = []
    done = 0
    for (start, margin, arguments), closing in itertools.zip_longest(markers[::2], markers[1::2]):
        try:
            if arguments is None or closing is None or closing.arguments is not None:
                raise SagaError(f"This marker has no partner; a block lies between {_USAGE}.")
            text, files = _content(path.parent, parse(_words(arguments)))
        except (SagaError, click.UsageError, ValueError) as error:
            why = error.format_message() if isinstance(error, click.UsageError) else error
            raise SagaError(f"{path}, line {start + 1}: {why}") from None
        ending = "\r\n" if lines[start].endswith("\r\n") else "\n"
        kept += lines[done : start + 1]
        for line in text.split("\n"):
            kept.append((margin + line if line else margin.rstrip()) + ending)
        done = closing.line
        linked += files
    return [*linked, File(path, "".join(kept + lines[done:]).encode(errors="surrogateescape"))]


def _lines(path: Path) -> list[str]:
    """The file's lines with their endings, decoded so that every byte can be written back."""
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise SagaError(f"{path} cannot be read: {error.strerror}.") from None
    if b"\0" in raw:
        raise SagaError(f"{path} holds zero bytes, as UTF-16 does; save it as UTF-8.")
    return [line.decode(errors="surrogateescape") for line in raw.splitlines(keepends=True)]


def _words(arguments: str) -> list[str]:
    """A marker's arguments, split as a shell would.

    A backslash escapes only a space in the middle of a name, so that Windows paths survive.
    """
    arguments = arguments.replace("\N{NO-BREAK SPACE}", " ")  # As when it is copied from a site.
    return shlex.split(re.sub(r"\\(?! +[^-\s])", r"\\\\", arguments))


def _portable(path: str) -> str:
    """The path with forward slashes, so that a page from Windows means the same everywhere."""
    return path.replace("\\", "/")


def _content(folder: Path, options: dict[str, Any]) -> tuple[str, list[File | Leftover]]:
    """A block's text, and the files that it links to. Paths start from the page's `folder`."""
    targets = [_target_from(folder, _portable(target)) for target in options.pop("targets")]
    if output := options.pop("output"):
        output = os.path.join(folder, _portable(output))
    if options["templates"]:
        options["templates"] = folder / _portable(options["templates"])
    del options["check"]
    job = Job(format_for(options.pop("format"), output), options)
    if output:
        files = files_for(job, targets, output)
        links = (_link(folder, file.path) for file in files if isinstance(file, File))
        return "\n\n".join(links), files
    definitions = [saga.definition for saga in load_sagas(targets)]
    if job.format in ("svg", "png", "html"):
        raise SagaError(f"A block cannot hold {job.format}; add -o FILE, and it links to that.")
    texts = [job.draw(each).decode().rstrip("\n") for each in job.subjects(definitions)]
    if job.format == "markdown":
        # A table would swallow the closing marker without a blank line.
        return "\n\n".join(texts) + "\n", []
    return "\n\n".join(f"```{job.format}\n{text}\n```" for text in texts), []


def _target_from(folder: Path, target: str) -> str:
    """The target as a path from `folder` if it is there. Otherwise it may name a module."""
    place = target.rpartition(":")[0] or target
    return str(folder / target) if os.path.exists(folder / place) else target


def _link(folder: Path, path: Path) -> str:
    address = quote(Path(os.path.relpath(path, folder)).as_posix())
    name = re.sub(r"[\W_]+", " ", path.stem).strip()
    link = f"[{name}]({address})"
    return f"!{link}" if path.suffix.lower() in (".svg", ".png") else link
