"""Takes order sagas through two runners and four participants while all of them are maltreated.

python -m benchmarks.chaos --sagas 10000 --seed 1

With --choreography there is no runner: each service is a peer, with a store of its own.
The seed fixes the orders and the blows. Which call a blow hits is up to the machine.
"""

import asyncio
import contextlib
import random
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import aio_pika
import attrs
import click

from benchmarks import chaos_services as services
from benchmarks.chaos_havoc import Havoc, Process
from benchmarks.chaos_judge import Judgement, judge
from definitions.order import Order, OrderSaga
from sagafsm import Client
from sagafsm.choreography.events import mailbox_of
from sagafsm.transports.rabbitmq import command_queue, prefixed_queue
from tests.support.servers import Postgres, RabbitMQ

APP = "benchmarks.chaos_services"
SAGAS_PER_ROUND = 500
# A runner's pause outlasts its lease, and a peer's sometimes does.
PAUSES = {"runner": (13.0, 16.0), "participant": (1.0, 5.0), "peer": (1.0, 13.0)}
PATIENCE = 300.0


@attrs.define
class Result:
    judgement: Judgement
    blows: dict[str, int]
    fewest_live: int
    """The fewest sagas that were under way when a blow fell."""
    retries: int
    stuck: int
    """How many sagas wait for an operator. Each of them is among the faults too."""
    seconds: float


class Shop:
    """Places the orders. There is no operator, so a saga that gets stuck stays stuck."""

    def __init__(self, clients: dict[str | None, Client]) -> None:
        """By peer. None is where orders are placed."""
        self.clients, self.client = clients, clients[None]
        self.placed = 0

    def place(self, orders: list[tuple[str, Order]]) -> None:
        for id, order in orders:
            self.client.start(OrderSaga, order, id)
        self.placed += len(orders)

    def live(self) -> int:
        return _moving(self.client)


def _moving(client: Client) -> int:
    """How many sagas in a store can still go on by themselves."""
    counts = client.store.counts(live=True)
    return sum(n for (_, _, status), n in counts.items() if status in ("running", "compensating"))


@attrs.frozen
class Deployment:
    groups: dict[str, list[Process]]
    stores: dict[str | None, str]
    queues: list[str]


def orchestrated(store: str, broker: str, logs: Path) -> Deployment:
    env = {"CHAOS_DATABASES": store, "CHAOS_BROKER": broker}
    worker = ["worker", APP, "--store", store, "--concurrency", "32"]
    served = ["--transport", broker, "--concurrency", "16"]
    groups = {
        "runner": [Process(logs / f"runner-{n}.log", worker, **env) for n in (1, 2)],
        "participant": [
            Process(logs / f"{name}.log", ["participant", APP, name, *served], **env)
            for name in services.TABLES
        ],
    }
    queues = [command_queue(broker, name).name for name in services.TABLES]
    return Deployment(groups, {None: store}, queues)


def choreographed(store: str, broker: str, logs: Path) -> Deployment:
    stores = {name: services.database_of(store, name) for name in services.TABLES}
    peers = [
        Process(
            logs / f"{name}.log",
            ["peer", APP, name, "--bus", broker, "--store", own, "--concurrency", "16"],
            CHAOS_DATABASES=store,
        )
        for name, own in stores.items()
    ]
    queues = [prefixed_queue(broker, *mailbox_of(name, "order").name).name for name in stores]
    return Deployment({"peer": peers}, {None: stores["orders"], **stores}, queues)


def run(
    sagas: int,
    seed: int,
    logs: Path,
    say: Callable[[str], None] = print,
    deploy: Callable[[str, str, Path], Deployment] = orchestrated,
) -> Result:
    orders, began = services.orders_for(sagas, seed), time.monotonic()
    with Postgres() as database, RabbitMQ() as broker, contextlib.ExitStack() as stack:
        services.create_databases(store := database.new_database())
        deployment = deploy(store, broker.url, logs)
        shop = Shop(
            {name: stack.enter_context(Client(at)) for name, at in deployment.stores.items()}
        )
        servers = {"broker": broker, "database": database}
        with Havoc(deployment.groups, PAUSES, servers, seed) as havoc:
            if not havoc.wait(havoc.all_work, PATIENCE):
                raise RuntimeError(f"The processes did not start; see {logs}.")
            fewest_live = _maltreat(havoc, shop, list(orders.items()), seed, say)

            def is_at_rest() -> bool:
                # A call that is still in a queue could yet have an effect.
                return (
                    havoc.all_work()
                    and not any(map(_moving, shop.clients.values()))
                    and not asyncio.run(_queued(broker.url, deployment.queues))
                )

            if has_settled := havoc.wait(is_at_rest, PATIENCE):
                havoc.stop()

        judgement = judge(store, orders)
        judgement.faults += [
            f"{p.log.stem} crashed by itself, with exit status {p.crashes}"
            for p in havoc.processes
            if p.crashes
        ]
        judgement.faults += [] if has_settled else ["the run did not come to rest"]
        told = dict.fromkeys(judgement.complete, "completed")
        told |= dict.fromkeys(judgement.undone, "compensated")
        judgement.faults += [
            f"a store says that {each.id} is {each.status} ({each.stuck})"
            for client in shop.clients.values()
            for each in client.find()
            if each.status != told.get(each.id)
        ]
        stuck = len(shop.client.find(status="stuck"))
        events = (event for id in orders for event in shop.client.history(id))
        retries = sum(event.kind == "sent" and event.attempt > 1 for event in events)
    seconds = time.monotonic() - began
    return Result(judgement, dict(havoc.dealt), fewest_live, retries, stuck, seconds)


def _maltreat(
    havoc: Havoc, shop: Shop, orders: list[tuple[str, Order]], seed: int, say: Callable[[str], None]
) -> int:
    """Each blow falls while a fresh batch of orders is flowing."""
    blows, chance = list(havoc.blows(max(1, len(orders) // SAGAS_PER_ROUND))), random.Random(seed)
    fewest_live = len(orders)
    for number, (verb, target) in enumerate(blows, 1):
        batch = orders[shop.placed : len(orders) * number // len(blows)]
        goal = min(shop.live() + len(batch) * chance.uniform(0.6, 0.95), 3 * len(batch))
        shop.place(batch)
        havoc.wait(lambda goal=goal: shop.live() <= goal, 30)
        fewest_live = min(fewest_live, live := shop.live())
        say(f"{shop.placed:>7,} placed, {live:>4,} under way: {verb} {target}")
        havoc.strike(verb, target)
    return fewest_live


async def _queued(url: str, names: list[str]) -> int:
    async with await aio_pika.connect(url) as connection:
        channel = await connection.channel()
        queues = [await channel.get_queue(name) for name in names]
        return sum(queue.declaration_result.message_count for queue in queues)


@click.command(help=__doc__)
@click.option("--sagas", type=click.IntRange(60), default=10_000, show_default=True)
@click.option("--seed", type=int, default=1, show_default=True)
@click.option("--choreography", is_flag=True)
def main(sagas: int, seed: int, choreography: bool) -> None:
    logs = Path(tempfile.mkdtemp(prefix="sagafsm-chaos-"))
    click.echo(f"The processes' logs are in {logs}.")
    result = run(sagas, seed, logs, click.echo, choreographed if choreography else orchestrated)
    verdict = result.judgement
    click.echo(
        f"\n{sagas:,} sagas in {result.seconds:.0f} s: {len(verdict.complete):,} complete, "
        f"{len(verdict.undone):,} wholly undone ({len(verdict.refunded):,} of them refunded)\n"
        f"blows: {', '.join(f'{blow} {count}' for blow, count in sorted(result.blows.items()))}\n"
        f"at least {result.fewest_live:,} sagas were under way at each blow\n"
        f"{result.retries:,} attempts were retries; {result.stuck:,} sagas need an operator\n"
        f"faults: {len(verdict.faults):,}"
    )
    for fault in verdict.faults[:50]:
        click.echo(f"  {fault}")
    sys.exit(bool(verdict.faults))


if __name__ == "__main__":
    main()
