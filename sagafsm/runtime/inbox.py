"""Where a runner's transports hand in replies, progress and messages that they cannot read."""

import asyncio
from collections.abc import Callable

from sagafsm.core import keys
from sagafsm.core.events import Answer
from sagafsm.messages import Command, Progress, Reply
from sagafsm.runtime.dispatcher import storable
from sagafsm.runtime.loop import StoreLoop
from sagafsm.storage import rows
from sagafsm.stores import Store


class RunnersInbox:
    """Each method returns once the message is in the store."""

    def __init__(self, store_loop: Callable[[], StoreLoop], store: Store) -> None:
        """`store_loop` raises once the runner has stopped."""
        self._store_loop, self._store = store_loop, store
        self.application = store.identity

    async def deliver(self, reply: Reply) -> None:
        active = self._store_loop().active
        answer = Answer(reply.key, reply.attempt, storable(reply.outcome))
        if (parts := keys.split_key(reply.key)) is None:
            await self.set_aside(rows.NO_SUCH_KEY, rows.text(answer).encode())
            return
        saved = asyncio.get_running_loop().create_future()
        active.take_answer(answer, parts.uid, saved)
        await saved

    async def set_aside(self, reason: str, body: bytes) -> None:
        letter = rows.undecodable(reason, body, self._store.now())
        await self._store_loop().committer.save_dead_letter(letter)


class RunnersInboxWithProgress(RunnersInbox):
    """It is a `transports.protocol.TakesProgress` too."""

    def __init__(self, store_loop: Callable[[], StoreLoop], store: Store) -> None:
        super().__init__(store_loop, store)
        self._long_calls = store_loop().long_calls

    def take_progress(self, report: Progress) -> None:
        if keys.split_key(report.key):
            self._long_calls.add(report)

    def is_awaited(self, command: Command) -> bool:
        return self._long_calls.attempt_of(command.key, command.attempt) is not None

    async def seconds_left(self, command: Command) -> float:
        return await self._long_calls.seconds_left(command)
