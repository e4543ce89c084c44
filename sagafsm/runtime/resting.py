"""A cache of long instances that have gone back to the store."""

from collections import OrderedDict
from typing import NamedTuple

from sagafsm.core.machine import Machine
from sagafsm.core.records import Head

_SMALLEST_BYTES = 10_000
"""A smaller instance is cheap enough to load again."""
_TOTAL_BYTES = 32_000_000
_BYTES_PER_RECORD = 200
_ALWAYS_KEPT = 2
"""So many instances stay, however large they are."""


class Resting(NamedTuple):
    revision: int
    machine: Machine


class RestingInstances:
    """Without this, each turn of a saga's loop would load all the turns before it."""

    def __init__(self) -> None:
        self._by_uid: OrderedDict[str, Resting] = OrderedDict()
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._by_uid)

    def keep(self, machine: Machine, revision: int) -> None:
        if (size := _rough_bytes(machine)) < _SMALLEST_BYTES:
            return
        self._by_uid[machine.uid] = Resting(revision, machine)
        self._bytes += size
        while self._bytes > _TOTAL_BYTES and len(self._by_uid) > _ALWAYS_KEPT:
            self.take(next(iter(self._by_uid)))

    def revisions(self, uids: list[str]) -> dict[str, int]:
        """The revision that is kept of each of these instances, if any is."""
        return {uid: self._by_uid[uid].revision for uid in uids if uid in self._by_uid}

    def head_of(self, uid: str) -> Head | None:
        return self._by_uid[uid].machine.head if uid in self._by_uid else None

    def take(self, uid: str) -> Machine | None:
        if (resting := self._by_uid.pop(uid, None)) is None:
            return None
        self._bytes -= _rough_bytes(resting.machine)
        return resting.machine


def _rough_bytes(machine: Machine) -> int:
    records = len(machine.path) + len(machine.calls) + len(machine.held_signals)
    return machine.value_bytes + _BYTES_PER_RECORD * records
