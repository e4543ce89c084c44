"""The parts of a declaration that an instance depends on once it has made the call."""

from typing import NamedTuple


class Terms(NamedTuple):
    """How one step, sub-saga, move or wait is run and undone, leaving out what may safely change.

    An instance keeps the terms under which it made each call, so a later release can be held to
    them. They are stored as an array: add fields at the end, and change nothing else.
    """

    name: str
    transition: str
    """The parallel block that it is a member of, or else its own name."""
    kind: str
    at: str
    """The step's participant, or the name of the sub-saga's child."""
    into: str | None
    each: bool
    pivot: bool
    undo: tuple[str, str] | None
    """The compensation's participant and command, or `BY_THE_CHILD`. None if nothing undoes it."""
    undo_name: str | None


BY_THE_CHILD = ("", "")
"""Stands for the compensation of a sub-saga, whose child undoes itself."""
