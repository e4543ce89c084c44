"""How long the console's pages take over a large store, which a real runner fills first.

python benchmarks/console.py STORE [INSTANCES]
"""

import asyncio
import logging
import statistics
import subprocess
import sys
import time

import attrs
import httpx

from sagafsm import Rejected, Runner, Saga, State, compensation, move, step, wait

ITEMS = 10_000
"""The calls of the one large instance."""
BATCH = 500
REPEATS = 20


@attrs.frozen
class Order:
    number: int
    items: int = 0
    address: str = "x" * 300


class OrderSaga(Saga[Order], name="order"):
    placed = State(initial=True)
    reserved = State()
    paid = State()
    checked = State()
    done = State(final=True)

    reserve = step(placed.to(reserved), at="shop", each=lambda order: range(order.items or 1))
    charge = step(reserved.to(paid), at="shop")
    trust = move(paid.to(checked), when=lambda order: not waits_for_approval(order))
    approve = wait(paid.to(checked))
    ship = step(checked.to(done), at="shop", pivot=True)

    release = compensation(reserve)
    refund = compensation(charge)


class Shop:
    """Of 100 orders, 1 is stuck, 4 are compensated, 10 wait and 85 complete."""

    async def reserve(self, _: object) -> None: ...

    release = charge = reserve

    async def ship(self, order: Order) -> None:
        if order.number % 20 == 7:
            raise Rejected("no_courier")

    async def refund(self, order: Order) -> None:
        if order.number % 100 == 7:
            raise Rejected("card_expired")


def waits_for_approval(order: Order) -> bool:
    return order.number % 10 == 5


async def place(runner: Runner, number: int) -> None:
    order = Order(number)
    begin = runner.start if waits_for_approval(order) else runner.run
    await begin(OrderSaga, order, f"order-{number}")


async def fill(store: str, count: int) -> None:
    """Run the orders, unless the store has them from an earlier run."""
    logging.disable(logging.ERROR)
    async with Runner([OrderSaga], {"shop": Shop()}, store) as runner:
        if await runner.find(id_prefix="large"):
            return
        for first in range(0, count, BATCH):
            await asyncio.gather(*(place(runner, n) for n in range(first, first + BATCH)))
        await runner.run(OrderSaga, Order(0, ITEMS), "large")


def milliseconds_for(browser: httpx.Client, address: str) -> float:
    began = time.perf_counter()
    assert not browser.get(address).is_error
    return (time.perf_counter() - began) * 1000


def measure(store: str, count: int) -> None:
    pages = {
        "overview": "",
        "instances": "instances",
        "a page in the middle": f"instances?after=order-{count // 2}&rest=1",
        "running instances": "instances?status=running",
        "a saga that has none": "instances?saga=other",
        "search for an id": "search?q=order-7",
        "search for a start that 11 ids have": f"instances?q=order-{count // 20}",
        "search for a start that all ids have": "instances?q=order-&status=completed",
        "an instance": "instance?id=order-107",
        f"an instance with {ITEMS:,} calls": "instance?id=large",
    }
    command = [sys.executable, "-m", "sagafsm", "ui", "--store", store, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as console:
        try:
            assert console.stdout
            url = next(word for word in console.stdout.readline().split() if "://" in word)
            url, _, token = url.partition("?")
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as browser:
                browser.get(f"dead-letters?{token}")
                for name, page in pages.items():
                    address = f"{page}{'&' if '?' in page else '?'}{token}"
                    first = milliseconds_for(browser, address)
                    again = statistics.median(
                        milliseconds_for(browser, address) for _ in range(REPEATS)
                    )
                    print(f"{name:40} first {first:5.0f} ms, again {again:4.0f} ms")
        finally:
            console.terminate()


if __name__ == "__main__":
    address, instances = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 100_000
    asyncio.run(fill(address, instances))
    measure(address, instances)
