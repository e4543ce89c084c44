"""The line in which a call waits while its participant has no room for it.

The runner knows how much room there is. A call that finds none stays `queued`, so it uses no
attempt and no timeout, and a crash leaves no doubt about it.

A crash uses up an attempt of every call that was out, although at most one of them caused it. So
that the others do not run out of attempts, calls that keep meeting crashes are kept apart.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

from sagafsm.core.records import CallRecord

LineKind = Literal["step", "undo", "suspect", "alone"]
"""Compensations have a line of their own, so that no backlog of steps is ahead of them.

A runner sends a `suspect` beside few others that are, and one that is `alone` beside none.
"""

RoomInLine = Callable[[str, LineKind], int]
"""How many more calls of this kind the runner takes for this participant."""

_CRASHES_OF_A_SUSPECT = 2
"""One crash is an ordinary event, and says nothing about the calls that it hit."""


class InLine(NamedTuple):
    """The first of an instance's calls that wait in one line."""

    participant: str
    kind: LineKind
    since: float


def room_for_all(participant: str, kind: LineKind) -> int:
    """The `RoomInLine` of a caller that keeps no lines."""
    return 2**62


def kind_of(call: CallRecord) -> LineKind:
    if call.runs_alone:
        return "alone"
    if call.crashes >= _CRASHES_OF_A_SUSPECT:
        return "suspect"
    return "step" if call.is_step else "undo"


def note_crash(call: CallRecord, attempts_left: int) -> None:
    """Count a crash. A call's last attempt is never put at risk beside a suspect."""
    call.crashes += 1
    call.runs_alone = call.crashes > _CRASHES_OF_A_SUSPECT or attempts_left == 1


def clear_suspicion(call: CallRecord) -> None:
    """An attempt has ended with its runner alive."""
    call.crashes, call.runs_alone = 0, False
