"""The workload on sagafsm, in each of its uses, with default settings and the public API."""

import contextlib
import sys
import uuid
from typing import Any

from benchmarks import remote
from benchmarks.workload import (
    IN_FLIGHT,
    STEPS,
    UNDOS,
    Four,
    Payload,
    Tally,
    ending_of,
    four_steps,
    handlers,
    is_rejected,
    through,
    timed,
)
from sagafsm import MemoryBus, Peer, Rejected, Runner, Saga, State, compensation, step, subsaga


async def plain(store, sagas, in_flight=IN_FLIGHT, *, sync=False, saga=Four):
    tally = Tally()
    async with Runner([saga], {"p": handlers(tally, sync=sync)}, store) as runner:
        cost = await through(runner, sagas, in_flight, saga)
    tally.verify(sagas)
    return cost


async def with_data(store, sagas, kind, *, into=False):
    from benchmarks.data import KINDS

    data, tally = KINDS[kind], Tally()
    saga, content = four_steps(data.kind, into="receipt" if into else None), data.make_content()

    def handler_for(name):
        async def handler(given: data.kind) -> Any:
            assert data.is_whole(given, content)
            tally.append(name)
            if is_rejected(name, given.number):
                raise Rejected("tenth")
            return name if into else None

        return handler

    async def run_one(number):
        instance = await runner.run(saga, data.make(number, content))
        assert instance.status == ending_of(number)
        assert data.is_whole(instance.data, content)
        if into and instance.status == "completed":
            assert instance.data.receipt == "four"

    participant = {name: handler_for(name) for name in STEPS + UNDOS}
    async with Runner([saga], {"p": participant}, store) as runner:
        cost = await timed(run_one, sagas, IN_FLIGHT)
    tally.verify(sagas)
    return cost


async def with_a_child(store, sagas):
    """The child has the first three steps, and its parent the fourth."""

    class Child(Saga[Payload]):
        start, first, second, done = State(initial=True), State(), State(), State(final=True)

        one = step(start.to(first), at="p")
        two = step(first.to(second), at="p")
        three = step(second.to(done), at="p")
        undo_one, undo_two, undo_three = compensation(one), compensation(two), compensation(three)

    class Parent(Saga[Payload]):
        start, third, done = State(initial=True), State(), State(final=True)

        child = subsaga(start.to(third), Child)
        four = step(third.to(done), at="p", pivot=True)

    return await plain(store, sagas, saga=Parent)


async def with_a_child_as_pivot(store, sagas):
    """The child has all four steps, and asks its parent before the last, which is its pivot."""

    class Parent(Saga[Payload]):
        start, done = State(initial=True), State(final=True)
        child = subsaga(start.to(done), Four, pivot=True)

    return await plain(store, sagas, saga=Parent)


async def with_opentelemetry(store, sagas):
    """The SDK records every span and metric. Sending them on is the exporter's cost, so none is."""
    from opentelemetry import metrics, trace
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader
    from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

    spans, reader, provider = [], InMemoryMetricReader(), TracerProvider()

    class Counting(SpanProcessor):
        def on_end(self, span):
            spans.append(span.name)

    provider.add_span_processor(Counting())
    trace.set_tracer_provider(provider)
    metrics.set_meter_provider(MeterProvider([reader]))
    cost = await plain(store, sagas)
    assert len(spans) >= sagas * len(STEPS)
    assert reader.get_metrics_data().resource_metrics
    return cost


async def over_http(store, sagas):
    """The participant is `sagafsm participant`, in a process of its own."""
    url = f"http://bench:secret@127.0.0.1:{remote.free_port()}"
    serve = ["-m", "sagafsm", "participant", remote.__name__, "p", "--transport", url]
    with remote.participant([sys.executable, *serve], sagas):
        async with Runner([Four], {"p": url}, store) as runner:
            return await through(runner, sagas)


async def over_rabbitmq(store, sagas, broker):
    """The participant shares the runner's process, which leaves the other core to the broker."""
    from sagafsm.participant.rabbitmq import RabbitMQParticipant

    tally, url = Tally(), _with_own_queues(broker)
    async with (
        RabbitMQParticipant("p", handlers(tally), url, sagas=[Four]),
        Runner([Four], {"p": url}, store) as runner,
    ):
        cost = await through(runner, sagas)
    tally.verify(sagas)
    return cost


async def among_peers(store, sagas, broker=None):
    """Each step has its own peer, with its own store. All four share one process."""
    saga, tally = four_steps(Payload, at="abcd"), Tally()
    bus = _with_own_queues(broker) if broker else MemoryBus()
    async with contextlib.AsyncExitStack() as stack:
        peers = [
            await stack.enter_async_context(
                Peer([saga], name, handlers(tally), bus, f"{store}.{name}")
            )
            for name in "abcd"
        ]
        cost = await through(peers[0], sagas, saga=saga)
    tally.verify(sagas)
    return cost


def _with_own_queues(broker):
    return f"{broker}?prefix={uuid.uuid4().hex}"
