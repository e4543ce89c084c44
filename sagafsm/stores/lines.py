"""Lines and pauses: where calls wait in the store for their turn at a participant.

An instance whose call cannot go out yet leaves the runner's memory, and stands in a line. A runner
claims from a line only when that participant has room, so a long one holds up no other work.
"""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import msgspec

from sagafsm.stores.protocol import Claim, Line, Posted, SagaKey


class Pause(msgspec.Struct, frozen=True):
    """A participant whose calls every runner holds."""

    participant: str
    since: float
    by: str | None = None


class Backlog(msgspec.Struct, frozen=True):
    """Instances of one saga that could go on now, and wait in the store."""

    saga: SagaKey
    participant: str | None
    """The one at which they wait for their turn, or None if they wait for a runner."""
    count: int
    since: float
    """When the one that has waited longest began to."""


@runtime_checkable
class KeepsLines(Protocol):
    """An ability that a store may have. It must then write `Effects.lines` too.

    Without it, calls wait in the runner's memory, and no participant can be paused.
    """

    def lines(self) -> list[Line]:
        """The lines in which an instance stands."""

    def claim_from_lines(
        self, runner: str, counts: Sequence[tuple[Line, int]]
    ) -> tuple[list[tuple[Line, Claim]], list[Posted]]:
        """Take up to so many instances from the front of each line, as `Store.claim` would.

        Those that the runner owns already count too, and those of other runners are passed over.
        Each leaves the line from which it is taken.
        """

    def backlog(self) -> list[Backlog]: ...

    def pause(self, pause: Pause) -> bool:
        """False if the participant was paused already. That pause then stays as it is."""

    def resume(self, participant: str) -> bool:
        """False if the participant was not paused."""

    def pauses(self) -> list[Pause]:
        """In the order of the participants' names."""
