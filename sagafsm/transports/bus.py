"""What peers need from an event bus. A bus carries bytes, and knows no saga rules."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, Protocol

from sagafsm.errors import SagaError
from sagafsm.transports.protocol import ReportsTrouble

Words = tuple[str, ...]
"""A name or a topic in parts, which each bus joins and escapes in its own way."""
Receive = Callable[[bytes], Awaitable[None]]


class Oversized(SagaError):
    """A bus raises this for a message that is over its size limit."""


class Mailbox(NamedTuple):
    """A durable queue, which also gets the events whose topics start with one of `topics`."""

    name: Words
    topics: tuple[Words, ...]


class BusConnection(Protocol):
    """One process's connection to a bus. Sending returns once the bus has the message.

    It raises if a queue refuses the message, and it may be cancelled. Many sends run at once, and
    one that waits must hold up no other. A mailbox gives out its messages in the order in which
    the bus took them.

    It may also have the property `trouble`, as `protocol.ReportsTrouble` describes it.
    """

    async def send(self, mailbox: Mailbox, body: bytes) -> None:
        """Send to one mailbox alone, which is created if its owner has never started."""

    async def publish(self, topic: Words, body: bytes) -> None:
        """Send an event to every mailbox that subscribes to its topic."""

    async def close(self) -> None: ...


class Bus(Protocol):
    async def join(self, mailboxes: Sequence[Mailbox], receive: Receive) -> BusConnection:
        """Connect, and read these mailboxes. A message stays until `receive` has returned.

        If a message is delivered again meanwhile, only the end of the later `receive` removes it.

        This returns once the messages that were waiting have been received, so that a peer reads
        the replies that came while it was down before it looks at its timers.
        """


def trouble_of(connection: object) -> str | None:
    """Why a connection's broker is out of reach. None if it is not, or the bus cannot tell."""
    return connection.trouble if isinstance(connection, ReportsTrouble) else None
