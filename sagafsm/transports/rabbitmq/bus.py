"""The event bus on RabbitMQ: a topic exchange for all, and a durable queue for each mailbox."""

import asyncio
import contextlib
import functools
import logging
import ssl
from collections.abc import Sequence

from sagafsm.errors import DefinitionError
from sagafsm.transports.bus import BusConnection, Mailbox, Oversized, Receive, Words
from sagafsm.transports.rabbitmq.broker import Broker, TooLarge
from sagafsm.transports.rabbitmq.link import Link
from sagafsm.transports.rabbitmq.queues import Delivery, Exchange, Queue, prefixed_queue, queue_name

log = logging.getLogger("sagafsm.rabbitmq")

_PREFETCH = 256
_LONG_BACKLOG = 10_000
_COUNTING_SECONDS = 10.0
_QUIET_SECONDS = 1.0
"""After this long without a message, the broker is down or another process has read the rest."""


class RabbitMQBus:
    """The bus for an amqp:// or amqps:// URL. Build one yourself to pass `tls`."""

    def __init__(self, url: str, *, tls: ssl.SSLContext | None = None) -> None:
        self._url, self._tls = url, tls

    async def join(self, mailboxes: Sequence[Mailbox], receive: Receive) -> BusConnection:
        line = _Line(self._url, self._tls)
        queues = [line.queue(mailbox) for mailbox in mailboxes]
        readers = [_Reader(receive, count) for count in await self._count_waiting(queues)]
        for queue, reader in zip(queues, readers, strict=True):
            line.broker.consume(queue, reader.handle, _PREFETCH)
        try:
            await line.broker.open()
            await line.broadcaster.open()
            await asyncio.gather(*(reader.caught_up() for reader in readers))
        except BaseException:
            await line.close()
            raise
        return line

    async def _count_waiting(self, queues: list[Queue]) -> list[int]:
        """How many messages each queue has ready. A queue that cannot be asked counts as empty."""
        link, counts = Link(self._url, "sagafsm peer (counting)", self._tls), [0] * len(queues)
        try:
            await link.open()
            # Whatever the trouble is, the connections that follow report it.
            with contextlib.suppress(Exception):
                connection = await asyncio.wait_for(link.connection(), _QUIET_SECONDS)
                async with asyncio.timeout(_COUNTING_SECONDS):
                    for index, queue in enumerate(queues):
                        await connection.declare(queue)
                        counts[index] = await connection.count_waiting(queue)
        finally:
            await link.close()
        return counts


class _Reader:
    """Passes on one queue's messages, and knows when those that waited at the start are done."""

    def __init__(self, receive: Receive, waiting: int) -> None:
        self._receive, self._waiting = receive, waiting
        self._under_way = 0
        self._progressed = asyncio.Event()

    async def handle(self, delivery: Delivery) -> None:
        self._under_way += 1
        try:
            await self._receive(delivery.body)
        finally:
            self._under_way -= 1
            self._waiting -= 1
            self._progressed.set()

    async def caught_up(self) -> None:
        """The broker's silence ends this wait, and the inbox logs the store's."""
        if self._waiting > _LONG_BACKLOG:
            log.warning("%s events have waited in a queue; they are read first.", self._waiting)
        while self._waiting > 0:
            self._progressed.clear()
            try:
                await asyncio.wait_for(self._progressed.wait(), _QUIET_SECONDS)
            except TimeoutError:
                if not self._under_way:
                    return


class _Line:
    """One peer's connection to the bus.

    RabbitMQ slows a whole connection down to the pace of the slowest queue that it publishes to.
    Anyone can bind a queue to the broadcasts, so they have a connection of their own.
    """

    def __init__(self, url: str, tls: ssl.SSLContext | None) -> None:
        self._url = url
        self.broker = Broker(url, "sagafsm peer", tls)
        self.broadcaster = Broker(url, "sagafsm peer's broadcasts", tls)
        self._exchange = Exchange(prefixed_queue(url, "events").name)
        self.queue = functools.cache(self._queue)

    @property
    def trouble(self) -> str | None:
        return self.broker.trouble or self.broadcaster.trouble

    def _queue(self, mailbox: Mailbox) -> Queue:
        bindings = tuple((self._exchange.name, f"{queue_name(*each)}.#") for each in mailbox.topics)
        return Queue(prefixed_queue(self._url, *mailbox.name).name, bindings)

    async def send(self, mailbox: Mailbox, body: bytes) -> None:
        # This bypasses the exchange, so that no subscriber can bind to the saga's data.
        queue = self.queue(mailbox)
        try:
            await self.broker.publish(body, queue.name, needs=[queue])
        except TooLarge as error:
            raise Oversized(str(error)) from None

    async def publish(self, topic: Words, body: bytes) -> None:
        exchange = self._exchange
        await self.broadcaster.publish(
            body, _routing_key(topic), exchange=exchange.name, needs=[exchange], mandatory=False
        )

    async def close(self) -> None:
        await asyncio.gather(self.broker.close(drain=2), self.broadcaster.close())


@functools.lru_cache(maxsize=1024)
def _routing_key(topic: Words) -> str:
    try:
        return queue_name(*topic)
    except DefinitionError:  # The step's name makes it too long for a routing key.
        return queue_name(*topic[:-1])
