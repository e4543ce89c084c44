"""Runs pika on an asyncio transport, through the methods that every pika adapter implements.

pika's own asyncio adapter makes a system call for each frame, starts a thread for each connection,
and has no way to drop a connection that has gone silent.
"""

import asyncio
import functools
from collections.abc import Callable
from typing import Any, cast

from sagafsm.errors import MissingExtra
from sagafsm.transports.drivers import unlogged

try:
    import pika
    import pika.connection
    import pika.exceptions
except ImportError:
    raise MissingExtra("RabbitMQ", "rabbitmq") from None

__all__ = ["Adapter", "pika", "quietly"]

quietly = functools.partial(
    unlogged, "pika.connection", "pika.channel", "pika.callback", "pika.heartbeat"
)
"""Keeps pika's own account of our connections out of the log."""


class Adapter(pika.connection.Connection, asyncio.Protocol):
    """A pika connection that is also the protocol for `loop.create_connection`."""

    def __init__(
        self,
        parameters: pika.ConnectionParameters,
        on_open: Callable[[], None],
        on_end: Callable[[BaseException], None],
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._socket: asyncio.Transport | None = None
        self._frames: list[bytes] = []
        self._was_dropped = False
        super().__init__(
            parameters,
            on_open_callback=lambda _: on_open(),
            on_open_error_callback=lambda _, error: on_end(error),
            on_close_callback=lambda _, error: on_end(error),
            internal_connection_workflow=False,
        )

    @property
    def bytes_unsent(self) -> int:
        return self._socket.get_write_buffer_size() if self._socket else 0

    def drop(self, why: Exception) -> None:
        """End the connection without waiting for the broker."""
        if self._socket and not self._was_dropped:
            self._terminate_stream(why)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast(asyncio.Transport, transport)
        self._on_stream_connected()

    def data_received(self, data: bytes) -> None:
        try:
            self._on_data_available(data)
        except Exception as error:  # asyncio would log it, and its text may quote a message.
            self.drop(ConnectionError(f"its answer cannot be read: {type(error).__name__}"))

    def connection_lost(self, error: Exception | None) -> None:
        if self._socket:
            self._socket = None
            lost = error or ConnectionError("the connection was closed")
            self._on_stream_terminated(None if self._was_dropped else lost)

    def _adapter_emit_data(self, data: bytes) -> None:
        """Collect the frames of one turn of the event loop, to send them in one system call."""
        if not self._frames:
            self._loop.call_soon(self._flush)
        self._frames.append(data)

    def _flush(self) -> None:
        frames, self._frames = self._frames, []
        if self._socket and not self._socket.is_closing():
            self._socket.write(b"".join(frames))

    def _adapter_connect_stream(self) -> None:
        """There is nothing to do, because asyncio connects."""

    def _adapter_disconnect_stream(self) -> None:
        self._was_dropped = True
        if self._socket:
            self._socket.abort()

    def _adapter_call_later(self, delay: float, callback: Callable[[], Any]) -> object:
        return self._loop.call_later(delay, callback)

    def _adapter_remove_timeout(self, timeout_id: object) -> None:
        cast(asyncio.TimerHandle, timeout_id).cancel()

    def _adapter_add_callback_threadsafe(self, callback: Callable[[], Any]) -> None:
        self._loop.call_soon_threadsafe(callback)

    def _deliver_frame_to_channel(self, value: Any) -> None:
        """Pass on a message whose headers nest too deeply for pika, which would discard it."""
        value.decode_error = None
        super()._deliver_frame_to_channel(value)
