"""A saga with two participants, and the means to hold one of them up."""

import asyncio

from sagafsm import Saga, State, compensation, move, step
from tests.support.sagas import Data


class Order(Saga[Data]):
    """It is shipped if `n` is not 0."""

    new, paid, packed = State(initial=True), State(), State()
    done = State(final=True)

    charge = step(new.to(paid), at="bank")
    pack = move(paid.to(packed), when=lambda data: data.n)
    download = move(paid.to(done))
    ship = step(packed.to(done), at="post", pivot=True)
    refund = compensation(charge)


class Held:
    """A handler that hangs until it is released."""

    def __init__(self):
        self._released = asyncio.Event()
        self.calls, self.running, self.most = [], 0, 0

    def release(self):
        self._released.set()

    async def handle(self, payload, call):
        self.calls.append(call)
        self.running += 1
        self.most = max(self.most, self.running)
        try:
            await self._released.wait()
            await asyncio.sleep(0)
        finally:
            self.running -= 1


async def until(condition):
    """For a state of the runner that no event announces."""
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.005)
