"""Reads past a damaged instance, and names it."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import replace

from sagafsm.errors import StoreError
from sagafsm.storage import rows
from sagafsm.storage.rows import DamagedInstance
from sagafsm.stores.protocol import Query, Row, Store
from sagafsm.views import Instance

log = logging.getLogger("sagafsm.client")

_SECONDS_AT_REST = 1.0
_MOST_REMEMBERED = 100_000


@contextlib.contextmanager
def reading(store: Store, id: str) -> Iterator[None]:
    """Blame the instance if the store cannot read it, but can read something else."""
    try:
        yield
    except StoreError as error:
        if type(error) is not StoreError:  # An outage or a missing key is not damage.
            raise
        store.runners()
        raise DamagedInstance(id) from None


def check(store: Store, row: Row) -> None:
    """Read all of an instance, as a runner would. Raises `DamagedInstance`."""
    rows.instance_of(row)
    with reading(store, row.id):
        loaded = store.load([row.uid])
    for latest, pages in loaded:
        rows.machine_of(latest, pages)


def find_healthy(
    find: Callable[[Query], list[Row]], query: Query, view: Callable[[Row], Instance[Any]]
) -> list[Instance[Any]]:
    """Later matches take the places of damaged ones, or a short page would pass for the last."""
    healthy: list[Instance[Any]] = []
    wanted = query.limit
    while True:
        found = find(query)
        for row in found:
            try:
                healthy.append(view(row))
            except DamagedInstance as error:
                log.error("%s", error)
        if wanted is None or len(found) != query.limit or len(healthy) == wanted:
            return healthy
        query = replace(query, after=found[-1].id, limit=wanted - len(healthy))


def _is_at_rest(store: Store, row: Row) -> bool:
    return store.now() - row.updated > _SECONDS_AT_REST


def needs_no_check(store: Store, row: Row) -> bool:
    """Whether `DamageCheck` would pass the instance without a read, because it has just moved."""
    rows.head_of(row)
    return not _is_at_rest(store, row)


class DamageCheck:
    """Looks for damage in an instance that stands still, because a wait for it would never end."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._checked: set[str] = set()

    def check_if_at_rest(self, row: Row) -> None:
        """A journal can be long, so each is read once, and only if its instance stands still."""
        rows.head_of(row)
        if _is_at_rest(self._store, row) and row.uid not in self._checked:
            check(self._store, row)
            if len(self._checked) >= _MOST_REMEMBERED:
                self._checked.clear()
            self._checked.add(row.uid)
