"""`Observer`: records what peers publish, so that `list`, `show` and `ui` see whole sagas."""

import asyncio
import contextlib
from collections.abc import Iterable, Sequence
from typing import Any, Self

from sagafsm.choreography import copies, roles
from sagafsm.choreography.bus import Bus, Mailbox, bus_for
from sagafsm.choreography.events import PeerEvent, Progress
from sagafsm.choreography.inbox import Inbox
from sagafsm.client.blocking import Client
from sagafsm.definition.serialization import to_json
from sagafsm.dsl.saga import Saga
from sagafsm.errors import BadData, StoreError
from sagafsm.runtime.health import Health
from sagafsm.runtime.lifetime import Lifetime
from sagafsm.runtime.retry import StoreRetry
from sagafsm.storage.keyring import Keys
from sagafsm.stores import Store, StoreAddress
from sagafsm.stores.peer_protocol import OBSERVER, PeerTransaction
from sagafsm.stores.protocol import Effects
from sagafsm.support.threads import in_thread
from sagafsm.telemetry import Meters
from sagafsm.transports.bus import trouble_of
from sagafsm.validation import runnable

_SECONDS_BETWEEN_READS = 1.0


class Observer:
    """Use it with `async with`. It gets no saga's data, and sagas run the same without it."""

    def __init__(
        self,
        sagas: Iterable[type[Saga[Any]]],
        bus: Bus | str,
        store: StoreAddress | Store,
        *,
        encryption_keys: Keys | None = None,
    ) -> None:
        self._definitions, self._bus, self._address = runnable(sagas), bus_for(bus), store
        self._keys = encryption_keys
        self._lifetime = Lifetime("observer")
        self._parts: tuple[object, ...] = ()

    async def __aenter__(self) -> Self:
        await self._lifetime.begin(self._open)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._lifetime.end()

    async def _open(self, stack: contextlib.AsyncExitStack) -> None:
        opening = in_thread(lambda: Client(self._address, encryption_keys=self._keys))
        client = stack.enter_context(await opening)
        store = client.store
        peer_store = await in_thread(roles.dedicate, store, OBSERVER)
        for key, definition in self._definitions.items():
            await in_thread(store.save_definition, key, to_json(definition))
        inbox = Inbox(peer_store, _record, on_commit=lambda: None)
        stack.push_async_callback(inbox.close)
        topics = tuple(dict.fromkeys((name,) for name, _ in self._definitions))
        mailbox = Mailbox(("observers", store.identity), topics)
        connection = await self._bus.join([mailbox], inbox.receive)
        stack.push_async_callback(connection.close)
        stack.callback(Meters(store).close)
        watch = StoreRetry()
        stack.callback(asyncio.create_task(_keep_reading(store, watch)).cancel)
        self._parts = watch, inbox, connection

    def health(self) -> Health:
        """The same as a runner's."""
        return self._lifetime.health(map(trouble_of, self._parts))


async def _keep_reading(store: Store, watch: StoreRetry) -> None:
    """Without this, an observer that gets no events would not notice its store's outage."""
    with contextlib.suppress(StoreError):  # The store is gone for good, and `watch` has said so.
        while True:
            await watch.in_thread(store.runners)
            await asyncio.sleep(_SECONDS_BETWEEN_READS)


def _record(transaction: PeerTransaction, effects: Effects, group: Sequence[PeerEvent]) -> None:
    for event in group:
        if not isinstance(event, Progress):
            raise BadData("unknown: an observer takes only sagafsm.saga.* events")
        copies.record(transaction, event)
