"""What each HTTP response means for a call, and what the served app refuses."""

import asyncio
import contextlib
import json
import logging
import ssl

import httpx
import msgspec
import pytest
from fastapi import FastAPI, Request, Response

from sagafsm import ANYONE, DefinitionError, Retry, Runner, SagaError
from sagafsm.messages import Outcome
from sagafsm.participant.asgi import HTTPParticipant
from sagafsm.transports import wire
from sagafsm.transports.cloudevents import CONTENT_TYPE, MESSAGE_BYTES
from sagafsm.transports.http import HTTPTransport
from tests.support.helpers import Events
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
    reply_event,
)
from tests.support.servers import free_port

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

    return hosted(app, lifespan="off")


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


async def test_what_an_answer_means():
    refusal = b'{"reason": "no_funds", "details": [1]}'
    cases = [
        ((200, b'{"id": 9.90}', JSON), Outcome("succeeded", '{"id": 9.90}')),
        ((201, b'\xef\xbb\xbf"\xc3\xa9"', f"{JSON}; charset=utf-8"), Outcome("succeeded", '"é"')),
        ((200, b"null", JSON), Outcome("succeeded")),
        ((200, b'{"outcome": "won"}', JSON), Outcome("succeeded", '{"outcome": "won"}')),
        ((200, b'{"outcome": [1]}', JSON), Outcome("succeeded", '{"outcome": [1]}')),
        ((200, b'{"outcome": "pending"}', JSON), Outcome("pending")),
        ((204,), Outcome("succeeded")),
        ((202, b"Accepted", "text/plain"), Outcome("pending")),
        ((422, refusal, "application/problem+json"), Outcome("rejected", None, "no_funds", [1])),
        ((200, event("rejected", reason="no"), CONTENT_TYPE), Outcome("rejected", None, "no")),
        ((200, event("rejected", reason="no"), JSON), Outcome("rejected", None, "no")),
        ((503, event("unavailable"), CONTENT_TYPE), Outcome("unavailable", None, "unavailable")),
        (
            (422, event("rejected", uncertain=True), CONTENT_TYPE),
            Outcome("rejected", None, "rejected", uncertain=True),
        ),
    ]
    async with fixed_answers() as outcome_of:
        for response, outcome in cases:
            assert await outcome_of(*response) == outcome, response
        deep = await outcome_of(200, b"[" * 100 + b"]" * 100, JSON)
    assert (deep.kind, deep.reason) == ("succeeded", "bad_result")


async def test_a_rejection_is_final_only_if_it_says_so_of_this_attempt():
    second = msgspec.structs.replace(COMMAND, attempt=2)
    cases = [
        (b'{"reason": "no", "final": true}', True),
        (b'{"reason": "no", "final": "false"}', False),
        (b'{"reason": "no"}', False),
        (event("rejected", final=True), True),
        (event("rejected", final=True, attempt=2), True),
        (event("rejected", final=True, attempt=1), False),
    ]
    async with fixed_answers() as outcome_of:
        for body, final in cases:
            outcome = await outcome_of(422, body, JSON, command=second)
            assert (outcome.kind, outcome.final) == ("rejected", final), body


async def test_what_is_not_recognised_is_doubt():
    responses = [
        (200, b"<html>Please log in</html>", "text/html"),
        (200, b'{"cut": ', JSON),
        (200, b"[" * 100_000, JSON),
        (200, b"1" * (MESSAGE_BYTES + 1), JSON),
        (200, b"{}", CONTENT_TYPE),
        (200, event("fine"), CONTENT_TYPE),
        (200, reply_event("another.1"), CONTENT_TYPE),
        (200, b'{"outcome": "rejected"}', JSON, {"ce-specversion": "1.0"}),
        (500, event("succeeded"), CONTENT_TYPE),
        (422, b'{"detail": "Idempotency-Key is already used"}', "application/problem+json"),
        (422, b'{"reason": {"a": 1}}', JSON),
        (200, b'{"outcome": "rejected"}', JSON),
        (200, b'{"outcome": "REJECTED", "details": 1e999}', JSON),
        (201, b'{"outcome": "unavailable", "reason": "closed"}', JSON),
        (202, b'{"outcome": "doubt"}', "text/plain"),
        (200, event("rejected").replace(b"specversion", b"version"), JSON),
        (307, b"", None, {"Location": "/elsewhere"}),
    ]
    async with fixed_answers() as outcome_of:
        for response in responses:
            assert (await outcome_of(*response)).kind == "doubt", str(response)[:200]


async def test_no_bare_status_is_a_rejection():
    kinds = {}

    async def respond(request):
        return Response(status_code=int(request.url.path[1:]))

    async with answering(respond) as url, opened(HTTPTransport(url)) as (transport, _):
        for status in range(200, 600):
            timeout = 0.2 if status == 409 else 30  # A 409 is asked again until then.
            outcome = await transport.send(command_for("payments", str(status), timeout=timeout))
            kinds.setdefault(outcome.kind, []).append(status)
    del kinds["doubt"]
    assert kinds == {
        "succeeded": [200, 201, 204],
        "pending": [202],
        "unavailable": [401, 403, 404, 405, 407, 408, 413, 415, 421, 425, 429],
    }


async def test_statuses_can_be_given_a_meaning():
    statuses = {
        200: "succeeded",
        402: "rejected",
        404: "doubt",
        409: "rejected",
        503: "unavailable",
    }
    async with fixed_answers() as outcome_of:
        for status, kind in statuses.items():
            assert (await outcome_of(status, b"text", statuses=statuses)).kind == kind
        assert (await outcome_of(402, statuses=statuses)).reason == "http_402"
    for wrong in ({402: "refused"}, {"402": "rejected"}):
        with pytest.raises(DefinitionError, match="statuses="):
            HTTPTransport("http://127.0.0.1", statuses=wrong)


@pytest.mark.parametrize(
    ("status", "body", "statuses"),
    [
        (200, '{"outcome": "rejected", "reason": "refusé"}'.encode("latin-1"), None),
        (200, b'{"outcome": "rejected", "type": 1e999}', None),
        pytest.param(200, b'{"outcome": "doubt", "reason": %s}' % (b"9" * 5000), None, id="digits"),
        (200, b'{"outcome": "rejected"}', {200: "succeeded"}),
        (202, b'{"outcome": "unavailable"}', {202: "succeeded"}),
        (200, b'{"outcome": "doubt"}', {200: "pending"}),
    ],
)
async def test_nothing_hides_a_failure_in_the_body_of_a_success(status, body, statuses):
    async def respond(_):
        return Response(body, status, media_type=JSON)

    async with (
        answering(respond) as url,
        opened(HTTPTransport(url, statuses=statuses)) as (transport, _),
    ):
        assert (await transport.send(COMMAND)).kind == "doubt"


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


async def test_a_charge_that_is_still_running_is_waited_for_within_one_attempt():
    attempts = []

    async def respond(request):
        """The first request broke off, and its work takes as long as three more requests."""
        attempts.append(request.headers["Saga-Attempt"])
        status = {1: 502, 5: 200}.get(len(attempts), 409)
        return Response(b'"receipt"', status, media_type=JSON)

    saga = pay_saga("payments", retry=Retry(2, 0))
    async with (
        answering(respond) as url,
        Runner([saga], behind("payments", url), ":memory:") as runner,
    ):
        instance = await runner.run(saga, SMALL)
    assert (instance.status, instance.data.receipt) == ("completed", "receipt")
    assert attempts == ["1"] + ["2"] * 4


@pytest.mark.parametrize(
    ("status", "body", "uncertain"),
    [
        (429, b"", True),
        (422, b'{"reason": "no"}', True),
        (422, b'{"reason": "no", "final": true}', False),
    ],
)
async def test_a_refusal_after_a_409_does_not_prove_that_nothing_happened(status, body, uncertain):
    responses = [Response(body, status, media_type=JSON), Response(status_code=409)]

    async def respond(_):
        return responses.pop()

    async with answering(respond) as url:
        outcome = await ask(url)
    assert outcome.kind in ("unavailable", "rejected") and outcome.uncertain == uncertain


async def test_a_409_that_never_ends_is_doubt_and_names_the_setting():
    async def respond(_):
        return Response(status_code=409)

    async with answering(respond) as url:
        outcome = await ask(url, command_for("payments", timeout=0.2))
    assert (outcome.kind, outcome.reason) == ("doubt", "http_409")
    assert "statuses=" in outcome.details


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


async def test_a_cached_refund_from_before_a_late_charge_does_not_count_for_it():
    bank, events = Bank(), Events()
    bank.open.clear()
    saga, app, cache = (
        pay_saga("payments", Retry(2, 0), timeout=0.5, retry=Retry(1)),
        app_of(bank),
        {},
    )

    async def caching(request):
        """Middleware for idempotency keys. The bank's refund does not block its charge."""
        if (key := request.headers["Idempotency-Key"]) not in cache:
            options = {"headers": request.headers, "content": await request.body()}
            cache[key] = await behind_it.post(str(request.url), **options)
        return Response(cache[key].content, cache[key].status_code, media_type=CONTENT_TYPE)

    async with (
        httpx.AsyncClient(transport=httpx.ASGITransport(app)) as behind_it,
        answering(caching) as url,
        Runner([saga], behind("payments", url), ":memory:", events) as runner,
    ):
        assert (await runner.run(saga, SMALL, "x")).status == "compensated"
        bank.open.set()
        await events.until("stuck")
        assert bank.ledger and (await runner.get("x")).stuck.reason == "replayed"


async def test_a_cached_refund_counts_if_its_first_answer_was_only_lost():
    refunds = []

    async def respond(request):
        if request.url.path == "/charge":
            return Response(status_code=204)
        refunds.append(key := json.loads(await request.body())["data"]["key"])
        if len(refunds) == 1:
            return Response(status_code=502)
        return Response(reply_event(key, attempt=1), media_type=CONTENT_TYPE)

    saga = pay_saga("payments", Retry(2, 0))
    async with (
        answering(respond) as url,
        Runner([saga], behind("payments", url), ":memory:") as runner,
    ):
        assert (await runner.run(saga, UNSHIPPABLE, "x")).status == "compensated"
        assert [each.kind for each in await runner.history("x")].count("doubt") == 1
    assert len(refunds) == 2


async def test_no_connection_is_unavailable_and_a_broken_one_is_doubt(caplog):
    async def hang_up(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.transport.abort()

    caplog.set_level(logging.DEBUG)
    secret = "http://me:hunter2@127.0.0.1:{}/?token=hunter3"
    async with await asyncio.start_server(hang_up, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        broken = await ask(secret.format(port))
    refused = await ask(secret.format(port))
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
        sends = [asyncio.ensure_future(transport.send(COMMAND)) for _ in range(6)]
        assert (await next(asyncio.as_completed(sends))).reason == "http_429"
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
