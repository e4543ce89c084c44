"""The event bus on RabbitMQ: a topic exchange for all, and a durable queue for each mailbox."""

import functools
import ssl
from collections.abc import Sequence

from sagafsm.choreography.bus import Line, Mailbox, Receive, Words
from sagafsm.errors import DefinitionError
from sagafsm.transports.amqp import Broker, Exchange, Queue, queue_name
from sagafsm.transports.rabbitmq import prefixed_queue

_PREFETCH = 256


class RabbitMQBus:
    """What an amqp:// or amqps:// URL stands for. Build one yourself to pass `tls`."""

    def __init__(self, url: str, *, tls: ssl.SSLContext | None = None) -> None:
        self._url, self._tls = url, tls

    async def join(self, mailboxes: Sequence[Mailbox], receive: Receive) -> Line:
        line = _Line(self._url, Broker(self._url, "sagafsm peer", self._tls))
        for mailbox in mailboxes:
            line.broker.consume(line.queue(mailbox), lambda got: receive(got.body), _PREFETCH)
        await line.broker.open()
        return line


class _Line:
    def __init__(self, url: str, broker: Broker) -> None:
        self._url, self.broker = url, broker
        self._exchange = Exchange(prefixed_queue(url, "events").name)
        self.queue = functools.cache(self._queue)

    def _queue(self, mailbox: Mailbox) -> Queue:
        bindings = tuple((self._exchange.name, f"{queue_name(*each)}.#") for each in mailbox.topics)
        return Queue(prefixed_queue(self._url, *mailbox.name).name, bindings)

    async def send(self, mailbox: Mailbox, body: bytes) -> None:
        # Past the exchange, so that no subscriber can bind to the saga's data.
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
