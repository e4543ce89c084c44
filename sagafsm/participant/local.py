"""The transport for a participant in the runner's own process."""

import asyncio
import contextlib
import contextvars
import functools
from collections.abc import Awaitable, Callable
from typing import Any

from sagafsm.handlers import Handlers, progress
from sagafsm.messages import Command, Outcome, Progress
from sagafsm.transports.late import LateAnswers
from sagafsm.transports.protocol import Inbox, TakesProgress

_current_call: contextvars.ContextVar["_ThreadedCall"] = contextvars.ContextVar("sagafsm.call")


def is_in_handler_of(application: str, id: str) -> bool:
    """Whether the caller is a sync handler whose answer this instance of this store awaits."""
    call = _current_call.get(None)
    return call is not None and call.is_running and call.instance == (application, id)


class LocalTransport:
    """Calls handlers directly.

    Cancelling a send cancels an async handler. A sync one runs on, and its success still counts.
    If a sync one can have no thread, the send raises `NoCapacity`.
    """

    def __init__(self, handlers: Handlers) -> None:
        self.handlers = handlers

    async def open(self, inbox: Inbox) -> None:
        # There is no bound, because each call that is listened for holds a thread anyway.
        self._late = LateAnswers(inbox)
        self._application = inbox.application

        async def pass_on(_: Command, report: Progress) -> None:
            assert isinstance(inbox, TakesProgress)
            inbox.take_progress(report)

        self._reports = progress.Reports(pass_on)
        self._listener = self._reports.add if isinstance(inbox, TakesProgress) else None

    async def send(self, command: Command) -> Outcome:
        progress.listener.set(self._listener)
        if self.handlers.is_async(command.name):
            outcome = await self.handlers.finish(command, self.handlers.begin(command))
        else:
            outcome = await self._call_in_thread(command)
        if self._reports.by_attempt:
            await self._reports.finish(command, outcome)
        return outcome

    async def _call_in_thread(self, command: Command) -> Outcome:
        call, handlers = _ThreadedCall((self._application, command.saga_id)), self.handlers
        running = handlers.threads.run(command.name, command.timeout, call.run, handlers, command)
        try:
            started = await running
        except asyncio.CancelledError:
            self._late.listen(command, asyncio.create_task(self._late_outcome(command, call)))
            raise
        if isinstance(started, Outcome):
            return started
        return await self._late.outcome_of(command, self.handlers.finish(command, started))

    async def close(self) -> None:
        self._reports.close()
        await self._late.close()

    async def _late_outcome(self, command: Command, call: "_ThreadedCall") -> Outcome:
        return await self.handlers.finish(command, await call.returned())


class _ThreadedCall:
    """Keeps what a sync handler returns, which the thread's future drops once it is cancelled.

    `asyncio.shield` would do the same, at the cost of a turn of the event loop for every call.
    """

    _started: Outcome | Awaitable[Any] | None = None
    _wake: Callable[[], object] | None = None

    def __init__(self, instance: tuple[str, str]) -> None:
        self.instance = instance
        """The store's identity, and the id of the instance that makes the call."""

    @property
    def is_running(self) -> bool:
        return self._started is None

    def run(self, handlers: Handlers, command: Command) -> Outcome | Awaitable[Any]:
        _current_call.set(self)
        started = self._started = handlers.begin(command)
        if self._wake:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                self._wake()
        return started

    async def returned(self) -> Outcome | Awaitable[Any]:
        ended = asyncio.Event()
        # Each side sets its attribute before it reads the other's, so one of them sees both.
        self._wake = functools.partial(asyncio.get_running_loop().call_soon_threadsafe, ended.set)
        while self._started is None:
            await ended.wait()
        return self._started
