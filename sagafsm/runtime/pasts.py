"""Reads what an instance has forgotten, when a step behind its checkpoint may have landed late."""

from collections.abc import Callable, Iterable, Mapping

from sagafsm.core import forgetting
from sagafsm.core.events import Answer
from sagafsm.core.records import Excerpt, Head
from sagafsm.errors import StoreError
from sagafsm.runtime.loading import NOT_THE_INSTANCES_FAULT
from sagafsm.storage import rows
from sagafsm.stores.protocol import Posted, Store

REPLY = "reply"

Pasts = Mapping[str, list[Excerpt]]
"""By uid, the visits that the instance needs back."""


def late_steps(
    replies: Iterable[Posted], find: Callable[[str], tuple[str, Head] | None]
) -> dict[str, set[int]]:
    """By uid, the steps that these replies need. `find` gives the uid and head that an id has."""
    steps: dict[str, set[int]] = {}
    for posted in replies:
        uid, head = find(posted.instance) or ("", None)
        if head and head.checkpoint and isinstance(answer := rows.request_of(posted), Answer):
            number = forgetting.late_step(head, uid, answer)
            if number is not None:
                steps.setdefault(uid, set()).add(number)
    return steps


def read(store: Store, steps: Mapping[str, set[int]]) -> Pasts:
    """One journal is in memory at a time. If one is damaged, its replies become dead letters."""
    pasts = {}
    for uid, numbers in steps.items():
        try:
            for row, pages in store.load([uid]):
                empty = rows.machine_of(row, [])
                pasts[uid] = forgetting.read_past(empty, map(rows.read_page, pages), numbers)
        except NOT_THE_INSTANCES_FAULT:
            raise
        except (StoreError, ValueError, LookupError):
            continue
    return pasts
