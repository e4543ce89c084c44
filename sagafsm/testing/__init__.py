"""Test sagas without a store, a broker or a clock."""

from sagafsm.dsl.chart import replay
from sagafsm.testing.conformance.stores import StoreConformance
from sagafsm.testing.conformance.transports import TransportConformance
from sagafsm.testing.exploration import explore
from sagafsm.testing.races import explore_together
from sagafsm.testing.search import Inconclusive, Report, ScenarioFailed
from sagafsm.testing.simulation import Run, simulate
from sagafsm.testing.virtual_clock import VirtualClock

__all__ = [
    "Inconclusive",
    "Report",
    "Run",
    "ScenarioFailed",
    "StoreConformance",
    "TransportConformance",
    "VirtualClock",
    "explore",
    "explore_together",
    "replay",
    "simulate",
]
