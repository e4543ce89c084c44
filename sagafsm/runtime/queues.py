"""Decides which attempt goes out next, and how many may wait in memory for their turn.

An attempt needs one of its saga's places, and an open `Gate` at its participant. Until it has both
it waits in a short `Queue`. Once that is full, the core keeps further calls back, and they wait in
the store, in the line of the same name. The poller refills the queue from there.

An attempt that waits here is stored as sent, so a crash leaves doubt about it. That is why the
queues are only as long as it takes to keep the places busy.
"""

import asyncio
import math
import sys
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping

from sagafsm.client.pausing import PAUSES_KNOWN_SECONDS
from sagafsm.core.lines import LineKind, kind_of
from sagafsm.messages import Command
from sagafsm.runtime.gates import Gate, Suspects
from sagafsm.runtime.inflight import ActiveInstance, Attempt, SagaQuota
from sagafsm.runtime.participants import Route
from sagafsm.runtime.schedule import Schedule
from sagafsm.stores.protocol import Line

_HELD_FOR_EACH_FREE = 4
"""A participant may hold four of its saga's places for each one that it leaves to the others."""
_HEAD_START = 3
"""A compensation goes before a step, until the step's queue has been passed over more often."""
_PLACES_FOR_EACH_SPARE = 8
_FEWEST_SPARE = 4
"""An unthrottled queue has a few attempts to spare, which bridge the time of a poll."""
CALLS_IN_A_TURN = 64
"""An instance whose turn has come makes so many calls before it goes to the end of the line.

With fewer, a batch would go back to the store and be loaded again for every few calls.
"""
_WEIGHT = 0.125
"""How much the latest instance counts in the moving average `Queue.calls_of_each`."""
QUEUE_BYTES = 64 * 1024 * 1024
"""A queue whose attempts keep this much in memory takes only small instances."""
_SMALL_BYTES = 64 * 1024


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
        "calls_of_each",
        "lane",
        "line",
        "passed_over",
        "spare",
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
        self.spare = max(lane.quota.capacity // _PLACES_FOR_EACH_SPARE, _FEWEST_SPARE)
        self.passed_over = 0
        self.calls_of_each = 1.0
        """How many calls an instance has lately added at once, on average."""

    def room(self, is_for_small_ones: bool = False) -> int:
        """The places that the lane could fill, and a few more."""
        if self.bytes > QUEUE_BYTES and not is_for_small_ones:
            return 0
        lane = self.lane
        free = 0 if self.attempts else lane.quota.capacity - lane.in_flight
        places = lane.gate.room(free) + 1 if lane.gate.is_throttled else free + self.spare
        if self.suspects:
            return min(places - self.unsent, self.suspects.room(alone=self.line.kind == "alone"))
        return places - self.unsent

    def urgency(self) -> int:
        return self.passed_over + (0 if self.line.kind == "step" else _HEAD_START)


class Queues:
    """All of a runner's queues. It calls `send` for each attempt whose turn has come."""

    def __init__(
        self, routes: Mapping[str, Route], schedule: Schedule, send: Callable[[Attempt], None]
    ) -> None:
        self._routes, self._schedule, self._send = routes, schedule, send
        throttles = {route.throttle for route in routes.values() if route.throttle}
        shared = {each: Gate(each, self._on_opened) for each in throttles}
        self._gates = {
            name: shared[route.throttle] if route.throttle else Gate(None, self._on_opened)
            for name, route in routes.items()
        }
        self.has_rates = any(gate.rate for gate in shared.values())
        self._suspects = Suspects(freed=schedule.poll_soon)
        self._lanes: dict[tuple[SagaQuota, str], Lane] = {}
        self._queues: dict[tuple[SagaQuota, str, LineKind], Queue] = {}
        self._waiting: dict[SagaQuota | Gate, dict[Queue, None]] = {}
        """The queues that have committed attempts, under their saga and under their gate."""
        self.backlogs: dict[Queue, None] = {}
        """The queues whose lines in the store may have instances, which come before newcomers."""
        self.paused: frozenset[str] = frozenset()
        self._loop = asyncio.get_running_loop()
        self._pauses_known_until = 0.0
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
            called = {each.at for each in definition.commands() if each.at in self._routes}
            lane = Lane(quota, participant, self._gates[participant], len(called) == 1)
            self._lanes[quota, participant] = lane
        # Only a handler in this process can kill it.
        is_kept_apart = kind in ("suspect", "alone") and self._routes[participant].is_in_process
        line = Line(definition.name, definition.version, participant, kind)
        return Queue(lane, line, self._suspects if is_kept_apart else None)

    def reaches(self, participant: str) -> bool:
        return participant in self._gates

    def offer(self, instance: ActiveInstance, participant: str, kind: LineKind) -> int:
        """Tell an instance how many calls it may add to a queue.

        While others stand in line, it needs a turn. If nobody does, this gives it a fresh one.
        """
        if not self.has_lines:
            return sys.maxsize
        if participant in self.paused:
            return 0
        queue = self.get(instance.quota, participant, kind)
        if queue.bytes > QUEUE_BYTES and instance.machine.value_bytes < _SMALL_BYTES:
            return queue.room(is_for_small_ones=True)
        room = queue.room()
        if queue in self.backlogs or room <= 0:
            return min(instance.turns.get(queue, 0), room)
        instance.turns[queue] = room if room > CALLS_IN_A_TURN else CALLS_IN_A_TURN
        return room

    def note_backlog(self, queue: Queue) -> None:
        """An instance stands in the queue's line, or will after the next commit."""
        self.backlogs[queue] = None
        self._refill_if_needed(queue)

    def note_no_backlog(self, queue: Queue) -> None:
        del self.backlogs[queue]

    def _refill_if_needed(self, queue: Queue) -> None:
        if self.needs_refill(queue):
            self._schedule.poll_soon()

    def needs_refill(self, queue: Queue) -> bool:
        """Whether a poll is worth it, because it would bring more calls than are waiting."""
        return queue.lane.participant not in self.paused and queue.room() >= max(queue.unsent, 1)

    def share_rates_among(self, runners: int) -> None:
        for gate in self._gates.values():
            gate.share_among(runners)

    def add(self, instance: ActiveInstance, call: int, command: Command) -> Attempt:
        """Make the attempt for a command that the core has just given, and count it."""
        machine, quota = instance.machine, instance.quota
        queue = self.get(quota, command.participant, kind_of(machine.calls[call]))
        if instance.attempts:
            size = len(command.payload)
            queue.calls_of_each += _WEIGHT
        else:
            size = machine.value_bytes
            queue.calls_of_each += _WEIGHT * (1 - queue.calls_of_each)
        attempt = Attempt(machine.uid, call, command, quota, queue, size)
        instance.turns[queue] = instance.turns.get(queue, 0) - 1
        queue.unsent += 1
        queue.bytes += size
        if queue.suspects:
            queue.suspects.add(attempt, alone=queue.line.kind == "alone")
        return attempt

    def submit(self, attempt: Attempt) -> None:
        """Send a committed attempt, now or when its turn comes."""
        queue = attempt.queue
        lane = queue.lane
        is_first = not (queue.attempts or (lane.gate.is_limited and self._waiting.get(lane.gate)))
        if is_first and lane.may_send() and self._knows_the_pauses():
            self._let_out(attempt)
            return
        lane.quota.waiting += 1
        queue.attempts[attempt] = None
        for key in (lane.quota, lane.gate):
            self._waiting.setdefault(key, {})[queue] = None
        self._send_from(self._waiting[lane.gate] if lane.gate.is_limited else [queue])

    def _knows_the_pauses(self) -> bool:
        """Whoever pauses a participant waits only so long, so an older survey lets nothing out."""
        return self._loop.time() < self._pauses_known_until

    def note_survey(self, began: float) -> None:
        """The pauses are as they were then. What waited for this goes out, however long it took."""
        was_known, self._pauses_known_until = self._knows_the_pauses(), math.inf
        if not was_known:
            self._send_from({queue for queues in self._waiting.values() for queue in queues})
        self._pauses_known_until = began + PAUSES_KNOWN_SECONDS

    def remove(self, attempt: Attempt) -> None:
        """An attempt is over. If it was out, its place goes to another."""
        queue = attempt.queue
        lane = queue.lane
        queue.bytes -= attempt.bytes
        if queue.suspects:
            queue.suspects.remove(attempt)
        if attempt.dispatched_at is None:
            queue.unsent -= 1
            if attempt in queue.attempts:
                del queue.attempts[attempt]
                lane.quota.waiting -= 1
        else:
            lane.in_flight -= 1
            lane.quota.in_flight -= 1
            lane.gate.in_flight -= 1
            if lane.quota.waiting or lane.gate.is_limited:
                at_gate = self._waiting.get(lane.gate, ()) if lane.gate.is_limited else ()
                self._send_from({*self._waiting.get(lane.quota, ()), *at_gate})
        if queue in self.backlogs:
            self._refill_if_needed(queue)

    def _on_opened(self, gate: Gate) -> None:
        self._send_from(self._waiting.get(gate, ()))

    def _send_from(self, queues: Iterable[Queue]) -> None:
        """Send all that may go out of these queues, the most urgent first."""
        ready = list(queues) if self._knows_the_pauses() else []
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
        if queue in self.backlogs:
            self._refill_if_needed(queue)

    def close(self) -> None:
        for gate in self._gates.values():
            gate.close()
