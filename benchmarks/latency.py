"""How long one saga takes on a worker that has been idle, beside DBOS. The worker is a process."""

import asyncio
import contextlib
import functools
import multiprocessing
import random
import statistics
import time
from typing import NamedTuple

from benchmarks.on_dbos import launched
from benchmarks.signals import Approval, declare_approval, participants
from benchmarks.workload import STEPS, Four, Payload, Tally, handlers
from sagafsm import Client, Runner

_PATIENCE = 60
_WARM_UPS = 12
"""After so many, PostgreSQL has kept a plan for each statement, as for any worker in service."""


class Latency(NamedTuple):
    """In milliseconds."""

    median: float
    p95: float


def latency_of(seconds):
    cuts = statistics.quantiles(seconds, n=20, method="inclusive")
    return Latency(1000 * cuts[9], 1000 * cuts[18])


def _each_after_idling(measure, samples, idle):
    """The pauses vary, so that they keep no step with a worker's polls."""
    pauses = random.Random(1)
    for _ in range(_WARM_UPS):
        measure(lambda: time.sleep(0.02))
    return latency_of(
        [measure(lambda: time.sleep(idle * pauses.uniform(1, 1.25))) for _ in range(samples)]
    )


@contextlib.contextmanager
def _worker(serve, store):
    """A pipe to a process that serves until it is sent something."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=serve, args=(store, theirs))
    process.start()
    try:
        assert _next_from(ours) == "ready"
        yield ours
    finally:
        ours.send("stop")
        process.join(_PATIENCE)
        process.kill()


def _next_from(pipe):
    assert pipe.poll(_PATIENCE), "The worker has said nothing."
    return pipe.recv()


class _Told:
    """Stands for a `Tally`, and sends each step's name and time. All processes share this clock."""

    def __init__(self, pipe):
        self._pipe = pipe

    def append(self, name):
        self._pipe.send((name, time.monotonic()))


def _time_of(step, pipe):
    name, at = _next_from(pipe)
    assert name == step, f"Expected {step}, but {name} ran."
    return at


def _serve_sagafsm(store, pipe):
    async def serve():
        everyone = {"p": handlers(Tally())} | participants(_Told(pipe))
        async with Runner([Four, Approval], everyone, store):
            pipe.send("ready")
            await asyncio.to_thread(pipe.recv)

    asyncio.run(serve())


def _serve_dbos(store, pipe, queue_pause=0.1):
    from dbos import DBOS

    declare_approval(_Told(pipe))

    @DBOS.step()
    def call(name, payload):
        return name

    @DBOS.workflow(name="four")
    def four(payload):
        return [call(name, payload) for name in STEPS]

    with launched(store, in_flight=1):
        DBOS.register_queue("bench", polling_interval_sec=queue_pause)
        pipe.send("ready")
        pipe.recv()


@contextlib.contextmanager
def _dbos_client(store):
    from dbos import DBOSClient

    client = DBOSClient(system_database_url=store if "://" in store else f"sqlite:///{store}")
    try:
        yield client
    finally:
        client.destroy()


def start_to_end(store, samples=20, idle=1.0):
    """From `Client.start` to the end of `wait`, for the four-step saga."""
    with _worker(_serve_sagafsm, store), Client(store) as client:

        def measure(rest):
            rest()
            began = time.monotonic()
            ended = client.wait(client.start(Four, Payload(0)).id, _PATIENCE)
            assert ended.status == "completed"
            return time.monotonic() - began

        return _each_after_idling(measure, samples, idle)


def start_to_end_on_dbos(store, samples=20, idle=1.0):
    """The same through a queue. Both sides poll a hundred times as often as by default."""
    serve = functools.partial(_serve_dbos, queue_pause=0.01)
    with _worker(serve, store), _dbos_client(store) as client:

        def measure(rest):
            rest()
            began = time.monotonic()
            options = {"queue_name": "bench", "workflow_name": "four"}
            handle = client.enqueue(options, Payload(0))
            assert handle.get_result(polling_interval_sec=0.01) == list(STEPS)
            return time.monotonic() - began

        return _each_after_idling(measure, samples, idle)


def signal_to_step(store, samples=20, idle=1.0):
    """From `Client.signal` to the start of the next step's handler."""
    with _worker(_serve_sagafsm, store) as pipe, Client(store) as client:

        def measure(rest):
            id = client.start(Approval, Payload(0)).id
            _time_of("before", pipe)
            rest()
            began = time.monotonic()
            client.signal(id, "approve")
            seconds = _time_of("after", pipe) - began
            assert client.wait(id, _PATIENCE).status == "completed"
            return seconds

        return _each_after_idling(measure, samples, idle)


def signal_to_step_on_dbos(store, samples=20, idle=1.0):
    """From `DBOSClient.send` to the start of the step after `recv`."""
    with _worker(_serve_dbos, store) as pipe, _dbos_client(store) as client:

        def measure(rest):
            options = {"queue_name": "bench", "workflow_name": "approval"}
            handle = client.enqueue(options, Payload(0))
            _time_of("before", pipe)
            rest()
            began = time.monotonic()
            client.send(handle.workflow_id, True, "approve")
            seconds = _time_of("after", pipe) - began
            assert handle.get_result(polling_interval_sec=0.01) == "approved"
            return seconds

        return _each_after_idling(measure, samples, idle)


async def inside_the_runner(store, samples=500):
    """One four-step saga after another, through `Runner.run`."""
    tally, seconds = Tally(), []
    async with Runner([Four], {"p": handlers(tally)}, store) as runner:
        for number in range(samples):
            began = time.monotonic()
            await runner.run(Four, Payload(number))
            seconds.append(time.monotonic() - began)
    tally.verify(samples)
    return latency_of(seconds)


async def idle_percent(store, seconds=6.0):
    """The share of a core that the process of a runner takes, when there is nothing to do."""
    async with Runner([Four], {"p": handlers(Tally())}, store) as runner:
        await asyncio.sleep(1)
        began = time.process_time()
        await asyncio.sleep(seconds)
        percent = 100 * (time.process_time() - began) / seconds
        assert (await runner.run(Four, Payload(0))).status == "completed"
    return percent
