"""Test sagas without a store, a broker or a clock."""

from sagafsm.dsl.chart import replay
from sagafsm.testing.simulation import Run, simulate
from sagafsm.testing.store_conformance import StoreConformance

__all__ = ["Run", "StoreConformance", "replay", "simulate"]
