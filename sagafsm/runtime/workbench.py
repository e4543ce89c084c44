"""The instances in a runner's memory: events go in, and changes for the store come out."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Callable, Container, Iterable, Mapping
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sagafsm import limits
from sagafsm.core import keys
from sagafsm.core.decide import decide
from sagafsm.core.decision import Decision
from sagafsm.core.events import Answer, Crashed, Interrupted, Request, Stored, Tick, Trigger, Wake
from sagafsm.core.machine import Machine
from sagafsm.core.records import Entry
from sagafsm.messages import Outcome, frames_of
from sagafsm.runtime.dispatcher import Dispatcher
from sagafsm.runtime.holding import Flight, Held, Unsaved
from sagafsm.storage import rows
from sagafsm.stores.protocol import Change, Effects, Posted, Verdict
from sagafsm.transports.protocol import Transport

if TYPE_CHECKING:
    from sagafsm.telemetry import Telemetry

log = logging.getLogger("sagafsm.runner")

Saving = tuple[Held, Unsaved, Change, list[Entry], str]
"""A change on its way to the store, with what waits for it, its history and the data."""
Stray = tuple[Answer, "asyncio.Future[None] | None"]

NOBODY: Container[str] = ()
_SMALLEST_HALF = 64
_WORTH_KEEPING = 10_000
_MOST_KEPT = 32_000_000


class Workbench:
    def __init__(
        self,
        runner: str,
        transports: Mapping[str, Transport],
        now: Callable[[], float],
        telemetry: "Telemetry | None",
    ) -> None:
        self._runner, self._now, self._telemetry = runner, now, telemetry
        self.has_work = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self.dispatcher = Dispatcher(transports, self._answered, telemetry)
        self.reach: Container[str] | None = None
        self.held: dict[str, Held] = {}
        self.dirty: list[Held] = []
        self.strays: list[Stray] = []
        """Answers for instances that are not here, which go through the store."""
        self.due: set[Held] = set()
        """Instances with something due that must wait until a poll has read their requests."""
        self.polled = 0.0
        """When the latest poll began, on the store's clock. It saw all that was stored by then."""
        self.has_dropped = False
        """The store may have instances down as ours that are not here any more."""
        self.resting: OrderedDict[str, tuple[int, Machine]] = OrderedDict()
        """Long instances that were let go, so that each turn of a loop need not load them."""
        self._resting_size = 0
        self._has_verdicts = False

    def hold(self, held: Held) -> None:
        self.held[held.machine.uid] = held
        held.lane.held += 1
        if self._telemetry:
            self._telemetry.adopt(held.lane.definition, held.machine)

    def touch(self, held: Held) -> Unsaved:
        if held.unsaved is None:
            held.unsaved = Unsaved()
            if not self.dirty:
                self.has_work.set()
            self.dirty.append(held)
        return held.unsaved

    def apply(self, held: Held, event: Trigger, reach: Container[str] | None) -> Decision | None:
        """Decide an event. None if the instance had to be dropped."""
        machine = held.machine
        if self.held.get(machine.uid) is not held:
            return None
        unsaved, now = held.unsaved or self.touch(held), self._now()
        try:
            decision = decide(held.lane.definition, machine, event, now, reach, held.is_unsent)
        except Exception as error:
            name, frames = held.lane.definition.name, frames_of(error)
            log.error("%s %r is set aside: %s\n%s", name, machine.id, type(error).__name__, frames)
            self.drop(held)
            return None
        held.due, held.elsewhere = decision.due, decision.next_participant
        for number in decision.withdrawn:  # These come first, or a place that frees up sends one.
            self.dispatcher.land(held.flights.pop(number))
        if held.flights:
            self._land_settled(held, event.request if isinstance(event, Stored) else event)
        for number, command in decision.commands:
            held.flights[number] = flight = Flight(held, number, command)
            unsaved.flights.append(flight)
        if decision.effects:
            unsaved.effects = unsaved.effects or Effects()
            rows.add_effects(unsaved.effects, machine.id, decision.effects, now)
        return decision

    def _land_settled(self, held: Held, event: Trigger) -> None:
        outcome = event.outcome if isinstance(event, Answer) else None
        called = _number(event)
        for number in (called, -called) if called else list(held.flights):
            if flight := held.flights.get(number):
                call = held.machine.calls[number]
                if call.state != "sent" or call.attempt != flight.command.attempt:
                    self.dispatcher.land(held.flights.pop(number), outcome)

    def _answered(self, flight: Flight, outcome: Outcome) -> None:
        held, command = self.held.get(flight.uid), flight.command
        if flight.is_over:
            if outcome.kind == "succeeded" or outcome.uncertain or outcome.final:
                self.answer(Answer(command.key, command.attempt, outcome), flight.uid, None)
            return
        assert held is not None
        answer = Answer(flight.number, command.attempt, outcome)
        if outcome.kind == "succeeded" or outcome.uncertain:
            self.touch(held).answers.append((answer, None))
        event = self._timed(held, answer) if outcome.kind == "pending" else answer
        del held.flights[flight.number]
        self.apply(held, event, self.reach)
        # Only now is its place given away: a failure has withdrawn the calls that waited for it.
        self.dispatcher.land(flight, outcome)

    def _timed(self, held: Held, event: Request) -> Request:
        """PENDING does not start the timeout anew, by whichever way it comes."""
        if isinstance(event, Answer) and event.outcome.kind == "pending":
            flight = held.flights.get(_number(event) or 0)
            if flight and flight.dispatched is not None:
                return replace(event, elapsed=self._loop.time() - flight.dispatched)
        return event

    def answer(self, answer: Answer, uid: str, saved: "asyncio.Future[None] | None") -> None:
        """An answer by key, whose instance may be anywhere."""
        if held := self.held.get(uid):
            self.touch(held).answers.append((answer, saved))
            self.apply(held, self._timed(held, answer), self.reach)
        else:
            self.strays.append((answer, saved))
            self.has_work.set()

    def catch_up(self, held: Held, requests: Iterable[Posted], *, is_claimed: bool) -> None:
        """Apply the requests that waited, each at its own time. Only then is anything sent."""
        for posted in requests:
            if (request := rows.request_of(posted)) is None:
                rows.refuse_unreadable(self._effects_for_verdict(held), posted)
            elif decision := self.apply(
                held, Stored(self._timed(held, request), posted.sent), NOBODY
            ):
                self.judged(held, posted, decision.refusal, decision.remark)
            else:
                return
        if is_claimed and held.machine.sent_count:
            self.apply(held, Crashed(), NOBODY)
        self.apply(held, Wake(self.polled), self.reach)

    def judged(self, held: Held, posted: Posted, refusal: str | None, remark: str | None) -> None:
        reason = refusal or remark
        verdict: Verdict = "refused" if refusal else "accepted"
        self._effects_for_verdict(held).verdicts.append(
            (posted.number, verdict, reason and limits.printable(reason))
        )

    def _effects_for_verdict(self, held: Held) -> Effects:
        unsaved, self._has_verdicts = self.touch(held), True
        unsaved.effects = unsaved.effects or Effects()
        return unsaved.effects

    def take_changes(self, *, in_halves: bool) -> list[Saving]:
        """Verdicts cannot wait for a second half, or a poll would read their requests again."""
        most = len(self.dirty)
        if in_halves and not self._has_verdicts:
            most = max(_SMALLEST_HALF, len(self.held) // 2)
        now, dirty = self._now(), self.dirty[:most]
        self.dirty, self._has_verdicts = self.dirty[most:], False
        if self.dirty:
            self.has_work.set()
        return [self._saving(held, held.unsaved, now) for held in dirty if held.unsaved]

    def _saving(self, held: Held, unsaved: Unsaved, now: float) -> Saving:
        """An instance with no call in flight is let go with its change: it rests in the store."""
        machine, definition = held.machine, held.lane.definition
        held.unsaved = None
        held.revision += 1
        if held.flights:
            row = rows.row_of(definition, machine, held.revision, now, None, self._runner)
            if held.due is not None or held.alarm:
                self._set_alarm(held, now)
        else:
            row = rows.row_of(definition, machine, held.revision, now, held.due)
            self._let_go(held)
        data = machine.data
        if machine.head.data != held.saved_data:
            row.data, held.saved_data = data, machine.head.data
        page = machine.take_page()
        change = Change(row, unsaved.started is not None, rows.text(page), unsaved.effects)
        return held, unsaved, change, page.history, data

    def _set_alarm(self, held: Held, now: float) -> None:
        if held.alarm and held.alarm[0] != held.due:
            held.alarm[1].cancel()
            held.alarm = None
        if held.due is not None and not (held.alarm or held.elsewhere or self.reach is NOBODY):
            held.alarm = held.due, self._loop.call_later(held.due - now, self._ring, held)

    def _ring(self, held: Held) -> None:
        held.alarm = None
        self.apply(held, Tick(), self.reach)
        if held.due is not None and held.due <= self._now():
            self.due.add(held)

    def _let_go(self, held: Held) -> None:
        if held.alarm:
            held.alarm[1].cancel()
        if self.held.get(held.machine.uid) is held:
            del self.held[held.machine.uid]
            held.lane.held -= 1

    def drop(self, held: Held, refused: Unsaved | None = None) -> None:
        """Forget an instance whose changes cannot be saved. Its answers are passed on."""
        self._let_go(held)
        for flight in held.flights.values():
            self.dispatcher.land(flight)
        held.flights.clear()
        for unsaved in filter(None, (refused, held.unsaved)):
            for answer, saved in unsaved.answers:
                key = answer.call
                key = keys.call_key(held.machine.uid, key) if isinstance(key, int) else key
                self.strays.append((Answer(key, answer.attempt, answer.outcome), saved))
        held.unsaved = None
        self.has_dropped |= refused is None
        self.has_work.set()

    def keep_resting(self, held: Held) -> None:
        if (size := _size(held.machine)) >= _WORTH_KEEPING:
            self.resting[held.machine.uid] = held.revision, held.machine
            self._resting_size += size
            while self._resting_size > _MOST_KEPT and len(self.resting) > 2:
                self._resting_size -= _size(self.resting.popitem(last=False)[1][1])

    def take_resting(self, uid: str) -> tuple[int, Machine] | None:
        if kept := self.resting.pop(uid, None):
            self._resting_size -= _size(kept[1])
        return kept

    def interrupt(self, *, dispatched_too: bool) -> None:
        """Take back the calls that have not gone out and, at the very end, those that have."""
        self.reach = NOBODY
        flights = [flight for held in self.held.values() for flight in held.flights.values()]
        for flight in flights:
            dispatched = flight.dispatched is not None
            if not flight.is_over and (dispatched_too or not dispatched):
                event = Interrupted(flight.number, flight.command.attempt, dispatched)
                self.apply(self.held[flight.uid], event, NOBODY)


def _number(event: Trigger) -> int | None:
    """Of the one call that an event is about, if it says."""
    if not isinstance(event, Answer | Interrupted):
        return None
    if isinstance(event.call, int):
        return event.call
    return parts[1] if (parts := keys.split_key(event.call)) else None


def _size(machine: Machine) -> int:
    """Roughly, in bytes."""
    return machine.value_bytes + 200 * (
        len(machine.path) + len(machine.calls) + machine.last_signal
    )
