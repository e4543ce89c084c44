"""`BlockingRunner`: a `Runner` on a thread of its own, for code without an event loop."""

import asyncio
import threading
from collections.abc import Coroutine, Iterable, Mapping
from typing import Any, Self, TypeVar

from sagafsm.client.blocking import Client
from sagafsm.definition import Duration
from sagafsm.dsl.saga import Saga
from sagafsm.errors import SagaError
from sagafsm.runtime.reporting import Listener
from sagafsm.runtime.runner import Runner
from sagafsm.stores import Store, StoreAddress
from sagafsm.views import Instance

T = TypeVar("T")


class BlockingRunner(Client):
    """`Runner` with `with` and no `await`. Any thread may call it."""

    def __init__(
        self,
        sagas: Iterable[type[Saga[Any]]],
        participants: Mapping[str, object],
        store: StoreAddress | Store,
        on_event: Listener | Iterable[Listener] | None = None,
        *,
        concurrency: int = 256,
        drain: Duration = 5.0,
        lease: Duration = 10.0,
    ) -> None:
        self._runner = Runner(
            sagas, participants, store, on_event, concurrency=concurrency, drain=drain, lease=lease
        )
        self._loop: asyncio.AbstractEventLoop | None = None

    def __getattr__(self, name: str) -> Any:
        """The inherited methods work on the state of the runner's own client."""
        if name in ("store", "patience", "posted", "_known"):
            self._running_loop()
            return getattr(self._runner.client, name)
        raise AttributeError(name)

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

    def close(self) -> None:
        if self._loop and self._thread.is_alive():
            try:
                self._call(self._runner.__aexit__())
            finally:
                self._stop_loop()

    def _stop_loop(self) -> None:
        loop, self._loop = self._running_loop(), None
        loop.call_soon_threadsafe(loop.stop)
        self._thread.join()

    def _running_loop(self) -> asyncio.AbstractEventLoop:
        if self._loop is None:
            raise SagaError("Use the runner inside `with`.")
        return self._loop

    def _call(self, coroutine: Coroutine[Any, Any, T]) -> T:
        try:
            if threading.current_thread() is getattr(self, "_thread", None):
                raise SagaError("A listener or an async handler cannot block on its own runner.")
            loop = self._running_loop()
            if not self._thread.is_alive():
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
            future.cancel()

    def start(
        self,
        saga: type[Saga[T]],
        data: T | Mapping[str, Any],
        id: str | None = None,
        *,
        connection: object = None,
    ) -> Instance[T]:
        if connection is not None:
            return super().start(saga, data, id, connection=connection)
        return self._call(self._runner.start(saga, data, id))

    def run(
        self, saga: type[Saga[T]], data: T | Mapping[str, Any], id: str | None = None
    ) -> Instance[T]:
        return self._call(self._runner.run(saga, data, id))

    def wait(self, id: str, timeout: Duration | None = None) -> Instance[Any]:
        return self._call(self._runner.wait(id, timeout))


def _run(loop: asyncio.AbstractEventLoop) -> None:
    with asyncio.Runner(loop_factory=lambda: loop):
        loop.run_forever()
