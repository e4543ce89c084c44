"""`BlockingRunner`: a `Runner` on a thread of its own, for code without an event loop."""

import asyncio
import concurrent.futures
import contextlib
import functools
import inspect
import logging
import threading
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from sagafsm.client.blocking import Client
from sagafsm.client.polling import finish, generator_of
from sagafsm.client.typed import Read
from sagafsm.definition import Duration, seconds
from sagafsm.dsl.saga import Saga
from sagafsm.errors import SagaError
from sagafsm.messages import frames_of
from sagafsm.participant.local import is_in_handler_of
from sagafsm.runtime.health import Health
from sagafsm.runtime.listeners import Listener, ThreadDelivery, is_async, listeners_in
from sagafsm.runtime.loop import STOPPED
from sagafsm.runtime.reporting import CLOSING_SECONDS
from sagafsm.runtime.resources import Participants
from sagafsm.runtime.runner import DEFAULT_CONCURRENCY, DEFAULT_DRAIN, DEFAULT_LEASE, Runner
from sagafsm.runtime.stopping import StopRequests
from sagafsm.storage.keyring import Keys
from sagafsm.stores import Store, StoreAddress
from sagafsm.stores.clocks import Clock
from sagafsm.support.loop_thread import LoopThread
from sagafsm.views import Instance

log = logging.getLogger("sagafsm.runner")

P = ParamSpec("P")
T = TypeVar("T")

_CLEANUP_SECONDS = 2.0
"""How long a runner that has stopped waits for tasks that ignore their cancellation."""
_FORKED = "This runner's thread is gone, as after a fork; enter a runner in each process."


def _delegated(
    method: Callable[Concatenate[Client, P], T],
) -> Callable[Concatenate["BlockingRunner", P], T]:
    """A method of `Client`, with its signature, that runs on the runner's own client."""
    generator, signature = generator_of(method), inspect.signature(method)

    @functools.wraps(method)
    def call(self: "BlockingRunner", /, *arguments: P.args, **options: P.kwargs) -> T:
        client = self._client
        if not (generator and self._running_thread().is_current):
            with self._listeners_kept_up():
                return method(client, *arguments, **options)
        # The caller is on the runner's own loop, which can judge nothing until this returns.
        given = signature.bind(client, *arguments, **options)
        if given.arguments.get("wait"):
            raise _would_block(method.__name__, "Leave wait= out")
        if "wait" in signature.parameters:
            given.arguments["wait"] = 0
        return finish(generator(*given.args, **given.kwargs), sleep=lambda _: None)

    return call


def _would_block(method: str, otherwise: str) -> SagaError:
    return SagaError(
        f"An async handler or listener cannot wait in its own runner's `{method}`, because that "
        f"would stop every saga. {otherwise}, or use "
        f"`await asyncio.to_thread(runner.{method}, ...)`."
    )


class BlockingRunner:
    """`Runner` with `with` and no `await`. Any thread may call it.

    Each sync listener has a thread of its own, so it may block, and may call the runner.
    """

    get = _delegated(Client.get)
    find = _delegated(Client.find)
    history = _delegated(Client.history)
    show = _delegated(Client.show)
    stats = _delegated(Client.stats)
    dead_letters = _delegated(Client.dead_letters)
    purge = _delegated(Client.purge)
    pause = _delegated(Client.pause)
    resume = _delegated(Client.resume)
    pauses = _delegated(Client.pauses)
    signal = _delegated(Client.signal)
    reply = _delegated(Client.reply)
    progress = _delegated(Client.progress)
    cancel = _delegated(Client.cancel)
    retry = _delegated(Client.retry)
    retry_many = _delegated(Client.retry_many)
    resolve = _delegated(Client.resolve)
    abandon = _delegated(Client.abandon)
    verdict = _delegated(Client.verdict)
    verdicts = _delegated(Client.verdicts)
    settled = _delegated(Client.settled)
    row = _delegated(Client.row)
    view = _delegated(Client.view)
    view_in_queue = _delegated(Client.view_in_queue)
    view_of_start = _delegated(Client.view_of_start)

    def __init__(
        self,
        sagas: Iterable[type[Saga[Any]]],
        participants: Participants,
        store: StoreAddress | Store,
        on_event: Listener | Iterable[Listener] | None = None,
        *,
        concurrency: int = DEFAULT_CONCURRENCY,
        drain: Duration = DEFAULT_DRAIN,
        lease: Duration = DEFAULT_LEASE,
        retain: Duration | None = None,
        encryption_keys: Keys | None = None,
        allow_plaintext: bool = False,
        clock: Clock | None = None,
    ) -> None:
        listeners = [
            each if is_async(each) else ThreadDelivery(each) for each in listeners_in(on_event)
        ]
        self._on_threads = [each for each in listeners if isinstance(each, ThreadDelivery)]
        self._runner = Runner(
            sagas,
            participants,
            store,
            listeners,
            concurrency=concurrency,
            drain=drain,
            lease=lease,
            retain=retain,
            encryption_keys=encryption_keys,
            allow_plaintext=allow_plaintext,
            clock=clock,
        )
        self._listeners_grace = max(seconds(drain), CLOSING_SECONDS)
        self._thread: LoopThread | None = None
        self._closing: concurrent.futures.Future[None] | None = None
        self._lock = threading.Lock()

    @property
    def _client(self) -> Client:
        self._running_thread()
        return self._runner.client

    @property
    def store(self) -> Store:
        return self._client.store

    def __enter__(self) -> Self:
        if self._thread:
            raise SagaError("This runner is running already.")
        thread = self._thread = LoopThread("sagafsm-loop", _log_escape)
        self._closing, self._hurry = None, concurrent.futures.Future[None]()
        for each in self._on_threads:
            each.grace = self._listeners_grace
        try:
            self._call("__enter__", self._runner.__aenter__())
        except BaseException:
            self._thread = None
            thread.stop(_CLEANUP_SECONDS)
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Drain and stop. Ctrl-C cuts the drain short, and the last commit is still made."""
        thread = self._thread
        if thread is None or not thread.is_alive:
            return
        if thread.is_current:
            raise _would_block("close", "Leave the `with` block")
        with self._lock:
            closing = self._closing = self._closing or thread.submit(self._drain_and_stop())
        try:
            concurrent.futures.wait([closing])
        except BaseException:
            self._cut_drain_short()
            concurrent.futures.wait([closing])
            raise
        finally:
            thread.stop(_CLEANUP_SECONDS)
            self._thread = None
        closing.result()

    def _cut_drain_short(self) -> None:
        for each in self._on_threads:
            each.grace = 0
        with contextlib.suppress(concurrent.futures.InvalidStateError):
            self._hurry.set_result(None)

    async def _drain_and_stop(self) -> None:
        """Only the drain may be cancelled. Without the last commit, each call uses an attempt."""
        draining = asyncio.create_task(self._drain())
        await asyncio.wait(
            [draining, asyncio.wrap_future(self._hurry)], return_when=asyncio.FIRST_COMPLETED
        )
        draining.cancel()
        await asyncio.wait([draining])
        await self._runner.__aexit__()

    async def _drain(self) -> None:
        with contextlib.suppress(SagaError):  # The runner has died, and `__aexit__` says why.
            await self._runner.drain_calls(self._runner.store_loop)

    def _running_thread(self) -> LoopThread:
        if self._thread is None:
            raise SagaError("Use the runner inside `with`.")
        return self._thread

    @contextlib.contextmanager
    def _listeners_kept_up(self) -> Iterator[None]:
        """A quick listener has heard of whatever a caller gets to see."""
        yield
        if (thread := self._thread) and thread.is_alive and not thread.is_current:
            for each in self._on_threads:
                each.catch_up()

    def _call(self, method: str, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine on the runner's thread, and wait for its result."""
        try:
            thread = self._running_thread()
            if thread.is_current:
                raise _would_block(method, "Go on without the result")
            if not thread.is_alive:
                raise SagaError(STOPPED if self._closing else _FORKED)
        except SagaError:
            coroutine.close()
            raise
        future = thread.submit(coroutine)
        try:
            with self._listeners_kept_up():
                return future.result()
        except concurrent.futures.CancelledError:
            raise SagaError(STOPPED) from None
        finally:
            future.cancel()  # The caller may have been interrupted, as by Ctrl-C.

    def start(
        self,
        saga: type[Saga[T]],
        data: T | Mapping[str, Any],
        id: str | None = None,
        *,
        connection: object = None,
    ) -> Instance[T]:
        # The runner's own loop cannot wait for the runner's commit, so there a client stores it.
        if connection is not None or self._running_thread().is_current:
            return self._client.start(saga, data, id, connection=connection)
        return self._call("start", self._runner.start(saga, data, id))

    def run(
        self, saga: type[Saga[T]], data: T | Mapping[str, Any], id: str | None = None
    ) -> Instance[T]:
        self._refuse_wait_for_caller(id)
        return self._call("run", self._runner.run(saga, data, id))

    def wait(
        self, id: str, timeout: Duration | None = None, *, saga: type[Saga[Read]] | None = None
    ) -> Instance[Read]:
        self._refuse_wait_for_caller(id)
        return self._call("wait", self._runner.wait(id, timeout, saga=saga))

    def advance(self, duration: Duration = 0) -> None:
        """Move the virtual clock, and return when nothing is left to do."""
        self._call("advance", self._runner.advance(duration))

    def _refuse_wait_for_caller(self, id: str | None) -> None:
        if id is not None and is_in_handler_of(self.store.identity, id):
            raise SagaError(
                f"A handler cannot wait for its own instance '{id}', which waits for the handler. "
                "Use `get`, or put what follows into a later step."
            )

    def serve(self, *, signals: bool = False) -> None:
        """Block until another thread closes the runner. It raises if the runner dies.

        With `signals`, SIGTERM or Ctrl-C drains the runner, and this then returns.
        """
        stops = StopRequests()
        with stops.from_signals() if signals else contextlib.nullcontext():
            self._call("serve", self._runner.serve_until(stops))

    def health(self) -> Health:
        """Whether it is live and ready, and why not. It never waits."""
        if (thread := self._thread) and not thread.is_alive and not self._closing:
            return Health(False, False, (_FORKED,))
        return self._runner.health()


def _log_escape(error: BaseException) -> None:
    log.error("A task raised %s. The runner goes on.\n%s", type(error).__name__, frames_of(error))
