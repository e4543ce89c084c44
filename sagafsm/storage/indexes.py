"""Which indexes a store has, and whether each can be trusted.

An index is for one field of one version of a saga. A release that lacks it changes instances
without keeping it up, so it is *complete* only if it was filled after the last such release ran.
"""

from collections.abc import Iterable
from typing import cast

import msgspec

from sagafsm.codec import indexing
from sagafsm.codec.indexing import IndexedField
from sagafsm.definition import Definition
from sagafsm.definition.indexes import indexed_fields
from sagafsm.definition.serialization import from_json
from sagafsm.errors import DefinitionError
from sagafsm.storage import rows
from sagafsm.storage.keyed import KeyedStore
from sagafsm.storage.settings import set_beside
from sagafsm.stores.editions import KeepsEditions
from sagafsm.stores.indexes import KeepsIndexes
from sagafsm.stores.protocol import Query, Row, SagaKey, Store

_PREFIX = "index:"


class Index(msgspec.Struct, frozen=True):
    saga: SagaKey
    field: IndexedField
    filled_after: float | None = None
    """What `Catalog.lacked_until` was when it was last filled, or None if it has not been."""

    @property
    def setting(self) -> str:
        """The name under which the store keeps this record."""
        return _PREFIX + rows.text([*self.saga, self.field.name])


def indexes_in(store: Store) -> KeepsIndexes | None:
    return cast(KeepsIndexes, store) if hasattr(store, "fill_index") else None


def require_ability(store: Store, definitions: Iterable[Definition]) -> None:
    for definition in definitions:
        if definition.index and not indexes_in(store):
            raise DefinitionError(
                f"Saga '{definition.name}' has index=, and this store cannot keep an index. Fix: "
                "use SQLite or PostgreSQL, or give the store the methods of "
                "sagafsm.stores.indexes.KeepsIndexes."
            )


def first_values(definition: Definition, row: Row) -> dict[str, str]:
    """What the saga's `index=` takes from a new instance's input."""
    return rows.indexed_of(definition, row.uid, row.input).values if definition.index else {}


def recorded(store: Store) -> dict[tuple[SagaKey, str], Index]:
    """The store's indexes, by their saga and their field's name."""
    able = indexes_in(store)
    texts = able.settings(_PREFIX).values() if able else ()
    found = (msgspec.json.decode(text, type=Index) for text in texts)
    return {(each.saga, each.field.name): each for each in found}


def unrecorded(store: Store, definition: Definition) -> list[Index]:
    """A saga's indexes that the store does not know. Without instances, they count as filled."""
    if not definition.index:
        return []
    key, known = (definition.name, definition.version), recorded(store)
    fields = [each for each in indexed_fields(definition) if (key, each.name) not in known]
    if not fields:
        return []
    filled_after = None if store.find(Query((), *key, limit=1)) else 0.0
    # A version that no runner has had yet is in no edition, so `find` knows of it only by this.
    live = {(name, version) for name, version, _ in store.counts(live=True) if name == key[0]}
    return [Index(key, field, filled_after) for field in fields] + [
        Index(other, msgspec.structs.replace(field, default=None))
        for other in sorted(live - {key})
        for field in fields
        if (other, field.name) not in known
    ]


def record(store: KeyedStore, index: Index, connection: object = None) -> None:
    set_beside(cast(KeepsIndexes, store.inner), index.setting, rows.text(index), connection)


class Editions:
    """Reads a store's editions, and decodes each only once."""

    def __init__(self, store: KeepsEditions) -> None:
        self._store = store
        self._definitions: dict[str, Definition] = {}

    def read(self) -> list[tuple[Definition, float]]:
        """Each definition that a runner has brought, with the time until which it may have run."""
        editions = self._store.editions(list(self._definitions))
        for each in editions:
            if each.fingerprint not in self._definitions:
                self._definitions[each.fingerprint] = from_json(each.body)
        return [(self._definitions[each.fingerprint], each.live_until) for each in editions]


class Catalog:
    """The indexes of a store as they stand, with those that the caller's own classes declare."""

    def __init__(self, store: Store, editions: Editions, own: Iterable[Definition]) -> None:
        self.recorded = recorded(store)
        self.editions = editions.read()
        self._own = {(each.name, each.version): each for each in own}
        self._fields = {place: index.field for place, index in self.recorded.items()} | {
            (key, field.name): field
            for key, definition in self._own.items()
            for field in indexed_fields(definition)
        }

    def fields_by_saga(self) -> dict[str, set[str]]:
        """The names of the fields that any version of each saga indexes."""
        found: dict[str, set[str]] = {}
        for (saga, _), name in self._fields:
            found.setdefault(saga, set()).add(name)
        return found

    def versions(self, saga: str) -> list[SagaKey]:
        keys = {(each.name, each.version) for each, _ in self.editions}
        keys |= {*self._own, *(key for key, _ in self._fields)}
        return sorted(key for key in keys if key[0] == saga)

    def field(self, key: SagaKey, name: str) -> IndexedField:
        """A version that does not index a field is read as the newest one that does."""
        if (key, name) in self._fields:
            return self._fields[key, name]
        newest = max(place for place in self._fields if (place[0][0], place[1]) == (key[0], name))
        return msgspec.structs.replace(self._fields[newest], default=None)

    def lacked_until(self, key: SagaKey, name: str) -> float:
        """The latest time at which a runner may have had this version without that index."""
        times = (until for each, until in self._editions_of(key) if name not in each.index)
        return max(times, default=0.0)

    def is_complete(self, key: SagaKey, name: str) -> bool:
        index = self.recorded.get((key, name))
        filled_after = index.filled_after if index else None
        return filled_after is not None and filled_after >= self.lacked_until(key, name)

    def is_sensitive(self, key: SagaKey, field: IndexedField) -> bool:
        """Whether a release without the index has marked the field, and none has indexed it."""
        definitions = [each for each, _ in self._editions_of(key)]
        return not any(field.name in each.index for each in definitions) and any(
            indexing.is_sensitive(each.data_type, field.keys[0]) for each in definitions
        )

    def _editions_of(self, key: SagaKey) -> list[tuple[Definition, float]]:
        return [(each, until) for each, until in self.editions if (each.name, each.version) == key]
