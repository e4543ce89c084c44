"""Jinja2 templates: the user's folder first, and then ours."""

import functools
import re
from pathlib import Path

import jinja2

from sagafsm.errors import SagaError

_OURS = Path(__file__).parent / "templates"
_MERMAID_SYNTAX = re.compile(
    r"""[^\w .,\x80-\U0010ffff]  # punctuation
    | (?<![^\W_])_ | _(?![^\W_])  # an underscore that Markdown would take for emphasis
    | (?<=direction)\s  # "direction LR" is obeyed wherever it stands
    | (?<=\d)\.(?=\s|$)  # a numbered list""",
    re.VERBOSE | re.IGNORECASE,
)
# Pairs that Mermaid acts on even when escaped: a line break, maths, an icon, and its own stand-ins
# for entities. An invisible word joiner goes between them.
_MERMAID_PAIRS = re.compile(r"(?<=\\)(?=n)|(?<=\$)(?=\$)|(?<=:)(?=fa-)|(?<=ﬂ)(?=°)|(?<=¶)(?=ß)")


def mermaid_text(text: str | list[str]) -> str:
    """A line, or a list of lines, that Mermaid shows as it is, in any kind of label."""
    lines = (
        _MERMAID_SYNTAX.sub(lambda match: f"#{ord(match[0])};", _MERMAID_PAIRS.sub("\u2060", line))
        for line in ([text] if isinstance(text, str) else text)
    )
    return "<br>".join(lines).strip() or "#160;"


def markdown_text(text: object) -> str:
    """Plain text inside a paragraph, a heading or a table cell."""
    line = " ".join(str(text).split())
    return re.sub(
        r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= )", r"\\\g<0>", line
    )


def fill(name: str, folder: Path | None, **values: object) -> str:
    try:
        return _environment(folder).get_template(name).render(values)
    except jinja2.TemplateSyntaxError as error:
        raise SagaError(f"Template {error.filename}, line {error.lineno}: {error}") from None
    except UnicodeDecodeError:
        raise SagaError(f"Template {name} in {folder} is not UTF-8; save it as UTF-8.") from None
    except Exception as error:
        if folder is None:
            raise
        raise SagaError(f"Template {name} in {folder} failed: {error}") from None


@functools.lru_cache(maxsize=8)
def _environment(folder: Path | None) -> jinja2.Environment:
    ours = jinja2.FileSystemLoader(_OURS)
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
