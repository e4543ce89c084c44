"""The metrics as OpenTelemetry's instruments."""

import functools
from collections.abc import Callable

from opentelemetry import metrics as api

from sagafsm.telemetry import gauges
from sagafsm.telemetry.metrics import RECORDED, Labels, Metric
from sagafsm.telemetry.providers import SCOPE


class OpenTelemetrySink:
    def __init__(self) -> None:
        meter = api.get_meter(SCOPE)
        self._recorders: dict[Metric, Callable[[float, dict[str, str]], None]] = {}
        for each in RECORDED:
            about = each.name, each.unit, each.description
            if each.kind == "counter":
                self._recorders[each] = meter.create_counter(*about).add
            else:
                self._recorders[each] = meter.create_histogram(
                    *about, explicit_bucket_boundaries_advisory=each.buckets
                ).record
        for each in gauges.ALL:
            observe = functools.partial(_observe, each)
            meter.create_observable_gauge(each.name, [observe], each.unit, each.description)

    def record(self, metric: Metric, labels: Labels, value: float) -> None:
        self._recorders[metric](value, _attributes(metric, labels))


def _observe(metric: Metric, _options: object) -> list[api.Observation]:
    values = gauges.read([metric])[metric]
    return [api.Observation(value, _attributes(metric, labels)) for labels, value in values.items()]


@functools.cache
def _attributes(metric: Metric, labels: Labels) -> dict[str, str]:
    return {f"sagafsm.{name}": each for name, each in zip(metric.labels, labels, strict=True)}
