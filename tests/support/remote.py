"""What the tests of the remote transports share."""

import asyncio
import contextlib
import json
import socket
import subprocess
import uuid
from decimal import Decimal
from urllib.parse import urlsplit

import aio_pika
import attrs
import msgspec
import uvicorn

from sagafsm import Call, Rejected, Retry, Saga, State, compensation, step
from sagafsm.messages import Command
from tests.support.servers import program


@attrs.frozen
class Payment:
    amount: Decimal
    receipt: str | None = None


SMALL, UNSHIPPABLE, TOO_MUCH = (Payment(Decimal(each)) for each in ("9.90", "100", "900"))


def new_name():
    return f"pay-{uuid.uuid4().hex[:12]}"


def pay_saga(at, undo_retry=None, **options):
    """`charge` and `refund` go to `at`. `ship` goes to `shipping`."""
    options.setdefault("retry", Retry(delay=0.01))
    undoing = {"retry": undo_retry} if undo_retry else {}

    class Pay(Saga[Payment], name="pay"):
        new, paid, done = State(initial=True), State(), State(final=True)
        charge = step(new.to(paid), at=at, into="receipt", **options)
        ship = step(paid.to(done), at="shipping", pivot=True)
        refund = compensation(charge, **undoing)

    return Pay


class Shipping:
    async def ship(self, payment: Payment):
        if payment.amount >= 100:
            raise Rejected("no_courier")


def behind(name, transport):
    return {name: transport, "shipping": Shipping()}


class Bank:
    """`charge` waits until `open` is set. It is at first."""

    def __init__(self):
        self.ledger, self.calls = {}, []
        self.open, self.entered = asyncio.Event(), asyncio.Queue()
        self.open.set()

    async def charge(self, payment: Payment, call: Call):
        self.calls.append(call)
        self.entered.put_nowait(call)
        await self.open.wait()
        if payment.amount > 500:
            raise Rejected("insufficient_funds")
        self.ledger[call.key] = payment.amount
        return f"receipt-{call.saga_id}"

    async def refund(self, payment: Payment, call: Call):
        self.ledger.pop(call.step_key, None)

    async def wipe(self, _):
        self.ledger["wiped"] = True


def command_for(participant, name="charge", payload='{"amount":"9.90"}', **changes):
    key = f"{uuid.uuid4().hex}.1"
    command = Command(participant, name, key, key, "id", "pay", 1, name, 1, payload, 30.0)
    return msgspec.structs.replace(command, **changes)


def reply_event(key, outcome="succeeded", **data):
    envelope = {"specversion": "1.0", "id": "1", "source": "/test", "type": "sagafsm.reply"}
    return json.dumps(envelope | {"data": {"key": key, "outcome": outcome, **data}}).encode()


class Inbox:
    """It commits a reply once `open` is set. It is at first."""

    def __init__(self, application=None):
        self.application = application or uuid.uuid4().hex
        self.replies, self.open = asyncio.Queue(), asyncio.Event()
        self.open.set()

    async def deliver(self, reply):
        self.replies.put_nowait(reply)
        await self.open.wait()

    async def set_aside(self, reason, body):
        raise AssertionError(reason)


@contextlib.asynccontextmanager
async def opened(transport, inbox=None):
    await transport.open(inbox := inbox or Inbox())
    try:
        yield transport, inbox
    finally:
        await transport.close()


async def until(condition):
    """For what the broker does, where there is no event to wait for."""
    async with asyncio.timeout(60):
        while not (result := await condition()):
            await asyncio.sleep(0.01)
    return result


class Admin:
    """The broker as any other client sees it."""

    def __init__(self, connection, channel):
        self.connection, self.channel = connection, channel

    async def put(self, queue, body, **properties):
        await self.channel.declare_queue(queue, durable=True)
        await self.channel.default_exchange.publish(aio_pika.Message(body, **properties), queue)

    async def take(self, queue, *, no_ack=True):
        found = await self.channel.declare_queue(queue, durable=True)
        return await until(lambda: found.get(no_ack=no_ack, fail=False))

    async def count(self, queue):
        return (await self.channel.declare_queue(queue, durable=True)).declaration_result

    async def until_holding(self, queue, count):
        async def holds():
            return (await self.count(queue)).message_count == count

        await until(holds)


@contextlib.asynccontextmanager
async def admin_of(url):
    async with await aio_pika.connect(url) as connection:
        yield Admin(connection, await connection.channel())


class Cable:
    """A loopback proxy to the test's own broker, which can be cut or made to drop answers."""

    def __init__(self, url):
        self._url, self._writers = url, set()
        self.is_plugged = self.passes_answers = True

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._join, "127.0.0.1", 0, ssl=self.tls)
        port = self._server.sockets[0].getsockname()[1]
        self.url = self._url.replace(f":{urlsplit(self._url).port}", f":{port}")
        return self

    tls = None

    async def __aexit__(self, *_):
        self._server.close()
        self.cut()

    def cut(self):
        self.passes_answers = True
        while self._writers:
            self._writers.pop().transport.abort()

    async def _join(self, reader, writer):
        if not self.is_plugged:
            return writer.transport.abort()
        answers, broker = await asyncio.open_connection("127.0.0.1", urlsplit(self._url).port)
        self._writers |= {writer, broker}
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.gather(self._pass(reader, broker), self._pass(answers, writer, True))
        return None

    async def _pass(self, reader, writer, is_answer=False):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(65536):
                if self.passes_answers or not is_answer:
                    writer.write(data)


@contextlib.asynccontextmanager
async def hosted(app, **options):
    """An ASGI app on a free loopback port. Gives its URL."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, **options))
    server.capture_signals = contextlib.nullcontext
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        serving = asyncio.ensure_future(server.serve([listener]))
        try:
            scheme = "https" if "ssl_certfile" in options else "http"
            yield f"{scheme}://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await serving


def certificate(folder):
    """A self-signed certificate for loopback, and its key."""
    cert, key = str(folder / "cert.pem"), str(folder / "key.pem")
    request = "req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    command = [program("openssl", "openssl"), *request.split(), *names]
    subprocess.run(command, check=True, capture_output=True)
    return cert, key
