"""One try to give an event to the bus, and where the event has to wait afterwards."""

import asyncio
from typing import NamedTuple

from sagafsm.choreography import events, piles, receipts
from sagafsm.choreography.piles import Pile
from sagafsm.choreography.troubles import Troubles, described
from sagafsm.errors import BadData
from sagafsm.storage import rows
from sagafsm.stores.peer_protocol import Move
from sagafsm.stores.protocol import Outgoing
from sagafsm.transports import cloudevents
from sagafsm.transports.bus import BusConnection, Oversized

LONGEST_TRY_SECONDS = 20.0
"""A try that the bus has not answered by then is given up, and made again later."""

_WARNINGS = {
    "refused": (
        "A queue refuses events for {to}: {why}. They are kept and offered again, and all others "
        "go on."
    ),
    "oversized": (
        "An event for {to} is kept, because it is too large: {why}. Raise the broker's limit, and "
        "it will be sent. All others go on."
    ),
}


class Fate(NamedTuple):
    """Where an event goes after a try. With no pile, it is done."""

    pile: Pile | None
    receipt: str | None = None

    def move(self, number: int, turn: float) -> Move:
        return Move(number, self.pile and piles.key_of(self.pile), turn, self.receipt)


class Sender:
    def __init__(self, connection: BusConnection, troubles: Troubles) -> None:
        self._connection, self._troubles = connection, troubles

    async def send(self, number: int, event: Outgoing | None) -> Fate:
        """Try once, for as long as the bus takes. `event` is None if it could not be read."""
        fate = self.fate_once_sent(number, event)
        if event is None or fate.pile == piles.DAMAGED:
            return fate
        saga, kind, name, body = event.saga, event.kind, event.name, event.body.encode()
        try:
            if name and events.is_for_a_peer(event):
                await self._connection.send(events.mailbox_of(name, saga), body)
            else:
                await self._connection.publish((saga, kind, name) if name else (saga, kind), body)
        except Exception as error:
            pile = piles.for_event(
                "oversized" if isinstance(error, Oversized) else "refused", event
            )
            why = described(error).rstrip(".")
            warning = _WARNINGS[pile.reason].format(to=pile.destination, why=why)
            self._troubles.warn((pile.reason, pile.destination), warning)
            return Fate(pile)
        return fate

    def fate_once_sent(self, number: int, event: Outgoing | None) -> Fate:
        """An event for one peer is kept until that peer confirms it."""
        if event is None:
            return self._damaged(number)
        try:
            if not events.is_for_a_peer(event):
                cloudevents.envelope_of(event.body.encode())
                return Fate(None)
            read = events.read(event.body.encode())
        except BadData:
            return self._damaged(number)
        receipt = receipts.receipt_for(read, was_broadcast=event.kind == events.IF_MISSED)
        return Fate(piles.for_event("sent", event), rows.text(receipt)) if receipt else Fate(None)

    def fate_of(self, task: "asyncio.Future[Fate]", event: Outgoing | None) -> Fate:
        """The fate of an event whose try is over, or has taken too long."""
        if task.done() and not task.cancelled():
            return task.result()
        if event is None:
            return Fate(piles.DAMAGED)
        pile = piles.for_event("unconfirmed", event)
        self._troubles.warn(
            (pile.reason, pile.destination),
            f"The bus is slow to take events for {pile.destination}. They are kept until it has "
            "them, and all others go on.",
        )
        return Fate(pile)

    def _damaged(self, number: int) -> Fate:
        self._troubles.warn(
            "damaged",
            f"Event {number} in this peer's store is damaged, or needs a key that this process "
            "lacks. It is kept in the table kept_events: restore its row from a backup, or delete "
            "it. All others go on.",
        )
        return Fate(piles.DAMAGED)
