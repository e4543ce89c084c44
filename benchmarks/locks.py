"""How long a queue on one key takes to drain, and what a lock costs where nobody waits."""

import asyncio
import tempfile
import time
from pathlib import Path

import attrs
import click

from sagafsm import Runner, Saga, State, step
from tests.support.servers import Postgres


@attrs.frozen
class Job:
    key: str


class Locked(Saga[Job], name="locked", lock=lambda job: job.key):
    new, done = State(initial=True), State(final=True)

    work = step(new.to(done), at="worker", pivot=True)


async def seconds_for(store: str, keys: list[str]) -> tuple[float, float]:
    """The seconds to queue an instance on each of these keys, and then to run them all."""
    may_work = asyncio.Event()

    async def work(job: Job) -> None:
        await may_work.wait()

    async with Runner([Locked], {"worker": {"work": work}}, store) as runner:
        began = time.monotonic()
        started = await asyncio.gather(*(runner.start(Locked, Job(key)) for key in keys))
        queued = time.monotonic()
        may_work.set()
        for instance in {each.data: each for each in started}.values():
            await runner.wait(instance.id)
        ended = time.monotonic()
        assert len(await runner.find(status="completed")) == len(keys)
    return queued - began, ended - queued


@click.command(help=__doc__)
@click.argument("counts", type=click.IntRange(1), nargs=-1)
def main(counts: tuple[int, ...]) -> None:
    with tempfile.TemporaryDirectory() as folder, Postgres() as server:
        for count in counts or (1000, 10_000):
            shapes = {"one key": ["hot"] * count, "own keys": [str(n) for n in range(count)]}
            for shape, keys in shapes.items():
                file = str(Path(folder, f"{shape} {count}.db"))
                for name, store in (("SQLite", file), ("PostgreSQL", server.new_database())):
                    cpu_before = time.process_time()
                    queue, drain = asyncio.run(seconds_for(store, keys))
                    cpu = (time.process_time() - cpu_before) / count
                    click.echo(
                        f"{name:<11}{count:>7,} on {shape:<9} started in {queue:5.1f} s, "
                        f"drained in {drain:6.1f} s with {cpu * 1000:.1f} ms of CPU for each"
                    )


if __name__ == "__main__":
    main()
