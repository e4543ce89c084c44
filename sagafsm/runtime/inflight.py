"""The records that a runner keeps in memory: instances, their attempts and their changes."""

import asyncio
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from sagafsm.core.events import Answer
from sagafsm.core.lines import InLine
from sagafsm.core.machine import Machine
from sagafsm.core.records import Entry
from sagafsm.definition import Definition
from sagafsm.messages import Command
from sagafsm.stores.protocol import Change, Effects, Row, SagaKey

if TYPE_CHECKING:
    from sagafsm.runtime.queues import Queue

_MOST_WAITING = 16
"""In multiples of the capacity. It bounds the memory of a runner whose store keeps no lines."""


class SagaQuota:
    """One saga's share of the runner. Each has its own, so a broken one holds up no other."""

    __slots__ = (
        "active",
        "capacity",
        "definition",
        "has_backlog",
        "in_flight",
        "instance_bytes",
        "measured_at",
        "waiting",
    )

    def __init__(self, definition: Definition, capacity: int) -> None:
        self.definition = definition
        self.capacity = capacity
        """The bound on `in_flight`, and on the instances that the runner keeps `busy`."""
        self.active = 0
        """How many of the saga's instances the runner owns."""
        self.in_flight = 0
        """How many of their attempts have been dispatched and are not over."""
        self.waiting = 0
        """How many committed attempts wait for their turn."""
        self.has_backlog = False
        """The store may have due instances that did not fit."""
        self.instance_bytes = 0
        """The average size of the instances that a poll last claimed."""
        self.measured_at = -math.inf
        """When that was, by `time.monotonic`."""

    @property
    def busy(self) -> int:
        """About how many instances do more than wait. Those that wait must not keep others out."""
        return max(self.active - min(self.waiting, _MOST_WAITING * self.capacity), 0)


class UnsavedAnswer(msgspec.Struct):
    """An answer that must reach the store, through its instance's commit or as a request."""

    answer: Answer
    saved: "asyncio.Future[None] | None" = None
    """A transport awaits this before it acknowledges the reply."""


class Unsaved(msgspec.Struct, eq=False):
    """What waits for an instance's next commit."""

    attempts: list["Attempt"] = []
    """These are sent once the commit has gone through."""
    answers: list[UnsavedAnswer] = []
    """If the commit is refused, these go to the instance's new owner."""
    effects: Effects | None = None
    started: "asyncio.Future[Row | None] | None" = None
    """For a new instance only. It gets the stored row, or None if the id was taken."""

    def ensure_effects(self) -> Effects:
        """Most commits have no effects, so the record is made only when it is needed."""
        if self.effects is None:
            self.effects = Effects()
        return self.effects

    def futures(self) -> list["asyncio.Future[Any]"]:
        """Everything that somebody awaits."""
        saved = [each.saved for each in self.answers if each.saved]
        return [self.started, *saved] if self.started else saved


class Alarm(NamedTuple):
    """A timer on the event loop, for an instance that is due at `due` on the store's clock."""

    due: float
    timer: asyncio.TimerHandle


class ActiveInstance:
    """An instance that this runner owns."""

    __slots__ = (
        "alarm",
        "attempts",
        "due",
        "in_line",
        "indexed",
        "is_held_up",
        "is_leaving",
        "machine",
        "next_participant",
        "quota",
        "revision",
        "saved_data",
        "turns",
        "unsaved",
        "was_in_line",
    )

    def __init__(self, quota: SagaQuota, machine: Machine, revision: int) -> None:
        self.quota = quota
        self.machine = machine
        self.revision = revision
        """That of its latest change, or 0 before the first."""
        self.saved_data = machine.head.data
        """Which value was the data at that change. The data is written only when this differs."""
        self.indexed: dict[str, str] | None = None
        """The values of its indexed fields, if this runner has written them."""
        self.attempts: dict[int, Attempt] = {}
        """The attempts in flight, by the number of their call."""
        self.due: float | None = None
        self.next_participant: str | None = None
        """A participant that a call waits for, and that cannot be reached from here."""
        self.in_line: tuple[InLine, ...] = ()
        """The lines in which it has calls waiting."""
        self.was_in_line = bool(machine.queued)
        """The store may list it in a line."""
        self.turns: dict[Queue, int] = {}
        """How many more calls it may add to each queue, even if others stand in line for that."""
        self.is_held_up = False
        """The store has not taken its last change, so later ones and its requests must wait."""
        self.is_leaving = False
        """It holds a signal for another release that runs now, so it starts no call here."""
        self.alarm: Alarm | None = None
        self.unsaved: Unsaved | None = None

    @property
    def saga(self) -> SagaKey:
        return self.quota.definition.name, self.quota.definition.version

    def is_unsent(self, number: int) -> bool:
        """Whether this call's attempt still waits for its commit, or for a free place."""
        attempt = self.attempts.get(number)
        return attempt is not None and attempt.dispatched_at is None


class Attempt(msgspec.Struct, eq=False):
    """One attempt, from the decision to send it until nobody waits for its outcome."""

    uid: str
    call: int
    command: Command
    quota: SagaQuota
    queue: "Queue"
    bytes: int
    """The memory that it keeps in use, which for a first attempt is the whole instance's."""
    is_committed: bool = False
    dispatched_at: float | None = None
    """On the event loop's clock."""
    alive_at: float | None = None
    """The time of the report of progress that has last restarted its timeout."""
    is_over: bool = False
    """Nobody waits for it any more, though its task may still run."""
    task: "asyncio.Task[None] | None" = None
    span: Any = None


class Saving(msgspec.Struct):
    """A change on its way to the store, and what is needed once it is there."""

    instance: ActiveInstance
    unsaved: Unsaved
    change: Change
    history: list[Entry]
    """The entries that the change adds."""
    data: str
    """The instance's data, which the change leaves out if the store has it already."""
