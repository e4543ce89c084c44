"""In a served participant, no context variable passes from one call to another."""

import contextvars

import httpx
import pytest

from sagafsm import ANYONE
from sagafsm.participant.asgi import HTTPParticipant
from sagafsm.participant.rabbitmq import RabbitMQParticipant
from sagafsm.participant.service import Service
from sagafsm.transports import wire
from sagafsm.transports.cloudevents import CONTENT_TYPE
from sagafsm.transports.rabbitmq import RabbitMQTransport
from tests.support.remote import command_for, new_name, opened

tenant = contextvars.ContextVar("tenant", default=None)


def swap(name):
    before = tenant.get()
    tenant.set(name)
    return before


async def swap_async(name):
    return swap(name)


@pytest.fixture(params=[swap, swap_async])
def handlers(request):
    return {"charge": request.param}


async def test_a_service_that_is_called_from_one_task(handlers):
    service = Service("payments", handlers, commands=handlers)
    assert [(await service.handle(command_for("payments"))).result for _ in range(3)] == [None] * 3


async def test_over_rabbitmq(handlers, rabbitmq_url):
    name = new_name()
    async with (
        RabbitMQParticipant(name, handlers, rabbitmq_url, commands=handlers, concurrency=1),
        opened(RabbitMQTransport(rabbitmq_url)) as (transport, inbox),
    ):
        for _ in range(3):
            await transport.send(command_for(name))
        outcomes = [(await inbox.replies.get()).outcome for _ in range(3)]
    assert [(each.kind, each.result) for each in outcomes] == [("succeeded", None)] * 3


async def results_over_http(handlers, authorize):
    """Every request runs in this task's context, as it can on a server's kept connection."""
    app = HTTPParticipant("payments", handlers, authorize=authorize, commands=handlers)
    body, results = wire.encode_command(command_for("payments"), "app"), []
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
        for headers in ({"Tenant": "a"}, {}, {}):
            headers["Content-Type"] = CONTENT_TYPE
            response = await client.post("http://localhost/charge", content=body, headers=headers)
            results.append(wire.decode_reply(response.raise_for_status().content).outcome.result)
    return results


async def test_over_http_a_handler_sees_what_the_app_set(handlers):
    tenant.set("the app's")
    assert await results_over_http(handlers, ANYONE) == ['"the app\'s"'] * 3


async def test_over_http_what_authorize_sets_lasts_for_its_own_call(handlers):
    async def authorize(request):
        if "Tenant" in request.headers:
            tenant.set(request.headers["Tenant"])
        return "runner"

    assert await results_over_http(handlers, authorize) == ['"a"', None, None]
