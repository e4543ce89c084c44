"""Money moves between two accounts, at a bank that can only read a balance and overwrite it.

Two transfers that read the same balance would each write their own sum, and one would be lost.
`lock=` makes the transfers that share an account run one at a time.

sagafsm explore-together definitions/transfer.py --faults 1
sagafsm run definitions/transfer.py
sagafsm run definitions/transfer.py --input '{"source": "ann", "target": "closed", "amount": 30}'
"""

import logging

import attrs

from sagafsm import Call, Instance, Rejected, Saga, State, compensation, step

log = logging.getLogger(__name__)

OPENING_BALANCES = {"ann": 100, "bob": 100, "cy": 100}


@attrs.frozen
class Move:
    source: str
    target: str
    amount: int
    source_balance: int = 0
    target_balance: int = 0


class Transfer(Saga[Move], name="transfer", lock=lambda move: [move.source, move.target]):
    """Take money from one account and add it to another, while no other transfer uses either."""

    requested = State(initial=True)
    funded, debited, ready = State(), State(), State()
    credited = State(final=True)

    check_funds = step(requested.to(funded), at="bank", into="source_balance", undo=False)
    debit = step(funded.to(debited), at="bank")
    check_target = step(debited.to(ready), at="bank", into="target_balance", undo=False)
    credit = step(ready.to(credited), at="bank", pivot=True)

    refund = compensation(debit)


class Bank:
    """It remembers the keys of its writes, because a lock does not stop a repeated or late call."""

    def __init__(self) -> None:
        self.balances = dict(OPENING_BALANCES)
        self.seen: set[str] = set()

    def _read(self, account: str) -> int:
        if account not in self.balances:
            raise Rejected("no_such_account")
        return self.balances[account]

    def _write_once(self, key: str, account: str, balance: int) -> None:
        if key not in self.seen:
            self.seen.add(key)
            self.balances[account] = balance
            log.info("bank: %s", self.balances)

    async def check_funds(self, move: Move) -> int:
        if not 0 < move.amount <= (balance := self._read(move.source)):
            raise Rejected("no_funds" if move.amount > 0 else "bad_amount")
        return balance

    async def debit(self, move: Move, call: Call) -> None:
        self._write_once(call.key, move.source, move.source_balance - move.amount)

    async def check_target(self, move: Move) -> int:
        return self._read(move.target)

    async def credit(self, move: Move, call: Call) -> None:
        self._write_once(call.key, move.target, move.target_balance + move.amount)

    async def refund(self, move: Move, call: Call) -> None:
        if call.step_key in self.seen:
            self._write_once(call.key, move.source, self._read(move.source) + move.amount)
        # A debit that has not come yet must do nothing, and neither must a repeat of this refund.
        self.seen |= {call.step_key, call.key}


class World:
    def __init__(self) -> None:
        self.bank = Bank()
        self.participants = {"bank": self.bank}

    def check(self, ended: Instance[Move] | list[Instance[Move]]) -> None:
        """`explore` gives one instance, and `explore_together` a list."""
        expected = dict(OPENING_BALANCES)
        for instance in ended if isinstance(ended, list) else [ended]:
            if instance.status == "completed":
                expected[instance.data.source] -= instance.data.amount
                expected[instance.data.target] += instance.data.amount
        assert self.bank.balances == expected, f"the bank has {self.bank.balances}, not {expected}"


participants = World().participants
sample = Move("ann", "bob", 30)
together = [(Transfer, sample), (Transfer, Move("ann", "cy", 50))]
