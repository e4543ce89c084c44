"""A store serves one peer or observer. Any other would take its copies for its own instances."""

from sagafsm.errors import StoreError
from sagafsm.storage.keyed import keyed
from sagafsm.storage.keyed_peers import KeyedPeerStore
from sagafsm.stores.peer_protocol import PeerStore
from sagafsm.stores.protocol import Store
from sagafsm.stores.sql.store import SqlStore


def dedicate(store: Store, role: str) -> PeerStore:
    """Take a store for this role, such as "an observer". Raises `StoreError` if another has it."""
    outer = keyed(store)
    if not isinstance(outer.inner, SqlStore):
        raise StoreError("Choreography needs a SQLite or a PostgreSQL store.")
    peer_store = KeyedPeerStore(outer.inner, outer)
    owner = peer_store.dedicate(role) or "a runner"
    if owner != role:
        raise StoreError(
            f"The store {peer_store.name} belongs to {owner}; give {role} one of its own."
        )
    return peer_store
