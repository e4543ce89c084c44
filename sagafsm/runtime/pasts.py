"""Reads what an instance has forgotten, when news of one of its earlier steps has come."""

from collections.abc import Callable, Iterable, Mapping

from sagafsm.core import forgetting
from sagafsm.core.events import Answer, ChildReport
from sagafsm.core.records import Excerpt, Head
from sagafsm.errors import StoreError
from sagafsm.runtime.loading import NOT_THE_INSTANCES_FAULT
from sagafsm.storage import rows
from sagafsm.stores.protocol import Posted, Store

KINDS = {str(each.__struct_config__.tag) for each in (Answer, ChildReport)}
"""The requests that are about one call."""

Pasts = Mapping[str, list[Excerpt]]
"""By uid, the visits that the instance needs back."""


def late_steps(
    replies: Iterable[Posted], find: Callable[[str], tuple[str, Head] | None]
) -> dict[str, set[int]]:
    """The uids that need their past, each with the steps that it needs from behind a checkpoint.

    `find` gives the uid and the head that an id has.
    """
    steps: dict[str, set[int]] = {}
    for posted in replies:
        uid, head = find(posted.instance) or ("", None)
        if not (head and (head.checkpoint or head.abridged)):
            continue
        if not isinstance(request := rows.request_of(posted), Answer | ChildReport):
            continue
        if forgetting.is_for_an_earlier_turn(head, uid, request):
            steps.setdefault(uid, set())
        if isinstance(request, Answer) and (number := forgetting.late_step(head, uid, request)):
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
