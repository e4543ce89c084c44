"""What one poll claims and reads. It blocks, so the poller has it done on a thread."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from sagafsm.client.settled import settled_rows
from sagafsm.runtime.active import ActiveInstances
from sagafsm.runtime.intake import Found
from sagafsm.runtime.lines import Lines, Wanted
from sagafsm.runtime.loading import load
from sagafsm.runtime.progress import LongCalls
from sagafsm.stores.protocol import Claim, Posted, Store
from sagafsm.stores.rooms import Rooms


class Wishes(NamedTuple):
    """What a poll is to claim, and to ask about."""

    rooms: Rooms
    from_lines: Wanted
    due_ids: set[str]
    """The instances in memory that have something due."""
    awaited_ids: Collection[str]
    """The instances that callers wait for, and that are not in memory."""


class Owned(NamedTuple):
    """The instances that were in memory when the poll began."""

    revisions: dict[str, int]
    """By uid."""
    uids: dict[str, str]
    """By id."""


class PollReader:
    def __init__(
        self, runner: str, store: Store, active: ActiveInstances, lines: Lines, calls: LongCalls
    ) -> None:
        self._runner, self._store, self._active = runner, store, active
        self._lines, self._long_calls = lines, calls

    def owned(self) -> Owned:
        """Call this on the event loop, which goes on changing the instances during `read`."""
        by_uid = self._active.by_uid
        return Owned(
            {uid: each.revision for uid, each in by_uid.items()},
            {each.machine.id: uid for uid, each in by_uid.items()},
        )

    def read(self, wishes: Wishes, owned: Owned) -> Found:
        store = self._store
        self._active.polled_at = store.now()
        claims, requests = store.claim(self._runner, wishes.rooms)
        due_counts = Counter((claim.saga, claim.version) for claim in claims)
        from_lines, their_requests = self._lines.claim(wishes.from_lines)
        if from_lines:
            claims = _with_new_ones(claims, [each for _, each in from_lines], owned)
            requests = _in_order([*requests, *their_requests])
        requests += self._pending(wishes.due_ids - {posted.instance for posted in requests})
        settled = settled_rows(store, wishes.awaited_ids) if wishes.awaited_ids else []
        loaded = load(store, claims, self._active.resting.revisions(claims))
        # Time is about to pass for these instances, so their pending calls could time out.
        ids = wishes.due_ids | {posted.instance for posted in requests}
        reports = self._long_calls.of_instances(
            {each.uid for each in claims if each.revision}
            | {owned.uids[id] for id in ids & owned.uids.keys()}
            | {each.uid for _, each in from_lines}
        )
        return Found(claims, due_counts, from_lines, requests, loaded, settled, reports)

    def _pending(self, ids: set[str]) -> list[Posted]:
        """Behind a backlog of requests, a claim may not have got to those of the due instances."""
        requests = (each for id in ids for each in self._store.requests(id))
        return [each for each in requests if each.verdict == "pending"]


def _with_new_ones(claims: list[Claim], others: list[Claim], owned: Owned) -> list[Claim]:
    """The claims, and those of the others that are not in memory as they are stored."""
    new = [each for each in others if owned.revisions.get(each.uid) != each.revision]
    return list(dict.fromkeys([*claims, *new]))


def _in_order(requests: list[Posted]) -> list[Posted]:
    """Oldest first, and each once."""
    by_number = {each.number: each for each in requests}
    return [by_number[number] for number in sorted(by_number)]
