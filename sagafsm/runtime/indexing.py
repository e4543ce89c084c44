"""Keeps up the values of the fields that `index=` names.

Each commit carries those of its own instance. `Indexing` brings a new index to all the others,
which may have ended long ago, and deletes an index that a release has dropped.
"""

import asyncio
import contextlib
import logging
import threading
from collections.abc import Mapping

from msgspec.structs import replace

from sagafsm.codec import indexing
from sagafsm.codec.indexing import IndexedField
from sagafsm.definition import Definition
from sagafsm.definition.indexes import indexed_fields
from sagafsm.definition.serialization import from_json
from sagafsm.errors import StoreError, StoreUnavailable
from sagafsm.runtime.inflight import Saving
from sagafsm.storage import indexes, rows
from sagafsm.storage.indexes import Catalog, Editions, Index
from sagafsm.stores.indexes import KeepsIndexes
from sagafsm.stores.protocol import Effects, Indexed, Query, Row, SagaKey, Store
from sagafsm.support.threads import in_thread

log = logging.getLogger("sagafsm.runner")

ROWS_AT_ONCE = 500
_PAUSE_SECONDS = 0.01
"""Between two batches, so that the commits of this and other runners get their turn."""


def add_indexed_values(savings: list[Saving]) -> None:
    """A first change has them too, as the client that started it may have lacked the index."""
    for saving in savings:
        instance, change = saving.instance, saving.change
        if instance.quota.definition.index and (change.row.data or change.row.revision == 1):
            indexed = rows.indexed_of(instance.quota.definition, change.row.uid, saving.data)
            if indexed.values != instance.indexed:
                instance.indexed = indexed.values
                change.effects = change.effects or Effects()
                change.effects.indexed.append(indexed)


class Indexing:
    """Fills new indexes and drops old ones, in a thread that only sagas with an index need."""

    def __init__(self, store: Store, definitions: Mapping[SagaKey, Definition]) -> None:
        indexes.require_ability(store, definitions.values())
        self._store, self._own = store, definitions
        self._sagas = {name for name, _ in definitions}
        self._work: asyncio.Future[None] | None = None
        self._closed = threading.Event()
        self._is_needed = False
        self._has_logged = False

    def register(self) -> None:
        """Record this release's indexes. It uses the store, so call it in a thread."""
        if (able := indexes.indexes_in(self._store)) is None:
            return
        self._able: KeepsIndexes = able
        self._editions = Editions(able)
        recorded = indexes.recorded(self._store)
        self._is_needed = any(saga in self._sagas for (saga, _), _ in recorded)
        for key, definition in self._own.items():
            for field in indexed_fields(definition):
                self._is_needed = True
                # A field whose key, type or default has changed may have other values.
                if (index := recorded.get((key, field.name))) and index.field != field:
                    self._record(Index(key, field))
            for index in indexes.unrecorded(self._store, definition):
                self._record(index)

    def _record(self, index: Index) -> None:
        self._able.set_setting(index.setting, rows.text(index))

    def begin_if_due(self) -> None:
        if self._is_needed and not self._closed.is_set() and (not self._work or self._work.done()):
            self._work = in_thread(self._bring_up_to_date)

    async def close(self) -> None:
        self._closed.set()
        if self._work:
            await asyncio.wait([self._work], timeout=1)

    def _bring_up_to_date(self) -> None:
        """What an error leaves undone is begun again at the next heartbeat."""
        try:
            catalog = Catalog(self._store, self._editions, self._own.values())
            # A runner that stops cannot end its edition's time, so that may reach past now.
            now = self._store.now() if self._store.runners() > 1 else float("inf")
            for saga in self._sagas & catalog.fields_by_saga().keys():
                wanted = self._wanted(catalog, saga, now) & catalog.fields_by_saga()[saga]
                for key in catalog.versions(saga):
                    self._fill(catalog, key, self._to_fill(catalog, key, wanted, now))
                for (key, name), index in catalog.recorded.items():
                    if key[0] == saga and name not in wanted:
                        self._drop(index)
        except StoreUnavailable:
            pass  # The runner reports the outage.
        except StoreError as error:
            if not (self._has_logged or self._closed.is_set()):
                self._has_logged = True
                log.error("An index cannot be filled yet, so find(where=) is slow. %s", error)

    def _wanted(self, catalog: Catalog, saga: str, now: float) -> set[str]:
        """The fields that are indexed here, by another live runner, or by the newest version."""
        in_use = [*self._own.values(), *(each for each, until in catalog.editions if until > now)]
        wanted = {name for each in in_use if each.name == saga for name in each.index}
        if catalog.fields_by_saga()[saga] - wanted:
            saved = {key: text for key, text in self._store.definitions().items() if key[0] == saga}
            wanted.update(from_json(saved[max(saved)]).index if saved else ())
        return wanted

    def _to_fill(
        self, catalog: Catalog, key: SagaKey, names: set[str], now: float
    ) -> list[IndexedField]:
        """An index is not filled while a runner that would not keep it up has that version."""
        own = self._own.get(key)
        return [
            catalog.field(key, name)
            for name in sorted(names)
            if not catalog.is_complete(key, name)
            and (own is None or name in own.index)
            and catalog.lacked_until(key, name) < now
            and not catalog.is_sensitive(key, catalog.field(key, name))
        ]

    def _fill(self, catalog: Catalog, key: SagaKey, fields: list[IndexedField]) -> None:
        if not fields:
            return
        for field in fields:  # By this record a later release finds the values, to delete them.
            if (key, field.name) not in catalog.recorded:
                self._record(Index(key, field))
        query = Query((), *key, limit=ROWS_AT_ONCE)
        while page := self._store.find(query):
            query = replace(query, before_uid=page[-1].uid)
            while page:
                page = self._write(page, fields)
                if self._closed.wait(_PAUSE_SECONDS):
                    return
        for field in fields:
            self._record(Index(key, field, catalog.lacked_until(key, field.name)))

    def _write(self, page: list[Row], fields: list[IndexedField]) -> list[Row]:
        """Index these instances, and read again those that have changed or are locked."""
        entries = []
        for row in page:
            with contextlib.suppress(ValueError):  # `find` leaves a damaged instance out.
                values = indexing.values_in(rows.data_text(row), fields)
                entries.append((row.revision, Indexed(row.uid, values)))
        written = self._able.fill_index(entries)
        left = {entry.uid for _, entry in entries} - written
        return self._store.rows([row.id for row in page if row.uid in left]) if left else []

    def _drop(self, index: Index) -> None:
        """The values are in the clear, and the field may have been marked sensitive since."""
        self._record(replace(index, filled_after=None))
        while self._able.drop_index(*index.saga, index.field.name):
            if self._closed.wait(_PAUSE_SECONDS):
                return
        self._able.delete_setting(index.setting)
