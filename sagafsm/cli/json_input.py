"""JSON that a person gives to a command: typed, in a file, or on standard input."""

import json
import os
import re
from collections import Counter
from typing import Any

import click

from sagafsm import codec, limits
from sagafsm.errors import BadData


def json_text(source: str, what: str) -> str:
    """The text of FILE_OR_JSON: a file, `-` for standard input, or the JSON itself."""
    if source == "-" or os.path.exists(os.path.expanduser(source)):
        try:
            with click.open_file(os.path.expanduser(source), "rb") as file:
                return file.read(limits.PAYLOAD_BYTES + 4).decode("utf-8-sig")  # type: ignore[no-any-return]
        except UnicodeDecodeError:
            raise BadData(f"{what} {source} is not UTF-8 text; save it as UTF-8.") from None
        except OSError as error:
            raise BadData(f"{what} {source} cannot be read: {error.strerror}.") from None
    if not re.match(
        r'\s*([\[{"]|-?\d[\d.eE+-]*\s*$|(true|false|null)\s*$)', source.lstrip("\ufeff")
    ):
        raise BadData(
            f"{what} {source[:80]!r} is neither a file nor JSON. A JSON string needs its "
            "quotes: '\"text\"'."
        )
    return source.lstrip("\ufeff")


def json_value(source: str, what: str) -> Any:
    """FILE_OR_JSON, checked and kept as it was written. `what` names it in errors."""
    text = json_text(source, what)
    try:
        _explain_mistakes(text)
        codec.parse(text)
    except ValueError as error:
        raise BadData(f"{what} is not valid: {error}.") from None
    return codec.Verbatim(text)


def _explain_mistakes(text: str) -> None:
    """People write this JSON: tell them the line of a mistake, and of a field given twice."""
    if not text.strip():
        raise BadData("it is empty")
    if len(text.encode(errors="replace")) > limits.PAYLOAD_BYTES:
        return
    try:
        json.loads(
            text,
            object_pairs_hook=_refuse_repeated_fields,
            parse_constant=_refuse_constant,
            parse_int=str,
        )
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        how = "truncated" if error.pos >= len(text.rstrip()) else "malformed"
        raise BadData(f"the JSON is {how} at {place} ({error.msg})") from None
    except RecursionError:
        return  # `codec.parse` names the limit, as it does for the size.


def _refuse_repeated_fields(pairs: list[tuple[str, Any]]) -> None:
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise BadData(f"the field {name[:100]!r} is given {count} times; keep one")


def _refuse_constant(word: str) -> None:
    raise BadData(f"{word} is not a JSON number")
