"""Runs an `HTTPParticipant` on a port of its own, for `sagafsm participant`."""

import asyncio
import base64
import contextlib
import hmac
import socket
from collections.abc import Callable, Iterator
from urllib.parse import unquote_to_bytes

from sagafsm.errors import MissingExtra, SagaError
from sagafsm.participant.asgi import HTTPParticipant, problem
from sagafsm.support import urls
from sagafsm.transports.drivers import split_url

try:
    import uvicorn
    from starlette.datastructures import Headers
    from starlette.types import ASGIApp, Receive, Scope, Send
except ImportError:
    raise MissingExtra("HTTP", "http") from None


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Whoever cancels `serve_http` has the signals.


async def serve_http(
    app: HTTPParticipant,
    url: str,
    *,
    drain: float,
    ready: Callable[[], None],
    certfile: str | None = None,
    keyfile: str | None = None,
    no_auth: bool = False,
) -> None:
    """Listen at `url` until cancelled. A user and password in it are asked of every caller."""
    parts, shown = split_url(url, ("http", "https")), urls.public(url)
    if (parts.scheme == "https") != bool(certfile):
        raise SagaError("An https:// URL and --certfile go together; give both or neither.")
    login = unquote_to_bytes(f"{parts.username}:{parts.password}") if parts.password else None
    if not (login or no_auth):
        raise SagaError(
            f"Anyone who reaches {shown} could run its commands, and every user of this machine "
            "reaches loopback. Put user:password@ in the URL, here and for the runner, or pass "
            "--no-auth if something else keeps strangers out."
        )
    config = uvicorn.Config(
        _guarded(app, login),
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        ssl_certfile=certfile,
        ssl_keyfile=keyfile,
    )
    try:
        config.load()
    except OSError as error:
        raise SagaError(f"--certfile and --keyfile must be a matching PEM pair: {error}.") from None
    try:
        port = parts.port or (443 if certfile else 80)
        family, *_, address = socket.getaddrinfo(parts.hostname, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=config.backlog)
    except OSError as error:
        raise SagaError(f"Cannot listen at {shown}: {error.strerror}.") from None
    with listener:
        # asyncio sets this only on sockets of its own making. Connections inherit it.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = _Server(config)
        serving = asyncio.ensure_future(server.serve([listener]))
        ready()
        try:
            await asyncio.shield(serving)
        finally:
            server.should_exit = True
            await asyncio.wait([serving], timeout=drain)


def _guarded(app: ASGIApp, login: bytes | None) -> ASGIApp:
    expected = login and b"Basic " + base64.b64encode(login)

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        headers, target = Headers(scope=scope), app
        given = headers.get("Authorization", "").encode("latin-1")
        if expected and not hmac.compare_digest(given, expected):
            target = problem(401, "Give the user and password.", **{"WWW-Authenticate": "Basic"})
        elif "Origin" in headers:  # A web page can reach a loopback port too.
            target = problem(403, "Commands are not taken from browsers.")
        # Cut off at the end of a drain. The caller gets a 500, which is doubt.
        with contextlib.suppress(asyncio.CancelledError):
            await target(scope, receive, send)

    return guard
