"""Publishes messages so that each is confirmed, or else its sender knows how far it got."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sagafsm.transports.cloudevents import CONTENT_TYPE
from sagafsm.transports.rabbitmq.channel import NOT_FOUND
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


class Publisher:
    """Publishes over a link, through any outage of the broker."""

    def __init__(self, link: Link) -> None:
        self._link, self._warnings = link, Warnings()
        self._refused = _RefusedSize(float("inf"), "", 0.0)
        self._unanswered: dict[object, str] = {}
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
        destination, full_until = exchange or routing_key, time.monotonic() + wait_for_room
        maybe_sent, was_returned, pause, why = False, False, 0.0, "no confirm came in time"
        token = object()
        try:
            async with asyncio.timeout(timeout):
                while True:
                    self._check_size(body, maybe_sent)
                    connection, sent_before = await self._link.connection(), maybe_sent
                    pause = min(2 * pause + 0.01, _LONGEST_PAUSE)
                    try:
                        for wanted in needs:
                            if wanted not in connection.declared:
                                await connection.declare(wanted)
                        channel = await connection.channel_to(destination)
                        maybe_sent = True
                        try:
                            return await channel.publish(
                                body, exchange, routing_key, mandatory, properties
                            )
                        except QueueFull:
                            # A queue whose node dies is reported in the same way as a full one,
                            # and that queue may have passed the message on.
                            if not exchange:
                                await connection.require(routing_key)
                            raise
                    except Interrupted as error:
                        why = self._warn(destination, error)
                        if isinstance(error, Unanswered):
                            self._unanswered[token] = f"{destination} takes no messages ({why})."
                        elif error.code == NOT_FOUND:
                            connection.declared.difference_update(needs)
                        if repeat and maybe_sent:
                            body = repeat()
                    except Unconfirmed as error:
                        maybe_sent = sent_before or error.maybe_sent
                        if isinstance(error, Unroutable) and needs and not was_returned:
                            connection.declared.difference_update(needs)  # Someone deleted them.
                            was_returned = True
                            continue
                        why = self._warn(destination, error)
                        if isinstance(error, TooLarge):
                            until = time.monotonic() + SIZE_LIMIT_SECONDS
                            self._refused = _RefusedSize(len(body), why, until)
                        has_time = time.monotonic() + pause < full_until
                        if not (isinstance(error, QueueFull) and has_time):
                            raise type(error)(why, maybe_sent) from None
                    await asyncio.sleep(pause)
        except BrokerRefused as error:
            raise Unconfirmed(self._warn(destination, error), maybe_sent) from None
        except TimeoutError:
            raise Unconfirmed(self._link.trouble or why, maybe_sent) from None
        finally:
            self._unanswered.pop(token, None)

    def _check_size(self, body: bytes, maybe_sent: bool) -> None:
        """Too large a message closes the channel under the others, so it must not go again."""
        if len(body) >= self._refused.size and time.monotonic() < self._refused.until:
            raise TooLarge(self._refused.reason, maybe_sent)

    def _warn(self, destination: str, error: Exception) -> str:
        """Log a failure, unless the link tells of it. Returns it as text."""
        why = self._link.address.describe(error)
        if not self._link.trouble:
            self._warnings.warn(destination, f"A message did not reach {destination!r}: {why}.")
        return why
