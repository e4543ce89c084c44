"""What a client does for a saga with `lock=`: it queues a start, and tells who is ahead."""

from typing import Any

import attrs

from sagafsm.definition import Definition
from sagafsm.errors import StoreError
from sagafsm.storage import rows
from sagafsm.storage.keyed import KeyedStore
from sagafsm.stores.locks import Ahead
from sagafsm.stores.protocol import Row
from sagafsm.views import Instance


def require_support(store: KeyedStore, definition: Definition) -> None:
    if definition.lock and not store.keeps_locks:
        raise StoreError(
            f"Saga '{definition.name}' has lock=, and this store keeps no locks. Use SQLite or "
            "PostgreSQL, or give the store the methods of sagafsm.stores.locks.KeepsLocks."
        )


def ahead_of(store: KeyedStore, row: Row) -> Ahead | None:
    return store.ahead_of(row.uid) if rows.head_of(row).waits_for_locks else None


def with_waiting_for(instance: Instance[Any], ahead: Ahead | None) -> Instance[Any]:
    return attrs.evolve(instance, waiting_for=ahead.id) if ahead else instance
