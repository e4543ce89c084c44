"""One connection to RabbitMQ: its channels, what it has declared, and a bound on every wait."""

import asyncio
import contextlib
import functools
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from typing import Any

from sagafsm.transports.rabbitmq.adapter import Adapter, pika
from sagafsm.transports.rabbitmq.address import Address
from sagafsm.transports.rabbitmq.channel import (
    ACCESS_REFUSED,
    NOT_ALLOWED,
    NOT_FOUND,
    PRECONDITION_FAILED,
    Channel,
    interruption,
)
from sagafsm.transports.rabbitmq.failures import BrokerRefused, Interrupted, Unanswered
from sagafsm.transports.rabbitmq.queues import Exchange, Queue
from sagafsm.transports.tls import explained

ANSWER_SECONDS = 30.0
"""How long a channel waits for a confirm, or for the answer to any other request."""
CLOSE_SECONDS = 2.5

_CHECKS = 10
"""`ANSWER_SECONDS` is counted in this many checks, so a blocked event loop uses up only one."""
_MOST_PUBLISHING_CHANNELS = 256

# RabbitMQ has one reply code for a queue that is not durable and for one with other arguments.
# Only its text tells them apart.
_ONLY_ARGUMENTS_DIFFER = "inequivalent arg 'x-"


class Connection:
    """It is never opened again. `on_change` is called during an alarm, and at the end of one."""

    def __init__(self, address: Address, name: str, on_change: Callable[[], None]) -> None:
        self._address, self._on_change = address, on_change
        self._loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[BaseException] = self._loop.create_future()
        """Its result is the reason why the connection stopped working."""
        self.alarm: str | None = None
        """Why the broker reads nothing from this connection, while it lacks memory or disk."""
        self.declared: set[Queue | Exchange] = set()
        self._opened: asyncio.Future[None] = self._loop.create_future()
        self._adapter = Adapter(
            address.parameters(name), lambda: self._opened.set_result(None), self._on_end
        )
        self._adapter.add_on_connection_blocked_callback(self._on_alarm)
        self._adapter.add_on_connection_unblocked_callback(self._on_alarm)
        self._channels: set[Channel] = set()
        self._publishing: dict[int, Channel] = {}
        self._places: dict[str, int] = {}
        self._under_way: dict[Hashable, asyncio.Task[None]] = {}
        self._next_check: asyncio.TimerHandle | None = None
        self._bytes_out = 0

    async def open(self) -> None:
        """Connect and log in. Raises `BrokerRefused` if waiting would not help."""
        host, port, tls = self._address.host, self._address.port, self._address.tls()
        try:
            await self._loop.create_connection(lambda: self._adapter, host, port, ssl=tls)
            either: list[asyncio.Future[Any]] = [self._opened, self.ended]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if self.ended.done():
                raise self.ended.result()
        except (OSError, pika.exceptions.AMQPError) as error:
            if why := _why_refused(error):
                raise BrokerRefused(why) from None
            raise
        self._check()

    async def close(self) -> None:
        """Close in good order, so that acknowledgements arrive. A hung broker is not awaited."""
        try:
            if self._adapter.is_open and not self.alarm:
                for channel in list(self._channels):
                    channel.close()
                self._adapter.close()
                await asyncio.wait([self.ended], timeout=CLOSE_SECONDS)
        finally:
            self._adapter.drop(Interrupted("closed"))
        await asyncio.sleep(0)  # asyncio closes the socket in the next turn of the loop.

    @property
    def works(self) -> bool:
        return self._adapter.is_open and not self.alarm

    async def channel(self) -> Channel:
        try:
            channel = Channel(self._adapter)
        except pika.exceptions.AMQPError as error:
            raise Interrupted(f"no channel can be opened: {type(error).__name__}") from None
        self._channels.add(channel)
        channel.ended.add_done_callback(lambda _: self._channels.discard(channel))
        await channel.opened()
        return channel

    @contextlib.asynccontextmanager
    async def spare_channel(self) -> AsyncIterator[Channel]:
        """A channel for a request that may be refused, because a refusal closes the channel."""
        channel = await self.channel()
        try:
            yield channel
        finally:
            channel.close()

    async def channel_to(self, destination: str) -> Channel:
        """The channel that publishes to a queue or an exchange.

        Each has its own while there are enough, so that a closed or slow one harms no other.
        """
        if (place := self._places.get(destination)) is None:
            most = min(_MOST_PUBLISHING_CHANNELS, self._adapter.params.channel_max // 2 or 1)
            place = self._places[destination] = len(self._places) % most
        while not (channel := self._publishing.get(place)) or channel.ended.done():
            await self._once(place, self._open_publishing)
        return channel

    async def count_waiting(self, queue: Queue) -> int:
        return int((await self._ask("queue_declare", queue.name, passive=True)).message_count)

    async def require(self, queue: str) -> None:
        """Raise `Interrupted` if the broker says that the queue is gone, or gives no answer."""
        try:
            await self._once(queue, functools.partial(self._ask, "queue_declare", passive=True))
        except Interrupted as error:
            if error.code != ACCESS_REFUSED:
                raise

    async def declare(self, wanted: Queue | Exchange) -> None:
        if wanted not in self.declared:
            await self._once(wanted, self._declare)

    async def _once(self, key: Hashable, work: Callable[[Any], Awaitable[None]]) -> None:
        """Run `work(key)` once for all who ask meanwhile, even if some of them are cancelled."""

        async def run() -> None:
            try:
                await work(key)
            finally:
                self._under_way.pop(key, None)

        if (task := self._under_way.get(key)) is None or task.done():
            task = self._under_way[key] = self._loop.create_task(run())
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.shield(task)

    async def _open_publishing(self, place: int) -> None:
        channel = await self.channel()
        await channel.use_confirms()
        self._publishing[place] = channel

    async def _declare(self, wanted: Queue | Exchange) -> None:
        if isinstance(wanted, Exchange):
            await self._ensure("exchange_declare", wanted.name, exchange_type="topic")
        else:
            await self._ensure("queue_declare", wanted.name)
            for exchange, pattern in wanted.bindings:
                await self._ensure("exchange_declare", exchange, exchange_type="topic")
                await self._ask("queue_bind", wanted.name, exchange, pattern)
        self.declared.add(wanted)

    async def _ensure(self, method: str, name: str, **options: object) -> None:
        """Declare a queue or an exchange. A durable one that an operator made is used as it is."""
        try:
            await self._ask(method, name, durable=True, **options)
        except Interrupted as error:
            if error.code == ACCESS_REFUSED:
                if not await self._exists(method, name):
                    raise BrokerRefused(f"{error}; create it, or grant that right") from None
            elif error.code != PRECONDITION_FAILED:
                raise
            elif _ONLY_ARGUMENTS_DIFFER not in str(error):
                raise BrokerRefused(f"{error}; delete it, and it will be made anew") from None

    async def _exists(self, method: str, name: str) -> bool:
        try:
            await self._ask(method, name, passive=True)
        except Interrupted as error:
            if error.code in (NOT_FOUND, ACCESS_REFUSED):
                return False
            raise
        return True

    async def _ask(self, method: str, *arguments: str, **options: object) -> Any:
        async with self.spare_channel() as channel:
            return await channel.ask(method, *arguments, **options)

    def _check(self) -> None:
        """End each channel that has waited too long. Heartbeats find only a silent connection."""
        self._next_check = self._loop.call_later(ANSWER_SECONDS / _CHECKS, self._check)
        unsent, before = self._adapter.bytes_unsent, self._bytes_out
        self._bytes_out = self._adapter.bytes_sent - unsent
        if self.alarm:
            self._on_change()
        if self.alarm or (unsent and self._bytes_out != before):
            return  # The broker has not read the requests yet.
        for channel in list(self._channels):
            channel.checks_unanswered = channel.checks_unanswered + 1 if channel.is_waiting else 0
            if channel.checks_unanswered > _CHECKS:
                why = Unanswered(f"the broker gave no answer in {ANSWER_SECONDS:g} s")
                if channel.is_opening:  # No queue is involved, so the connection is at fault.
                    self._adapter.drop(why)
                channel.end(why)

    def _on_alarm(self, _: object, frame: Any) -> None:
        is_blocked = isinstance(frame.method, pika.spec.Connection.Blocked)
        self.alarm = self._address.describe(frame.method.reason) if is_blocked else None
        self._on_change()

    def _on_end(self, error: BaseException) -> None:
        if self._next_check:
            self._next_check.cancel()
        # pika wraps what the broker said during the login in a guess of its own.
        cause = error.__cause__ or error
        is_plain = isinstance(cause, OSError | pika.exceptions.AuthenticationError)
        self.ended.set_result(cause if is_plain else interruption(cause))


def _why_refused(error: BaseException) -> str | None:
    """What to tell the user about a failure to connect, or None if waiting may mend it."""
    code = error.code if isinstance(error, Interrupted) else None
    if code == ACCESS_REFUSED or isinstance(error, pika.exceptions.AuthenticationError):
        return "the login was refused; check the user and the password in the URL"
    if code == NOT_ALLOWED:
        advice = "check the path of the URL and the user's rights"
        return f"the virtual host was refused ({error}); {advice}"
    if isinstance(error, ssl.SSLEOFError):  # A broker that is starting or stopping hangs up.
        return None
    return explained(error, how_to_trust="name its CA with ?cafile= in the URL")
