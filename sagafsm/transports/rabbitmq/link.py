"""A connection to RabbitMQ that is opened again whenever it is lost."""

import asyncio
import logging
import ssl
from collections.abc import Awaitable, Callable
from urllib.parse import parse_qs

from sagafsm import limits
from sagafsm.errors import DefinitionError
from sagafsm.support import urls
from sagafsm.transports.drivers import split_url, unlogged
from sagafsm.transports.rabbitmq.driver import (
    LOGGERS,
    BrokerRefused,
    Connection,
    raise_if_cancelled,
)

log = logging.getLogger("sagafsm.rabbitmq")

_CONNECT_SECONDS = 10.0
_HEARTBEAT_SECONDS = 20
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0
_STABLE_SECONDS = 5
"""After a try that lasted this long, the pauses start again from the shortest."""
_SECONDS_BETWEEN_WARNINGS = 30


class Link:
    """Keeps one connection open. `prepare` runs on each new one, before anyone else gets it."""

    def __init__(
        self,
        url: str,
        name: str,
        tls: ssl.SSLContext | None = None,
        prepare: Callable[[Connection], Awaitable[None]] | None = None,
    ) -> None:
        self._parts = split_url(url, ("amqp", "amqps"))
        if tls and self._parts.scheme == "amqp":
            raise DefinitionError(f"tls= has no effect on {urls.public(url)}; use amqps://.")
        self._name, self._tls, self._prepare = name, tls, prepare
        self._connection: Connection | None = None
        self._changed = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._closing: asyncio.Task[None] | None = None
        self._warned_at: float | None = None
        self.address = urls.public(self._parts.geturl())
        self.problem = "no connection yet"
        """The latest thing that went wrong, fit to be shown to the user."""

    async def open(self) -> None:
        """Return after the first try. A broker that is down is no error; one that refuses is."""
        loop = asyncio.get_running_loop()
        tried: asyncio.Future[BrokerRefused | None] = loop.create_future()
        with unlogged(*LOGGERS):
            self._task = loop.create_task(self._keep_up(tried), name=self._name)
        self._task.add_done_callback(lambda _: self._changed.set())
        if refusal := await asyncio.shield(tried):
            raise refusal

    async def connection(self) -> Connection:
        """Wait for a connection that works. Raises `BrokerRefused` if the link is not open."""
        while not (self._connection and self._connection.works):
            if self._task is None or self._task.done():
                raise BrokerRefused(f"The connection to RabbitMQ at {self.address} is closed.")
            self._changed.clear()
            await self._changed.wait()
        return self._connection

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        if self._closing:
            await asyncio.wait([self._closing])

    def describe(self, error: object) -> str:
        """An error as short text, without the URL's secrets."""
        text = str(error or "")
        if not text:
            text = "timed out" if isinstance(error, TimeoutError) else "closed"
        return limits.printable(urls.scrubbed(text, self._parts.geturl()))[:400]

    async def _keep_up(self, tried: "asyncio.Future[BrokerRefused | None]") -> None:
        """Connect again and again. `tried` gets the result of the first try."""
        loop, pause = asyncio.get_running_loop(), 0.0
        while True:
            connection, began = Connection(), loop.time()
            try:
                await self._connect(connection)
                if not tried.done():
                    tried.set_result(None)
                self.problem = self.describe(await asyncio.shield(connection.ended))
            except (Exception, asyncio.CancelledError) as error:
                raise_if_cancelled(error)
                self.problem = self.describe(error)
                if not tried.done():
                    if why := connection.why_refused(error, self.problem):
                        message = f"RabbitMQ at {self.address} cannot be used: {why}."
                        tried.set_result(BrokerRefused(message))
                        return
                    tried.set_result(None)
            finally:
                self._connection = None
                self._closing = loop.create_task(connection.close())
                await asyncio.shield(self._closing)  # `close` may cancel this task meanwhile.
            self._warn_of_outage(loop.time())
            if loop.time() - began > _STABLE_SECONDS:
                pause = 0.0
            pause = min(2 * pause + _FIRST_PAUSE, _LONGEST_PAUSE)
            await asyncio.sleep(pause)

    async def _connect(self, connection: Connection) -> None:
        async with asyncio.timeout(_CONNECT_SECONDS):
            await connection.open(self._url_with_heartbeat(), self._name, self._tls)
            if self._prepare:
                await self._prepare(connection)
        self._connection = connection
        self._changed.set()
        if self._warned_at is not None:
            log.warning("%s: RabbitMQ at %s is back.", self._name, self.address)
            self._warned_at = None

    def _warn_of_outage(self, now: float) -> None:
        if self._warned_at is None or now - self._warned_at > _SECONDS_BETWEEN_WARNINGS:
            self._warned_at = now
            message = "%s: RabbitMQ at %s is out of reach (%s). Trying until it is back."
            log.warning(message, self._name, self.address, self.problem)

    def _url_with_heartbeat(self) -> str:
        query = self._parts.query
        if "heartbeat" not in parse_qs(query):
            query = f"{query}&heartbeat={_HEARTBEAT_SECONDS}".lstrip("&")
        return self._parts._replace(query=query).geturl()
