"""The built-in driver, and the only module that uses aiohttp."""

import asyncio
import contextlib
import contextvars
import functools
import socket
import ssl
import weakref
from collections.abc import Mapping
from typing import Any

from sagafsm.errors import BadData, MissingExtra
from sagafsm.support.threads import in_thread
from sagafsm.transports.http.driver import body_of, failure
from sagafsm.transports.http.responses import Response

try:
    import aiohttp
    from aiohttp.abc import AbstractResolver, ResolveResult
    from aiohttp.connector import Connection
    from yarl import URL
except ImportError:
    raise MissingExtra("HTTP", "http") from None

LOOKUP_SECONDS = 10.0
"""Requests share one lookup of their host. After this long, they stop waiting for that one."""
_IDLE_SECONDS = 1.5
"""This is less than servers allow, as a request on a connection that is closing is in doubt."""
_HEADER_BYTES = 64 * 1024
_KEEPALIVE = {"TCP_KEEPIDLE": 15, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 5, "TCP_USER_TIMEOUT": 40_000}
"""With these, the system ends a connection 40 s after the other machine was last heard."""
_HOW_TO_TRUST = "give HTTPTransport a tls= context that trusts its CA"

_connections_used: contextvars.ContextVar[list[asyncio.Transport | None]]
_connections_used = contextvars.ContextVar("sagafsm_connections_used")
"""The current request's connection, once it has one. Until then, nothing of it has been sent."""


class AiohttpDriver:
    """A pool of connections to one participant. aiohttp never repeats a POST by itself."""

    def __init__(self, *, is_https: bool, tls: ssl.SSLContext | None) -> None:
        self._is_https, self._tls = is_https, tls

    def open(self) -> None:
        connector = _Connector(
            # aiohttp's own default context has only the CAs that were there at its import.
            ssl=(self._tls or ssl.create_default_context()) if self._is_https else True,
            limit=0,  # The transport bounds its requests.
            keepalive_timeout=_IDLE_SECONDS,
            resolver=_Resolver(),
        )
        self._session = aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            trust_env=False,
            max_line_size=_HEADER_BYTES,
            max_field_size=_HEADER_BYTES,
        )

    async def post(
        self, url: str, body: bytes, headers: Mapping[str, str], *, connect_timeout: float
    ) -> Response:
        used: list[asyncio.Transport | None] = []
        _connections_used.set(used)
        try:
            async with self._session.post(
                _parsed(url),
                data=body,
                headers=headers,
                timeout=aiohttp.ClientTimeout(connect=connect_timeout),
                allow_redirects=False,
            ) as answer:
                content = await body_of(answer.content.iter_any())
                return Response(answer.status, answer.headers, content)
        except BadData:
            raise
        except Exception as error:
            raise failure(error, maybe_sent=bool(used), how_to_trust=_HOW_TO_TRUST) from None
        finally:
            for connection in used:
                _finish_closing(connection)

    async def close(self) -> None:
        await self._session.close()


@functools.lru_cache(maxsize=1024)
def _parsed(url: str) -> URL:
    """The URL with its path and query as they are, because a signature may cover their escapes."""
    origin = URL(url).origin()  # This spells an international host name in ASCII.
    return URL(f"{origin}/{url.split('/', 3)[3]}", encoded=True)


class _Connector(aiohttp.TCPConnector):
    """Tells a request when it gets its connection, and has the system watch each new one."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._watched: weakref.WeakSet[object] = weakref.WeakSet()

    async def connect(self, *arguments: Any, **options: Any) -> Connection:
        connection = await super().connect(*arguments, **options)
        _connections_used.get().append(connection.transport)
        if connection.transport and connection.protocol not in self._watched:
            self._watched.add(connection.protocol)
            _keep_alive(connection.transport.get_extra_info("socket"))
        return connection


def _keep_alive(connection: socket.socket | None) -> None:
    """A request may wait for hours, and a host that has vanished never closes its connections."""
    if connection is None:
        return
    with contextlib.suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _KEEPALIVE.items():
            if hasattr(socket, name):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def _finish_closing(connection: asyncio.Transport | None) -> None:
    """Free the socket now. asyncio would wait until the other side has read all that was sent."""
    with contextlib.suppress(AttributeError):  # asyncio raises this if it is closed already.
        if connection and connection.is_closing():
            connection.abort()


class _Resolver(AbstractResolver):
    """Looks names up outside the loop's default executor, which slow DNS would fill."""

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        async with asyncio.timeout(LOOKUP_SECONDS):
            return await in_thread(_addresses_of, host, port, family)

    async def close(self) -> None:
        pass


def _addresses_of(host: str, port: int, wanted: socket.AddressFamily) -> list[ResolveResult]:
    return [
        ResolveResult(
            hostname=host,
            # This form keeps the zone of a link-local address.
            host=socket.getnameinfo(address, socket.NI_NUMERICHOST | socket.NI_NUMERICSERV)[0],
            port=port,
            family=family,
            proto=protocol,
            flags=socket.AI_NUMERICHOST | socket.AI_NUMERICSERV,
        )
        for family, _, protocol, _, address in socket.getaddrinfo(
            host, port, wanted, socket.SOCK_STREAM
        )
    ]
