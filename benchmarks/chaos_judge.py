"""Judges a chaos run by the orders that were placed and the services' own tables, nothing else."""

from collections import defaultdict

import attrs
import psycopg

from benchmarks.chaos_services import BALANCES, STOCK, customer_of, database_of
from definitions.order import Order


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
        with psycopg.connect(database_of(databases, service)) as db:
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
        found, units, amount = [each.pop(id, []) for each in effects], order.quantity, order.amount
        there_and_back = [["created", "cancelled"], [units, -units], [amount, -amount]]
        if found == [["created", "completed"], [units], [amount], ["parcel"]] and id not in closed:
            verdict.complete.add(id)
            stock[order.sku] -= units
            balances[customer_of(id)] -= amount
            balances[f"seller-{order.sku}"] += amount
        elif id in closed and any(found == there_and_back[:n] + [[]] * (4 - n) for n in range(4)):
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
