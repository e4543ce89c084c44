"""The runner's side of RabbitMQ: a queue for each participant, and one for the replies."""

import functools
import ssl
from urllib.parse import parse_qs, urlsplit

from sagafsm.errors import BadData
from sagafsm.messages import Command, Outcome
from sagafsm.transports import wire
from sagafsm.transports.protocol import Inbox
from sagafsm.transports.rabbitmq.broker import Broker, Delivery, Queue, Unconfirmed, queue_name

_REPLIES_AT_ONCE = 1024
_LAST_REPLIES_SECONDS = 2.0


def prefixed_queue(url: str, *words: str) -> Queue:
    prefix = parse_qs(urlsplit(url).query).get("prefix", ["sagafsm"])[0]
    return Queue(queue_name(prefix, *words))


def command_queue(url: str, participant: str) -> Queue:
    return prefixed_queue(url, "commands", participant)


class RabbitMQTransport:
    """What an amqp:// or amqps:// URL stands for. Build one yourself to pass `tls`."""

    def __init__(self, url: str, *, tls: ssl.SSLContext | None = None) -> None:
        self._url = url
        self._new_broker = functools.partial(Broker, url, "sagafsm runner", tls)
        self._broker = self._new_broker()
        self._routes: dict[str, tuple[Queue, Queue]] = {}

    def __repr__(self) -> str:
        return f"RabbitMQTransport({self._broker.address!r})"

    async def open(self, inbox: Inbox) -> None:
        self._inbox, self._broker, self._routes = inbox, self._new_broker(), {}
        self._replies = prefixed_queue(self._url, "replies", inbox.application)
        self._broker.consume(self._replies, self._take, _REPLIES_AT_ONCE)
        await self._broker.open()

    async def send(self, command: Command) -> Outcome | None:
        application, name = self._inbox.application, command.participant
        if (queues := self._routes.get(name)) is None:
            queues = self._routes[name] = command_queue(self._url, name), self._replies
        try:
            await self._broker.publish(
                wire.encode_command(command, application),
                queues[0].name,
                needs=queues,
                # Just ahead of the runner's timeout, which would count as doubt.
                timeout=command.timeout - min(command.timeout / 5, 1.0),
                repeat=lambda: wire.encode_command(command, application, redelivered=True),
                reply_to=self._replies.name,
            )
        except Unconfirmed as error:
            if not error.maybe_sent:
                return Outcome.failure("unavailable", "broker_unavailable", str(error))
            # A reply may still come, so the runner's timeout decides.
        return None

    async def close(self) -> None:
        await self._broker.close(_LAST_REPLIES_SECONDS)

    async def _take(self, delivery: Delivery) -> None:
        try:
            reply = wire.decode_reply(delivery.body)
        except BadData as error:
            # The store keeps only the start of a message, but that is where operators look.
            await self._broker.dead_letter(self._replies, delivery, str(error))
            await self._inbox.set_aside(str(error), delivery.body)
        else:
            await self._inbox.deliver(reply)
