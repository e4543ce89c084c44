"""The saga's four services, each with a PostgreSQL database of its own.

Their work is not idempotent, and writes a row each time that it runs. Only the barrier stands
between a duplicate and a doubled effect.
"""

import asyncio
import os
from decimal import Decimal
from pathlib import Path

import psycopg

from benchmarks.chaos.orders import BALANCES, STOCK, Order, customer_of
from benchmarks.chaos.transfers import HOT_BALANCES, Transfer
from sagafsm import Barrier, Call, Rejected

TABLES = {
    "orders": "CREATE TABLE changes (id TEXT, change TEXT); CREATE TABLE closed (id TEXT UNIQUE); "
    "CREATE INDEX ON changes (id) WHERE change = 'completed'",
    "inventory": "CREATE TABLE moves (id TEXT, units INT); "
    "CREATE TABLE stock (sku TEXT PRIMARY KEY, units INT)",
    "payments": "CREATE TABLE ledger (number SERIAL, id TEXT, amount NUMERIC); "
    "CREATE TABLE accounts (name TEXT PRIMARY KEY, balance NUMERIC); "
    "CREATE TABLE postings (number SERIAL, id TEXT, account TEXT, change INT)",
    "shipping": "CREATE TABLE parcels (id TEXT)",
}
POISONED = 86
"""The exit status of a process that a poisonous command has ended."""
BOUNDED = {"connect_timeout": 10, "options": "-c statement_timeout=30s"}
"""Options for a connection, so that no wait of the run's own can pass for a stall of sagafsm's."""
barrier = Barrier()


def database_of(databases: str, service: str) -> str:
    """`databases` is a URL, whose database's name each service extends with its own."""
    return f"{databases}_{service}"


def connect(databases: str, service: str) -> psycopg.Connection:
    return psycopg.connect(database_of(databases, service), autocommit=True, **BOUNDED)


def create_databases(databases: str) -> None:
    for service, tables in TABLES.items():
        with psycopg.connect(databases, autocommit=True) as db:
            db.execute(f"CREATE DATABASE {database_of(databases, service).rpartition('/')[2]}")
        with connect(databases, service) as db:
            barrier.create_table(db)
            db.execute(tables)
            if service == "inventory":
                db.cursor().executemany("INSERT INTO stock VALUES (%s, %s)", STOCK.items())
            if service == "payments":
                balances = BALANCES | HOT_BALANCES
                db.cursor().executemany("INSERT INTO accounts VALUES (%s, %s)", balances.items())


def hang_marker(folder: Path, service: str) -> Path:
    """While this file exists, every handler of the service hangs."""
    return folder / f"{service}.hangs"


class _Service:
    def __init__(self, databases: str, folder: Path) -> None:
        name = type(self).__name__.lower()
        self._url, self._hang_marker = database_of(databases, name), hang_marker(folder, name)
        self._idle: list[psycopg.AsyncConnection] = []
        # All the handlers that hung wake at once, and the server takes only so many connections.
        self._connections = asyncio.Semaphore(16)

    async def _once(self, call: Call, work, *arguments, afterwards: str = ""):
        while self._hang_marker.exists():
            await asyncio.sleep(0.2)
        async with self._connections:
            db = self._idle.pop() if self._idle else await self._connect()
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

    async def _connect(self) -> psycopg.AsyncConnection:
        return await psycopg.AsyncConnection.connect(self._url, autocommit=True, **BOUNDED)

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
        try:
            return await self._once(call, self._transfer, order.sku, order.amount)
        finally:
            # The money has moved, and no reply will ever say so. The step comes before the pivot,
            # so the saga can still end truthfully by itself: it must refund.
            if order.is_poisonous:
                os._exit(POISONED)

    async def refund_card(self, order: Order, call: Call) -> None:
        await self._once(call, self._transfer, order.sku, -order.amount)

    async def _transfer(self, db, id: str, sku: str, amount: Decimal) -> str:
        change = "UPDATE accounts SET balance = balance + %s WHERE name = %s RETURNING balance"
        if (await (await db.execute(change, [-amount, customer_of(id)])).fetchone())[0] < 0:
            raise Rejected("insufficient_funds")
        await db.execute(change, [amount, f"seller-{sku}"])
        entry = "INSERT INTO ledger (id, amount) VALUES (%s, %s) RETURNING number"
        return f"payment-{(await (await db.execute(entry, [id, amount])).fetchone())[0]}"

    async def read_balances(self, transfer: Transfer, call: Call) -> dict[str, int]:
        return await self._once(call, self._read, [transfer.source, transfer.target])

    async def withdraw(self, transfer: Transfer, call: Call) -> None:
        seen = transfer.balances[transfer.source]
        await self._once(call, self._overwrite, transfer.source, seen, -transfer.amount)

    async def put_back(self, transfer: Transfer, call: Call) -> None:
        left = transfer.balances[transfer.source] - transfer.amount
        await self._once(call, self._overwrite, transfer.source, left, transfer.amount)

    async def deposit(self, transfer: Transfer, call: Call) -> None:
        await self._once(call, self._deposit, transfer)

    async def _read(self, db, id: str, accounts: list[str]) -> dict[str, int]:
        query = "SELECT name, balance::int FROM accounts WHERE name = ANY(%s)"
        return dict(await (await db.execute(query, [accounts])).fetchall())

    async def _deposit(self, db, id: str, transfer: Transfer) -> None:
        if transfer.is_refused:
            raise Rejected("refused")
        seen = transfer.balances[transfer.target]
        await self._overwrite(db, id, transfer.target, seen, transfer.amount)

    async def _overwrite(self, db, id: str, account: str, seen: int, change: int) -> None:
        """It trusts a balance that an earlier call has read, so any write in between is lost."""
        write = "UPDATE accounts SET balance = %s WHERE name = %s"
        await db.execute(write, [seen + change, account])
        posting = "INSERT INTO postings (id, account, change) VALUES (%s, %s, %s)"
        await db.execute(posting, [id, account, change])


class Shipping(_Service):
    async def ship(self, order: Order, call: Call) -> None:
        await self._once(call, self._hand_over, order.sku)

    async def _hand_over(self, db, id: str, sku: str) -> None:
        if sku == "ACID":
            raise Rejected("not_shippable")
        await db.execute("INSERT INTO parcels VALUES (%s)", [id])


def handlers_for(databases: str, folder: Path) -> dict[str, object]:
    kinds = Orders, Inventory, Payments, Shipping
    return {kind.__name__.lower(): kind(databases, folder) for kind in kinds}
