"""One connection to RabbitMQ that comes back by itself, and the queues declared over it."""

import asyncio
import contextlib
import logging
import math
import ssl
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, cast
from urllib.parse import parse_qs

from sagafsm import limits
from sagafsm.errors import DefinitionError, MissingExtra, SagaError
from sagafsm.support import urls
from sagafsm.transports.drivers import is_ours, split_url, unlogged

try:
    import aio_pika
    from aio_pika.abc import AbstractConnection
    from aiormq import Channel, exceptions, spec
    from yarl import URL
except ImportError:
    raise MissingExtra("RabbitMQ", "rabbitmq") from None

log = logging.getLogger("sagafsm.rabbitmq")

_CONNECT_SECONDS = 10.0
_CLOSE_SECONDS = 2.5
_LONGEST_PAUSE = 2.0
_HEARTBEAT_SECONDS = 20

_read_properties = spec.Basic.Properties.unmarshal


def _read_what_can_be_read(self: spec.Basic.Properties, flags: int, data: bytes) -> None:
    """The driver hangs up over a property that it cannot read, such as a timestamp in
    nanoseconds. That message would come first on each new connection, and block its queue.
    """
    try:
        _read_properties(self, flags, data)
    except Exception:
        if not is_ours():
            raise


spec.Basic.Properties.unmarshal = _read_what_can_be_read  # type: ignore[method-assign, assignment]


class Queue(NamedTuple):
    """A durable queue. `bindings` are (topic exchange, pattern) pairs."""

    name: str
    bindings: tuple[tuple[str, str], ...] = ()


class Exchange(NamedTuple):
    """A durable topic exchange."""

    name: str


class BrokerRefused(SagaError):
    """The broker says no, or the link was closed. Waiting will not help."""


def raise_if_cancelled(error: BaseException) -> None:
    """The driver also ends what waits on a closed channel with `CancelledError`."""
    task = asyncio.current_task()
    if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
        raise error


class Session:
    """A connection and its one channel, for as long as both work."""

    def __init__(self, connection: AbstractConnection, channel: Channel) -> None:
        self.connection, self.channel = connection, channel
        self.declared: set[Queue | Exchange] = set()
        self.ended: asyncio.Future[object] = asyncio.get_running_loop().create_future()
        self._declaring = asyncio.Lock()
        channel.closing.add_done_callback(
            lambda closing: self.end(None if closing.cancelled() else closing.exception())
        )

    def end(self, why: object) -> None:
        if not self.ended.done():
            self.ended.set_result(why)

    async def declare(self, wanted: Queue | Exchange) -> None:
        async with self._declaring:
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
        """One that an operator made is used as it is, such as a quorum queue, if it is durable."""
        try:
            await self._ask(method, name, durable=True, **options)
        except exceptions.ChannelAccessRefused as refusal:
            try:
                await self._ask(method, name, passive=True)
            except (exceptions.ChannelNotFoundEntity, exceptions.ChannelAccessRefused):
                raise BrokerRefused(f"{refusal}; create it, or grant that right") from None
        except exceptions.ChannelPreconditionFailed as error:
            if "inequivalent arg 'x-" not in str(error):
                raise BrokerRefused(f"{error}; delete it, and it will be made anew") from None

    async def _ask(self, method: str, *arguments: str, **options: Any) -> None:
        """On a channel of its own, because a refusal closes the channel."""
        channel = await _channel(self.connection)
        await getattr(channel, method)(*arguments, **options)
        await channel.close()


class Link:
    """`prepare` runs on each new session, before anyone else gets it."""

    def __init__(
        self,
        url: str,
        name: str,
        tls: ssl.SSLContext | None = None,
        prepare: Callable[[Session], Awaitable[None]] | None = None,
    ) -> None:
        self._parts = split_url(url, ("amqp", "amqps"))
        if tls and self._parts.scheme == "amqp":
            raise DefinitionError(f"tls= has no effect on {urls.public(url)}; use amqps://.")
        self._name, self._tls, self._prepare = name, tls, prepare
        self._session: Session | None = None
        self._changed = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._hanging_up: asyncio.Task[None] | None = None
        self.address = urls.public(self._parts.geturl())
        self.problem = "no connection yet"

    async def open(self) -> None:
        """Return after the first try. A broker that is down is no error; one that refuses is."""
        loop = asyncio.get_running_loop()
        tried: asyncio.Future[BrokerRefused | None] = loop.create_future()
        with unlogged("aiormq.connection", "aiormq.channel", "aio_pika.connection"):
            self._task = loop.create_task(self._keep_up(tried), name=self._name)
        self._task.add_done_callback(lambda _: self._changed.set())
        if refusal := await asyncio.shield(tried):
            raise refusal

    async def session(self) -> Session:
        """Wait for one that works. Raises `BrokerRefused` if the link is not open."""
        while not (now := self._session) or now.ended.done() or now.channel.is_closed:
            if self._task is None or self._task.done():
                raise BrokerRefused(f"The connection to RabbitMQ at {self.address} is closed.")
            self._changed.clear()
            await self._changed.wait()
        return now

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        if self._hanging_up:
            await asyncio.wait([self._hanging_up])

    def describe(self, error: object) -> str:
        text = str(error or "") or ("timed out" if isinstance(error, TimeoutError) else "closed")
        return limits.printable(urls.scrubbed(text, self._parts.geturl()))[:400]

    async def _keep_up(self, tried: "asyncio.Future[BrokerRefused | None]") -> None:
        loop, pause, said = asyncio.get_running_loop(), 0.0, -math.inf
        while True:
            connection = session = None
            began = loop.time()
            try:
                async with asyncio.timeout(_CONNECT_SECONDS):
                    connection = self._new_connection()
                    await connection.connect()
                    session = Session(connection, await _channel(connection))
                    if self._prepare:
                        await self._prepare(session)
                self._session = session
                self._changed.set()
                if not tried.done():
                    tried.set_result(None)
                if said > -math.inf:
                    log.warning("%s: RabbitMQ at %s is back.", self._name, self.address)
                    said = -math.inf
                self.problem = self.describe(await asyncio.shield(session.ended))
            except (Exception, asyncio.CancelledError) as error:
                raise_if_cancelled(error)
                self.problem = self.describe(error)
                if not tried.done():
                    refusal = self._refusal(error)
                    tried.set_result(refusal)
                    if refusal:
                        return
            finally:
                self._session = None
                if connection:
                    self._hanging_up = loop.create_task(_hang_up(connection, session))
                    await asyncio.shield(self._hanging_up)  # `close` may come in the middle.
            if loop.time() - said > 30:
                said = loop.time()
                message = "%s: RabbitMQ at %s is out of reach (%s). Trying until it is back."
                log.warning(message, self._name, self.address, self.problem)
            pause = 0.05 if loop.time() - began > 5 else min(2 * pause + 0.05, _LONGEST_PAUSE)
            await asyncio.sleep(pause)

    def _new_connection(self) -> AbstractConnection:
        query = self._parts.query
        if "heartbeat" not in parse_qs(query):
            query = f"{query}&heartbeat={_HEARTBEAT_SECONDS}".lstrip("&")
        return aio_pika.Connection(
            URL(self._parts._replace(query=query).geturl()),
            ssl_context=self._tls,
            client_properties={"connection_name": self._name},
        )

    def _refusal(self, error: BaseException) -> BrokerRefused | None:
        if isinstance(error, BrokerRefused | exceptions.ChannelAccessRefused):
            why = self.problem
        elif isinstance(
            error, exceptions.ProbableAuthenticationError | exceptions.AuthenticationError
        ):
            why = "the login was refused; check the user and the password in the URL"
        elif isinstance(error.__cause__, ssl.SSLCertVerificationError):
            why = f"{error.__cause__.verify_message}; name its CA with ?cafile= in the URL"
        elif isinstance(error, exceptions.InvalidFrameError) and "OpenOk" in str(error):
            why = "the virtual host was refused; check the path of the URL and the user's rights"
        else:
            return None
        return BrokerRefused(f"RabbitMQ at {self.address} cannot be used: {why}.")


async def _channel(connection: AbstractConnection) -> Channel:
    """A channel of aio-pika's lower layer, which does less work for each message."""
    if connection.transport is None:
        raise ConnectionError("closed")
    channel = await connection.transport.connection.channel(
        publisher_confirms=True, on_return_raises=True
    )
    return cast(Channel, channel)


async def _hang_up(connection: AbstractConnection, session: Session | None) -> None:
    """The channel goes first, which flushes its acknowledgements. A hung broker is not awaited."""
    for close in (session.channel.close, connection.close) if session else (connection.close,):
        closing = asyncio.ensure_future(close())
        await asyncio.wait([closing], timeout=_CLOSE_SECONDS)
        closing.cancel()
        with contextlib.suppress(asyncio.CancelledError, asyncio.InvalidStateError):
            closing.exception()
