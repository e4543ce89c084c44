"""`explore_together` runs another call while a handler is held up at an await."""

import asyncio

import attrs
import pytest

from sagafsm import (
    Saga,
    State,
    step,
)
from sagafsm.testing import explore_together


@attrs.frozen
class Payment:
    account: str = "ann"


def deposits(**settings):
    class Deposit(Saga[Payment], name="deposit", **settings):
        new, done = State(initial=True), State(final=True)

        add = step(new.to(done), at="bank", pivot=True)

    return [(Deposit, {}), (Deposit, {})]


class SlowBank:
    """It reads and writes in one handler, and each of those takes time."""

    def __init__(self):
        self.balance, self.participants = 0, {"bank": self}

    async def add(self, data):
        await asyncio.sleep(0)
        balance = self.balance
        await asyncio.sleep(0.001)
        self.balance = balance + 1

    def check(self, instances):
        assert self.balance == sum(each.status == "completed" for each in instances)


def test_an_update_that_is_lost_inside_a_handler_is_found():
    with pytest.raises(AssertionError) as found:
        explore_together(deposits(), SlowBank)
    assert found.value.words.splitlines()[3:] == [
        "  1. A: add begins, and is held up at an await.",
        "  2. B: add succeeds.",
        "  3. B: the saga is completed.",
        "  4. A: add succeeds.",
        "  5. A: the saga is completed.",
    ]
    with pytest.raises(AssertionError, match="held up at an await"):
        explore_together(deposits(), SlowBank, replay=found.value.replay)
    assert explore_together(deposits(lock=lambda data: data.account), SlowBank).scenarios


async def test_a_handler_that_waits_for_the_one_that_is_held_up_is_no_race():
    class WithALock(SlowBank):
        def __init__(self):
            super().__init__()
            self.lock = asyncio.Lock()

        async def add(self, data):
            async with self.lock:
                await super().add(data)

    class Polling(SlowBank):
        is_busy = False

        async def add(self, data):
            while self.is_busy:
                await asyncio.sleep(0)
            self.is_busy = True
            await super().add(data)
            self.is_busy = False

    for world in (WithALock, Polling):
        assert explore_together(deposits(), world).scenarios == 6
