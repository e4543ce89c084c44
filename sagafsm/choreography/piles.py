"""The events that have left the outbox and may have to be sent again are kept in *piles*.

The events of one pile have the same destination and the same reason to wait. Each pile moves at
its own pace, so trouble with one queue or one event holds up nothing else.
"""

import functools
from typing import Literal, NamedTuple

import msgspec

from sagafsm.choreography import events
from sagafsm.storage import rows
from sagafsm.stores.protocol import Outgoing

Reason = Literal[
    "sent",  # The bus has them, and their peer has yet to confirm them.
    "unconfirmed",  # They were lost, or the bus has not said whether it has them.
    "refused",  # A queue did not take them. The other subscribers of a broadcast have them.
    "oversized",  # They are larger than the broker allows.
    "damaged",  # This process cannot read them from the store.
]


class Pile(NamedTuple):
    reason: Reason
    saga: str = ""
    kind: str = ""
    name: str | None = None

    @property
    def is_for_a_peer(self) -> bool:
        return self.kind == events.TO_A_PEER

    @property
    def destination(self) -> str:
        """Where its events go, in words for the log."""
        who = f"peer '{self.name}'" if self.is_for_a_peer else "the subscribers"
        return f"{who} of saga '{self.saga}'"


DAMAGED = Pile("damaged")


def for_peer(reason: Reason, saga: str, peer: str | None) -> Pile:
    return Pile(reason, saga, events.TO_A_PEER, peer)


def for_event(reason: Reason, event: Outgoing) -> Pile:
    """A broadcast's destination is its topic, because each topic has its own subscribers."""
    if events.is_for_a_peer(event):
        return for_peer(reason, event.saga, event.name)
    return Pile(reason, event.saga, event.kind, event.name)


@functools.lru_cache(maxsize=1024)
def key_of(pile: Pile) -> str:
    """What the store calls a pile."""
    return rows.text(pile)


def with_key(key: str) -> Pile:
    try:
        return msgspec.json.decode(key, type=Pile)
    except (ValueError, TypeError):
        return DAMAGED
