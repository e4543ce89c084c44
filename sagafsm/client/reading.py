"""The half of `Client` that reads instances, and stores nothing."""

import contextlib
import functools
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any, Self

from sagafsm import limits
from sagafsm.client import (
    arguments,
    damage,
    inspection,
    locks,
    pausing,
    typed,
)
from sagafsm.client.definitions import saved_definition
from sagafsm.client.finding import Finder, wanted_texts
from sagafsm.client.polling import Waiting, poll, waits
from sagafsm.client.settled import SETTLED, settled_rows
from sagafsm.client.stats.answering import StatsReader
from sagafsm.client.typed import Read
from sagafsm.core.records import Status
from sagafsm.definition import Definition, Duration, seconds
from sagafsm.dsl.parts import StateName
from sagafsm.dsl.saga import Saga, definition_of
from sagafsm.errors import StoreUnavailable, UnknownInstance
from sagafsm.storage import rows
from sagafsm.storage.keyed import keyed
from sagafsm.storage.keyring import Keys
from sagafsm.stores import Store, StoreAddress
from sagafsm.stores.clocks import Clock, following
from sagafsm.stores.lines import Pause
from sagafsm.stores.protocol import DeadLetter, Query, Row, SagaKey
from sagafsm.validation import runnable
from sagafsm.views import Event, Instance
from sagafsm.views.stats import Stats


class Reader:
    """Holds the store, and the definitions that give each instance's data its class."""

    def __init__(
        self,
        store: StoreAddress | Store,
        sagas: Iterable[object],
        encryption_keys: Keys | None,
        clock: Clock | None,
    ) -> None:
        self._known = runnable(sagas)
        self._owns_store = not isinstance(store, Store)
        self.store = keyed(store, encryption_keys)
        if clock is not None:
            following(self.store, clock)
        self._damage = damage.DamageCheck(self.store)
        self._finder = Finder(self.store)
        self._stats = StatsReader(self.store)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the store, if this client opened it."""
        if self._owns_store:
            self.store.close()

    def know(self, definitions: Mapping[SagaKey, Definition]) -> None:
        """Read data with these definitions, which the caller has validated."""
        self._known |= definitions

    def view(self, row: Row, saga: type[Saga[Any]] | None = None) -> Instance[Any]:
        """The row as an `Instance`, whose data has its class if the saga is given or known."""
        if saga is not None:
            return typed.instance_of(row, saga)
        definition = self._known.get((row.saga, row.version))
        return rows.instance_of(row, definition.data_type if definition else Any)

    def view_in_queue(self, row: Row, saga: type[Saga[Any]] | None = None) -> Instance[Any]:
        """As `view`, with `waiting_for`. That takes a read if the instance waits for its locks."""
        return locks.with_waiting_for(self.view(row, saga), locks.ahead_of(self.store, row))

    def view_of_start(self, row: Row) -> Instance[Any]:
        """The start has been committed, so an outage just now must not make it seem to fail."""
        with contextlib.suppress(StoreUnavailable):
            return self.view_in_queue(row)
        return self.view(row)

    def row(self, id: str) -> Row:
        """The instance's row. Raises `UnknownInstance`."""
        if found := self._row_if_any(id):
            return found
        raise UnknownInstance(
            f"The store has no instance '{id}'; `sagafsm list` shows those it has."
        )

    def _row_if_any(self, id: str) -> Row | None:
        with damage.reading(self.store, id):
            return next(iter(self.store.rows([arguments.instance_id(id)])), None)

    def get(self, id: str, *, saga: type[Saga[Read]] | None = None) -> Instance[Read]:
        """The instance as it stands. Raises `UnknownInstance`, also if it is not of `saga`."""
        return self.view_in_queue(self.row(id), saga)

    @waits
    def wait(
        self, id: str, timeout: Duration | None = None, *, saga: type[Saga[Read]] | None = None
    ) -> Waiting[Instance[Read]]:
        """The instance, once it has ended or is stuck. Raises `TimeoutError`."""
        if instance := (
            yield from poll(lambda: self.settled(id, saga), timeout, self.store.news, id)
        ):
            return instance
        raise TimeoutError(f"Instance '{id}' has not ended within the timeout.")

    def settled(self, id: str, saga: type[Saga[Any]] | None = None) -> Instance[Any] | None:
        """What `wait` would return at once, if anything."""
        typed.require_saga(row := self.row(id), saga)
        if row.status not in SETTLED:
            self._damage.check_if_at_rest(row)
            return None
        found = settled_rows(self.store, [id])
        return self.view(found[0], saga) if found else None

    def find(
        self,
        *,
        status: Status | Collection[Status] | None = None,
        saga: str | type[Saga[Any]] | None = None,
        version: int | None = None,
        state: StateName | None = None,
        where: Mapping[str, object] | None = None,
        older_than: Duration | None = None,
        id_prefix: str | None = None,
        limit: int | None = None,
        after: str | None = None,
    ) -> list[Instance[Any]]:
        """The matching instances, newest first. For the next page, pass the last id as `after`.

        `where` gives values for fields that the saga's `index=` names, all of which must match.
        A damaged instance is left out, and named in the log.
        """
        statuses = arguments.statuses(status)
        if after is not None:
            self.row(after)  # An unknown id is an error, or it would pass for the end of the list.
        query = Query(
            statuses=statuses,
            saga=arguments.saga_of_a_search(saga, state),
            version=arguments.version(version),
            state=arguments.state(state),
            where=wanted_texts(where),
            created_before=None if older_than is None else self.store.now() - seconds(older_than),
            id_prefix=limits.storable(id_prefix) if id_prefix else None,
            after=after,
            limit=limit,
        )
        own = list(self._known.values())
        if where and not isinstance(saga, str | None):
            own += runnable([saga]).values() if definition_of(saga) not in own else ()
        return damage.find_healthy(
            functools.partial(self._finder.find, own=own), query, self.view_in_queue
        )

    def history(self, id: str) -> list[Event]:
        """Everything that has happened to the instance, oldest first."""
        with damage.reading(self.store, id):
            loaded = self.store.load([self.row(id).uid])
        return [event for row, pages in loaded for event in rows.history_of(row, pages)]

    def show(self, id: str) -> inspection.Inspection:
        """Everything about an instance: what it waits for, and what can be done."""
        stored = inspection.load(self.store, self.row(id))
        ahead = locks.ahead_of(self.store, stored.row)
        instance, definition = self.view(stored.row), self._definition_of(stored.row)
        return inspection.inspect(instance, definition, stored, self.pauses(), ahead)

    def stats(
        self,
        saga: str | type[Saga[Any]],
        since: Duration | datetime | None = None,
        *,
        version: int | None = None,
        exact: bool = False,
    ) -> Stats:
        """How the saga has fared, in all versions: its outcomes, its states and its steps.

        `since` is a length of time before now, or a datetime with a zone. In a large store the
        steps' figures come from a sample, unless they must be `exact`.
        """
        own = [*self._known.values(), *([] if isinstance(saga, str) else [definition_of(saga)])]
        name = limits.checked_name(arguments.saga_name(saga), "saga name")
        return self._stats.read(name, arguments.version(version), since, own, exact=exact)

    def dead_letters(self, limit: int = 100, before: int | None = None) -> list[DeadLetter]:
        """Newest first. For the next page, pass the last `number` as `before`."""
        return self.store.dead_letters(limit, before)

    def pauses(self) -> list[Pause]:
        """The participants that are paused."""
        return pausing.pauses(self.store)

    def _definition_of(self, row: Row) -> Definition | None:
        """From the caller's own classes, or else as a runner has left it in the store."""
        return self._known.get((row.saga, row.version)) or saved_definition(self.store, row)
