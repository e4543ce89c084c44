"""Indexes: the values of the fields that a saga's `index=` names, by which `find` finds it.

A store keeps and compares these values as plain texts. They are never encrypted.
"""

from collections.abc import Mapping, Sequence
from typing import Protocol, runtime_checkable

from sagafsm.stores.editions import KeepsEditions
from sagafsm.stores.protocol import Indexed, Row
from sagafsm.stores.settings import KeepsSettings


@runtime_checkable
class KeepsIndexes(KeepsEditions, KeepsSettings, Protocol):
    """An ability that a store may have. Without it, a saga with `index=` cannot start.

    The store must then also write `Effects.indexed`, and heed every field of a `Query`.
    """

    def create_indexed(
        self, row: Row, values: Mapping[str, str], connection: object = None
    ) -> Row | None:
        """As `Store.create`. A new instance gets these values in the same transaction."""

    def fill_index(self, entries: Sequence[tuple[int, Indexed]]) -> set[str]:
        """Write the values of each instance that still has that revision, and return their uids."""

    def drop_index(self, saga: str, version: int, field: str) -> bool:
        """Delete some of a field's values. False once there are none."""

    def settings(self, prefix: str) -> dict[str, str]:
        """The settings whose names start so. These record which indexes the store has."""

    def delete_setting(self, name: str) -> None: ...
