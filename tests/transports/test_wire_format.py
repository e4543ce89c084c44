"""Commands and replies are the CloudEvents that the manual specifies."""

import asyncio
import json
import re
import subprocess
from decimal import Decimal

import msgspec
import pytest
from cloudevents.core.bindings import http as sdk
from cloudevents.core.v1.event import CloudEvent
from hypothesis import given, settings
from hypothesis import strategies as st

from sagafsm import BadData, Cause, Rejected, Runner, limits
from sagafsm.messages import Outcome, Reply
from sagafsm.participant.service import Service
from sagafsm.transports import wire
from sagafsm.transports.cloudevents import CONTENT_TYPE
from tests.support.helpers import ROOT, read_until
from tests.support.remote import (
    SMALL,
    TOO_MUCH,
    UNSHIPPABLE,
    admin_of,
    behind,
    command_for,
    new_name,
    pay_saga,
    reply_event,
)
from tests.support.sagas import raising
from tests.support.servers import program

TRACE = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
UNDO = command_for(
    "pay é/1",
    "refund",
    key="a.1.undo",
    step_key="a.1",
    attempt=2,
    undoes="charge",
    result='"receipt"',
    cause=Cause("ship", "no_courier", {"a": 1}),
    traceparent=TRACE,
    tracestate="vendor=a",
    step_outcome="succeeded",
    last_rejected=1,
    first_sent=1767225600.25,
)


def read_by_the_sdk(body):
    return sdk.from_http_event(sdk.HTTPMessage({"content-type": CONTENT_TYPE}, body))


def test_the_sdk_reads_commands_and_replies():
    event = read_by_the_sdk(wire.encode_command(UNDO, "app"))
    assert (event.get_type(), event.get_id()) == ("sagafsm.command", "a.1.undo/2")
    assert (event.get_subject(), event.get_extension("traceparent")) == ("refund", TRACE)
    assert event.get_data()["payload"] == {"amount": "9.90"}
    event = read_by_the_sdk(wire.encode_reply(UNDO, Outcome.success([1])))
    assert event.get_source() == "/sagafsm/participants/pay%20%C3%A9%2F1"
    assert event.get_data() == {
        "key": "a.1.undo",
        "attempt": 2,
        "outcome": "succeeded",
        "result": [1],
    }


def test_what_the_sdk_writes_is_read():
    relayed = sdk.to_structured_event(read_by_the_sdk(wire.encode_command(UNDO, "app")))
    command, _ = wire.decode_command(relayed.body)
    assert json.loads(command.payload) == json.loads(UNDO.payload)
    assert (command.cause, command.traceparent) == (UNDO.cause, TRACE)
    attributes = {"type": "sagafsm.reply", "source": "/sdk", "tenant": "a"}
    data = {"key": "a.1", "attempt": 1, "outcome": "rejected", "reason": "no", "uncertain": True}
    body = sdk.to_structured_event(CloudEvent(attributes, data)).body
    assert wire.decode_reply(body) == Reply("a.1", 1, Outcome("rejected", None, "no", None, True))


def test_a_copy_keeps_its_identity_and_says_that_it_is_one():
    first, copy = (wire.encode_command(UNDO, "app", redelivered=each) for each in (False, True))
    assert [wire.decode_command(each) for each in (first, copy)] == [(UNDO, False), (UNDO, True)]
    assert json.loads(first)["id"] == json.loads(copy)["id"]


def test_over_http_what_can_change_between_attempts_is_in_headers():
    changing = {"step_outcome": None, "last_rejected": 0, "first_sent": None, "tracestate": None}
    earlier = msgspec.structs.replace(UNDO, attempt=1, traceparent=None, **changing)
    body = wire.encode_command(UNDO, "app", stable=True)
    assert body == wire.encode_command(earlier, "app", stable=True)
    assert wire.headers_of(earlier) == {"Saga-Attempt": "1", "Saga-Timeout": "30.0"}
    assert wire.headers_of(UNDO) == {
        "Saga-Attempt": "2",
        "Saga-Timeout": "30.0",
        "Saga-Step-Outcome": "succeeded",
        "Saga-Last-Rejected": "1",
        "Saga-First-Sent": "1767225600.25",
        "traceparent": TRACE,
        "tracestate": "vendor=a",
    }
    for command in (earlier, UNDO):
        read = wire.with_headers(wire.decode_command(body)[0], wire.headers_of(command))
        assert read == command


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("Saga-Attempt", "1.5"),
        ("Saga-Attempt", ""),
        ("Saga-Timeout", "0"),
        ("Saga-Timeout", "nan"),
        ("Saga-Step-Outcome", "fine"),
        ("Saga-Last-Rejected", "-1"),
        ("Saga-First-Sent", "nan"),
        ("Saga-First-Sent", "inf"),
        ("Saga-First-Sent", "yesterday"),
    ],
)
def test_a_bad_header_is_refused_by_name(header, value):
    with pytest.raises(BadData, match=f"malformed: the header {header}"):
        wire.with_headers(UNDO, {header: value})


@pytest.mark.parametrize("final", [False, True])
async def test_only_a_final_rejection_speaks_for_an_earlier_delivery(final):
    handlers = {"charge": raising(Rejected("no", final=final))}
    command = command_for("payments")
    outcome = await Service("payments", handlers, commands=handlers).handle(
        command, redelivered=True
    )
    heard = wire.decode_reply(wire.encode_reply(command, outcome)).outcome
    assert (heard.final, heard.uncertain) == (final, not final)


def test_the_documented_messages_are_the_real_ones():
    blocks = re.findall(r"```json\n(.*?)```", (ROOT / "docs/wire-format.md").read_text(), re.S)
    asked, answered = map(json.loads, blocks)
    command, _ = wire.decode_command(blocks[0].encode())
    assert json.loads(wire.encode_command(command, asked["source"].split("/")[-1])) == asked
    ours = wire.encode_reply(command, wire.decode_reply(blocks[1].encode()).outcome)
    assert json.loads(ours) | {"id": answered["id"]} == answered


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        (b"\xef\xbb\xbf" + reply_event("k") + b"\r\n", Outcome("succeeded")),
        (reply_event("k", result=None, attempt=None, uncertain=None), Outcome("succeeded")),
        (reply_event("k", result=False, reason="ok", extra=1), Outcome("succeeded", "false")),
        (reply_event("k", result="@").replace(b'"@"', b"9.90"), Outcome("succeeded", "9.90")),
        (reply_event("k", "doubt", reason="a\nb"), Outcome("doubt", None, "a\\nb")),
        (
            reply_event("k", "rejected", final=True),
            Outcome("rejected", None, "rejected", final=True),
        ),
        (reply_event("k", "rejected", final=None), Outcome("rejected", None, "rejected")),
        (reply_event("k", "doubt", final=True), Outcome("doubt", None, "doubt")),
        (reply_event("k", "rejected", reason="x" * 999), Outcome("rejected", None, "x" * 200)),
    ],
)
def test_replies_as_other_languages_write_them(body, outcome):
    assert wire.decode_reply(body) == Reply("k", None, outcome)


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        (b"30", 30),
        (b"0.25", 0.25),
        (b'"30"', 30),
        (b"1e999", limits.RETRY_AFTER_SECONDS),
        *((each, None) for each in (b"null", b"0", b"-1", b"true", b"[30]", b'"nan"', b'"\xff"')),
    ],
)
def test_a_pause_is_capped_and_one_that_makes_no_sense_loses_no_outcome(written, seconds):
    body = reply_event("k", "unavailable", retry_after="@").replace(b'"@"', written)
    outcome = wire.decode_reply(body).outcome
    assert (outcome.kind, outcome.retry_after) == ("unavailable", seconds)


@pytest.mark.parametrize(
    "value",
    [b"[" * 70 + b"]" * 70, b'"%b"' % (b"x" * limits.PAYLOAD_BYTES), b'"\xff"'],
    ids=["deep", "large", "latin-1"],
)
def test_an_outcome_survives_a_value_that_cannot_be_kept(value):
    success = wire.decode_reply(reply_event("k", result="@").replace(b'"@"', value)).outcome
    assert (success.kind, success.result, success.reason) == ("succeeded", None, "bad_result")
    failure = wire.decode_reply(reply_event("k", "rejected", details="@").replace(b'"@"', value))
    assert failure.outcome.kind == "rejected" and "left out" in failure.outcome.details
    with pytest.raises(BadData, match="malformed"):
        wire.decode_command(wire.encode_command(UNDO, "app").replace(b'"9.90"', value))


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (reply_event("k").decode().encode("utf-16"), "UTF-8"),
        (reply_event("k").replace(b'"1.0"', b'"0.3"'), "specversion"),
        (reply_event("k").replace(b'"/test"', b'""'), "source"),
        (reply_event("k").replace(b'"data"', b'"data_base64"'), "no `data`"),
        (reply_event("k", "Rejected"), "outcome"),
        (reply_event("k", attempt=0), "attempt"),
        (reply_event("k", attempt=2**64), "attempt"),
        (reply_event("k", "rejected", uncertain="no"), "uncertain"),
        (reply_event("k", "rejected", final="false"), "final"),
        (reply_event("k\x00"), "key"),
        (reply_event("k\n"), "key"),
        (wire.encode_command(UNDO, "app"), "unknown: its type is 'sagafsm.command'"),
    ],
)
def test_a_bad_reply_is_refused_with_its_reason(body, reason):
    with pytest.raises(BadData, match=reason):
        wire.decode_reply(body)


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.integers(0, 600), st.integers(0, 9), st.binary(max_size=4))
def test_damaged_bytes_raise_nothing_but_bad_data(start, length, patch):
    reply = wire.encode_reply(UNDO, Outcome.failure("rejected", "no", {"a": [Decimal(1)]}))
    for decode, body in (
        (wire.decode_command, wire.encode_command(UNDO, "app")),
        (wire.decode_reply, reply),
    ):
        try:
            decode(body[:start] + patch + body[start + length :])
        except BadData as error:
            assert re.match("malformed: |unknown: ", str(error))


async def test_a_participant_in_node_takes_part(rabbitmq_url):
    folder, name = ROOT / "tests" / "node", new_name()
    if not (folder / "node_modules").exists():
        pytest.skip("amqplib is missing: npm install --prefix tests/node")
    saga, queue = pay_saga(name), f"sagafsm.commands.{name}"
    command = [program("node", "nodejs"), folder / "participant.js", rabbitmq_url, name]
    async with (
        admin_of(rabbitmq_url) as admin,
        Runner([saga], behind(name, rabbitmq_url), ":memory:") as runner,
    ):
        await admin.put(queue, b"not JSON")
        # As if an earlier process had died with this command, so its rejection proves nothing.
        await runner.start(saga, TOO_MUCH, "again")
        for message in [await admin.take(queue, no_ack=False) for _ in range(2)]:
            await message.nack()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as node:
            try:
                await asyncio.to_thread(read_until, node, "Ready")
                await runner.wait("again")
                done, undone = await runner.run(saga, SMALL), await runner.run(saga, UNSHIPPABLE)
                refused = await runner.run(saga, TOO_MUCH, "once")
                assert (await admin.take(f"{queue}.dead")).body == b"not JSON"
            finally:
                node.kill()
            said = node.stdout.read().splitlines()
        refunds = [
            any(event.is_compensation for event in await runner.history(id))
            for id in ("again", "once")
        ]
    assert done.status == "completed" and done.data.receipt.startswith("receipt-")
    assert undone.status == refused.status == "compensated"
    assert refused.cause == Cause("charge", "insufficient_funds", {"limit": 500})
    assert said == ["charged 9.90", "charged 100", "refunded 100: no_courier"]
    assert refunds == [True, False]
