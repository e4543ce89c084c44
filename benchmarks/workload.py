"""The workload of every contender: four steps that do nothing, and every tenth saga undone."""

import asyncio
import time
from collections import Counter

import attrs

from sagafsm import Rejected, Runner, Saga, State, compensation, step

STEPS = ("one", "two", "three", "four")
UNDOS = ("undo_three", "undo_two", "undo_one")


@attrs.frozen
class Payload:
    """About 200 bytes as JSON."""

    number: int
    text: str = "x" * 175


class Four(Saga[Payload]):
    start, first, second, third = State(initial=True), State(), State(), State()
    done = State(final=True)

    one = step(start.to(first), at="p")
    two = step(first.to(second), at="p")
    three = step(second.to(third), at="p")
    four = step(third.to(done), at="p", pivot=True)
    undo_one, undo_two, undo_three = compensation(one), compensation(two), compensation(three)


def is_rejected(name, number):
    return name == "four" and number % 10 == 9


class Tally(list):
    """The names of the handlers that ran. `append` is safe from any thread."""

    def verify(self, sagas):
        expected = dict.fromkeys(STEPS, sagas) | dict.fromkeys(UNDOS, sagas // 10)
        if Counter(self) != expected:
            raise AssertionError(f"Expected {expected}, but these ran: {Counter(self)}")


def handlers(tally, *, sync=False):
    def handler_for(name):
        def blocking(payload: Payload):
            tally.append(name)
            if is_rejected(name, payload.number):
                raise Rejected("tenth")

        async def awaitable(payload: Payload):
            blocking(payload)

        return blocking if sync else awaitable

    return {name: handler_for(name) for name in STEPS + UNDOS}


async def timed(run_one, sagas, in_flight):
    """Sagas a second, with `in_flight` of them going at any time."""
    numbers = iter(range(sagas))

    async def keep_going():
        for number in numbers:
            await run_one(number)

    began = time.perf_counter()
    await asyncio.gather(*(keep_going() for _ in range(in_flight)))
    return sagas / (time.perf_counter() - began)


async def through(runner, sagas, in_flight):
    async def run_one(number):
        instance = await runner.run(Four, Payload(number))
        assert instance.status == ("compensated" if is_rejected("four", number) else "completed")

    return await timed(run_one, sagas, in_flight)


async def on_sagafsm(store, sagas, in_flight, *, sync=False):
    """Default settings and the public API."""
    tally = Tally()
    async with Runner([Four], {"p": handlers(tally, sync=sync)}, store) as runner:
        rate = await through(runner, sagas, in_flight)
    tally.verify(sagas)
    return rate
