"""The runner's side of HTTP: each attempt is one POST to `URL/<command>`."""

import asyncio
import copy
import inspect
import ssl
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, get_args
from urllib.parse import quote, unquote

import msgspec

from sagafsm.errors import BadData, DefinitionError, MissingExtra
from sagafsm.messages import Command, Outcome, OutcomeKind, Reply, error_text
from sagafsm.support import urls
from sagafsm.transports import wire
from sagafsm.transports.cloudevents import ABSENT, CONTENT_TYPE, MESSAGE_BYTES, media_type
from sagafsm.transports.drivers import split_url, unlogged
from sagafsm.transports.late import LateAnswers
from sagafsm.transports.protocol import Inbox

try:
    import httpx
except ImportError:
    raise MissingExtra("HTTP", "http") from None

Headers = Mapping[str, str]

_SUCCESSES = frozenset({200, 201, 204})
_TURNED_AWAY = frozenset({401, 403, 404, 405, 407, 408, 413, 415, 421, 425, 429})
"""Given before any work is done. Not 503: a proxy also says that after passing a request on."""
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)
_CONNECT_SECONDS = 10.0
_IDLE_SECONDS = 1.5
"""Less than servers allow: a request on a connection that is just being closed is in doubt."""
_MOST_IDLE = 256
MOST_LATE = 64
"""Requests that stay open after the runner has cancelled their sends.

It is below the 100 connections of httpx's default pool, so they cannot fill a user's client.
"""
_FAILURES = frozenset({"rejected", "unavailable", "doubt"})
_STILL_RUNNING = Outcome(
    "doubt",
    reason="http_409",
    details=(
        "409 was taken to mean that a request with this key is still running. If it means "
        "something else at this participant, say so with HTTPTransport(statuses=)."
    ),
)
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.05, 2.0


class _Hints(msgspec.Struct):
    """What matters in a JSON object that did not come as a CloudEvent."""

    specversion: Any = None
    type: Any = None
    outcome: Any = None
    reason: Any = None
    details: msgspec.Raw = ABSENT
    final: Any = None


class HTTPTransport:
    """What an http:// or https:// URL stands for. Build one yourself to pass settings.

    `headers` may be a function, sync or async, that is asked before each request. `statuses`
    says what a status means for this participant, such as `{402: "rejected"}`. `client` replaces
    the built-in one, for a proxy or an `httpx.Auth`; it stays yours to close.
    """

    def __init__(
        self,
        url: str,
        *,
        headers: Headers | Callable[[], Headers | Awaitable[Headers]] | None = None,
        tls: ssl.SSLContext | None = None,
        statuses: Mapping[int, OutcomeKind] | None = None,
        client: httpx.AsyncClient | None = None,
    ) -> None:
        parts = split_url(url, ("http", "https"))
        self._url, self._headers, self._tls, self._client = url, headers or {}, tls, client
        self._parts = parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="")
        self._login: dict[str, Any] = {}
        if parts.username or parts.password:
            self._login["auth"] = unquote(parts.username or ""), unquote(parts.password or "")
        self._statuses = dict(statuses or {})
        for status, kind in self._statuses.items():
            if status not in range(200, 600) or kind not in get_args(OutcomeKind):
                raise DefinitionError(
                    f"statuses= cannot map {status!r} to {kind!r}; map a number from 200 to 599 "
                    f"to one of {', '.join(get_args(OutcomeKind))}."
                )
        if tls and client:
            raise DefinitionError("tls= has no effect on your own client=; set its verify=.")
        if tls and parts.scheme == "http":
            raise DefinitionError(f"tls= has no effect on {urls.public(url)}; use https://.")
        if not callable(self._headers):
            _checked(self._headers)
        self._idle: list[httpx.AsyncClient] = []
        self._is_open = False

    def __repr__(self) -> str:
        return f"HTTPTransport({urls.public(self._url)!r})"

    async def open(self, inbox: Inbox) -> None:
        self._inbox, self._is_open = inbox, True
        self._verify = self._tls or ssl.create_default_context()
        self._late = LateAnswers(inbox, MOST_LATE)

    async def send(self, command: Command) -> Outcome:
        clock = asyncio.get_running_loop().time
        # Just ahead of the runner's timeout, so that the history names the 409.
        deadline = clock() + command.timeout * 0.98
        outcome = await self._request(command)
        if outcome is not _STILL_RUNNING:
            return outcome
        pause = _FIRST_PAUSE_SECONDS
        while outcome is _STILL_RUNNING and (left := deadline - clock()) > 0:
            await asyncio.sleep(min(pause, left))
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            # A request after the timeout could start the work anew, behind its compensation.
            if clock() < deadline:
                outcome = await self._request(command)
        if outcome.kind in ("rejected", "unavailable") and not outcome.final:
            # This says nothing of the earlier request that was running.
            return msgspec.structs.replace(outcome, uncertain=True)
        return outcome

    async def _request(self, command: Command) -> Outcome:
        try:
            headers = await self._headers_for(command)
        except Exception as error:
            why = str(error) if isinstance(error, DefinitionError) else type(error).__name__
            return Outcome.failure("unavailable", "bad_headers", why)
        return await self._late.outcome_of(command, self._post(command, headers))

    async def _post(self, command: Command, headers: httpx.Headers) -> Outcome:
        path = f"{self._parts.path.rstrip('/')}/{quote(command.name, safe='')}"
        client = self._client or (self._idle.pop() if self._idle else self._new_client())
        try:
            with unlogged("httpx"):
                async with _with_own_cookies(client).stream(
                    "POST",
                    self._parts._replace(path=path).geturl(),
                    content=wire.encode_command(command, self._inbox.application, stable=True),
                    headers=headers,
                    # No limit on the answer: a late success still counts.
                    timeout=httpx.Timeout(None, connect=min(command.timeout / 2, _CONNECT_SECONDS)),
                    follow_redirects=False,
                    **self._login,
                ) as response:
                    answer = self._answer(command, response, await _body_of(response))
        except BadData as error:
            return Outcome.failure("doubt", "bad_reply", str(error))
        except httpx.HTTPError as error:
            details = urls.scrubbed(error_text(error), self._url)
            # An `httpx.Auth` can send the request twice, and fail to connect the second time.
            if isinstance(error, _NEVER_SENT) and not (self._client and self._client.auth):
                return Outcome.failure("unavailable", "unreachable", details)
            return Outcome.failure("doubt", "connection_lost", details)
        finally:
            if client is not self._client:
                await self._put_back(client)
        return answer if isinstance(answer, Outcome) else await self._replayed(command, answer)

    async def _replayed(self, command: Command, reply: Reply) -> Outcome:
        """What it means that a cache answered with its reply to another attempt."""
        if reply.outcome.kind == "succeeded" and command.step_outcome == "succeeded":
            # That compensation may have run before a late step, and found nothing to undo. Only
            # the saga knows, so it gets the reply. If it takes it, the doubt comes too late.
            await self._inbox.deliver(reply)
            why = f"It answers attempt {reply.attempt}, from before the step was known to succeed."
            return Outcome.failure("doubt", "replayed", why)
        return msgspec.structs.replace(reply.outcome, final=False)

    async def close(self) -> None:
        was_open, self._is_open = self._is_open, False
        if was_open:
            await self._late.close()
        while self._idle:
            await self._idle.pop().aclose()

    def _new_client(self) -> httpx.AsyncClient:
        """One for each request in flight: a shared pool takes quadratic time in their number."""
        limits = httpx.Limits(keepalive_expiry=_IDLE_SECONDS)
        return httpx.AsyncClient(verify=self._verify, limits=limits, trust_env=False)

    async def _put_back(self, client: httpx.AsyncClient) -> None:
        if self._is_open and len(self._idle) < _MOST_IDLE:
            self._idle.append(client)
        else:
            await client.aclose()

    async def _headers_for(self, command: Command) -> httpx.Headers:
        given = self._headers() if callable(self._headers) else self._headers
        headers = _checked(await given if inspect.isawaitable(given) else given)
        headers["Content-Type"] = CONTENT_TYPE
        headers["Accept-Encoding"] = "identity"
        headers["Idempotency-Key"] = f'"{command.key}"'
        headers.update(wire.headers_of(command))
        return headers

    def _answer(self, command: Command, response: httpx.Response, body: bytes) -> Outcome | Reply:
        """This attempt's outcome, or a `Reply` if the response names another attempt."""
        status, media = response.status_code, media_type(response.headers.get("Content-Type"))
        is_json = media == "application/json" or media.endswith("+json")
        hints = _hints(body)
        word = hints.outcome.lower() if isinstance(hints.outcome, str) else None
        if "ce-specversion" in response.headers:
            raise BadData("malformed: a CloudEvent in binary mode; answer in structured mode")
        # An event under the wrong media type must not pass for a plain success.
        if media == CONTENT_TYPE or hints.specversion is not None or hints.type == wire.REPLY:
            reply = wire.decode_reply(body)
            if reply.key != command.key:
                raise BadData("unmatched: it answers another call")
            if reply.outcome.kind == "succeeded" and not response.is_success:
                raise BadData(f"malformed: a success with status {status}")
            return reply.outcome if reply.attempt in (None, command.attempt) else reply
        is_json = is_json and _is_well_formed(body)
        reason = hints.reason if is_json and isinstance(hints.reason, str) else None
        if (kind := self._statuses.get(status)) is None:
            if status == 409:  # From middleware for idempotency keys, it means "ask again".
                return _STILL_RUNNING
            kind = _usual_kind(status, is_json or not body, reason, word)
        if kind in ("succeeded", "pending") and word in _FAILURES:
            kind = "doubt"  # The status and the body contradict each other.
        if kind == "succeeded":
            return wire.success(body if is_json else b"")
        if kind == "pending":
            return Outcome("pending")
        if kind == "rejected" and reason:
            return Outcome.failure(
                kind, reason, wire.details_of(hints.details), final=hints.final is True
            )
        return Outcome.failure(kind, f"http_{status}", body[:1000].decode(errors="replace") or None)


def _usual_kind(
    status: int, is_readable: bool, reason: str | None, word: str | None
) -> OutcomeKind:
    """`reason` and `word` are the body's `reason` and `outcome`, if it has them."""
    if status in _SUCCESSES and is_readable:  # A proxy's login page is a 200 too.
        return "pending" if word == "pending" else "succeeded"
    if status == 202:
        return "pending"
    if status == 422 and reason:  # Without one it may mean that the key was used before.
        return "rejected"
    return "unavailable" if status in _TURNED_AWAY else "doubt"


def _with_own_cookies(client: httpx.AsyncClient) -> httpx.AsyncClient:
    """The client for one request: the same connections and settings, and a copy of its cookies.

    A client keeps the cookies that a response sets, and would send them with other sagas' calls.
    """
    borrowed = copy.copy(client)
    borrowed.cookies = httpx.Cookies(client.cookies)
    return borrowed


def _checked(given: Headers) -> httpx.Headers:
    """The driver's own error would quote the value, which is often a secret."""
    for name, value in given.items():
        is_text = isinstance(value, str) and value.isascii() and value.isprintable()
        if not is_text or value != value.strip():
            raise DefinitionError(
                f"The header {name!r} cannot be sent; make its value ASCII text, with no line "
                "break and no space at either end."
            )
    return httpx.Headers(given)


async def _body_of(response: httpx.Response) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MESSAGE_BYTES:
            raise BadData(f"oversized: over the limit of {MESSAGE_BYTES:,} bytes")
    return bytes(body).removeprefix(b"\xef\xbb\xbf")


def _hints(body: bytes) -> _Hints:
    """A stray byte or a huge number in one field must not make a failure pass for a success."""
    try:
        return msgspec.json.decode(body.decode(errors="replace"), type=_Hints)
    except msgspec.ValidationError as error:
        if body.lstrip().startswith(b"{"):
            raise BadData(f"malformed: {error}") from None
        return _Hints()
    except (msgspec.DecodeError, ValueError, RecursionError):
        return _Hints()


def _is_well_formed(body: bytes) -> bool:
    try:
        msgspec.json.decode(body, type=msgspec.Raw)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return False
    return True
