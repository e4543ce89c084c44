"""`Telemetry`: what a runner tells of its work, as spans and as metrics."""

import functools
from typing import Any

import msgspec

from sagafsm.core.keys import is_compensation_key
from sagafsm.core.machine import Machine
from sagafsm.core.records import Entry
from sagafsm.definition import Definition
from sagafsm.messages import Command, Outcome
from sagafsm.stores.protocol import Row, Store
from sagafsm.telemetry.meters import Meters, registered_sinks
from sagafsm.telemetry.providers import SCOPE, is_measuring, is_tracing
from sagafsm.telemetry.traces import begin_saga, context_from, headers_of

_NO_SPAN = object()
"""What stands for an attempt's span where only metrics are kept."""


def for_runner(store: Store) -> "Telemetry | None":
    """None if nothing would be recorded, because even the API's no-op calls slow a runner."""
    return Telemetry(store) if is_tracing() or is_measuring() or registered_sinks else None


class Telemetry:
    """Records one runner's attempts and outcomes. Close it when the runner stops."""

    def __init__(self, store: Store) -> None:
        self._is_tracing = is_tracing()
        if self._is_tracing:
            from opentelemetry import context, trace

            self._context, self._trace = context, trace
            self._tracer = trace.get_tracer(SCOPE)
            # All calls of an instance have the same parent, and a context never changes.
            self._context_from = functools.lru_cache(maxsize=1024)(context_from)
        self._meters = Meters(store)

    def close(self) -> None:
        self._meters.close()

    def adopt(self, definition: Definition, machine: Machine) -> None:
        """Give a trace to a saga that was started without one, if the sampler wants it."""
        if self._is_tracing and machine.head.traceparent is None:
            begin_saga(definition, machine, self._context.Context())

    def begin_attempt(self, command: Command) -> tuple[Any, Command]:
        """Start an attempt's span. Return it, and the command with the span's trace context.

        Call this in the attempt's own task, where the span then stays current for the handler.
        """
        if not self._is_tracing:
            return _NO_SPAN, command
        attributes: dict[str, str | int] = {
            "sagafsm.saga": command.saga,
            "sagafsm.id": command.saga_id,
            "sagafsm.participant": command.participant,
            "sagafsm.key": command.key,
            "sagafsm.attempt": command.attempt,
            "sagafsm.compensation": is_compensation_key(command.key),
        }
        span = self._tracer.start_span(
            command.declaration,
            context=self._context_from(command.traceparent, command.tracestate),
            kind=self._trace.SpanKind.CLIENT,
            attributes=attributes,
        )
        context = self._trace.set_span_in_context(span)
        self._context.attach(context)
        if headers := headers_of(context):
            command = msgspec.structs.replace(
                command, traceparent=headers["traceparent"], tracestate=headers.get("tracestate")
            )
        return span, command

    def end_attempt(
        self, span: Any, command: Command, outcome: Outcome | None, took: float
    ) -> None:
        """End the span of an attempt that took `took` seconds. `outcome` is None if cut short."""
        kind = outcome.kind if outcome else "interrupted"
        self._meters.record_attempt(command, kind, took)
        if span is _NO_SPAN:
            return
        span.set_attribute("sagafsm.outcome", kind)
        if kind not in ("succeeded", "pending"):
            reason = outcome.reason if outcome else None
            span.set_attribute("error.type", reason or kind)
            span.set_status(self._trace.StatusCode.ERROR)
        span.end()

    def committed(self, row: Row, entry: Entry) -> None:
        """Note a line of history. It is stored by now, so a refused commit counts nothing."""
        self._meters.record_entry(row, entry)
