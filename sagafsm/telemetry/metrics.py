"""Every metric, defined once for OpenTelemetry and for Prometheus."""

from typing import Literal, Protocol

import attrs

Labels = tuple[str, ...]
"""The values of a metric's labels, in their order."""

_CALL_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_SAGA_BUCKETS = (0.01, 0.05, 0.25, 1, 5, 30, 120, 600, 3600, 6 * 3600, 86400, 7 * 86400)


@attrs.frozen(eq=False)
class Metric:
    """Its name and unit are OpenTelemetry's. No label may hold an id or a payload."""

    name: str
    kind: Literal["counter", "histogram", "gauge"]
    unit: str
    description: str
    labels: tuple[str, ...]
    buckets: tuple[float, ...] = ()


class Sink(Protocol):
    """A library that keeps metrics."""

    def record(self, metric: Metric, labels: Labels, value: float) -> None:
        """Add to a counter, or put a value in a histogram."""


OUTCOMES = Metric(
    "sagafsm.saga.outcomes",
    "counter",
    "{saga}",
    "Sagas that ended or got stuck",
    ("saga", "status"),
)
SAGA_DURATION = Metric(
    "sagafsm.saga.duration",
    "histogram",
    "s",
    "From start to end",
    ("saga", "status"),
    _SAGA_BUCKETS,
)
ATTEMPT_DURATION = Metric(
    "sagafsm.attempt.duration",
    "histogram",
    "s",
    "From dispatch to outcome",
    ("saga", "step", "outcome"),
    _CALL_BUCKETS,
)
COMMAND_DURATION = Metric(
    "sagafsm.command.duration",
    "histogram",
    "s",
    "From a command's arrival at a served participant to its outcome",
    ("participant", "command", "outcome"),
    _CALL_BUCKETS,
)
RECORDED = OUTCOMES, SAGA_DURATION, ATTEMPT_DURATION, COMMAND_DURATION
"""The metrics of what this process has done."""

STUCK = Metric("sagafsm.saga.stuck", "gauge", "{saga}", "Sagas stuck now", ("saga",))
BACKLOG = Metric(
    "sagafsm.backlog",
    "gauge",
    "{saga}",
    "Sagas that wait for their turn at the participant or, if that is empty, for a runner",
    ("saga", "participant"),
)
BACKLOG_AGE = Metric(
    "sagafsm.backlog.age",
    "gauge",
    "s",
    "How long the oldest in the backlog has waited",
    ("saga", "participant"),
)
PAUSED = Metric(
    "sagafsm.participant.paused",
    "gauge",
    "{participant}",
    "1 for each participant that is paused",
    ("participant",),
)
