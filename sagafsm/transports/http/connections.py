"""The server's side of a connection, with the bounds that uvicorn and httptools do not set."""

import asyncio

from sagafsm.errors import MissingExtra

try:
    from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
except ImportError:
    raise MissingExtra("HTTP", "http") from None

HEAD_BYTES = 64 * 1024
"""The largest request line and headers."""
HEAD_SECONDS = 30.0
"""A connection is closed if it has not begun a request between two checks this far apart."""


class BoundedConnection(HttpToolsProtocol):
    """Closes a connection that is silent, drips its headers, or never ends them.

    All of that comes before the password is checked, and would hold a socket or memory for ever.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_bytes, self._was_used = 0, False
        self._next_check = self.loop.call_later(HEAD_SECONDS, self._check)

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_check.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > HEAD_BYTES:
            self.transport.abort()

    def on_headers_complete(self) -> None:
        self._head_bytes, self._was_used = 0, True
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def _check(self) -> None:
        is_answering = self.cycle is not None and not self.cycle.response_complete
        if is_answering or self._was_used:
            self._was_used = is_answering  # Its response gets a whole interval to go out.
            self._next_check = self.loop.call_later(HEAD_SECONDS, self._check)
        else:
            self.transport.abort()
