"""Nothing passes from one call to another."""

import asyncio
import contextvars

import pytest

from sagafsm import BlockingRunner, Runner
from tests.sagas import Data, abc

tenant = contextvars.ContextVar("tenant", default=None)


@pytest.mark.parametrize("is_async", [True, False])
async def test_each_call_gets_the_context_that_the_runner_started_in(is_async):
    saga, found = abc(each=lambda data: range(16)), []

    def handle(payload, call):
        found.append(tenant.get())
        tenant.set(call.saga_id)

    async def handle_async(payload, call):
        handle(payload, call)

    def listen(event):
        tenant.set("listener")

    async def run(id):
        tenant.set("caller")
        await runner.run(saga, Data(), id)

    names = ["a", "b", "c", "undo_a", "undo_b", "undo_c"]
    handlers = dict.fromkeys(names, handle_async if is_async else handle)
    tenant.set("at the start")
    async with Runner([saga], {"p": handlers}, ":memory:", listen, concurrency=8) as runner:
        await asyncio.gather(*(run(f"x{number}") for number in range(5)))

    assert found == ["at the start"] * 5 * 18


def test_a_blocking_runners_calls_get_the_context_of_its_with_statement():
    saga, found = abc(), []
    names = ["a", "b", "c", "undo_a", "undo_b", "undo_c"]
    handlers = dict.fromkeys(names, lambda payload: found.append(tenant.get()))

    def main():
        tenant.set("at the start")
        with BlockingRunner([saga], {"p": handlers}, ":memory:") as runner:
            tenant.set("caller")
            runner.run(saga, Data())

    contextvars.copy_context().run(main)
    assert found == ["at the start"] * 3
