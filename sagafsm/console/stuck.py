"""Groups the stuck instances by saga, step and reason.

Why an instance is stuck is in its head, which may be encrypted, so no database can group them.
"""

from collections.abc import Iterable
from typing import NamedTuple

import attrs

from sagafsm.client.finding import Finder
from sagafsm.console import parameters
from sagafsm.console.counting import Recounted
from sagafsm.console.parameters import Parameters
from sagafsm.core.children import CHILD_ABANDONED
from sagafsm.storage import rows
from sagafsm.stores import Store
from sagafsm.stores.protocol import Query, Row

_MOST_GROUPED_AT_ONCE = 1000
_ROWS_AT_ONCE = 5000


class Blocker(NamedTuple):
    """What the instances of a group have in common. Its fields name the group in an address."""

    saga: str
    step: str | None
    reason: str

    @classmethod
    def named_in(cls, query: Parameters) -> "Blocker | None":
        # A reason is a handler's own text, and may hold what a name may not.
        saga, step = parameters.text(query, "saga"), parameters.text(query, "step")
        return cls(saga, step, query.get("reason", "")) if saga else None


class Member(NamedTuple):
    uid: str
    id: str
    revision: int
    updated: float


@attrs.define
class Group:
    blocker: Blocker
    members: list[Member] = attrs.field(factory=list)
    """Newest first."""
    since: float = float("inf")
    """The earliest time at which one of them last changed."""

    @property
    def can_be_retried(self) -> bool:
        return self.blocker.reason != CHILD_ABANDONED


Groups = dict[Blocker, Group]


class StuckGroups:
    def __init__(self, store: Store) -> None:
        self._store, self._finder = store, Finder(store)
        self.latest = Recounted(
            store,
            self.read,
            lambda groups: (
                sum(len(each.members) for each in groups.values()) > _MOST_GROUPED_AT_ONCE
            ),
        )

    def read(self, saga: str | None = None) -> Groups:
        """Largest first. A damaged instance is in no group, and nor is a copy of another peer's."""
        groups: Groups = {}
        for row in self._stuck_rows(saga):
            try:
                head = rows.head_of(row)
            except rows.DamagedInstance:
                continue
            if head.stuck and not head.holder:
                blocker = Blocker(row.saga, head.stuck.step, head.stuck.reason)
                group = groups.get(blocker) or groups.setdefault(blocker, Group(blocker))
                group.members.append(Member(row.uid, row.id, row.revision, row.updated))
                group.since = min(group.since, row.updated)
        return dict(sorted(groups.items(), key=lambda each: -len(each[1].members)))

    def _stuck_rows(self, saga: str | None) -> Iterable[Row]:
        """A query without a limit goes straight to the index. Pages are only to bound memory."""
        live, query = self._store.counts(live=True), Query(["stuck"], saga)
        if sum(count for key, count in live.items() if key[2] == "stuck") <= _ROWS_AT_ONCE:
            return self._store.find(query)
        return self._finder.every(query, _ROWS_AT_ONCE)
