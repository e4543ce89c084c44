"""Test sagas without a store, a broker or a clock."""

from sagafsm.dsl.chart import replay
from sagafsm.testing.simulation import Run, simulate

__all__ = ["Run", "replay", "simulate"]
