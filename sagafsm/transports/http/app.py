"""The participant's side of HTTP: an ASGI app that runs the commands that are posted to it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from sagafsm.errors import BadData, MissingExtra
from sagafsm.transports import wire
from sagafsm.transports.cloudevents import CONTENT_TYPE, MESSAGE_BYTES, media_type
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
_STATUSES = {"succeeded": 200, "pending": 202, "rejected": 422, "doubt": 500, "unavailable": 503}


class CommandApp:
    """Serves a participant. If `caller_of` is given, it must name a request's caller."""

    def __init__(
        self, service: Served, caller_of: Callable[[Request], Awaitable[str | None]] | None = None
    ) -> None:
        self._service, self._caller_of = service, caller_of
        self._requests = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        self._requests += 1
        has_room = self._requests <= self._service.concurrency + MOST_WAITING
        try:
            # A task has its own copy of the context. A server may pass its own context on to the
            # connection's next request, with whatever `authorize` or the handler has set there.
            response = await asyncio.create_task(self._answer(Request(scope, receive), has_room))
        except ClientDisconnect:
            return
        finally:
            self._requests -= 1
        await response(scope, receive, send)

    async def _answer(self, request: Request, has_room: bool) -> Response:
        if self._caller_of and await self._caller_of(request) is None:
            return problem(403, "This caller may not send commands.")
        if request.method != "POST":
            return problem(405, "POST a command here.", Allow="POST")
        # This also keeps out forms on web pages, which cannot send that type.
        if media_type(request.headers.get("Content-Type")) != CONTENT_TYPE:
            return problem(415, f"Send a command as {CONTENT_TYPE}.")
        if not has_room:
            return problem(429, "Too many commands are waiting.")
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MESSAGE_BYTES:
                return self._refuse(413, f"oversized: over the limit of {MESSAGE_BYTES:,} bytes")
        try:
            command, is_copy = wire.decode_command(bytes(body))
            command = wire.with_headers(command, request.headers)
        except BadData as error:
            return self._refuse(400, str(error))
        # A rule that admits a caller to one path must not admit it to every command.
        if not request.scope["path"].endswith(f"/{command.name}"):
            return self._refuse(404, f"unmatched: the path must end with /{command.name}")
        if refusal := self._service.refusal(command):
            log.warning("%s refused a command: %s.", self._service.name, refusal)
        outcome = await self._service.run(command, redelivered=is_copy)
        reply = wire.encode_reply(command, outcome)
        return Response(reply, _STATUSES[outcome.kind], media_type=CONTENT_TYPE)

    def _refuse(self, status: int, reason: str) -> Response:
        """Refuse a request. Only the reason's first word is logged: the rest may quote data."""
        log.warning("%s refused a request: %s.", self._service.name, reason.partition(":")[0])
        return problem(status, reason)


def problem(status: int, detail: str, **headers: str) -> Response:
    """A refusal as `application/problem+json`."""
    content = {"status": status, "detail": detail}
    return JSONResponse(content, status, headers, "application/problem+json")
