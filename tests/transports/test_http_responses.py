"""What each HTTP response means for a call."""

import contextlib
import email.utils
import json
import sqlite3
import time

import httpx
import msgspec
import pytest
from fastapi import Response

from sagafsm import ANYONE, Call, DefinitionError, Retry, Runner, Unavailable, limits
from sagafsm.messages import Outcome
from sagafsm.participant.asgi import HTTPParticipant
from sagafsm.participant.barrier import Barrier
from sagafsm.transports.cloudevents import CONTENT_TYPE, MESSAGE_BYTES
from sagafsm.transports.http import HTTPTransport
from tests.support.helpers import Events
from tests.support.remote import (
    SMALL,
    UNSHIPPABLE,
    Bank,
    behind,
    command_for,
    hosted,
    opened,
    pay_saga,
    reply_event,
)
from tests.transports.web import (
    COMMAND,
    JSON,
    Pay,
    answering,
    app_of,
    ask,
    client_of,
    event,
    fixed_answers,
)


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


@pytest.mark.parametrize(
    ("body", "kind", "reference"),
    [
        (b'{"outcome": "pending", "reference": "pi_1"}', "pending", "pi_1"),
        (b'{"reference": "means something else"}', "pending", None),
        (b'{"outcome": "pending", "reference": 7}', "doubt", None),
    ],
)
async def test_a_plain_202_may_give_a_reference(body, kind, reference):
    async def respond(_):
        return Response(body, 202, media_type=JSON)

    async with answering(respond) as url:
        outcome = await ask(url)
    assert (outcome.kind, outcome.reference) == (kind, reference)


async def test_a_409_that_never_ends_is_doubt_and_names_the_setting():
    async def respond(_):
        return Response(status_code=409)

    async with answering(respond) as url:
        outcome = await ask(url, command_for("payments", timeout=0.2))
    assert (outcome.kind, outcome.reason) == ("doubt", "http_409")
    assert "statuses=" in outcome.details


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


async def test_retry_after_is_read_in_each_form():
    sent = {"Date": "Sun, 06 Nov 1994 08:49:37 GMT"}  # The server's clock is far from ours.
    cases = [
        (429, "60", "unavailable", 60),
        (503, "60", "doubt", 60),
        (500, "1.5", "doubt", 1.5),
        (413, "9" * 5000, "unavailable", limits.RETRY_AFTER_SECONDS),
        (429, "Sun, 06 Nov 1994 08:51:37 GMT", "unavailable", 120),
        (429, "Sunday, 06-Nov-94 08:51:37 GMT", "unavailable", 120),
        (429, "Sun Nov  6 08:51:37 1994", "unavailable", 120),
        (429, "Sun, 06 Nov 1994 08:00:00 GMT", "unavailable", None),
        (429, "Sun, 06 Nov 99999999999 08:00:00 GMT", "unavailable", None),
        *((429, each, "unavailable", None) for each in ("0", "-5", "nan", "soon", "")),
        (202, "60", "pending", None),
        (204, "60", "succeeded", None),
    ]
    async with fixed_answers() as outcome_of:
        for status, asked, kind, seconds in cases:
            outcome = await outcome_of(status, headers=sent | {"Retry-After": asked})
            assert (outcome.kind, outcome.retry_after) == (kind, seconds), asked
        in_an_hour = {"Retry-After": email.utils.formatdate(time.time() + 3600, usegmt=True)}
        assert 3500 < (await outcome_of(429, headers=in_an_hour)).retry_after <= 3600
        for own, seconds in (({}, 8), ({"retry_after": 7.5}, 7.5)):
            body, headers = event("unavailable", **own), {"Retry-After": "8"}
            assert (await outcome_of(503, body, CONTENT_TYPE, headers)).retry_after == seconds


async def test_a_409_is_not_asked_again_before_its_retry_after():
    requests = []

    async def respond(request):
        requests.append(request)
        return Response(status_code=409, headers={"Retry-After": "60"})

    async with answering(respond) as url:
        outcome = await ask(url, command_for("payments", timeout=0.4))
    assert (outcome.reason, outcome.retry_after, len(requests)) == ("http_409", 60, 1)


async def test_a_pause_from_behind_the_barrier_puts_off_the_next_attempt(tmp_path):
    times, barrier, headers = [], Barrier(), []

    def work():
        times.append(time.monotonic())
        if len(times) == 1:
            raise Unavailable("busy", retry_after=0.4)
        return "receipt"

    def charge(_, call: Call):
        with contextlib.closing(sqlite3.connect(tmp_path / "bank.db")) as db:
            return barrier.run(db, call, work)

    async def note(response):
        headers.append(response.headers.get("Retry-After"))

    with contextlib.closing(sqlite3.connect(tmp_path / "bank.db")) as db:
        barrier.create_table(db)
    app = HTTPParticipant("payments", {"charge": charge}, authorize=ANYONE, commands=["charge"])
    async with (
        hosted(app) as url,
        client_of("httpx", event_hooks={"response": [note]}) as client,
        Runner([Pay], behind("payments", HTTPTransport(url, client=client)), ":memory:") as runner,
    ):
        assert (await runner.run(Pay, SMALL)).status == "completed"
    assert times[1] - times[0] >= 0.39 and headers == ["1", None]
