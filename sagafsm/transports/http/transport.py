"""The runner's side of HTTP: each attempt is one POST to `URL/<command>`."""

import asyncio
import base64
import contextlib
import inspect
import re
import ssl
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, get_args
from urllib.parse import SplitResult, quote, unquote_to_bytes

import msgspec

from sagafsm.errors import BadData, DefinitionError, NoCapacity
from sagafsm.messages import TIMED_OUT, Command, Outcome, OutcomeKind, Reply
from sagafsm.support import urls
from sagafsm.transports import wire
from sagafsm.transports.cloudevents import CONTENT_TYPE
from sagafsm.transports.drivers import split_url
from sagafsm.transports.http import pools
from sagafsm.transports.http.driver import Driver, NoResponse
from sagafsm.transports.http.open_requests import OpenRequests
from sagafsm.transports.http.outages import OutageLog
from sagafsm.transports.http.responses import is_from_gateway, is_still_running, meaning_of
from sagafsm.transports.late import LateAnswers
from sagafsm.transports.protocol import Inbox, TakesProgress

if TYPE_CHECKING:
    import httpx

Headers = Mapping[str, str]

_CONNECT_SECONDS = 10.0
MOST_LATE = 64
"""How many requests may stay open after the runner has cancelled their sends."""
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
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
        client: "httpx.AsyncClient | None" = None,
    ) -> None:
        parts = split_url(url, ("http", "https"))
        self._url, self._headers = url, headers or {}
        self._base, self._query = _base_and_query(parts)
        self._fixed_headers = {"Content-Type": CONTENT_TYPE, "Accept-Encoding": "identity"}
        if has_login := bool(parts.username or parts.password):
            login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
            self._fixed_headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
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
        self._driver: Driver
        self._client_pools: list[pools.Pool] = []
        if client is None:
            from sagafsm.transports.http.with_aiohttp import AiohttpDriver

            self._driver = AiohttpDriver(is_https=parts.scheme == "https", tls=tls)
        else:
            from sagafsm.transports.http.with_httpx import HttpxDriver

            self._driver = HttpxDriver(client, has_login=has_login)
            if size := self._driver.most_connections():
                self._client_pools.append(pools.of_client(client, size))
        self._is_open = False

    def __repr__(self) -> str:
        return f"HTTPTransport({urls.public(self._url)!r})"

    async def open(self, inbox: Inbox) -> None:
        self._driver.open()
        self._inbox, self._is_open = inbox, True
        self._outages = OutageLog(urls.public(self._url))
        self._late = LateAnswers(inbox, MOST_LATE, self._outages.stopped_listening)
        self._requests = OpenRequests([pools.of_process(), *self._client_pools], self._outages)
        self._progress = inbox if isinstance(inbox, TakesProgress) else None
        self._requests.is_awaited = self._is_awaited

    async def send(self, command: Command) -> Outcome:
        """Make one attempt. While the participant says that it is still running, ask again."""
        clock = asyncio.get_running_loop().time
        timeout_at = clock() + command.timeout
        outcome = await self._request(command, timeout_at)
        if not is_still_running(outcome):
            return outcome
        # Give up just before the runner's timeout, so that the history names the 409.
        deadline, pause = timeout_at - command.timeout * 0.02, _FIRST_PAUSE_SECONDS
        first_deadline = deadline
        while is_still_running(outcome):
            await asyncio.sleep(min(max(pause, outcome.retry_after or 0), deadline - clock()))
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            if clock() >= deadline and self._progress:  # The work may have reported progress.
                timeout_at = clock() + await self._progress.seconds_left(command)
                deadline = timeout_at - command.timeout * 0.02
            # A request after the timeout could start the work anew, behind its compensation.
            if clock() >= deadline:
                break
            if clock() < first_deadline or self._is_awaited(command):
                with contextlib.suppress(NoCapacity):  # It would say that nothing was ever sent.
                    outcome = await self._request(command, timeout_at)
        if outcome.kind in ("rejected", "unavailable") and not outcome.final:
            # This says nothing of the earlier request that was running.
            return msgspec.structs.replace(outcome, uncertain=True)
        return outcome

    def _is_awaited(self, command: Command) -> bool:
        return self._progress is not None and self._progress.is_awaited(command)

    async def _request(self, command: Command, timeout_at: float) -> Outcome:
        try:
            headers = await self._headers_for(command)
        except Exception as error:
            why = str(error) if isinstance(error, DefinitionError) else type(error).__name__
            self._outages.failed(command, f"headers= failed: {why}")
            return Outcome.failure("unavailable", "bad_headers", why)
        return await self._late.outcome_of(command, self._post(command, headers, timeout_at))

    async def _post(self, command: Command, headers: Headers, timeout_at: float) -> Outcome:
        url = f"{self._base}/{quote(command.name, safe='')}{self._query}"
        body = wire.encode_command(command, self._inbox.application, stable=True)
        try:
            async with self._requests.place_for(command, timeout_at):
                # A command that has not left by half of its time is `unavailable`, not in doubt.
                left = timeout_at - asyncio.get_running_loop().time()
                seconds = min(max(left / 2, 0.001), _CONNECT_SECONDS)
                response = await self._driver.post(url, body, headers, connect_timeout=seconds)
            answer = meaning_of(response, command, self._statuses)
        except TimeoutError:
            return TIMED_OUT
        except BadData as error:
            return Outcome.failure("doubt", "bad_reply", str(error))
        except NoResponse as error:
            details = urls.scrubbed(str(error), self._url)
            self._outages.failed(command, urls.scrubbed(error.for_log, self._url))
            if error.maybe_sent:
                return Outcome.failure("doubt", "connection_lost", details)
            return Outcome.failure("unavailable", "unreachable", details)
        if isinstance(answer, Reply):
            return await self._replayed(command, answer)
        if is_from_gateway(answer):
            self._outages.failed(command, f"status {response.status}")
        else:
            self._outages.answered()
        return answer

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
            self._requests.close()
            self._outages.close()
            await self._driver.close()

    async def _headers_for(self, command: Command) -> Headers:
        given = self._headers() if callable(self._headers) else self._headers
        if inspect.isawaitable(given):
            async with asyncio.timeout(command.timeout / 2):
                given = await given
        ours = {**self._fixed_headers, "Idempotency-Key": f'"{command.key}"'}
        ours |= wire.headers_of(command)
        if not given:
            return ours
        taken = {name.lower() for name in ours}
        theirs = _checked(given).items()
        return {name: value for name, value in theirs if name.lower() not in taken} | ours


def _checked(given: Headers) -> Headers:
    """The user's headers, if they can be sent. A driver's error would quote a secret value."""
    for name, value in given.items():
        if not _HEADER_NAME.fullmatch(name):
            raise DefinitionError(
                "The name of a header cannot be sent; use only letters, digits and hyphens."
            )
        is_text = isinstance(value, str) and value.isascii() and value.isprintable()
        if not is_text or value != value.strip():
            raise DefinitionError(
                f"The header {name!r} cannot be sent; make its value ASCII text, with no line "
                "break and no space at either end."
            )
    return given


def _base_and_query(parts: SplitResult) -> tuple[str, str]:
    """What comes before and after a command's name in its URL. Escapes stay as they were given."""
    host = parts.netloc.rpartition("@")[2]
    path, query = (quote(each, safe="%/?:@!$&'()*+,;=[]") for each in (parts.path, parts.query))
    return f"{parts.scheme}://{host}{path.rstrip('/')}", query and f"?{query}"
