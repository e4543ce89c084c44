"""What the HTTP transport sends, and what it makes of a request that fails."""

import asyncio
import json
import logging
import ssl

import httpx
import pytest
from fastapi import FastAPI, Response

from sagafsm import DefinitionError, Retry, Runner
from sagafsm.messages import Outcome
from sagafsm.transports.http import HTTPTransport
from tests.support.remote import (
    SMALL,
    UNSHIPPABLE,
    Bank,
    behind,
    certificate,
    command_for,
    hosted,
    opened,
    pay_saga,
)
from tests.support.servers import free_port
from tests.transports.web import (
    COMMAND,
    Pay,
    answering,
    app_of,
    ask,
    client_of,
    every_driver,
    listening,
    read_request,
)


async def test_every_attempt_has_the_same_key_and_body():
    seen = []

    async def respond(request):
        seen.append((request.url.path, request.url.query, request.headers, await request.body()))
        return Response(status_code=500 if len(seen) == 1 else 204)

    async with (
        answering(respond) as url,
        Runner([Pay], behind("payments", f"{url}/v1/?tenant=a"), ":memory:") as runner,
    ):
        assert (await runner.run(Pay, UNSHIPPABLE)).status == "compensated"
    paths, queries, headers, bodies = zip(*seen, strict=True)
    key = json.loads(bodies[0])["data"]["key"]
    assert (paths, {*queries}) == (("/v1/charge", "/v1/charge", "/v1/refund"), {"tenant=a"})
    assert [each["Idempotency-Key"] for each in headers] == [f'"{key}"'] * 2 + [f'"{key}.undo"']
    assert [each["Saga-Attempt"] for each in headers] == ["1", "2", "1"]
    assert bodies[0] == bodies[1]


@pytest.mark.parametrize("cookies", [None, {}, {"own": "1"}], ids=["built-in", "own", "own cookie"])
async def test_a_cookie_that_an_answer_sets_reaches_no_other_call(cookies):
    seen, overlap = [], asyncio.Barrier(1)

    async def respond(request):
        seen.append(request.cookies)
        await overlap.wait()
        return Response(status_code=204, headers={"Set-Cookie": "session=first"})

    async with (
        answering(respond) as url,
        httpx.AsyncClient(cookies=cookies, trust_env=False) as own,
    ):
        client = None if cookies is None else own
        async with opened(HTTPTransport(url, client=client)) as (transport, _):
            await transport.send(COMMAND)
            await transport.send(COMMAND)
            overlap = asyncio.Barrier(3)
            await asyncio.gather(*(transport.send(COMMAND) for _ in range(3)))
        assert dict(own.cookies) == (cookies or {})
    assert seen == [cookies or {}] * 5


@every_driver
async def test_no_connection_is_unavailable_and_a_broken_one_is_doubt(driver, caplog):
    async def hang_up(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.transport.abort()

    caplog.set_level(logging.DEBUG)
    secret = "http://me:hunter2@127.0.0.1:{}/?token=hunter3"
    async with client_of(driver) as client:
        async with await asyncio.start_server(hang_up, "127.0.0.1", 0) as server:
            port = server.sockets[0].getsockname()[1]
            broken = await ask(secret.format(port), client=client)
        refused = await ask(secret.format(port), client=client)
    assert (refused.kind, refused.reason, broken.kind) == ("unavailable", "unreachable", "doubt")
    assert "hunter" not in f"{refused} {broken} {HTTPTransport(secret.format(1))!r} {caplog.text}"


async def test_a_participant_that_is_never_reached_is_not_compensated():
    saga, url = pay_saga("payments", retry=Retry(2, 0)), f"http://127.0.0.1:{free_port()}"
    async with Runner([saga], behind("payments", url), ":memory:") as runner:
        instance = await runner.run(saga, SMALL)
    assert (instance.status, instance.cause.reason) == ("compensated", "unreachable")


async def test_mounted_behind_the_users_authentication(caplog):
    caplog.set_level(logging.DEBUG)
    bank, api = Bank(), FastAPI()
    api.mount("/sagas", app_of(bank))

    @api.middleware("http")
    async def authenticate(request, proceed):
        is_known = request.headers.get("Authorization") in ("Bearer t", "Basic bWU6aHVudGVyLzI=")
        return await proceed(request) if is_known else Response(status_code=401)

    async def fresh_token():
        return {"Authorization": "Bearer t"}

    async with hosted(api) as root, httpx.AsyncClient(trust_env=False) as own:
        url, own.auth = f"{root}/sagas", ("me", "hunter/2")
        assert await ask(url) == Outcome("unavailable", reason="http_401")
        assert bank.calls == []
        for outcome in (
            await ask(url, headers={"Authorization": "Bearer t"}),
            await ask(url, headers=fresh_token),
            await ask(url, client=own),
            await ask(url.replace("://", "://me:hunter%2F2@") + "?token=hunter3"),
        ):
            assert outcome.kind == "succeeded"
        assert not own.is_closed
    assert "hunter" not in caplog.text


async def test_a_header_that_cannot_be_sent_is_named_and_not_shown():
    url, headers = f"http://127.0.0.1:{free_port()}", {"Authorization": "Bearer hunter2\r\n"}
    with pytest.raises(DefinitionError, match="'Authorization' cannot be sent") as raised:
        HTTPTransport(url, headers=headers)
    outcome = await ask(url, headers=lambda: headers)
    assert (outcome.kind, outcome.reason) == ("unavailable", "bad_headers")
    assert "hunter2" not in f"{raised.value} {outcome}"


async def test_tls_checks_both_ends(tmp_path):
    bank, (cert, key) = Bank(), certificate(tmp_path)
    server = {"ssl_certfile": cert, "ssl_keyfile": key, "ssl_ca_certs": cert}
    async with hosted(app_of(bank), **server, ssl_cert_reqs=ssl.CERT_REQUIRED) as url:
        outcome = await ask(url)
        assert outcome.kind == "unavailable" and "CERTIFICATE_VERIFY_FAILED" in outcome.details
        tls = ssl.create_default_context(cafile=cert)
        assert (await ask(url, tls=tls)).kind in ("unavailable", "doubt")
        assert bank.calls == []
        tls.load_cert_chain(cert, key)
        assert (await ask(url, tls=tls)).kind == "succeeded"
    with pytest.raises(DefinitionError, match="use https://"):
        HTTPTransport(url.replace("https", "http"), tls=tls)


@every_driver
async def test_a_request_lost_on_a_reused_connection_is_doubt_and_is_not_repeated(driver):
    requests = []

    async def answer_only_the_first(reader, writer):
        requests.append(await read_request(reader))
        writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        requests.append(await read_request(reader))
        writer.close()

    async with (
        listening(answer_only_the_first) as url,
        client_of(driver) as client,
        opened(HTTPTransport(url, client=client)) as (transport, _),
    ):
        kinds = [(await transport.send(COMMAND)).kind for _ in range(3)]
    assert kinds == ["succeeded", "doubt", "succeeded"] and len(requests) == 3


@every_driver
@pytest.mark.parametrize(
    ("response", "kind"),
    [
        (b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n", "doubt"),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", "doubt"),
        (b"HTTP/1.1 200 OK\r\n", "doubt"),
        (b"a private payload\r\n\r\n", "doubt"),
        (b"HTTP/1.1 307 Moved\r\nLocation: /again\r\nContent-Length: 0\r\n\r\n", "doubt"),
        (b"HTTP/1.1 204 No Content\r\nX: %b\r\n\r\n" % (b"x" * 20_000), "succeeded"),
        (b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n", "succeeded"),
    ],
    ids=["no body", "no chunk", "half a head", "not HTTP", "redirect", "long header", "interim"],
)
async def test_only_a_whole_response_counts(driver, response, kind, caplog):
    requests = []

    async def answer(reader, writer):
        requests.append(await read_request(reader))
        writer.write(response)
        writer.close()

    async with listening(answer) as url, client_of(driver) as client:
        outcome = await ask(f"{url}?signature=hunter2", client=client)
    assert (outcome.kind, len(requests)) == (kind, 1)
    assert "hunter2" not in f"{outcome} {caplog.text}" and "private" not in caplog.text


@every_driver
async def test_the_url_and_headers_arrive_as_given_and_pass_no_proxy(driver, monkeypatch):
    heads = []

    async def answer(reader, writer):
        heads.append((await read_request(reader)).decode())
        writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")

    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    headers = {"idempotency-key": "mine", "authorization": "mine", "X-Tenant": "a"}
    async with listening(answer) as root, client_of(driver, auth=("mine", "")) as client:
        url = root.replace("://127.0.0.1", "://me:é@localhost") + "/é %7E%2F/?sig=a%2Fb%3D+c#part"
        assert (await ask(url, headers=headers, client=client)).kind == "succeeded"
    first, *lines = heads[0].split("\r\n")
    assert first == "POST /%C3%A9%20%7E%2F/charge?sig=a%2Fb%3D+c HTTP/1.1"
    assert {"X-Tenant: a", "Authorization: Basic bWU6w6k="} <= {*lines} and "mine" not in heads[0]


async def test_headers_that_never_come_leave_no_doubt():
    url, command = f"http://127.0.0.1:{free_port()}", command_for("payments", timeout=0.1)
    outcome = await ask(url, command, headers=asyncio.Event().wait)
    assert (outcome.kind, outcome.reason) == ("unavailable", "bad_headers")


async def test_an_auth_that_sends_twice_leaves_doubt_only_once_it_has_sent():
    class Twice(httpx.Auth):
        def auth_flow(self, request):
            yield request
            yield httpx.Request("POST", nowhere)

    async def respond(_):
        return Response(status_code=500)

    nowhere = f"http://127.0.0.1:{free_port()}"
    async with answering(respond) as url, client_of("httpx", auth=Twice()) as client:
        kinds = [(await ask(each, client=client)).kind for each in (url, nowhere)]
        assert client.event_hooks["response"] == []
    assert kinds == ["doubt", "unavailable"]
