"""OpenTelemetry traces and metrics. They are on once the program has set up a provider.

Nothing here records a payload, a result or an exception's message.
"""

import functools
import sys
from collections.abc import Iterable
from types import ModuleType
from typing import Any

import msgspec

from sagafsm.core.machine import Machine
from sagafsm.core.records import ENDED, Entry
from sagafsm.definition import Definition
from sagafsm.errors import StoreError
from sagafsm.messages import Command, Outcome
from sagafsm.stores.protocol import Row, Store

_SCOPE = "sagafsm"
_CALL_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_SAGA_BUCKETS = (0.01, 0.05, 0.25, 1, 5, 30, 120, 600, 3600, 6 * 3600, 86400, 7 * 86400)

_watched: list[Store] = []
"""One gauge serves every runner of the process, as an instrument's name can be taken only once."""


def _is_set_up(provider: object, api: ModuleType) -> bool:
    """Whether a provider records anything. The API's own do not: they stand in until one is set.

    Those are told by their package, because the one for metrics has no public class.
    """
    return not type(provider).__module__.startswith(api.__name__)


def is_tracing() -> bool:
    # A program that has not imported the API has no provider, and need not pay for the import.
    api = sys.modules.get("opentelemetry.trace")
    return api is not None and _is_set_up(api.get_tracer_provider(), api)


def _is_measuring() -> bool:
    api = sys.modules.get("opentelemetry.metrics")
    return api is not None and _is_set_up(api.get_meter_provider(), api)


def for_runner(store: Store) -> "Telemetry | None":
    return Telemetry(store) if is_tracing() or _is_measuring() else None


def begin_saga(definition: Definition, machine: Machine, parent: Any = None) -> None:
    """The saga's root span, under the caller's. It is short: the saga may outlive any process."""
    if not is_tracing():
        return
    from opentelemetry import trace

    facts: dict[str, str | int] = {
        "sagafsm.saga": definition.name,
        "sagafsm.version": definition.version,
        "sagafsm.id": machine.id,
    }
    span = trace.get_tracer(_SCOPE).start_span(f"saga {definition.name}", parent, attributes=facts)
    span.end()
    headers, head = _headers_of(trace.set_span_in_context(span)), machine.head
    head.traceparent, head.tracestate = headers.get("traceparent"), headers.get("tracestate")


@functools.cache
def _propagator() -> Any:
    """The wire format has W3C trace context, whichever propagators the program has chosen."""
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    return TraceContextTextMapPropagator()


def context_of(command: Command) -> Any:
    """The trace context that a command carries. It is empty if that is missing or invalid."""
    headers = {"traceparent": command.traceparent, "tracestate": command.tracestate}
    return _propagator().extract({name: value for name, value in headers.items() if value})


def _headers_of(context: Any) -> dict[str, str]:
    """`traceparent` and `tracestate`, as far as the context has them."""
    headers: dict[str, str] = {}
    _propagator().inject(headers, context)
    return headers


def _stuck(_: object) -> Iterable[Any]:
    from opentelemetry.metrics import Observation

    totals: dict[str, int] = {}
    for store in {store.identity: store for store in _watched}.values():
        try:
            totals |= {saga: totals.get(saga, 0) for saga, _ in store.definitions()}
            for (saga, _, status), count in store.counts(live=True).items():
                totals[saga] = totals.get(saga, 0) + count * (status == "stuck")
        except StoreError:
            return []
    return [Observation(count, {"sagafsm.saga": saga}) for saga, count in totals.items()]


class Telemetry:
    def __init__(self, store: Store) -> None:
        from opentelemetry import context, metrics, trace

        self._context, self._trace, self._store = context, trace, store
        self._tracer, meter = trace.get_tracer(_SCOPE), metrics.get_meter(_SCOPE)
        self._outcomes = meter.create_counter(
            "sagafsm.saga.outcomes", "{saga}", "Sagas that ended or got stuck"
        )
        self._saga_seconds = meter.create_histogram(
            "sagafsm.saga.duration",
            "s",
            "From start to end",
            explicit_bucket_boundaries_advisory=_SAGA_BUCKETS,
        )
        self._attempt_seconds = meter.create_histogram(
            "sagafsm.attempt.duration",
            "s",
            "From dispatch to outcome",
            explicit_bucket_boundaries_advisory=_CALL_BUCKETS,
        )
        meter.create_observable_gauge("sagafsm.saga.stuck", [_stuck], "{saga}", "Sagas stuck now")
        _watched.append(store)

    def close(self) -> None:
        _watched.remove(self._store)

    def adopt(self, definition: Definition, machine: Machine) -> None:
        """Give a trace to a saga that was started without one, if the sampler wants it."""
        if machine.head.traceparent is None:
            begin_saga(definition, machine, self._context.Context())

    def begin_attempt(self, command: Command) -> tuple[Any, Command]:
        """Called in the attempt's own task, where the span stays current for the handler."""
        facts: dict[str, str | int] = {
            "sagafsm.saga": command.saga,
            "sagafsm.id": command.saga_id,
            "sagafsm.participant": command.participant,
            "sagafsm.key": command.key,
            "sagafsm.attempt": command.attempt,
            "sagafsm.compensation": command.key != command.step_key,
        }
        span = self._tracer.start_span(
            command.declaration, context_of(command), self._trace.SpanKind.CLIENT, facts
        )
        context = self._trace.set_span_in_context(span)
        self._context.attach(context)
        if headers := _headers_of(context):
            command = msgspec.structs.replace(
                command, traceparent=headers["traceparent"], tracestate=headers.get("tracestate")
            )
        return span, command

    def end_attempt(
        self, span: Any, command: Command, outcome: Outcome | None, took: float
    ) -> None:
        kind = outcome.kind if outcome else "interrupted"
        span.set_attribute("sagafsm.outcome", kind)
        if kind not in ("succeeded", "pending"):
            span.set_attribute("error.type", (outcome and outcome.reason) or kind)
            span.set_status(self._trace.StatusCode.ERROR)
        span.end()
        facts = {"sagafsm.saga": command.saga, "sagafsm.step": command.declaration}
        self._attempt_seconds.record(took, {**facts, "sagafsm.outcome": kind})

    def committed(self, row: Row, entry: Entry) -> None:
        if entry.kind in ENDED or entry.kind == "stuck":
            facts = {"sagafsm.saga": row.saga, "sagafsm.status": entry.kind}
            self._outcomes.add(1, facts)
            if entry.kind != "stuck":
                self._saga_seconds.record(max(0.0, entry.at - row.created), facts)
