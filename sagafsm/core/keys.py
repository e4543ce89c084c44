"""Call keys and the names of children. A `uid` is new for every instance, even for a reused id."""

import re

_KEY = re.compile(r"([0-9a-z]+(?:-\d+(?:r\d+)?)*)\.([1-9]\d{0,17})(\.undo)?", re.ASCII)


def call_key(uid: str, number: int) -> str:
    return f"{uid}.{number}" if number > 0 else f"{uid}.{-number}.undo"


def split_key(key: str) -> tuple[str, int] | None:
    """The uid and call number in a key, or None if it is not one."""
    match = _KEY.fullmatch(key) if len(key) <= 255 else None
    return (match[1], int(match[2]) * (-1 if match[3] else 1)) if match else None


def child_uid(uid: str, number: int, attempt: int) -> str:
    return f"{uid}-{_child_number(number, attempt)}"


def depth(uid: str) -> int:
    """How many ancestors the instance has."""
    return uid.count("-")


def ancestors(uid: str) -> list[str]:
    """The uids of the instance's root, and so on down to its parent."""
    parts = uid.split("-")
    return ["-".join(parts[:length]) for length in range(1, len(parts))]


def child_id(id: str, transition: str, number: int, attempt: int) -> str:
    return f"{id}#{transition}.{_child_number(number, attempt)}"


def _child_number(number: int, attempt: int) -> str:
    return f"{number}r{attempt}" if attempt > 1 else str(number)
