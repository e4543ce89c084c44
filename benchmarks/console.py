"""How long `stats`, `find` and the console's pages take over a large store.

python -m benchmarks.console [STORE]

A real runner fills the store first. Without STORE, it is a new one on SQLite and on PostgreSQL.
Every answer is checked, and the exit status is 1 if one takes longer than the limit once warm.
"""

import asyncio
import contextlib
import functools
import logging
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

import attrs
import click
import httpx

from benchmarks.harness import Servers, alone, hardware, print_table
from sagafsm import Client, Rejected, Runner, Saga, State, Stats, compensation, move, step, wait
from sagafsm.stores import POSTGRES_SCHEMES
from sagafsm.stores.postgres.schema import split_schema

LIMIT_MS = 100
ITEMS = 10_000
"""The calls of the one large instance."""
CUSTOMERS = 1000
BATCH = 500
VACUUM_EVERY = 10_000
"""Autovacuum comes by once a minute, which at 170 sagas a second is after so many."""
REPEATS = 20
PAGE = 50

Question = tuple[str, Callable[[], object], Callable[[object], bool]]
"""Its name, how to ask it, and whether an answer is right."""


@attrs.frozen
class Order:
    number: int
    customer: str
    items: int = 0
    address: str = "x" * 300


class OrderSaga(Saga[Order], name="order", index=["customer"]):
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
    order = Order(number, f"c-{number % CUSTOMERS}")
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
            if first % VACUUM_EVERY == 0:
                await asyncio.to_thread(vacuum, store)
        for number in range(100):
            await runner.signal(f"early-{number}", "approve", wait=0)
            await runner.signal(f"order-{number * 100}", "approve", wait=0)  # It has completed.
        await runner.run(OrderSaga, Order(0, "wholesale", ITEMS), "large")


def vacuum(store: str) -> None:
    """Do what PostgreSQL's autovacuum would in a store that is not filled within one minute.

    Without that, the table has five dead rows for each live one.
    """
    if store.startswith(POSTGRES_SCHEMES):
        import psycopg

        with psycopg.connect(split_schema(store)[0], autocommit=True) as connection:
            connection.execute("VACUUM ANALYZE")


def client_questions(client: Client, count: int) -> Iterator[Question]:
    by_status = {
        "completed": count * 85 // 100 + 1,
        "compensated": count * 4 // 100,
        "running": count // 10,
        "stuck": count // 100,
    }

    def are_the_figures(stats: Stats) -> bool:
        steps, stuck = stats.steps, by_status["stuck"]
        return (
            (stats.outcomes, stats.states) == (by_status, {"paid": by_status["running"] + stuck})
            and (steps["reserve"].calls, steps["charge"].attempts) == (count + ITEMS, count + 1)
            and steps["ship"].failures == {"no_courier": count // 20}
            and steps["refund"].failures == {"card_expired": stuck}
        )

    yield "stats", lambda: client.stats("order"), are_the_figures
    yield "stats of 30 days", lambda: client.stats("order", 30 * 86400), are_the_figures
    last = client.get("large").created
    yield (
        "stats of a quiet period",
        lambda: client.stats("order", last),
        lambda stats: stats.steps["reserve"].calls >= ITEMS and not stats.estimated,
    )
    counts = {("order", 1, status): n for status, n in by_status.items()}
    yield "counts", client.store.counts, counts.__eq__
    searches = {
        "a saga that has none": ({"saga": "other"}, 0),
        "a start that no id has": ({"id_prefix": "zzz"}, 0),
        "a state that none is in": ({"state": "reserved"}, 0),
        "an age that none has": ({"older_than": 365 * 86400}, 0),
        "a value that none has": ({"where": {"customer": "nobody"}}, 0),
        "a start that all ids have": ({"id_prefix": "order-"}, PAGE),
        "that start, compensated": ({"id_prefix": "order-", "status": "compensated"}, PAGE),
        "that start, in another saga": ({"id_prefix": "order-", "saga": "other"}, 0),
    }
    for name, (filters, matches) in searches.items():
        find = functools.partial(client.find, limit=PAGE, **filters)
        yield f"find {name}", find, lambda found, matches=matches: len(found) == matches


def page_questions(browser: httpx.Client, count: int) -> Iterator[Question]:
    """Each page has a text that it must show, and perhaps how many orders it must name."""
    stuck, newest = f"{count // 100:,}", f"order-{count - 93}"
    pages = {
        "overview": ("", f"{count * 85 // 100 + 1:,}", None),
        "stuck, by step and reason": ("stuck", "card_expired", None),
        "a group of stuck": ("stuck?saga=order&step=refund&reason=card_expired", stuck, None),
        "a saga": ("saga?name=order", "no_courier", None),
        "a saga's last 30 days": ("saga?name=order&since=30d", "no_courier", None),
        "its heat map": ("heat.svg?name=order", "FAILS MOST", 0),
        "instances": ("instances", newest, PAGE),
        "a page in the middle": (
            f"instances?after=order-{count // 2}&rest=1",
            f"order-{count // 2 - 1}",
            None,
        ),
        "running instances": ("instances?status=running", f"order-{count - 5}", PAGE),
        "a saga that has none": ("instances?saga=other", "other", 0),
        "a state that none is in": ("instances?state=reserved", "reserved", 0),
        "a customer's": ("instances?where=customer%3Dc-7", f"order-{count - 993}", None),
        "search for an id": ("search?q=order-7", "card_expired", None),
        "a start that no id has": ("instances?q=zzz", "zzz", 0),
        "a start that 11 ids have": (f"instances?q=order-{count // 20}", "order-", 11),
        "a start that all ids have": ("instances?q=order-&status=completed", "order-", PAGE),
        "waiting": ("waiting", "early-99", None),
        "dead letters": ("dead-letters", "approve", PAGE),
        "an instance": ("instance?id=order-107", "card_expired", None),
        f"an instance with {ITEMS:,} calls": ("instance?id=large", "completed", None),
    }
    for name, (address, text, orders) in pages.items():
        yield (
            f"page: {name}",
            functools.partial(browser.get, address),
            functools.partial(shows, text=text, orders=orders),
        )


def shows(response: httpx.Response, text: str, orders: int | None) -> bool:
    named = set(re.findall(r">(order-\d+)<", response.text))
    return response.is_success and text in response.text and orders in (None, len(named))


@contextlib.contextmanager
def browsing(store: str) -> Iterator[httpx.Client]:
    """A client of `sagafsm ui`, which adds the token to each request."""
    command = [sys.executable, "-m", "sagafsm", "ui", "--store", store, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as console:
        try:
            words = console.stdout.readline().split()
            url = httpx.URL(next(word for word in words if word.startswith("http://")))

            def with_token(request: httpx.Request) -> httpx.Request:
                request.url = request.url.copy_merge_params(url.params)
                return request

            with httpx.Client(
                base_url=url.copy_with(query=None),
                auth=with_token,
                follow_redirects=True,
                timeout=60,
                trust_env=False,
            ) as browser:
                browser.get("dead-letters")  # It waits for the server to start.
                yield browser
        finally:
            console.terminate()


def measure(store: str, count: int) -> dict[str, tuple[float, float]]:
    """For each question, the milliseconds of the first answer, and the median of the others."""
    timings = {}
    with Client(store) as client, browsing(store) as browser:
        questions = *client_questions(client, count), *page_questions(browser, count)
        for name, ask, is_right in questions:
            times = []
            for _ in range(1 + REPEATS):
                began = time.perf_counter()
                answer = ask()
                times.append((time.perf_counter() - began) * 1000)
                if not is_right(answer):
                    raise click.ClickException(f"The answer for '{name}' is wrong: {answer}")
            timings[name] = times[0], statistics.median(times[1:])
    return timings


@click.command()
@click.argument("store", required=False)
@click.option("--thousands", type=click.IntRange(5), default=100, help="Of instances.")
def main(store: str | None, thousands: int) -> None:
    by_store = {}
    with Servers() as servers:
        for name in ["Store"] if store else ["SQLite", "PostgreSQL"]:
            with contextlib.nullcontext(store) if store else servers.new_store(name) as address:
                alone(fill, address, thousands * 1000)
                vacuum(address)
                by_store[name] = measure(address, thousands * 1000)
    header = [
        "Milliseconds",
        *(f"{name}, {when}" for name in by_store for when in ("first", "warm")),
    ]
    timings = list(by_store.values())
    lines = [[row, *(f"{ms:.0f}" for each in timings for ms in each[row])] for row in timings[0]]
    print(f"{thousands * 1000:,} instances; {hardware()}\n")
    print_table(header, lines, text_columns={0})
    if slow := [row for row in timings[0] if any(each[row][1] > LIMIT_MS for each in timings)]:
        raise click.ClickException(f"These take over {LIMIT_MS} ms: {'; '.join(slow)}.")


if __name__ == "__main__":
    main()
