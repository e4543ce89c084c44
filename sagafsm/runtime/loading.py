"""Loads the instances that a poll has claimed, in bounded memory, and past any damaged one."""

import time
from collections import Counter
from collections.abc import Mapping

from sagafsm.core.machine import Machine
from sagafsm.core.records import Head
from sagafsm.errors import StoreError, StoreUnavailable
from sagafsm.runtime.inflight import SagaQuota
from sagafsm.storage import rows
from sagafsm.storage.keyring import MissingKey
from sagafsm.stores.failures import StoreGone
from sagafsm.stores.protocol import Claim, Posted, Row, SagaKey, Store

POLL_BYTES = 32 * 1024 * 1024
"""A poll loads no more of one saga once it has this much."""
NOT_THE_INSTANCES_FAULT = (StoreUnavailable, StoreGone, MissingKey)
_FEW_PAGES = 16
"""So many cost less to load than a query that finds out whether they are needed."""
_QUIET_SECONDS = 1.0
_FIRST_CLAIM = 32
_FIRST_BATCH = 8
_LARGEST_BATCH = 64
"""Sizes are known only afterwards, so a batch is twice the one before, between these bounds."""


class Loaded:
    """What `load` has read, and what it has not."""

    def __init__(self) -> None:
        self.by_uid: dict[str, tuple[Row, list[str]]] = {}
        """Each instance's row, and the pages that the runner lacks."""
        self.left_out: set[str] = set()
        """The uids that did not fit."""
        self.abridged: set[str] = set()
        """The uids whose pages begin with an abridgement."""
        self.unreadable: dict[str, Exception] = {}
        self.sizes: Counter[SagaKey] = Counter()


def count_that_fits(quota: SagaQuota) -> int:
    """How many instances one poll should claim, if they are as large as the last ones.

    Their requests are read whole, so after a quiet spell it takes a few first, to see.
    """
    if time.monotonic() - quota.measured_at > _QUIET_SECONDS:
        return _FIRST_CLAIM
    return POLL_BYTES // (quota.instance_bytes + 1) + 1


def average_bytes(
    claims: list[Claim], loaded: Loaded, requests: list[Posted]
) -> dict[SagaKey, int]:
    """What was read for each claimed instance, with its requests."""
    sagas = {each.id: (each.saga, each.version) for each in claims}
    sizes = loaded.sizes.copy()
    for posted in requests:
        if posted.instance in sagas:
            sizes[sagas[posted.instance]] += len(posted.body)
    counts = Counter(sagas[each.id] for each in claims if each.uid not in loaded.left_out)
    return {saga: sizes[saga] // count for saga, count in counts.items()}


def load(store: Store, claims: list[Claim], known: Mapping[str, int]) -> Loaded:
    """`known` has the revisions of the instances of which the runner has kept a copy."""
    loaded = Loaded()
    sizes = loaded.sizes
    missing = [each for each in claims if known.get(each.uid) != each.revision]
    batch_size = _FIRST_BATCH
    while missing:
        batch, rest = missing[:batch_size], missing[batch_size:]
        skipped = _pages_to_skip(store, batch, known, loaded)
        for row, pages in _readable(
            store, [each.uid for each in batch], skipped, loaded.unreadable
        ):
            loaded.by_uid[row.uid] = row, pages
            sizes[row.saga, row.version] += sum(map(len, (row.input, row.data or "", *pages)))
        loaded.left_out |= {
            each.uid for each in rest if sizes[each.saga, each.version] > POLL_BYTES
        }
        missing = [each for each in rest if each.uid not in loaded.left_out]
        batch_size = min(2 * batch_size, _LARGEST_BATCH)
    return loaded


def _pages_to_skip(
    store: Store, claims: list[Claim], known: Mapping[str, int], loaded: Loaded
) -> Mapping[str, int]:
    """By uid, how many pages need not be loaded. A long journal's head is read first, to see."""
    long = {c.uid: c.revision for c in claims if c.revision - known.get(c.uid, 0) > _FEW_PAGES}
    if not long:
        return known
    skipped = dict(known)
    for row, _ in _readable(store, list(long), long, loaded.unreadable):
        head = readable_head(row)
        skipped[row.uid] = max(known.get(row.uid, 0), pages_before_restatement(row))
        abridged = head.abridged if head and head.phase == "forward" else None
        if abridged and abridged.revision > skipped[row.uid]:
            skipped[row.uid] = abridged.revision - 1
            loaded.abridged.add(row.uid)
    return skipped


def pages_before_restatement(row: Row) -> int:
    """How many pages come before the last one that restates the instance."""
    head = readable_head(row)
    return head.restated_at - 1 if head and head.restated_at else 0


def abridged_machine_of(row: Row, pages: list[str]) -> Machine:
    """The first of the pages is the one that has the abridgement."""
    machine, abridgement = rows.machine_of(row, []), rows.read_page(pages[0]).abridgement
    if abridgement is None:
        raise rows.DamagedInstance(row.id)
    machine.begin_with(abridgement, is_abridged=True)
    rows.update_machine(machine, row, pages[1:])
    return machine


def readable_head(row: Row) -> Head | None:
    """None if the head is damaged, which is reported when the instance is taken up."""
    try:
        return rows.read_head(row.head)
    except (ValueError, StoreError):
        return None


def _readable(
    store: Store, uids: list[str], known: Mapping[str, int], unreadable: dict[str, Exception]
) -> list[tuple[Row, list[str]]]:
    """Load these instances, one by one if they fail together, and note which ones are to blame."""
    try:
        return store.load(uids, known)
    except NOT_THE_INSTANCES_FAULT:
        raise
    except StoreError as error:
        if len(uids) > 1:
            return [each for uid in uids for each in _readable(store, [uid], known, unreadable)]
        unreadable[uids[0]] = error
        return []
