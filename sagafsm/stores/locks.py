"""Locks: the queues in which instances that share a key wait for their turn.

An instance has one `Ticket`, which stands in the queue of each of its keys, in the same order in
all. When it is first in all of them and nobody holds any, the store makes it their holder and
posts the ticket's request to it. It holds them until a commit brings another ticket for it.
"""

from collections.abc import Mapping
from typing import Protocol, runtime_checkable

import msgspec

from sagafsm.stores.protocol import Row, Ticket


class Ahead(msgspec.Struct, frozen=True):
    """An instance that another waits for, and a key that they share."""

    id: str
    key: str
    holds: bool
    """False if it is first in the key's queue, and does not have its own locks yet."""


@runtime_checkable
class KeepsLocks(Protocol):
    """An ability that a store may have. A saga with `lock=` needs it.

    It must write `Effects.tickets`, and grant what it can before it looks for requests in `claim`.
    """

    def create_with_ticket(
        self, row: Row, values: Mapping[str, str], ticket: Ticket, connection: object = None
    ) -> Row | None:
        """As `Store.create`, and an instance that is added has its place in its queues at once.

        `values` are as for `KeepsIndexes.create_indexed`, and empty for a store without that.
        """

    def ahead_of(self, uid: str) -> Ahead | None:
        """One that the instance waits for, a holder if there is any. None if nobody is ahead."""
