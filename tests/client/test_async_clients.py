"""Async callers hold no thread while they wait, and a client belongs to no one event loop."""

import asyncio
import gc
import inspect
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from sagafsm import AsyncClient, Client, Receipt, Refused, Runner
from tests.support.sagas import Data, Recorder, abc

Abc = abc()


@pytest.mark.parametrize(
    "waiting",
    [
        lambda client: client.signal("x", "go", wait=1000),
        lambda client: client.cancel("x", wait=1000),
        lambda client: client.retry_many(["x"], wait=1000),
        lambda client: client.verdict(Receipt("x", 10**6, "pending"), 1000),
        lambda client: client.wait("x"),
        lambda client: client.pause("p"),
    ],
)
async def test_calls_that_wait_do_not_delay_others(waiting, monkeypatch):
    monkeypatch.setattr("sagafsm.client.pausing.PAUSES_KNOWN_SECONDS", 1000)
    async with AsyncClient(":memory:") as client:
        await client.start(Abc, Data(), "x")
        client.client.store.heartbeat("a runner that is down", 1000, reap=False)
        tasks = [asyncio.create_task(waiting(client)) for _ in range(64)]
        await asyncio.sleep(0)
        assert (await asyncio.wait_for(client.get("x"), 30)).id == "x"
        assert not any(task.done() for task in tasks)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def test_a_refusal_that_comes_after_a_wait_is_raised():
    async with Runner([Abc], {"p": Recorder()}, ":memory:") as runner:
        await runner.run(Abc, Data(), "x")
        with pytest.raises(Refused):
            await runner.cancel("x")


def test_one_client_serves_several_event_loops_and_keeps_none_that_has_closed():
    client, loops = AsyncClient(":memory:"), []

    async def job():
        loops.append(weakref.ref(asyncio.get_running_loop()))
        return len(await asyncio.gather(*(client.start(Abc, Data()) for _ in range(100))))

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(lambda _: asyncio.run(job()), range(3))) == [100] * 3
    assert asyncio.run(job()) == 100
    asyncio.run(client.close())
    gc.collect()
    assert [loop() for loop in loops[:3]] == [None] * 3


def test_a_method_that_waits_shows_its_result_in_its_signature():
    assert inspect.signature(Client.signal).return_annotation is Receipt
    assert not inspect.isgeneratorfunction(Client.signal)
