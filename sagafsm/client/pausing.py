"""What `Client.pause` and `Client.resume` do."""

from sagafsm import limits
from sagafsm.client.polling import Sleep, Waiting
from sagafsm.errors import StoreError
from sagafsm.stores.lines import KeepsLines, Pause
from sagafsm.stores.protocol import Store

PAUSES_KNOWN_SECONDS = 0.5
"""A runner sends nothing unless it has read the pauses within this time."""


def pause(store: Store, participant: str, by: str | None) -> Waiting[bool]:
    """Store a pause, and give the live runners the time to see it."""
    name = limits.checked_name(participant, "participant's name")
    by = None if by is None else limits.checked_name(by, "operator's name")
    is_new = _able(store).pause(Pause(name, store.now(), by))
    if store.runners():
        yield Sleep(PAUSES_KNOWN_SECONDS)
    return is_new


def resume(store: Store, participant: str) -> bool:
    return _able(store).resume(limits.checked_name(participant, "participant's name"))


def pauses(store: Store) -> list[Pause]:
    return store.pauses() if isinstance(store, KeepsLines) else []


def _able(store: Store) -> KeepsLines:
    if not isinstance(store, KeepsLines):
        raise StoreError(
            "To pause a participant, the store must keep lines, and this one does not. "
            "Implement sagafsm.stores.lines.KeepsLines, or stop the runners."
        )
    return store
