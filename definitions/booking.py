"""A booking that ends with an SMS, which cannot be taken back and so follows the pivot.

sagafsm run definitions/booking.py
sagafsm run definitions/booking.py --input '{"room": "attic", "price": "80", "phone": "+15550100"}'
"""

import logging
from dataclasses import dataclass
from decimal import Decimal

from sagafsm import Call, Instance, Rejected, Saga, State, compensation, step

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Booking:
    room: str
    price: Decimal
    phone: str
    reference: str | None = None


class BookingSaga(Saga[Booking], name="booking"):
    """Book a room with a supplier, and tell the guest only once it is certain."""

    requested = State(initial=True)
    saved = State()
    paid = State()
    booked = State()
    notified = State()
    confirmed = State(final=True)

    save_order = step(requested.to(saved), at="orders")
    take_payment = step(saved.to(paid), at="payments", send=lambda booking: booking.price)
    confirm_with_supplier = step(paid.to(booked), at="supplier", into="reference", pivot=True)
    send_sms = step(booked.to(notified), at="sms")
    confirm_order = step(notified.to(confirmed), at="orders")

    cancel_order = compensation(save_order)
    refund_payment = compensation(take_payment)


class Orders:
    def __init__(self) -> None:
        self.statuses: dict[str, str] = {}

    async def save_order(self, booking: Booking, call: Call) -> None:
        # An order that was cancelled first stays cancelled.
        self.statuses.setdefault(call.saga_id, "pending")

    async def cancel_order(self, booking: Booking, call: Call) -> None:
        self.statuses[call.saga_id] = "cancelled"
        log.info("orders: the order is cancelled")

    async def confirm_order(self, booking: Booking, call: Call) -> None:
        self.statuses[call.saga_id] = "confirmed"


class Payments:
    """Keyed by the step, so a repeat changes nothing, and a refund blocks a late payment."""

    def __init__(self) -> None:
        self.taken: dict[str, Decimal] = {}

    async def take_payment(self, price: Decimal, call: Call) -> None:
        self.taken.setdefault(call.key, price)
        log.info("payments: holding %s", sum(self.taken.values()))

    async def refund_payment(self, price: Decimal, call: Call) -> None:
        self.taken[call.step_key] = Decimal(0)
        log.info("payments: holding %s", sum(self.taken.values()))


class Supplier:
    def __init__(self) -> None:
        self.rooms: dict[str, str | None] = {"garden": None, "terrace": None}

    async def confirm_with_supplier(self, booking: Booking, call: Call) -> str:
        if self.rooms.get(booking.room, "no such room") not in (None, call.key):
            raise Rejected("not_available")
        self.rooms[booking.room] = call.key
        return f"ref-{booking.room}"


class Sms:
    def __init__(self) -> None:
        self.sent: dict[str, str] = {}

    async def send_sms(self, booking: Booking, call: Call) -> None:
        self.sent[call.key] = f"Booked: {booking.reference}"
        log.info("sms: %s", self.sent[call.key])


class World:
    def __init__(self) -> None:
        self.orders, self.payments = Orders(), Payments()
        self.supplier, self.sms = Supplier(), Sms()
        self.participants = dict(vars(self))

    def check(self, instance: Instance[Booking]) -> None:
        booked = instance.status == "completed"
        assert sum(self.payments.taken.values()) == instance.data.price * booked
        assert sum(map(bool, self.supplier.rooms.values())) == len(self.sms.sent) == booked
        assert set(self.orders.statuses.values()) <= {"confirmed" if booked else "cancelled"}


participants = World().participants
sample = Booking("garden", Decimal("120.00"), "+15550100")
