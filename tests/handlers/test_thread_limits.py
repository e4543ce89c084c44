"""A process that can start only so many threads, and handlers that never give theirs back."""

import asyncio
import threading
import types

import pytest
from msgspec.structs import replace

from sagafsm.errors import NoCapacity
from sagafsm.handlers import Handlers
from sagafsm.messages import Command
from sagafsm.participant.local import LocalTransport
from sagafsm.participant.service import Service
from sagafsm.support import threads
from sagafsm.support.threads import HandlerThreads
from tests.support.helpers import eventually

COMMAND = Command("p", "work", "k", "k", "id", "saga", 1, "work", 1, "null", 30.0)


class Limit:
    """Stands in for the system, which lets the pool have `most` threads."""

    def __init__(self):
        self.most, self.started = 100, []

    def alive(self):
        return sum(thread.is_alive() for thread in self.started)

    def thread(self, **options):
        if self.alive() >= self.most:
            raise RuntimeError("can't start new thread")
        self.started.append(threading.Thread(**options))
        return self.started[-1]


@pytest.fixture
def limit(monkeypatch):
    limit = Limit()
    limited = types.SimpleNamespace(Thread=limit.thread, Lock=threading.Lock, Event=threading.Event)
    monkeypatch.setattr(threads, "threading", limited)
    monkeypatch.setattr(threads, "_IDLE_SECONDS", 0.2)
    monkeypatch.setattr(threads, "_pool", threads._Pool())
    yield limit
    eventually(lambda: limit.alive() == 0, 10)  # Idle threads end.


@pytest.fixture
def hang():
    released = threading.Event()
    yield released
    released.set()


def hang_until_refused(held, handler, hang, timeout=30.0):
    calls = []
    with pytest.raises(NoCapacity, match=handler):
        while len(calls) < 500:
            calls.append(held.run(handler, timeout, hang.wait))
    return calls


@pytest.mark.parametrize("most", [12, 40, 100])
async def test_hung_handlers_leave_threads_to_the_store_and_to_others(limit, hang, most):
    limit.most = most
    shipping = HandlerThreads("shipping")
    assert len(hang_until_refused(shipping, "ship", hang)) >= most // 2
    assert await shipping.run("unship", 30, int, "1") == 1
    hang_until_refused(shipping, "label", hang)
    assert await HandlerThreads("payments").run("refund", 30, int, "2") == 2
    for name in "abcdefgh":
        hang_until_refused(HandlerThreads(name), "work", hang)
    reads = [threads.in_thread(int, n) for n in range(200)]
    assert await asyncio.gather(*reads) == list(range(200))


async def test_at_the_limit_some_threads_are_left_to_the_rest_of_the_process(limit, hang):
    hang_until_refused(HandlerThreads("p"), "work", hang)
    async with asyncio.timeout(30):
        while limit.alive() > 97:
            await asyncio.sleep(0.01)


async def test_the_store_waits_while_the_process_has_no_thread_at_all(limit):
    limit.most = 0
    read = threads.in_thread(int, "7", head_start=True)
    assert not (await asyncio.wait([read], timeout=0.1))[0]
    limit.most = 1
    assert await read == 7


async def test_a_handler_that_hangs_holds_only_so_many_threads(limit, hang, monkeypatch):
    monkeypatch.setattr(threads, "MOST_OVERDUE", 10)
    held = HandlerThreads("p")
    in_time = [held.run("slow", 30, hang.wait) for _ in range(20)]
    hung = hang_until_refused(held, "work", hang, timeout=0)
    assert len(hung) == 10
    hang.set()
    await asyncio.gather(*in_time, *hung)
    assert await held.run("work", 0, int) == 0


async def test_a_thread_that_reports_progress_is_not_overdue(hang, monkeypatch):
    monkeypatch.setattr(threads, "MOST_OVERDUE", 1)
    held, has_reported = HandlerThreads("p"), threading.Event()

    def work():
        threads.restart_timeout(30)
        has_reported.set()
        hang.wait()

    long_call = held.run("work", 0, work)
    assert has_reported.wait(30)
    assert await held.run("work", 0, int) == 0
    hang.set()
    await long_call


async def test_a_local_send_without_a_thread_calls_nothing(limit):
    limit.most, called = 0, []
    transport = LocalTransport(Handlers("p", {"work": called.append}))
    await transport.open(types.SimpleNamespace(application="a"))
    with pytest.raises(NoCapacity, match=r"p\.work"):
        await transport.send(COMMAND)
    limit.most = 100
    assert (await transport.send(COMMAND)).kind == "succeeded"
    assert called == [None]


async def test_a_served_command_waits_for_a_thread_and_is_never_in_doubt(limit, caplog):
    limit.most, called = 0, []
    service = Service("p", {"work": lambda payload: called.append(payload)}, commands="work")
    patient = [asyncio.create_task(service.handle(COMMAND)) for _ in range(20)]
    refused = await service.handle(replace(COMMAND, timeout=0.1))
    assert (refused.kind, refused.reason, refused.uncertain) == ("unavailable", "overloaded", False)
    assert not called and caplog.text.count("wait for a thread") == 1
    limit.most = 4
    assert {outcome.kind for outcome in await asyncio.gather(*patient)} == {"succeeded"}
    assert len(called) == 20


async def test_stop_iteration_on_a_thread_reaches_the_caller():
    with pytest.raises(RuntimeError, match="StopIteration"):
        await threads.in_thread(next, iter(()))


async def test_handlers_that_end_together_wake_the_event_loop_once(limit, monkeypatch):
    loop, wakings, handlers = asyncio.get_running_loop(), [], HandlerThreads("p")
    wake = loop.call_soon_threadsafe
    monkeypatch.setattr(loop, "call_soon_threadsafe", lambda call: wakings.append(wake(call)))
    results = [handlers.run("work", 30, int, str(number)) for number in range(20)]
    # This blocks the loop, so that all of them end before it can hear of any.
    eventually(lambda: len(handlers._endings._unsettled) == 20)
    assert await asyncio.gather(*results) == list(range(20))
    assert len(wakings) == 1
    assert await handlers.run("work", 30, int, "7") == 7


def test_handlers_serve_one_event_loop_after_another(limit):
    handlers = HandlerThreads("p")

    async def call():
        return await handlers.run("work", 30, int, "7")

    assert [asyncio.run(call()), asyncio.run(call())] == [7, 7]


def test_handlers_serve_two_event_loops_at_once(limit):
    async def call(handlers, text):
        return await handlers.run("work", 30, int, text)

    class Interleaved(HandlerThreads):
        """Another thread's loop makes a call just after this one's has been remembered."""

        def __setattr__(self, name, value):
            super().__setattr__(name, value)
            if name == "_endings" and value and other.ident is None:
                other.start()
                other.join()

    results, handlers = [], Interleaved("p")
    other = threading.Thread(target=lambda: results.append(asyncio.run(call(handlers, "1"))))
    results.append(asyncio.run(call(handlers, "2")))
    assert results == [1, 2]
