"""Purging a little at a time, by id, or only as a trial: what `Store.purge` cannot do."""

from collections.abc import Collection
from typing import Protocol, runtime_checkable

import msgspec

from sagafsm.core.records import ENDED


class Purge(msgspec.Struct, frozen=True):
    """Which families to delete. As for `Store.purge`, only whole ones that are at rest go."""

    before: float | None = None
    """Every member must have ended by then. None allows any time."""
    saga: str | None = None
    """The root's saga."""
    ids: Collection[str] | None = None
    """The root must have one of these few ids. None allows any id."""
    statuses: Collection[str] = ENDED
    """Every member must have one of these."""
    dead_letters: bool = False
    """Also delete the dead letters that are as old. With `ids`, only those of these families,
    and with `saga`, none that is for an instance of another saga."""
    dry_run: bool = False
    """Count, and write nothing."""
    as_they_are: bool = False
    """Delete just the instances in `ids`, whatever their status, owner and family, with their
    requests. It is for damaged ones, which cannot end, so it must not read their texts."""


class Purged(msgspec.Struct, frozen=True):
    """What one batch of a purge did."""

    count: int
    """The instances deleted."""
    after: str | None = None
    """Where the next batch begins, or None if this was the last."""
    has_reached_young: bool = False
    """All that the batch looked at began after `Purge.before`, so later ones will find little."""


@runtime_checkable
class PurgesInBatches(Protocol):
    """An ability that a store may have. `ids=`, `dry_run=` and `retain=` need it."""

    def purge_batch(self, purge: Purge, after: str = "") -> Purged:
        """Purge among the next few instances, oldest first, too briefly to hold up a runner."""


def purge_all(store: PurgesInBatches, purge: Purge) -> int:
    """Run every batch of a purge, and count the instances deleted."""
    count = 0
    after: str | None = ""
    while after is not None:
        purged = store.purge_batch(purge, after)
        count, after = count + purged.count, purged.after
    return count
