"""The participant's side of HTTP: an ASGI app that runs the commands that are posted to it."""

import asyncio
import logging
import math
from collections import Counter
from collections.abc import Awaitable, Callable

from sagafsm.errors import BadData, MissingExtra
from sagafsm.support.shares import may_take_place
from sagafsm.transports import wire
from sagafsm.transports.cloudevents import CONTENT_TYPE, MESSAGE_BYTES, media_type
from sagafsm.transports.http.pools import open_files_limit
from sagafsm.transports.serving import Served

try:
    from starlette.requests import ClientDisconnect, Request
    from starlette.responses import JSONResponse, Response
    from starlette.types import Receive, Scope, Send
except ImportError:
    raise MissingExtra("HTTP", "http") from None

log = logging.getLogger("sagafsm.participant")

MOST_WAITING = 1024
"""How many requests may wait for a free handler. Any more get 429."""
BODY_SECONDS = 30.0
"""How long a request's body may take to arrive. After that it gets 408."""
_STATUSES = {"succeeded": 200, "pending": 202, "rejected": 422, "doubt": 500, "unavailable": 503}


class CommandApp:
    """Serves a participant. If `caller_of` is given, it must name a request's caller."""

    def __init__(
        self, service: Served, caller_of: Callable[[Request], Awaitable[str | None]] | None = None
    ) -> None:
        self._service, self._caller_of = service, caller_of
        # Each request holds a socket, and the handlers need some too.
        self._size = service.concurrency + min(MOST_WAITING, open_files_limit() // 2)
        self._open_by_name: Counter[str] = Counter()
        self._open = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        try:
            # A task has its own copy of the context. A server may pass its own context on to the
            # connection's next request, with whatever `authorize` or the handler has set there.
            response = await asyncio.create_task(self._answer(Request(scope, receive)))
        except ClientDisconnect:
            return
        await response(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        if self._caller_of and await self._caller_of(request) is None:
            return problem(403, "This caller may not send commands.")
        if request.method != "POST":
            return problem(405, "POST a command here.", Allow="POST")
        # This also keeps out forms on web pages, which cannot send that type.
        if media_type(request.headers.get("Content-Type")) != CONTENT_TYPE:
            return problem(415, f"Send a command as {CONTENT_TYPE}.")
        name = request.scope["path"].rpartition("/")[2]
        if not may_take_place(self._open_by_name[name], self._size - self._open, self._size):
            headers = {"Retry-After": "1", "Connection": "close"}
            return problem(429, "Too many commands are waiting.", **headers)
        self._open += 1
        self._open_by_name[name] += 1
        try:
            return await self._read_and_run(request)
        finally:
            self._open -= 1
            self._open_by_name[name] -= 1
            if not self._open_by_name[name]:
                del self._open_by_name[name]

    async def _read_and_run(self, request: Request) -> Response:
        body = bytearray()
        try:
            async with asyncio.timeout(BODY_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > MESSAGE_BYTES:
                        why = f"oversized: over the limit of {MESSAGE_BYTES:,} bytes"
                        return self._refuse(413, why)
        except TimeoutError:
            why = f"slow: its body took over {BODY_SECONDS:g} s"
            return self._refuse(408, why, Connection="close")
        try:
            command, is_copy = wire.decode_command(bytes(body))
            command = wire.with_headers(command, request.headers)
        except BadData as error:
            return self._refuse(400, str(error))
        del body  # The command has a copy, and may wait for a long time.
        # A rule that admits a caller to one path must not admit it to every command.
        if not request.scope["path"].endswith(f"/{command.name}"):
            return self._refuse(404, f"unmatched: the path must end with /{command.name}")
        if refusal := self._service.refusal(command):
            log.warning("%s refused a command: %s.", self._service.name, refusal)
        outcome = await self._service.run(command, redelivered=is_copy)
        pause = outcome.retry_after
        headers = {"Retry-After": str(math.ceil(pause))} if pause else None
        reply = wire.encode_reply(command, outcome)
        return Response(reply, _STATUSES[outcome.kind], headers, CONTENT_TYPE)

    def _refuse(self, status: int, reason: str, **headers: str) -> Response:
        """Refuse a request. Only the reason's first word is logged: the rest may quote data."""
        log.warning("%s refused a request: %s.", self._service.name, reason.partition(":")[0])
        return problem(status, reason, **headers)


def problem(status: int, detail: str, **headers: str) -> Response:
    """A refusal as `application/problem+json`."""
    content = {"status": status, "detail": detail}
    return JSONResponse(content, status, headers, "application/problem+json")
