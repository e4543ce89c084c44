"""`Client` for async code."""

import asyncio
import functools
from collections.abc import Callable, Coroutine, Iterable, Mapping
from typing import Any, Concatenate, NamedTuple, ParamSpec, Self, TypeVar

from sagafsm.client.blocking import Client
from sagafsm.client.polling import Waiting, advance, generator_of
from sagafsm.client.typed import Read
from sagafsm.connections import is_async
from sagafsm.definition import Duration, seconds
from sagafsm.dsl.saga import Saga
from sagafsm.storage.keyring import Keys
from sagafsm.stores import Store, StoreAddress
from sagafsm.stores.clocks import Clock
from sagafsm.support.threads import in_thread
from sagafsm.views import Instance

P = ParamSpec("P")
T = TypeVar("T")
_THREADS = 32
"""The most calls that one client has on threads at a time, in one event loop."""
_THREADS_FOR_POLLS = 4
"""Calls that wait ask again on threads of their own, so that no new call queues behind them."""


class _Places(NamedTuple):
    for_calls: asyncio.Semaphore
    for_polls: asyncio.Semaphore


def _off_the_loop(
    method: Callable[Concatenate[Client, P], T],
) -> Callable[Concatenate["AsyncMethods", P], Coroutine[Any, Any, T]]:
    """A method of `Client` as a coroutine, which runs it on a thread."""
    generator = generator_of(method)

    @functools.wraps(method)
    async def call(self: "AsyncMethods", /, *arguments: P.args, **options: P.kwargs) -> T:
        def run(**overrides: object) -> T:
            return method(self.client, *arguments, **options | overrides)  # type: ignore[arg-type]

        connection = options.get("connection")
        if connection is not None and not is_async(connection):
            # A blocking connection may refuse any thread but the caller's, so the loop must wait.
            return run()
        if generator and connection is None:
            return await self._finish(generator(self.client, *arguments, **options))
        async with self._threads:
            if connection is None:
                return await in_thread(run)
            from sagafsm.stores.sql.lending import lend

            return await lend(connection, lambda lent: run(connection=lent))

    return call


class AsyncMethods:
    """The client's methods as coroutines, for `AsyncClient`, `Runner` and `Peer`.

    A subclass sets `client`, and has its own `start` and `wait`.
    """

    client: Client

    get = _off_the_loop(Client.get)
    find = _off_the_loop(Client.find)
    history = _off_the_loop(Client.history)
    show = _off_the_loop(Client.show)
    stats = _off_the_loop(Client.stats)
    dead_letters = _off_the_loop(Client.dead_letters)
    purge = _off_the_loop(Client.purge)
    pause = _off_the_loop(Client.pause)
    resume = _off_the_loop(Client.resume)
    pauses = _off_the_loop(Client.pauses)
    signal = _off_the_loop(Client.signal)
    reply = _off_the_loop(Client.reply)
    progress = _off_the_loop(Client.progress)
    cancel = _off_the_loop(Client.cancel)
    retry = _off_the_loop(Client.retry)
    retry_many = _off_the_loop(Client.retry_many)
    resolve = _off_the_loop(Client.resolve)
    abandon = _off_the_loop(Client.abandon)
    verdict = _off_the_loop(Client.verdict)
    _settled = _off_the_loop(Client.settled)
    _poll_until_settled = _off_the_loop(Client.wait)
    _store_start = _off_the_loop(Client.start)

    def __init__(self) -> None:
        self._places_by_loop: dict[asyncio.AbstractEventLoop, _Places] = {}

    @property
    def _threads(self) -> asyncio.Semaphore:
        """Hold this while a call is on a thread."""
        return self._places().for_calls

    def _places(self) -> _Places:
        """A semaphore belongs to one event loop, and a client may serve several."""
        loop, by_loop = asyncio.get_running_loop(), self._places_by_loop
        if loop not in by_loop:
            for other in list(by_loop):
                if other.is_closed():
                    by_loop.pop(other, None)
            by_loop[loop] = _Places(*map(asyncio.Semaphore, (_THREADS, _THREADS_FOR_POLLS)))
        return by_loop[loop]

    async def _finish(self, waiting: Waiting[T]) -> T:
        """Run a method that waits, and hold no thread while it does."""
        place, for_polls = self._places()
        while True:
            async with place:
                pause, result = await in_thread(lambda: advance(waiting))
            if pause is None:
                return result
            try:
                await pause.on_the_loop()
            except asyncio.CancelledError:
                waiting.close()
                raise
            place = for_polls


class AsyncClient(AsyncMethods):
    """The methods of `Client`, awaited. `connection=` may be async too."""

    def __init__(
        self,
        store: StoreAddress | Store,
        sagas: Iterable[object] = (),
        *,
        encryption_keys: Keys | None = None,
        allow_plaintext: bool = False,
        clock: Clock | None = None,
    ) -> None:
        super().__init__()
        self.client = Client(
            store,
            sagas,
            encryption_keys=encryption_keys,
            allow_plaintext=allow_plaintext,
            clock=clock,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await in_thread(self.client.close)

    async def start(
        self,
        saga: type[Saga[T]],
        data: T | Mapping[str, Any],
        id: str | None = None,
        *,
        connection: object = None,
    ) -> Instance[T]:
        """Store a new instance, or return the one with this id, saga and input."""
        return await self._store_start(saga, data, id, connection=connection)

    async def wait(
        self, id: str, timeout: Duration | None = None, *, saga: type[Saga[Read]] | None = None
    ) -> Instance[Read]:
        """The instance, once it has ended or is stuck. It holds no thread between its polls."""
        async with asyncio.timeout(None if timeout is None else seconds(timeout)):
            return await self._poll_until_settled(id, saga=saga)
