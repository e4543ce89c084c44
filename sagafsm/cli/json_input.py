"""JSON that a person gives to a command: typed, in a file, or on standard input."""

import os
import re
from typing import Any

import click

from sagafsm import limits
from sagafsm.client.written_json import checked_json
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
    return checked_json(json_text(source, what), what)
