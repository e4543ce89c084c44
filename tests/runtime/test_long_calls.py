"""Progress keeps a long call alive, and tells its next attempt where to go on."""

import asyncio
import pickle
import queue
import subprocess
import sys
import time

import attrs
import pytest
from fastapi import Response

from sagafsm import (
    ANYONE,
    PENDING,
    AsyncClient,
    BadData,
    Call,
    Retry,
    Runner,
    Saga,
    SagaError,
    State,
    Unavailable,
    UnknownInstance,
    step,
)
from sagafsm.client.masking import HIDDEN, Masks
from sagafsm.participant.asgi import HTTPParticipant
from sagafsm.participant.rabbitmq import RabbitMQParticipant
from sagafsm.runtime.dispatcher import Dispatcher
from sagafsm.storage.keyring import new_key
from sagafsm.stores.sql.store import SqlStore
from sagafsm.testing import VirtualClock, simulate
from tests.support.helpers import ROOT
from tests.support.remote import hosted, new_name
from tests.transports.web import answering

TIMEOUT = 50
"""The tests skip this time, so that a busy machine cannot make a call miss it."""


@attrs.frozen
class Job:
    output: list[int] | None = None


def exporting(at="p", timeout=TIMEOUT, attempts=2):
    class Exporting(Saga[Job], name="exporting"):
        new, done = State(initial=True), State(final=True)
        export = step(
            new.to(done),
            at=at,
            into="output",
            timeout=timeout,
            retry=Retry(attempts, 0),
            undo=False,
        )

    return Exporting


class Resuming:
    """The first attempt reports what it is told to and then fails. The second gives what it got."""

    def __init__(self):
        self.positions = queue.SimpleQueue()

    def export(self, job, call):
        if call.attempt > 1:
            return call.last_progress
        while position := self.positions.get(timeout=60):
            call.progress(position)
        for _ in range(1000):
            call.progress([0])
        call.progress([1, 2])
        raise Unavailable

    async def report(self, position):
        self.positions.put(position)

    def fail(self):
        self.positions.put(None)


class SkippedTime:
    """Moves the store's clock and the event loop's together, while a call is in flight."""

    def __init__(self, monkeypatch):
        self.clock, self.skipped, self.extensions = VirtualClock(), 0, asyncio.Semaphore(0)
        self.options = {"clock": self.clock, "lease": 3600}
        loop, extend = asyncio.get_running_loop(), Dispatcher.extend
        monkeypatch.setattr(loop, "time", lambda: time.monotonic() + self.skipped)

        def counted(*arguments):
            extend(*arguments)
            self.extensions.release()

        monkeypatch.setattr(Dispatcher, "extend", counted)

    async def outlast_the_timeout(self, runner, report):
        """The call of instance "a" reports [0], [1] and [2], and its timeout comes twice."""
        for n in range(3):
            await report([n])
            await shown(runner, "a", lambda call, n=n: call.progress == [n])
            self.skipped += 0.6 * TIMEOUT
            self.clock.move_to(self.clock.timestamp() + 0.6 * TIMEOUT)
            if n > 0:
                await asyncio.wait_for(self.extensions.acquire(), 60)


@pytest.fixture
async def skipping(monkeypatch):
    return SkippedTime(monkeypatch)


async def kinds(runner, id):
    return [event.kind for event in await runner.history(id)]


async def shown(runner, id, condition):
    async with asyncio.timeout(60):
        while not ((calls := (await runner.show(id)).calls) and condition(calls[0])):
            await asyncio.sleep(0.005)
    return calls[0]


async def test_many_reports_cost_few_writes_and_no_page(any_store, skipping, monkeypatch):
    saga, handlers, writes, save = exporting(), Resuming(), [], SqlStore.save_progress
    monkeypatch.setattr(SqlStore, "save_progress", lambda *given: writes.append(save(*given)))
    options = {"encryption_keys": new_key(), **skipping.options}
    async with Runner([saga], {"p": handlers}, any_store, **options) as runner:
        await runner.start(saga, Job(), "a")
        await skipping.outlast_the_timeout(runner, handlers.report)
        handlers.fail()
        assert (await runner.wait("a")).data.output == [1, 2]
        assert "doubt" not in await kinds(runner, "a")
        assert runner.client.row("a").revision <= 4
        [stored] = runner.client.store.inner.progress([runner.client.row("a").uid])
        assert not stored.value.startswith("[")
    assert len(writes) < 20


async def test_progress_over_rabbitmq(rabbitmq_url, skipping):
    name, handlers = new_name(), Resuming()
    saga = exporting(name)
    served = RabbitMQParticipant(name, handlers, rabbitmq_url, sagas=[saga])
    runner = Runner([saga], {name: rabbitmq_url}, ":memory:", **skipping.options)
    async with served, runner:
        await served.ready()
        await runner.start(saga, Job(), "a")
        await skipping.outlast_the_timeout(runner, handlers.report)
        handlers.fail()
        assert (await runner.wait("a")).data.output == [1, 2]
        assert "doubt" not in await kinds(runner, "a")


async def test_over_http_only_a_client_reports(tmp_path, skipping):
    saga, store, errors = exporting(), tmp_path / "s.db", []
    client = AsyncClient(store, clock=skipping.clock)

    async def export(job, call):
        if call.attempt > 1:
            return call.last_progress
        try:
            call.progress(1)
        except SagaError as error:
            errors.append(str(error))
        await skipping.outlast_the_timeout(runner, lambda at: client.progress(call.key, at))
        raise Unavailable

    app = HTTPParticipant("p", {"export": export}, authorize=ANYONE, sagas=[saga])
    async with (
        client,
        hosted(app) as url,
        Runner([saga], {"p": url}, store, **skipping.options) as runner,
    ):
        assert (await runner.run(saga, Job(), "a")).data.output == [2]
        assert "doubt" not in await kinds(runner, "a")
    assert "client.progress" in errors[0]


async def test_a_pending_call_lives_as_long_as_it_reports(any_store):
    saga = exporting()

    async def export(job, call):
        return call.last_progress or PENDING

    async with Runner([saga], {"p": {"export": export}}, any_store, clock=VirtualClock()) as runner:
        await runner.start(saga, Job(), "a")
        first = await shown(runner, "a", lambda call: call.state == "pending")
        for row in range(10):
            await runner.progress(first.key, [row])
            await runner.advance(TIMEOUT / 4)
        [call] = (await runner.show("a")).calls
        assert (call.attempt, call.progress, call.due > first.due) == (1, [9], True)
        await runner.advance(TIMEOUT)
        assert (await runner.get("a")).data.output == [9]


async def test_a_stale_attempt_keeps_no_newer_one_alive():
    saga, second_is_out = exporting(timeout=0.1), asyncio.Event()

    async def export(job, call):
        if call.attempt > 1:
            second_is_out.set()
            await asyncio.Event().wait()
        await second_is_out.wait()
        while True:
            call.progress("stale")
            await asyncio.sleep(0.005)

    async with Runner([saga], {"p": {"export": export}}, ":memory:", drain=0) as runner:
        await runner.start(saga, Job(), "a")
        assert (await runner.wait("a", 30)).cause.reason == "timeout"


async def test_the_next_runner_passes_the_last_progress_on(tmp_path, monkeypatch):
    saga = exporting()

    async def export(job, call):
        if call.attempt == 1:
            call.progress([7])
            await asyncio.Event().wait()
        return call.last_progress

    handlers = {"p": {"export": export}}
    async with Runner([saga], handlers, tmp_path / "s.db", drain=0) as runner:
        await runner.start(saga, Job(), "a")
        call = await shown(runner, "a", lambda call: call.progress == [7])
        monkeypatch.setattr(Masks, "hides", lambda *_: True)
        monkeypatch.setattr(Masks, "instance", lambda _, instance: instance)
        masked = Masks(runner.client.store, reveal=False).inspection(await runner.show("a"))
        assert masked.calls[0].progress == HIDDEN
        with pytest.raises(BadData, match="over the limit of 2,048"):
            await runner.progress(call.key, "x" * 2048)
        with pytest.raises(UnknownInstance):
            await runner.progress("nobody.1")
    async with Runner([saga], handlers, tmp_path / "s.db") as runner:
        assert (await runner.wait("a")).data.output == [7]


async def test_the_last_progress_outlives_a_crash(tmp_path):
    program = f"""if True:
        import os, time
        from sagafsm import BlockingRunner
        from tests.runtime.test_long_calls import Job, exporting

        def export(job, call):
            call.progress([7])
            while not runner.show("a").calls[0].progress:
                time.sleep(0.005)
            os._exit(9)

        saga, store = exporting(attempts=20), {str(tmp_path / "s.db")!r}
        with BlockingRunner([saga], dict(p=dict(export=export)), store, lease=0.3) as runner:
            runner.run(saga, Job(), "a")
    """
    crash = await asyncio.to_thread(subprocess.run, [sys.executable, "-c", program], cwd=ROOT)
    assert crash.returncode == 9
    saga = exporting(attempts=20)  # On a busy machine, so short a lease can cost some.
    async with Runner([saga], {"p": Resuming()}, tmp_path / "s.db", lease=0.3) as runner:
        assert (await runner.wait("a")).data.output == [7]


async def test_work_that_is_still_running_is_asked_for_while_it_reports(skipping):
    """Each timeout passes while a request is open, which is the hardest moment."""
    saga, keys, statuses = exporting(attempts=1), asyncio.Queue(), asyncio.Queue()

    async def respond(request):
        keys.put_nowait(request.headers["Idempotency-Key"][1:-1])
        return Response(status_code=await statuses.get())

    async def report(position):
        statuses.put_nowait(409)
        await runner.progress(await asyncio.wait_for(keys.get(), 60), position)

    async with (
        answering(respond) as url,
        Runner([saga], {"p": url}, ":memory:", **skipping.options) as runner,
    ):
        await runner.start(saga, Job(), "a")
        await keys.get()
        await skipping.outlast_the_timeout(runner, report)
        for status in (409, 204):
            statuses.put_nowait(status)
        assert (await runner.wait("a")).status == "completed"


async def test_a_silent_call_times_out_while_a_virtual_clock_stands_still():
    saga = exporting(timeout=0.05, attempts=1)

    async def export(job, call):
        call.progress()
        await asyncio.Event().wait()

    handlers = {"p": {"export": export}}
    async with Runner([saga], handlers, ":memory:", drain=0, clock=VirtualClock()) as runner:
        await runner.start(saga, Job(), "a")
        assert (await runner.wait("a", 30)).cause.reason == "timeout"


def test_a_simulation_passes_the_last_progress_on():
    def export(job, call):
        call.progress([call.attempt])
        assert pickle.loads(pickle.dumps(call)) == call
        return call.last_progress

    run = simulate(exporting(), Job(), {"export": ["lost"]}, participants={"p": {"export": export}})
    assert run.data.output == [1]
    with pytest.raises(SagaError, match=r"client\.progress"):
        Call("k.1", "k.1", "id").progress()


async def test_a_handlers_report_without_a_value_keeps_the_position():
    async def export(job, call):
        if call.attempt == 3:
            return call.last_progress
        if call.attempt == 1:
            call.progress([7])
        call.progress()
        raise Unavailable

    saga = exporting(attempts=3)
    async with Runner([saga], {"p": {"export": export}}, ":memory:") as runner:
        assert (await runner.run(saga, Job(), "a")).data.output == [7]


@pytest.mark.parametrize(("value", "attempt"), [(None, None), (None, 1), ([9], 9)])
async def test_the_position_outlasts_an_empty_report_or_one_of_no_attempt(value, attempt):
    async def export(job, call):
        return call.last_progress if call.attempt > 1 else PENDING

    saga, handlers, clock = exporting(), {"p": {"export": export}}, VirtualClock()
    async with Runner([saga], handlers, ":memory:", clock=clock) as runner:
        await runner.start(saga, Job(), "a")
        await runner.advance()
        [call] = (await runner.show("a")).calls
        await runner.progress(call.key, [7], attempt=1)
        await runner.advance(1)
        await runner.progress(call.key, value, attempt=attempt)
        await runner.advance(100)
        assert (await runner.get("a")).data.output == [7]
