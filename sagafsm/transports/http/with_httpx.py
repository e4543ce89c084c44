"""The driver for a user's own client, and the only module that uses httpx."""

import copy
from collections.abc import Mapping
from typing import Any

import httpx

from sagafsm.errors import NoCapacity
from sagafsm.transports.drivers import unlogged
from sagafsm.transports.http.driver import body_of, failure
from sagafsm.transports.http.responses import Response

_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)
_HOW_TO_TRUST = "give your client a verify= context that trusts its CA"


class HttpxDriver:
    """Sends through a client that its user opens and closes.

    With `has_login`, the requests carry the URL's login, which goes before the client's `auth`.
    """

    def __init__(self, client: httpx.AsyncClient, *, has_login: bool) -> None:
        self._client = client
        self._auth: dict[str, Any] = {"auth": httpx.Auth()} if has_login else {}

    def most_connections(self) -> int | None:
        """The size of the client's pool, if it has one. httpx has no public way to ask."""
        pool = getattr(getattr(self._client, "_transport", None), "_pool", None)
        return getattr(pool, "_max_connections", None)

    def open(self) -> None:
        pass

    async def post(
        self, url: str, body: bytes, headers: Mapping[str, str], *, connect_timeout: float
    ) -> Response:
        was_answered = False

        async def note_answer(_: httpx.Response) -> None:
            nonlocal was_answered
            was_answered = True

        client = _with_own_cookies(self._client)
        hooks = client.event_hooks
        client.event_hooks = hooks | {"response": [note_answer, *hooks["response"]]}
        try:
            with unlogged("httpx"):
                async with client.stream(
                    "POST",
                    url,
                    content=body,
                    headers=headers,
                    timeout=httpx.Timeout(None, connect=connect_timeout, pool=connect_timeout),
                    follow_redirects=False,
                    **self._auth,
                ) as answer:
                    content = await body_of(answer.aiter_bytes())
                    return Response(answer.status_code, answer.headers, content)
        except httpx.HTTPError as error:
            # An `httpx.Auth` can send the request twice, and fail to connect the second time.
            maybe_sent = was_answered or not isinstance(error, _NEVER_SENT)
            if isinstance(error, httpx.PoolTimeout) and not maybe_sent:
                raise NoCapacity("the pool of your client= has no free connection") from None
            raise failure(error, maybe_sent=maybe_sent, how_to_trust=_HOW_TO_TRUST) from None

    async def close(self) -> None:
        pass


def _with_own_cookies(client: httpx.AsyncClient) -> httpx.AsyncClient:
    """The client for one request: the same connections and settings, and a copy of its cookies.

    A client keeps the cookies that a response sets, and would send them with other sagas' calls.
    """
    borrowed = copy.copy(client)
    borrowed.cookies = httpx.Cookies(client.cookies)
    return borrowed
