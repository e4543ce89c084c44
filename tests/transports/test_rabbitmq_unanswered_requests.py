"""A request that the AMQP library never answers must not outlive its connection."""

import asyncio
from types import SimpleNamespace

import pytest

from sagafsm.transports.rabbitmq import driver
from sagafsm.transports.rabbitmq.queues import Exchange


def publish(connection):
    return connection.publish(b"{}", exchange="", routing_key="q", mandatory=True, properties={})


def declare(connection):
    return connection.declare(Exchange("events"))


@pytest.mark.parametrize("send", [publish, declare])
@pytest.mark.parametrize("has_ended_before", [False, True])
def test_an_unanswered_request_fails_when_its_connection_ends(send, has_ended_before, monkeypatch):
    monkeypatch.setattr(driver, "_LAST_ANSWER_SECONDS", 0)

    async def scenario():
        connection, asked = driver.Connection(), asyncio.Event()

        async def never_answer(*_, **__):
            asked.set()
            await asyncio.Event().wait()

        connection._channel = SimpleNamespace(basic_publish=never_answer)
        connection._new_channel = never_answer
        if has_ended_before:
            connection._end("reset")
        request = asyncio.create_task(send(connection))
        await asked.wait()
        connection._end("reset")
        with pytest.raises(ConnectionError, match="ended before the broker answered"):
            await asyncio.wait_for(request, 10)

    asyncio.run(scenario())
