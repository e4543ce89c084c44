"""RabbitMQ with nothing lost: confirmed publishes, and acknowledgement after the work.

It knows neither sagas nor the wire format. Publishing and consuming have a connection each,
because a broker that is short of memory or disk blocks a connection that publishes.
"""

import asyncio
import contextlib
import contextvars
import itertools
import os
import re
import ssl
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from sagafsm import limits
from sagafsm.errors import DefinitionError, SagaError
from sagafsm.messages import frames_of
from sagafsm.transports.cloudevents import CONTENT_TYPE
from sagafsm.transports.rabbitmq.link import (
    BrokerRefused,
    Exchange,
    Link,
    Queue,
    Session,
    log,
    raise_if_cancelled,
)

# isort: split
from aiormq import exceptions, spec
from aiormq.abc import ConsumerCallback, DeliveredMessage

__all__ = ["Broker", "Delivery", "Exchange", "Queue", "TooLarge", "Unconfirmed", "queue_name"]

_PERSISTENT = 2
_PAUSE_SECONDS = 1.0
_MOST_PREFETCH = 65535


class Delivery(NamedTuple):
    body: bytes
    redelivered: bool
    reply_to: str | None


class Unconfirmed(SagaError):
    """The broker has not taken a message. Without `maybe_sent`, no queue has it for sure."""

    def __init__(self, reason: str, maybe_sent: bool) -> None:
        super().__init__(reason)
        self.maybe_sent = maybe_sent


class TooLarge(Unconfirmed):
    """Over the broker's `max_message_size`."""


def queue_name(*words: str) -> str:
    """Words joined by dots. Any other byte than a letter, digit, _ or - is written as +XX."""
    escaped = (
        re.sub(rb"[^\w-]", lambda byte: b"+%02X" % ord(byte[0]), word.encode()) for word in words
    )
    if len(name := b".".join(escaped).decode()) > 250:
        raise DefinitionError(f"The name {'.'.join(words)!r} is too long for a queue; shorten it.")
    return name


class Broker:
    """Call `consume` for each queue, then `open`. `close` is safe even if `open` failed."""

    def __init__(self, url: str, name: str, tls: ssl.SSLContext | None = None) -> None:
        self._out = Link(url, f"{name} (publishing)", tls)
        self._in = Link(url, f"{name} (consuming)", tls, self._subscribe)
        self._consumers: list[tuple[Queue, Callable[[Delivery], Awaitable[None]], int]] = []
        self._subscribed: Session | None = None
        self._handling: set[asyncio.Task[None]] = set()
        self._is_closing = self._is_closed = False
        self._largest = float("inf")
        # The driver matches a returned message by its id, so no two may share one.
        self._message_ids = map(f"{os.urandom(8).hex()}.{{}}".format, itertools.count())
        self.address = self._out.address

    def consume(
        self, queue: Queue, handle: Callable[[Delivery], Awaitable[None]], prefetch: int
    ) -> None:
        """Up to `prefetch` run at once. Each is acknowledged when `handle` returns, and comes
        again if it raises. A lost connection does not interrupt it.
        """
        self._consumers.append((queue, handle, min(prefetch, _MOST_PREFETCH)))

    async def open(self) -> None:
        """Returns even if the broker is down. Raises a `SagaError` if it refuses us."""
        self._context = contextvars.copy_context()
        try:
            await self._out.open()
            if self._consumers:
                await self._in.open()
        except BaseException:
            await self.close()
            raise

    async def consuming(self) -> None:
        """Wait until the queues exist and are being read."""
        await self._in.session()

    async def close(self, drain: float = 0.0) -> None:
        """Take no more, and give what is being handled `drain` seconds. The rest comes again."""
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
            await asyncio.gather(self._in.close(), self._out.close())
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
        lost confirm: `repeat()` then, if the copy must say that it is one. Without `mandatory`,
        it is fine if no queue takes the message.
        """
        properties.setdefault("content_type", CONTENT_TYPE)
        maybe_sent, returns, pause = False, 0, 0.0
        try:
            async with asyncio.timeout(timeout):
                while len(body) <= self._largest:
                    session, sent_before = await self._out.session(), maybe_sent
                    try:
                        for wanted in needs:
                            if wanted not in session.declared:
                                await session.declare(wanted)
                        maybe_sent = True
                        to = exchange, routing_key
                        return await self._send(session, body, to, mandatory, properties)
                    except exceptions.PublishError:
                        maybe_sent, returns = sent_before, returns + 1
                        if not needs or returns > 1:
                            raise Unconfirmed(f"no queue for {routing_key!r}", maybe_sent) from None
                        session.declared.difference_update(needs)  # Someone deleted it.
                    except BrokerRefused:
                        raise
                    except (Exception, asyncio.CancelledError) as error:
                        raise_if_cancelled(error)
                        self._note_failure(error)
                        body = repeat() if repeat and maybe_sent else body
                        pause = min(2 * pause + 0.01, _PAUSE_SECONDS)
                        await asyncio.sleep(pause)
        except BrokerRefused as error:
            raise Unconfirmed(self._out.describe(error), maybe_sent) from None
        except TimeoutError:
            raise Unconfirmed(self._out.problem, maybe_sent) from None
        raise TooLarge(f"the broker takes no message over {self._largest:,} bytes", maybe_sent)

    async def dead_letter(self, queue: Queue, delivery: Delivery, reason: str) -> None:
        """Keep a message whole in `<queue>.dead`, with the reason in a header."""
        dead, reason = Queue(f"{queue.name}.dead"), limits.printable(reason)[:1000]
        await self.publish(
            delivery.body,
            dead.name,
            needs=[dead],
            reply_to=delivery.reply_to,
            headers={"sagafsm-reason": reason},
        )
        # The rest of a reason may quote the message.
        log.warning("A message was set aside in %s: %s.", dead.name, reason.partition(":")[0])

    async def _send(
        self,
        session: Session,
        body: bytes,
        to: tuple[str, str],
        mandatory: bool,
        properties: dict[str, Any],
    ) -> None:
        confirm = await session.channel.basic_publish(
            body,
            exchange=to[0],
            routing_key=to[1],
            properties=spec.Basic.Properties(
                delivery_mode=_PERSISTENT, message_id=next(self._message_ids), **properties
            ),
            mandatory=mandatory,
            wait=False,
        )
        if not isinstance(confirm, spec.Basic.Ack):
            raise ConnectionError("the broker gave no confirm")

    def _note_failure(self, error: BaseException) -> None:
        self._out.problem = self._out.describe(error)
        # Such a message closes the channel under all the others, so it must not be sent again.
        if size := re.search(r"larger than (?:configured )?max size (\d+)", str(error)):
            self._largest = int(size[1])

    async def _subscribe(self, session: Session) -> None:
        channel, self._subscribed = session.channel, session
        channel.on_consumer_cancel_callbacks.add(lambda _: session.end("a queue went away"))
        for queue, handle, prefetch in () if self._is_closing else self._consumers:
            await session.declare(queue)
            await session.declare(Queue(f"{queue.name}.dead"))
            await channel.basic_qos(prefetch_count=prefetch)
            await channel.basic_consume(queue.name, self._taker(handle))

    async def _unsubscribe(self) -> None:
        if session := self._subscribed:
            try:
                for tag in list(session.channel.consumers):
                    await session.channel.basic_cancel(tag)
            except (Exception, asyncio.CancelledError) as error:
                raise_if_cancelled(error)  # Otherwise the connection is gone, and they with it.

    def _taker(self, handle: Callable[[Delivery], Awaitable[None]]) -> ConsumerCallback:
        loop = asyncio.get_running_loop()

        async def take(message: DeliveredMessage) -> None:
            if self._is_closed:
                return
            # In a task of our own: the driver cancels its tasks when the connection drops.
            task = loop.create_task(self._handle(handle, message), context=self._context.copy())
            self._handling.add(task)
            task.add_done_callback(self._handling.discard)

        return take

    async def _handle(
        self, handle: Callable[[Delivery], Awaitable[None]], message: DeliveredMessage
    ) -> None:
        channel, tag = message.channel, message.delivery_tag or 0
        reply_to = message.header.properties.reply_to
        try:
            await handle(Delivery(message.body, bool(message.redelivered), reply_to))
            settled = channel.basic_ack(tag, wait=False)
        except Exception as error:
            why = error if isinstance(error, Unconfirmed) else type(error).__name__
            where = "" if isinstance(error, SagaError) else "\n" + frames_of(error)
            log.error("A message goes back to its queue: %s%s", why, where)
            await asyncio.sleep(_PAUSE_SECONDS)
            settled = channel.basic_nack(tag, requeue=True, wait=False)
        # If the channel has closed, the broker has put the message back by itself.
        with contextlib.suppress(exceptions.ChannelInvalidStateError):
            await settled
