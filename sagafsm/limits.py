"""Bounds on input, each set well above real use, and the checks and escapes for outside text."""

import re
from collections.abc import Callable

from sagafsm.errors import BadData

PAYLOAD_BYTES = 4 * 1024 * 1024
NESTING = 64
ID_LENGTH = 200
CHILD_ID_LENGTH = 2000
"""A child's id is its parent's with a suffix, so an id that is looked up may be this long."""
REASON_LENGTH = 200
DETAILS_BYTES = 16 * 1024
DEAD_LETTER_BYTES = 64 * 1024
EACH_ITEMS = 100_000
EACH_BYTES = 64 * 1024 * 1024
PATH_LENGTH = 100_000
"""The transitions that one instance may take."""
CHILD_DEPTH = 8
HELD_SIGNALS = 100_000
LOCK_KEYS = 100
"""The keys that `lock=` may give one instance."""
LOCK_KEY_LENGTH = 200
INDEXED_FIELDS = 16
INDEXED_LENGTH = 256
"""The characters in the value of an indexed field."""
RETRY_AFTER_SECONDS = 86_400.0
"""A participant that asks for a longer pause gets this one."""
PROGRESS_BYTES = 2048
"""Percent-encoded, this still fits into a header that common proxies pass on."""
REFERENCE_LENGTH = 255
REFERENCES_OF_A_CALL = 100
"""A call remembers which attempt gave each of its latest references. Older ones still find it."""
HOPS = 10_000
"""The peers that may pass one reply on in search of its instance."""
STATS_INSTANCES = 2000
"""`stats` reads the journals of this many instances. Of more, it reads a sample of this size."""
STATS_COMMITS = 50_000
"""The commits in those journals, above which it reads fewer of them."""

_CONTROLS = r"\x00-\x1f\x7f-\x9f\ud800-\udfff"
# Unicode's format characters and line separators, which hide text, reorder it or break its line.
# They are listed so that a text is escaped alike on every version of Python.
_FORMATS = (
    r"\xad\u0600-\u0605\u061c\u06dd\u070f\u0890\u0891\u08e2\u180e\u200b\u200e\u200f\u2028-\u202e"
    r"\u2060-\u206f\ufeff\ufff9-\ufffb\U000110bd\U000110cd\U00013430-\U0001343f"
    r"\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0001\U000e0020-\U000e007f"
)
# Persian, Indic scripts and emoji are spelt with the two joiners. After ASCII, one only hides.
_STRAY_JOINERS = r"(?<![^\x00-\x7f])[\u200c\u200d]+"
_UNSTORABLE = re.compile(f"[{_CONTROLS}]")
_UNPRINTABLE = re.compile(f"[{_CONTROLS}{_FORMATS}]|{_STRAY_JOINERS}")
_CHILD_SUFFIX = re.compile(r"#\w+\.\d+(r\d+)?$")


def checked_name(text: object, what: str, limit: int = ID_LENGTH) -> str:
    """Return `text` if every store can hold it as an identifier."""
    if not isinstance(text, str):
        raise BadData(f"The {what} must be a string, not {type(text).__name__}: use str().")
    if not 0 < len(text) <= limit:
        raise BadData(f"The {what} has {len(text):,} characters; use 1 to {limit}.")
    if _UNSTORABLE.search(text):
        raise BadData(f"The {what} {text!r} holds a control character; remove it.")
    return text


def checked_reference(text: object) -> str:
    """Return `text` if a pending call may have it as its reference."""
    return checked_name(text, "reference", REFERENCE_LENGTH)


def checked_new_id(text: object) -> str:
    """Return `text` if a new instance may have it as its id."""
    id = checked_name(text, "instance id")
    if _CHILD_SUFFIX.search(id):
        raise BadData(f"The id {id!r} ends like a child saga's (#step.1); choose another.")
    return id


def storable(text: str) -> str:
    """Outside text that every store can hold. It leaves each valid id as it is."""
    return _UNSTORABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def printable(text: str, quoted: Callable[[str], str] = ascii) -> str:
    """Outside text, made safe for a log line or a terminal.

    `quoted` spells a character as a string literal: Python's by default, or JSON's.
    """
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda match: quoted(match[0])[1:-1], text)
