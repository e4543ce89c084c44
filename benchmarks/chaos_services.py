"""The order saga's four services for a chaos run, each with a PostgreSQL database of its own.

Their work is not idempotent, and writes a row each time that it runs. Only the barrier stands
between a duplicate and a doubled effect. As an app, this needs CHAOS_DATABASES and CHAOS_BROKER.
"""

import os
import random
import zlib
from decimal import Decimal

import psycopg

from definitions.order import Order, OrderSaga  # noqa: F401
from sagafsm import Barrier, Call, Rejected

STOCK = {f"A{number}": 10_000_000 for number in range(20)} | {"ACID": 10_000_000, "RARE": 25}
CUSTOMERS = 50
BALANCES = (
    {f"customer-{number}": Decimal(10**9) for number in range(CUSTOMERS)}
    | {f"customer-{number}": Decimal(300) for number in range(4)}
    | {f"seller-{sku}": Decimal(0) for sku in STOCK}
)
TABLES = {
    "orders": "CREATE TABLE changes (id TEXT, change TEXT); CREATE TABLE closed (id TEXT UNIQUE)",
    "inventory": "CREATE TABLE moves (id TEXT, units INT); "
    "CREATE TABLE stock (sku TEXT PRIMARY KEY, units INT)",
    "payments": "CREATE TABLE ledger (number SERIAL, id TEXT, amount NUMERIC); "
    "CREATE TABLE accounts (name TEXT PRIMARY KEY, balance NUMERIC)",
    "shipping": "CREATE TABLE parcels (id TEXT)",
}
barrier = Barrier()


def orders_for(count: int, seed: int) -> dict[str, Order]:
    """Some find no stock, some no money, and some cannot be shipped."""
    chance, skus = random.Random(seed), list(STOCK)
    return {
        f"order-{number}": Order(
            chance.choice(skus), chance.randint(1, 5), Decimal(chance.randint(100, 20_000)) / 100
        )
        for number in range(count)
    }


def customer_of(id: str) -> str:
    return f"customer-{zlib.crc32(id.encode()) % CUSTOMERS}"


def database_of(databases: str, service: str) -> str:
    """`databases` is a URL, whose database's name each service extends with its own."""
    return f"{databases}_{service}"


def create_databases(databases: str) -> None:
    for service, tables in TABLES.items():
        url = database_of(databases, service)
        with psycopg.connect(databases, autocommit=True) as db:
            db.execute(f"CREATE DATABASE {url.rpartition('/')[2]}")
        with psycopg.connect(url) as db:
            barrier.create_table(db)
            db.execute(tables)
            if service == "inventory":
                db.cursor().executemany("INSERT INTO stock VALUES (%s, %s)", STOCK.items())
            if service == "payments":
                db.cursor().executemany("INSERT INTO accounts VALUES (%s, %s)", BALANCES.items())


class _Service:
    def __init__(self, databases: str) -> None:
        self._url = database_of(databases, type(self).__name__.lower())
        self._idle: list[psycopg.AsyncConnection] = []

    async def _once(self, call: Call, work, *arguments, afterwards: str = ""):
        if self._idle:
            db = self._idle.pop()
        else:
            db = await psycopg.AsyncConnection.connect(self._url, autocommit=True)
        try:
            result = await barrier.run_async(db, call, work, db, call.saga_id, *arguments)
            if afterwards:
                await db.execute(afterwards, [call.saga_id])
            return result
        finally:
            self._idle.append(db)
            if db.info.transaction_status != psycopg.pq.TransactionStatus.IDLE:
                # After a restart, the others are dead too.
                await self.close()

    async def close(self) -> None:
        idle, self._idle = self._idle, []
        for db in idle:
            await db.close()


class Orders(_Service):
    async def create_order(self, order: Order, call: Call) -> None:
        await self._once(call, self._change, "created")

    async def cancel_order(self, order: Order, call: Call) -> None:
        # Noted even if it was never created, or that order could not be told from a lost one.
        note = "INSERT INTO closed VALUES (%s) ON CONFLICT DO NOTHING"
        await self._once(call, self._change, "cancelled", afterwards=note)

    async def complete_order(self, order: Order, call: Call) -> None:
        await self._once(call, self._change, "completed")

    async def _change(self, db, id: str, change: str) -> None:
        await db.execute("INSERT INTO changes VALUES (%s, %s)", [id, change])


class Inventory(_Service):
    async def reserve_stock(self, order: Order, call: Call) -> None:
        await self._once(call, self._take, order.sku, order.quantity)

    async def release_stock(self, order: Order, call: Call) -> None:
        await self._once(call, self._take, order.sku, -order.quantity)

    async def _take(self, db, id: str, sku: str, units: int) -> None:
        await db.execute("INSERT INTO moves VALUES (%s, %s)", [id, units])
        change = "UPDATE stock SET units = units - %s WHERE sku = %s RETURNING units"
        if (await (await db.execute(change, [units, sku])).fetchone())[0] < 0:
            raise Rejected("out_of_stock")


class Payments(_Service):
    async def charge_card(self, order: Order, call: Call) -> str:
        return await self._once(call, self._transfer, order.sku, order.amount)

    async def refund_card(self, order: Order, call: Call) -> None:
        await self._once(call, self._transfer, order.sku, -order.amount)

    async def _transfer(self, db, id: str, sku: str, amount: Decimal) -> str:
        change = "UPDATE accounts SET balance = balance + %s WHERE name = %s RETURNING balance"
        if (await (await db.execute(change, [-amount, customer_of(id)])).fetchone())[0] < 0:
            raise Rejected("insufficient_funds")
        await db.execute(change, [amount, f"seller-{sku}"])
        entry = "INSERT INTO ledger (id, amount) VALUES (%s, %s) RETURNING number"
        return f"payment-{(await (await db.execute(entry, [id, amount])).fetchone())[0]}"


class Shipping(_Service):
    async def ship(self, order: Order, call: Call) -> None:
        await self._once(call, self._hand_over, order.sku)

    async def _hand_over(self, db, id: str, sku: str) -> None:
        if sku == "ACID":
            raise Rejected("not_shippable")
        await db.execute("INSERT INTO parcels VALUES (%s)", [id])


def handlers_for(databases: str) -> dict[str, object]:
    return {
        kind.__name__.lower(): kind(databases) for kind in (Orders, Inventory, Payments, Shipping)
    }


handlers = handlers_for(os.environ.get("CHAOS_DATABASES", ""))
participants = dict.fromkeys(handlers, os.environ.get("CHAOS_BROKER", ""))
