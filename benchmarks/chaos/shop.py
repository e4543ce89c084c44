"""Places the orders, and follows them from outside: in the order service's tables, and by client.

There is no operator, so a saga that gets stuck stays stuck.
"""

import contextlib
import time
from collections import defaultdict
from collections.abc import Callable, Collection

import attrs
import psycopg

from benchmarks.chaos import services
from benchmarks.chaos.orders import Order, OrderSaga
from benchmarks.chaos.transfers import Teller
from sagafsm import Client, StoreUnavailable

_SECONDS_BETWEEN_LOOKS = 0.1
_SECONDS_BETWEEN_LISTS = 2.0
_MOST_MOVES = 50
"""No order changes its state this often, in all stores together."""
_ENDED = """
SELECT id, true FROM changes WHERE change = 'completed' AND id = ANY(%(ids)s)
UNION ALL SELECT id, false FROM closed WHERE id = ANY(%(ids)s)
"""


class Shop:
    """It works only during `wait`, so the whole run needs just one thread.

    `clients` has each store's client, and first that of the store where orders are placed.
    `meanwhile` is called several times a second during every wait.
    """

    def __init__(
        self,
        orders: dict[str, Order],
        databases: str,
        clients: Collection[Client],
        meanwhile: Callable[[], None] = lambda: None,
    ) -> None:
        self.orders, self.ids = orders, list(orders)
        self.clients = list(dict.fromkeys(clients))
        self._databases, self._meanwhile = databases, meanwhile
        self._db: psycopg.Connection | None = None
        self.placed = 0
        self.allowed = 0
        """How many orders may have been placed by now."""
        self.keeps_under_way = 0
        """While fewer than this are under way, it places as many more as are allowed."""
        self.under_way: dict[str, float] = {}
        """The orders whose end the order service has not seen, with when each was placed."""
        self.took: dict[str, float] = {}
        """For each of the others, the seconds from placing it to its end."""
        self.completed: set[str] = set()
        self._stalled: set[str] = set()
        self.teller = Teller(self.clients[0], 0, seed=0)
        """It starts transfers as the orders are placed. This one starts none."""

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    def wait(self, condition: Callable[[], object], seconds: float) -> bool:
        """Whether the condition came true in time. Orders are placed and followed meanwhile."""
        deadline = time.monotonic() + seconds
        while True:
            is_last_look = time.monotonic() >= deadline
            self._meanwhile()
            # After a restart of the database, the next look reconnects.
            with contextlib.suppress(StoreUnavailable, psycopg.OperationalError):
                self._note_endings()
                room = self.keeps_under_way - len(self.under_way)
                self.place_until(min(self.allowed, self.placed + room))
                self.teller.keep_up_with(self.placed)
                if condition():
                    return True
            if is_last_look:
                return False
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    def work_for(self, seconds: float) -> None:
        self.wait(lambda: False, seconds)

    def place_until(self, count: int) -> None:
        for id in self.ids[self.placed : count]:
            self.clients[0].start(OrderSaga, self.orders[id], id)
            self.under_way[id] = time.monotonic()
            self.placed += 1

    def place_poisonous_order(self) -> str:
        """Place the next order, made poisonous and sure to reach its charge. Gives its id."""
        id = self.ids[self.placed]
        self.orders[id] = attrs.evolve(self.orders[id], sku="A0", skips=None, is_poisonous=True)
        self.place_until(self.placed + 1)
        return id

    def place_evenly(self, count: int, seconds: float) -> list[str]:
        """Place so many orders in that time, however many are under way. Gives their ids."""
        first, began = self.placed, time.monotonic()
        self.allowed = first

        def place_those_due() -> bool:
            share = min(1.0, (time.monotonic() - began) / seconds)
            self.place_until(first + round(count * share))
            return share == 1

        self.wait(place_those_due, seconds)
        return self.ids[first : self.placed]

    def durations(self, ids: Collection[str], most: float) -> dict[str, float]:
        """How long each order took. It waits until each has ended, or has taken over `most`."""

        def age(id: str) -> float:
            return self.took[id] if id in self.took else time.monotonic() - self.under_way[id]

        self.wait(lambda: all(id in self.took or age(id) > most for id in ids), most)
        return {id: age(id) for id in ids}

    def stalled(self, seconds: float) -> list[str]:
        """Follow every order that has been placed so far, and give those that stall.

        An order stalls if it stays in one state for so long. It has ended when the order service
        and every store say so. Later orders flow meanwhile, but cannot stand in for one of these.
        Each stalled order is given only once. Transfers are followed in the same way, and one that
        waits for its locks moves whenever the one ahead of it changes.
        """
        watched = {*self.ids[: self.placed], *self.teller.placed} - self._stalled
        began = time.monotonic()
        places, moved_at, stalled, ask_at = None, {}, set(), began

        def is_over() -> bool:
            nonlocal places, ask_at
            left = watched & self.under_way.keys()
            if left - stalled and time.monotonic() < ask_at:
                return False  # The stores cost much more to ask than the order service.
            before, places, now = places, self.moving(), time.monotonic()
            ask_at = now + _SECONDS_BETWEEN_LISTS
            left |= watched & places.keys()
            for id in left:
                if before is not None and before.get(id) != places.get(id):
                    moved_at[id] = now
                elif now - moved_at.get(id, began) > seconds:
                    stalled.add(id)
            return left <= stalled

        if not self.wait(is_over, _MOST_MOVES * (seconds + _SECONDS_BETWEEN_LISTS)):
            raise RuntimeError("The order service or a store could not be read.")
        self._stalled |= stalled
        for id in stalled:
            self.under_way.pop(id, None)  # It must not keep new orders from being placed.
        return sorted(stalled)

    def was_undone(self, id: str) -> bool:
        return id in self.took and id not in self.completed

    def moving(self) -> dict[str, list[tuple[str, str]]]:
        """The orders that some store expects to go on, with each such store's status and state."""
        places = defaultdict(list)
        for client in self.clients:
            for each in client.find(status=("running", "compensating")):
                places[each.id].append((each.status, each.waiting_for or each.state))
        return dict(places)

    def _note_endings(self) -> None:
        if self._db is None or self._db.closed:
            self._db = services.connect(self._databases, "orders")
            # A plan that was made while the tables were small would go on reading all their rows.
            self._db.execute("SET enable_seqscan = off")
        for id, is_completed in self._db.execute(_ENDED, {"ids": list(self.under_way)}):
            if id in self.under_way:
                self.took[id] = time.monotonic() - self.under_way.pop(id)
            if is_completed:
                self.completed.add(id)
