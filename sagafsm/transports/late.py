"""Listens for the answers to calls that the runner has stopped waiting for.

The runner cancels a `send` that is long overdue. That stops neither a thread nor a handler on
another machine, and if such a call succeeds unheard, nobody undoes its effect.
"""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from sagafsm.messages import Command, Outcome, Reply, frames_of
from sagafsm.transports.protocol import Inbox

log = logging.getLogger("sagafsm.runner")


class LateAnswers:
    """Passes late successes and references to the inbox.

    Beyond `most` unanswered calls, it stops listening for the oldest, and tells `dropped`.
    """

    def __init__(
        self,
        inbox: Inbox,
        most: int | None = None,
        dropped: Callable[[Command], None] = lambda _: None,
    ) -> None:
        self._inbox, self._most, self._dropped = inbox, most, dropped
        self._unanswered: dict[asyncio.Task[Outcome], Command] = {}
        self._listeners: set[asyncio.Task[None]] = set()
        self._is_closed = False

    async def outcome_of(self, command: Command, work: Coroutine[Any, Any, Outcome]) -> Outcome:
        """Await `work`. If this is cancelled, the work goes on and is listened for."""
        task = asyncio.create_task(work)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            self.listen(command, task)
            raise

    def listen(self, command: Command, task: asyncio.Task[Outcome]) -> None:
        """Take over the task that will give this command's outcome."""
        if self._is_closed:
            task.cancel()
            return
        self._unanswered[task] = command
        listener = asyncio.create_task(self._pass_on(command, task))
        self._listeners.add(listener)
        listener.add_done_callback(self._listeners.discard)
        if self._most is not None and len(self._unanswered) > self._most:
            self._drop_oldest()

    async def close(self) -> None:
        self._is_closed = True
        if tasks := [*self._unanswered, *self._listeners]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=1)

    async def _pass_on(self, command: Command, task: asyncio.Task[Outcome]) -> None:
        try:
            try:
                outcome = await task
            finally:
                self._unanswered.pop(task, None)
            # A failure changes nothing, because this attempt has been counted as doubt.
            if outcome.counts_late:
                await self._inbox.deliver(Reply(command.key, command.attempt, outcome))
        except Exception as error:
            message = "%s: waiting for its late answer raised %s\n%s"
            log.warning(message, _described(command), type(error).__name__, frames_of(error))

    def _drop_oldest(self) -> None:
        oldest = next(iter(self._unanswered))
        oldest.cancel()
        self._dropped(self._unanswered.pop(oldest))


def _described(command: Command) -> str:
    return f"{command.saga} {command.saga_id!r}: {command.participant}.{command.name}"
