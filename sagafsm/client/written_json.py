"""JSON that a person has written, for a command or in the console."""

import json
from collections import Counter
from typing import Any

from sagafsm import codec, limits
from sagafsm.errors import BadData


def checked_json(text: str, what: str) -> Any:
    """The JSON, checked and kept as it was written. `what` names it in errors."""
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
