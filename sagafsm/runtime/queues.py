"""Decides which attempt goes out next, and how many may wait in memory for their turn.

An attempt needs one of its saga's places, and an open `Gate` at its participant. Until it has both
it waits in a short `Queue`. Once that is full, the core keeps further calls back, and they wait in
the store, in the line of the same name. The poller refills the queue from there.
"""

import math
import sys
from collections import OrderedDict
from collections.abc import Callable, Iterable

from sagafsm.core.lines import LineKind
from sagafsm.runtime.gates import Gate, Suspects
from sagafsm.runtime.inflight import ActiveInstance, Attempt, SagaQuota
from sagafsm.runtime.participants import Transports
from sagafsm.runtime.schedule import Schedule
from sagafsm.stores.protocol import Line

_HELD_FOR_EACH_FREE = 4
"""A participant may hold four of its saga's places for each one that it leaves to the others."""
_HEAD_START = 3
"""A compensation goes before a step, until the step's queue has been passed over more often."""
_SHORTEST_QUEUE = 16
CALLS_IN_A_TURN = 64
"""With fewer, a batch would go back to the store and be loaded again for every few calls."""
QUEUE_BYTES = 64 * 1024 * 1024
"""A queue whose attempts keep this much in memory takes no more, however few they are."""


class Lane:
    """One saga's calls to one participant."""

    __slots__ = ("gate", "in_flight", "is_only_one", "participant", "quota")

    def __init__(self, quota: SagaQuota, participant: str, gate: Gate, is_only_one: bool) -> None:
        self.quota, self.participant, self.gate = quota, participant, gate
        self.is_only_one = is_only_one
        """The saga calls no other participant from this runner."""
        self.in_flight = 0

    def may_send(self) -> bool:
        free = self.quota.capacity - self.quota.in_flight
        if free <= 0:
            return False
        leaves_enough = self.in_flight < _HELD_FOR_EACH_FREE * (free - 1)
        if not (leaves_enough or self.in_flight == 0 or self.is_only_one):
            return False
        return not self.gate.is_limited or self.gate.is_open()


class Queue:
    """The attempts of one kind in one lane, from the decision to send them until they go out."""

    __slots__ = (
        "attempts",
        "bytes",
        "has_backlog",
        "lane",
        "line",
        "passed_over",
        "suspects",
        "unsent",
    )

    def __init__(self, lane: Lane, line: Line, suspects: Suspects | None) -> None:
        self.lane, self.line, self.suspects = lane, line, suspects
        self.attempts: OrderedDict[Attempt, None] = OrderedDict()
        """Those that are committed, oldest first."""
        self.unsent = 0
        """How many have not gone out, committed or not."""
        self.bytes = 0
        """What its attempts keep in memory, those in flight included."""
        self.has_backlog = False
        """Its line in the store may have instances, which come before any newcomer."""
        self.passed_over = 0

    def room(self) -> int:
        """The places that the lane could fill, and a few more to bridge the time of a poll."""
        if self.bytes > QUEUE_BYTES:
            return 0
        lane = self.lane
        places = lane.quota.capacity
        spare = max(places // 4, _SHORTEST_QUEUE)
        if lane.gate.breadth < places:  # What waits here is of no use to other runners.
            places = math.ceil(lane.gate.breadth)
            spare = min(spare, places)
        room = max(places - lane.in_flight, 0) + spare - self.unsent
        if self.suspects:
            return min(room, self.suspects.room(alone=self.line.kind == "alone"))
        return room

    def urgency(self) -> int:
        return self.passed_over + (0 if self.line.kind == "step" else _HEAD_START)


class Queues:
    """All of a runner's queues. It calls `send` for each attempt whose turn has come."""

    def __init__(
        self, participants: Transports, schedule: Schedule, send: Callable[[Attempt], None]
    ) -> None:
        self._participants, throttles = participants, participants.throttles
        self._schedule, self._send = schedule, send
        shared = {each: Gate(each, self._on_opened) for each in throttles.values()}
        self._gates = {
            name: shared[throttles[name]] if name in throttles else Gate(None, self._on_opened)
            for name in participants
        }
        self.has_rates = any(gate.rate for gate in shared.values())
        self._suspects = Suspects(freed=schedule.poll_soon)
        self._lanes: dict[tuple[SagaQuota, str], Lane] = {}
        self._queues: dict[tuple[SagaQuota, str, LineKind], Queue] = {}
        self._waiting: dict[SagaQuota | Gate, dict[Queue, None]] = {}
        """The queues that have committed attempts, under their saga and under their gate."""
        self.backlogs: dict[Queue, None] = {}
        """The queues with `has_backlog`."""
        self.paused: frozenset[str] = frozenset()
        self.has_lines = False
        """Whether the store keeps lines. If not, all calls wait here."""

    def get(self, quota: SagaQuota, participant: str, kind: LineKind) -> Queue:
        key = quota, participant, kind
        if (queue := self._queues.get(key)) is None:
            queue = self._queues[key] = self._new_queue(*key)
        return queue

    def _new_queue(self, quota: SagaQuota, participant: str, kind: LineKind) -> Queue:
        definition = quota.definition
        if (lane := self._lanes.get((quota, participant))) is None:
            called = {each.at for each in definition.commands() if each.at in self._participants}
            lane = Lane(quota, participant, self._gates[participant], len(called) == 1)
            self._lanes[quota, participant] = lane
        # Only a handler in this process can kill it.
        is_kept_apart = (
            kind in ("suspect", "alone") and participant in self._participants.in_process
        )
        line = Line(definition.name, definition.version, participant, kind)
        return Queue(lane, line, self._suspects if is_kept_apart else None)

    def reaches(self, participant: str) -> bool:
        return participant in self._gates

    def room_for(self, instance: ActiveInstance, participant: str, kind: LineKind) -> int:
        """How many calls an instance may add to a queue.

        If the queue has room and nobody stands in line, the instance gets a fresh turn.
        Otherwise it may only use up the one that it has.
        """
        if not self.has_lines:
            return sys.maxsize
        if participant in self.paused:
            return 0
        queue = self.get(instance.quota, participant, kind)
        if not queue.has_backlog and (room := queue.room()) > 0:
            instance.turns[queue] = max(room, CALLS_IN_A_TURN)
        turn = instance.turns.get(queue, 0)
        if queue.suspects:
            return min(turn, queue.room())
        if queue.lane.gate.breadth < instance.quota.capacity:
            # A whole turn would wait here for long, and a crash leaves doubt about all that do.
            # One call keeps a batch in memory until its turn is over.
            return min(turn, max(queue.room(), 0 if instance.attempts else 1))
        return turn

    def note_backlog(self, queue: Queue) -> None:
        """An instance stands in the queue's line, or will after the next commit."""
        queue.has_backlog, self.backlogs[queue] = True, None
        if self.needs_refill(queue):
            self._schedule.poll_soon()

    def note_no_backlog(self, queue: Queue) -> None:
        queue.has_backlog = False
        del self.backlogs[queue]

    def needs_refill(self, queue: Queue) -> bool:
        """Whether a poll is worth it, because it would bring more calls than are waiting."""
        return queue.lane.participant not in self.paused and queue.room() >= max(queue.unsent, 1)

    def share_rates_among(self, runners: int) -> None:
        for gate in self._gates.values():
            gate.share_among(runners)

    def add(self, instance: ActiveInstance, attempt: Attempt) -> None:
        """Count an attempt that the core has just made."""
        queue = attempt.queue
        instance.turns[queue] = instance.turns.get(queue, 0) - 1
        queue.unsent += 1
        queue.bytes += attempt.bytes
        if queue.suspects:
            queue.suspects.add(attempt, alone=queue.line.kind == "alone")

    def submit(self, attempt: Attempt) -> None:
        """Send a committed attempt, now or when its turn comes."""
        queue = attempt.queue
        lane = queue.lane
        if not (queue.attempts or self._others_wait_at(lane.gate)) and lane.may_send():
            self._let_out(attempt)
            return
        attempt.is_waiting = True
        lane.quota.waiting += 1
        queue.attempts[attempt] = None
        for key in (lane.quota, lane.gate):
            self._waiting.setdefault(key, {})[queue] = None
        self._send_from(self._waiting[lane.gate] if lane.gate.is_limited else [queue])

    def _others_wait_at(self, gate: Gate) -> bool:
        return gate.is_limited and bool(self._waiting.get(gate))

    def remove(self, attempt: Attempt) -> None:
        """An attempt is over. If it was out, its place goes to another."""
        queue = attempt.queue
        lane = queue.lane
        queue.bytes -= attempt.bytes
        if queue.suspects:
            queue.suspects.remove(attempt)
        if attempt.dispatched_at is None:
            queue.unsent -= 1
            queue.attempts.pop(attempt, None)
            lane.quota.waiting -= attempt.is_waiting
        else:
            lane.in_flight -= 1
            lane.quota.in_flight -= 1
            lane.gate.in_flight -= 1
            if lane.quota.waiting or lane.gate.is_limited:
                at_gate = self._waiting.get(lane.gate, ()) if lane.gate.is_limited else ()
                self._send_from({*self._waiting.get(lane.quota, ()), *at_gate})
        if queue.has_backlog and self.needs_refill(queue):
            self._schedule.poll_soon()

    def _on_opened(self, gate: Gate) -> None:
        self._send_from(self._waiting.get(gate, ()))

    def _send_from(self, queues: Iterable[Queue]) -> None:
        """Send all that may go out of these queues, the most urgent first."""
        ready = list(queues)
        while ready := [each for each in ready if self._has_attempt(each) and each.lane.may_send()]:
            chosen = max(ready, key=Queue.urgency)
            for queue in ready:
                queue.passed_over += 1
            chosen.passed_over = 0
            chosen.lane.quota.waiting -= 1
            attempt, _ = chosen.attempts.popitem(last=False)
            self._let_out(attempt)

    def _has_attempt(self, queue: Queue) -> bool:
        """Whether one waits. An empty queue is taken off the lists of those that wait."""
        if not queue.attempts:
            for key in (queue.lane.quota, queue.lane.gate):
                self._waiting[key].pop(queue, None)
        return bool(queue.attempts)

    def _let_out(self, attempt: Attempt) -> None:
        queue = attempt.queue
        lane = queue.lane
        queue.unsent -= 1
        lane.in_flight += 1
        lane.quota.in_flight += 1
        lane.gate.enter()
        self._send(attempt)
        if queue.has_backlog and self.needs_refill(queue):
            self._schedule.poll_soon()

    def close(self) -> None:
        for gate in self._gates.values():
            gate.close()
