"""Sends committed calls when their turn comes, and keeps their timeouts."""

import asyncio
import contextvars
import logging
from collections import OrderedDict, deque
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from sagafsm import limits
from sagafsm.errors import BadData, NoCapacity
from sagafsm.messages import TIMED_OUT, Outcome, error_text
from sagafsm.runtime.inflight import Attempt
from sagafsm.runtime.participants import Route
from sagafsm.runtime.queues import Queues
from sagafsm.runtime.schedule import Schedule

if TYPE_CHECKING:
    from sagafsm.telemetry import Telemetry

log = logging.getLogger("sagafsm.runner")

GRACE_SECONDS = 3600.0
"""How long a send may run on past its timeout. Its attempt is over, but a success counts."""
MOST_OVERDUE = 1000
"""A participant with more overdue sends than this has its oldest one cancelled."""


def storable(outcome: Outcome) -> Outcome:
    """Make an outcome safe to commit. A transport may give a failure any reason and details."""
    kind = outcome.kind
    if outcome.reference is not None and kind == "pending":
        try:
            limits.checked_reference(outcome.reference)
        except BadData as error:
            return Outcome.failure("doubt", "bad_reply", str(error))
    if kind in ("succeeded", "pending"):
        return outcome
    reason = outcome.reason or kind
    return Outcome.failure(
        kind,
        reason,
        outcome.details,
        uncertain=outcome.uncertain,
        final=outcome.final,
        retry_after=outcome.retry_after,
    )


class _Timeouts:
    """Attempts with one timeout expire in the order sent, so one timer serves them all."""

    def __init__(self, seconds: float, expire: Callable[[Attempt], None]) -> None:
        self._seconds, self._expire = seconds, expire
        self.attempts: OrderedDict[Attempt, float] = OrderedDict()
        self.timer: asyncio.TimerHandle | None = None

    def add(self, attempt: Attempt, now: float) -> None:
        self.attempts[attempt] = now + self._seconds
        if self.timer is None:
            self.timer = asyncio.get_running_loop().call_at(now + self._seconds, self._ring)

    def _ring(self) -> None:
        loop = asyncio.get_running_loop()
        while self.attempts:
            attempt, due = next(iter(self.attempts.items()))
            if due > loop.time():
                self.timer = loop.call_at(due, self._ring)
                return
            del self.attempts[attempt]
            self._expire(attempt)
        self.timer = None


class Dispatcher:
    """Runs each attempt in a task of its own, and gives every outcome to `answered`.

    An attempt that cannot go out after all is given to `put_back`, with the reason.
    """

    def __init__(
        self,
        routes: Mapping[str, Route],
        schedule: Schedule,
        answered: Callable[[Attempt, Outcome], None],
        put_back: Callable[[Attempt, str], None],
        telemetry: "Telemetry | None",
    ) -> None:
        self._transports = {name: route.transport for name, route in routes.items()}
        self._telemetry = telemetry
        self._answered, self._put_back = answered, put_back
        self.queues = Queues(routes, schedule, self._dispatch)
        self._loop = asyncio.get_running_loop()
        self._context = contextvars.copy_context()
        """Each call gets a copy. The current context may be that of the call before."""
        self._timeouts: dict[float, _Timeouts] = {}
        self._overdue = {name: dict[Attempt, asyncio.TimerHandle]() for name in routes}
        """By participant, the sends that run on, oldest first, with the timers that end them."""
        self.on_timeout: Callable[[Attempt], None] = self.time_out
        """What looks for progress takes its place, and then calls `time_out` or `extend`."""
        self._extended: dict[Attempt, asyncio.TimerHandle] = {}
        self._in_flight = 0
        self._outcomes: deque[tuple[Attempt, Outcome]] = deque()
        """Those that have come in this turn of the event loop."""
        self._idle: asyncio.Future[None] | None = None
        """While the runner drains, this is done once no send is running."""

    def submit(self, attempt: Attempt) -> None:
        """Send a committed attempt, at once or when its turn comes."""
        if attempt.is_over:
            return
        if attempt.command.participant in self.queues.paused:
            self._put_back(attempt, "paused")
        else:
            self.queues.submit(attempt)

    def _dispatch(self, attempt: Attempt) -> None:
        timeout = attempt.command.timeout
        self._in_flight += 1
        attempt.dispatched_at = now = self._loop.time()
        if (timeouts := self._timeouts.get(timeout)) is None:
            timeouts = self._timeouts[timeout] = _Timeouts(timeout, self.on_timeout)
        timeouts.add(attempt, now)
        attempt.task = self._loop.create_task(self._send(attempt), context=self._context.copy())

    async def _send(self, attempt: Attempt) -> None:
        if attempt.task is None:
            # An eager task factory has begun this inside `_dispatch`, which must return first.
            await asyncio.sleep(0)
        command = attempt.command
        if self._telemetry:
            attempt.span, command = self._telemetry.begin_attempt(command)
        shortage = None
        try:
            outcome = await self._transports[command.participant].send(command)
            if outcome and outcome.kind != "succeeded":
                outcome = storable(outcome)
        except NoCapacity as error:
            outcome, shortage = None, str(error)
        except (Exception, SystemExit) as error:
            log.warning("The transport to %s raised %s", command.participant, type(error).__name__)
            outcome = Outcome.failure("doubt", "error", error_text(error))
        finally:
            attempt.task = None
            if attempt.is_over:
                self._stop_listening(attempt)
                self._note_if_idle()
        if outcome and self._in_flight > 1 and not attempt.is_over:
            self._report_with_others(attempt, outcome)
        elif outcome:
            self._report(attempt, outcome)
        elif shortage is not None and not attempt.is_over:
            attempt.queue.lane.gate.note_shortage(command.participant, shortage)
            self._context.copy().run(self._put_back, attempt, "no_capacity")

    def extend(self, attempt: Attempt, seconds: float) -> None:
        """Give an attempt whose timeout has come so much more time."""
        self._extended[attempt] = self._loop.call_later(seconds, self.on_timeout, attempt)

    def time_out(self, attempt: Attempt) -> None:
        self._report(attempt, TIMED_OUT)

    def _report(self, attempt: Attempt, outcome: Outcome) -> None:
        """Pass an outcome on in a clean context, which hides what the handler has set."""
        self._context.copy().run(self._answered, attempt, outcome)

    def _report_with_others(self, attempt: Attempt, outcome: Outcome) -> None:
        """Pass an outcome on once the other sends that are ready have had their turn.

        The processor runs many handlers and then many decisions faster than one of each in turn.
        """
        if not self._outcomes:
            self._loop.call_soon(self._report_gathered, context=self._context.copy())
        self._outcomes.append((attempt, outcome))

    def _report_gathered(self) -> None:
        try:
            while self._outcomes:
                self._answered(*self._outcomes.popleft())
        finally:
            if self._outcomes:  # An error in one must not cost the others their outcomes.
                self._loop.call_soon(self._report_gathered)

    def finish(self, attempt: Attempt, outcome: Outcome | None = None) -> None:
        """End an attempt and free its place. If its send is still running, that runs on."""
        if attempt.is_over:
            return
        attempt.is_over = True
        if attempt.dispatched_at is not None:
            command = attempt.command
            self._in_flight -= 1
            self._timeouts[command.timeout].attempts.pop(attempt, None)
            if self._extended and (timer := self._extended.pop(attempt, None)):
                timer.cancel()
            if self._telemetry and attempt.span:
                elapsed = self._loop.time() - attempt.dispatched_at
                self._telemetry.end_attempt(attempt.span, command, outcome, elapsed)
            if attempt.task:
                self._let_run_on(attempt, attempt.dispatched_at + command.timeout)
        self.queues.remove(attempt)
        if self._idle:
            self._note_if_idle()

    def _let_run_on(self, attempt: Attempt, times_out: float) -> None:
        """An interrupted attempt ends before its timeout, and its handler keeps all of that time.

        New calls must reach a participant that has recovered, so the old ones make way.
        """
        overdue = self._overdue[attempt.command.participant]
        ends = max(times_out, self._loop.time()) + GRACE_SECONDS
        overdue[attempt] = self._loop.call_at(ends, self._stop_listening, attempt)
        if len(overdue) > MOST_OVERDUE:
            self._stop_listening(next(iter(overdue)))

    def _stop_listening(self, attempt: Attempt) -> None:
        """Forget an overdue send, and cancel it if it still runs."""
        if timer := self._overdue[attempt.command.participant].pop(attempt, None):
            timer.cancel()
        if attempt.task:
            attempt.task.cancel()

    def _overdue_tasks(self) -> list[asyncio.Task[None]]:
        attempts = (attempt for each in self._overdue.values() for attempt in each)
        return [attempt.task for attempt in attempts if attempt.task]

    def _note_if_idle(self) -> None:
        if self._idle is None or self._idle.done() or self._in_flight:
            return
        if not any(self._overdue.values()):
            self._idle.set_result(None)

    async def drain(self, seconds: float) -> None:
        """Wait for what is in flight, and for overdue sends: their success is worth having."""
        self._idle = self._loop.create_future()
        self._note_if_idle()
        await asyncio.wait([self._idle], timeout=seconds)

    async def close(self) -> None:
        """Cancel the overdue sends. Every attempt is over by now, so no others are left."""
        self.queues.close()
        tasks = self._overdue_tasks()
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks, timeout=1)
        for overdue in self._overdue.values():
            for timer in overdue.values():
                timer.cancel()
        for timeouts in self._timeouts.values():
            if timeouts.timer:
                timeouts.timer.cancel()
