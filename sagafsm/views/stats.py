"""What `Client.stats` returns, and the words for its figures."""

from collections import Counter
from datetime import datetime

import attrs

from sagafsm.definition import Transition

UNDO = "undo "
"""The undo of a sub-saga has no declaration, so its name is this and the sub-saga's."""
_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1), ("ms", 0.001))


@attrs.frozen
class StepStats:
    """The figures of one step or compensation."""

    calls: int
    """Each item of an `each`, and each turn of a loop, is a call of its own."""
    attempts: int
    failures: Counter[str]
    """The attempts that failed, by reason, commonest first."""
    p50: float | None
    """The seconds from sending an attempt to its outcome. None if no attempt has had one."""
    p95: float | None

    @property
    def failed(self) -> int:
        return self.failures.total()

    @property
    def failure_rate(self) -> float:
        """The share of the attempts that failed, from 0 to 1."""
        return self.failed / self.attempts


@attrs.frozen
class Stats:
    """How a saga has fared. A status, a state or a step that has nothing to count is left out."""

    saga: str
    version: int | None
    """None for all versions."""
    since: datetime | None
    at: datetime
    """When the figures were taken, on the store's clock."""
    outcomes: Counter[str]
    """By status: the instances that ended in the period, and all that have not ended."""
    states: Counter[str]
    """Where the instances that have not ended are now."""
    stuck: Counter[str]
    """Those of `states` that are stuck."""
    steps: dict[str, StepStats]
    """Steps and compensations by name, in the order of their declarations."""
    estimated: bool
    """Whether `steps` comes from a sample. The other figures are always exact."""
    notes: list[str]
    """Sentences that say what is an estimate, and what the figures leave out."""


def undo_name(transition: Transition) -> str:
    """The name under which `Stats.steps` has the calls that undo this transition."""
    return transition.compensation.name if transition.compensation else UNDO + transition.name


def title_text(stats: Stats) -> str:
    version = "" if stats.version is None else f" v{stats.version}"
    return f"{stats.saga}{version}, {period_text(stats)}"


def period_text(stats: Stats) -> str:
    if stats.since is None:
        return f"up to {stats.at:%Y-%m-%d %H:%M} UTC"
    return f"from {stats.since:%Y-%m-%d %H:%M} to {stats.at:%Y-%m-%d %H:%M} UTC"


def count_text(count: int, estimated: bool = False) -> str:
    """An estimate has a tilde, and no more than three digits that count."""
    return f"~{round(count, 3 - len(str(count))):,}" if estimated else f"{count:,}"


def counted(count: int, noun: str, estimated: bool = False) -> str:
    return f"{count_text(count, estimated)} {noun}{'' if count == 1 else 's'}"


def seconds_text(seconds: float | None) -> str:
    """A length of time in a few characters, such as "12 ms" or "1.5 h"."""
    if seconds is None:
        return "-"
    for unit, size in _UNITS:
        if (amount := seconds / size) >= 1:
            return f"{amount:,.0f} {unit}" if amount >= 9.95 else f"{amount:.2g} {unit}"
    return "<1 ms"


def percent_text(share: float) -> str:
    """A share that is neither none nor all is never rounded to 0% or 100%."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.99 < share < 1:
        return ">99%"
    return f"{share:.0%}" if share >= 0.0995 else f"{share * 100:.1f}".removesuffix(".0") + "%"
