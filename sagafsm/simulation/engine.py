"""The real core in virtual time, with no store and no transport."""

import heapq
from collections import deque
from collections.abc import Container
from typing import Any

import attrs

from sagafsm.core.decide import decide
from sagafsm.core.decision import Decision, SendRequest, Spawn, Undeliverable
from sagafsm.core.events import WAKE, Answer, Crashed, Trigger
from sagafsm.core.handover import next_holder, peers
from sagafsm.core.machine import Machine
from sagafsm.core.records import Entry, Head
from sagafsm.definition import Definition, Transition
from sagafsm.messages import Command, Outcome
from sagafsm.views import Event as HistoryEvent
from sagafsm.views import Instance, event_view, instance_view

EPOCH = 946_684_800.0
"""Virtual time begins at 2000-01-01T00:00:00Z, unless a test says otherwise."""


@attrs.frozen(eq=False)
class Flight:
    """An attempt that was sent and has no outcome yet."""

    number: int
    command: Command
    sent: float

    @property
    def times_out(self) -> float:
        return self.sent + self.command.timeout


@attrs.define(eq=False)
class Member:
    """The root instance, or one of its descendants."""

    definition: Definition
    machine: Machine
    due: float | None = None


class Engine:
    is_choreographed = False

    def __init__(self, definition: Definition, input: str, id: str, now: float = EPOCH) -> None:
        self.now = self.started = now
        self.root = Member(definition, Machine(id, "sim", now, Head(definition.initial), input))
        self.members = {id: self.root}
        self.flights: dict[tuple[str, int], Flight] = {}
        """By key and attempt, oldest first."""
        self.log: list[tuple[Member, Entry]] = []
        self.dead_letters: list[Undeliverable] = []
        self.reach: Container[str] | None = None
        self._alarms: list[tuple[float, str]] = []

    def start(self) -> None:
        self.apply(self.root.machine.id, WAKE)

    def crash(self) -> None:
        """The runner dies, and what was on its way never arrives."""
        self.flights.clear()
        reach, self.reach = self.reach, ()
        for id in list(self.members):
            self.apply(id, Crashed())
        self.reach = reach
        for id in list(self.members):
            self.apply(id, WAKE)

    def apply(self, id: str, event: Trigger) -> Decision:
        """Decide an event, and then everything that parents and children tell each other."""
        mail: deque[tuple[str, Trigger]] = deque()
        first = self._decide(id, event, mail)
        while mail:
            self._decide(*mail.popleft(), mail)
        return first

    def answer(self, flight: Flight, outcome: Outcome) -> None:
        command = flight.command
        self.flights.pop((command.key, command.attempt), None)
        self.apply(command.saga_id, Answer(flight.number, command.attempt, outcome))

    def next_alarm(self) -> tuple[float, str] | None:
        while self._alarms and self.members[self._alarms[0][1]].due != self._alarms[0][0]:
            heapq.heappop(self._alarms)
        return self._alarms[0] if self._alarms else None

    def ring(self) -> None:
        """Let time pass until the next timer, retry or deadline."""
        if alarm := self.next_alarm():
            heapq.heappop(self._alarms)
            self.now = max(self.now, alarm[0])
            self.members[alarm[1]].due = None
            self.apply(alarm[1], WAKE)

    def transition(self, flight: Flight) -> Transition:
        member = self.members[flight.command.saga_id]
        return member.definition.named[member.machine.calls[flight.number].transition]

    def instance(self, member: Member) -> Instance[Any]:
        machine, saga = member.machine, member.definition
        times = machine.created, self.now
        return instance_view(
            machine.id, saga.name, saga.version, machine.head, machine.data, saga.data_type, times
        )

    def events(self) -> list[HistoryEvent]:
        """The histories of all members, in the order that things happened."""
        return [
            event_view(m.machine.id, m.machine.uid, m.definition.name, m.definition.version, entry)
            for m, entry in self.log
        ]

    def decided(self, member: Member, event: Trigger) -> Decision:
        return decide(member.definition, member.machine, event, self.now, self.reach)

    def _decide(self, id: str, event: Trigger, mail: deque[tuple[str, Trigger]]) -> Decision:
        member = self.members[id]
        decision = self.decided(member, event)
        self.log += [(member, entry) for entry in member.machine.unsaved_history]
        member.machine.unsaved_history.clear()
        if decision.due is not None and decision.due != member.due:
            heapq.heappush(self._alarms, (decision.due, id))
        member.due = decision.due
        for number, command in decision.commands:
            self.flights[command.key, command.attempt] = Flight(number, command, self.now)
        for effect in decision.effects:
            if isinstance(effect, Spawn):
                self.members[effect.machine.id] = Member(effect.definition, effect.machine)
                mail.append((effect.machine.id, WAKE))
            elif isinstance(effect, SendRequest):
                mail.append((effect.to, effect.request))
            else:
                self.dead_letters.append(effect)
        return decision


class ChoreographedEngine(Engine):
    """Only the peer that has the instance can call its own participant."""

    is_choreographed = True

    def start(self) -> None:
        self.reach = peers(self.root.definition)[:1]
        super().start()

    def apply(self, id: str, event: Trigger) -> Decision:
        first = decision = super().apply(id, event)
        while self.reach and (holder := next_holder(self.root.machine, decision.next_participant)):
            self.reach = [holder]
            decision = super().apply(id, WAKE)
        return first
