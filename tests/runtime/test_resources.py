"""A function may give the participants, and open what their handlers need."""

import asyncio
import contextlib
import contextvars
import functools
import sys

import pytest

from sagafsm import BlockingRunner, DefinitionError, Runner, SagaError, check
from sagafsm.choreography.bus import MemoryBus
from sagafsm.choreography.peer import Peer
from sagafsm.testing import explore, simulate
from tests.support.sagas import Data, Recorder, abc

SAGA = abc()
pool = contextvars.ContextVar("pool", default=None)


class Resource:
    """Each kind of function for one set of handlers, and the order in which things happened."""

    def __init__(self, wrap=lambda handlers: {"p": handlers}):
        self.seen = []

        async def on_the_loop(data):
            self.seen.append(pool.get())

        def on_a_thread(data):
            self.seen.append(pool.get())

        names = "a", "c", "undo_a", "undo_b", "undo_c"
        self.handlers = dict.fromkeys(names, on_the_loop) | {"b": on_a_thread}
        self.wrap = wrap

    def function(self):
        asyncio.get_running_loop()
        self.seen.append("opened")
        self.token = pool.set("pool")
        return self.wrap(self.handlers)

    async def coroutine(self):
        return self.function()

    @contextlib.contextmanager
    def manager(self):
        yield self.function()
        pool.reset(self.token)  # This raises in any other context.
        self.seen.append("closed")

    @contextlib.asynccontextmanager
    async def async_manager(self):
        async with asyncio.TaskGroup():
            with self.manager() as given:
                yield given

    def expected(self, kind):
        return ["opened", *["pool"] * 3, *(["closed"] if "manager" in kind else [])]


every_kind = pytest.mark.parametrize("kind", ["function", "coroutine", "manager", "async_manager"])


@every_kind
async def test_a_runner_enters_it_at_each_start_and_its_context_reaches_handlers(kind):
    resource = Resource()
    runner = Runner([SAGA], getattr(resource, kind), ":memory:")
    assert resource.seen == []
    for _ in range(2):
        async with runner:
            assert (await runner.run(SAGA, Data())).status == "completed"
            assert pool.get() is None
    assert resource.seen == resource.expected(kind) * 2


@every_kind
def test_a_blocking_runner_does_the_same(kind):
    resource = Resource()
    with BlockingRunner([SAGA], getattr(resource, kind), ":memory:") as runner:
        runner.run(SAGA, Data())
    assert resource.seen == resource.expected(kind)


@every_kind
async def test_a_function_may_give_a_peers_handlers(kind):
    resource = Resource(wrap=lambda handlers: handlers)
    handlers = functools.partial(getattr(resource, kind))
    async with Peer([SAGA], "p", handlers, MemoryBus(), ":memory:") as peer:
        await peer.run(SAGA, Data())
    assert resource.seen == resource.expected(kind)


@pytest.mark.parametrize("is_cut_short", [False, True])
async def test_it_is_left_after_the_drain(is_cut_short):
    resource, called, release = Resource(), asyncio.Event(), asyncio.Event()

    async def slow(data):
        called.set()
        try:
            await release.wait()
        finally:
            resource.seen.append("handler ended")

    resource.handlers["a"] = slow
    runner = await Runner([SAGA], resource.manager, ":memory:", drain=60).__aenter__()
    await runner.start(SAGA, Data())
    await called.wait()
    leaving = asyncio.create_task(runner.__aexit__())
    await asyncio.wait([leaving], timeout=0.05)
    assert resource.seen == ["opened"]
    leaving.cancel() if is_cut_short else release.set()
    await asyncio.wait([leaving])
    assert leaving.cancelled() == is_cut_short
    assert resource.seen == ["opened", "handler ended", "closed"]


async def test_it_is_left_on_an_error_which_it_cannot_hide():
    resource = Resource()

    @contextlib.contextmanager
    def hiding():
        with contextlib.suppress(Exception), resource.manager() as given:
            yield given

    with pytest.raises(ZeroDivisionError):
        async with Runner([SAGA], hiding, ":memory:"):
            raise ZeroDivisionError
    assert resource.seen == ["opened", "closed"]


async def test_handlers_are_checked_at_the_start_before_the_store_is_made(tmp_path):
    resource = Resource()
    del resource.handlers["undo_b"]
    runner = Runner([SAGA], resource.async_manager, tmp_path / "sagas.db")
    with pytest.raises(DefinitionError, match="no handler for 'undo_b'"):
        await runner.__aenter__()
    assert resource.seen == ["opened", "closed"]
    assert list(tmp_path.iterdir()) == []


async def test_it_is_left_when_the_store_cannot_be_opened(tmp_path):
    resource = Resource()
    with pytest.raises(SagaError):
        await Runner([SAGA], resource.manager, tmp_path).__aenter__()
    assert resource.seen == ["opened", "closed"]


async def test_it_is_left_when_the_start_is_cancelled():
    opening = asyncio.Event()

    class Slow:
        send = close = None

        async def open(self, inbox):
            opening.set()
            await asyncio.Event().wait()

    resource = Resource(wrap=lambda _: {"p": Slow()})
    starting = asyncio.create_task(Runner([SAGA], resource.manager, ":memory:").__aenter__())
    await opening.wait()
    starting.cancel()
    await asyncio.wait([starting])
    assert starting.cancelled()
    assert resource.seen == ["opened", "closed"]


@pytest.mark.parametrize(
    ("function", "error"), [(lambda: 1 / 0, ZeroDivisionError), (lambda: sys.exit(3), SystemExit)]
)
async def test_its_own_error_reaches_the_caller(function, error):
    with pytest.raises(error):
        await Runner([SAGA], function, ":memory:").__aenter__()


async def test_a_failed_task_of_its_task_group_stops_the_runner():
    fail = asyncio.Event()

    async def refresh():
        await fail.wait()
        raise ZeroDivisionError

    @contextlib.asynccontextmanager
    async def participants():
        async with asyncio.TaskGroup() as group:
            group.create_task(refresh())
            yield {"p": Recorder()}

    with pytest.raises(ExceptionGroup):
        async with Runner([SAGA], participants, ":memory:") as runner:
            fail.set()
            with pytest.raises(SagaError, match="has stopped"):
                await runner.serve()
            assert not runner.health().live


def undecorated():
    yield {}


@pytest.mark.parametrize(
    ("participants", "advice"),
    [
        (lambda: None, "gave a NoneType; let it return or yield a mapping"),
        (undecorated, "undecorated.. yields; put @contextlib.contextmanager"),
        (lambda app: {}, "without arguments, but is missing a required argument: 'app'"),
        (Resource().manager(), "without calling it"),
    ],
)
async def test_a_wrong_function_is_explained(participants, advice):
    with pytest.raises(DefinitionError, match=advice):
        await Runner([SAGA], participants, ":memory:").__aenter__()


def test_check_passes_it_over_and_simulations_refuse_it():
    resource = Resource()

    class World:
        participants = resource.manager

        def check(self, instance): ...

    assert check(SAGA, resource.manager) == check(SAGA)
    with pytest.raises(DefinitionError, match="a simulation never calls"):
        simulate(SAGA, Data(), participants=resource.manager)
    with pytest.raises(DefinitionError, match="a simulation never calls"):
        explore(SAGA, Data(), World)
    assert resource.seen == []
