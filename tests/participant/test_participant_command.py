"""`sagafsm participant` serves handlers from a process of its own."""

import asyncio
import json
import os
import signal
import socket
import ssl
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from sagafsm.transports import wire
from sagafsm.transports.http import HTTPTransport
from sagafsm.transports.rabbitmq import RabbitMQTransport
from tests.support.helpers import DEFINITIONS, background, cli, read_until
from tests.support.remote import admin_of, certificate, command_for, new_name, opened, until
from tests.support.servers import free_port

SERVICE = """
import json, sys

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

trace.set_tracer_provider(TracerProvider())

def hold(_):
    print("holding", flush=True)
    return open("gate").read()

def traced(_):
    span = trace.get_current_span()
    state = span.get_span_context().trace_state.to_header()
    return [f"{span.parent.trace_id:032x}", f"{span.parent.span_id:016x}", span.name, state]

handlers = {sys.argv[3]: {"hold": hold, "traced": traced, "hidden": print}}
"""
SERVED = "--command", "hold", "--command", "traced"
TRACE = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"


@pytest.fixture(params=["amqp", "http"])
def url(request):
    if request.param == "amqp":
        return request.getfixturevalue("rabbitmq_url")
    return f"http://me:hunter%402@127.0.0.1:{free_port()}/"


@pytest.fixture
def service(tmp_path):
    """`hold` blocks on a named pipe until the test writes to it."""
    os.mkfifo(tmp_path / "gate")
    (tmp_path / "my service.py").write_text(SERVICE)
    return lambda name, *more, **env: background(
        "participant", "my service.py", name, *SERVED, *more, cwd=tmp_path, **env
    )


def connected(url, **options):
    return opened((RabbitMQTransport if url.startswith("amqp") else HTTPTransport)(url, **options))


async def ask(line, command):
    transport, inbox = line
    return await transport.send(command) or (await inbox.replies.get()).outcome


def hear(process, text):
    return asyncio.to_thread(read_until, process, text)


async def is_draining(url, name):
    if url.startswith("amqp"):
        async with admin_of(url) as admin:
            return (await admin.count(f"sagafsm.commands.{name}")).consumer_count == 0
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) != 0


def test_the_order_example_runs_with_only_a_url_changed(url, tmp_path):
    url += f"?prefix={new_name()}"
    (tmp_path / "app.py").write_text(
        "from order import OrderSaga, participants as handlers, sample\n"
        f"participants = handlers | {{'payments': {url!r}}}\n"
    )
    place = {"cwd": tmp_path, "PYTHONPATH": DEFINITIONS}
    serve = "participant", "app.py", "payments", "--transport", url, "--log-level", "debug"
    with background(*serve, **place) as process:
        said = read_until(process, "Ready to serve payments: charge_card, refund_card")
        assert "is completed" in cli("run", "app.py", **place).stdout
        order = '{"sku": "A1", "quantity": 1, "amount": "900"}'
        assert (
            "insufficient_funds" in cli("run", "app.py", "--input", order, status=1, **place).stdout
        )
        process.terminate()
        said += process.stdout.read()
        assert process.wait() == 0
    for unwanted in ("hunter", "guest:", "19.80", "Traceback"):
        assert unwanted not in said


async def test_it_continues_the_trace_and_drains_on_sigterm(url, service, tmp_path):
    name = new_name()
    with service(name, "--drain", "1m", SAGAFSM_TRANSPORT=url) as process:
        await hear(process, "Ready")
        async with connected(url) as line:
            command = command_for(name, "traced", traceparent=TRACE, tracestate="a=b")
            traced = await ask(line, command)
            assert json.loads(traced.result) == [*TRACE.split("-")[1:3], f"{name}.traced", "a=b"]
            assert (await ask(line, command_for(name, "hidden"))).reason == "no_handler"
            asking = asyncio.ensure_future(ask(line, command_for(name, "hold")))
            await hear(process, "holding")
            process.terminate()
            await hear(process, "Stopping")
            (tmp_path / "gate").write_text("finished")
            assert (await asking).result == '"finished"'
        assert process.wait(30) == 0


@pytest.mark.parametrize("drain", ["0.1s", "1h"], ids=["by its end", "by a second signal"])
async def test_a_drain_that_is_cut_short_loses_nothing(url, service, drain):
    name = new_name()
    with service(name, "--transport", url, "--drain", drain) as process:
        await hear(process, "Ready")
        async with connected(url) as (transport, _):
            sending = asyncio.ensure_future(transport.send(command_for(name, "hold")))
            await hear(process, "holding")
            process.terminate()
            if drain == "1h":
                await until(lambda: is_draining(url, name))
                process.send_signal(signal.SIGINT)
            outcome = await sending
        assert "Traceback" not in process.stdout.read()
        assert process.wait(30) == 0
    if url.startswith("http"):
        assert outcome.kind == "doubt"
    else:
        async with admin_of(url) as admin:
            left = await admin.take(f"sagafsm.commands.{name}")
            assert wire.decode_command(left.body)[1], "The copy says that it may have run."


async def test_https_asks_for_the_password_and_refuses_browsers(service, tmp_path):
    (cert, key), url = certificate(tmp_path), f"https://me:hunter2@127.0.0.1:{free_port()}"
    tls, command = ssl.create_default_context(cafile=cert), command_for("p", "traced")
    with service("p", "--transport", url, "--certfile", cert, "--keyfile", key) as process:
        await hear(process, "Ready")
        for address, headers, reason in [
            (url.replace("me:hunter2@", ""), {}, "http_401"),
            (url.replace("hunter2", "hunter3"), {}, "http_401"),
            (url, {"Origin": "null"}, "http_403"),
            (url, {"traceparent": TRACE}, None),
        ]:
            async with connected(address, tls=tls, headers=headers) as line:
                assert (await ask(line, command)).reason == reason


async def test_no_auth_serves_without_a_password(service):
    url = f"http://127.0.0.1:{free_port()}"
    with service("p", "--transport", url, "--no-auth") as process:
        await hear(process, "Ready")
        async with connected(url) as line:
            outcome = await ask(line, command_for("p", "traced", traceparent=TRACE))
    assert outcome.kind == "succeeded"


def test_wrong_use_is_explained(tmp_path):
    order = DEFINITIONS / "order.py"
    (tmp_path / "urls.py").write_text("participants = {'payments': 'amqp://127.0.0.1:1/'}")
    (tmp_path / "bad.pem").write_text("no certificate")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        here = f"http://me:hunter2@127.0.0.1:{port}"
        secure = here.replace("http", "https")
        for arguments, message in [
            ((order, "pay", here), "it has inventory, orders, payments, shipping"),
            (("urls.py", "payments", here, "--command", "a"), 'handlers = {"payments": ...}'),
            ((order, "payments", here.replace("http", "kafka")), "start it with amqp://"),
            ((order, "payments", here), "already in use"),
            ((order, "payments", f"http://127.0.0.1:{port}"), "--no-auth"),
            ((order, "payments", f"http://me@127.0.0.1:{port}"), "--no-auth"),
            ((order, "payments", secure), "--certfile"),
            ((order, "payments", secure, "--certfile", "bad.pem"), "matching PEM pair"),
        ]:
            app, name, *rest = arguments
            said = cli("participant", app, name, "--transport", *rest, cwd=tmp_path, status=2)
            assert message in said.stderr and "hunter2" not in said.stderr


@pytest.mark.parametrize(
    ("driver", "scheme", "extra"), [("pika", "amqp", "rabbitmq"), ("starlette", "http", "http")]
)
def test_a_missing_extra_is_named(driver, scheme, extra):
    code = f"import sys; sys.modules[{driver!r}] = None; from sagafsm.cli.main import main; main()"
    arguments = DEFINITIONS / "order.py", "payments", "--transport", f"{scheme}://127.0.0.1:1"
    command = [sys.executable, "-c", code, "participant", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and f"needs the '{extra}' extra" in done.stderr
