"""Serves a participant's handlers from its queue on RabbitMQ."""

import asyncio
import ssl
from collections.abc import Iterable
from typing import Self

from sagafsm.definition import Duration, seconds
from sagafsm.dsl.options import is_duration
from sagafsm.errors import SagaError
from sagafsm.participant.service import Service
from sagafsm.transports.rabbitmq.serving import QueueServer


class RabbitMQParticipant:
    """Serves the commands that `sagas` send to `name`, or else those in `commands`.

    Use it with `async with`. On leaving the block, running handlers get `drain` seconds to finish.
    """

    def __init__(
        self,
        name: str,
        handlers: object,
        url: str,
        *,
        sagas: Iterable[object] = (),
        commands: Iterable[str] = (),
        concurrency: int | None = None,
        drain: Duration = 5.0,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        if not is_duration(drain):
            raise SagaError("drain= must be at least 0.")
        self.service = Service(name, handlers, sagas, commands, concurrency)
        self._url, self._tls, self._drain = url, tls, seconds(drain)
        self._server = QueueServer(self.service, url, tls)  # This refuses a bad URL at once.
        self._is_running = False

    async def __aenter__(self) -> Self:
        if self._is_running:
            raise SagaError("This participant is running already.")
        self._server = QueueServer(self.service, self._url, self._tls)
        await self._server.open()
        self._is_running = True
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._server.close(self._drain)
        finally:
            self._is_running = False

    @property
    def trouble(self) -> str | None:
        """Why it cannot take commands or send replies at present, or None."""
        return self._server.trouble

    async def ready(self) -> None:
        """Wait until it consumes. Entering the block does not wait for a broker that is down."""
        self._require_running()
        await self._server.ready()

    async def serve(self) -> None:
        """Run until cancelled."""
        self._require_running()
        await asyncio.Event().wait()

    def _require_running(self) -> None:
        if not self._is_running:
            raise SagaError("Use the participant inside `async with`.")
