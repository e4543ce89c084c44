"""The kinds of row in `make bench`. Each says what to measure, and judges the results."""

import statistics
from collections.abc import Callable
from typing import Any, NamedTuple

HEADLINE = "sqlite"

Measure = Callable[..., Any]
"""It takes a store, asserts that its work was done, and returns its figures."""


class Line(NamedTuple):
    """A row as it is printed."""

    ours: str
    targets: dict[str, bool]
    """Each target in words, and whether it is met."""
    cpu: str = ""
    dbos: str = ""
    times_dbos: str = ""
    headlines: str = ""


def medians(runs):
    """The median of each field of these named tuples, or None if there are none."""
    return type(runs[0])(*map(statistics.median, zip(*runs, strict=True))) if runs else None


class Throughput(NamedTuple):
    """Each measure gives the `Cost` of a saga."""

    title: str
    measures: dict[str, Measure]
    most_headlines: float | None = None
    times_dbos: float = 2
    database: str = "SQLite"
    needs_broker: bool = False
    is_repeated = True

    def line(self, results, headline):
        ours, dbos = medians(results["ours"]), medians(results["dbos"])
        headlines = ours.seconds / headline.seconds
        line = Line(_rate(ours), {}, f"{ours.cpu * 1000:.2f} ms", headlines=f"{headlines:.1f}")
        if most := self.most_headlines:
            line.targets[f"at most {most} headlines"] = headlines <= most
        if dbos is None:
            return line
        times = dbos.seconds / ours.seconds
        line.targets[f"{self.times_dbos} times DBOS"] = times >= self.times_dbos
        return line._replace(dbos=_rate(dbos), times_dbos=f"{times:.1f}")


class Delay(NamedTuple):
    """Each measure gives a `Latency`, from many samples."""

    title: str
    measures: dict[str, Measure]
    database: str
    most_insides: float | None = None
    """The median's bound, in multiples of that of the measure "inside"."""
    needs_broker = is_repeated = False

    def line(self, results, headline):
        ours, dbos = medians(results["ours"]), medians(results["dbos"])
        line = Line(_latency(ours), {})
        if most := self.most_insides:
            inside = medians(results["inside"]).median
            target = f"at most {most} times the {inside:.2f} ms inside the runner"
            line.targets[target] = ours.median <= most * inside
        if dbos is None:
            return line
        line.targets["no later than DBOS"] = ours.median <= dbos.median
        return line._replace(dbos=_latency(dbos), times_dbos=f"{dbos.median / ours.median:.1f}")


class Idle(NamedTuple):
    """The measure gives a percentage of one core."""

    title: str
    measures: dict[str, Measure]
    database: str
    most_percent: float = 2
    needs_broker = is_repeated = False

    def line(self, results, headline):
        [percent] = results["ours"]
        return Line(f"{percent:.1f}%", {f"under {self.most_percent}%": percent < self.most_percent})


def _rate(cost):
    return f"{1 / cost.seconds:,.0f}/s"


def _latency(latency):
    return f"{latency.median:.1f}, {latency.p95:.1f} ms"
