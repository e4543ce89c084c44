"""Scrapes put little load on a store, and do not wait for one that hangs."""

import threading

import pytest

from sagafsm.telemetry import gauges, prometheus
from sagafsm.telemetry.metrics import STUCK
from tests.support.helpers import eventually


class Readings:
    """Stands in for `gauges.read`. Each reading waits for `may_end`, and gives its own number."""

    def __init__(self):
        self.count, self.may_end = 0, threading.Event()

    def __call__(self):
        self.count += 1
        self.may_end.wait()
        return {STUCK: {("abc",): self.count}}


@pytest.fixture
def readings(monkeypatch):
    monkeypatch.setattr(gauges, "read", readings := Readings())
    monkeypatch.setattr(prometheus, "_SCRAPE_WAIT_SECONDS", 0.01)
    yield readings
    readings.may_end.set()


def scrape(collector):
    return [sample.value for family in collector.collect() for sample in family.samples]


def test_a_slow_reading_is_made_once_and_reused(readings, monkeypatch):
    monkeypatch.setattr(prometheus, "_REST_FOR_EACH_SECOND", 10_000)
    collector = prometheus._StoreCollector()
    assert [scrape(collector) for _ in range(5)] == [[]] * 5
    readings.may_end.set()
    eventually(lambda: scrape(collector))
    assert [scrape(collector) for _ in range(5)] == [[1]] * 5
    assert readings.count == 1


def test_the_last_reading_is_shown_only_until_the_store_has_hung_for_long(readings, monkeypatch):
    monkeypatch.setattr(prometheus, "_REST_FOR_EACH_SECOND", 0)
    collector = prometheus._StoreCollector()
    readings.may_end.set()
    eventually(lambda: scrape(collector))
    readings.may_end.clear()
    eventually(lambda: scrape(collector) == [readings.count - 1])
    monkeypatch.setattr(prometheus, "STALE_SECONDS", 0)
    assert scrape(collector) == []
