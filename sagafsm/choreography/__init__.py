"""Sagas without a coordinator: an instance travels from peer to peer, and only one has it.

The rules are in the core: `core.handover` says who has an instance, and `core.peer_ids` which of
two starts with one id runs. This package carries them out.

    peer, observer   What programs use
    policy           All that a peer's runner does differently from any other
    departures       An instance leaves: its handover and its progress go into the outbox
    receiving        An instance arrives, and may meet another that has its id
    copies           What a store keeps of the instances that are at other peers
    directory        What a peer knows about the versions of its sagas
    inbox, outbox    Between the bus and the store
    sending          One try to give an event to the bus
    piles            Where an event waits after that, if it may have to be sent again
    follow_ups       Offers those events again, and asks peers whether they have arrived
    receipts         How a peer can tell that
    troubles         Warnings about trouble that lasts
    events           What travels on the bus
"""

from sagafsm.choreography import bus

__all__ = ["bus"]
