"""The queues for locks, in memory. A simulation uses them where a runner uses its store."""

from sagafsm.core.decision import LockChange
from sagafsm.core.keys import ancestors


class LockQueues:
    """All who ask stand in one order, so no two can wait for each other."""

    def __init__(self) -> None:
        self.holding: dict[str, LockChange] = {}
        """By id, what each instance that has its locks asked for."""
        self.waiting: list[LockChange] = []
        """In the order of their turns."""

    def apply(self, change: LockChange) -> list[LockChange]:
        """Note a change, and return the askers whose turn has come. Send each its `grant`."""
        if change in self.waiting or self.holding.get(change.id) == change:
            return []
        self.holding.pop(change.id, None)
        self.waiting = [each for each in self.waiting if each.id != change.id]
        if change.keys:
            self.waiting.append(change)
            self.waiting.sort(key=lambda each: not each.goes_first)

        taken = {key for each in self.holding.values() for key in each.keys}
        granted = []
        for each in self.waiting:
            if taken.isdisjoint(each.keys) or self._an_ancestor_holds(each):
                granted.append(each)
            taken.update(each.keys)  # Nobody overtakes one that waits, or that could starve.
        self.holding |= {each.id: each for each in granted}
        self.waiting = [each for each in self.waiting if each.id not in self.holding]
        return granted

    def _an_ancestor_holds(self, asker: LockChange) -> bool:
        above = ancestors(asker.grant.uid)
        return bool(above) and any(each.grant.uid in above for each in self.holding.values())

    def waiting_for(self, id: str) -> str | None:
        """The id of an instance that is ahead of this one, or None if it does not wait."""
        keys = {key for each in self.waiting if each.id == id for key in each.keys}
        in_order = (*self.holding.values(), *self.waiting)
        return next((each.id for each in in_order if not keys.isdisjoint(each.keys)), None)
