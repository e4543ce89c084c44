"""The workload of every contender: four steps that do nothing, and every tenth saga undone."""

import asyncio
import time
from collections import Counter
from typing import NamedTuple

import attrs

from sagafsm import Rejected, Saga, State, compensation, step

STEPS = ("one", "two", "three", "four")
UNDOS = ("undo_three", "undo_two", "undo_one")
IN_FLIGHT = 200


@attrs.frozen
class Payload:
    """About 200 bytes as JSON."""

    number: int
    text: str = "x" * 175


def four_steps(kind, *, at="pppp", into=None, **options):
    """The saga for data of this kind. `at` has each step's participant."""

    class Four(Saga[kind], **options):
        start, first, second, third = State(initial=True), State(), State(), State()
        done = State(final=True)

        one = step(start.to(first), at=at[0], into=into)
        two = step(first.to(second), at=at[1], into=into)
        three = step(second.to(third), at=at[2], into=into)
        four = step(third.to(done), at=at[3], into=into, pivot=True)
        undo_one, undo_two, undo_three = compensation(one), compensation(two), compensation(three)

    return Four


Four = four_steps(Payload)
Four.__qualname__ = "Four"  # Pickle finds it by this name, to send it to another process.


def is_rejected(name, number):
    return name == "four" and number % 10 == 9


def ending_of(number):
    return "compensated" if is_rejected("four", number) else "completed"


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


class Cost(NamedTuple):
    """What one saga took, on average."""

    seconds: float
    cpu: float
    """The processor time of this process, in all its threads."""


class Stopwatch:
    def __init__(self):
        self._began, self._cpu_before = time.perf_counter(), time.process_time()

    def cost_of_each(self, count):
        seconds, cpu = time.perf_counter() - self._began, time.process_time() - self._cpu_before
        return Cost(seconds / count, cpu / count)


async def timed(run_one, sagas, in_flight):
    """The `Cost` of a saga, with `in_flight` of them going at any time."""
    numbers = iter(range(sagas))

    async def keep_going():
        for number in numbers:
            await run_one(number)

    stopwatch = Stopwatch()
    await asyncio.gather(*(keep_going() for _ in range(in_flight)))
    return stopwatch.cost_of_each(sagas)


async def through(runner, sagas, in_flight=IN_FLIGHT, saga=Four):
    async def run_one(number):
        instance = await runner.run(saga, Payload(number))
        assert instance.status == ending_of(number)

    return await timed(run_one, sagas, in_flight)
