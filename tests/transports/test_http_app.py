"""What the served app refuses, and that one request does not stop the others."""

import asyncio
import contextlib
import json
import threading
from urllib.parse import urlsplit

import httpx
import pytest

from sagafsm import ANYONE, SagaError, Throttle
from sagafsm.participant.asgi import HTTPParticipant
from sagafsm.participant.places import Places
from sagafsm.participant.service import Service
from sagafsm.transports import wire
from sagafsm.transports.cloudevents import CONTENT_TYPE, MESSAGE_BYTES
from sagafsm.transports.http import HTTPTransport, server
from sagafsm.transports.serving import ServeOptions
from tests.support.remote import (
    Bank,
    command_for,
    hosted,
    opened,
)
from tests.support.servers import free_port
from tests.transports.web import (
    COMMAND,
    Pay,
    app_of,
    ask,
)


async def test_the_app_refuses_what_is_not_its_command_and_goes_on():
    bank, good = Bank(), wire.encode_command(COMMAND, "app")

    def other(participant, name):
        return wire.encode_command(command_for(participant, name), "app")

    async with hosted(app_of(bank)) as url, httpx.AsyncClient(trust_env=False) as client:

        async def status_of(path, body, method="POST", **headers):
            headers = {"Content-Type": CONTENT_TYPE} | headers
            sent = client.request(method, url + path, content=body, headers=headers)
            return (await sent).status_code

        assert await status_of("/charge", good, "GET") == 405
        assert await status_of("/charge", good, **{"Content-Type": "text/plain"}) == 415
        assert await status_of("/charge", good, **{"Saga-Attempt": "0"}) == 400
        assert await status_of("/charge", b"\xff") == 400
        assert await status_of("/charge", b" " * (MESSAGE_BYTES + 1)) == 413
        assert await status_of("/refund", good) == 404
        assert await status_of("/wipe", other("payments", "wipe")) == 503
        assert await status_of("/charge", other("mail", "charge")) == 503
        assert (bank.calls, bank.ledger) == ([], {})
        assert await status_of("/charge", good) == 200


async def test_concurrency_and_the_wait_for_it_are_bounded(monkeypatch):
    monkeypatch.setattr("sagafsm.transports.http.app.MOST_WAITING", 3)
    bank = Bank()
    bank.open.clear()
    async with (
        hosted(app_of(bank, concurrency=2)) as url,
        opened(HTTPTransport(url)) as (transport, _),
    ):
        sends = [asyncio.ensure_future(transport.send(COMMAND)) for _ in range(5)]
        refused = await next(asyncio.as_completed(sends))
        assert (refused.reason, refused.retry_after) == ("http_429", 1)
        # The last place to wait in was kept for another command.
        sends.append(asyncio.ensure_future(transport.send(command_for("payments", "refund"))))
        for _ in range(2):
            await bank.entered.get()
        assert len(bank.calls) == 2
        bank.open.set()
        kinds = sorted(each.kind for each in await asyncio.gather(*sends))
    assert kinds == ["succeeded"] * 5 + ["unavailable"]


@pytest.mark.parametrize(
    ("name", "handlers", "options", "message"),
    [
        ("payments", Bank(), {}, "give sagas= or commands="),
        ("pay", Bank(), {"sagas": [Pay]}, "their participants: payments, shipping"),
        ("payments", {"charge": id}, {"sagas": [Pay]}, "no handler for 'refund'"),
        ("payments", Bank(), {"commands": ["chrage"]}, "no handler for 'chrage'"),
        ("payments", Bank, {"commands": ["charge"]}, r"use Bank\(\)"),
        ("payments", Bank(), {"sagas": [Pay], "concurrency": 0}, "concurrency="),
    ],
)
def test_a_participant_that_could_not_work_does_not_start(name, handlers, options, message):
    with pytest.raises(SagaError, match=message):
        HTTPParticipant(name, handlers, authorize=ANYONE, **options)


async def test_a_handler_that_hangs_leaves_places_for_the_others(caplog):
    bank = Bank()
    bank.open.clear()
    async with (
        hosted(app_of(bank, concurrency=8)) as url,
        opened(HTTPTransport(url)) as (transport, _),
    ):
        hanging = [asyncio.ensure_future(transport.send(COMMAND)) for _ in range(10)]
        for _ in range(7):
            await bank.entered.get()
        assert (await transport.send(command_for("payments", "refund"))).kind == "succeeded"
        # One that gets no place hears so within its timeout, and is not run behind its back.
        for _ in range(2):
            refused = await transport.send(command_for("payments", timeout=0.3))
            assert (refused.kind, refused.reason) == ("unavailable", "overloaded")
        assert len(bank.calls) == 7 and caplog.text.count("payments.charge got no place") == 1
        bank.open.set()
        assert {each.kind for each in await asyncio.gather(*hanging)} == {"succeeded"}
    assert len(bank.calls) == 10


async def test_a_lone_handler_has_every_place_and_a_cancelled_wait_loses_none():
    places = Places(8, is_shared=False)
    assert [places.take("charge") for _ in range(9)] == [True] * 8 + [False]
    first, second, third = (asyncio.ensure_future(places.wait_for("charge", 60)) for _ in range(3))
    await asyncio.sleep(0)
    first.cancel()
    await asyncio.wait([first])
    places.give_back("charge")
    second.cancel()  # It was given the place, but has not woken yet.
    assert await third and not places.take("charge")


async def test_a_lack_of_threads_is_no_doubt(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    calls = []
    handlers = {"charge": lambda payment: calls.append(payment)}
    app = HTTPParticipant("payments", handlers, authorize=ANYONE, commands=handlers)
    async with hosted(app) as url, asyncio.timeout(10):
        monkeypatch.setattr("sagafsm.support.threads._pool._idle", 0)
        monkeypatch.setattr(threading.Thread, "start", refuse)
        outcome = await ask(url, command_for("payments", timeout=0.4))
        monkeypatch.undo()
    assert (outcome.kind, outcome.reason, calls) == ("unavailable", "overloaded", [])


@contextlib.asynccontextmanager
async def served(bank):
    """The server of `sagafsm participant`. Gives its URL."""
    url, ready = f"http://127.0.0.1:{free_port()}", asyncio.Event()
    options = ServeOptions(ready=ready.set, drain=5, no_auth=True)
    serving = asyncio.ensure_future(server.serve(Service("payments", bank, [Pay]), url, options))
    try:
        await ready.wait()
        yield url
    finally:
        serving.cancel()
        await asyncio.wait([serving])


HEAD = f"POST /charge HTTP/1.1\r\nHost: x\r\nContent-Type: {CONTENT_TYPE}\r\n".encode()


@pytest.mark.parametrize(
    ("start", "drip", "seconds", "answer"),
    [
        (b"", b"", 0.1, b""),
        (HEAD + b"X: ", b"x", 0.1, b""),
        (HEAD + b"X: ", b"x" * 50_000, 60, b""),
        (HEAD, b"X: x\r\n" * 5000, 60, b""),
        (b"GET / HTTP/1.1\r\nHost: x\r\n\r\n", b"\r\n", 0.1, b"HTTP/1.1 405"),
        (HEAD + b"Content-Length: 9999\r\n\r\n", b" ", 0.1, b"HTTP/1.1 408"),
    ],
    ids=["silent", "slow head", "huge header", "many headers", "blank lines", "slow body"],
)
async def test_a_request_that_never_ends_is_cut_off(start, drip, seconds, answer, monkeypatch):
    monkeypatch.setattr("sagafsm.transports.http.connections.HEAD_SECONDS", seconds * 2)
    monkeypatch.setattr("sagafsm.transports.http.app.BODY_SECONDS", seconds)

    async def keep_sending():
        while not writer.is_closing():
            writer.write(drip)
            await asyncio.sleep(0.03)

    async with served(Bank()) as url, asyncio.timeout(10):
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        writer.write(start)
        sending, heard = asyncio.ensure_future(keep_sending()), b""
        with contextlib.suppress(ConnectionError), contextlib.closing(writer):
            while data := await reader.read(999):
                heard += data
        await sending
        assert heard[:12] == answer
        assert (await ask(url)).kind == "succeeded"


async def test_a_slow_handler_and_a_large_command_are_not_cut_off(monkeypatch):
    monkeypatch.setattr("sagafsm.transports.http.connections.HEAD_SECONDS", 0.2)
    bank = Bank()
    bank.open.clear()
    large = command_for("payments", payload=json.dumps({"amount": "1", "receipt": "x" * 10**6}))
    async with served(bank) as url:
        asyncio.get_running_loop().call_later(0.7, bank.open.set)
        assert (await ask(url, large)).kind == "succeeded"


async def test_a_throttled_participant_can_be_served():
    async with hosted(app_of(Throttle(Bank(), concurrency=1))) as url:
        assert (await ask(url)).kind == "succeeded"
