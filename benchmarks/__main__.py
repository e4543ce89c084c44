"""`make bench`: sagafsm in each use, beside DBOS and against its targets."""

import statistics
import sys
from collections import defaultdict
from importlib import metadata

import click

from benchmarks.harness import Servers, alone, chosen, hardware, print_table
from benchmarks.uses import HEADLINE, USES
from benchmarks.workload import Cost

HEADER = ["Row", "Use", "sagafsm", "Its CPU", "DBOS", "Times DBOS", "Headlines", "Target"]


def measure(names, runs, *, with_dbos):
    """What each run gave, by row and contender. They take turns, so a change in load hits all."""
    results = defaultdict(list)
    with Servers() as servers:
        for run in range(runs):
            for name in names:
                use = USES[name]
                click.echo(f"Run {run + 1} of {runs}: {name}", err=True)
                options = {"broker": servers.rabbitmq.url} if use.needs_broker else {}
                for contender, function in (("ours", use.ours), ("dbos", with_dbos and use.dbos)):
                    if function:
                        with servers.new_store(use.database) as store:
                            results[name, contender].append(alone(function, store, **options))
    return results


def median_cost(costs):
    return Cost(*map(statistics.median, zip(*costs, strict=True))) if costs else None


def throughput_line(use, ours, dbos, headline):
    """The row's figures, and each of its targets with whether it is met."""
    ours, dbos = median_cost(ours), median_cost(dbos)
    headlines, targets = ours.seconds / headline.seconds, {}
    if use.times_headline:
        targets[f"at most {use.times_headline} headlines"] = headlines <= use.times_headline
    beside = ["", ""]
    if dbos:
        times = dbos.seconds / ours.seconds
        beside = [f"{1 / dbos.seconds:,.0f}/s", f"{times:.1f}"]
        targets[f"{use.times_dbos} times DBOS"] = times >= use.times_dbos
    figures = [f"{1 / ours.seconds:,.0f}/s", f"{ours.cpu * 1000:.2f} ms", *beside]
    return [*figures, f"{headlines:.1f}"], targets


@click.command(epilog=f"Rows: {', '.join(USES)}.")
@click.argument("rows", nargs=-1)
@click.option("--runs", type=click.IntRange(1), default=3, help="A figure is the median of these.")
@click.option("--dbos/--no-dbos", default=True, help="Without it, its targets are not judged.")
def main(rows, runs, dbos):
    """Measure these ROWS, or all. The exit status is 1 if a target is missed.

    The headline is always measured too: "Headlines" is a saga's time in multiples of it.
    """
    names = chosen([HEADLINE, *rows] if rows else [], USES)
    results = measure(names, runs, with_dbos=dbos)
    headline = median_cost(results[HEADLINE, "ours"])
    lines, all_met = [], True
    for name in names:
        use = USES[name]
        figures, targets = throughput_line(
            use, results[name, "ours"], results[name, "dbos"], headline
        )
        verdicts = [f"{target}: {'met' if met else 'MISSED'}" for target, met in targets.items()]
        lines.append([name, use.title, *figures, "; ".join(verdicts)])
        all_met &= all(targets.values())
    rival = f", DBOS {metadata.version('dbos')}" if dbos else ""
    print(f"Medians of {runs}. {hardware()}{rival}.\n")
    print_table(HEADER, lines, text_columns={0, 1, 7})
    sys.exit(0 if all_met else 1)


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
