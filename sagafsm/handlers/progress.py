"""Carries `call.progress` from a handler, on any thread, to the transport that called it."""

import asyncio
import contextlib
import contextvars
import logging
import threading
from collections.abc import Awaitable, Callable

from sagafsm.messages import Command, Outcome, Progress
from sagafsm.support.threads import restart_timeout

log = logging.getLogger("sagafsm.participant")

SECONDS_BETWEEN_REPORTS = 1.0
"""An attempt's reports are passed on this often at most, or four times in its timeout."""

listener: contextvars.ContextVar[Callable[[Command, str], None] | None] = contextvars.ContextVar(
    "sagafsm.progress", default=None
)
"""A transport that can carry progress sets this before it calls a handler. It gets JSON text."""


class _Reporting:
    """An attempt that has reported a moment ago."""

    def __init__(self, value: str) -> None:
        self.unsent: str | None = value
        self.has_ended, self.is_done = asyncio.Event(), asyncio.Event()


class Reports:
    """Passes an attempt's first report on at once, and then only the latest now and then."""

    def __init__(self, send: Callable[[Command, Progress], Awaitable[None]]) -> None:
        self._send, self._loop = send, asyncio.get_running_loop()
        self._lock = threading.Lock()
        self.by_attempt: dict[tuple[str, int], _Reporting] = {}
        """The attempts that have reported a moment ago, by key and number."""
        self._tasks: set[asyncio.Task[None]] = set()

    def add(self, command: Command, value: str) -> None:
        """Any thread may call this. It never waits."""
        with self._lock:
            if reporting := self.by_attempt.get((command.key, command.attempt)):
                reporting.unsent = value
            else:
                reporting = self.by_attempt[command.key, command.attempt] = _Reporting(value)
                with contextlib.suppress(RuntimeError):  # The loop has closed.
                    self._loop.call_soon_threadsafe(self._begin, command, reporting)
        restart_timeout(command.timeout)

    async def finish(self, command: Command, outcome: Outcome) -> None:
        """Get the last report out ahead of the outcome. A success has no use for it."""
        if reporting := self.by_attempt.get((command.key, command.attempt)):
            reporting.has_ended.set()
            if outcome.kind == "succeeded":
                reporting.unsent = None
            else:
                await reporting.is_done.wait()

    def _begin(self, command: Command, reporting: _Reporting) -> None:
        task = self._loop.create_task(self._pass_on(command, reporting))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _pass_on(self, command: Command, reporting: _Reporting) -> None:
        pause = min(SECONDS_BETWEEN_REPORTS, command.timeout / 4)
        try:
            while (value := self._take(command, reporting)) is not None:
                try:
                    await self._send(command, Progress(command.key, command.attempt, value))
                except Exception as error:  # The next report may get through.
                    log.warning("Progress of %r is lost: %s", command.name, type(error).__name__)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(reporting.has_ended.wait(), pause)
        finally:
            reporting.is_done.set()

    def _take(self, command: Command, reporting: _Reporting) -> str | None:
        """The value to send. If there is none, the attempt's next report is a first one again."""
        with self._lock:
            value, reporting.unsent = reporting.unsent, None
            if value is None:
                del self.by_attempt[command.key, command.attempt]
        return value

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()
