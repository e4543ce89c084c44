"""What peers need from an event bus, and one in memory."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, Protocol

from sagafsm.errors import DefinitionError
from sagafsm.support import urls

Words = tuple[str, ...]
Receive = Callable[[bytes], Awaitable[None]]


class Mailbox(NamedTuple):
    """A durable queue, which also gets the events whose topics start with one of `topics`."""

    name: Words
    topics: tuple[Words, ...]


class Line(Protocol):
    """One process's connection. Both ways of sending return once the bus has the message."""

    async def send(self, mailbox: Mailbox, body: bytes) -> None:
        """To one mailbox alone, which is created if its owner has never started."""

    async def publish(self, topic: Words, body: bytes) -> None: ...

    async def close(self) -> None: ...


class Bus(Protocol):
    async def join(self, mailboxes: Sequence[Mailbox], receive: Receive) -> Line:
        """A message leaves its mailbox only when `receive` has returned.

        This returns once the messages that were waiting have been received, so that a peer reads
        the replies that came while it was down before it looks at its timers.
        """


def bus_for(bus: Bus | str) -> Bus:
    if not isinstance(bus, str):
        return bus
    if not bus.startswith(("amqp://", "amqps://")):
        shown = repr(urls.public(bus)) if "://" in bus else "that address"
        raise DefinitionError(f"No bus fits {shown}; use amqp://..., or a MemoryBus.")
    from sagafsm.choreography.rabbitmq import RabbitMQBus

    return RabbitMQBus(bus)


class MemoryBus:
    """For tests and demos: peers on one event loop share it, and it outlasts each of them."""

    def __init__(self) -> None:
        self._mailboxes: dict[Words, Mailbox] = {}
        self._waiting: dict[Words, deque[bytes]] = defaultdict(deque)
        self._readers: dict[Words, dict[Line, Callable[[bytes], None]]] = defaultdict(dict)

    async def join(self, mailboxes: Sequence[Mailbox], receive: Receive) -> Line:
        line = _MemoryLine(self, mailboxes, receive)
        for mailbox in mailboxes:
            self._mailboxes[mailbox.name] = mailbox
            self._readers[mailbox.name][line] = line.reader(mailbox)
            self._redeliver(mailbox)
        try:
            if line._reading:
                await asyncio.wait(line._reading)
        except BaseException:
            await line.close()
            raise
        return line

    def _redeliver(self, mailbox: Mailbox) -> None:
        if self._readers[mailbox.name]:
            for body in self._waiting.pop(mailbox.name, ()):
                self.put(mailbox, body)

    def put(self, mailbox: Mailbox, body: bytes) -> None:
        """Every message passes through here, so a test can override it to delay or repeat some."""
        self._mailboxes[mailbox.name] = mailbox
        readers = self._readers[mailbox.name].values()
        next(reversed(readers), self._waiting[mailbox.name].append)(body)


class _MemoryLine:
    def __init__(self, bus: MemoryBus, mailboxes: Sequence[Mailbox], receive: Receive) -> None:
        self._bus, self._mailboxes, self._receive = bus, mailboxes, receive
        self._reading: dict[asyncio.Future[None], tuple[Mailbox, bytes]] = {}

    def reader(self, mailbox: Mailbox) -> Callable[[bytes], None]:
        def read(body: bytes) -> None:
            task = asyncio.ensure_future(self._receive(body))
            self._reading[task] = mailbox, body
            task.add_done_callback(self._finished)

        return read

    def _finished(self, task: "asyncio.Future[None]") -> None:
        mailbox, body = self._reading.pop(task)
        if task.cancelled() or task.exception():
            self._bus._waiting[mailbox.name].append(body)

    async def send(self, mailbox: Mailbox, body: bytes) -> None:
        self._bus.put(mailbox, body)

    async def publish(self, topic: Words, body: bytes) -> None:
        for mailbox in list(self._bus._mailboxes.values()):
            if any(topic[: len(start)] == start for start in mailbox.topics):
                self._bus.put(mailbox, body)

    async def close(self) -> None:
        for mailbox in self._mailboxes:
            self._bus._readers[mailbox.name].pop(self, None)
        tasks = list(self._reading)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for mailbox in self._mailboxes:
            self._bus._redeliver(mailbox)
