"""Everything that sagafsm does over HTTP.

transport   The runner's side: each attempt is one POST
responses   What a response means for the call
driver      The only module that uses the HTTP client library
app         The participant's side, as an ASGI app
server      Runs that app on a port of its own
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sagafsm.transports.http.transport import HTTPTransport

__all__ = ["HTTPTransport"]


def __getattr__(name: str) -> object:
    # The transport is imported on first use, because a participant needs no client library.
    if name == "HTTPTransport":
        from sagafsm.transports.http.transport import HTTPTransport

        return HTTPTransport
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
