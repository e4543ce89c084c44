"""A meal that needs a driver within ten minutes, or the money goes back.

sagafsm run definitions/delivery.py --signal driver_found='"driver-7"'
sagafsm run definitions/delivery.py      # waits; signal it from another terminal, or let it expire
"""

import logging
from datetime import timedelta
from decimal import Decimal

import attrs

from sagafsm import Abort, Call, Instance, Saga, State, compensation, move, step, wait

log = logging.getLogger(__name__)


@attrs.frozen
class Delivery:
    meal: str
    price: Decimal
    driver: str = ""


class DeliverySaga(Saga[Delivery], name="delivery"):
    """Cook and charge first, then wait for a driver."""

    ordered = State(initial=True)
    accepted = State()
    paid = State("paid, needs a driver")
    on_its_way = State(final=True)
    undeliverable = Abort()

    accept_order = step(ordered.to(accepted), at="restaurant")
    take_payment = step(accepted.to(paid), at="payments")
    driver_found = wait(paid.to(on_its_way), into="driver")
    no_driver = move(paid.to(undeliverable), after=timedelta(minutes=10))

    withdraw_order = compensation(accept_order)
    refund_payment = compensation(take_payment)


class Restaurant:
    """Keyed by the step, so a repeat changes nothing, and a withdrawal blocks a late order."""

    def __init__(self) -> None:
        self.cooking: dict[str, bool] = {}

    async def accept_order(self, delivery: Delivery, call: Call) -> None:
        self.cooking.setdefault(call.key, True)
        log.info("restaurant: %s on the stove", sum(self.cooking.values()))

    async def withdraw_order(self, delivery: Delivery, call: Call) -> None:
        self.cooking[call.step_key] = False
        log.info("restaurant: %s on the stove", sum(self.cooking.values()))


class Payments:
    def __init__(self) -> None:
        self.taken: dict[str, Decimal] = {}

    async def take_payment(self, delivery: Delivery, call: Call) -> None:
        self.taken.setdefault(call.key, delivery.price)
        log.info("payments: holding %s", sum(self.taken.values()))

    async def refund_payment(self, delivery: Delivery, call: Call) -> None:
        self.taken[call.step_key] = Decimal(0)
        log.info("payments: holding %s", sum(self.taken.values()))


class World:
    def __init__(self) -> None:
        self.restaurant, self.payments = Restaurant(), Payments()
        self.participants = dict(vars(self))

    def check(self, instance: Instance[Delivery]) -> None:
        delivered = instance.status == "completed"
        assert sum(self.restaurant.cooking.values()) == delivered
        assert sum(self.payments.taken.values()) == instance.data.price * delivered


participants = World().participants
sample = Delivery("ramen", Decimal("14.50"))
