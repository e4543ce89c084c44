"""The metrics in `prometheus_client`'s default registry, beside the app's own."""

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Iterator

from sagafsm.errors import MissingExtra
from sagafsm.telemetry import gauges, meters
from sagafsm.telemetry.metrics import RECORDED, Labels, Metric

try:
    from prometheus_client import REGISTRY, Counter, Gauge, Histogram
    from prometheus_client.core import GaugeMetricFamily
    from prometheus_client.registry import Collector
except ImportError:
    raise MissingExtra("Serving probes and metrics", "prometheus") from None

_SCRAPE_WAIT_SECONDS = 1.0
"""How long a scrape waits for the store. After that it gets the reading before."""
STALE_SECONDS = 10.0
"""Once a reading has been under way for this long, the one before it is not shown either."""
_REST_FOR_EACH_SECOND = 20
"""A store rests this many times as long as a reading took, so scrapes use 5% of its time."""
_LONGEST_REST_SECONDS = 30.0


@functools.cache
def register() -> None:
    """Keep the metrics of every runner that starts from now on. Calling it again does nothing."""
    meters.registered_sinks.append(_PrometheusSink())
    REGISTRY.register(_StoreCollector())


def register_readiness(is_ready: Callable[[], bool]) -> None:
    """Add the verdict of /readyz, which Prometheus does not ask by itself."""
    Gauge("sagafsm_ready", "1 while /readyz answers 200").set_function(is_ready)


def _name_of(metric: Metric) -> str:
    return metric.name.replace(".", "_") + ("_seconds" if metric.unit == "s" else "")


class _PrometheusSink:
    def __init__(self) -> None:
        self._families = {
            each: Counter(_name_of(each), each.description, each.labels)
            if each.kind == "counter"
            else Histogram(_name_of(each), each.description, each.labels, buckets=each.buckets)
            for each in RECORDED
        }
        self._recorders: dict[tuple[Metric, Labels], Callable[[float], None]] = {}
        """`labels()` takes longer than the recording itself, so its results are kept."""

    def record(self, metric: Metric, labels: Labels, value: float) -> None:
        if (record := self._recorders.get((metric, labels))) is None:
            series = self._families[metric].labels(*labels)
            record = series.inc if isinstance(series, Counter) else series.observe
            self._recorders[metric, labels] = record
        record(value)


class _StoreCollector(Collector):
    """Reads the gauges on one thread of its own, however many scrapes come or the store hangs."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._latest: gauges.Readings = {}
        self._is_read = threading.Event()
        self._is_read.set()
        self._began = self._rests_until = 0.0

    def describe(self) -> Iterator[GaugeMetricFamily]:
        """With this, registering does not read the store."""
        return _families({})

    def collect(self) -> Iterator[GaugeMetricFamily]:
        with self._lock:
            if self._is_read.is_set() and time.monotonic() >= self._rests_until:
                self._begin_reading()
        is_read = self._is_read.wait(self._began + _SCRAPE_WAIT_SECONDS - time.monotonic())
        is_stale = not is_read and time.monotonic() - self._began > STALE_SECONDS
        return _families({} if is_stale else self._latest)

    def _begin_reading(self) -> None:
        self._began = time.monotonic()
        self._is_read.clear()
        try:
            threading.Thread(target=self._read, name="sagafsm-metrics", daemon=True).start()
        except RuntimeError:  # The process is out of threads.
            self._latest = {}
            self._is_read.set()

    def _read(self) -> None:
        readings: gauges.Readings = {}
        # A store may raise anything once it is closed, which can happen during a reading.
        with contextlib.suppress(Exception):
            readings = gauges.read()
        now = time.monotonic()
        rest = min((now - self._began) * _REST_FOR_EACH_SECOND, _LONGEST_REST_SECONDS)
        self._latest, self._rests_until = readings, now + (rest if any(readings.values()) else 0)
        self._is_read.set()


def _families(readings: gauges.Readings) -> Iterator[GaugeMetricFamily]:
    for metric in gauges.ALL:
        family = GaugeMetricFamily(_name_of(metric), metric.description, labels=metric.labels)
        for labels, value in readings.get(metric, {}).items():
            family.add_metric(labels, value)
        yield family
