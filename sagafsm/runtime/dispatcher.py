"""Sends committed calls, a bounded number at a time, and keeps their timeouts."""

import asyncio
import contextvars
import logging
from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from sagafsm.messages import TIMED_OUT, Outcome, error_text
from sagafsm.runtime.holding import Flight
from sagafsm.transports.protocol import Transport

if TYPE_CHECKING:
    from sagafsm.telemetry import Telemetry

log = logging.getLogger("sagafsm.runner")

GRACE_SECONDS = 3600.0
"""How long a send may outlive its attempt. Its late success still counts until then."""
MOST_OVERDUE = 1000
"""For each command. Past this, its handler is taken to hang, and gets no more calls for now."""
_OVERLOADED = Outcome("unavailable", reason="overloaded")


def storable(outcome: Outcome) -> Outcome:
    """A transport may give a failure any reason and details, and a commit must take them."""
    kind = outcome.kind
    if kind in ("succeeded", "pending"):
        return outcome
    reason = outcome.reason or kind
    return Outcome.failure(
        kind, reason, outcome.details, uncertain=outcome.uncertain, final=outcome.final
    )


class _Timeouts:
    """Flights with one timeout expire in the order sent, so one timer serves them all."""

    def __init__(self, seconds: float, expire: Callable[[Flight], None]) -> None:
        self._seconds, self._expire = seconds, expire
        self.flights: OrderedDict[Flight, float] = OrderedDict()
        self.timer: asyncio.TimerHandle | None = None

    def add(self, flight: Flight, now: float) -> None:
        self.flights[flight] = now + self._seconds
        if self.timer is None:
            self.timer = asyncio.get_running_loop().call_at(now + self._seconds, self._ring)

    def _ring(self) -> None:
        loop = asyncio.get_running_loop()
        while self.flights:
            flight, due = next(iter(self.flights.items()))
            if due > loop.time():
                self.timer = loop.call_at(due, self._ring)
                return
            del self.flights[flight]
            self._expire(flight)
        self.timer = None


class Dispatcher:
    def __init__(
        self,
        transports: Mapping[str, Transport],
        answered: Callable[[Flight, Outcome], None],
        telemetry: "Telemetry | None",
    ) -> None:
        self._transports, self._answered, self._telemetry = transports, answered, telemetry
        self._loop = asyncio.get_running_loop()
        self._context = contextvars.copy_context()
        """Each call gets a copy. The current context may be that of the call before."""
        self._timeouts: dict[float, _Timeouts] = {}
        self._overdue = _Timeouts(GRACE_SECONDS, self._cancel)
        self._overdue_counts: Counter[tuple[str, str]] = Counter()
        self._in_flight = 0
        self._idle: asyncio.Future[None] | None = None

    def submit(self, flight: Flight) -> None:
        lane = flight.lane
        if lane.in_flight >= lane.capacity or lane.waiting:
            lane.waiting.append(flight)
        elif not flight.is_over:
            self._dispatch(flight)

    def _dispatch(self, flight: Flight) -> None:
        timeout = flight.command.timeout
        flight.lane.in_flight += 1
        self._in_flight += 1
        flight.dispatched = now = self._loop.time()
        if (timeouts := self._timeouts.get(timeout)) is None:
            timeouts = self._timeouts[timeout] = _Timeouts(timeout, self._time_out)
        timeouts.add(flight, now)
        flight.task = self._loop.create_task(self._send(flight), context=self._context.copy())

    async def _send(self, flight: Flight) -> None:
        command = flight.command
        if self._telemetry:
            flight.span, command = self._telemetry.begin_attempt(command)
        handler = command.participant, command.name
        try:
            if self._overdue_counts and self._overdue_counts[handler] >= MOST_OVERDUE:
                outcome: Outcome | None = _OVERLOADED
            else:
                outcome = await self._transports[command.participant].send(command)
            if outcome and outcome.kind != "succeeded":
                outcome = storable(outcome)
        except Exception as error:
            log.warning("The transport to %s raised %s", command.participant, type(error).__name__)
            outcome = Outcome.failure("doubt", "error", error_text(error))
        finally:
            flight.task = None
            if flight.is_over:
                self._overdue.flights.pop(flight, None)
                self._overdue_counts -= Counter([handler])
                self._note_if_idle()
        if outcome:
            self._report(flight, outcome)

    def _time_out(self, flight: Flight) -> None:
        self._report(flight, TIMED_OUT)

    def _report(self, flight: Flight, outcome: Outcome) -> None:
        """The saga's own functions run next, and must not see what the handler has set."""
        self._context.copy().run(self._answered, flight, outcome)

    def _cancel(self, flight: Flight) -> None:
        if flight.task:
            flight.task.cancel()

    def land(self, flight: Flight, outcome: Outcome | None = None) -> None:
        """Nobody waits for this attempt any more. If it is still running, it runs on."""
        if flight.is_over:
            return
        flight.is_over = True
        if flight.dispatched is None:
            return
        command, lane = flight.command, flight.lane
        self._timeouts[command.timeout].flights.pop(flight, None)
        if self._telemetry and flight.span:
            elapsed = self._loop.time() - flight.dispatched
            self._telemetry.end_attempt(flight.span, command, outcome, elapsed)
        if flight.task:
            self._overdue.add(flight, self._loop.time())
            self._overdue_counts[command.participant, command.name] += 1
        lane.in_flight -= 1
        self._in_flight -= 1
        while lane.waiting and lane.in_flight < lane.capacity:
            if not (following := lane.waiting.popleft()).is_over:
                self._dispatch(following)
        if self._idle:
            self._note_if_idle()

    def _note_if_idle(self) -> None:
        if self._idle and not (self._idle.done() or self._in_flight or self._overdue.flights):
            self._idle.set_result(None)

    async def drain(self, seconds: float) -> None:
        """Wait for what is in flight, and for overdue sends: their success is worth having."""
        self._idle = self._loop.create_future()
        self._note_if_idle()
        await asyncio.wait([self._idle], timeout=seconds)

    async def close(self) -> None:
        """Every flight has landed by now, so all that still runs is overdue."""
        tasks = [flight.task for flight in self._overdue.flights if flight.task]
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks, timeout=1)
        for timeouts in (*self._timeouts.values(), self._overdue):
            if timeouts.timer:
                timeouts.timer.cancel()
