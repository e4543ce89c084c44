"""Calls, work and fixtures that the barrier's tests share."""

import pytest

from sagafsm import Barrier, Call
from tests.support.links import UNIQUE_TABLE

barrier = Barrier()


def step(key="k", attempt=1, **options):
    return Call(key, key, "order-1", attempt, **options)


def undo(key="k", attempt=1, **options):
    return Call(f"{key}.undo", key, "order-1", attempt, **options)


def entry(key, amount):
    return f"INSERT INTO ledger VALUES ('{key}', {amount})"


def book(link, call, amount, then=lambda: None, barrier=barrier):
    """Add an entry behind the barrier. `then` gives the result, or fails after the write."""

    async def work():
        await link.perform(entry(call.step_key, amount))
        return then()

    return link.behind(barrier, call, work)


def use(link, method, *arguments, barrier=barrier):
    return link.wait(getattr(barrier, method + "_async" * link.is_async)(link.raw, *arguments))


def raising(error):
    def fail():
        raise error

    return fail


@pytest.fixture
def link(database):
    for sql in ("CREATE TABLE ledger (key TEXT, amount INTEGER)", *UNIQUE_TABLE):
        database.query(sql)
    with database.link() as link:
        if database.mode == "manual":
            database.query(barrier.schema)
        else:
            use(link, "create_table")
        yield link


@pytest.fixture
def entries(database):
    query = "SELECT amount FROM ledger WHERE key = '{}' ORDER BY amount DESC"
    return lambda key="k": [amount for (amount,) in database.query(query.format(key))]
