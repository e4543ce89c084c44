"""Turns a reply by reference into the request that gets it to its call."""

from msgspec.structs import replace

from sagafsm import limits
from sagafsm.core.events import Answer
from sagafsm.errors import StoreError
from sagafsm.messages import Outcome
from sagafsm.storage import rows
from sagafsm.stores.protocol import Post, Store
from sagafsm.stores.references import KeepsReferences, address_of


def post_for(store: Store, reference: str, outcome: Outcome, ttl: float) -> Post:
    """It is for the call that has the reference. If none has, it is held for up to `ttl`."""
    limits.checked_reference(reference)
    if not isinstance(store, KeepsReferences):
        raise StoreError(
            "This store keeps no references, so reply(ref=) cannot find a call. Reply with the "
            "call's key, or use a store that is a `sagafsm.stores.references.KeepsReferences`."
        )
    call, now = store.call_with(reference), store.now()
    id, key = call or (address_of(reference), "")
    post = rows.post_of(id, Answer(key, None, replace(outcome, reference=reference)), now)
    return post if call else replace(post, expires=now + ttl)
