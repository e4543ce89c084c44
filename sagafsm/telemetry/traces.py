"""A saga's root span, and the trace context that its head stores and its commands carry."""

import functools
from typing import Any

from sagafsm.core.machine import Machine
from sagafsm.definition import Definition
from sagafsm.messages import Command
from sagafsm.telemetry.providers import SCOPE, is_tracing


def begin_saga(definition: Definition, machine: Machine, parent: Any = None) -> None:
    """Record the saga's root span under the caller's, and keep its context in the head.

    The span ends at once, because the saga may outlive any process that could hold it open.
    """
    if not is_tracing():
        return
    from opentelemetry import trace

    attributes: dict[str, str | int] = {
        "sagafsm.saga": definition.name,
        "sagafsm.version": definition.version,
        "sagafsm.id": machine.id,
    }
    span = _tracer(trace.get_tracer_provider()).start_span(
        f"saga {definition.name}", parent, attributes=attributes
    )
    span.end()
    headers = headers_of(trace.set_span_in_context(span))
    machine.head.traceparent = headers.get("traceparent")
    machine.head.tracestate = headers.get("tracestate")


@functools.lru_cache(maxsize=1)
def _tracer(provider: Any) -> Any:
    return provider.get_tracer(SCOPE)


@functools.cache
def _propagator() -> Any:
    """The wire format has W3C trace context, whichever propagators the program has chosen."""
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    return TraceContextTextMapPropagator()


def context_of(command: Command) -> Any:
    """The trace context that a command carries. It is empty if that is missing or invalid."""
    return context_from(command.traceparent, command.tracestate)


def context_from(traceparent: str | None, tracestate: str | None) -> Any:
    headers = {"traceparent": traceparent, "tracestate": tracestate}
    return _propagator().extract({name: value for name, value in headers.items() if value})


def headers_of(context: Any) -> dict[str, str]:
    """`traceparent` and `tracestate`, as far as the context has them."""
    headers: dict[str, str] = {}
    _propagator().inject(headers, context)
    return headers
