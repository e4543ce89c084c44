"""Calls real handlers, sync or async, from blocking test code."""

import asyncio
import contextvars
import inspect
import sys
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, TypeVar
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from sagafsm.definition.throttle import unthrottled
from sagafsm.handlers import Handlers, progress
from sagafsm.messages import Command, Outcome
from sagafsm.simulation.overlap import Interlude, Overlap
from sagafsm.transports.protocol import is_remote
from sagafsm.validation.handlers import require_mapping

T = TypeVar("T")


class Caller:
    """Calls handlers, and waits for their outcomes.

    Sync handlers run on the test's own thread. Async ones share one private event loop.
    """

    def __init__(self) -> None:
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._other_thread: ThreadPoolExecutor | None = None
        self._progress: WeakKeyDictionary[Handlers, dict[object, str]] = WeakKeyDictionary()
        """The latest progress of each call. Every scenario has handlers of its own."""
        self._held: Overlap | None = None
        """The handler in the middle of which others are being called."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._outside_any_loop(self._runner.close)
        if self._other_thread:
            self._other_thread.shutdown()

    def call(
        self,
        handlers: Handlers,
        command: Command,
        when_asleep: Callable[[], Interlude | None] | None = None,
    ) -> Outcome:
        """Run a command's handler in a copy of the context, so that calls stay apart.

        `when_asleep` says what is to happen, if anything, while an async handler sleeps.
        """
        context = contextvars.copy_context()
        # A compensation that is repeated after a late success begins anew.
        call = command.saga_id, command.key, command.step_outcome, command.result

        def keep(_: Command, value: str) -> None:
            self._progress.setdefault(handlers, {})[call] = value

        context.run(progress.listener.set, keep)
        if command.attempt > 1 and (last := self._progress.get(handlers, {}).get(call)):
            command = replace(command, last_progress=last)
        started = context.run(handlers.begin, command)
        if isinstance(started, Outcome):
            return started
        if when_asleep:
            overlap = Overlap(when_asleep, self._held)
            finishing = handlers.finish(command, overlap.follow(started))
            return self._finish_around(overlap, finishing, context)

        def finish() -> Outcome:
            loop = self._runner.get_loop()
            task = loop.create_task(handlers.finish(command, started), context=context)
            return loop.run_until_complete(task)

        return self._outside_any_loop(finish)

    def _finish_around(
        self,
        overlap: Overlap,
        finishing: Coroutine[Any, Any, Outcome],
        context: contextvars.Context,
    ) -> Outcome:
        """Run a handler to its end, and the interlude in the middle of it if it gets one."""

        def run_until_it_stops() -> asyncio.Task[Outcome]:
            loop = self._runner.get_loop()
            task = loop.create_task(finishing, context=context)
            task.add_done_callback(lambda _: overlap.has_stopped.set())
            loop.run_until_complete(overlap.has_stopped.wait())
            return task

        task = self._outside_any_loop(run_until_it_stops)
        if overlap.interlude:
            self._held = overlap
            try:
                overlap.interlude()
            finally:
                self._held = None
                overlap.may_go_on.set()
                self.resolve(task)
        return task.result()

    def resolve(self, value: Any) -> Any:
        """Return `value` or, if it is awaitable, what awaiting it gives."""
        if not inspect.isawaitable(value):
            return value

        return self._outside_any_loop(lambda: self._runner.get_loop().run_until_complete(value))

    def _outside_any_loop(self, function: Callable[[], T]) -> T:
        """Call `function` on a thread with no running loop.

        In an async test or a notebook this thread has one, so another thread is used.
        """
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:
            self._other_thread = self._other_thread or ThreadPoolExecutor(1)
            return self._other_thread.submit(function).result()
        return function()


def in_process(participants: Mapping[str, object]) -> dict[str, Handlers]:
    """The participants that are code here, and not a URL or a transport. Throttles are ignored."""
    require_mapping(participants)
    # A handler's `pytest.fail` or `pytest.skip`, and a test's time limit, are for the test.
    pytest = sys.modules.get("pytest")
    for_the_test = (pytest.fail.Exception, pytest.skip.Exception) if pytest else ()
    return {
        name: Handlers(name, unthrottled(source), let_through=for_the_test)
        for name, source in participants.items()
        if not is_remote(unthrottled(source))
    }
