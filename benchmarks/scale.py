"""Memory, recovery and start-up at full size: `python -m benchmarks.scale [NAME...]`."""

import asyncio
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from benchmarks import on_sagafsm
from benchmarks.harness import alone, hardware, megabytes, sqlite_file
from benchmarks.shapes import Job, Sleeper, linear_saga
from benchmarks.workload import Four, Payload, Tally, handlers, through
from sagafsm import Client, Runner


async def start_many(store, saga, data_for, count):
    with Client(store) as client, sqlite3.connect(store) as db:
        for number in range(count):
            client.start(saga, data_for(number), connection=db)


async def rest(store, count):
    started = asyncio.Semaphore(0)
    async with Runner([Sleeper], {}, store, lambda event: started.release()):
        for _ in range(count):
            await started.acquire()
        await asyncio.sleep(2)
        began = time.process_time()
        await asyncio.sleep(10)
        return megabytes(), (time.process_time() - began) / 10


def resting():
    for count in (0, 10_000, 100_000):
        with sqlite_file() as store:
            alone(start_many, store, Sleeper, Job, count)
            memory, share = alone(rest, store, count)
        print(f"{count:,} resting on timers: {memory:.0f} MB, {share:.2%} of a core")


async def drain(store, count):
    tally, ended = Tally(), asyncio.Semaphore(0)

    def on_event(event):
        if event.kind in ("completed", "compensated"):
            ended.release()

    began = time.perf_counter()
    async with Runner([Four], {"p": handlers(tally)}, store, on_event):
        for _ in range(count):
            await ended.acquire()
    tally.verify(count)
    return time.perf_counter() - began, megabytes("VmHWM")


def backlog(count=100_000):
    with sqlite_file() as store:
        alone(start_many, store, Four, Payload, count)
        seconds, memory = alone(drain, store, count)
    print(f"A backlog of {count:,} drains in {seconds:.0f} s, with a peak of {memory:.0f} MB")


async def fill(store, rounds, size):
    tally, memory = Tally(), []
    async with Runner([Four], {"p": handlers(tally)}, store) as runner:
        for _ in range(rounds):
            await through(runner, size, 200)
            tally.verify(size)
            tally.clear()
            memory.append(megabytes())
    return memory


def million():
    with sqlite_file() as full:
        memory = alone(fill, full, 10, 100_000)
        size = os.path.getsize(full) / 1_000_000
        rates = [], []
        for _ in range(5):
            with sqlite_file() as empty:
                for store, found in zip((empty, full), rates, strict=True):
                    found.append(1 / alone(on_sagafsm.plain, store, 20_000).seconds)
    on_empty, on_full = map(statistics.median, rates)
    print(f"Memory after each 100,000 sagas, in MB: {' '.join(f'{each:.0f}' for each in memory)}")
    print(f"{size:,.0f} bytes for each saga")
    print(f"{on_empty:,.0f} a second on an empty store, {on_full:,.0f} with a million finished")


async def hang(store):
    async def for_ever(payload):
        print(flush=True)
        await asyncio.Event().wait()

    async with Runner([Four], {"p": handlers(Tally()) | {"one": for_ever}}, store) as runner:
        await runner.run(Four, Payload(0), id="x")


async def resume(store):
    async with Runner([Four], {"p": handlers(Tally())}, store) as runner:
        assert (await runner.wait("x")).status == "completed"


def recovery():
    with sqlite_file() as store:
        program = f"import asyncio, benchmarks.scale as s; asyncio.run(s.hang({store!r}))"
        with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as doomed:
            doomed.stdout.readline()
            doomed.kill()
        began = time.perf_counter()
        alone(resume, store)
    print(f"After kill -9, the saga completes in {time.perf_counter() - began:.1f} s")


def commands():
    with tempfile.TemporaryDirectory() as folder:
        long, eight = Path(folder, "long.py"), Path(folder, "eight.py")
        long.write_text(linear_saga(499))
        eight.write_text(linear_saga(8))
        for label, arguments in {
            "--help": ["--help"],
            "check, one file": ["check", "definitions/order.py"],
            "render, one file": ["render", "definitions/order.py"],
            "check, 500 states": ["check", long],
            "render, 500 states": ["render", long],
            "explore, 8 steps": ["explore", eight],
        }.items():
            times = []
            for _ in range(5):
                began = time.perf_counter()
                subprocess.run(
                    [sys.executable, "-m", "sagafsm", *arguments], capture_output=True, check=True
                )
                times.append(time.perf_counter() - began)
            print(f"{label}: {statistics.median(times):.2f} s")


PARTS = {each.__name__: each for each in (resting, backlog, recovery, commands, million)}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(PARTS)))
def main(names):
    print(hardware())
    for name in names or PARTS:
        PARTS[name]()


if __name__ == "__main__":
    main()
