"""Adds attempts up to each step's figures. In a sample, an attempt stands for many."""

import bisect
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable

from sagafsm.client.stats.attempts import Attempt
from sagafsm.views.stats import StepStats


class Tally:
    """One step's attempts so far."""

    def __init__(self) -> None:
        self.calls = self.attempts = 0.0
        self.failures: defaultdict[str, float] = defaultdict(float)
        self.seconds: list[float] = []
        self.weights: list[float] = []
        """One for each of `seconds`."""

    def figures(self) -> StepStats:
        p50, p95 = self._percentiles(50, 95)
        commonest = sorted(self.failures.items(), key=lambda each: (-each[1], each[0]))
        failures = Counter({reason: round(weight) for reason, weight in commonest})
        # Rounding must not leave more failures than attempts.
        attempts = max(round(self.attempts), failures.total())
        return StepStats(round(self.calls), attempts, failures, p50, p95)

    def _percentiles(self, *percents: int) -> list[float | None]:
        """Each is the shortest time within which that many percent of the attempts ended."""
        if not self.seconds:
            return [None for _ in percents]
        order = sorted(range(len(self.seconds)), key=self.seconds.__getitem__)
        so_far = list(itertools.accumulate(map(self.weights.__getitem__, order)))
        ranks = [bisect.bisect_left(so_far, so_far[-1] * percent / 100) for percent in percents]
        return [round(self.seconds[order[rank]], 6) for rank in ranks]


class Tallies:
    """The attempts of all steps since a time."""

    def __init__(self, since: float | None) -> None:
        self._since = -math.inf if since is None else since
        self.by_step: defaultdict[str, Tally] = defaultdict(Tally)

    def add(self, attempts: Iterable[Attempt], weight: float) -> None:
        for attempt in attempts:
            if attempt.at < self._since:
                continue
            tally = self.by_step[attempt.step]
            tally.attempts += weight
            if attempt.is_latest:
                tally.calls += weight
            if attempt.failure is not None:
                tally.failures[attempt.failure] += weight
            if attempt.seconds is not None:
                tally.seconds.append(attempt.seconds)
                tally.weights.append(weight)
