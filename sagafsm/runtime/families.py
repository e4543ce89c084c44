"""After an outage, lets a child's older news reach its ancestors before they judge anything newer.

The core judges requests in time order, but a child's report exists only once the child has caught
up. So children are caught up first, and an ancestor waits a poll for a report that is on its way.
"""

import heapq
import math
from collections.abc import Iterable

from sagafsm.core import keys
from sagafsm.core.machine import Machine
from sagafsm.stores.protocol import Post, Posted

_REPORT = "report"


class FamilyNews:
    """The reports that children have made during one poll, and that are not stored yet."""

    def __init__(self) -> None:
        self._earliest: dict[str, float] = {}
        """For each ancestor's uid, the time of the earliest report from below it."""

    def add(self, child: Machine, posts: Iterable[Post]) -> None:
        """Note the reports among the requests that a child has just made."""
        sent = min((post.sent for post in posts if post.kind == _REPORT), default=math.inf)
        for uid in keys.ancestors(child.uid):
            self._earliest[uid] = min(sent, self._earliest.get(uid, math.inf))

    def should_wait(self, machine: Machine, requests: list[Posted], now: float) -> bool:
        """Whether the instance has something to judge that is newer than such a report."""
        earliest = self._earliest.get(machine.uid, math.inf)
        deadline = machine.head.deadline
        if deadline is not None and earliest < deadline <= now:
            return True
        return any(earliest < each.sent for each in requests if each.kind != _REPORT)


def in_time_order(requests: list[Posted]) -> Iterable[Posted]:
    """The requests as they were stored, but with each report at the time of its news."""
    reports = [each for each in requests if each.kind == _REPORT]
    if not reports:
        return requests
    others = [each for each in requests if each.kind != _REPORT]
    return heapq.merge(reports, others, key=lambda each: each.sent)
