"""A connection to RabbitMQ that is opened again whenever it is lost."""

import asyncio
import errno
import ssl

from sagafsm.transports.rabbitmq.adapter import quietly
from sagafsm.transports.rabbitmq.address import Address
from sagafsm.transports.rabbitmq.connection import Connection
from sagafsm.transports.rabbitmq.failures import BrokerRefused
from sagafsm.transports.rabbitmq.reporting import Warnings, log

CONNECT_SECONDS = 10.0
"""For looking up the host, connecting, TLS and the login together."""

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0
_STABLE_SECONDS = 5.0
_OUT_OF_SOCKETS = errno.EMFILE, errno.ENFILE, errno.ENOBUFS


class Pauses:
    """The growing pauses between tries. They start again after a try that lasted a while."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._pause, self._began = 0.0, self._loop.time()

    async def wait(self) -> None:
        if self._loop.time() - self._began > _STABLE_SECONDS:
            self._pause = 0.0
        self._pause = min(2 * self._pause + _FIRST_PAUSE, _LONGEST_PAUSE)
        await asyncio.sleep(self._pause)
        self._began = self._loop.time()


class Link:
    """Keeps one connection open."""

    def __init__(self, url: str, name: str, tls: ssl.SSLContext | None = None) -> None:
        self.address, self._name = Address(url, tls), name
        self.lack: str | None = None
        """What this process itself lacks, while that is why there is no connection."""
        self._problem = "no connection yet"
        self._connection: Connection | None = None
        self._changed = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._warnings = Warnings()

    @property
    def trouble(self) -> str | None:
        """Why the link cannot be used, while it is open."""
        connection = self._connection
        if self._task is None or self._task.done() or (connection and connection.works):
            return None
        if connection and connection.alarm:
            return f"RabbitMQ at {self.address.public} takes no messages ({connection.alarm})."
        why = self._problem
        if connection and connection.ended.done():
            why = self.address.describe(connection.ended.result())
        return f"RabbitMQ at {self.address.public} is out of reach ({why})."

    async def open(self) -> None:
        """Return after the first try. A broker that is down is no error; one that refuses is."""
        loop = asyncio.get_running_loop()
        tried: asyncio.Future[BrokerRefused | None] = loop.create_future()
        with quietly():
            self._task = loop.create_task(self._keep_up(tried), name=self._name)
        self._task.add_done_callback(lambda _: self._changed.set())
        if refusal := await asyncio.shield(tried):
            raise refusal

    async def connection(self) -> Connection:
        """Wait for a connection that works. Raises `BrokerRefused` if the link is not open."""
        while not (self._connection and self._connection.works):
            if self._task is None or self._task.done():
                where = self.address.public
                raise BrokerRefused(f"The connection to RabbitMQ at {where} is closed.")
            self._changed.clear()
            await self._changed.wait()
        return self._connection

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    def refusal(self, error: Exception) -> BrokerRefused:
        """A refusal at the start, as the user is told of it."""
        why = self.address.describe(error)
        return BrokerRefused(f"RabbitMQ at {self.address.public} cannot be used: {why}.")

    async def _keep_up(self, tried: "asyncio.Future[BrokerRefused | None]") -> None:
        """Connect again and again. `tried` gets the result of the first try."""
        pauses = Pauses()
        while True:
            connection = Connection(self.address, self._name, self._on_change)
            try:
                async with asyncio.timeout(CONNECT_SECONDS):
                    await connection.open()
                self._connection, self.lack, self._problem = connection, None, "closed"
                self._on_change()
                if not tried.done():
                    tried.set_result(None)
                self._problem = self.address.describe(await asyncio.shield(connection.ended))
            except Exception as error:
                self._problem = self.address.describe(error)
                self.lack = self._problem if _is_our_own_lack(error) else None
                if not tried.done():
                    if isinstance(error, BrokerRefused):
                        tried.set_result(self.refusal(error))
                        return
                    tried.set_result(None)
            finally:
                self._connection = None
                await connection.close()
            self._on_change()
            await pauses.wait()

    def _on_change(self) -> None:
        self._changed.set()
        if trouble := self.trouble:
            self._warnings.warn(self._name, f"{self._name}: {trouble} Trying until it is back.")
        elif self._warnings.is_over(self._name):
            log.warning("%s: RabbitMQ at %s is back.", self._name, self.address.public)


def _is_our_own_lack(error: Exception) -> bool:
    if isinstance(error, OSError):
        return error.errno in _OUT_OF_SOCKETS
    return type(error) is RuntimeError  # There is no thread in which to look up the host.
