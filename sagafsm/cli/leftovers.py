"""Finds the files in an output folder whose sagas are gone.

A folder may also hold the user's files, and those of other `render` commands. So each file that
`render` writes there ends with a label, which has the target that its saga came from, and a digest
of the file's name and content. A file that was edited, copied or renamed is the user's own.

JSON has no label, because `check --against` needs the definition of a saga that was removed.
"""

import hashlib
import os
import re
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

import attrs

from sagafsm.cli.drawing import File, Job, is_folder
from sagafsm.cli.own_files import LABEL, objection
from sagafsm.cli.targets import load_sagas
from sagafsm.errors import SagaError

_COMMENTS = {
    "mermaid": b"%%%% %b\n",
    "dot": b"// %b\n",
    "svg": b"<!-- %b -->\n",
    "html": b"<!-- %b -->\n",
    "markdown": b"\n<!-- %b -->\n",  # A table would swallow it without the blank line.
}
_LAST_BYTES = 16_384
"""A label lies within so many bytes of the end."""
_PNG_END = 12
"""The length of the chunk that ends a PNG."""


@attrs.frozen
class Leftover:
    """A file that `render` wrote for a saga that is gone."""

    path: Path

    def remove(self) -> None:
        try:
            self.path.unlink()
        except OSError as error:
            raise SagaError(f"{self.path} cannot be removed: {error.strerror}.") from None


def files_for(job: Job, targets: Sequence[str], output: str) -> list[File | Leftover]:
    """What `-o output` should hold, and what is left over there. Nothing is written."""
    has_templates = bool(job.options["templates"])
    files = [
        attrs.evolve(file, objection=objection(file, job.format, has_templates=has_templates))
        for file in job.files([saga.definition for saga in load_sagas(targets)], output)
    ]
    if not is_folder(output) or job.format not in (*_COMMENTS, "png"):
        return [*files]
    folder = Path(output)
    origins = {target: _origin(target, folder) for target in targets}
    origin_of = {
        id(member): origins[target]
        for target in targets
        for saga in load_sagas([target])
        for member in saga.definition.family()
    }
    # A run has no files for the children, whose sagas are not gone for that.
    present = [] if job.shows_a_run else sorted(folder.glob(f"*{files[0].path.suffix}"))
    others = (path for path in present if not any(_are_one(path, file.path) for file in files))
    return [
        *(_labelled(file, job.format, origin_of[id(file.saga)]) for file in files),
        *(Leftover(path) for path in others if _is_left_over(path, job.format, origins.values())),
    ]


def _are_one(found: Path, wanted: Path) -> bool:
    """Where the file system ignores case, a renamed saga's file keeps its old spelling."""
    is_alike = found.name.casefold() == wanted.name.casefold()
    return is_alike and found.exists() and wanted.exists() and found.samefile(wanted)


def _origin(target: str, folder: Path) -> str:
    """A module as it is named, or a path from the folder, which begins with a dot."""
    place, saga_class = _split(target)
    if not os.path.exists(place):
        return target
    try:
        path = Path(os.path.relpath(os.path.realpath(place), folder.resolve())).as_posix()
    except ValueError:  # On Windows, no path leads to another drive.
        path = Path(place).resolve().as_posix()
    return (path if path.startswith("..") else f"./{path}") + saga_class


def _split(target: str) -> tuple[str, str]:
    """The file, folder or module, and the `:ClassName` if there is one."""
    place = re.sub(r":\w+$", "", target)
    return place, target[len(place) :]


def _is_left_over(path: Path, format: str, origins: Collection[str]) -> bool:
    """Whether `render` wrote it from one of these targets, or from one that has been deleted."""
    origin = _origin_in(path, format)
    if origin is None or origin in origins:
        return origin is not None
    # In a copy at another depth the path leads nowhere too, but it goes up by another number.
    steps_up = {each.count("../") for each in origins if each.startswith(".")}
    is_like_ours = origin.startswith(".") and origin.count("../") in steps_up
    return is_like_ours and not os.path.exists(path.parent.resolve() / _split(origin)[0])


def _origin_in(path: Path, format: str) -> str | None:
    """The target in the file's label, if the file is as `render` wrote it."""
    try:
        if path.is_symlink() or not path.is_file():
            return None
        content = path.read_bytes()
    except OSError:
        return None
    if format != "png":
        content = content.replace(b"\r\n", b"\n")  # Git may have checked it out with CRLF.
    drawing, label = _apart(content, format)
    if label and label["digest"].decode() == _digest(path, drawing):
        return os.fsdecode(unquote_to_bytes(label["origin"]))
    return None


def _labelled(file: File, format: str, origin: str) -> File:
    """The label does not make a file stale, so the same sagas may be named in another way."""

    def same(found: bytes, _: bytes) -> bool:
        drawing = _apart(found, format)[0]
        return drawing == file.content or file.same(drawing, file.content)

    quoted = quote(os.fsencode(origin), safe="/:").replace("--", "%2D%2D")  # XML forbids two.
    label = f"Drawn by sagafsm from {quoted} ({_digest(file.path, file.content)})"
    place = len(file.content) - (_PNG_END if format == "png" else 0)
    content = file.content[:place] + _wrapped(label.encode(), format) + file.content[place:]
    return attrs.evolve(file, content=content, same=same)


def _apart(content: bytes, format: str) -> tuple[bytes, re.Match[bytes] | None]:
    """The drawing, and its label."""
    labels = list(LABEL.finditer(content[-_LAST_BYTES:]))
    if not labels:
        return content, None
    before, found, after = content.rpartition(_wrapped(labels[-1][0], format))
    return before + after, labels[-1] if found else None


def _wrapped(label: bytes, format: str) -> bytes:
    """The label as a comment of this format."""
    if format != "png":
        return _COMMENTS[format] % label
    data = b"Comment\0" + label
    return len(data).to_bytes(4) + b"tEXt" + data + zlib.crc32(b"tEXt" + data).to_bytes(4)


def _digest(path: Path, drawing: bytes) -> str:
    return hashlib.sha256(os.fsencode(path.name) + b"\0" + drawing).hexdigest()[:12]
