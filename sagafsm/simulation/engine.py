"""The instances of one simulation, and the attempts that they have sent."""

from collections import deque
from collections.abc import Container
from typing import Any

import attrs

from sagafsm.core import locks
from sagafsm.core.decide import decide
from sagafsm.core.decision import (
    Decision,
    KeepReference,
    LockChange,
    SendRequest,
    Spawn,
    Undeliverable,
)
from sagafsm.core.events import WAKE, Answer, Crashed, Signal, Trigger
from sagafsm.core.forward import is_at_rest
from sagafsm.core.handover import next_holder, peers
from sagafsm.core.lock_queues import LockQueues
from sagafsm.core.machine import Machine
from sagafsm.core.records import CallRecord, Entry, Head
from sagafsm.definition import Definition, Transition
from sagafsm.messages import TIMED_OUT, Outcome
from sagafsm.simulation.clock import EPOCH, Alarm, Clock, SentAttempt
from sagafsm.simulation.references import References
from sagafsm.views import Event, Instance, event_view, instance_view

_ENDLESS_TTL = 1e10
"""In seconds. A simulated signal is held until it is taken, however long that is."""


@attrs.define(eq=False)
class Member:
    """One instance in an engine: the root, or one of its descendants."""

    definition: Definition
    machine: Machine

    @property
    def is_at_rest(self) -> bool:
        return is_at_rest(self.definition, self.machine)


class Engine:
    """Stands in for a runner and its store. Nothing happens until a method is called."""

    is_choreographed = False

    def __init__(
        self,
        definition: Definition,
        input: str,
        id: str,
        now: float = EPOCH,
        *,
        beside: "Engine | None" = None,
    ) -> None:
        """An engine that is made `beside` another shares its locks, and needs another `id`."""
        self._sharing_locks: list[Engine] = beside._sharing_locks if beside else []
        self.locks: LockQueues = beside.locks if beside else LockQueues()
        uid = f"sim{len(self._sharing_locks) + 1}" if beside else "sim"
        self._sharing_locks.append(self)
        self.clock = Clock(now)
        self.started = now
        head = Head(definition.initial, lock=locks.for_start(definition, input))
        machine = Machine(id=id, uid=uid, created=now, head=head, input=input)
        self.root = Member(definition, machine)
        self.members = {id: self.root}
        self.flights: dict[tuple[str, int], SentAttempt] = {}
        """The attempts that are on their way, by key and attempt number, oldest first."""
        self.log: list[tuple[Member, Entry]] = []
        """The histories of all members, in the order that things happened."""
        self.dead_letters: list[Undeliverable] = []
        self.references = References()
        self.reach: Container[str] | None = None
        """The participants that can be called. None means all of them."""
        self.deciding = self.root
        """The member whose event the core is deciding, for guards that need to know."""

    @property
    def now(self) -> float:
        return self.clock.now

    @now.setter
    def now(self, time: float) -> None:
        self.clock.now = time

    def start(self) -> None:
        self.apply(self.root.machine.id, WAKE)

    def crash(self) -> None:
        """Replace the runner with a new one. What was on its way never arrives."""
        self.flights.clear()
        self.clock.unanswered.clear()
        # Nothing may be sent until every member has heard of the crash.
        reachable, self.reach = self.reach, ()
        for id in list(self.members):
            self.apply(id, Crashed())
        self.reach = reachable
        for id in list(self.members):
            self.apply(id, WAKE)

    def apply(self, id: str, event: Trigger) -> Decision:
        """Decide an event, and then everything that parents and children tell each other."""
        mail: deque[tuple[str, Trigger]] = deque()
        first = self._decide(id, event, mail)
        while mail:
            to, trigger = mail.popleft()
            # Locks that are released may go to an instance in another engine.
            engine = next(each for each in self._sharing_locks if to in each.members)
            engine._decide(to, trigger, mail)
        return first

    def take(self, attempt: SentAttempt) -> None:
        """Note that an attempt has stopped being on its way."""
        self.flights.pop((attempt.command.key, attempt.command.attempt), None)

    def answer(self, attempt: SentAttempt, outcome: Outcome) -> None:
        command = attempt.command
        self.take(attempt)
        self.apply(command.saga_id, Answer(attempt.number, command.attempt, outcome))

    def signal(self, member: Member, name: str, payload: str) -> Decision:
        return self.apply(member.machine.id, Signal(name, payload, _ENDLESS_TTL, sent=self.now))

    def next_alarm(self) -> Alarm | None:
        return self.clock.next_alarm()

    def ring(self) -> None:
        """Go to the next timer, retry or deadline, and wake its instance."""
        if alarm := self.clock.next_alarm():
            self.clock.advance_to(alarm.due)
            self.clock.set_alarm(alarm.id, None)
            self.apply(alarm.id, WAKE)

    def time_out(self, attempt: SentAttempt) -> None:
        """Go to the time at which the runner stops waiting for an unanswered attempt."""
        self.clock.unanswered.remove(attempt)
        self.clock.advance_to(attempt.times_out)
        self.answer(attempt, TIMED_OUT)

    def let_time_pass(self) -> bool:
        """Go to the next timeout or alarm; on a tie, the timeout. False if there is neither."""
        attempt, alarm = self.clock.next_timeout(), self.clock.next_alarm()
        if attempt and (alarm is None or attempt.times_out <= alarm.due):
            self.time_out(attempt)
            return True
        self.ring()
        return alarm is not None

    def sender(self, attempt: SentAttempt) -> Member:
        return self.members[attempt.command.saga_id]

    def call(self, attempt: SentAttempt) -> CallRecord:
        return self.sender(attempt).machine.calls[attempt.number]

    def was_interrupted(self, attempt: SentAttempt) -> bool:
        """Whether the saga has given up an interruptible step while this attempt was on its way."""
        return self.call(attempt).state == "failed" and self.transition(attempt).interruptible

    def transition(self, attempt: SentAttempt) -> Transition:
        """The step that an attempt belongs to or, for a compensation, the step that it undoes."""
        return self.sender(attempt).definition.named[self.call(attempt).transition]

    def instance(self, member: Member) -> Instance[Any]:
        """A member as users see it."""
        machine, saga = member.machine, member.definition
        times = machine.created, self.now
        return instance_view(
            machine.id, saga.name, saga.version, machine.head, machine.data, saga.data_type, times
        )

    def events(self) -> list[Event]:
        """The log as users see it."""
        return [
            event_view(m.machine.id, m.machine.uid, m.definition.name, m.definition.version, entry)
            for m, entry in self.log
        ]

    def decided(self, member: Member, event: Trigger) -> Decision:
        """The core's decision on an event. Nothing that it asks for is carried out."""
        self.deciding = member
        return decide(member.definition, member.machine, event, self.now, self.reach)

    def _decide(self, id: str, event: Trigger, mail: deque[tuple[str, Trigger]]) -> Decision:
        """Decide one event. What it has to tell other members is added to `mail`."""
        member = self.members[id]
        decision = self.decided(member, event)
        self.log += [(member, entry) for entry in member.machine.unsaved_history]
        member.machine.unsaved_history.clear()
        self.clock.set_alarm(id, decision.due)
        if decision.interrupted:
            self.clock.forget_unanswered(id, set(decision.interrupted))
        for number, command in decision.commands:
            self.flights[command.key, command.attempt] = SentAttempt(number, command, self.now)
        for effect in decision.effects:
            if isinstance(effect, Spawn):
                self.members[effect.machine.id] = Member(effect.definition, effect.machine)
                mail.append((effect.machine.id, WAKE))
            elif isinstance(effect, KeepReference):
                mail += self.references.keep(id, effect)
            elif isinstance(effect, SendRequest):
                mail.append((effect.to, effect.request))
            elif isinstance(effect, LockChange):
                mail += [(each.id, each.grant) for each in self.locks.apply(effect)]
            else:
                self.dead_letters.append(effect)
        return decision


class ChoreographedEngine(Engine):
    """An engine in which peers pass the instance on, and each can call only its own participant."""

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
