"""`runner.health()`, and `serve(signals=True)`."""

import asyncio
import contextlib
import signal
import threading

import pytest

from sagafsm import Runner, SagaError, StoreUnavailable
from sagafsm.choreography import observer
from sagafsm.choreography.bus import MemoryBus
from sagafsm.messages import Outcome
from sagafsm.runtime import lifetime
from sagafsm.runtime.health import Health
from sagafsm.stores import open_store
from tests.support.helpers import eventually
from tests.support.sagas import Data, Recorder, abc

SAGA = abc()
READY = Health(live=True, ready=True)
NO_STORE = Health(True, False, ("The store is out of reach.",))


async def until(condition):
    await asyncio.to_thread(eventually, condition, 20)


class Held:
    """A handler that runs until it is released."""

    def __init__(self):
        self.called, self.release = asyncio.Event(), asyncio.Event()

    async def __call__(self, data, call):
        self.called.set()
        await self.release.wait()


async def test_it_is_ready_only_between_the_start_and_the_drain():
    held, seen = Held(), []

    def participants():
        seen.append(runner.health())
        return {"p": Recorder(a=held)}

    runner = Runner([SAGA], participants, ":memory:", drain=60)
    seen.append(runner.health())
    await runner.__aenter__()
    seen.append(runner.health())
    await runner.start(SAGA, Data())
    await held.called.wait()
    leaving = asyncio.create_task(runner.__aexit__())
    await asyncio.sleep(0)
    seen.append(runner.health())
    held.release.set()
    await leaving
    assert [*seen, runner.health()] == [
        Health(True, False, ("The runner has not started.",)),
        Health(True, False, ("The runner is starting.",)),
        READY,
        Health(True, False, ("The runner is draining.",)),
        Health(False, False, ("The runner has stopped.",)),
    ]


def out_of_reach(*_, **__):
    raise StoreUnavailable(*NO_STORE.reasons)


async def test_an_outage_of_the_store_leaves_it_live(monkeypatch):
    with contextlib.closing(open_store(":memory:")) as store:
        async with Runner([SAGA], {"p": Recorder()}, store, lease=0.2) as runner:
            with monkeypatch.context() as outage:
                outage.setattr(store, "heartbeat", out_of_reach)
                await until(lambda: not runner.health().ready)
                assert runner.health() == NO_STORE
            await until(lambda: runner.health() == READY)


async def test_an_idle_observer_notices_an_outage_of_its_store(monkeypatch):
    monkeypatch.setattr(observer, "_SECONDS_BETWEEN_READS", 0.01)
    with contextlib.closing(open_store(":memory:")) as store:
        async with observer.Observer([SAGA], MemoryBus(), store) as watching:
            with monkeypatch.context() as outage:
                outage.setattr(store, "runners", out_of_reach)
                await until(lambda: watching.health() == NO_STORE)
            await until(lambda: watching.health() == READY)


async def test_a_transports_trouble_is_a_reason():
    class Broker:
        trouble = None

        async def open(self, inbox): ...

        async def close(self): ...

        async def send(self, command):
            return Outcome("succeeded")

    async with Runner([SAGA], {"p": (broker := Broker())}, ":memory:") as runner:
        assert runner.health() == READY
        broker.trouble = "The broker is out of reach."
        assert runner.health() == Health(True, False, (broker.trouble,))


async def test_a_runner_whose_loop_has_died_is_not_live_and_serve_raises():
    runner = await Runner([SAGA], {"p": Recorder()}, ":memory:").__aenter__()
    runner.store_loop.task.cancel()
    with pytest.raises(SagaError, match="has stopped"):
        await runner.serve()
    assert runner.health() == Health(False, False, ("The runner has stopped; see the log.",))
    with pytest.raises(SagaError, match="other code cancelled"):
        await runner.__aexit__()


async def test_an_event_loop_that_stays_blocked_is_not_live(monkeypatch):
    monkeypatch.setattr(lifetime, "BLOCKED_SECONDS", 0.2)
    monkeypatch.setattr(lifetime, "_PULSE_SECONDS", 0.01)
    async with Runner([SAGA], {"p": Recorder()}, ":memory:") as runner:
        eventually(lambda: not runner.health().live, 20)  # This blocks the event loop.
        assert "blocked" in runner.health().reasons[0]
        await until(lambda: runner.health() == READY)


async def test_a_start_or_an_end_that_blocks_the_event_loop_is_not_live(monkeypatch):
    monkeypatch.setattr(lifetime, "BLOCKED_SECONDS", 0.2)
    monkeypatch.setattr(lifetime, "_PULSE_SECONDS", 0.01)

    @contextlib.asynccontextmanager
    async def participants():
        eventually(lambda: not runner.health().live, 5)
        await until(lambda: runner.health() == Health(True, False, ("The runner is starting.",)))
        yield {"p": Recorder()}
        eventually(lambda: not runner.health().live, 5)
        await until(lambda: runner.health() == Health(True, False, ("The runner is draining.",)))

    async with (runner := Runner([SAGA], participants, ":memory:")):
        await until(lambda: runner.health() == READY)


@pytest.fixture
def own_handlers():
    def own(*_):
        pytest.fail("The program's own handler got the signal.")

    before = {each: signal.signal(each, own) for each in (signal.SIGINT, signal.SIGTERM)}
    yield
    assert [signal.signal(*each) for each in before.items()] == [own, own]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("is_cut_short", [False, True])
async def test_a_signal_drains_and_a_second_cuts_that_short(
    own_handlers, caplog, stop, is_cut_short
):
    caplog.set_level("INFO", "sagafsm.runner")
    held = Held()
    participant = Recorder(a=held)
    async with Runner([SAGA], {"p": participant}, ":memory:", drain=600) as runner:
        serving = asyncio.create_task(runner.serve(signals=True))
        await runner.start(SAGA, Data(), id="x")
        await held.called.wait()
        signal.raise_signal(stop)
        await until(lambda: runner.health().reasons == ("The runner is draining.",))
        assert not serving.done()
        signal.raise_signal(stop) if is_cut_short else held.release.set()
        assert await serving is None
        if not is_cut_short:
            await until(lambda: runner.client.get("x").state == "after_a")
    assert participant.names == ["a"]
    assert f"The drain has ended. Calls that were cut off: {int(is_cut_short)}." in caplog.text


async def test_a_cancel_still_ends_serve_and_puts_the_handlers_back(own_handlers):
    async with Runner([SAGA], {"p": Recorder()}, ":memory:") as runner:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(runner.serve(signals=True), 0.05)


async def test_signals_off_the_main_thread_are_explained():
    async def serve():
        assert threading.current_thread() is not threading.main_thread()
        async with Runner([SAGA], {"p": Recorder()}, ":memory:") as runner:
            await runner.serve(signals=True)

    with pytest.raises(SagaError, match="Only the main thread"):
        await asyncio.to_thread(asyncio.run, serve())
