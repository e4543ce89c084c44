"""What waits in a store, and has no instance's page to show it: for the console."""

from typing import Protocol, runtime_checkable

import msgspec

from sagafsm.stores.protocol import DeadLetter, Posted


class Held(msgspec.Struct, frozen=True):
    """A signal whose instance has not been started, or a reply whose reference no call has."""

    request: Posted
    expires: float


class LockQueue(msgspec.Struct, frozen=True):
    key: str
    length: int
    """How many instances stand in it, with its holder."""
    holder: str | None
    """The id of the instance that has the key."""


@runtime_checkable
class ListsWaits(Protocol):
    """An ability that a store may have. Without it, the console cannot list these."""

    def held(self, limit: int, before: int | None = None, start: str = "") -> list[Held]:
        """Newest first: those with a number below `before`, for an id that begins with `start`."""

    def dead_letters_for(self, start: str, limit: int) -> list[DeadLetter]:
        """The newest dead letters for the ids that begin with `start`."""

    def lock_queues(self, limit: int) -> list[LockQueue]:
        """The longest queues, longest first."""
