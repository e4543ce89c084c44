"""`Peer`: one service's part in sagas that have no coordinator."""

from collections.abc import Iterable
from typing import Any

from sagafsm.choreography.bus import Bus, bus_for
from sagafsm.choreography.policy import Choreography
from sagafsm.definition import Duration
from sagafsm.dsl.saga import Saga
from sagafsm.runtime import resources
from sagafsm.runtime.reporting import Listener
from sagafsm.runtime.runner import DEFAULT_CONCURRENCY, DEFAULT_DRAIN, DEFAULT_LEASE, Runner
from sagafsm.storage.keyring import Keys
from sagafsm.stores import Store, StoreAddress


class Peer(Runner):
    """A `Runner` for the one participant `name`, with a store that is its alone.

    It has an instance only while its own steps or compensations are next. A service that only
    starts sagas is a peer too, with None for its `handlers`. They may also be a function that gives
    the handlers, or a context manager function that yields them, as for a runner's `participants`.

    Peers pass all of an instance's data to each other over the bus, which `encryption_keys` do not
    cover. So a saga with a sensitive field runs only with `allow_plaintext`.
    """

    def __init__(
        self,
        sagas: Iterable[type[Saga[Any]]],
        name: str,
        handlers: object,
        bus: Bus | str,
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
        self.name, self._bus = name, bus_for(bus)
        super().__init__(
            sagas,
            resources.only(name, handlers),
            store,
            on_event,
            concurrency=concurrency,
            drain=drain,
            lease=lease,
            retain=retain,
            encryption_keys=encryption_keys,
            allow_plaintext=allow_plaintext,
            policy=Choreography(name, self._bus, allow_plaintext=allow_plaintext),
        )
