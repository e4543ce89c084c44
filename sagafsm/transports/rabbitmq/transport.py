"""The runner's side of RabbitMQ: a queue for each participant, and one for the replies."""

import functools
import ssl

from sagafsm.errors import BadData, NoCapacity
from sagafsm.messages import Command, Outcome, Reply
from sagafsm.transports import wire
from sagafsm.transports.protocol import Inbox, TakesProgress
from sagafsm.transports.rabbitmq.broker import Broker
from sagafsm.transports.rabbitmq.failures import QueueFull, Unconfirmed
from sagafsm.transports.rabbitmq.queues import Delivery, Queue, command_queue, prefixed_queue

_REPLIES_AT_ONCE = 1024
_LAST_REPLIES_SECONDS = 2.0


class RabbitMQTransport:
    """The transport for an amqp:// or amqps:// URL. Build one yourself to pass `tls`."""

    def __init__(self, url: str, *, tls: ssl.SSLContext | None = None) -> None:
        self._url = url
        self._new_broker = functools.partial(Broker, url, "sagafsm runner", tls)
        self._broker = self._new_broker()
        self._command_queues: dict[str, Queue] = {}

    def __repr__(self) -> str:
        return f"RabbitMQTransport({self._broker.address!r})"

    @property
    def trouble(self) -> str | None:
        """Why it cannot send commands or take replies at present, or None."""
        return self._broker.trouble

    async def open(self, inbox: Inbox) -> None:
        self._inbox, self._broker = inbox, self._new_broker()
        self._progress = inbox if isinstance(inbox, TakesProgress) else None
        self._replies = prefixed_queue(self._url, "replies", inbox.application)
        self._broker.consume(self._replies, self._take, _REPLIES_AT_ONCE)
        await self._broker.open()

    async def send(self, command: Command) -> Outcome | None:
        application, name = self._inbox.application, command.participant
        if (queue := self._command_queues.get(name)) is None:
            queue = self._command_queues[name] = command_queue(self._url, name)
        self._require_socket()
        # Give up just before the runner's timeout, which would count as doubt.
        timeout = command.timeout - min(command.timeout / 5, 1.0)
        try:
            await self._broker.publish(
                wire.encode_command(command, application),
                queue.name,
                needs=(queue, self._replies),
                timeout=timeout,
                # The last try needs time for its answer, or else a refusal would become doubt.
                wait_for_room=timeout - min(timeout / 2, 5.0),
                repeat=lambda: wire.encode_command(command, application, redelivered=True),
                reply_to=self._replies.name,
            )
        except Unconfirmed as error:
            if not error.maybe_sent:
                self._require_socket()
                reason = "queue_full" if isinstance(error, QueueFull) else "broker_unavailable"
                return Outcome.failure("unavailable", reason, str(error))
            # A reply may still come, so the runner's timeout decides.
        return None

    async def close(self) -> None:
        await self._broker.close(_LAST_REPLIES_SECONDS)

    def _require_socket(self) -> None:
        if lack := self._broker.lack:
            raise NoCapacity(f"This process cannot connect to RabbitMQ: {lack}")

    async def _take(self, delivery: Delivery) -> None:
        try:
            reply = wire.decode_reply_or_progress(delivery.body)
        except BadData as error:
            # The broker keeps the whole message. The store, where operators look, keeps its start.
            await self._broker.dead_letter(self._replies, delivery, str(error))
            await self._inbox.set_aside(str(error), delivery.body)
        else:
            if isinstance(reply, Reply):
                await self._inbox.deliver(reply)
            elif self._progress:
                self._progress.take_progress(reply)
            else:
                await self._inbox.set_aside("the store keeps no progress", delivery.body)
