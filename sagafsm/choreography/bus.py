"""Chooses the peers' event bus, and has one in memory. `transports.bus` says what a bus does."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable, Sequence

from sagafsm.transports import schemes
from sagafsm.transports.bus import Bus, BusConnection, Mailbox, Receive, Words

__all__ = ["Bus", "BusConnection", "Mailbox", "MemoryBus", "Receive", "Words", "bus_for"]


def bus_for(bus: Bus | str) -> Bus:
    return schemes.bus_for_url(bus) if isinstance(bus, str) else bus


class MemoryBus:
    """A bus for tests and demos. Peers on one event loop share it, and it outlasts each of them."""

    def __init__(self) -> None:
        self._mailboxes: dict[Words, Mailbox] = {}
        self._subscribers: dict[Words, list[Mailbox]] = {}
        """The mailboxes for each topic that has been published since the last one was added."""
        self._waiting: dict[Words, deque[bytes]] = defaultdict(deque)
        self._readers: dict[Words, dict[BusConnection, Callable[[bytes], None]]] = defaultdict(dict)

    async def join(self, mailboxes: Sequence[Mailbox], receive: Receive) -> BusConnection:
        line = _MemoryLine(self, mailboxes, receive)
        for mailbox in mailboxes:
            self._add(mailbox)
            self._readers[mailbox.name][line] = line.reader(mailbox)
            self._redeliver(mailbox)
        try:
            if line._reading:
                await asyncio.wait(line._reading)
        except BaseException:
            await line.close()
            raise
        return line

    def _add(self, mailbox: Mailbox) -> None:
        if self._mailboxes.get(mailbox.name) != mailbox:
            self._mailboxes[mailbox.name] = mailbox
            self._subscribers.clear()

    def _subscribers_of(self, topic: Words) -> list[Mailbox]:
        if topic not in self._subscribers:
            self._subscribers[topic] = [
                mailbox
                for mailbox in self._mailboxes.values()
                if any(topic[: len(start)] == start for start in mailbox.topics)
            ]
        return self._subscribers[topic]

    def _redeliver(self, mailbox: Mailbox) -> None:
        if self._readers[mailbox.name]:
            for body in self._waiting.pop(mailbox.name, ()):
                self.put(mailbox, body)

    def put(self, mailbox: Mailbox, body: bytes) -> None:
        """Every message passes through here, so a test can override it to delay or repeat some."""
        self._add(mailbox)
        if readers := self._readers[mailbox.name]:
            newest_reader = next(reversed(readers.values()))
            newest_reader(body)
        else:
            self._waiting[mailbox.name].append(body)


class _MemoryLine:
    """One peer's connection to a `MemoryBus`. A message that it fails to take is put back."""

    trouble: str | None = None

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
        for mailbox in self._bus._subscribers_of(topic):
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
