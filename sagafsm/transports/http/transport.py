"""The runner's side of HTTP: each attempt is one POST to `URL/<command>`."""

import asyncio
import inspect
import ssl
from collections.abc import Awaitable, Callable, Mapping
from typing import get_args
from urllib.parse import quote, unquote

import msgspec

from sagafsm.errors import BadData, DefinitionError
from sagafsm.messages import Command, Outcome, OutcomeKind, Reply
from sagafsm.support import urls
from sagafsm.transports import wire
from sagafsm.transports.cloudevents import CONTENT_TYPE
from sagafsm.transports.drivers import split_url
from sagafsm.transports.http.driver import Client, NoResponse, RequestHeaders, UsersClient
from sagafsm.transports.http.responses import STILL_RUNNING, meaning_of
from sagafsm.transports.late import LateAnswers
from sagafsm.transports.protocol import Inbox

Headers = Mapping[str, str]

_CONNECT_SECONDS = 10.0
MOST_LATE = 64
"""How many requests may stay open after the runner has cancelled their sends.

It is below the 100 connections of httpx's default pool, so they cannot fill a user's client.
"""
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.05, 2.0


class HTTPTransport:
    """The transport for an http:// or https:// URL. Build one yourself to pass settings.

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
        client: UsersClient | None = None,
    ) -> None:
        parts = split_url(url, ("http", "https"))
        self._url, self._headers = url, headers or {}
        self._parts = parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="")
        login = None
        if parts.username or parts.password:
            login = unquote(parts.username or ""), unquote(parts.password or "")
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
        self._client = Client(client, tls, login)
        self._is_open = False

    def __repr__(self) -> str:
        return f"HTTPTransport({urls.public(self._url)!r})"

    async def open(self, inbox: Inbox) -> None:
        self._inbox, self._is_open = inbox, True
        self._client.open()
        self._late = LateAnswers(inbox, MOST_LATE)

    async def send(self, command: Command) -> Outcome:
        """Make one attempt. While the participant says that it is still running, ask again."""
        clock = asyncio.get_running_loop().time
        # Give up just before the runner's timeout, so that the history names the 409.
        deadline = clock() + command.timeout * 0.98
        outcome = await self._request(command)
        if outcome is not STILL_RUNNING:
            return outcome
        pause = _FIRST_PAUSE_SECONDS
        while outcome is STILL_RUNNING and (left := deadline - clock()) > 0:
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

    async def _post(self, command: Command, headers: RequestHeaders) -> Outcome:
        path = f"{self._parts.path.rstrip('/')}/{quote(command.name, safe='')}"
        try:
            response = await self._client.post(
                self._parts._replace(path=path).geturl(),
                wire.encode_command(command, self._inbox.application, stable=True),
                headers,
                connect_timeout=min(command.timeout / 2, _CONNECT_SECONDS),
            )
            answer = meaning_of(response, command, self._statuses)
        except BadData as error:
            return Outcome.failure("doubt", "bad_reply", str(error))
        except NoResponse as error:
            details = urls.scrubbed(str(error), self._url)
            if error.maybe_sent:
                return Outcome.failure("doubt", "connection_lost", details)
            return Outcome.failure("unavailable", "unreachable", details)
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
        await self._client.close()

    async def _headers_for(self, command: Command) -> RequestHeaders:
        given = self._headers() if callable(self._headers) else self._headers
        headers = _checked(await given if inspect.isawaitable(given) else given)
        headers["Content-Type"] = CONTENT_TYPE
        headers["Accept-Encoding"] = "identity"
        headers["Idempotency-Key"] = f'"{command.key}"'
        headers.update(wire.headers_of(command))
        return headers


def _checked(given: Headers) -> RequestHeaders:
    """The user's headers, if they can be sent. The driver's error would quote a secret value."""
    for name, value in given.items():
        is_text = isinstance(value, str) and value.isascii() and value.isprintable()
        if not is_text or value != value.strip():
            raise DefinitionError(
                f"The header {name!r} cannot be sent; make its value ASCII text, with no line "
                "break and no space at either end."
            )
    return RequestHeaders(given)
