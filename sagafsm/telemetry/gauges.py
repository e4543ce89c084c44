"""The gauges, which are read from the stores that this process has open."""

from collections.abc import Callable, Iterable

from sagafsm.errors import StoreError
from sagafsm.stores.lines import KeepsLines
from sagafsm.stores.protocol import Store
from sagafsm.telemetry.metrics import BACKLOG, BACKLOG_AGE, PAUSED, STUCK, Labels, Metric

Readings = dict[Metric, dict[Labels, float]]

watched: list[Store] = []
"""The stores of this process's runners. They share the gauges, as a name can be used only once."""


def _add_stuck(store: Store, readings: Readings) -> None:
    stuck = readings[STUCK]
    for saga, _ in store.definitions():  # A saga with nothing stuck reports 0, to clear an alert.
        stuck.setdefault((saga,), 0)
    for (saga, _, status), count in store.counts(live=True).items():
        stuck[saga,] = stuck.get((saga,), 0) + (count if status == "stuck" else 0)


def _add_backlog(store: Store, readings: Readings) -> None:
    if not isinstance(store, KeepsLines):
        return
    counts, ages = readings[BACKLOG], readings[BACKLOG_AGE]
    for saga, _ in store.definitions():
        counts.setdefault((saga, ""), 0)
        ages.setdefault((saga, ""), 0)
    for each in store.backlog():
        labels = each.saga[0], each.participant or ""
        counts[labels] = counts.get(labels, 0) + each.count
        ages[labels] = max(ages.get(labels, 0), store.now() - each.since)


def _add_pauses(store: Store, readings: Readings) -> None:
    if isinstance(store, KeepsLines):
        readings[PAUSED] |= {(each.participant,): 1 for each in store.pauses()}


_READERS: dict[Metric, Callable[[Store, Readings], None]] = {
    STUCK: _add_stuck,
    BACKLOG: _add_backlog,
    BACKLOG_AGE: _add_backlog,
    PAUSED: _add_pauses,
}
ALL = tuple(_READERS)


def read(wanted: Iterable[Metric] = ALL) -> Readings:
    """This blocks. It gives no values while a store is down, rather than some that are too low."""
    readings: Readings = {metric: {} for metric in ALL}
    readers = dict.fromkeys(_READERS[metric] for metric in wanted)
    try:
        for store in {store.identity: store for store in list(watched)}.values():
            for add in readers:
                add(store, readings)
    except StoreError:
        return {metric: {} for metric in ALL}
    return readings
