"""Who gets into an `HTTPParticipant` or a `Console`."""

import asyncio
import contextlib

import httpx
import pytest

from sagafsm import ANYONE, Client, SagaError
from sagafsm.console import Console
from sagafsm.participant.asgi import HTTPParticipant
from sagafsm.transports import wire
from sagafsm.transports.cloudevents import CONTENT_TYPE
from tests.support.remote import command_for

BODY = wire.encode_command(command_for("payments"), "app")


async def visit(app, method, path, **options):
    transport = httpx.ASGITransport(app)
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
        return await client.request(method, path, **options)


async def visit_participant(headers=None, **options):
    charges = []
    app = HTTPParticipant("payments", {"charge": charges.append}, commands=["charge"], **options)
    headers = {"Content-Type": CONTENT_TYPE} | (headers or {})
    response = await visit(app, "POST", "/charge", content=BODY, headers=headers)
    assert len(charges) == (response.status_code == 200)
    return response.status_code


async def visit_console(headers=None, **options):
    with Client(":memory:") as client, contextlib.closing(Console(client.store, **options)) as app:
        response = await visit(app, "GET", "/", headers=headers)
    assert ("Overview" in response.text) == (response.status_code == 200)
    return response.status_code


@pytest.fixture(params=[visit_participant, visit_console])
def status_of(request):
    return request.param


def by_header(request):
    return request.headers.get("X-User")


async def by_header_async(request):
    return by_header(request)


class ByHeader:
    async def __call__(self, request):
        return by_header(request)


@pytest.mark.parametrize("options", [{}, {"authorize": None}, {"authorize": True}])
async def test_it_does_not_start_without_authorize_and_names_the_step(status_of, options):
    with pytest.raises(SagaError, match=r"needs authorize=.*authorize=ANYONE"):
        await status_of(**options)


async def test_anyone_lets_everyone_in(status_of):
    assert await status_of(authorize=ANYONE) == 200


@pytest.mark.parametrize("authorize", [by_header, by_header_async, ByHeader()])
async def test_a_name_gets_in_and_none_does_not(status_of, authorize, caplog):
    assert await status_of({"X-User": "ops"}, authorize=authorize) == 200
    assert await status_of(authorize=authorize) == 403
    assert caplog.text == ""


@pytest.mark.parametrize("value", [True, False, "", " ", 1, b"ops", ["ops"], httpx.Response(401)])
async def test_what_is_no_name_keeps_the_caller_out_and_is_logged(status_of, value, caplog):
    assert await status_of(authorize=lambda _: value) == 403
    assert await status_of(authorize=lambda _: asyncio.sleep(0, value)) == 403
    assert caplog.text.count("return the caller's name") == 2


async def test_an_exception_keeps_the_caller_out_and_its_message_out_of_the_log(status_of, caplog):
    def authorize(request):
        return {}[request.headers["X-User"]]

    assert await status_of({"X-User": "hunter2"}, authorize=authorize) == 403
    assert "KeyError" in caplog.text and "hunter2" not in caplog.text


async def test_a_sync_function_may_block(status_of):
    loop = asyncio.get_running_loop()

    def authorize(_):
        return asyncio.run_coroutine_threadsafe(asyncio.sleep(0, "ops"), loop).result(30)

    assert await status_of(authorize=authorize) == 200


async def test_it_may_read_the_body_to_check_a_signature():
    async def authorize(request):
        return "runner" if await request.body() == BODY else None

    assert await visit_participant(authorize=authorize) == 200
