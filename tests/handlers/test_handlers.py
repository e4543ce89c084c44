"""How handlers are called, and what counts as their success."""

import asyncio
import collections
import concurrent.futures
import contextvars
import dataclasses
import functools
import multiprocessing
import sys
import threading
from typing import Any
from unittest.mock import AsyncMock, MagicMock, Mock, create_autospec

import pytest

from sagafsm import PENDING, BlockingRunner, Call, Retry, Saga, State, check, step
from sagafsm.handlers import Handlers
from sagafsm.messages import Command
from sagafsm.participant.local import LocalTransport
from sagafsm.testing import explore, simulate
from sagafsm.transports import Transport
from sagafsm.transports.protocol import is_remote
from tests.support.sagas import Data, abc

COMMAND = Command("p", "work", "k", "k", "id", "saga", 1, "work", 1, "{}", 60.0)


class Work(Saga[Data]):
    new, done = State(initial=True), State(final=True)
    work = step(new.to(done), at="p", undo=False, retry=Retry(1))


def run(handler):
    return simulate(Work, Data(), participants={"p": {"work": handler}})


def returning(value, *, is_async=False):
    async def work(data):
        return value

    return work if is_async else lambda data: value


def raising(error, *, is_async=False):
    def work(data):
        raise error

    async def async_work(data):
        await asyncio.sleep(0)
        raise error

    return async_work if is_async else work


def celerys(module, name, *bases):
    """A subclass of a class that is named like one of Celery's."""
    return type("Mine", (type(name, bases, {"__module__": f"celery.{module}"}),), {})()


@dataclasses.dataclass
class Receipt:
    job: Any


def ended_future():
    future = concurrent.futures.Future()
    future.set_exception(OSError())
    return future


both_styles = pytest.mark.parametrize("is_async", [False, True])


@both_styles
@pytest.mark.parametrize(
    "wrap",
    [lambda work: work, lambda work: [1, (work,)], lambda work: {"jobs": [work]}, Receipt],
)
@pytest.mark.parametrize(
    "work",
    [
        concurrent.futures.Future(),
        ended_future(),
        threading.Thread(),
        multiprocessing.Process(),
        celerys("result", "ResultBase"),
        celerys("canvas", "Signature", dict),
    ],
)
def test_unfinished_work_is_doubt(work, wrap, is_async):
    cause = run(returning(wrap(work), is_async=is_async)).cause
    assert cause.reason == "error" and "PENDING" in cause.details


@both_styles
async def test_a_future_or_a_task_is_doubt_at_once_and_runs_on(is_async):
    future = asyncio.get_running_loop().create_future()
    task = asyncio.create_task(asyncio.wait([future]))
    for work in (future, task):
        handlers = Handlers("p", {"work": returning(work, is_async=is_async)})
        outcome = await handlers.handle(COMMAND)
        assert outcome.kind == "doubt" and "PENDING" in outcome.details
    future.set_result(None)
    await task


@pytest.mark.parametrize(
    ("handler", "advice"),
    [
        (lambda data: [asyncio.sleep(0), asyncio.sleep(0)], "without await"),
        (lambda data: ["paid", OSError()], "returned OSError; raise it"),
        (lambda data: map(print, [1]), "has not run"),
    ],
)
def test_work_that_failed_or_never_ran_is_doubt(handler, advice):
    assert advice in run(handler).cause.details


def test_finished_work_is_a_success():
    circular = []
    circular.append(circular)
    job = type("Job", (), {})()
    for handler in (lambda data: asyncio.sleep(0), returning(circular), returning([job, iter([])])):
        assert run(handler).status == "completed"
    assert run(returning(PENDING)).history[2].kind == "pending"


class Row:
    """It is awaitable in the way that Tortoise ORM's rows are."""

    def __await__(self):
        async def itself():
            return self

        return itself().__await__()


@dataclasses.dataclass
class GeneratorRow:
    id: int = 1

    def __await__(self):
        yield from ()
        return self


class SleepingRow:
    def __await__(self):
        return asyncio.sleep(0, self).__await__()


@both_styles
@pytest.mark.parametrize("row", [Row(), GeneratorRow(), SleepingRow(), [Row()], Receipt(Row())])
def test_a_finished_row_is_a_success_though_it_can_be_awaited(row, is_async):
    assert run(returning(row, is_async=is_async)).status == "completed"


@dataclasses.dataclass
class Query:
    async def execute(self):
        pytest.fail("It must not be run.")

    def __await__(self):
        return self.execute().__await__()


class CallableQuery:
    __call__ = Query.execute

    def __await__(self):
        return self().__await__()


class ForeignFuture:
    def __await__(self):
        return (yield self)


@pytest.mark.parametrize(
    "work",
    [
        Query(),
        CallableQuery(),
        ForeignFuture(),
        collections.deque([ended_future()]),
        {"a": ended_future()}.values(),
    ],
)
def test_an_awaitable_with_work_left_is_doubt_and_is_not_run(work):
    assert "unfinished work" in run(returning(work, is_async=True)).cause.details


class Jammed(BaseException):
    pass


@both_styles
@pytest.mark.parametrize(
    "error",
    [
        Jammed("paper"),
        GeneratorExit("paper"),
        SystemExit("paper"),
        asyncio.CancelledError("paper"),
        KeyboardInterrupt("paper"),
        BaseExceptionGroup("several", [Jammed("paper")]),
    ],
)
def test_any_exception_is_an_error_with_its_message(error, is_async):
    participants = {"p": {"work": raising(error, is_async=is_async)}}
    with BlockingRunner([Work], participants, ":memory:") as runner:
        cause = runner.wait(runner.start(Work, Data()).id, timeout=20).cause
    assert cause.reason == "error" and "paper" in cause.details


@both_styles
@pytest.mark.parametrize(
    "error",
    [
        KeyboardInterrupt(),
        BaseExceptionGroup("several", [KeyboardInterrupt(), OSError()]),
        pytest.fail.Exception("it must not be called"),
    ],
)
def test_ctrl_c_and_a_tests_verdict_end_a_simulation(error, is_async):
    with pytest.raises(type(error)):
        run(raising(error, is_async=is_async))


async def test_a_real_cancellation_passes_through():
    began = asyncio.Event()

    async def work(data):
        began.set()
        await asyncio.Event().wait()

    handlers = Handlers("p", {"work": work})
    task = asyncio.create_task(handlers.finish(COMMAND, handlers.begin(COMMAND)))
    await began.wait()
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()


class Session:
    pass


def passes_all(function):
    return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))


def passes_the_rest(function):
    return functools.wraps(function)(lambda payload, *args: function(payload, *args))


def appends(function):
    return functools.wraps(function)(lambda *args, **kwargs: function(*args, "db", **kwargs))


def adds(function):
    return functools.wraps(function)(lambda payload: function(payload, "db"))


def prepends(function):
    return functools.wraps(function)(lambda data: function("db", data))


def uses_call(function):
    return functools.wraps(function)(lambda payload, call: [*function(payload), call])


def alone(data: Data):
    return [data]


def with_second(data: Data, second):
    return [data, second]


def with_default(data: Data, retries="default"):
    return [data, retries]


def with_session(data: Data, session: Session):
    return [data, session]


def with_unimported(data: Data, session: "orm.Session"):  # noqa: F821
    return [data, session]


def with_both(data: Data, context: Call, session: Session):
    return [data, context, session]


def session_first(session: Session, data: Data):
    return [session, data]


class Methods:
    @appends
    def appended(self, data: Data, session: Session):
        return [data, session]

    @passes_all
    def __call__(self, data: Data, call):
        return [data, call]


@pytest.mark.parametrize(
    ("handler", "arguments"),
    [
        (passes_all(alone), "data"),
        (passes_all(with_second), "data call"),
        (passes_all(with_default), "data default"),
        (passes_the_rest(alone), "data"),
        (passes_the_rest(with_second), "data call"),
        (functools.cache(alone), "data"),
        (adds(with_second), "data db"),
        (passes_all(adds(with_second)), "data db"),
        (appends(with_session), "data db"),
        (appends(with_unimported), "data db"),
        (appends(with_both), "data call db"),
        (prepends(session_first), "db data"),
        (uses_call(alone), "data call"),
        (functools.partial(passes_all(session_first), "db"), "db data"),
        (Methods().appended, "data db"),
        (Methods(), "data call"),
    ],
)
def test_a_decorated_handler_gets_what_it_asks_for(handler, arguments, monkeypatch):
    got = []
    monkeypatch.setattr("sagafsm.handlers.calling.refuse_unfinished", got.extend)
    assert run(handler).status == "completed"
    names = {Data: "data", Call: "call"}
    assert " ".join(names.get(type(each), each) for each in got) == arguments


def test_a_wrapper_that_cannot_be_called_is_a_finding():
    wrapper = functools.wraps(alone)(lambda data, call, session: None)
    [found] = check(Work, {"p": {"work": wrapper}})
    assert "cannot be called" in found.message


@pytest.mark.parametrize("kind", [Mock, MagicMock, AsyncMock])
def test_a_bare_mock_is_a_participant(kind):
    mock = kind()
    assert simulate(Work, Data(), participants={"p": mock}).status == "completed"
    with BlockingRunner([Work], {"p": mock}, ":memory:") as runner:
        assert runner.run(Work, Data()).status == "completed"
    assert [call.args[1].attempt for call in mock.work.call_args_list] == [1, 1]


def test_a_transport_behind_a_proxy_or_a_spec_is_still_one():
    class Proxy:
        def __getattr__(self, name):
            return getattr(LocalTransport(Handlers("p", {})), name)

    assert is_remote(Proxy()) and is_remote(create_autospec(Transport, instance=True))


@both_styles
def test_each_call_in_a_test_gets_a_fresh_copy_of_the_context(is_async):
    tenant, seen = contextvars.ContextVar("tenant"), []
    tenant.set("the test's")

    def sync_handler(data):
        seen.append(tenant.get())
        tenant.set("another call's")

    async def async_handler(data):
        sync_handler(data)

    class World:
        names = "a", "b", "c", "undo_a", "undo_b"
        participants = {"p": dict.fromkeys(names, async_handler if is_async else sync_handler)}

        def check(self, instance):
            seen.append(tenant.get())

    simulate(abc(pivot=True), Data(), participants=World.participants)
    explore(abc(pivot=True), Data(), World, faults=1)
    assert set(seen) == {"the test's"}


LAZY = """
import dataclasses, attrs, typing
from sagafsm import Saga, State, step

@{decorator}
class Order:
    line: Line
    receipt: Receipt | None = None

@{decorator}
class Line:
    cents: int

class Receipt(typing.TypedDict):
    line: Line

def is_dear(order: Unimported) -> Verdict:
    return True

class Buying(Saga[Order]):
    new, done = State(initial=True), State(final=True)
    work: Declared = step(new.to(done), at="p", undo=False, into="receipt", when=is_dear)

def work(order: Order, context: {call} = None) -> Unimported:
    return {{"line": Line(order.line.cents + context.attempt)}}

def unknown_payload(order: Unimported): ...

@{decorator}
class Broken:
    line: Unimported
"""


@pytest.mark.parametrize("decorator", ["dataclasses.dataclass", "attrs.frozen"])
@pytest.mark.parametrize("call", ["Call", "Call | None", "typing.Optional[Call]", "sagafsm.Call"])
def test_lazy_annotations(decorator, call, monkeypatch):
    app = type(sys)("lazy_app")
    monkeypatch.setitem(sys.modules, "lazy_app", app)
    # Annotations are lazy by themselves from Python 3.14.
    start = "from __future__ import annotations" if sys.version_info < (3, 14) else ""
    exec(start + LAZY.format(decorator=decorator, call=call), vars(app))
    ran = simulate(app.Buying, app.Order(app.Line(5)), participants={"p": {"work": app.work}})
    assert ran.data.receipt == {"line": app.Line(6)}
    assert "cannot be found" in check(Work, {"p": {"work": app.unknown_payload}})[0].message

    class Broken(Saga[app.Broken]):
        done = State(initial=True, final=True)

    assert [each.code for each in check(Broken)] == ["bad-data-type"]


def test_a_function_that_many_participants_share_is_read_once():
    def work(payload, call): ...

    first, second = (Handlers(name, {"work": work}).find("work") for name in "pq")
    assert first.convention is second.convention
