"""A store that follows a test's clock in place of its own."""

from collections.abc import Callable, Collection
from typing import NamedTuple, Protocol, runtime_checkable

from sagafsm.errors import SagaError, StoreError
from sagafsm.stores.protocol import SagaKey, Store


@runtime_checkable
class Clock(Protocol):
    """What `clock=` takes, which is a `sagafsm.testing.VirtualClock`."""

    def timestamp(self) -> float: ...

    def move_to(self, timestamp: float) -> None: ...


class Due(NamedTuple):
    time: float
    uid: str
    revision: int


@runtime_checkable
class FollowsAClock(Protocol):
    """An ability that a store may have, and that `clock=` needs. Leases keep to real time."""

    def follow_clock(self, now: Callable[[], float]) -> None:
        """From here on, take the time from `now`."""

    def next_due(self, saga: SagaKey, passed_over: Collection[str]) -> Due | None:
        """The instance of this saga that is due first, apart from those with these uids."""

    def is_any_owned(self, saga: SagaKey) -> bool:
        """Whether some runner has an instance of this saga."""


def following(store: Store, clock: Clock) -> FollowsAClock:
    """Make the store follow the clock."""
    if not isinstance(clock, Clock):
        raise SagaError("clock= takes a VirtualClock(), from sagafsm.testing.")
    if not isinstance(store, FollowsAClock):
        raise StoreError(
            "clock= needs a store that can follow one, and this one cannot. Implement "
            'sagafsm.stores.clocks.FollowsAClock, or test on ":memory:".'
        )
    store.follow_clock(clock.timestamp)
    return store
