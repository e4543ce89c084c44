"""What `growth` measures. Each function does so much work, asserts it, and gives a unit's cost."""

import asyncio
import itertools
import math

import attrs
from sagafsm.renderers.changes.formats import FORMATS

from benchmarks.shapes import SHAPES, Each, Job, Participant, TimerLoop, linear_saga
from benchmarks.workload import (
    IN_FLIGHT,
    Four,
    Stopwatch,
    Tally,
    handlers,
    through,
    timed,
)
from sagafsm import Client, Pending, Runner, Saga, State, Throttle, step
from sagafsm.comparison.sagas import Release, compare
from sagafsm.comparison.snapshots import snapshot
from sagafsm.storage.keyring import new_key
from sagafsm.testing import explore_together


@attrs.frozen
class Ticket:
    key: str
    receipt: str | None = None


def one_step(**options):
    class OneStep(Saga[Ticket], **options):
        new, done = State(initial=True), State(final=True)
        work = step(new.to(done), at="p", into="receipt", pivot=True, timeout=3600)

    return OneStep


async def receipt_for(ticket: Ticket) -> str:
    return f"for {ticket.key}"


async def _all_at_once(runner, saga, inputs):
    """Run an instance for each input, and return their data."""
    ended = await asyncio.gather(*(runner.run(saga, each) for each in inputs))
    assert all(instance.status == "completed" for instance in ended)
    return [instance.data for instance in ended]


async def locks(store, size, keys=math.inf):
    saga, holders = one_step(lock=lambda ticket: ticket.key), set()

    async def work(ticket: Ticket) -> str:
        assert ticket.key not in holders
        holders.add(ticket.key)
        await asyncio.sleep(0)
        holders.remove(ticket.key)
        return "done"

    async with Runner([saga], {"p": {"work": work}}, store) as runner:
        stopwatch = Stopwatch()
        await _all_at_once(runner, saga, [Ticket(str(number % keys)) for number in range(size)])
        return stopwatch.cost_of_each(size)


async def indexing(store, size):
    saga = one_step(index=["key", "receipt"])
    async with Runner([saga], {"p": {"work": receipt_for}}, store) as runner:
        cost = await timed(lambda number: runner.run(saga, Ticket(str(number))), size, IN_FLIGHT)
        assert len(await runner.find(where={"receipt": f"for {size - 1}"})) == 1
    return cost


async def finding(store, size, finds=200):
    await indexing(store, size)
    with Client(store) as client:
        stopwatch = Stopwatch()
        for number in range(0, size, size // finds):
            [found] = client.find(where={"receipt": f"for {number}"})
            assert found.data["key"] == str(number)
        return stopwatch.cost_of_each(finds)


async def webhooks(store, size):
    saga, pending = one_step(), asyncio.Semaphore(0)

    async def work(ticket: Ticket) -> str | Pending:
        return Pending.on(f"payment-{ticket.key}")

    def on_event(event):
        if event.kind == "pending":
            pending.release()

    async def reply(number):
        receipt = await runner.reply(ref=f"payment-{number}", result="paid", wait=600)
        assert receipt.status == "accepted"

    async with Runner([saga], {"p": {"work": work}}, store, on_event) as runner:
        await timed(lambda number: runner.start(saga, Ticket(str(number))), size, IN_FLIGHT)
        for _ in range(size):
            await pending.acquire()
        cost = await timed(reply, size, 20)
        assert len(await runner.find(status="completed")) == size
    return cost


async def throttled(store, size):
    saga = one_step()
    throttle = Throttle({"work": receipt_for}, concurrency=20, rate=20_000)
    async with Runner([saga], {"p": throttle}, store) as runner:
        stopwatch = Stopwatch()
        ended = await _all_at_once(runner, saga, [Ticket(str(number)) for number in range(size)])
        assert all(ticket.receipt == f"for {ticket.key}" for ticket in ended)
        return stopwatch.cost_of_each(size)


async def _workload(store, size, **options):
    tally = Tally()
    async with Runner([Four], {"p": handlers(tally)}, store, **options) as runner:
        cost = await through(runner, size)
    tally.verify(size)
    return cost


async def encrypted(store, size):
    return await _workload(store, size, encryption_keys=[new_key()])


async def stats(store, size):
    await _workload(store, size)
    with Client(store) as client:
        client.stats(Four, 0.001)  # The first call imports what it needs.
        stopwatch = Stopwatch()
        found = client.stats(Four, exact=True)
        assert found.steps["four"].calls == found.outcomes.total() == size
        return stopwatch.cost_of_each(size)


async def _jobs(store, saga, size, *, count):
    async with Runner([saga], {"p": Participant()}, store) as runner:
        stopwatch = Stopwatch()
        ended = await _all_at_once(runner, saga, [Job(size)] * count)
        cost = stopwatch.cost_of_each(count * size)
    assert all(job.turn == size or len(job.results) == size for job in ended)
    return cost


async def shape(name, store, size):
    saga, _, _ = SHAPES[name]
    return await _jobs(store, saga, size, count=1)


async def many_loops(store, size):
    return await _jobs(store, TimerLoop, size, count=100)


async def saturated_batches(store, size):
    """Together they have more calls ready than the runner's `concurrency`, so some wait in line."""
    return await _jobs(store, Each, size, count=40)


def _app(source):
    names = {"__name__": __name__}
    exec(source, names)
    return names


def comparing(store, size, repeats=5):
    """Every step goes to another participant, and one is added."""
    sources = linear_saga(size), linear_saga(size + 1).replace("at='p'", "at='q'")
    old, new = (_app(source)["Long"].definition for source in sources)
    stopwatch = Stopwatch()
    for _ in range(repeats):
        text = FORMATS["text"](compare(*(Release("", [snapshot(each)]) for each in (old, new))))
    assert f"t{size - 1}" in text
    return stopwatch.cost_of_each(size * repeats)


def exploring(store, size):
    """Two instances with just enough steps for so many orders."""
    lengths = ((steps, other) for steps in itertools.count(1) for other in (steps, steps + 1))
    first, second = next(each for each in lengths if math.comb(sum(each), each[0]) >= size * 0.8)
    modules = [_app(linear_saga(second, "a")), _app(linear_saga(first, "b"))]
    instances = [(module["Long"], module["sample"]) for module in modules]
    stopwatch = Stopwatch()
    report = explore_together(instances, world=modules[0]["World"])
    assert report.scenarios == math.comb(first + second, first)
    return stopwatch.cost_of_each(report.scenarios * (first + second))
