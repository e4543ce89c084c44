"""A silent or unreachable participant is logged, holds up no other, and is not locked out."""

import asyncio
import contextlib
import logging
import os
import resource
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from fastapi import Response

from sagafsm.errors import NoCapacity
from sagafsm.transports.http import HTTPTransport, open_requests, outages, pools, with_aiohttp
from tests.support.remote import command_for, opened, until
from tests.support.servers import free_port
from tests.transports.web import (
    COMMAND,
    answering,
    ask,
    client_of,
    every_driver,
    listening,
    read_request,
)


@pytest.fixture(autouse=True)
def _quick_reviews(monkeypatch):
    monkeypatch.setattr(open_requests, "REVIEW_SECONDS", 0.01)


@pytest.fixture
def _few_sockets(monkeypatch):
    """Requests get 12 sockets, so one participant gets 6."""
    monkeypatch.setattr(pools, "open_files_limit", lambda: 16)


async def succeed(reader, writer):
    while await read_request(reader):
        writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")


async def read_nothing(reader, writer):
    writer.transport.pause_reading()


async def stop_in_the_headers(reader, writer):
    await read_request(reader)
    writer.write(b"HTTP/1.1 200 OK\r\nContent-")


async def stop_in_the_body(reader, writer):
    await read_request(reader)
    writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n[")


async def drip_the_body(reader, writer):
    await stop_in_the_body(reader, writer)
    while not writer.is_closing():
        writer.write(b" ")
        await asyncio.sleep(0.02)


async def when_there_is_room(transport, command):
    """Send as a runner does, which gives a call another turn after `NoCapacity`."""
    while True:
        with contextlib.suppress(NoCapacity):
            return await transport.send(command)


def brief(**changes):
    return command_for("payments", timeout=0.2, **changes)


async def ended(sends, count):
    """Wait until so many of the sends are done, and return their outcomes."""
    async with asyncio.timeout(20):
        while len(done := [each for each in sends if each.done()]) < count:
            await asyncio.wait({*sends} - {*done}, return_when=asyncio.FIRST_COMPLETED)
    return [each.result() for each in done]


@contextlib.contextmanager
def sending(transport, commands):
    sends = [asyncio.ensure_future(when_there_is_room(transport, each)) for each in commands]
    try:
        yield sends
    finally:
        for each in sends:
            each.cancel()


@pytest.mark.usefixtures("_few_sockets")
@every_driver
@pytest.mark.parametrize(
    "ill", [read_nothing, stop_in_the_headers, stop_in_the_body, drip_the_body]
)
async def test_silent_connections_lock_nobody_out(driver, ill, caplog):
    behaviour, commands = [ill], [brief() for _ in range(10)]
    async with (
        listening(lambda *streams: behaviour[0](*streams)) as url,
        listening(succeed) as healthy,
        client_of(driver) as client,
        opened(HTTPTransport(url, client=client)) as (transport, _),
    ):
        with sending(transport, commands) as sends:
            assert {(each.kind, each.reason) for each in await ended(sends, 4)} == {
                ("doubt", "timeout")
            }
            closed = [each.key for each, send in zip(commands, sends, strict=True) if send.done()]
            assert len(closed) == 4
            assert (await ask(healthy, client=client)).kind == "succeeded"
            behaviour[0] = succeed  # It has healed, but the old connections stay as they are.
            assert (await when_there_is_room(transport, COMMAND)).kind == "succeeded"
    assert "no answer within 0.2 s" in caplog.text
    assert all(key in caplog.text for key in closed)


@pytest.mark.usefixtures("_few_sockets")
async def test_a_request_within_its_timeout_is_never_closed_and_one_more_is_not_sent():
    arrived, go = asyncio.Queue(), asyncio.Event()

    async def respond(request):
        arrived.put_nowait(request)
        await go.wait()
        return Response(status_code=204)

    async with answering(respond) as url, opened(HTTPTransport(url)) as (transport, _):
        with sending(transport, [COMMAND] * 6) as sends:
            for _ in sends:
                await arrived.get()
            with pytest.raises(NoCapacity, match="6 open requests are its share.*ulimit"):
                await transport.send(brief())
            go.set()
            assert {each.kind for each in await ended(sends, 6)} == {"succeeded"}
    assert arrived.empty()


@pytest.mark.usefixtures("_few_sockets")
async def test_a_host_that_hung_first_gives_up_room_to_those_that_hang_later():
    async with listening(read_nothing) as url, contextlib.AsyncExitStack() as stack:
        groups = []
        for _ in range(2):
            transport, _ = await stack.enter_async_context(opened(HTTPTransport(url)))
            groups.append(stack.enter_context(sending(transport, [brief() for _ in range(7)])))
            await ended(groups[-1], 1)
        await ended(groups[0], 2)
        assert len(pools.of_process().requests) <= 9


def test_each_participant_has_a_part_of_the_spare_places_when_nothing_is_left():
    class User: ...

    pool, users = pools.Pool("sockets", 768), [User() for _ in range(16)]
    pool.spare = 128
    pool.users.update(users)
    held = []
    for _ in users:
        held.append(0)
        while pool.room_for(held[-1]) > 0:
            held[-1] += 1
            pool.requests.add(object())
    assert (held[:3], held[-1]) == ([384, 192, 96], 8) and sum(held) <= 768 + 128


async def test_a_host_that_hangs_leaves_room_in_a_shared_client():
    async with (
        listening(read_nothing) as url,
        listening(succeed) as healthy,
        client_of("httpx", limits=httpx.Limits(max_connections=4)) as client,
        opened(HTTPTransport(url, client=client)) as (ill, _),
        opened(HTTPTransport(healthy, client=client)) as (other, _),
    ):
        with sending(ill, [COMMAND] * 4):
            with pytest.raises(NoCapacity, match="your client="):
                await asyncio.ensure_future(ill.send(brief()))
            assert (await other.send(COMMAND)).kind == "succeeded"


async def test_a_client_whose_pool_the_app_has_filled_uses_no_attempt():
    async with (
        listening(stop_in_the_body) as url,
        client_of("httpx", limits=httpx.Limits(max_connections=1)) as client,
        client.stream("POST", url, content=b"1"),
    ):
        with pytest.raises(NoCapacity, match="no free connection"):
            await ask(url, brief(), client=client)


def open_files():
    return len(os.listdir("/dev/fd"))


async def test_a_closed_request_frees_its_socket_though_its_body_was_never_read(monkeypatch):
    monkeypatch.setattr(pools, "open_files_limit", lambda: 2)
    large = f'"{"x" * 4_000_000}"'
    with socket.create_server(("127.0.0.1", 0)) as never_accepts:
        url = f"http://127.0.0.1:{never_accepts.getsockname()[1]}"
        async with opened(HTTPTransport(url)) as (transport, _):
            before = open_files()

            async def has_one_left():
                return open_files() <= before + 1

            commands = [brief(payload=large, result=large) for _ in range(3)]
            with sending(transport, commands) as sends:
                await ended(sends, 2)
                await asyncio.wait_for(until(has_one_left), 5)


@every_driver
async def test_silence_in_the_tls_handshake_is_no_doubt(driver):
    async with listening(read_nothing) as url, client_of(driver) as client:
        outcome = await ask(url.replace("http", "https"), brief(), client=client)
    assert (outcome.kind, outcome.reason) == ("unavailable", "unreachable")


@every_driver
async def test_silence_in_connecting_is_no_doubt(driver):
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as full,
        socket.create_connection(full.getsockname()),
    ):
        async with client_of(driver) as client:
            url = f"http://127.0.0.1:{full.getsockname()[1]}?signature=hunter2"
            outcome = await ask(url, brief(), client=client)
    assert outcome.kind == "unavailable" and "hunter2" not in outcome.details


async def test_a_connection_that_has_been_idle_is_not_used_and_all_are_kept_alive(monkeypatch):
    monkeypatch.setattr(with_aiohttp, "_IDLE_SECONDS", 0.05)
    keep_alive, watched = with_aiohttp._keep_alive, []

    def watch(connection):
        keep_alive(connection)
        watched.append(connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE))

    async def answer_once(reader, writer):
        await read_request(reader)
        writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")

    monkeypatch.setattr(with_aiohttp, "_keep_alive", watch)
    async with listening(answer_once) as url, opened(HTTPTransport(url)) as (transport, _):
        for _ in range(2):
            assert (await asyncio.wait_for(transport.send(COMMAND), 10)).kind == "succeeded"
            await asyncio.sleep(0.1)
    assert len(watched) == 2 and all(watched)


async def test_slow_dns_takes_one_thread_and_not_the_default_executor(monkeypatch):
    look_up, lookups, stuck = socket.getaddrinfo, [], threading.Event()

    def hang_at_first(host, *arguments):
        lookups.append(host)
        if len(lookups) == 1:
            stuck.wait(30)
        return look_up("127.0.0.1", *arguments)

    async def is_reached():
        return (await transport.send(brief())).kind == "succeeded"

    monkeypatch.setattr(with_aiohttp, "LOOKUP_SECONDS", 1.0)
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    async with (
        listening(succeed) as url,
        opened(HTTPTransport(url.replace("127.0.0.1", "localhost"))) as (transport, _),
    ):
        monkeypatch.setattr(socket, "getaddrinfo", hang_at_first)
        outcomes = await asyncio.gather(*(transport.send(brief()) for _ in range(20)))
        assert {each.kind for each in outcomes} == {"unavailable"} and len(lookups) == 1
        await asyncio.wait_for(asyncio.to_thread(int), 5)
        await asyncio.wait_for(until(is_reached), 10)
    stuck.set()


@contextlib.contextmanager
def no_more_files():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@every_driver
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_a_lack_of_sockets_is_no_outcome(driver, host):
    async with listening(succeed) as url, client_of(driver) as client:
        await ask(f"http://{host}:{free_port()}", client=client)  # This imports what is needed.
        async with opened(HTTPTransport(url.replace("127.0.0.1", host), client=client)) as (to, _):
            with no_more_files(), pytest.raises(NoCapacity, match="Too many open files"):
                await to.send(COMMAND)
            assert (await to.send(COMMAND)).kind == "succeeded"


async def test_a_lack_of_sockets_after_a_409_does_not_take_the_attempt_back():
    async def still_running(reader, writer):
        await read_request(reader)
        stack.enter_context(no_more_files())
        writer.write(b"HTTP/1.1 409 Conflict\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")

    async with listening(still_running) as url:
        with contextlib.ExitStack() as stack:
            outcome = await ask(url, command_for("payments", timeout=0.4))
    assert (outcome.kind, outcome.reason) == ("doubt", "http_409")


async def test_the_log_says_so_for_as_long_as_it_lasts_and_does_not_flood(monkeypatch, caplog):
    statuses = [502] * 30 + [204] * 2

    async def respond(_):
        return Response(status_code=statuses.pop(0))

    def lines():
        return [each.message for each in caplog.records if each.name == "sagafsm.runner"]

    async def has_summed_up():
        return sum(int(line.split()[6]) for line in lines()) == 30

    monkeypatch.setattr(outages, "SECONDS_BETWEEN_LINES", 0.3)
    caplog.set_level(logging.INFO)
    async with answering(respond) as url, opened(HTTPTransport(url)) as (transport, _):
        await transport.send(COMMAND)
        assert lines() == [f"payments at {url} did not answer 1 request(s). The latest: status 502"]
        await asyncio.gather(*(transport.send(COMMAND) for _ in range(29)))
        await until(has_summed_up)
        for _ in range(2):
            await transport.send(COMMAND)
    assert len(lines()) < 8 and lines()[-1] == f"payments at {url} answers again."
    assert "answers again" not in lines()[-2]
