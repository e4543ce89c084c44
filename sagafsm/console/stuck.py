"""Groups the stuck instances by saga, step and reason.

Why an instance is stuck is in its head, which may be encrypted, so no database can group them.
"""

from collections.abc import Iterable
from typing import NamedTuple

import attrs

from sagafsm.client import damage
from sagafsm.client.finding import Finder
from sagafsm.console import parameters
from sagafsm.console.counting import Recounted
from sagafsm.console.parameters import Parameters
from sagafsm.core import operators
from sagafsm.core.children import CHILD_ABANDONED
from sagafsm.storage import rows
from sagafsm.stores import Store
from sagafsm.stores.protocol import Query, Row
from sagafsm.support.recent import Recent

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
    takes_a_retry: bool


@attrs.define
class Group:
    blocker: Blocker
    members: list[Member] = attrs.field(factory=list)
    """Newest first."""
    since: float = float("inf")
    """The earliest time at which one of them last changed."""

    @property
    def retriable(self) -> list[Member]:
        return [each for each in self.members if each.takes_a_retry]


Groups = dict[Blocker, Group]


class StuckGroups:
    def __init__(self, store: Store) -> None:
        self._store, self._finder = store, Finder(store)
        self._takes_a_retry = Recent[tuple[str, int], bool](_ROWS_AT_ONCE)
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
                # Only an abandoned child can rule a retry out, so no other journal is read.
                may_refuse = head.stuck is not None and head.stuck.reason == CHILD_ABANDONED
                takes_a_retry = not may_refuse or self._would_accept_a_retry(row)
            except rows.DamagedInstance:
                continue
            if head.stuck and not head.holder:
                blocker = Blocker(row.saga, head.stuck.step, head.stuck.reason)
                group = groups.get(blocker) or groups.setdefault(blocker, Group(blocker))
                member = Member(row.uid, row.id, row.revision, row.updated, takes_a_retry)
                group.members.append(member)
                group.since = min(group.since, row.updated)
        return dict(sorted(groups.items(), key=lambda each: -len(each[1].members)))

    def _would_accept_a_retry(self, row: Row) -> bool:
        key = row.uid, row.revision
        if (accepts := self._takes_a_retry.get(key)) is None:
            with damage.reading(self._store, row.id):
                machines = [rows.machine_of(*loaded) for loaded in self._store.load([row.uid])]
            accepts = any(operators.why_not_retry(each) is None for each in machines)
            self._takes_a_retry.put(key, accepts)
        return accepts

    def _stuck_rows(self, saga: str | None) -> Iterable[Row]:
        """A query without a limit goes straight to the index. Pages are only to bound memory."""
        live, query = self._store.counts(live=True), Query(["stuck"], saga)
        if sum(count for key, count in live.items() if key[2] == "stuck") <= _ROWS_AT_ONCE:
            return self._store.find(query)
        return self._finder.every(query, _ROWS_AT_ONCE)
