"""Reads one queue on a channel of its own, and starts again whenever the broker stops that."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from sagafsm.transports.rabbitmq.channel import ACCESS_REFUSED, Channel, Message
from sagafsm.transports.rabbitmq.connection import Connection
from sagafsm.transports.rabbitmq.failures import BrokerRefused, Interrupted
from sagafsm.transports.rabbitmq.link import Link, Pauses
from sagafsm.transports.rabbitmq.queues import Queue, dead_letter_queue
from sagafsm.transports.rabbitmq.reporting import Warnings, log

Prepare = Callable[[Connection], Awaitable[None]]


class Subscription:
    """Calls `take` with each message. `prepare` runs before each start."""

    def __init__(
        self,
        link: Link,
        queue: Queue,
        take: Callable[[Message], object],
        prefetch: int,
        prepare: Prepare | None = None,
    ) -> None:
        self._link, self._queue, self._take = link, queue, take
        self._prefetch, self._prepare = prefetch, prepare
        self.is_reading = asyncio.Event()
        self.trouble: str | None = None
        """Why the queue is not being read."""
        self._channel: Channel | None = None
        self._task: asyncio.Task[None] | None = None
        self._warnings = Warnings()

    async def open(self) -> None:
        """Return after the first try, or at once if the broker is down. Raises if it refuses."""
        self.trouble = f"The queue {self._queue.name} is not being read yet."
        if not self._link.trouble:
            try:
                await self._subscribe(await self._link.connection())
            except BrokerRefused as error:
                raise self._link.refusal(error) from None
            except Interrupted as error:
                if error.code == ACCESS_REFUSED:
                    raise self._link.refusal(error) from None
                self._report(error)
        self._task = asyncio.create_task(self._keep_up(), name=f"sagafsm {self._queue.name}")

    def stop_renewing(self) -> None:
        if self._task:
            self._task.cancel()

    async def stop(self) -> None:
        """Take no more messages. Those that were taken can still be settled."""
        if self._channel:
            with contextlib.suppress(Interrupted):  # The consumer has ended with its channel.
                await self._channel.stop_consuming()

    async def _keep_up(self) -> None:
        pauses = Pauses()
        while True:
            if self._channel:
                self._report(await asyncio.shield(self._channel.ended))
                self._channel = None
                self.is_reading.clear()
            await pauses.wait()
            try:
                await self._subscribe(await self._link.connection())
            except (BrokerRefused, Interrupted) as error:
                self._report(error)

    async def _subscribe(self, connection: Connection) -> None:
        for queue in self._queue, dead_letter_queue(self._queue):
            connection.declared.discard(queue)  # Someone may have deleted it.
            await connection.declare(queue)
        if self._prepare:
            await self._prepare(connection)
        self._channel = await connection.channel()
        try:
            await self._channel.consume(self._queue, self._prefetch, self._take)
        except Interrupted:
            self._channel = None
            raise
        self.trouble = None
        self.is_reading.set()
        if self._warnings.is_over(self._queue.name):
            log.warning("The queue %s is being read again.", self._queue.name)

    def _report(self, error: Exception) -> None:
        why = self._link.address.describe(error)
        self.trouble = f"The queue {self._queue.name} is not being read ({why})."
        if not self._link.trouble:  # The link tells of its own.
            self._warnings.warn(self._queue.name, f"{self.trouble} Trying again.")
