"""How a runner's commits get from its event loop to a store, whose methods block."""

from collections.abc import Awaitable, Sequence
from typing import Protocol, runtime_checkable

from sagafsm.stores.protocol import Change, Effects, Store
from sagafsm.support.threads import in_thread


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


def channel_to(store: Store) -> CommitChannel:
    return store.commit_channel() if isinstance(store, HasCommitChannel) else ThreadChannel(store)
