"""An order across four services, which keep their tables in SQLite behind the barrier.

sagafsm run definitions/order.py
sagafsm run definitions/order.py --input '{"sku": "A1", "quantity": 1, "amount": "900"}'
"""

import logging
import sqlite3
import threading
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import attrs

from sagafsm import Barrier, Call, Instance, Rejected, Saga, State, compensation, step

log = logging.getLogger(__name__)


@attrs.frozen
class Order:
    sku: str
    quantity: int = attrs.field(validator=attrs.validators.gt(0))
    amount: Decimal = attrs.field(validator=attrs.validators.gt(Decimal(0)))
    payment_id: str | None = None


class OrderSaga(Saga[Order], name="order"):
    """Take an order from placed to shipped, or leave no trace of it."""

    placed = State(initial=True)
    pending = State()
    reserved = State()
    paid = State()
    shipped = State()
    done = State(final=True)

    create_order = step(placed.to(pending), at="orders")
    reserve_stock = step(pending.to(reserved), at="inventory")
    charge_card = step(reserved.to(paid), at="payments", into="payment_id")
    ship = step(paid.to(shipped), at="shipping", pivot=True)
    complete_order = step(shipped.to(done), at="orders")

    cancel_order = compensation(create_order)
    release_stock = compensation(reserve_stock)
    refund_card = compensation(charge_card)


class Service:
    """Each service has a database of its own. Here it is in memory, so every run starts afresh."""

    def __init__(self, tables: str) -> None:
        self.db = sqlite3.connect(":memory:", check_same_thread=False)
        self.db.executescript(tables)
        self._barrier, self._lock = Barrier(), threading.Lock()
        self._barrier.create_table(self.db)

    def once(self, call: Call, work: Callable[..., Any], *arguments: object) -> Any:
        with self._lock:  # Sync handlers run in threads, and these share one connection.
            if self._undoes_an_earlier_run(call):
                return None
            return self._barrier.run(self.db, call, work, *arguments)

    def _undoes_an_earlier_run(self, call: Call) -> bool:
        """Whether the step's effect went with another process's memory, leaving nothing to undo.

        A service that keeps its database has no need of this.
        """
        query = "SELECT 1 FROM sagafsm_barrier WHERE key = ?"
        is_known = self.db.execute(query, [call.step_key]).fetchone() is not None
        return call.step_outcome == "succeeded" and not is_known

    def column(self, query: str) -> list[Any]:
        return [value for (value,) in self.db.execute(query)]


class Orders(Service):
    def __init__(self) -> None:
        super().__init__("CREATE TABLE orders (id TEXT PRIMARY KEY, status TEXT)")

    def create_order(self, order: Order, call: Call) -> None:
        self.once(call, self._set_status, call.saga_id, "pending")

    def cancel_order(self, order: Order, call: Call) -> None:
        self.once(call, self._set_status, call.saga_id, "cancelled")

    def complete_order(self, order: Order, call: Call) -> None:
        self.once(call, self._set_status, call.saga_id, "complete")

    def _set_status(self, id: str, status: str) -> None:
        self.db.execute("REPLACE INTO orders VALUES (?, ?)", (id, status))
        log.info("orders: the order is %s", status)


class Inventory(Service):
    def __init__(self) -> None:
        super().__init__("CREATE TABLE stock (sku, units); INSERT INTO stock VALUES ('A1', 10)")

    def reserve_stock(self, order: Order, call: Call) -> None:
        self.once(call, self._add, order.sku, -order.quantity)

    def release_stock(self, order: Order, call: Call) -> None:
        self.once(call, self._add, order.sku, order.quantity)

    def _add(self, sku: str, units: int) -> None:
        change = "UPDATE stock SET units = units + ? WHERE sku = ? RETURNING units"
        left = self.db.execute(change, (units, sku)).fetchall()
        if not left or left[0][0] < 0:
            raise Rejected("out_of_stock")  # The barrier rolls the update back.
        log.info("inventory: %s left in stock", left[0][0])


class Payments(Service):
    def __init__(self) -> None:
        super().__init__("CREATE TABLE ledger (amount TEXT); INSERT INTO ledger VALUES ('500')")

    def charge_card(self, order: Order, call: Call) -> str:
        return str(self.once(call, self._book, -order.amount))

    def refund_card(self, order: Order, call: Call) -> None:
        self.once(call, self._book, order.amount)

    def balance(self) -> Decimal:
        return sum(map(Decimal, self.column("SELECT amount FROM ledger")), Decimal(0))

    def _book(self, amount: Decimal) -> str:
        if self.balance() + amount < 0:
            raise Rejected("insufficient_funds")
        entry = self.db.execute("INSERT INTO ledger VALUES (?)", (str(amount),))
        log.info("payments: the balance is %s", self.balance())
        return f"payment-{entry.lastrowid}"


class Shipping(Service):
    def __init__(self) -> None:
        super().__init__("CREATE TABLE parcels (order_id TEXT)")

    def ship(self, order: Order, call: Call) -> None:
        self.once(call, self._hand_over, call.saga_id)

    def _hand_over(self, id: str) -> None:
        self.db.execute("INSERT INTO parcels VALUES (?)", (id,))
        log.info("shipping: the parcel is on its way")


class World:
    """The four services, and what must be true of them after one order. `explore` uses it."""

    def __init__(self) -> None:
        self.orders, self.inventory = Orders(), Inventory()
        self.payments, self.shipping = Payments(), Shipping()
        self.participants = dict(vars(self))

    def check(self, instance: Instance[Order]) -> None:
        sold, order = instance.status == "completed", instance.data
        assert self.payments.balance() == 500 - order.amount * sold, "the balance is wrong"
        assert self.inventory.column("SELECT units FROM stock") == [10 - order.quantity * sold]
        assert len(self.shipping.column("SELECT order_id FROM parcels")) == sold
        statuses = self.orders.column("SELECT status FROM orders")
        assert statuses == ["complete"] if sold else statuses in ([], ["cancelled"])


participants = World().participants
sample = Order("A1", 2, Decimal("19.80"))
