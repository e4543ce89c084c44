"""Virtual time. It stands still while there is work, and then jumps to what falls due next."""

import heapq
from typing import NamedTuple

import attrs

from sagafsm.messages import Command

EPOCH = 946_684_800.0
"""Virtual time begins at 2000-01-01T00:00:00Z, unless a test says otherwise."""


@attrs.frozen(eq=False)
class SentAttempt:
    """An attempt that the core has sent, and that has no outcome yet."""

    number: int
    """The number of its call."""
    command: Command
    sent: float

    @property
    def times_out(self) -> float:
        return self.sent + self.command.timeout


class Alarm(NamedTuple):
    """When an instance next has to be woken, for a timer, a retry or its deadline."""

    due: float
    id: str


class Clock:
    """The time, and the two things that wait for it: alarms, and attempts that get no reply."""

    def __init__(self, now: float) -> None:
        self.now = now
        self.unanswered: list[SentAttempt] = []
        """The attempts that can only time out."""
        self._due_by_id: dict[str, float | None] = {}
        self._alarms: list[Alarm] = []
        """A heap. An alarm that has been replaced stays in it, and is skipped when it comes up."""

    def advance_to(self, time: float) -> None:
        """Go to that time, unless it is in the past."""
        self.now = max(self.now, time)

    def set_alarm(self, id: str, due: float | None) -> None:
        """Replace an instance's one alarm. None leaves it without any."""
        if due is not None and due != self._due_by_id.get(id):
            heapq.heappush(self._alarms, Alarm(due, id))
        self._due_by_id[id] = due

    def next_alarm(self) -> Alarm | None:
        while self._alarms:
            alarm = self._alarms[0]
            if self._due_by_id[alarm.id] == alarm.due:
                return alarm
            heapq.heappop(self._alarms)
        return None

    def forget_unanswered(self, id: str, numbers: set[int]) -> None:
        """The instance has stopped waiting for these calls, so they do not time out."""
        self.unanswered = [
            each
            for each in self.unanswered
            if each.command.saga_id != id or each.number not in numbers
        ]

    def next_timeout(self) -> SentAttempt | None:
        return min(self.unanswered, key=lambda attempt: attempt.times_out, default=None)

    def next_due(self) -> float | None:
        """The time of the next alarm or timeout, or None if nothing waits for a time."""
        times = [attempt.times_out for attempt in self.unanswered]
        if alarm := self.next_alarm():
            times.append(alarm.due)
        return min(times, default=None)
