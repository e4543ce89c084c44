"""A subscription that renews each month for years, and whose payments are answered by webhook.

A declined card is tried again after three days, and the fourth decline in a row ends it. Each paid
month is a checkpoint, so no failure or cancel refunds the months before.

docs/long-lived.md puts it behind FastAPI.
"""

import sqlite3
from datetime import timedelta

import attrs

from sagafsm import (
    Abort,
    Call,
    Instance,
    Pending,
    Rejected,
    Saga,
    State,
    compensation,
    move,
    step,
    wait,
)


@attrs.frozen
class Plan:
    account: str
    cents: int
    month: int = 1
    declines: int = 0
    """How many payments for this month were declined before the one under way."""


def next_month(plan: Plan) -> Plan:
    return attrs.evolve(plan, month=plan.month + 1, declines=0)


def one_more_decline(plan: Plan) -> Plan:
    return attrs.evolve(plan, declines=plan.declines + 1)


class Subscription(Saga[Plan], name="subscription", index=["account"]):
    """Charge each month, remind a customer whose card is declined, and give up in the end."""

    due = State(initial=True)
    paid, active, overdue, reminded = State(), State(), State(), State()
    ended = State(final=True)
    lapsed = Abort()

    charge = step(
        due.to(paid), at="payments", timeout=timedelta(days=1), otherwise={"declined": overdue}
    )
    extend = step(paid.to(active), at="access", pivot=True, checkpoint=True)
    renew = move(active.to(due), after=timedelta(days=30), update=next_month)
    quit = wait(active.to(ended))

    give_up = move(overdue.to(lapsed), when=lambda plan: plan.declines >= 3)
    remind = step(overdue.to(reminded), at="mail", undo=False, otherwise=reminded)
    try_again = move(reminded.to(due), after=timedelta(days=3), update=one_more_decline)

    refund = compensation(charge)


class Provider:
    """Stands in for a payment provider. A payment is `processing` until the bank settles it."""

    def __init__(self, file: str = ":memory:") -> None:
        self._db = sqlite3.connect(file, isolation_level=None, check_same_thread=False)
        self._db.execute(
            "CREATE TABLE IF NOT EXISTS payments "
            "(id INTEGER PRIMARY KEY, key UNIQUE, account, month, cents, status)"
        )

    async def charge(self, plan: Plan, call: Call) -> Pending:
        self._db.execute(
            "INSERT OR IGNORE INTO payments VALUES (NULL, ?, ?, ?, ?, 'processing')",
            (call.key, plan.account, plan.month, plan.cents),
        )
        find = "SELECT id, status FROM payments WHERE key = ?"
        id, status = self._db.execute(find, [call.key]).fetchone()
        if status == "void":
            raise Rejected("void", final=True)
        return Pending.on(f"pay_{id}")

    async def refund(self, plan: Plan, call: Call) -> None:
        """A charge that has not been paid, or has not even arrived, is made void."""
        self._db.execute(
            "INSERT INTO payments VALUES (NULL, ?, ?, ?, ?, 'void') ON CONFLICT (key) DO UPDATE "
            "SET status = iif(status IN ('paid', 'refunded'), 'refunded', 'void')",
            (call.step_key, plan.account, plan.month, plan.cents),
        )

    def settle(self, *, decline: bool = False) -> list[dict[str, str]]:
        """Play the bank: settle what is processing, and return the bodies of the webhooks."""
        change = "UPDATE payments SET status = ? WHERE status = 'processing' RETURNING id, status"
        settled = self._db.execute(change, ["declined" if decline else "paid"]).fetchall()
        return [{"payment": f"pay_{id}", "status": status} for id, status in settled]

    def ledger(self, account: str) -> list[tuple[int, int, str]]:
        """The month, cents and status of each payment, in order."""
        find = "SELECT month, cents, status FROM payments WHERE account = ? ORDER BY id"
        return self._db.execute(find, [account]).fetchall()

    def close(self) -> None:
        self._db.close()


class Access:
    def __init__(self) -> None:
        self.months: dict[str, int] = {}
        """The last month for which each account has access."""

    async def extend(self, plan: Plan) -> None:
        self.months[plan.account] = max(plan.month, self.months.get(plan.account, 0))


class Mail:
    def __init__(self) -> None:
        self.reminders: dict[str, str] = {}
        """The account to which each call's reminder went."""

    async def remind(self, plan: Plan, call: Call) -> None:
        self.reminders[call.key] = plan.account


class World:
    """For `explore`, which answers each webhook itself, so there a payment stays `processing`."""

    def __init__(self) -> None:
        self.payments, self.access, self.mail = Provider(), Access(), Mail()
        self.participants = dict(vars(self))

    def check(self, instance: Instance[Plan]) -> None:
        account = instance.data.account
        ledger = self.payments.ledger(account)
        charged = [month for month, _, status in ledger if status == "processing"]
        assert charged == list(range(1, self.access.months.get(account, 0) + 1))

    def close(self) -> None:
        self.payments.close()


participants = World().participants
sample = Plan("acct-1", cents=900)
