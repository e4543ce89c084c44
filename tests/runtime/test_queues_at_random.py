"""Random loads, throttles, pauses and cancels: every bound holds, and no instance is forgotten."""

import asyncio
import contextlib
import random
from collections import Counter

import pytest

from sagafsm import (
    Refused,
    Rejected,
    Retry,
    Runner,
    Saga,
    State,
    Throttle,
    Unavailable,
    compensation,
    parallel,
    step,
)
from sagafsm.client import pausing
from sagafsm.runtime import lines
from tests.support.sagas import Data

AGAIN = Retry(50, delay=0)


class Trip(Saga[Data]):
    new, held, booked = State(initial=True), State(), State()
    done = State(final=True)

    hold = step(new.to(held), at="a", each=lambda data: data.items, limit=30, retry=AGAIN)
    fly = step(held.to(booked), at="b", retry=AGAIN)
    stay = step(held.to(booked), at="c", retry=AGAIN)
    book = parallel(fly, stay)
    pay = step(booked.to(done), at="a", pivot=True, retry=AGAIN)

    let_go = compensation(hold, retry=AGAIN)
    unfly = compensation(fly, retry=AGAIN)
    unstay = compensation(stay, retry=AGAIN)


class Services:
    """One runner's handlers. They share `effects` with those of the other runners."""

    def __init__(self, chance, effects):
        self._chance, self._effects = chance, effects
        self.running, self.most = Counter(), Counter()

    def at(self, participant, *names):
        async def handle(payload, call):
            for key in (participant, "all"):
                self.running[key] += 1
                self.most[key] = max(self.most[key], self.running[key])
            await asyncio.sleep(self._chance.choice([0, 0, 0.001]))
            self.running.subtract([participant, "all"])
            if self._chance.random() < 0.05:
                raise Unavailable
            if self._chance.random() < 0.02 and not call.is_compensation:
                raise Rejected
            self._effects[call.saga_id][call.step_key] += -1 if call.is_compensation else 1

        return dict.fromkeys(names, handle)


@pytest.mark.parametrize("seed", range(3))
async def test_every_instance_ends_rightly_within_the_bounds(any_store, seed, monkeypatch):
    monkeypatch.setattr(pausing, "PAUSES_KNOWN_SECONDS", 0.02)
    monkeypatch.setattr(lines, "SURVEY_SECONDS", 0.01)
    chance = random.Random(seed)
    sizes = {str(n): chance.choice([1, 1, 3, 40]) for n in range(40)}
    effects = {id: Counter() for id in sizes}
    places, throttled = chance.choice([1, 3, 20]), chance.choice([1, 2, 5])
    services = [Services(chance, effects) for _ in range(1 + seed % 2)]

    async with contextlib.AsyncExitStack() as stack:
        runners = []
        for each in services:
            participants = {
                "a": each.at("a", "hold", "let_go", "pay"),
                "b": Throttle(each.at("b", "fly", "unfly"), concurrency=throttled),
                "c": Throttle(each.at("c", "stay", "unstay"), rate=2000),
            }
            runner = Runner([Trip], participants, any_store, concurrency=places)
            runners.append(await stack.enter_async_context(runner))
        for id, size in sizes.items():
            await chance.choice(runners).start(Trip, Data(items=tuple(range(size))), id)
            if chance.random() < 0.3:
                await chance.choice([runner.pause, runner.resume])(chance.choice("abc"))
        for id in chance.sample(sorted(sizes), 8):
            with contextlib.suppress(Refused):
                await runner.cancel(id)
        for name in "abc":
            await runner.resume(name)
        ended = await asyncio.gather(*(runner.wait(id, timeout=60) for id in sizes))

        assert runner.client.store.lines() == []
        for each in runners:
            [quota] = each.store_loop.quotas.values()
            assert (quota.in_flight, quota.waiting) == (0, 0)
    assert {each.status for each in ended} == {"completed", "compensated"}
    for each in ended:
        standing = sorted((+effects[each.id] | -effects[each.id]).values())
        assert standing == [1] * (sizes[each.id] + 3 if each.status == "completed" else 0)
    assert all(each.most["all"] <= places and each.most["b"] <= throttled for each in services)
