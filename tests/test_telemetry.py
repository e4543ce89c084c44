"""Traces and metrics, with the real OpenTelemetry SDK."""

import pytest
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from sagafsm import PENDING, Client, Rejected, Runner
from tests.sagas import Data, Recorder, abc, raising
from tests.support import Events
from tests.test_batches_and_waits import Parent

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
        assert SECRET not in repr(found)
        await runner.abandon("x", "test")
        assert [point.value for point in points()["sagafsm.saga.stuck"]] == [0]
