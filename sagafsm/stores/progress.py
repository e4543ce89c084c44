"""The latest progress of long calls. It is kept out of the journal, which only grows."""

from collections.abc import Collection, Sequence
from typing import Protocol, runtime_checkable

from sagafsm.messages import Progress


def uid_of(key: str) -> str:
    """The uid of the instance that made the call with this key."""
    return key.partition(".")[0]


@runtime_checkable
class KeepsProgress(Protocol):
    """An ability that a store may have. Without it, a report of progress raises."""

    def save_progress(self, reports: Sequence[Progress], needless: Collection[str] = ()) -> None:
        """Keep each report in place of the one with its key and attempt, if its instance exists.

        Also delete all reports with the keys in `needless`. A purge deletes an instance's too.
        """

    def progress(self, uids: Collection[str], keys: Collection[str] = ()) -> list[Progress]:
        """The reports of these instances' calls or, if there are `keys`, only of those calls."""
