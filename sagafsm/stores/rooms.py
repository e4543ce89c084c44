"""A runner's rooms, worked out only for the sagas that a store asks about."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sagafsm.stores.protocol import HAS_MAIL, Room, SagaKey


class Rooms(Sequence[Room]):
    """To any store this is the list that `Store.claim` takes.

    A store that first finds out which sagas have work calls `of`, so idle sagas cost it nothing.
    """

    def __init__(
        self, sagas: Iterable[SagaKey], room_for: Callable[[SagaKey], Room | None], until: float
    ) -> None:
        self._sagas, self._room_for = sagas, room_for
        self.until = until
        """No room is for instances that are due later than this."""
        self.next_due: float | None = None
        """The store may say here when an instance falls due that it was just too early for."""
        self.asked: dict[SagaKey, Room | None] = {}

    @classmethod
    def made_from(cls, rooms: Sequence[Room]) -> "Rooms":
        if isinstance(rooms, Rooms):
            return rooms
        by_saga = {room.saga: room for room in rooms}
        return cls(by_saga, by_saga.get, max((room.until for room in rooms), default=HAS_MAIL))

    def of(self, sagas: Iterable[SagaKey]) -> list[Room]:
        """The rooms of those of these sagas that have one."""
        rooms = []
        for saga in sagas:
            if saga not in self.asked:
                self.asked[saga] = self._room_for(saga)
            if room := self.asked[saga]:
                rooms.append(room)
        return rooms

    @functools.cached_property
    def _all(self) -> list[Room]:
        return self.of(self._sagas)

    def __len__(self) -> int:
        return len(self._all)

    def __getitem__(self, index: Any) -> Any:
        return self._all[index]
