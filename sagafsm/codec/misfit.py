"""Why a value does not fit. A message names the field and never quotes a value."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from sagafsm.codec import kinds
from sagafsm.codec.records import WHOLE, Adapter, Values, adapter_of
from sagafsm.errors import BadData

_MOST = 10
"""How many problems a message lists."""

_JSON_NAMES = {
    type(None): "null",
    bool: "true or false",
    int: "a whole number",
    str: "a string",
    list: "a list",
    dict: "an object",
}


class Misfit(BadData):
    """A list of problems, each with its path. A path grows as the error passes outwards."""

    def __init__(self, *problems: tuple[str, str]) -> None:
        super().__init__(*problems[:_MOST])

    def inside(self, step: str) -> "Misfit":
        return Misfit(*((step + path, message) for path, message in self.args))

    def __str__(self) -> str:
        return "; ".join(
            f"field '{path.lstrip('.')}': {message}" if path else message
            for path, message in self.args
        )


def expected(wanted: str | type, value: object) -> Misfit:
    """The error for a JSON value of the wrong sort."""
    got = _JSON_NAMES.get(str if isinstance(value, str) else type(value), "a fraction")
    wanted = _JSON_NAMES[wanted] if isinstance(wanted, type) else wanted
    return Misfit(("", f"expected {wanted}, got {got}"))


def unknown_fields(names: Iterable[str], known: list[str]) -> list[tuple[str, str]]:
    problems = []
    for name in sorted(names)[:_MOST]:
        close = difflib.get_close_matches(name[:100], known, n=1)
        hint = f"did you mean '{close[0]}'?" if close else f"the fields are {', '.join(known)}"
        problems.append(("", f"unknown field {name[:100]!r} ({hint})"))
    return problems


def of_validators(adapter: Adapter, values: Values, errors: dict[str, Exception]) -> Misfit:
    """The error for what the validators raised, by field, when they were given these values."""
    problems = []
    for name, error in errors.items():
        path = "" if name == WHOLE else f".{name}"
        judged = values.get(name, values)
        bounds = adapter.fields[name].bounds if name in values and name in adapter.keys else ()
        if failures := pydantic_failures(error):
            problems += [(path + place, without_values(text, judged)) for place, text in failures]
        elif broken := [each for each in bounds if not each.holds_for(judged)]:
            problems.append((path, broken[0].complaint(name)))
        else:
            problems.append((path, message_of(error, judged)))
    return Misfit(*problems)


def pydantic_failures(error: Exception) -> list[tuple[str, str]]:
    """The field and the message of each failure, if the error is pydantic's."""
    if not type(error).__module__.startswith("pydantic_core") or not hasattr(error, "errors"):
        return []
    # What follows the field in a location may be the key of a dict, and so a value.
    return [
        ("".join(f".{name}" for name in each["loc"][:1]), each["msg"]) for each in error.errors()
    ]


def message_of(error: Exception, value: object) -> str:
    """What a validator or a converter said about a value, with the value left out."""
    if failures := pydantic_failures(error):
        return without_values(failures[0][1], value)
    has_text = error.args and not isinstance(error, KeyError)
    return without_values(str(error.args[0]), value) if has_text else type(error).__name__


def without_values(message: str, value: object) -> str:
    """The message with "..." wherever it quotes the value, or anything inside the value."""
    message = message[:1000]
    quoted = {text for text in _texts_of(value, 0) if text and text[:40] in message}
    for text in sorted(quoted, key=len, reverse=True):
        # A long value may have been cut short. A short one may be part of any word.
        pattern = rf"{re.escape(text[:40])}.*" if len(text) > 40 else re.escape(text)
        message = re.sub(pattern if len(text) > 5 else rf"(?<!\w){pattern}(?!\w)", "...", message)
    return message


def _texts_of(value: Any, depth: int) -> Iterator[str]:
    """Each way in which a message could spell the value or its parts."""
    parts: Iterable[Any]
    if hasattr(value, "get_secret_value"):
        parts = [value.get_secret_value()]
    elif kinds.is_record(type(value)):
        parts = [getattr(value, name, None) for name in adapter_of(type(value)).keys]
    elif isinstance(value, Mapping):
        parts = [*value.values(), *(value if depth else ())]
    elif kinds.is_array(type(value)):
        parts = value
    else:
        if value is not None and not isinstance(value, bool):
            yield from (str(value), repr(value).strip("'"))
        return
    for part in parts if depth < 16 else ():
        yield from _texts_of(part, depth + 1)
