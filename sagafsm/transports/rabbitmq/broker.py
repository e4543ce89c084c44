"""RabbitMQ with nothing lost: confirmed publishes, and acknowledgement after the work.

It knows neither sagas nor the wire format. Publishing and consuming have a connection each,
because a broker that is short of memory or disk blocks a connection that publishes.
"""

import asyncio
import contextlib
import contextvars
import functools
import ssl
from collections.abc import Awaitable, Callable

from sagafsm import limits
from sagafsm.errors import SagaError
from sagafsm.messages import frames_of
from sagafsm.transports.rabbitmq.channel import Message
from sagafsm.transports.rabbitmq.failures import Interrupted, TooLarge, Unconfirmed
from sagafsm.transports.rabbitmq.link import Link
from sagafsm.transports.rabbitmq.publisher import Publisher
from sagafsm.transports.rabbitmq.queues import Delivery, Queue, dead_letter_queue
from sagafsm.transports.rabbitmq.reporting import log
from sagafsm.transports.rabbitmq.subscription import Prepare, Subscription

__all__ = ["Broker", "TooLarge", "Unconfirmed"]

Handle = Callable[[Delivery], Awaitable[None]]
Take = Callable[[Message], Awaitable[None]]

REQUEUE_SECONDS = 1.0
"""The pause before a message whose handler has raised goes back to its queue."""

_MOVE_SECONDS = 10.0
_HAND_BACK_SECONDS = 1.0


class Broker:
    """Publishes and consumes messages, through any outage of the broker.

    Call `consume` for each queue, and then `open`. `close` is safe even if `open` failed.
    """

    def __init__(self, url: str, name: str, tls: ssl.SSLContext | None = None) -> None:
        self._publishing = Link(url, f"{name} (publishing)", tls)
        self._consuming = Link(url, f"{name} (consuming)", tls)
        self._publisher = Publisher(self._publishing)
        self._subscriptions: list[Subscription] = []
        self._handling: set[asyncio.Task[None]] = set()
        self.is_closed = False
        self.publish = self._publisher.publish
        self.address = self._publishing.address.public

    @property
    def trouble(self) -> str | None:
        """Why messages cannot be sent or taken at present, or None."""
        if self.is_closed:
            return None
        unread = filter(None, (each.trouble for each in self._subscriptions))
        return self._publisher.trouble or self._consuming.trouble or next(unread, None)

    @property
    def lack(self) -> str | None:
        """What this process itself lacks, while that keeps it from publishing."""
        return self._publishing.lack

    def consume(self, queue: Queue, handle: Handle, prefetch: int) -> None:
        """Give each of a queue's messages to `handle`, up to `prefetch` of them at once.

        A message is acknowledged when `handle` returns, and comes again if it raises. A lost
        connection does not interrupt `handle`.
        """

        async def take(message: Message) -> None:
            if not (message.nears_delivery_limit and await self.move(message, queue)):
                await handle(message.delivery)
                message.settle()

        self.consume_unsettled(queue, take, prefetch)

    def consume_unsettled(
        self, queue: Queue, take: Take, prefetch: int, prepare: Prepare | None = None
    ) -> None:
        """The same as `consume`, for a `take` that settles its message unless it raises."""
        start = functools.partial(self.start, take)
        self._subscriptions.append(Subscription(self._consuming, queue, start, prefetch, prepare))

    async def open(self) -> None:
        """Connect. This returns even if the broker is down, and raises if the broker refuses."""
        self._context = contextvars.copy_context()
        try:
            await self._publishing.open()
            if self._subscriptions:
                await self._consuming.open()
            for each in self._subscriptions:
                await each.open()
        except BaseException:
            await self.close()
            raise

    async def consuming(self) -> None:
        """Wait until the queues exist and are being read. Raises if it is closed meanwhile."""
        for each in self._subscriptions:
            await each.is_reading.wait()
        await self._consuming.connection()

    async def close(self, drain: float = 0.0) -> None:
        """Stop consuming, and give running handlers `drain` seconds. The rest is redelivered."""
        for each in self._subscriptions:
            each.stop_renewing()
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(drain):
                    for each in self._subscriptions:
                        await each.stop()
                    while self._handling:
                        await asyncio.wait(self._handling)
        finally:
            self.is_closed = True
            for task in self._handling:
                task.cancel()
            try:
                if self._handling:  # They may hand their messages back.
                    await asyncio.wait(self._handling, timeout=_HAND_BACK_SECONDS)
            finally:
                await self._disconnect()

    async def _disconnect(self) -> None:
        for task in self._handling:
            task.cancel()
        await asyncio.gather(self._consuming.close(), self._publishing.close())
        for each in self._subscriptions:
            each.is_reading.set()  # This ends any wait in `consuming`.

    async def dead_letter(self, queue: Queue, delivery: Delivery, reason: str) -> None:
        """Keep a message whole in `<queue>.dead`, with the reason in a header."""
        dead, reason = dead_letter_queue(queue), limits.printable(reason)[:1000]
        await self.publish(
            delivery.body,
            dead.name,
            needs=[dead],
            reply_to=delivery.reply_to,
            headers={"sagafsm-reason": reason},
        )
        # The rest of a reason may quote the message.
        log.warning("A message was set aside in %s: %s.", dead.name, reason.partition(":")[0])

    async def move(
        self,
        message: Message,
        queue: Queue,
        body: bytes | None = None,
        headers: dict[str, int] | None = None,
    ) -> bool:
        """Put a copy at the end of a queue, and then acknowledge the message.

        Returns False, and leaves the message unsettled, if the queue does not take the copy.
        """
        delivery = message.delivery
        try:
            await self.publish(
                body or delivery.body,
                queue.name,
                needs=[queue],
                timeout=_MOVE_SECONDS,
                reply_to=delivery.reply_to,
                headers=headers,
            )
        except Unconfirmed:
            return False
        message.settle()
        with contextlib.suppress(Interrupted):  # Then there are two, and a duplicate is harmless.
            await message.channel.catch_up()
        return True

    def start(self, take: Take, message: Message) -> "asyncio.Task[None] | None":
        """Take a message in a task of its own, which outlives the message's connection."""
        if self.is_closed:
            return None
        task = asyncio.create_task(self._handle(take, message), context=self._context.copy())
        self._handling.add(task)
        task.add_done_callback(self._handling.discard)
        return task

    async def _handle(self, take: Take, message: Message) -> None:
        try:
            await take(message)
        except Exception as error:
            why = error if isinstance(error, Unconfirmed) else type(error).__name__
            where = "" if isinstance(error, SagaError) else "\n" + frames_of(error)
            log.error("A message goes back to its queue: %s%s", why, where)
            await asyncio.sleep(REQUEUE_SECONDS)
            message.settle(requeue=True)
