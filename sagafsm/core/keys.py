"""The keys of calls, and the ids of children.

A key is built on its instance's `uid`. That is new for every instance, even one that uses a purged
id again, so a participant never takes a new call for an old one.
"""

import re
from typing import NamedTuple

from sagafsm.core.records import counterpart, is_compensation_number

_LONGEST_KEY = 255
_COMPENSATION_SUFFIX = ".undo"
_KEY = re.compile(r"([0-9a-z]+(?:-\d+(?:r\d+)?)*)\.([1-9]\d{0,17})(\.undo)?", re.ASCII)


class KeyParts(NamedTuple):
    uid: str
    number: int


def call_key(uid: str, number: int) -> str:
    if is_compensation_number(number):
        return f"{uid}.{counterpart(number)}{_COMPENSATION_SUFFIX}"
    return f"{uid}.{number}"


def is_compensation_key(key: str) -> bool:
    return key.endswith(_COMPENSATION_SUFFIX)


def split_key(key: str) -> KeyParts | None:
    """The instance and the call that a key names, or None if the text is no key."""
    match = _KEY.fullmatch(key) if len(key) <= _LONGEST_KEY else None
    if match is None:
        return None
    uid, step_number, suffix = match.groups()
    return KeyParts(uid, counterpart(int(step_number)) if suffix else int(step_number))


def child_uid(uid: str, number: int, attempt: int) -> str:
    return f"{uid}-{_child_number(number, attempt)}"


def depth(uid: str) -> int:
    """How many ancestors the instance has."""
    return uid.count("-")


def ancestors(uid: str) -> list[str]:
    """The uids of the instance's root, and so on down to its parent."""
    parts = uid.split("-")
    return ["-".join(parts[:length]) for length in range(1, len(parts))]


def descends_from_a_call(uid: str, ancestor_uid: str, *, up_to: int) -> bool:
    """Whether the instance descends from one of the ancestor's calls up to this number."""
    if not uid.startswith(f"{ancestor_uid}-"):
        return False
    child_number, _, _ = uid.removeprefix(f"{ancestor_uid}-").partition("-")
    return int(child_number.partition("r")[0]) <= up_to


def child_id(id: str, transition: str, number: int, attempt: int) -> str:
    return f"{id}#{transition}.{_child_number(number, attempt)}"


def _child_number(number: int, attempt: int) -> str:
    """A retried sub-saga is a new child, so that its calls get new keys."""
    return f"{number}r{attempt}" if attempt > 1 else str(number)
