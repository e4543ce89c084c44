"""Serves a participant's handlers from its queue on RabbitMQ."""

import asyncio
import ssl
from collections.abc import Iterable
from typing import Self

import msgspec

from sagafsm.definition import Duration, seconds
from sagafsm.dsl.options import is_duration
from sagafsm.errors import BadData, SagaError
from sagafsm.messages import Command, Outcome
from sagafsm.participant.service import CONCURRENCY, Service
from sagafsm.transports import wire
from sagafsm.transports.rabbitmq import command_queue
from sagafsm.transports.rabbitmq.broker import Broker, Delivery, TooLarge, Unconfirmed


class RabbitMQParticipant:
    """Use it with `async with`. It serves the commands that `sagas` send to `name`, or `commands`.

    On leaving the block, handlers that are running get `drain` seconds to finish.
    """

    def __init__(
        self,
        name: str,
        handlers: object,
        url: str,
        *,
        sagas: Iterable[object] = (),
        commands: Iterable[str] = (),
        concurrency: int = CONCURRENCY,
        drain: Duration = 5.0,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        if not is_duration(drain):
            raise SagaError("drain= must be at least 0.")
        self.service = Service(name, handlers, sagas, commands, concurrency)
        self._url, self._tls, self._drain = url, tls, seconds(drain)
        self._broker, self._is_running = self._new_broker(), False
        self._queue = command_queue(url, name)

    def _new_broker(self) -> Broker:
        return Broker(self._url, f"sagafsm participant {self.service.name}", self._tls)

    async def __aenter__(self) -> Self:
        if self._is_running:
            raise SagaError("This participant is running already.")
        self._broker = self._new_broker()
        self._broker.consume(self._queue, self._take, self.service.concurrency)
        await self._broker.open()
        self._is_running = True
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._broker.close(self._drain)
        finally:
            self._is_running = False

    async def ready(self) -> None:
        """Wait until it consumes. Entering the block does not wait for a broker that is down."""
        self._require_running()
        await self._broker.consuming()

    async def serve(self) -> None:
        """Run until cancelled."""
        self._require_running()
        await asyncio.Event().wait()

    def _require_running(self) -> None:
        if not self._is_running:
            raise SagaError("Use the participant inside `async with`.")

    async def _take(self, delivery: Delivery) -> None:
        try:
            command, is_copy = wire.decode_command(delivery.body)
            if not delivery.reply_to:
                raise BadData("malformed: it has no reply_to property")
        except BadData as error:
            await self._broker.dead_letter(self._queue, delivery, str(error))
            return
        if refusal := self.service.refusal(command):
            await self._broker.dead_letter(self._queue, delivery, refusal)
        outcome = await self.service.run(command, redelivered=delivery.redelivered or is_copy)
        try:
            await self._reply(command, outcome, delivery.reply_to)
        except Unconfirmed as error:
            reply = Delivery(wire.encode_reply(command, outcome), False, delivery.reply_to)
            await self._broker.dead_letter(self._queue, reply, f"unroutable reply: {error}")

    async def _reply(self, command: Command, outcome: Outcome, queue: str) -> None:
        try:
            await self._broker.publish(wire.encode_reply(command, outcome), queue)
        except TooLarge as error:
            if outcome.kind == "succeeded":
                outcome = wire.lost_result(error)
            else:
                outcome = msgspec.structs.replace(outcome, details=None)
            await self._broker.publish(wire.encode_reply(command, outcome), queue)
