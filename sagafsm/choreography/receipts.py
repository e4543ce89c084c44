"""How a peer learns whether what it sent to another peer has reached that peer's store.

A broker's confirm is not enough, because a queue can be deleted or purged, and a message can
expire. So the sender keeps each such event, and later sends a `Question` about it to the same
queue. A queue keeps its order, so an event that has not arrived when the question does is lost.
A peer that is merely slow or down gives no answer, and gets no repeats.
"""

import hashlib
from typing import assert_never

from sagafsm.choreography import events
from sagafsm.choreography.events import (
    Confirmation,
    Forwarded,
    Part,
    PeerEvent,
    Progress,
    Question,
    Receipt,
)
from sagafsm.stores.peer_protocol import PeerTransaction
from sagafsm.stores.protocol import Effects


def receipt_for(event: PeerEvent, *, was_broadcast: bool = False) -> Receipt | None:
    """What the receiver's store has once this event has arrived. None if nobody will ask."""
    match event:
        case Part():
            return Receipt(event.uid, event.revision)
        case Forwarded(answer=answer):
            identity = event.id, event.uid, event.sent, answer.call, answer.attempt, answer.hops
            return Receipt(key_of(repr((*identity, answer.outcome.kind)).encode()))
        case Progress():
            key = f"{event.uid}.{event.sequence}"
            return Receipt(key, copy=(event.uid, event.status) if was_broadcast else None)
        case Question() | Confirmation():
            return None
    assert_never(event)


def key_of(identity: bytes) -> str:
    """A short name for an event. It is longer than a uid, so it is never taken for one."""
    return hashlib.blake2b(identity, digest_size=20).hexdigest()


def note_arrival(transaction: PeerTransaction, receipt: Receipt | None) -> bool:
    """Record that an event has arrived. False if it had arrived before."""
    if receipt is None:
        return True
    return bool(transaction.raise_received_revisions({receipt.key: receipt.revision}))


def answer(transaction: PeerTransaction, effects: Effects, peer: str, question: Question) -> None:
    """Tell the peer that asks which of its events are here, and which are not."""
    asked = question.receipts.values()
    statuses = transaction.statuses([each.copy[0] for each in asked if each.copy])
    revisions = transaction.received_revisions([each.key for each in asked])
    reply = Confirmation(question.saga, peer, question.sent_by, question.is_last)
    for number, receipt in question.receipts.items():
        has_arrived = revisions.get(receipt.key, 0) >= receipt.revision
        if receipt.copy and not has_arrived:
            uid, status = receipt.copy
            has_arrived = statuses.get(uid, status) == status  # A purged copy needs no news.
        (reply.arrived if has_arrived else reply.missing).append(number)
    effects.outgoing.append(events.confirming(question.asker, reply))
