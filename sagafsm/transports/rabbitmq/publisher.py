"""Publishes messages so that each is confirmed, or else its sender knows how far it got."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sagafsm.transports.cloudevents import CONTENT_TYPE
from sagafsm.transports.rabbitmq.channel import NOT_FOUND
from sagafsm.transports.rabbitmq.connection import Connection
from sagafsm.transports.rabbitmq.failures import (
    BrokerRefused,
    Interrupted,
    QueueFull,
    TooLarge,
    Unanswered,
    Unconfirmed,
    Unroutable,
)
from sagafsm.transports.rabbitmq.link import Link
from sagafsm.transports.rabbitmq.queues import Exchange, Queue
from sagafsm.transports.rabbitmq.reporting import Warnings

SIZE_LIMIT_SECONDS = 30.0
"""How long a refused size is remembered. An operator may raise the limit."""

_LONGEST_PAUSE = 1.0


class _RefusedSize(NamedTuple):
    size: float
    reason: str
    until: float


@dataclass(slots=True, eq=False)
class _Outgoing:
    """A message, and what its tries so far have come to."""

    body: bytes
    exchange: str
    routing_key: str
    needs: Sequence[Queue | Exchange]
    mandatory: bool
    properties: dict[str, Any]
    maybe_sent: bool = False
    """Whether some try may have put it in a queue."""
    was_returned: bool = False
    why: str = "no confirm came in time"
    """Why the last try failed."""

    @property
    def destination(self) -> str:
        return self.exchange or self.routing_key

    async def try_once(self, connection: Connection) -> None:
        """A try counts as sent from when it is written until the broker says that it was not."""
        for wanted in self.needs:
            if wanted not in connection.declared:
                await connection.declare(wanted)
        channel = await connection.channel_to(self.destination)
        sent_before, self.maybe_sent = self.maybe_sent, True
        try:
            await channel.publish(
                self.body, self.exchange, self.routing_key, self.mandatory, self.properties
            )
        except Unconfirmed as error:
            # A queue whose node dies is reported in the same way as a full one, and that queue
            # may have passed the message on. `require` then raises `Interrupted`.
            if isinstance(error, QueueFull) and not self.exchange:
                await connection.require(self.routing_key)
            self.maybe_sent = sent_before or error.maybe_sent
            raise


class Publisher:
    """Publishes over a link, through any outage of the broker."""

    def __init__(self, link: Link) -> None:
        self._link, self._warnings = link, Warnings()
        self._refused = _RefusedSize(float("inf"), "", 0.0)
        self._unanswered: dict[_Outgoing, str] = {}
        """For each publish under way that the broker has left without an answer, a sentence."""

    @property
    def trouble(self) -> str | None:
        return self._link.trouble or next(iter(self._unanswered.values()), None)

    async def publish(
        self,
        body: bytes,
        routing_key: str,
        *,
        exchange: str = "",
        needs: Sequence[Queue | Exchange] = (),
        timeout: float | None = None,
        wait_for_room: float = 0.0,
        repeat: Callable[[], bytes] | None = None,
        mandatory: bool = True,
        **properties: Any,
    ) -> None:
        """Return once a queue has the message on disk, or raise `Unconfirmed`.

        `needs` are declared first. It waits for a broker that is down, and sends again after a
        lost confirm: `repeat` gives the body for that, if a copy must say that it is one. A full
        queue is tried again for `wait_for_room` seconds. Without `mandatory`, it is fine if no
        queue takes the message.
        """
        properties.setdefault("content_type", CONTENT_TYPE)
        message = _Outgoing(body, exchange, routing_key, needs, mandatory, properties)
        try:
            async with asyncio.timeout(timeout):
                await self._keep_trying(message, time.monotonic() + wait_for_room, repeat)
        except BrokerRefused as error:
            raise Unconfirmed(self._warn(message.destination, error), message.maybe_sent) from None
        except TimeoutError:
            raise Unconfirmed(self._link.trouble or message.why, message.maybe_sent) from None
        finally:
            self._unanswered.pop(message, None)

    async def _keep_trying(
        self, message: _Outgoing, full_until: float, repeat: Callable[[], bytes] | None
    ) -> None:
        pause = 0.0
        while True:
            self._check_size(message)
            connection = await self._link.connection()
            pause = min(2 * pause + 0.01, _LONGEST_PAUSE)
            try:
                return await message.try_once(connection)
            except Interrupted as error:
                self._note_failure(message, error)
                if error.code == NOT_FOUND:
                    connection.declared.difference_update(message.needs)
                if repeat and message.maybe_sent:
                    message.body = repeat()
            except Unconfirmed as error:
                if isinstance(error, Unroutable) and message.needs and not message.was_returned:
                    connection.declared.difference_update(message.needs)  # Someone deleted them.
                    message.was_returned = True
                    continue
                self._note_failure(message, error)
                if not (isinstance(error, QueueFull) and time.monotonic() + pause < full_until):
                    raise type(error)(message.why, message.maybe_sent) from None
            await asyncio.sleep(pause)

    def _note_failure(self, message: _Outgoing, error: Exception) -> None:
        """Log a failed try, and keep what it says about the broker."""
        why = message.why = self._warn(message.destination, error)
        if isinstance(error, Unanswered):
            self._unanswered[message] = f"{message.destination} takes no messages ({why})."
        elif isinstance(error, TooLarge):
            until = time.monotonic() + SIZE_LIMIT_SECONDS
            self._refused = _RefusedSize(len(message.body), why, until)

    def _check_size(self, message: _Outgoing) -> None:
        """Too large a message closes the channel under the others, so it must not go again."""
        if len(message.body) >= self._refused.size and time.monotonic() < self._refused.until:
            raise TooLarge(self._refused.reason, message.maybe_sent)

    def _warn(self, destination: str, error: Exception) -> str:
        """Log a failure, unless the link tells of it. Returns it as text."""
        why = self._link.address.describe(error)
        if not self._link.trouble:
            self._warnings.warn(destination, f"A message did not reach {destination!r}: {why}.")
        return why
