"""The participant's side of RabbitMQ: it takes commands from its queue, and publishes replies."""

import asyncio
import ssl

import msgspec

from sagafsm.errors import BadData
from sagafsm.messages import Command, Outcome
from sagafsm.transports import wire
from sagafsm.transports.rabbitmq.broker import Broker, TooLarge, Unconfirmed
from sagafsm.transports.rabbitmq.queues import Delivery, command_queue
from sagafsm.transports.serving import Served, ServeOptions


async def serve(service: Served, url: str, options: ServeOptions) -> None:
    """Serve a participant from its queue until cancelled."""
    server = QueueServer(service, url)
    await server.open()
    try:
        await server.ready()
        options.ready()
        await asyncio.Event().wait()
    finally:
        await server.close(options.drain)


class QueueServer:
    """Runs the commands in a participant's queue. It can be opened only once.

    A command is acknowledged only after the broker has confirmed its reply, so none is lost.
    """

    def __init__(self, service: Served, url: str, tls: ssl.SSLContext | None = None) -> None:
        self._service = service
        self._broker = Broker(url, f"sagafsm participant {service.name}", tls)
        self._queue = command_queue(url, service.name)
        self._broker.consume(self._queue, self._take, service.concurrency)

    async def open(self) -> None:
        await self._broker.open()

    async def ready(self) -> None:
        await self._broker.consuming()

    async def close(self, drain: float) -> None:
        await self._broker.close(drain)

    async def _take(self, delivery: Delivery) -> None:
        try:
            command, is_copy = wire.decode_command(delivery.body)
            if not delivery.reply_to:
                raise BadData("malformed: it has no reply_to property")
        except BadData as error:
            await self._broker.dead_letter(self._queue, delivery, str(error))
            return
        if refusal := self._service.refusal(command):
            await self._broker.dead_letter(self._queue, delivery, refusal)
        outcome = await self._service.run(command, redelivered=delivery.redelivered or is_copy)
        try:
            await self._reply(command, outcome, delivery.reply_to)
        except Unconfirmed as error:
            reply = Delivery(
                wire.encode_reply(command, outcome), redelivered=False, reply_to=delivery.reply_to
            )
            await self._broker.dead_letter(self._queue, reply, f"unroutable reply: {error}")

    async def _reply(self, command: Command, outcome: Outcome, queue: str) -> None:
        """Publish an outcome. If it is too large, it goes without its result or its details."""
        try:
            await self._broker.publish(wire.encode_reply(command, outcome), queue)
        except TooLarge as error:
            if outcome.kind == "succeeded":
                outcome = wire.lost_result(error)
            else:
                outcome = msgspec.structs.replace(outcome, details=None)
            await self._broker.publish(wire.encode_reply(command, outcome), queue)
