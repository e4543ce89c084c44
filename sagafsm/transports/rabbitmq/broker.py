"""RabbitMQ with nothing lost: confirmed publishes, and acknowledgement after the work.

It knows neither sagas nor the wire format. Publishing and consuming have a connection each,
because a broker that is short of memory or disk blocks a connection that publishes.
"""

import asyncio
import contextlib
import contextvars
import functools
import itertools
import os
import ssl
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from sagafsm import limits
from sagafsm.errors import SagaError
from sagafsm.messages import frames_of
from sagafsm.transports.cloudevents import CONTENT_TYPE
from sagafsm.transports.rabbitmq.driver import (
    BrokerRefused,
    Connection,
    Message,
    Unroutable,
    raise_if_cancelled,
    size_limit_in,
)
from sagafsm.transports.rabbitmq.link import Link, log
from sagafsm.transports.rabbitmq.queues import Delivery, Exchange, Queue, dead_letter_queue

Handle = Callable[[Delivery], Awaitable[None]]

_PAUSE_SECONDS = 1.0
_MOST_PREFETCH = 65535


class _Consumer(NamedTuple):
    queue: Queue
    handle: Handle
    prefetch: int


class Unconfirmed(SagaError):
    """The broker has not taken a message. Unless `maybe_sent`, it is surely in no queue."""

    def __init__(self, reason: str, maybe_sent: bool) -> None:
        super().__init__(reason)
        self.maybe_sent = maybe_sent


class TooLarge(Unconfirmed):
    """The message is over the broker's `max_message_size`."""


class Broker:
    """Publishes and consumes messages, through any outage of the broker.

    Call `consume` for each queue, and then `open`. `close` is safe even if `open` failed.
    """

    def __init__(self, url: str, name: str, tls: ssl.SSLContext | None = None) -> None:
        self._publishing = Link(url, f"{name} (publishing)", tls)
        self._consuming = Link(url, f"{name} (consuming)", tls, self._subscribe)
        self._consumers: list[_Consumer] = []
        self._subscribed: Connection | None = None
        self._handling: set[asyncio.Task[None]] = set()
        self._is_closing = self._is_closed = False
        self._size_limit = float("inf")
        # The driver matches a returned message by its id, so no two may share one.
        self._message_ids = map(f"{os.urandom(8).hex()}.{{}}".format, itertools.count())
        self.address = self._publishing.address

    def consume(self, queue: Queue, handle: Handle, prefetch: int) -> None:
        """Give each of a queue's messages to `handle`, up to `prefetch` of them at once.

        A message is acknowledged when `handle` returns, and comes again if it raises. A lost
        connection does not interrupt `handle`.
        """
        self._consumers.append(_Consumer(queue, handle, min(prefetch, _MOST_PREFETCH)))

    async def open(self) -> None:
        """Connect. This returns even if the broker is down, and raises if the broker refuses."""
        self._context = contextvars.copy_context()
        try:
            await self._publishing.open()
            if self._consumers:
                await self._consuming.open()
        except BaseException:
            await self.close()
            raise

    async def consuming(self) -> None:
        """Wait until the queues exist and are being read."""
        await self._consuming.connection()

    async def close(self, drain: float = 0.0) -> None:
        """Stop consuming, and give running handlers `drain` seconds. The rest is redelivered."""
        self._is_closing = True
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(drain):
                    await self._unsubscribe()
                    while self._handling:
                        await asyncio.wait(self._handling)
        finally:
            self._is_closed = True
            for task in self._handling:
                task.cancel()
            await asyncio.gather(self._consuming.close(), self._publishing.close())
            if self._handling:
                await asyncio.wait(self._handling, timeout=1)

    async def publish(
        self,
        body: bytes,
        routing_key: str,
        *,
        exchange: str = "",
        needs: Sequence[Queue | Exchange] = (),
        timeout: float | None = None,
        repeat: Callable[[], bytes] | None = None,
        mandatory: bool = True,
        **properties: Any,
    ) -> None:
        """Return once a queue has the message on disk, or raise `Unconfirmed`.

        `needs` are declared first. It waits for a broker that is down, and sends again after a
        lost confirm: `repeat` gives the body for that, if a copy must say that it is one. Without
        `mandatory`, it is fine if no queue takes the message.
        """
        properties.setdefault("content_type", CONTENT_TYPE)
        maybe_sent, returns, pause = False, 0, 0.0
        try:
            async with asyncio.timeout(timeout):
                while len(body) <= self._size_limit:
                    connection, sent_before = await self._publishing.connection(), maybe_sent
                    try:
                        for wanted in needs:
                            if wanted not in connection.declared:
                                await connection.declare(wanted)
                        maybe_sent = True
                        properties["message_id"] = next(self._message_ids)
                        return await connection.publish(
                            body,
                            exchange=exchange,
                            routing_key=routing_key,
                            mandatory=mandatory,
                            properties=properties,
                        )
                    except Unroutable:
                        maybe_sent, returns = sent_before, returns + 1
                        if not needs or returns > 1:
                            raise Unconfirmed(f"no queue for {routing_key!r}", maybe_sent) from None
                        connection.declared.difference_update(needs)  # Someone deleted them.
                    except BrokerRefused:
                        raise
                    except (Exception, asyncio.CancelledError) as error:
                        raise_if_cancelled(error)
                        self._note_failure(error)
                        if repeat and maybe_sent:
                            body = repeat()
                        pause = min(2 * pause + 0.01, _PAUSE_SECONDS)
                        await asyncio.sleep(pause)
        except BrokerRefused as error:
            raise Unconfirmed(self._publishing.describe(error), maybe_sent) from None
        except TimeoutError:
            raise Unconfirmed(self._publishing.problem, maybe_sent) from None
        raise TooLarge(f"the broker takes no message over {self._size_limit:,} bytes", maybe_sent)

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

    def _note_failure(self, error: BaseException) -> None:
        self._publishing.problem = self._publishing.describe(error)
        # Too large a message closes the channel under all the others, so it must not go again.
        if size := size_limit_in(error):
            self._size_limit = size

    async def _subscribe(self, connection: Connection) -> None:
        self._subscribed = connection
        if self._is_closing:
            return
        for queue, handle, prefetch in self._consumers:
            await connection.declare(queue)
            await connection.declare(dead_letter_queue(queue))
            await connection.consume(queue, prefetch, functools.partial(self._take, handle))

    async def _unsubscribe(self) -> None:
        if self._subscribed:
            try:
                await self._subscribed.stop_consuming()
            except (Exception, asyncio.CancelledError) as error:
                # Any other error means that the connection is gone, and its consumers with it.
                raise_if_cancelled(error)

    def _take(self, handle: Handle, message: Message) -> None:
        """Handle a message in a task of our own. The driver's tasks end with their connection."""
        if self._is_closed:
            return
        task = asyncio.create_task(self._handle(handle, message), context=self._context.copy())
        self._handling.add(task)
        task.add_done_callback(self._handling.discard)

    async def _handle(self, handle: Handle, message: Message) -> None:
        try:
            await handle(message.delivery)
        except Exception as error:
            why = error if isinstance(error, Unconfirmed) else type(error).__name__
            where = "" if isinstance(error, SagaError) else "\n" + frames_of(error)
            log.error("A message goes back to its queue: %s%s", why, where)
            await asyncio.sleep(_PAUSE_SECONDS)
            await message.settle(requeue=True)
        else:
            await message.settle(requeue=False)
