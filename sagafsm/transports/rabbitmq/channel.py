"""One AMQP channel, with futures in place of pika's callbacks. No request outlives it."""

import asyncio
import functools
import itertools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from sagafsm.transports.rabbitmq.adapter import Adapter, pika, quietly
from sagafsm.transports.rabbitmq.failures import (
    Interrupted,
    QueueFull,
    TooLarge,
    Unconfirmed,
    Unroutable,
)
from sagafsm.transports.rabbitmq.queues import Delivery, Queue

ACCESS_REFUSED, NOT_FOUND, PRECONDITION_FAILED, NOT_ALLOWED = 403, 404, 406, 530
"""AMQP's reply codes."""

_PERSISTENT = 2
_MOST_PREFETCH = 65535
_MOST_RETURNS = 2


def interruption(error: BaseException) -> Interrupted:
    """Why pika says that a channel or a connection has ended."""
    if isinstance(error, pika.exceptions.ChannelClosed | pika.exceptions.ConnectionClosed):
        return Interrupted(error.reply_text, error.reply_code)
    if isinstance(error, pika.exceptions.AMQPHeartbeatTimeout):
        return Interrupted("the connection went silent")
    return Interrupted(str(error) or type(error).__name__)


class Message:
    """A delivery that the broker keeps until it is settled."""

    __slots__ = ("_headers", "_is_settled", "_tag", "channel", "delivery")

    def __init__(self, channel: "Channel", method: Any, properties: Any, body: bytes) -> None:
        # pika gives bytes for a property that is not UTF-8.
        reply_to = properties.reply_to if isinstance(properties.reply_to, str) else None
        self.delivery = Delivery(body, method.redelivered, reply_to)
        self.channel, self._tag, self._headers = channel, method.delivery_tag, properties.headers
        self._is_settled = False

    @property
    def nears_delivery_limit(self) -> bool:
        """Whether a quorum queue keeps delivering it. A fresh copy must then take its place.

        Such a queue drops a message after a number of deliveries: 20 by default since RabbitMQ 4.
        """
        return self.count("x-delivery-count") >= _MOST_RETURNS

    @property
    def is_held(self) -> bool:
        """Whether it is still ours to settle. It is not once its channel has ended."""
        return not (self._is_settled or self.channel.ended.done())

    def count(self, header: str) -> int:
        """The number in a header, or 0 if there is none."""
        value = self._headers.get(header) if self._headers else 0
        return max(value, 0) if isinstance(value, int) else 0

    def settle(self, *, requeue: bool = False) -> None:
        if self.is_held:
            self._is_settled = True
            self.channel.settle(self._tag, requeue)


class _Publish(NamedTuple):
    confirmed: "asyncio.Future[None]"
    size: int
    has_one_queue: bool


class Channel:
    """It starts to open at once. It is of no more use once `ended` has its reason."""

    def __init__(self, adapter: Adapter) -> None:
        self._loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[Interrupted] = self._loop.create_future()
        self.checks_unanswered = 0
        """How often in a row its connection has found it waiting, with no answer in between."""
        self._requests: set[asyncio.Future[Any]] = set()
        self._unconfirmed: dict[int, _Publish] = {}
        self._published, self._has_confirmed = 0, False
        self._id = os.urandom(8).hex()
        with quietly():
            self._pika: Any = adapter.channel()
            self._pika.add_on_close_callback(lambda _, error: self.end(interruption(error)))
            self._pika.add_on_cancel_callback(
                lambda _: self.end(Interrupted("the broker cancelled the consumer"))
            )

    @property
    def is_waiting(self) -> bool:
        return bool(self._requests or self._unconfirmed)

    @property
    def is_opening(self) -> bool:
        return bool(self._pika.is_opening)

    async def opened(self) -> None:
        if self.is_opening:
            replies = [pika.spec.Channel.OpenOk]
            await self._request(functools.partial(self._pika.add_callback, replies=replies))

    async def ask(self, method: str, *arguments: object, **options: object) -> Any:
        """Call one of pika's methods, and return the broker's answer. Raises `Interrupted`."""
        call = functools.partial(getattr(self._pika, method), *arguments, **options)
        return (await self._request(call)).method

    async def use_confirms(self) -> None:
        with quietly():
            self._pika.add_on_return_callback(self._on_return)
        await self.ask("confirm_delivery", self._on_confirm)

    def publish(
        self, body: bytes, exchange: str, key: str, mandatory: bool, properties: dict[str, Any]
    ) -> "asyncio.Future[None]":
        """Send a persistent message. The future may raise `Unconfirmed` or `Interrupted`."""
        tag = self._published + 1
        # A returned message has no delivery tag, so its id carries that.
        header = pika.BasicProperties(
            delivery_mode=_PERSISTENT, message_id=f"{self._id}.{tag}", **properties
        )
        self._pika.basic_publish(exchange, key, body, header, mandatory)
        self._published, confirmed = tag, self._loop.create_future()
        self._unconfirmed[tag] = _Publish(confirmed, len(body), not exchange)
        return confirmed

    async def consume(self, queue: Queue, prefetch: int, take: Callable[[Message], object]) -> None:
        def on_message(_: object, method: object, properties: object, body: bytes) -> None:
            take(Message(self, method, properties, body))

        await self.ask("basic_qos", prefetch_count=min(prefetch, _MOST_PREFETCH))
        await self.ask("basic_consume", queue.name, on_message)

    async def stop_consuming(self) -> None:
        for tag in self._pika.consumer_tags:
            await self.ask("basic_cancel", tag)

    async def get(self, queue: Queue) -> Message | None:
        """The first message of a queue, if it has one."""

        def call(callback: Callable[[Message | None], None]) -> None:
            self._pika.add_callback(lambda _: callback(None), [pika.spec.Basic.GetEmpty])
            self._pika.basic_get(queue.name, lambda _, *got: callback(Message(self, *got)))

        message: Message | None = await self._request(call)
        return message

    def settle(self, tag: int, requeue: bool) -> None:
        if requeue:
            self._pika.basic_nack(tag, requeue=True)
        else:
            self._pika.basic_ack(tag)

    async def catch_up(self) -> None:
        """Wait until the broker has read the acknowledgements so far, which it does not answer."""
        await self.ask("basic_qos", prefetch_count=1)  # It applies only to later consumers.

    def close(self) -> None:
        self.end(Interrupted("closed"))

    def end(self, why: Interrupted) -> None:
        """Fail all that waits for an answer, and close the channel if the broker has not."""
        if self.ended.done():
            return
        self.ended.set_result(why)
        for request in self._requests:
            _finish(request, type(why)(str(why), why.code))
        self._fail_publishes(why)
        if self._pika.is_open and self._pika.connection.is_open:
            with quietly():
                self._pika.close()

    async def _request(self, call: Callable[..., object]) -> Any:
        if self.ended.done():
            raise Interrupted(str(self.ended.result()))
        answer = self._loop.create_future()

        def on_answer(value: object) -> None:
            self.checks_unanswered = 0
            if not answer.done():
                answer.set_result(value)

        with quietly():
            call(callback=on_answer)
        self._requests.add(answer)
        try:
            return await answer
        finally:
            self._requests.discard(answer)

    def _on_confirm(self, frame: Any) -> None:
        self.checks_unanswered, self._has_confirmed = 0, True
        last, is_ack = frame.method.delivery_tag, isinstance(frame.method, pika.spec.Basic.Ack)
        tags = [last]
        if frame.method.multiple:
            tags = list(itertools.takewhile(last.__ge__, self._unconfirmed))
        for tag in tags:
            if publish := self._unconfirmed.pop(tag, None):
                error = None if is_ack else QueueFull("a queue is full", not publish.has_one_queue)
                _finish(publish.confirmed, error)

    def _on_return(self, _channel: object, method: Any, properties: Any, _body: bytes) -> None:
        tag = int(properties.message_id.rpartition(".")[2])
        if publish := self._unconfirmed.pop(tag, None):
            _finish(publish.confirmed, Unroutable(f"no queue for {method.routing_key!r}", False))

    def _fail_publishes(self, why: Interrupted) -> None:
        """Tell each unconfirmed message what is known of its fate."""
        publishes, self._unconfirmed = list(self._unconfirmed.values()), {}
        # Size is the only precondition that our messages can fail. The broker does not say which
        # one failed it, but the largest surely does.
        largest = max((each.size for each in publishes), default=0)
        for confirmed, size, _ in publishes:
            if why.code == PRECONDITION_FAILED and size == largest:
                _finish(confirmed, TooLarge(str(why), False))
            elif why.code == ACCESS_REFUSED:
                _finish(confirmed, Unconfirmed(str(why), maybe_sent=self._has_confirmed))
            else:
                _finish(confirmed, type(why)(str(why), why.code))


def _finish(future: "asyncio.Future[Any]", error: Exception | None) -> None:
    if future.done():  # Whoever waited for it was cancelled.
        return
    if error:
        future.set_exception(error)
    else:
        future.set_result(None)
