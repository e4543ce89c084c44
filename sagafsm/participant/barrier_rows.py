"""The barrier's `Row`, for tests/project/test_chaos.py."""

from sagafsm.participant.barrier.rules import Row

__all__ = ["Row"]
