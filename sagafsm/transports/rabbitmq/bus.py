"""The event bus on RabbitMQ: a topic exchange for all, and a durable queue for each mailbox."""

import asyncio
import contextlib
import functools
import ssl
from collections.abc import Sequence

from sagafsm.errors import DefinitionError
from sagafsm.transports.bus import BusConnection, Mailbox, Receive, Words, trouble_of
from sagafsm.transports.rabbitmq.broker import Broker
from sagafsm.transports.rabbitmq.link import Link
from sagafsm.transports.rabbitmq.queues import Delivery, Exchange, Queue, prefixed_queue, queue_name

_PREFETCH = 256
_QUIET_SECONDS = 1.0
"""After this long without a message, the broker is down or another process has read the rest."""


class RabbitMQBus:
    """The bus for an amqp:// or amqps:// URL. Build one yourself to pass `tls`."""

    def __init__(self, url: str, *, tls: ssl.SSLContext | None = None) -> None:
        self._url, self._tls = url, tls

    async def join(self, mailboxes: Sequence[Mailbox], receive: Receive) -> BusConnection:
        line = _Line(self._url, Broker(self._url, "sagafsm peer", self._tls))
        queues = [line.queue(mailbox) for mailbox in mailboxes]
        readers = [_Reader(receive, count) for count in await self._count_waiting(queues)]
        for queue, reader in zip(queues, readers, strict=True):
            line.broker.consume(queue, reader.handle, _PREFETCH)
        await line.broker.open()
        try:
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
        while self._waiting > 0:
            self._progressed.clear()
            try:
                await asyncio.wait_for(self._progressed.wait(), _QUIET_SECONDS)
            except TimeoutError:
                if not self._under_way:
                    return


class _Line:
    """One peer's connection to the bus."""

    def __init__(self, url: str, broker: Broker) -> None:
        self._url, self.broker = url, broker
        self._exchange = Exchange(prefixed_queue(url, "events").name)
        self.queue = functools.cache(self._queue)

    @property
    def trouble(self) -> str | None:
        return trouble_of(self.broker)

    def _queue(self, mailbox: Mailbox) -> Queue:
        bindings = tuple((self._exchange.name, f"{queue_name(*each)}.#") for each in mailbox.topics)
        return Queue(prefixed_queue(self._url, *mailbox.name).name, bindings)

    async def send(self, mailbox: Mailbox, body: bytes) -> None:
        # This bypasses the exchange, so that no subscriber can bind to the saga's data.
        queue = self.queue(mailbox)
        await self.broker.publish(body, queue.name, needs=[queue])

    async def publish(self, topic: Words, body: bytes) -> None:
        try:
            key = queue_name(*topic)
        except DefinitionError:  # The step's name makes it too long for a routing key.
            key = queue_name(*topic[:-1])
        exchange = self._exchange
        await self.broker.publish(
            body, key, exchange=exchange.name, needs=[exchange], mandatory=False
        )

    async def close(self) -> None:
        await self.broker.close(drain=2)
