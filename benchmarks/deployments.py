"""The workload in other set-ups, with 200 in flight: `python -m benchmarks.deployments`."""

import asyncio
import json
import statistics
import time
import uuid

import aio_pika
import attrs

from benchmarks.harness import alone, hardware, processes, sqlite_file
from benchmarks.workload import (
    STEPS,
    UNDOS,
    Four,
    Payload,
    Tally,
    handlers,
    is_rejected,
    on_sagafsm,
    through,
    timed,
)
from sagafsm import Runner
from sagafsm.participant.rabbitmq import RabbitMQParticipant
from tests.support.servers import Postgres, RabbitMQ

IN_FLIGHT = 200


async def over_rabbitmq(store, broker, sagas):
    tally, url = Tally(), f"{broker}?prefix={uuid.uuid4().hex}"
    async with (
        RabbitMQParticipant("p", handlers(tally), url, sagas=[Four]),
        Runner([Four], {"p": url}, store) as runner,
    ):
        rate = await through(runner, sagas, IN_FLIGHT)
    tally.verify(sagas)
    return rate


async def over_bare_aio_pika(broker, sagas):
    """The same commands and replies, persistent, confirmed and acknowledged, but with no store."""
    tally, waiting = Tally(), {}
    async with await aio_pika.connect(broker) as out, await aio_pika.connect(broker) as into:
        exchange, channel = (await out.channel()).default_exchange, await into.channel()
        await channel.set_qos(prefetch_count=IN_FLIGHT)
        commands, replies = [
            await channel.declare_queue(uuid.uuid4().hex, durable=True) for _ in "ab"
        ]

        async def publish(queue, content):
            message = aio_pika.Message(json.dumps(content).encode(), delivery_mode=2)
            await exchange.publish(message, queue.name)

        async def serve(message):
            command = json.loads(message.body)
            tally.append(command["name"])
            await publish(replies, command["payload"]["number"])
            await message.ack()

        async def hear(message):
            waiting.pop(json.loads(message.body)).set_result(None)
            await message.ack()

        async def run_one(number):
            for name in STEPS + UNDOS * is_rejected("four", number):
                answered = waiting[number] = asyncio.get_running_loop().create_future()
                await publish(commands, {"name": name, "payload": attrs.asdict(Payload(number))})
                await answered

        await commands.consume(serve)
        await replies.consume(hear)
        rate = await timed(run_one, sagas, IN_FLIGHT)
    tally.verify(sagas)
    return rate


async def one_of_several(store, sagas):
    rate = await on_sagafsm(store, sagas, IN_FLIGHT)
    return time.time() - sagas / rate, time.time()


def with_runners(postgres, count, sagas):
    store = postgres.new_database()
    with processes(count) as start:
        running = [start(one_of_several, store, sagas // count) for _ in range(count)]
        began, ended = zip(*(each.result() for each in running), strict=True)
    return sagas / (max(ended) - min(began))


def on_sqlite(function, *arguments, **options):
    with sqlite_file() as store:
        return alone(function, store, *arguments, **options)


def main():
    print(f"Sagas a second, medians of 3. {hardware()}.")
    with Postgres() as postgres, RabbitMQ() as broker:
        set_ups = {
            "SQLite, async handlers": lambda: on_sqlite(on_sagafsm, 10_000, IN_FLIGHT),
            "SQLite, sync handlers": lambda: on_sqlite(on_sagafsm, 10_000, IN_FLIGHT, sync=True),
            "SQLite, over RabbitMQ": lambda: on_sqlite(over_rabbitmq, broker.url, 3000),
            "No store, bare aio-pika": lambda: alone(over_bare_aio_pika, broker.url, 3000),
            "PostgreSQL, one runner": lambda: with_runners(postgres, 1, 20_000),
            "PostgreSQL, two runners": lambda: with_runners(postgres, 2, 20_000),
        }
        for name, measure in set_ups.items():
            print(f"{name}: {statistics.median(measure() for _ in range(3)):,.0f}", flush=True)


if __name__ == "__main__":
    main()
