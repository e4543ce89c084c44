"""The only module that uses the HTTP client library, httpx."""

import copy
import ssl
from collections.abc import Mapping
from typing import Any, TypeAlias

from sagafsm.errors import BadData, MissingExtra
from sagafsm.messages import error_text
from sagafsm.transports.cloudevents import BYTE_ORDER_MARK, MESSAGE_BYTES
from sagafsm.transports.drivers import unlogged
from sagafsm.transports.http.responses import Response

try:
    import httpx
except ImportError:
    raise MissingExtra("HTTP", "http") from None

UsersClient: TypeAlias = httpx.AsyncClient
RequestHeaders: TypeAlias = httpx.Headers

_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)
_IDLE_SECONDS = 1.5
"""This is less than servers allow, as a request on a connection that is closing is in doubt."""
_MOST_IDLE = 256


class NoResponse(Exception):
    """A request got no whole response. The message is the library's, and may quote the URL."""

    def __init__(self, message: str, *, maybe_sent: bool) -> None:
        super().__init__(message)
        self.maybe_sent = maybe_sent


class Client:
    """Sends requests through the user's client if there is one, or else through its own."""

    def __init__(
        self,
        users_client: UsersClient | None,
        tls: ssl.SSLContext | None,
        login: tuple[str, str] | None,
    ) -> None:
        self._users_client, self._tls = users_client, tls
        self._auth: dict[str, Any] = {"auth": login} if login else {}
        self._idle: list[httpx.AsyncClient] = []
        self._is_open = False

    def open(self) -> None:
        self._verify, self._is_open = self._tls or ssl.create_default_context(), True

    async def close(self) -> None:
        self._is_open = False
        while self._idle:
            await self._idle.pop().aclose()

    async def post(
        self, url: str, body: bytes, headers: Mapping[str, str], *, connect_timeout: float
    ) -> Response:
        """Make one request. Raises `NoResponse`, or `BadData` if the response is too large."""
        client = self._users_client or self._borrow()
        try:
            with unlogged("httpx"):
                async with _with_own_cookies(client).stream(
                    "POST",
                    url,
                    content=body,
                    headers=headers,
                    # The response has no time limit, because a late success still counts.
                    timeout=httpx.Timeout(None, connect=connect_timeout),
                    follow_redirects=False,
                    **self._auth,
                ) as answer:
                    return Response(answer.status_code, answer.headers, await _body_of(answer))
        except httpx.HTTPError as error:
            # An `httpx.Auth` can send the request twice, and fail to connect the second time.
            has_auth = bool(self._users_client and self._users_client.auth)
            maybe_sent = has_auth or not isinstance(error, _NEVER_SENT)
            raise NoResponse(error_text(error), maybe_sent=maybe_sent) from None
        finally:
            if client is not self._users_client:
                await self._put_back(client)

    def _borrow(self) -> httpx.AsyncClient:
        """A client for one request alone. A shared pool takes quadratic time in their number."""
        if self._idle:
            return self._idle.pop()
        limits = httpx.Limits(keepalive_expiry=_IDLE_SECONDS)
        return httpx.AsyncClient(verify=self._verify, limits=limits, trust_env=False)

    async def _put_back(self, client: httpx.AsyncClient) -> None:
        if self._is_open and len(self._idle) < _MOST_IDLE:
            self._idle.append(client)
        else:
            await client.aclose()


def _with_own_cookies(client: httpx.AsyncClient) -> httpx.AsyncClient:
    """The client for one request: the same connections and settings, and a copy of its cookies.

    A client keeps the cookies that a response sets, and would send them with other sagas' calls.
    """
    borrowed = copy.copy(client)
    borrowed.cookies = httpx.Cookies(client.cookies)
    return borrowed


async def _body_of(response: httpx.Response) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MESSAGE_BYTES:
            raise BadData(f"oversized: over the limit of {MESSAGE_BYTES:,} bytes")
    return bytes(body).removeprefix(BYTE_ORDER_MARK)
