"""Everything that sagafsm does over HTTP.

transport       The runner's side: each attempt is one POST
responses       What a response means for the call
driver          What a client library must do, and what its failures mean
with_aiohttp    The built-in client
with_httpx      A user's own client
open_requests   Keeps a participant's requests within its share of the connections
pools           The connections that participants share
outages         Logs that a participant is in trouble
app             The participant's side, as an ASGI app
server          Runs that app on a port of its own
connections     Ends that server's connections if they send no proper request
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
