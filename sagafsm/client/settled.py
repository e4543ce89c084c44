"""Which instances a `wait` need wait for no longer."""

from collections.abc import Collection

from sagafsm.core.records import ENDED
from sagafsm.stores.protocol import Row, Store

SETTLED = frozenset((*ENDED, "stuck"))


def settled_rows(store: Store, ids: Collection[str]) -> list[Row]:
    """Those that have ended or are stuck. A stuck one may be about to go on, if a request waits."""
    found = []
    for row in store.rows(ids, SETTLED):
        if row.status != "stuck":
            found.append(row)
        elif all(request.verdict != "pending" for request in store.requests(row.id)):
            found += store.rows([row.id], SETTLED)
    return found
