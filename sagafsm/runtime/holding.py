"""What a runner has in memory: the instances that have calls in flight, and those calls."""

import asyncio
from collections import deque
from typing import Any

from sagafsm.core.events import Answer
from sagafsm.core.machine import Machine
from sagafsm.definition import Definition
from sagafsm.messages import Command
from sagafsm.stores.protocol import Effects


class Lane:
    """One saga's share of the runner. Each has its own, so a broken one holds up no other."""

    __slots__ = ("capacity", "definition", "has_backlog", "held", "in_flight", "waiting")

    def __init__(self, definition: Definition, capacity: int) -> None:
        self.definition, self.capacity = definition, capacity
        self.held = self.in_flight = 0
        self.waiting: deque[Flight] = deque()
        self.has_backlog = False
        """The store may have due instances that did not fit."""


class Unsaved:
    """What waits for an instance's next commit."""

    __slots__ = ("answers", "effects", "flights", "started")

    def __init__(self) -> None:
        self.flights: list[Flight] = []
        self.answers: list[tuple[Answer, asyncio.Future[None] | None]] = []
        """If the commit is refused, these go to the new owner. A future awaits either."""
        self.effects: Effects | None = None
        self.started: asyncio.Future[Any] | None = None

    def futures(self) -> list["asyncio.Future[Any]"]:
        return list(filter(None, (self.started, *(future for _, future in self.answers))))


class Held:
    """An instance that this runner owns."""

    __slots__ = (
        "alarm",
        "due",
        "elsewhere",
        "flights",
        "lane",
        "machine",
        "revision",
        "saved_data",
        "unsaved",
    )

    def __init__(self, lane: Lane, machine: Machine, revision: int) -> None:
        self.lane, self.machine, self.revision = lane, machine, revision
        self.saved_data = machine.head.data
        self.flights: dict[int, Flight] = {}
        self.due: float | None = None
        self.elsewhere: str | None = None
        self.alarm: tuple[float, asyncio.TimerHandle] | None = None
        self.unsaved: Unsaved | None = None

    def is_unsent(self, number: int) -> bool:
        """Whether this call's attempt still waits for its commit, or for a free place."""
        flight = self.flights.get(number)
        return flight is not None and flight.dispatched is None


class Flight:
    """One attempt, from the decision to send it until nobody waits for its outcome."""

    __slots__ = ("command", "dispatched", "is_over", "lane", "number", "span", "task", "uid")

    def __init__(self, held: Held, number: int, command: Command) -> None:
        self.lane, self.uid = held.lane, held.machine.uid
        self.number, self.command = number, command
        self.dispatched: float | None = None
        self.is_over = False
        self.task: asyncio.Task[None] | None = None
        self.span: Any = None
