"""A loan that a person may have to approve, with a daily reminder and three days to decide.

sagafsm run definitions/loan.py --input '{"account": "acct-1", "amount": "200"}'
sagafsm run definitions/loan.py --id loan-1      # waits for: sagafsm signal loan-1 approve
"""

import logging
from datetime import timedelta
from decimal import Decimal

import attrs

from sagafsm import Abort, Call, Instance, Saga, State, compensation, move, step, wait

log = logging.getLogger(__name__)


@attrs.frozen
class Loan:
    account: str
    amount: Decimal


class LoanSaga(Saga[Loan], name="loan"):
    """Pay small loans at once, and others when they are approved."""

    applied = State(initial=True)
    in_review = State()
    reminder_due = State()
    approved = State()
    paid_out = State(final=True)
    denied = Abort()
    expired = Abort()

    fast_track = move(applied.to(approved), when=lambda loan: loan.amount <= 1000)
    request_approval = step(applied.to(in_review), at="reviews")
    approve = wait(in_review.to(approved))
    deny = wait(in_review.to(denied))
    nudge = move(in_review.to(reminder_due), after=timedelta(days=1))
    remind = step(reminder_due.to(in_review), at="reviews", undo=False, otherwise=in_review)
    expire = move(in_review.to(expired), after=timedelta(days=3), since=in_review)
    pay_out = step(approved.to(paid_out), at="bank", pivot=True)

    withdraw_request = compensation(request_approval)


class Reviews:
    def __init__(self) -> None:
        self.requests: dict[str, bool] = {}
        self.reminders: set[str] = set()

    async def request_approval(self, loan: Loan, call: Call) -> None:
        self.requests.setdefault(call.key, True)
        log.info("reviews: %s on file", sum(self.requests.values()))

    async def withdraw_request(self, loan: Loan, call: Call) -> None:
        self.requests[call.step_key] = False
        log.info("reviews: %s on file", sum(self.requests.values()))

    async def remind(self, loan: Loan, call: Call) -> None:
        self.reminders.add(call.key)


class Bank:
    def __init__(self) -> None:
        self.payouts: dict[str, Decimal] = {}

    async def pay_out(self, loan: Loan, call: Call) -> None:
        self.payouts[call.key] = loan.amount
        log.info("bank: paid out %s", sum(self.payouts.values()))


class World:
    def __init__(self) -> None:
        self.reviews, self.bank = Reviews(), Bank()
        self.participants = dict(vars(self))

    def check(self, instance: Instance[Loan]) -> None:
        if instance.status == "completed":
            assert list(self.bank.payouts.values()) == [instance.data.amount]
        else:
            assert not self.bank.payouts
            assert not any(self.reviews.requests.values())


participants = World().participants
sample = Loan("acct-1", Decimal("25000"))
