"""`make bench`: sagafsm in each use, beside DBOS and against its targets."""

import sys
from collections import defaultdict
from importlib import metadata

import click

from benchmarks.harness import Servers, alone, chosen, hardware, print_table
from benchmarks.rows import HEADLINE, medians
from benchmarks.uses import USES

HEADER = ["Row", "Use", "sagafsm", "Its CPU", "DBOS", "Times DBOS", "Headlines", "Target"]
LEGEND = """\
A rate is in sagas a second, and the CPU time is for one saga. "Headlines" is a saga's time in
multiples of the first row's. A latency is the median and the 95th percentile, on a worker that has
been idle for a second."""


def measure(names, runs, *, with_dbos):
    """What each run gave, by row and measure. They take turns, so a change in load hits all."""
    results = {name: defaultdict(list) for name in names}
    with Servers() as servers:
        for run in range(runs):
            for name in names:
                use = USES[name]
                options = {"broker": servers.rabbitmq.url} if use.needs_broker else {}
                for label, function in use.measures.items():
                    if _is_due(use, label, run) and (with_dbos or label != "dbos"):
                        click.echo(f"Run {run + 1} of {runs}: {name}, {label}", err=True)
                        with servers.new_store(use.database) as store:
                            results[name][label].append(alone(function, store, **options))
    return results


def _is_due(use, label, run):
    """DBOS takes long, so it runs again only in the rows whose one target is set against it."""
    return run == 0 or (use.is_repeated and not (label == "dbos" and use.most_headlines))


@click.command(epilog=f"Rows: {', '.join(USES)}.")
@click.argument("rows", nargs=-1)
@click.option("--runs", type=click.IntRange(1), default=3, help="A rate is the median of these.")
@click.option("--dbos/--no-dbos", default=True, help="Without it, its targets are not judged.")
def main(rows, runs, dbos):
    """Measure these ROWS, or all, and the headline. The exit status is 1 if a target is missed."""
    rival = f", DBOS {metadata.version('dbos')}" if dbos else ""
    results = measure(chosen([HEADLINE, *rows] if rows else [], USES), runs, with_dbos=dbos)
    headline = medians(results[HEADLINE]["ours"])
    lines = {name: USES[name].line(own, headline) for name, own in results.items()}
    print(f"Medians of {runs}. {hardware()}{rival}.\n")
    print_table(HEADER, [_cells(*each) for each in lines.items()], text_columns={0, 1, 7})
    print(f"\n{LEGEND}")
    sys.exit(0 if all(met for line in lines.values() for met in line.targets.values()) else 1)


def _cells(name, line):
    verdicts = [f"{target}: {'met' if met else 'MISSED'}" for target, met in line.targets.items()]
    figures = line.ours, line.cpu, line.dbos, line.times_dbos, line.headlines
    return [name, USES[name].title, *figures, "; ".join(verdicts)]


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
