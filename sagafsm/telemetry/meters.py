"""Records what happens in each library of metrics that the program has set up."""

from sagafsm.core.records import ENDED, Entry
from sagafsm.messages import Command
from sagafsm.stores.protocol import Row, Store
from sagafsm.telemetry import gauges, metrics
from sagafsm.telemetry.metrics import Labels, Metric, Sink
from sagafsm.telemetry.providers import is_measuring

registered_sinks: list[Sink] = []
"""The libraries besides OpenTelemetry, which is looked for each time."""


class Meters:
    """The metrics of one runner, observer or served participant. The gauges are its `store`'s."""

    def __init__(self, store: Store | None = None) -> None:
        self._store, self._sinks = store, list(registered_sinks)
        if is_measuring():
            from sagafsm.telemetry.otel import OpenTelemetrySink

            self._sinks.append(OpenTelemetrySink())
        if store is not None:
            gauges.watched.append(store)

    def close(self) -> None:
        if self._store is not None:
            gauges.watched.remove(self._store)

    def record_attempt(self, command: Command, outcome_kind: str, seconds: float) -> None:
        labels = command.saga, command.declaration, outcome_kind
        self._record(metrics.ATTEMPT_DURATION, labels, seconds)

    def record_command(self, command: Command, outcome_kind: str, seconds: float) -> None:
        labels = command.participant, command.name, outcome_kind
        self._record(metrics.COMMAND_DURATION, labels, seconds)

    def record_entry(self, row: Row, entry: Entry) -> None:
        """Count a saga that has ended or got stuck. Other entries of the history are ignored."""
        has_ended = entry.kind in ENDED
        if has_ended or entry.kind == "stuck":
            labels = row.saga, entry.kind
            self._record(metrics.OUTCOMES, labels, 1)
            if has_ended:
                self._record(metrics.SAGA_DURATION, labels, max(0.0, entry.at - row.created))

    def _record(self, metric: Metric, labels: Labels, value: float) -> None:
        for sink in self._sinks:
            sink.record(metric, labels, value)
