"""Test sagas without a store, a broker or a clock."""

from sagafsm.dsl.chart import replay
from sagafsm.testing.exploration import Inconclusive, Report, ScenarioFailed, explore
from sagafsm.testing.simulation import Run, simulate
from sagafsm.testing.store_conformance import StoreConformance
from sagafsm.testing.transport_conformance import TransportConformance

__all__ = [
    "Inconclusive",
    "Report",
    "Run",
    "ScenarioFailed",
    "StoreConformance",
    "TransportConformance",
    "explore",
    "replay",
    "simulate",
]
