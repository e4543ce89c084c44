"""A cache of instances that have gone back to the store."""

from collections import OrderedDict
from typing import NamedTuple

from sagafsm.core.machine import Machine
from sagafsm.core.records import Head
from sagafsm.stores.protocol import Claim

_SMALLEST_BYTES = 13_000
_FEWEST_PAGES = 16
"""An instance that is below both of these is cheap to load again."""
_MOST_CHEAP = 1000
"""So many of the latest stay all the same: a signal, a report or a turn often follows at once."""
_TOTAL_BYTES = 32_000_000
_BYTES_PER_RECORD = 200
_BYTES_PER_MACHINE = 3000
_ALWAYS_KEPT = 2
"""So many instances stay, however large they are."""


class Resting(NamedTuple):
    revision: int
    machine: Machine


class RestingInstances:
    """Spares a runner from loading an instance that is as the runner left it."""

    def __init__(self) -> None:
        self._by_uid: OrderedDict[str, Resting] = OrderedDict()
        self._cheap: OrderedDict[str, None] = OrderedDict()
        self._bytes = 0
        self._failures = 0

    def __len__(self) -> int:
        return len(self._by_uid)

    def keep(self, machine: Machine, revision: int) -> None:
        head, size = machine.head, _rough_bytes(machine)
        is_cheap = size < _SMALLEST_BYTES and revision < _FEWEST_PAGES
        self._drop(machine.uid)
        if machine.is_abridged and head.phase != "forward":
            return  # It must be loaded whole.
        if is_cheap and (head.holder or head.is_among_peers):
            return  # Few that go to another peer come back.
        self._by_uid[machine.uid] = Resting(revision, machine)
        self._bytes += size
        if is_cheap:
            self._cheap[machine.uid] = None
            if len(self._cheap) > _MOST_CHEAP:
                self._drop(next(iter(self._cheap)))
        while self._bytes > _TOTAL_BYTES and len(self._by_uid) > _ALWAYS_KEPT:
            self._drop(next(iter(self._by_uid)))

    def note_failures(self, count: int) -> None:
        """Forget all if the store has failed again, as it may have come back without some commits.

        Another runner can then write other pages under the same revisions.
        """
        if count != self._failures:
            self._by_uid.clear()
            self._cheap.clear()
            self._bytes, self._failures = 0, count

    def revisions(self, claims: list[Claim]) -> dict[str, int]:
        """By uid, the revision of each of these instances that `take` would give."""
        return {each.uid: kept.revision for each in claims if (kept := self._usable(each))}

    def head_of(self, uid: str) -> Head | None:
        return self._by_uid[uid].machine.head if uid in self._by_uid else None

    def take(self, claim: Claim) -> Machine | None:
        kept = self._usable(claim)
        self._drop(claim.uid)
        return kept.machine if kept else None

    def _usable(self, claim: Claim) -> Resting | None:
        kept = self._by_uid.get(claim.uid)
        if kept is None or kept.machine.id != claim.id:  # A peer's store may give it another id.
            return None
        if kept.revision > claim.revision:  # The store has lost commits, as a failover can.
            return None
        # Another runner's pages may be about visits that an abridged machine lacks.
        return None if kept.machine.is_abridged and kept.revision != claim.revision else kept

    def _drop(self, uid: str) -> None:
        if resting := self._by_uid.pop(uid, None):
            self._bytes -= _rough_bytes(resting.machine)
            self._cheap.pop(uid, None)


def _rough_bytes(machine: Machine) -> int:
    records = len(machine.path) + len(machine.calls) + len(machine.held_signals)
    return _BYTES_PER_MACHINE + machine.value_bytes + _BYTES_PER_RECORD * records
