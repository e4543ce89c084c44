"""Reads a page's query string. A value that cannot be used raises `BadData`, which gives a 400."""

from collections.abc import Collection, Mapping

from sagafsm import limits
from sagafsm.errors import BadData

Parameters = Mapping[str, str]
"""A request's query string, or the fields of a form."""

_MOST_DIGITS = 17
"""A longer number might not fit a database's integer."""


def text(parameters: Parameters, name: str) -> str | None:
    if not (given := parameters.get(name)):
        return None
    return limits.checked_name(given, "search" if name == "q" else name, limits.CHILD_ID_LENGTH)


def choice(parameters: Parameters, name: str, choices: Collection[str]) -> str | None:
    if (given := text(parameters, name)) and given not in choices:
        raise BadData(f"'{given}' is no {name}; use one of {', '.join(choices)}.")
    return given


def number(parameters: Parameters, name: str) -> int | None:
    if (given := text(parameters, name)) and not (given.isdecimal() and len(given) <= _MOST_DIGITS):
        raise BadData(f"{name}= takes a whole number, not '{given}'.")
    return int(given) if given else None
