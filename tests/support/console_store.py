"""A store with one of everything that the console shows, made by a real runner."""

import asyncio
import contextlib
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import attrs
import uvicorn

from definitions import delivery, loan, order, trip
from sagafsm import (
    PENDING,
    Refused,
    Rejected,
    Retry,
    Runner,
    Saga,
    State,
    compensation,
    step,
    subsaga,
)
from tests.support.helpers import Events, eventually, read_until

MARKUP = "<img src=x onerror=alert(1)><b>bold</b> &amp; \"double\" 'single' {{ 7*7 }}"
AWKWARD_IDS = [MARKUP, "a/b/../c?d=e&f#g%2F+h", "..", " two  spaces ", "注文 ñ 🧾", "$(exit 3); x"]
CHILD = "payroll-12#pay_staff.2"


@attrs.frozen
class Transfer:
    account: str
    amount: Decimal


@attrs.frozen
class Payroll:
    accounts: tuple[str, ...]


class TransferSaga(Saga[Transfer], name="transfer"):
    requested = State(initial=True)
    debited = State()
    credited = State(final=True)

    debit = step(requested.to(debited), at="ledger", timeout=3600)
    credit = step(debited.to(credited), at="ledger")

    refund = compensation(debit, retry=Retry(attempts=2, delay=0.001))
    take_back = compensation(credit)


class PayrollSaga(Saga[Payroll], name="payroll"):
    due = State(initial=True)
    paid = State(final=True)

    pay_staff = subsaga(
        due.to(paid),
        TransferSaga,
        each=lambda payroll: [Transfer(each, Decimal(2400)) for each in payroll.accounts],
    )


class Ledger:
    """The account's name says what goes wrong."""

    def __init__(self, *, mended=False):
        self.mended = mended

    async def debit(self, transfer: Transfer):
        return PENDING if "slow" in transfer.account else None

    async def credit(self, transfer: Transfer):
        if "closed" in transfer.account:
            raise Rejected("account_closed")
        if transfer.account == "markup":
            raise Rejected(MARKUP, f"{MARKUP}\nline two\x00\x1b[31m")

    async def refund(self, transfer: Transfer):
        if transfer.account.endswith(("closed", "markup")) and not self.mended:
            raise ConnectionResetError("the ledger hung up")

    async def take_back(self, transfer: Transfer):
        pass


class Payments:
    async def charge_card(self, placed: order.Order):
        if placed.amount > 500:
            raise Rejected("insufficient_funds")
        return "payment-1"

    async def refund_card(self, placed: order.Order):
        raise Rejected("card_expired", "The card ending in 4242 expired in November.")

    async def take_payment(self, _: object):
        pass

    refund_payment = take_payment


class Shipping:
    async def ship(self, placed: order.Order):
        if placed.quantity > 1:
            raise Rejected("no_courier")


def runner_on(store, events=None, *, mended=False):
    participants = {"ledger": Ledger(mended=mended)}
    for example in (delivery, loan, order, trip):
        participants |= example.World().participants
    participants |= {"payments": Payments(), "shipping": Shipping()}
    sagas = [delivery.DeliverySaga, loan.LoanSaga, order.OrderSaga, trip.TripSaga]
    return Runner([*sagas, TransferSaga, PayrollSaga], participants, store, events)


def transfer(account):
    return Transfer(account, Decimal("120.00"))


def run_aside(coroutine):
    """In another thread, because Playwright has an event loop in this one."""
    with ThreadPoolExecutor() as pool:
        return pool.submit(asyncio.run, coroutine).result()


def run_transfers(store, accounts):
    async def run():
        async with runner_on(store) as runner:
            for id, account in accounts.items():
                await runner.run(TransferSaga, transfer(account), id=id)

    run_aside(run())


async def fill(store):
    """Five are stuck: order-1043, transfer-7, MARKUP, payroll-12 and its CHILD."""
    events = Events()
    async with runner_on(store, events) as runner:
        for id, quantity, amount in [(1041, 1, "19.80"), (1042, 1, "900"), (1043, 2, "39.60")]:
            placed = order.Order("A1", quantity, Decimal(amount))
            await runner.run(order.OrderSaga, placed, id=f"order-{id}")
        await runner.run(TransferSaga, transfer("closed"), id="transfer-6")
        await runner.abandon("transfer-6", "Paid back by bank transfer.", by="on-call")
        await runner.run(TransferSaga, transfer("closed"), id="transfer-7")
        await runner.run(PayrollSaga, Payroll(("acct-1", "closed", "acct-3")), id="payroll-12")
        await runner.run(trip.TripSaga, trip.sample, id="trip-lisbon")
        await runner.run(trip.TripSaga, trip.Trip("Venice", ("lagoon",)), id="trip-venice")
        for id in AWKWARD_IDS:
            await runner.run(TransferSaga, transfer("markup" if id == MARKUP else id), id=id)
        await runner.start(loan.LoanSaga, loan.sample, id="loan-88")
        await runner.start(delivery.DeliverySaga, delivery.sample, id="delivery-301")
        await runner.start(TransferSaga, transfer("slow, and closed"), id="transfer-8")
        for name in ("request_approval", "take_payment"):
            await events.until("succeeded", name)
        await events.until("pending", "debit")
        with contextlib.suppress(Refused):
            await runner.cancel("order-1041")
        await runner.signal("order-1041", "approve", {"note": MARKUP})
        await runner.signal("delivery-301", "driver_found", {"not": "a name"})


@contextlib.contextmanager
def served(app, port=0):
    """The address of a real server for an ASGI app."""
    server = uvicorn.Server(uvicorn.Config(app, port=port, log_level="warning"))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        eventually(lambda: server.started)
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()


def console_address(process):
    """The address that `sagafsm ui` prints, with its token."""
    return re.search(r"http://127\.0\.0\.1:\d+/\?token=\S+", read_until(process, "http://"))[0]
