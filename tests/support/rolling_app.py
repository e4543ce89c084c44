"""An app in two releases, for real workers. RELEASE=new adds a field, a wait and a timer.

The participants keep their books in the PostgreSQL database that BOOKS names, behind the barrier.
"""

import os
import uuid

import attrs
import psycopg

from sagafsm import Abort, Barrier, Rejected, Retry, Saga, State, compensation, move, step, wait

IS_NEW = os.environ.get("RELEASE") == "new"
QUICK = Retry(10, delay=0.05)
barrier = Barrier()


@attrs.frozen
class Order:
    fate: str
    payment: int | None = None
    if IS_NEW:
        tag: uuid.UUID = attrs.field(factory=uuid.uuid4)


class Checkout(Saga[Order], name="checkout", ignore=["endless-wait"]):
    new = State(initial=True)
    paid = State()
    approved = State()
    done = State(final=True)

    charge = step(new.to(paid), at="shop", into="payment", retry=QUICK)
    refund = compensation(charge, retry=QUICK)
    approve = wait(paid.to(approved))
    ship = step(approved.to(done), at="shop", pivot=True, retry=QUICK)

    if IS_NEW:
        lapsed = Abort()
        hurry = wait(paid.to(approved))
        lapse = move(paid.to(lapsed), after=0.2, when=lambda order: order.fate == "forgotten")


class Shop:
    def charge(self, order, call):
        return _once("charge", order, call)

    def refund(self, order, call):
        return _once("refund", order, call)

    def ship(self, order, call):
        return _once("ship", order, call)


def _once(what, order, call):
    def book():
        if what == "ship" and order["fate"] == "sold_out":
            raise Rejected("sold_out")
        insert = "INSERT INTO books VALUES (DEFAULT, %s, %s, %s, %s, %s) RETURNING number"
        entry = call.saga_id, what, order["payment"], order.get("tag"), os.environ["RELEASE"]
        return db.execute(insert, entry).fetchone()[0]

    with psycopg.connect(os.environ["BOOKS"]) as db:
        return barrier.run(db, call, book)


participants = {"shop": Shop()}
