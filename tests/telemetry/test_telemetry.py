"""Traces and metrics, with the real OpenTelemetry SDK."""

import pytest
from opentelemetry import metrics, propagate, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider, sampling
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from sagafsm import PENDING, Client, Rejected, Runner, telemetry
from sagafsm.messages import Outcome
from tests.core.test_batches_and_waits import Parent
from tests.support.helpers import Events
from tests.support.sagas import Data, Recorder, abc, raising

SECRET = "4111-1111"


@pytest.fixture
def spans(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    # The public setter works once in a process, and would leave tracing on for other tests.
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    return exporter.get_finished_spans


@pytest.fixture
def points(monkeypatch):
    reader = InMemoryMetricReader()
    monkeypatch.setattr(metrics._internal, "_METER_PROVIDER", MeterProvider([reader]))
    return lambda: {
        metric.name: metric.data.data_points
        for metric in reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    }


async def test_one_trace_across_restarts_and_children_with_a_span_for_each_attempt(tmp_path, spans):
    async def flaky(data, call):
        with trace.get_tracer("user").start_as_current_span("query"):
            pass
        if call.attempt == 1:
            raise ValueError(SECRET)

    async def pending(data, call):
        return PENDING

    store, events = tmp_path / "sagas.db", Events()
    with trace.get_tracer("user").start_as_current_span("request"), Client(store) as client:
        client.start(Parent, Data(items=(1,), receipt=SECRET), id="x")
    async with Runner([Parent], {"p": Recorder(begin=pending)}, store, events):
        await events.until("pending")
    async with Runner([Parent], {"p": Recorder(b=flaky)}, store) as runner:
        await runner.reply("x", "begin")
        await runner.wait("x")

    names = {span.context.span_id: span.name for span in spans()}
    assert len({span.context.trace_id for span in spans()}) == 1
    assert [(span.name, names[span.parent.span_id]) for span in spans() if span.parent] == [
        ("saga Parent", "request"),
        *[(name, "saga Parent") for name in ("begin", "a")],
        *[("query", "b"), ("b", "saga Parent")] * 2,
        *[(name, "saga Parent") for name in ("c", "finish")],
    ]
    attempts = [span for span in spans() if span.name == "b"]
    assert [span.attributes["sagafsm.outcome"] for span in attempts] == ["doubt", "succeeded"]
    assert [span.status.is_ok for span in attempts] == [False, True]
    assert not any(SECRET in span.to_json() for span in spans())


async def test_metrics_count_outcomes_durations_and_stuck_sagas(points):
    saga, participant = abc(), Recorder()
    async with Runner([saga], {"p": participant}, ":memory:") as runner:
        await runner.run(saga, Data())
        participant.behaviours = dict.fromkeys(("b", "undo_a"), raising(Rejected("no", SECRET)))
        await runner.run(saga, Data(), id="x")
        found = points()
        outcomes = {p.attributes["sagafsm.status"]: p.value for p in found["sagafsm.saga.outcomes"]}
        assert outcomes == {"completed": 1, "stuck": 1}
        assert [point.count for point in found["sagafsm.saga.duration"]] == [1]
        assert sum(point.count for point in found["sagafsm.attempt.duration"]) == 6
        assert [point.value for point in found["sagafsm.saga.stuck"]] == [1]
        assert [point.value for point in found["sagafsm.backlog"]] == [0]
        assert SECRET not in repr(found)
        await runner.pause("shipping")
        [paused] = points()["sagafsm.participant.paused"]
        assert (paused.attributes, paused.value) == ({"sagafsm.participant": "shipping"}, 1)
        await runner.abandon("x", "test")
        assert [point.value for point in points()["sagafsm.saga.stuck"]] == [0]


class Commands(list):
    """A transport that keeps what it is sent."""

    async def open(self, inbox): ...

    async def close(self): ...

    async def send(self, command):
        self.append(command)
        return Outcome("succeeded")


async def commands_of_a_run():
    saga, sent = abc(), Commands()
    async with Runner([saga], {"p": sent}, ":memory:") as runner:
        await runner.run(saga, Data())
    assert len(sent) == 3
    return sent


async def test_a_provider_counts_whatever_its_class_is_called(monkeypatch):
    class ProxyTracerProvider(TracerProvider):
        """Logfire's has this name."""

    monkeypatch.setattr(trace, "_TRACER_PROVIDER", ProxyTracerProvider())
    assert all(command.traceparent for command in await commands_of_a_run())


@pytest.mark.parametrize("provider", [None, trace.NoOpTracerProvider()])
def test_without_a_provider_a_runner_has_no_telemetry(monkeypatch, provider):
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    assert telemetry.for_runner(None) is None


async def test_metrics_alone_make_up_no_trace(points):
    assert not any(command.traceparent for command in await commands_of_a_run())


async def test_the_callers_tracestate_goes_with_every_call(spans):
    caller = propagate.extract({"traceparent": f"00-{'1' * 32}-{'2' * 16}-01", "tracestate": "a=b"})
    with trace.get_tracer("user").start_as_current_span("request", caller):
        sent = await commands_of_a_run()
    assert {(each.traceparent[3:35], each.tracestate) for each in sent} == {("1" * 32, "a=b")}


@pytest.mark.parametrize("is_sampled", [False, True])
async def test_the_sampler_decides_about_a_saga_that_began_untraced(
    tmp_path, monkeypatch, is_sampled
):
    saga, sent = abc(), Commands()
    with Client(tmp_path / "sagas.db") as client:
        client.start(saga, Data(), id="x")
    sampler = sampling.ParentBased(sampling.ALWAYS_ON if is_sampled else sampling.ALWAYS_OFF)
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", TracerProvider(sampler))
    async with Runner([saga], {"p": sent}, tmp_path / "sagas.db") as runner:
        await runner.wait("x")
    assert [int(command.traceparent[-2:], 16) & 1 for command in sent] == [is_sampled] * 3


async def test_a_saga_that_began_untraced_is_one_trace_across_restarts(
    tmp_path, spans, monkeypatch
):
    async def pending(data, call):
        return PENDING

    store, events = tmp_path / "sagas.db", Events()
    with monkeypatch.context() as untraced, Client(store) as client:
        untraced.setattr(trace, "_TRACER_PROVIDER", None)
        client.start(Parent, Data(items=(1,)), id="x")
    async with Runner([Parent], {"p": Recorder(begin=pending)}, store, events):
        await events.until("pending")
    async with Runner([Parent], {"p": Recorder()}, store) as runner:
        await runner.reply("x", "begin")
        await runner.wait("x")
    assert [span.name for span in spans() if not span.parent] == ["saga Parent"]
    assert len({span.context.trace_id for span in spans()}) == 1 < len(spans())
