"""What the transport asks of an HTTP client library, and what the failure of a request means.

A driver only moves bytes, and says how far a request got. The rules are here, once for all.
"""

import errno
import re
import socket
from collections.abc import AsyncIterable, Mapping
from typing import Protocol

from sagafsm.errors import BadData, NoCapacity
from sagafsm.messages import error_text
from sagafsm.transports import tls
from sagafsm.transports.cloudevents import BYTE_ORDER_MARK, MESSAGE_BYTES
from sagafsm.transports.drivers import causes_of
from sagafsm.transports.http.responses import Response

_SHORTAGES = frozenset({errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM})
_QUERY = re.compile(r"\?\S+")


class Driver(Protocol):
    """Makes requests. It follows no redirect, keeps no cookie, and never repeats a request."""

    def open(self) -> None: ...

    async def post(
        self, url: str, body: bytes, headers: Mapping[str, str], *, connect_timeout: float
    ) -> Response:
        """Make one request. Raises what `failure` gives, or `BadData` for too large a response.

        Only the connecting has a time limit, because a late success still counts.
        """

    async def close(self) -> None: ...


class NoResponse(Exception):
    """A request got no whole response. The message may quote the server; `for_log` does not."""

    def __init__(self, message: str, *, for_log: str, maybe_sent: bool) -> None:
        super().__init__(message)
        self.for_log, self.maybe_sent = for_log, maybe_sent


def failure(error: Exception, *, maybe_sent: bool, how_to_trust: str) -> NoResponse | NoCapacity:
    """What to raise for a library's error. `how_to_trust` says how this driver is given a CA."""
    causes = causes_of(error)
    if not maybe_sent and (shortage := _shortage_among(causes)):
        return NoCapacity(f"this process cannot open a socket ({shortage.strerror})")
    about_tls = tls.explained(error, how_to_trust) or tls.hang_up_in(error)
    text = about_tls or _QUERY.sub("", error_text(error))
    for_log = text if about_tls or not maybe_sent else f"it broke off ({type(error).__name__})"
    return NoResponse(text, for_log=for_log, maybe_sent=maybe_sent)


def _shortage_among(causes: list[BaseException]) -> OSError | None:
    try:
        # A name lookup, or a try at several addresses, hides the number of its error.
        socket.socket().close()
    except OSError as error:
        causes = [*causes, error]
    errors = (each for each in causes if type(each) is OSError)  # A subclass has other numbers.
    return next((each for each in errors if each.errno in _SHORTAGES), None)


async def body_of(chunks: AsyncIterable[bytes]) -> bytes:
    """A response's body. Raises `BadData` as soon as it is too large."""
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > MESSAGE_BYTES:
            raise BadData(f"oversized: over the limit of {MESSAGE_BYTES:,} bytes")
    return bytes(body).removeprefix(BYTE_ORDER_MARK)
