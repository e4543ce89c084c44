"""The chaos run's saga, its orders, and the stock and money with which the services begin."""

import os
import random
import zlib
from decimal import Decimal

import attrs

from sagafsm import Retry, Saga, State, compensation, move, step

OPTIONAL = ("inventory", "payments", "shipping")
"""The services that an order can do without. Every order needs the fourth, `orders`."""

_PLENTY = [f"A{number}" for number in range(200)]
STOCK = dict.fromkeys([*_PLENTY, "ACID"], 10_000_000) | {"RARE": 25}
_CUSTOMERS = [f"customer-{number}" for number in range(500)]
_POOR = frozenset(_CUSTOMERS[:30])
BALANCES = {name: Decimal(30 if name in _POOR else 10**9) for name in _CUSTOMERS} | {
    f"seller-{sku}": Decimal(0) for sku in STOCK
}


@attrs.frozen
class Order:
    sku: str
    quantity: int
    amount: Decimal
    skips: str | None = None
    """The service that it does not need, because it is made to order, a gift, or picked up."""
    is_poisonous: bool = False
    """Whether its charge ends the process that makes it."""
    payment_id: str | None = None


_TIMEOUT = float(os.environ.get("CHAOS_TIMEOUT", 60))
# Without a limit on the pause, a retry could be due long after a blow, and look like a stall.
_USUAL = {"timeout": _TIMEOUT, "retry": Retry(max_delay=8)}
PATIENT = {"timeout": _TIMEOUT, "retry": Retry(20, max_delay=8)}


class OrderSaga(Saga[Order], name="order"):
    """An order across four services.

    Those that skip a service are branches of this one saga, so all share its `concurrency`.
    """

    placed = State(initial=True)
    pending = State()
    reserved = State()
    paid = State()
    shipped = State()
    done = State(final=True)

    # An order that never reached its first service could not be told from a lost one.
    create_order = step(placed.to(pending), at="orders", **PATIENT)
    make_to_order = move(pending.to(reserved), when=lambda order: order.skips == "inventory")
    reserve_stock = step(pending.to(reserved), at="inventory", **_USUAL)
    give_away = move(reserved.to(paid), when=lambda order: order.skips == "payments")
    charge_card = step(reserved.to(paid), at="payments", into="payment_id", **_USUAL)
    pick_up = move(paid.to(shipped), when=lambda order: order.skips == "shipping", pivot=True)
    ship = step(paid.to(shipped), at="shipping", pivot=True, **PATIENT)
    complete_order = step(shipped.to(done), at="orders", **PATIENT)

    cancel_order = compensation(create_order, **PATIENT)
    release_stock = compensation(reserve_stock, **PATIENT)
    refund_card = compensation(charge_card, **PATIENT)


def orders_for(count: int, seed: int) -> dict[str, Order]:
    """Some find no stock, some no money, and some cannot be shipped."""
    chance, skus = random.Random(seed), _PLENTY + ["ACID", "RARE"] * 10
    return {
        f"order-{number}": Order(
            sku=chance.choice(skus),
            quantity=chance.randint(1, 5),
            amount=Decimal(chance.randint(100, 20_000)) / 100,
            skips=chance.choice([None, *OPTIONAL]),
        )
        for number in range(count)
    }


def customer_of(id: str) -> str:
    return _CUSTOMERS[zlib.crc32(id.encode()) % len(_CUSTOMERS)]


def is_sound(id: str, order: Order) -> bool:
    """Whether no service has a reason to refuse this order."""
    return order.sku in _PLENTY and customer_of(id) not in _POOR and not order.is_poisonous
