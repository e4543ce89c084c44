"""Finds the instances for which `wait` can return: those that have ended or are stuck."""

from collections.abc import Collection

from sagafsm.core.records import ENDED
from sagafsm.stores.protocol import Row, Store

SETTLED = frozenset((*ENDED, "stuck"))


def settled_rows(store: Store, ids: Collection[str]) -> list[Row]:
    """The rows of those that are settled.

    A stuck instance is not, while a request for it is pending: that may be the retry that frees it.
    """
    found = []
    for row in store.rows(ids, SETTLED):
        if row.status != "stuck":
            found.append(row)
        elif all(request.verdict != "pending" for request in store.requests(row.id)):
            # It is read again, because a request may have been carried out since the first read.
            found += store.rows([row.id], SETTLED)
    return found
