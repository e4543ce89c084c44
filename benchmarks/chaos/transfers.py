"""Transfers in both directions on a few hot accounts, which flow beside the orders.

The payments service reads two balances in one call, and overwrites them in later ones. Only `lock=`
keeps two transfers from losing each other's updates.
"""

import random

import attrs

from benchmarks.chaos.orders import PATIENT
from sagafsm import Client, Saga, State, compensation, step

HOT_BALANCES = {f"hot-{number}": 1_000_000 for number in range(4)}
_ORDERS_FOR_A_TRANSFER = 5


@attrs.frozen
class Transfer:
    source: str
    target: str
    amount: int
    is_refused: bool = False
    """Whether the target's side rejects it, after the money has left the source."""
    balances: dict[str, int] = attrs.Factory(dict)


class TransferSaga(Saga[Transfer], name="transfer", lock=lambda each: [each.source, each.target]):
    """Move money between two hot accounts."""

    requested = State(initial=True)
    known, withdrawn = State(), State()
    deposited = State(final=True)

    read_balances = step(requested.to(known), at="payments", into="balances", undo=False, **PATIENT)
    withdraw = step(known.to(withdrawn), at="payments", **PATIENT)
    deposit = step(withdrawn.to(deposited), at="payments", pivot=True, **PATIENT)

    put_back = compensation(withdraw, **PATIENT)


def transfer_for(number: int, seed: int) -> Transfer:
    chance = random.Random(f"{seed} {number}")
    source, target = chance.sample(sorted(HOT_BALANCES), 2)
    return Transfer(source, target, chance.randint(1, 1000), is_refused=number % 5 == 4)


class Teller:
    """Keeps a few transfers under way. They run one at a time, so more would only queue."""

    def __init__(self, client: Client, most_under_way: int, seed: int) -> None:
        self._client, self._most_under_way, self._seed = client, most_under_way, seed
        self.placed: dict[str, Transfer] = {}
        """In the order of their starts."""
        self._under_way: set[str] = set()

    def keep_up_with(self, orders_placed: int) -> None:
        ended = self._client.store.rows(self._under_way, ("completed", "compensated"))
        self._under_way -= {row.id for row in ended}
        room = self._most_under_way - len(self._under_way)
        count = min(len(self.placed) + room, orders_placed // _ORDERS_FOR_A_TRANSFER)
        for number in range(len(self.placed), count):
            id, transfer = f"transfer-{number}", transfer_for(number, self._seed)
            self._client.start(TransferSaga, transfer, id)
            self.placed[id] = transfer
            self._under_way.add(id)

    def stop(self) -> None:
        self._most_under_way = 0
