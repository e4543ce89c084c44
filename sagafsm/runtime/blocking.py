"""`BlockingRunner`: a `Runner` on a thread of its own, for code without an event loop."""

import asyncio
import functools
import threading
from collections.abc import Callable, Coroutine, Iterable, Mapping
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from sagafsm.client.blocking import Client
from sagafsm.definition import Duration
from sagafsm.dsl.saga import Saga
from sagafsm.errors import SagaError
from sagafsm.runtime.reporting import Listener
from sagafsm.runtime.runner import DEFAULT_CONCURRENCY, DEFAULT_DRAIN, DEFAULT_LEASE, Runner
from sagafsm.storage.keyring import Keys
from sagafsm.stores import Store, StoreAddress
from sagafsm.views import Instance

P = ParamSpec("P")
T = TypeVar("T")


def _delegated(
    method: Callable[Concatenate[Client, P], T],
) -> Callable[Concatenate["BlockingRunner", P], T]:
    """A method of `Client`, with its signature, that runs on the runner's own client."""

    @functools.wraps(method)
    def call(self: "BlockingRunner", /, *arguments: P.args, **options: P.kwargs) -> T:
        return method(self._client, *arguments, **options)

    return call


class BlockingRunner:
    """`Runner` with `with` and no `await`. Any thread may call it."""

    get = _delegated(Client.get)
    find = _delegated(Client.find)
    history = _delegated(Client.history)
    show = _delegated(Client.show)
    dead_letters = _delegated(Client.dead_letters)
    purge = _delegated(Client.purge)
    signal = _delegated(Client.signal)
    reply = _delegated(Client.reply)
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

    def __init__(
        self,
        sagas: Iterable[type[Saga[Any]]],
        participants: Mapping[str, object],
        store: StoreAddress | Store,
        on_event: Listener | Iterable[Listener] | None = None,
        *,
        concurrency: int = DEFAULT_CONCURRENCY,
        drain: Duration = DEFAULT_DRAIN,
        lease: Duration = DEFAULT_LEASE,
        retain: Duration | None = None,
        encryption_keys: Keys | None = None,
        allow_plaintext: bool = False,
    ) -> None:
        self._runner = Runner(
            sagas,
            participants,
            store,
            on_event,
            concurrency=concurrency,
            drain=drain,
            lease=lease,
            retain=retain,
            encryption_keys=encryption_keys,
            allow_plaintext=allow_plaintext,
        )
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread: threading.Thread | None = None

    @property
    def _client(self) -> Client:
        self._running_loop()
        return self._runner.client

    @property
    def store(self) -> Store:
        return self._client.store

    def __enter__(self) -> Self:
        if self._loop:
            raise SagaError("This runner is running already.")
        loop = self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=_run, args=[loop], name="sagafsm-loop", daemon=True)
        self._thread.start()
        try:
            self._call(self._runner.__aenter__())
        except BaseException:
            self._stop_loop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._loop and self._has_its_thread():
            try:
                self._call(self._runner.__aexit__())
            finally:
                self._stop_loop()

    def _stop_loop(self) -> None:
        loop, self._loop = self._running_loop(), None
        loop.call_soon_threadsafe(loop.stop)
        if self._thread:
            self._thread.join()

    def _has_its_thread(self) -> bool:
        """A process that was forked has the runner, but not its thread."""
        return self._thread is not None and self._thread.is_alive()

    def _running_loop(self) -> asyncio.AbstractEventLoop:
        if self._loop is None:
            raise SagaError("Use the runner inside `with`.")
        return self._loop

    def _call(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine on the runner's thread, and wait for its result."""
        try:
            if threading.current_thread() is self._thread:
                raise SagaError("A listener or an async handler cannot block on its own runner.")
            loop = self._running_loop()
            if not self._has_its_thread():
                raise SagaError(
                    "This runner's thread is gone, as after a fork; enter a runner in each process."
                )
            future = asyncio.run_coroutine_threadsafe(coroutine, loop)
        except SagaError:
            coroutine.close()
            raise
        try:
            return future.result()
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
        if connection is not None:
            return self._client.start(saga, data, id, connection=connection)
        return self._call(self._runner.start(saga, data, id))

    def run(
        self, saga: type[Saga[T]], data: T | Mapping[str, Any], id: str | None = None
    ) -> Instance[T]:
        return self._call(self._runner.run(saga, data, id))

    def wait(self, id: str, timeout: Duration | None = None) -> Instance[Any]:
        return self._call(self._runner.wait(id, timeout))


def _run(loop: asyncio.AbstractEventLoop) -> None:
    """Run the loop until it is stopped. `asyncio.Runner` then cleans up what is left on it."""
    with asyncio.Runner(loop_factory=lambda: loop):
        loop.run_forever()
