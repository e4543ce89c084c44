"""A program's own code around a runner: listeners, handlers that call it, exits and Ctrl-C."""

import asyncio
import functools
import itertools
import queue
import signal
import subprocess
import sys
import threading

import pytest

from sagafsm import BlockingRunner, Client, Runner, Saga, SagaError, State, step, wait
from sagafsm.runtime import listeners, reporting
from tests.support.helpers import Events, eventually, read_until
from tests.support.sagas import Data


class Job(Saga[Data]):
    new = State(initial=True)
    done = State(final=True)
    work = step(new.to(done), at="p", pivot=True)


class Gate(Saga[Data]):
    shut = State(initial=True)
    done = State(final=True)
    opened = wait(shut.to(done))


async def nothing(data):
    pass


def blocking(work=nothing, on_event=None, **options):
    return BlockingRunner([Job, Gate], {"p": {"work": work}}, ":memory:", on_event, **options)


class Odd(BaseException):
    pass


EXITS = pytest.mark.parametrize("error", [SystemExit, KeyboardInterrupt, Odd])


@EXITS
def test_no_exit_of_a_listener_stops_a_saga(error, caplog):
    def sync(event):
        raise error

    async def awaited(event):
        raise error

    with blocking(on_event=[sync, awaited, lambda event: awaited(event)]) as runner:
        assert [runner.run(Job, Data()).status for _ in range(2)] == ["completed"] * 2
        count = sum(len(runner.history(each.id)) for each in runner.find())
    assert caplog.text.count(f"listener raised {error.__name__}") == 3 * count


async def test_an_exit_in_an_async_listener_does_not_end_the_programs_loop(caplog):
    async def leave(event):
        sys.exit(3)

    async with Runner([Job], {"p": {"work": nothing}}, ":memory:", leave) as runner:
        assert (await runner.run(Job, Data())).status == "completed"
    assert "listener raised SystemExit" in caplog.text


@EXITS
def test_an_exit_in_a_task_of_a_handler_is_that_attempts_error(error):
    async def leave():
        raise error

    async def work(data, call):
        if call.attempt == 1:
            await asyncio.create_task(leave())

    with blocking(work) as runner:
        instance = runner.run(Job, Data())
        [doubt] = [each for each in runner.history(instance.id) if each.kind == "doubt"]
    assert (instance.status, doubt.reason) == ("completed", "error")


def calling(caller, action):
    """Run `action` with the runner from that kind of code, and give its result or its error."""
    results = queue.SimpleQueue()

    def act():
        try:
            results.put(action(runner))
        except SagaError as error:
            results.put(error)

    def sync_handler(data, call):
        if call.saga_id == "caller":
            act()

    def sync_listener(event):
        if (event.id, event.kind) == ("caller", "completed"):
            act()

    async def async_handler(data, call):
        sync_handler(data, call)

    async def async_listener(event):
        sync_listener(event)

    options = {
        "sync handler": {"work": sync_handler},
        "async handler": {"work": async_handler},
        "sync listener": {"on_event": sync_listener},
        "async listener": {"on_event": async_listener},
    }[caller]
    with blocking(**options) as runner:
        runner.start(Gate, Data(), "gate")
        runner.start(Job, Data(), "caller")
        result = results.get(timeout=30)
        assert runner.run(Job, Data()).status == "completed"
        if getattr(result, "id", None):
            runner.wait(result.id, 30)
        return result


@pytest.mark.parametrize("caller", ["sync handler", "sync listener"])
def test_sync_code_may_call_its_own_runner(caller):
    def everything(runner):
        receipt = runner.signal("gate", "opened")
        gate, job = runner.wait("gate"), runner.run(Job, Data())
        return receipt.status, gate.status, job.status, runner.get(job.id).status

    assert calling(caller, everything) == ("accepted", *["completed"] * 3)


@pytest.mark.parametrize("caller", ["async handler", "async listener"])
@pytest.mark.parametrize(
    ("action", "status"),
    [
        (lambda runner: runner.signal("gate", "opened"), "pending"),
        (lambda runner: runner.cancel("gate"), "pending"),
        (lambda runner: runner.start(Job, Data()), "running"),
        (lambda runner: runner.get("caller"), None),
    ],
)
def test_async_code_may_ask_its_own_runner_and_does_not_wait(caller, action, status, monkeypatch):
    monkeypatch.setattr("sagafsm.runtime.runner._VERDICT_SECONDS", 1000)
    result = calling(caller, action)
    assert result.status == status or (status is None and result.id == "caller")


@pytest.mark.parametrize(
    ("method", "action"),
    [
        ("run", lambda runner: runner.run(Job, Data())),
        ("wait", lambda runner: runner.wait("gate")),
        ("signal", lambda runner: runner.signal("gate", "opened", wait=5)),
        ("verdict", lambda runner: runner.verdict(runner.cancel("gate"), 5)),
        ("close", lambda runner: runner.close()),
    ],
)
def test_async_code_that_would_block_its_runner_is_told_the_fix(method, action):
    assert f"asyncio.to_thread(runner.{method}," in str(calling("async handler", action))


def test_a_handler_cannot_wait_for_its_own_instance():
    assert "its own instance" in str(calling("sync handler", lambda runner: runner.wait("caller")))


def test_a_sync_listener_that_blocks_holds_up_no_saga_and_no_other_listener():
    released, blocked, quick = threading.Event(), [], []

    def block(event):
        released.wait()
        blocked.append(event)

    with blocking(on_event=[block, quick.append]) as runner:
        ids = [runner.run(Job, Data()).id for _ in range(20)]
        history = list(itertools.chain(*map(runner.history, ids)))
        assert quick == history and not blocked
        released.set()
    assert blocked == history


def test_a_runner_stops_though_a_sync_listener_hangs(caplog, monkeypatch):
    monkeypatch.setattr("sagafsm.runtime.blocking.CLOSING_SECONDS", 0)
    released = threading.Event()
    with blocking(on_event=lambda event: released.wait(), drain=0) as runner:
        count = len(runner.history(runner.run(Job, Data()).id))
    released.set()
    assert f"has missed or not finished {count} events" in caplog.text


def test_a_sync_listener_may_use_asyncio():
    heard, tasks, sent = queue.SimpleQueue(), [], asyncio.Event()

    async def note(event):
        heard.put(event.kind)

    def listener(event):
        tasks.append(asyncio.create_task(note(event)))
        if event.kind == "sent":
            sent.set()

    async def work(data):
        await sent.wait()

    with blocking(work, listener) as runner:
        history = runner.history(runner.run(Job, Data()).id)
        assert [heard.get(timeout=30) for _ in history] == [each.kind for each in history]


@pytest.fixture
def small_bounds(monkeypatch):
    monkeypatch.setattr(listeners, "MOST_RUNNING", 10)
    monkeypatch.setattr(listeners, "SLOW_SECONDS", 0.05)
    monkeypatch.setattr(reporting, "CLOSING_SECONDS", 0.2)


async def test_an_async_listener_that_hangs_is_bounded_and_logged(
    small_bounds, monkeypatch, caplog
):
    monkeypatch.setattr(listeners, "MOST_WAITING", 150)
    begun, sync, healthy = [], [], []

    async def hang(event):
        begun.append(event)
        await asyncio.Event().wait()

    async def keep(event):
        healthy.append(event)

    on_event = [hang, sync.append, keep]
    async with Runner([Job], {"p": {"work": nothing}}, ":memory:", on_event) as runner:
        for _ in range(10):
            await asyncio.gather(*(runner.run(Job, Data()) for _ in range(10)))
    assert len(begun) == 10 and healthy == sync and len(sync) > 300
    assert caplog.text.count("hang is 150 events behind") == 1
    assert f"hang has missed or not finished {len(sync)} events" in caplog.text
    assert "keep has missed" not in caplog.text


async def test_an_async_listener_hears_again_once_its_hung_calls_are_cancelled(
    small_bounds, monkeypatch, caplog
):
    monkeypatch.setattr(listeners, "HUNG_SECONDS", 0.1)
    calls, events = itertools.count(), Events()

    async def recovers(event):
        if next(calls) < 10:
            await asyncio.Event().wait()
        events(event)

    async with Runner([Job], {"p": {"work": nothing}}, ":memory:", recovers) as runner:
        await asyncio.gather(*(runner.run(Job, Data()) for _ in range(10)))
        await events.until("completed", count=10)
    assert "recovers is slow or hangs" in caplog.text and "calls are cancelled" in caplog.text


async def test_a_sync_listener_that_holds_up_the_loop_is_named(small_bounds, caplog):
    def dawdle(event):
        if event.kind == "completed":
            threading.Event().wait(0.06)

    async with Runner([Job], {"p": {"work": nothing}}, ":memory:", dawdle) as runner:
        await runner.run(Job, Data())
    assert "dawdle held up all sagas" in caplog.text


def test_callers_are_released_when_another_thread_closes_the_runner():
    endings = queue.SimpleQueue()

    def attempt(action):
        try:
            endings.put(action())
        except SagaError as error:
            endings.put(error)

    runner = blocking()
    assert not runner.health().ready
    with runner:
        runner.start(Gate, Data(), "gate")
        assert runner.health().ready
        threading.Thread(target=attempt, args=[functools.partial(runner.wait, "gate")]).start()
        eventually(lambda: len(runner._runner.store_loop.waiters))
        threading.Timer(0.05, runner.close).start()
        runner.serve()
    assert "has stopped" in str(endings.get(timeout=30))
    assert not runner.health().live


PROGRAM = """
import sys, threading, time
from sagafsm import BlockingRunner
from tests.runtime.test_embedding import Data, Job

def work(data):
    # The main thread is inside the call that is to be interrupted.
    while sys._current_frames()[main.ident].f_code.co_name != "wait" or not started:
        time.sleep(0.01)
    print("ready", flush=True)
    threading.Event().wait()

def tell_of_the_drain():
    while "draining" not in str(runner.health().reasons):
        time.sleep(0.01)
    print("draining", flush=True)

main, started = threading.current_thread(), False
with BlockingRunner([Job], {"p": {"work": work}}, sys.argv[1], drain=1000) as runner:
    threading.Thread(target=tell_of_the_drain, daemon=True).start()
    started = runner.start(Job, Data(), "job")
    %s
"""


@pytest.mark.parametrize(
    ("body", "stop", "status"),
    [
        ('runner.wait("job")', signal.SIGINT, -signal.SIGINT),
        ("runner.serve(signals=True)", signal.SIGTERM, 0),
    ],
)
def test_a_second_signal_cuts_the_drain_short_and_uses_no_attempt(tmp_path, body, stop, status):
    path = tmp_path / "sagas.db"
    with subprocess.Popen(
        [sys.executable, "-c", PROGRAM % body, path],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            read_until(process, "ready")
            process.send_signal(stop)
            read_until(process, "draining")
            process.send_signal(stop)
            assert process.wait(30) == status
        finally:
            process.kill()
    with Client(path) as client:
        [doubt] = [each for each in client.history("job") if each.kind == "doubt"]
        assert doubt.reason == "shutdown" and client.store.runners() == 0
