"""Bounds on input, each set well above real use."""

import re

from sagafsm.errors import BadData

PAYLOAD_BYTES = 4 * 1024 * 1024
NESTING = 64
ID_LENGTH = 200
CHILD_ID_LENGTH = 2000
REASON_LENGTH = 200
DETAILS_BYTES = 16 * 1024
DEAD_LETTER_BYTES = 64 * 1024
EACH_ITEMS = 100_000
EACH_BYTES = 64 * 1024 * 1024
PATH_LENGTH = 100_000
CHILD_DEPTH = 8
HELD_SIGNALS = 100_000
HOPS = 10_000

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_CHILD_SUFFIX = re.compile(r"#\w+\.\d+(r\d+)?$")


def checked_name(text: object, what: str, limit: int = ID_LENGTH) -> str:
    """Return `text` if every store and terminal can hold it as an identifier."""
    if not isinstance(text, str):
        raise BadData(f"The {what} must be a string, not {type(text).__name__}: use str().")
    if not 0 < len(text) <= limit:
        raise BadData(f"The {what} has {len(text):,} characters; use 1 to {limit}.")
    if _UNPRINTABLE.search(text):
        raise BadData(f"The {what} {text!r} holds a control character; remove it.")
    return text


def checked_new_id(text: object) -> str:
    """Return `text` if a new instance may have it as its id."""
    id = checked_name(text, "instance id")
    if _CHILD_SUFFIX.search(id):
        raise BadData(f"The id {id!r} ends like a child saga's (#step.1); choose another.")
    return id


def printable(text: str) -> str:
    """Outside text, made safe for a log line or a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
