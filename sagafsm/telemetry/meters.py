"""The metrics: how sagas end, how long they and their attempts take, and how many are stuck."""

from collections.abc import Iterable
from typing import Any

from sagafsm.core.records import ENDED, Entry
from sagafsm.errors import StoreError
from sagafsm.messages import Command
from sagafsm.stores.protocol import Row, Store
from sagafsm.telemetry.providers import SCOPE

_CALL_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_SAGA_BUCKETS = (0.01, 0.05, 0.25, 1, 5, 30, 120, 600, 3600, 6 * 3600, 86400, 7 * 86400)

_watched_stores: list[Store] = []
"""The stores of this process's runners. They share one gauge, as its name can be used only once."""


class Meters:
    """One runner's instruments."""

    def __init__(self, store: Store) -> None:
        from opentelemetry import metrics

        self._store = store
        meter = metrics.get_meter(SCOPE)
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
        meter.create_observable_gauge(
            "sagafsm.saga.stuck", [_observe_stuck], "{saga}", "Sagas stuck now"
        )
        _watched_stores.append(store)

    def close(self) -> None:
        _watched_stores.remove(self._store)

    def record_attempt(self, command: Command, outcome_kind: str, seconds: float) -> None:
        attributes = {
            "sagafsm.saga": command.saga,
            "sagafsm.step": command.declaration,
            "sagafsm.outcome": outcome_kind,
        }
        self._attempt_seconds.record(seconds, attributes)

    def record_entry(self, row: Row, entry: Entry) -> None:
        """Count a saga that has ended or got stuck. Other entries of the history are ignored."""
        has_ended = entry.kind in ENDED
        if has_ended or entry.kind == "stuck":
            attributes = {"sagafsm.saga": row.saga, "sagafsm.status": entry.kind}
            self._outcomes.add(1, attributes)
            if has_ended:
                self._saga_seconds.record(max(0.0, entry.at - row.created), attributes)


def _observe_stuck(_options: object) -> Iterable[Any]:
    """The gauge's callback. It reports nothing while a store is down, rather than too few."""
    from opentelemetry.metrics import Observation

    stuck_by_saga: dict[str, int] = {}
    distinct_stores = {store.identity: store for store in _watched_stores}
    for store in distinct_stores.values():
        try:
            definitions, counts = store.definitions(), store.counts(live=True)
        except StoreError:
            return []
        for saga, _ in definitions:  # A saga with nothing stuck reports 0, which clears an alert.
            stuck_by_saga.setdefault(saga, 0)
        for (saga, _, status), count in counts.items():
            stuck_by_saga.setdefault(saga, 0)
            if status == "stuck":
                stuck_by_saga[saga] += count
    return [Observation(count, {"sagafsm.saga": saga}) for saga, count in stuck_by_saga.items()]
