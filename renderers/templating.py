"""Jinja2 templates: the user's folder first, and then ours."""

import functools
import re
from pathlib import Path

import jinja2

from sagafsm import limits
from sagafsm.errors import SagaError
from sagafsm.support.escaping import mermaid_text

OURS = Path(__file__).parent / "templates"
_MARKDOWN_SYNTAX = re.compile(
    r"""
    [\\`*\[\]<>|&~$\#{}^]
    | (?<![^\W_])_ | _(?![^\W_])    # An underscore within a word means nothing.
    | ^[-+=:!?%/(]                  # These begin a list, a rule, an admonition or a comment.
    | (?<=\d)[.)](?=\ |$)           # A numbered list.
    | =(?==\S) | \+(?=\+)           # MkDocs can mark text and show keys.
    | :(?=//|[\w+-]+:) | (?<=www)\. # An emoji, or an address, in which an entity would show.
    """,
    re.VERBOSE,
)
_NAMED_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


def markdown_text(text: object) -> str:
    """Escape text, so that Markdown shows it as it is in a paragraph, heading or table cell.

    Every parser reads an entity, whereas MkDocs shows the backslash before some characters.
    """
    line = limits.printable(" ".join(str(text).split()))
    escaped = _MARKDOWN_SYNTAX.sub(lambda m: _NAMED_ENTITIES.get(m[0], f"&#{ord(m[0])};"), line)
    # GitHub takes what is between two dollar signs for mathematics, unless they are in spans.
    return escaped.replace("&#36;", "<span>&#36;</span>") if line.count("$") > 1 else escaped


def fill(name: str, folder: Path | None, **values: object) -> str:
    """Render a template. A mistake in one of the user's own becomes a `SagaError`."""
    try:
        # The user's folder is read afresh each time, because a template can be added to it.
        environment = _environment(folder) if folder else _built_in_environment()
        return environment.get_template(name).render(values)
    except jinja2.TemplateSyntaxError as error:
        raise SagaError(f"Template {error.filename}, line {error.lineno}: {error}") from None
    except UnicodeDecodeError:
        raise SagaError(f"Template {name} in {folder} is not UTF-8; save it as UTF-8.") from None
    except Exception as error:
        if folder is None:
            raise
        message = f"Template {name} in {folder} failed: {error}"
        if isinstance(error, jinja2.UndefinedError):
            message += (
                f". If it is a copy from an earlier release, copy it again from {OURS}, "
                "and repeat your edits."
            )
        raise SagaError(message) from None


@functools.cache
def _built_in_environment() -> jinja2.Environment:
    return _environment(None)


def _environment(folder: Path | None) -> jinja2.Environment:
    ours = jinja2.FileSystemLoader(OURS)
    theirs = jinja2.FileSystemLoader([folder] if folder else [], encoding="utf-8-sig")
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([theirs, ours, jinja2.PrefixLoader({"sagafsm": ours})]),
        autoescape=jinja2.select_autoescape(["html.j2"], default_for_string=False),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(mermaid=mermaid_text, markdown=markdown_text)
    return environment
