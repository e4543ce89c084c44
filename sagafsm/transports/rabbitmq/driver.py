"""The only module that uses the AMQP library: aio-pika, and aiormq and pamqp below it."""

import asyncio
import contextlib
import re
import ssl
import struct
from collections.abc import AsyncIterator, Callable
from typing import Any, cast

from sagafsm.errors import MissingExtra, SagaError
from sagafsm.transports.rabbitmq.queues import Delivery, Exchange, Queue

try:
    import aio_pika
    from aiormq import Channel, exceptions, spec
    from aiormq.abc import DeliveredMessage
    from aiormq.connection import TCPTransportFactory, TLSTransportFactory, TransportFactory
    from pamqp.constants import FRAME_HEADER, FRAME_METHOD
    from pamqp.header import ContentHeader
    from yarl import URL
except ImportError:
    raise MissingExtra("RabbitMQ", "rabbitmq") from None

LOGGERS = "aiormq.connection", "aiormq.channel", "aio_pika.connection"

_PERSISTENT = 2
_CLOSE_SECONDS = 2.5
_LAST_ANSWER_SECONDS = 1.0
"""How long the library gets to fail a request with its own reason, once a connection has ended."""
_FRAME_START = struct.Struct(">BHI")
"""A frame begins with its type, its channel and the size of its content."""
_PROPERTY_FLAGS = slice(12, 14)
"""Where a message's header says, with one bit for each, which properties follow."""
_CONNECTION_CLOSE = spec.Connection.Close.index.to_bytes(4)

# RabbitMQ answers both of these with the code 406, as it does much else. Only its reply's text
# says which argument of a queue differs, or how large a message may be.
_ONLY_OPTIONS_DIFFER = "inequivalent arg 'x-"
_SIZE_LIMIT = re.compile(r"larger than (?:configured )?max size (\d+)")


class BrokerRefused(SagaError):
    """The broker refuses a request, or the link was closed. Waiting will not help."""


class Unroutable(Exception):
    """The broker returned a message, because no queue took it."""


def raise_if_cancelled(error: BaseException) -> None:
    """Raise `error` if it is the cancellation of the current task.

    The library also raises `CancelledError` in whatever waits on a channel that has closed.
    """
    task = asyncio.current_task()
    if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
        raise error


def size_limit_in(error: BaseException) -> int | None:
    """The broker's `max_message_size`, if it closed the channel over a larger message."""
    found = _SIZE_LIMIT.search(str(error))
    return int(found[1]) if found else None


class Message:
    """A delivery that the broker keeps until it is settled."""

    def __init__(self, message: DeliveredMessage) -> None:
        reply_to = message.header.properties.reply_to
        self.delivery = Delivery(message.body, bool(message.redelivered), reply_to)
        self._channel, self._tag = message.channel, message.delivery_tag or 0

    async def settle(self, *, requeue: bool) -> None:
        # If the channel has closed, the broker has put the message back by itself.
        with contextlib.suppress(exceptions.ChannelInvalidStateError):
            if requeue:
                await self._channel.basic_nack(self._tag, requeue=True, wait=False)
            else:
                await self._channel.basic_ack(self._tag, wait=False)


class Connection:
    """One connection and its one channel, for as long as both work. It is never opened again."""

    _channel: Channel

    def __init__(self) -> None:
        self.declared: set[Queue | Exchange] = set()
        self.ended: asyncio.Future[object] = asyncio.get_running_loop().create_future()
        """Its result is the reason why the connection stopped working."""
        self._declaring = asyncio.Lock()
        self._stream = _Stream()
        self._closers: list[Callable[[], Any]] = []
        self._requests: set[asyncio.Timeout] = set()

    async def open(self, url: str, name: str, tls: ssl.SSLContext | None) -> None:
        self._connection = aio_pika.Connection(
            URL(url), ssl_context=tls, client_properties={"connection_name": name}
        )
        self._connection.kwargs["transport_factory"] = self._stream
        self._closers.append(self._connection.close)
        await self._connection.connect()
        self._channel = await self._new_channel()
        self._closers.append(self._channel.close)
        self._channel.closing.add_done_callback(
            lambda closing: self._end(None if closing.cancelled() else closing.exception())
        )
        self._channel.on_consumer_cancel_callbacks.add(lambda _: self._end("a queue went away"))

    async def close(self) -> None:
        """Close the channel first, to flush its acknowledgements. A hung broker is not awaited."""
        for close in reversed(self._closers):
            closing = asyncio.ensure_future(close())
            await asyncio.wait([closing], timeout=_CLOSE_SECONDS)
            closing.cancel()
            with contextlib.suppress(asyncio.CancelledError, asyncio.InvalidStateError):
                closing.exception()

    @property
    def works(self) -> bool:
        return not (self.ended.done() or self._channel.is_closed)

    def why_refused(self, error: BaseException, description: str) -> str | None:
        """What to tell the user about a failure to connect, or None if waiting may mend it."""
        if isinstance(error, BrokerRefused | exceptions.ChannelAccessRefused):
            return description
        if isinstance(
            error, exceptions.ProbableAuthenticationError | exceptions.AuthenticationError
        ):
            return "the login was refused; check the user and the password in the URL"
        if isinstance(error.__cause__, ssl.SSLCertVerificationError):
            return f"{error.__cause__.verify_message}; name its CA with ?cafile= in the URL"
        # The library does not expect the broker to close the connection after the login.
        if isinstance(error, exceptions.InvalidFrameError) and self._stream.was_closed_by_broker:
            return "the virtual host was refused; check the path of the URL and the user's rights"
        return None

    async def publish(
        self,
        body: bytes,
        *,
        exchange: str,
        routing_key: str,
        mandatory: bool,
        properties: dict[str, Any],
    ) -> None:
        """Send a persistent message, and return once the broker has confirmed it."""
        try:
            async with self._until_ended():
                confirm = await self._channel.basic_publish(
                    body,
                    exchange=exchange,
                    routing_key=routing_key,
                    properties=spec.Basic.Properties(delivery_mode=_PERSISTENT, **properties),
                    mandatory=mandatory,
                    wait=False,
                )
        except exceptions.PublishError:
            raise Unroutable from None
        if not isinstance(confirm, spec.Basic.Ack):
            raise ConnectionError("the broker gave no confirm")

    async def consume(self, queue: Queue, prefetch: int, take: Callable[[Message], None]) -> None:
        async def on_message(message: DeliveredMessage) -> None:
            take(Message(message))

        await self._channel.basic_qos(prefetch_count=prefetch)
        await self._channel.basic_consume(queue.name, on_message)

    async def stop_consuming(self) -> None:
        for tag in list(self._channel.consumers):
            await self._channel.basic_cancel(tag)

    async def count_waiting(self, queue: Queue) -> int:
        found = await self._channel.queue_declare(queue.name, passive=True)
        return found.message_count or 0

    async def declare(self, wanted: Queue | Exchange) -> None:
        async with self._until_ended(), self._declaring:
            if wanted in self.declared:
                return
            if isinstance(wanted, Exchange):
                await self._ensure("exchange_declare", wanted.name, exchange_type="topic")
            else:
                await self._ensure("queue_declare", wanted.name)
                for exchange, pattern in wanted.bindings:
                    await self._ensure("exchange_declare", exchange, exchange_type="topic")
                    await self._ask("queue_bind", wanted.name, exchange, pattern)
            self.declared.add(wanted)

    async def _ensure(self, method: str, name: str, **options: Any) -> None:
        """Declare a queue or an exchange. A durable one that an operator made is used as it is."""
        try:
            await self._ask(method, name, durable=True, **options)
        except exceptions.ChannelAccessRefused as refusal:
            try:
                await self._ask(method, name, passive=True)
            except (exceptions.ChannelNotFoundEntity, exceptions.ChannelAccessRefused):
                raise BrokerRefused(f"{refusal}; create it, or grant that right") from None
        except exceptions.ChannelPreconditionFailed as error:
            if _ONLY_OPTIONS_DIFFER not in str(error):
                raise BrokerRefused(f"{error}; delete it, and it will be made anew") from None

    async def _ask(self, method: str, *arguments: str, **options: Any) -> None:
        """Make a request on a channel of its own, because a refusal closes the channel."""
        channel = await self._new_channel()
        await getattr(channel, method)(*arguments, **options)
        await channel.close()

    async def _new_channel(self) -> Channel:
        """A channel of aio-pika's lower layer, which does less work for each message."""
        if self._connection.transport is None:
            raise ConnectionError("closed")
        channel = await self._connection.transport.connection.channel(
            publisher_confirms=True, on_return_raises=True
        )
        return cast(Channel, channel)

    @contextlib.asynccontextmanager
    async def _until_ended(self) -> AsyncIterator[None]:
        """Fail a request that outlives the connection, because no answer can come any more."""
        limit = asyncio.timeout(_LAST_ANSWER_SECONDS if self.ended.done() else None)
        try:
            async with limit:
                self._requests.add(limit)
                yield
        except TimeoutError:
            if not limit.expired():
                raise
            raise ConnectionError("the connection ended before the broker answered") from None
        finally:
            self._requests.discard(limit)

    def _end(self, why: object) -> None:
        if not self.ended.done():
            self.ended.set_result(why)
            for limit in self._requests:
                limit.reschedule(self.ended.get_loop().time() + _LAST_ANSWER_SECONDS)


class _Stream(TransportFactory):
    """Opens one connection's socket, and sees each frame before the library reads it.

    The library hangs up over a property that it cannot read, such as a timestamp in nanoseconds.
    That message would come first on each new connection and block its queue, so such properties
    are hidden here.
    """

    was_closed_by_broker = False
    _frame = b""
    _position = 0

    async def create(
        self, url: URL, **kwargs: Any
    ) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        factory = TLSTransportFactory() if url.scheme == "amqps" else TCPTransportFactory()
        self._reader, writer = await factory.create(url, **kwargs)
        return cast(asyncio.StreamReader, self), writer

    def at_eof(self) -> bool:
        return self._reader.at_eof()

    async def readexactly(self, size: int) -> bytes:
        """The next part of a frame. The library never reads across the end of one."""
        if self._position >= len(self._frame):
            self._frame, self._position = await self._next_frame(), 0
        start = self._position
        self._position += size
        return self._frame[start : self._position]

    async def _next_frame(self) -> bytes:
        start = await self._reader.readexactly(_FRAME_START.size)
        if start.startswith(b"AMQP"):  # This is no frame: the server speaks another version.
            return start
        kind, _, size = _FRAME_START.unpack(start)
        content = await self._reader.readexactly(size + 1)  # One more byte ends each frame.
        if kind == FRAME_HEADER:
            content = _without_unreadable_properties(content)
        elif kind == FRAME_METHOD and content.startswith(_CONNECTION_CLOSE):
            self.was_closed_by_broker = True
        return start + content


def _without_unreadable_properties(header: bytes) -> bytes:
    """A message's header, with its last properties switched off until the rest can be read."""
    while flags := int.from_bytes(header[_PROPERTY_FLAGS]):
        try:
            ContentHeader().unmarshal(header)
            break
        except Exception:
            changed = bytearray(header)
            changed[_PROPERTY_FLAGS] = (flags & (flags - 1)).to_bytes(2)  # Clears the lowest bit.
            header = bytes(changed)
    return header
