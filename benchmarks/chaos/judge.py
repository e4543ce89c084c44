"""Judges a chaos run by the orders that were placed and the services' own tables, nothing else."""

from collections import defaultdict

import attrs

from benchmarks.chaos.orders import BALANCES, OPTIONAL, STOCK, Order, customer_of
from benchmarks.chaos.services import connect
from benchmarks.chaos.transfers import HOT_BALANCES, Transfer


@attrs.define
class Judgement:
    complete: set[str] = attrs.Factory(set)
    undone: set[str] = attrs.Factory(set)
    refunded: set[str] = attrs.Factory(set)
    """The undone ones that had been charged."""
    faults: list[str] = attrs.Factory(list)


def judge(databases: str, orders: dict[str, Order]) -> Judgement:
    def table(service: str, query: str) -> dict[str, list]:
        found = defaultdict(list)
        with connect(databases, service) as db:
            for key, value in db.execute(f"{query} ORDER BY 2 DESC"):
                found[key].append(value)
        return found

    effects = (
        table("orders", "SELECT id, change FROM changes"),
        table("inventory", "SELECT id, units FROM moves"),
        table("payments", "SELECT id, amount FROM ledger"),
        table("shipping", "SELECT id, 'parcel' FROM parcels"),
    )
    closed, verdict = table("orders", "SELECT id, true FROM closed"), Judgement()
    stock, balances = dict(STOCK), dict(BALANCES)
    for id, order in orders.items():
        found = [each.pop(id, []) for each in effects]
        if id not in closed and found == _rows_if_complete(order):
            verdict.complete.add(id)
            _, units, amounts, _ = found
            stock[order.sku] -= sum(units)
            balances[customer_of(id)] -= sum(amounts)
            balances[f"seller-{order.sku}"] += sum(amounts)
        elif id in closed and found in _rows_if_undone(order):
            verdict.undone.add(id)
            verdict.refunded.update([id] if found[2] else [])
        else:
            verdict.faults.append(f"{id} is neither complete nor wholly undone: {found}")
    verdict.faults += [f"{id} was never placed" for each in effects for id in each]

    for expected, held in (
        (stock, table("inventory", "SELECT sku, units FROM stock")),
        (balances, table("payments", "SELECT name, balance FROM accounts")),
    ):
        verdict.faults += [
            f"{name} has {held[name]}, but the complete orders leave {value}"
            for name, value in expected.items()
            if held[name] != [value] or value < 0
        ]
    return verdict


def judge_transfers(databases: str, transfers: dict[str, Transfer]) -> Judgement:
    """`transfers` are in the order of their starts, which each account's postings must keep."""
    with connect(databases, "payments") as db:
        postings = db.execute("SELECT id, account, change FROM postings ORDER BY number").fetchall()
        held = dict(db.execute("SELECT name, balance FROM accounts").fetchall())
    verdict, balances = Judgement(), dict(HOT_BALANCES)
    turns, latest_turns = {id: turn for turn, id in enumerate(transfers)}, {}
    by_transfer = defaultdict(list)
    for id, account, change in postings:
        by_transfer[id].append((account, change))
        if turns.get(id, -1) < latest_turns.get(account, -1):
            verdict.faults.append(f"{id} wrote to {account} after a transfer that started later")
        latest_turns[account] = turns.get(id, -1)

    for id, transfer in transfers.items():
        source, target, amount = transfer.source, transfer.target, transfer.amount
        found = by_transfer.pop(id, [])
        if found == [(source, -amount), (target, amount)] and not transfer.is_refused:
            verdict.complete.add(id)
            balances[source] -= amount
            balances[target] += amount
        elif found in ([], [(source, -amount), (source, amount)]):
            verdict.undone.add(id)
            verdict.refunded.update([id] if found else [])
        else:
            verdict.faults.append(f"{id} is neither complete nor wholly undone: {found}")
    verdict.faults += [f"{id} was never placed" for id in by_transfer]
    verdict.faults += [
        f"{name} has {held[name]}, but the complete transfers leave {value}"
        for name, value in balances.items()
        if held[name] != value
    ]
    return verdict


def _rows_if_complete(order: Order) -> list[list]:
    rows = [["created", "completed"], [order.quantity], [order.amount], ["parcel"]]
    return _without_skipped(order, rows)


def _rows_if_undone(order: Order) -> list[list[list]]:
    """One possibility for each step that the order may have reached."""
    units, amount = order.quantity, order.amount
    there_and_back = [["created", "cancelled"], [units, -units], [amount, -amount]]
    return [_without_skipped(order, there_and_back[:n] + [[]] * (4 - n)) for n in range(4)]


def _without_skipped(order: Order, rows: list[list]) -> list[list]:
    by_service = zip(("orders", *OPTIONAL), rows, strict=True)
    return [[] if service == order.skips else each for service, each in by_service]
