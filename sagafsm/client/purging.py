"""What `Client.purge` does: checks what is asked for, and has the store delete it."""

import contextlib
import itertools
from collections.abc import Iterable

from msgspec.structs import replace

from sagafsm.client import arguments, damage
from sagafsm.definition import Duration, seconds
from sagafsm.dsl.options import is_duration
from sagafsm.errors import BadData, Refused, StoreError, StoreUnavailable
from sagafsm.storage.rows import DamagedInstance
from sagafsm.stores.protocol import Store
from sagafsm.stores.purges import Purge, PurgesInBatches, purge_all

_IDS_AT_ONCE = 100


def purge(
    store: Store,
    older_than: Duration | None = None,
    *,
    saga: str | None = None,
    ids: Iterable[str] | None = None,
    dead_letters: bool = False,
    dry_run: bool = False,
    damaged: bool = False,
) -> int:
    """Delete the ended families that meet every condition, and count their instances."""
    if damaged:
        if ids is None or older_than is not None or saga is not None:
            raise BadData("Damaged instances are purged by id alone; give no age and no saga.")
        return _purge_damaged(store, ids, Purge(dead_letters=dead_letters, dry_run=dry_run))
    if older_than is None and ids is None:
        raise BadData("Say what to purge: give older_than, ids= or both.")
    if older_than is not None and not is_duration(older_than):
        raise BadData(f"older_than is {older_than!r}; give seconds or a timedelta, at least 0.")
    before = None if older_than is None else store.now() - seconds(older_than)
    what = Purge(before, saga, dead_letters=dead_letters, dry_run=dry_run)
    if ids is not None:
        able = purging_in_batches(store, "purge(ids=)")
        return sum(purge_all(able, replace(what, ids=few)) for few in _in_groups(ids))
    if before is None or dry_run:
        return purge_all(purging_in_batches(store, "purge(dry_run=)"), what)
    return store.purge(before, saga, dead_letters=dead_letters)


def _purge_damaged(store: Store, ids: Iterable[str], what: Purge) -> int:
    """A healthy instance may still owe a refund, so one of those stops the whole purge."""
    able, groups = purging_in_batches(store, "purge(damaged=)"), _in_groups(ids)
    for id in itertools.chain.from_iterable(groups):
        with contextlib.suppress(DamagedInstance):
            with damage.reading(store, id):
                found = store.rows([id])
            for row in found:
                damage.check(store, row)
                raise Refused(
                    f"Instance '{id}' is not damaged, so nothing was purged. Let it end, or cancel "
                    "or abandon it, and then purge it as usual."
                )
    try:
        return sum(purge_all(able, replace(what, ids=few, as_they_are=True)) for few in groups)
    except StoreUnavailable:
        raise
    except StoreError as error:  # SQLite cannot delete a row whose pages it cannot follow.
        raise StoreError(
            f"The purge failed. {error} A row on a broken page of the file cannot be deleted. "
            "The other instances go on beside it; let them end, and move to a new store."
        ) from None


def purging_in_batches(store: Store, feature: str) -> PurgesInBatches:
    """The store, if it has the ability that `feature` needs."""
    if not isinstance(store, PurgesInBatches):
        raise StoreError(
            f"{feature} needs a store with the method purge_batch, which this one lacks. "
            "Implement sagafsm.stores.purges.PurgesInBatches, or purge by age alone."
        )
    return store


def _in_groups(ids: Iterable[str]) -> list[list[str]]:
    """Every id is checked before any is purged. A dry run would count a repeated one twice."""
    listed = [ids] if isinstance(ids, str) else ids
    unique = list(dict.fromkeys(map(arguments.instance_id, listed)))
    return [unique[first : first + _IDS_AT_ONCE] for first in range(0, len(unique), _IDS_AT_ONCE)]
