"""What the tests of HTTP share."""

import asyncio
import contextlib

import httpx
import pytest
from fastapi import Request, Response

from sagafsm import ANYONE
from sagafsm.participant.asgi import HTTPParticipant
from sagafsm.transports.http import HTTPTransport
from tests.support.remote import (
    command_for,
    hosted,
    opened,
    pay_saga,
    reply_event,
)

Pay = pay_saga("payments")
COMMAND = command_for("payments")
JSON = "application/json"


def app_of(bank, authorize=ANYONE, **options):
    return HTTPParticipant("payments", bank, authorize=authorize, sagas=[Pay], **options)


async def ask(url, command=COMMAND, **options):
    async with opened(HTTPTransport(url, **options)) as (transport, _):
        return await transport.send(command)


def answering(respond):
    """Someone else's service, which knows nothing of sagafsm."""

    async def app(scope, receive, send):
        request = Request(scope, receive)
        await request.body()
        await (await respond(request))(scope, receive, send)

    return hosted(app, lifespan="off", date_header=False)


@contextlib.asynccontextmanager
async def fixed_answers():
    """Gives a function from a response to the outcome that it means."""
    responses = []

    async def respond(_):
        return responses.pop()

    async with answering(respond) as url:

        async def outcome_of(status, body=b"", media=None, headers=None, **options):
            responses.append(Response(body, status, headers, media))
            return await ask(url, **options)

        yield outcome_of


def event(outcome, **data):
    return reply_event(COMMAND.key, outcome, **data)


every_driver = pytest.mark.parametrize("driver", ["aiohttp", "httpx"])


def client_of(driver, **options):
    """A context manager that gives what to pass as `client=`."""
    if driver == "aiohttp":
        return contextlib.nullcontext()
    return httpx.AsyncClient(trust_env=False, verify=False, **options)


async def read_request(reader):
    """Returns its head."""
    head = await reader.readuntil(b"\r\n\r\n")
    await reader.readexactly(int(head.lower().split(b"content-length: ")[1].split()[0]))
    return head


@contextlib.asynccontextmanager
async def listening(talk):
    """A server that need not keep to HTTP. Connections stay open after `talk`. Gives its URL."""
    writers = []

    async def join(reader, writer):
        writers.append(writer)
        with contextlib.suppress(asyncio.CancelledError, EOFError, OSError):
            await talk(reader, writer)

    server = await asyncio.start_server(join, "127.0.0.1", 0, backlog=1024)
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        server.close()
        for writer in writers:
            writer.transport.abort()
