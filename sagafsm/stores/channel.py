"""How a runner's commits get from its event loop to a store, whose methods block."""

import time
from collections.abc import Awaitable, Sequence
from typing import Protocol, runtime_checkable

from sagafsm.stores.protocol import Change, Effects, Store
from sagafsm.support.threads import in_thread

_SMALLEST_HALF = 64
"""A group up to this size is never split."""
NO_EFFECTS = Effects()


class CommitChannel(Protocol):
    """One runner's way to `Store.commit`. It carries one commit at a time."""

    def group_size(self, changed: int, active: int) -> int:
        """How many changes to commit next, when `changed` of `active` instances have one."""

    def commit(
        self, runner: str, changes: Sequence[Change], effects: Effects
    ) -> Awaitable[set[str]]:
        """Do what `Store.commit` does, without blocking the event loop."""

    def close(self) -> None: ...


@runtime_checkable
class HasCommitChannel(Protocol):
    """A store that knows a quicker way than `ThreadChannel`. No store needs to be one."""

    def commit_channel(self) -> CommitChannel: ...


class ThreadChannel:
    """Commits all that has changed, by calling the store on a thread."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def group_size(self, changed: int, active: int) -> int:
        return changed

    def commit(
        self, runner: str, changes: Sequence[Change], effects: Effects
    ) -> Awaitable[set[str]]:
        return in_thread(self._store.commit, runner, changes, effects)

    def close(self) -> None:
        pass


class OverlappingChannel(ThreadChannel):
    """For a store whose usual commit is one statement, which needs no Python while it runs.

    A busy runner uses that time in two ways. Neither changes what is committed.

    - **Halves.** A commit takes at most half of the runner's instances. The database writes one
      half while the runner makes the calls of the other, so neither waits for the other.
    - **A head start.** If the commit is made on a thread, a busy event loop would keep the
      interpreter from it, and the database would stand idle. So the loop waits until it runs.
    """

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._quickest: float | None = None
        """The seconds of the quickest commit so far, which is about what any commit costs."""
        self._work_for_each = 0.0
        """The processor time that the event loop has lately spent on one change."""
        self._work_so_far = time.thread_time()
        self._had_effects = False

    def group_size(self, changed: int, active: int) -> int:
        """Halves take two commits, which is a loss unless they overlap with the work.

        Commits with effects do not, as they need Python between their statements. Nor do those on
        a disk so slow that one outlasts the work.
        """
        is_slow = self._quickest is not None and self._quickest > self._work_for_each * active
        if is_slow or self._had_effects:
            return changed
        return min(changed, max(_SMALLEST_HALF, active // 2))

    async def commit(self, runner: str, changes: Sequence[Change], effects: Effects) -> set[str]:
        if not changes:  # It may not reach the disk, and so says nothing of that.
            return await super().commit(runner, changes, effects)
        work, began = time.thread_time(), time.monotonic()
        self._work_for_each, self._work_so_far = (work - self._work_so_far) / len(changes), work
        self._had_effects = has_effects(changes, effects)
        refused = await self._write(runner, changes, effects)
        seconds = time.monotonic() - began
        self._quickest = min(seconds, self._quickest or seconds)
        return refused

    async def _write(self, runner: str, changes: Sequence[Change], effects: Effects) -> set[str]:
        is_busy = len(changes) > 1
        return await in_thread(self._store.commit, runner, changes, effects, head_start=is_busy)


def has_effects(changes: Sequence[Change], effects: Effects) -> bool:
    """Whether a commit writes anything besides rows and pages."""
    return effects != NO_EFFECTS or any(change.effects for change in changes)


def channel_to(store: Store) -> CommitChannel:
    return store.commit_channel() if isinstance(store, HasCommitChannel) else ThreadChannel(store)
