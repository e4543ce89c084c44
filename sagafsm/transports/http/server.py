"""Serves a participant on a port of its own, for `sagafsm participant`."""

import asyncio
import base64
import contextlib
import hmac
import socket
from collections.abc import Iterator
from urllib.parse import unquote_to_bytes

from sagafsm.errors import MissingExtra, SagaError
from sagafsm.support import urls
from sagafsm.transports.drivers import split_url
from sagafsm.transports.http.app import CommandApp, problem
from sagafsm.transports.http.connections import BoundedConnection
from sagafsm.transports.serving import Served, ServeOptions

try:
    import uvicorn
    from starlette.datastructures import Headers
    from starlette.types import ASGIApp, Receive, Scope, Send
except ImportError:
    raise MissingExtra("HTTP", "http") from None


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The code that cancels `serve` handles the signals.


async def serve(service: Served, url: str, options: ServeOptions) -> None:
    """Listen at `url` until cancelled. A user and password in it are asked of every caller."""
    parts, shown = split_url(url, ("http", "https")), urls.public(url)
    if (parts.scheme == "https") != bool(options.certfile):
        raise SagaError("An https:// URL and --certfile go together; give both or neither.")
    login = unquote_to_bytes(f"{parts.username}:{parts.password}") if parts.password else None
    if not (login or options.no_auth):
        raise SagaError(
            f"Anyone who reaches {shown} could run its commands, and every user of this machine "
            "reaches loopback. Put user:password@ in the URL, here and for the runner, or pass "
            "--no-auth if something else keeps strangers out."
        )
    config = uvicorn.Config(
        _guarded(CommandApp(service), login),
        interface="asgi3",
        http=BoundedConnection,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        ssl_certfile=options.certfile,
        ssl_keyfile=options.keyfile,
    )
    try:
        config.load()
    except OSError as error:
        raise SagaError(f"--certfile and --keyfile must be a matching PEM pair: {error}.") from None
    try:
        port = parts.port or (443 if options.certfile else 80)
        family, *_, address = socket.getaddrinfo(parts.hostname, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=config.backlog)
    except OSError as error:
        raise SagaError(f"Cannot listen at {shown}: {error.strerror}.") from None
    with listener:
        # asyncio sets this only on sockets of its own making. Connections inherit it.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = _Server(config)
        serving = asyncio.ensure_future(server.serve([listener]))
        options.ready()
        try:
            await asyncio.shield(serving)
        finally:
            server.should_exit = True
            await asyncio.wait([serving], timeout=options.drain)


def _guarded(app: ASGIApp, login: bytes | None) -> ASGIApp:
    """The app behind a check of the password, and closed to browsers."""
    expected = login and b"Basic " + base64.b64encode(login)

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        headers, target = Headers(scope=scope), app
        given = headers.get("Authorization", "").encode("latin-1")
        if expected and not hmac.compare_digest(given, expected):
            target = problem(401, "Give the user and password.", **{"WWW-Authenticate": "Basic"})
        elif "Origin" in headers:  # A web page can reach a loopback port too.
            target = problem(403, "Commands are not taken from browsers.")
        # A request is cancelled when the drain ends. Its caller gets a 500, which is doubt.
        with contextlib.suppress(asyncio.CancelledError):
            await target(scope, receive, send)

    return guard
