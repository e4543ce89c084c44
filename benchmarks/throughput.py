"""sagafsm, DBOS and a bare write loop, side by side: `make bench`."""

import contextlib
import statistics
import sys
from importlib import metadata

import click

from benchmarks.harness import alone, hardware, sqlite_file
from benchmarks.rivals import on_bare_loop, on_dbos
from benchmarks.workload import on_sagafsm
from tests.support.servers import Postgres

TARGETS = {("SQLite", 200): 25, ("SQLite", 1): 3, ("PostgreSQL", 200): 12, ("PostgreSQL", 1): 2}
# How many sagas each runs, one at a time and with 200 in flight: a few seconds' worth.
CONTENDERS = {on_sagafsm: (2000, 20_000), on_dbos: (500, 800), on_bare_loop: (2000, 40_000)}


@click.command()
@click.option("--runs", default=3, show_default=True, help="Each figure is the median of these.")
def main(runs):
    print(f"Sagas a second, medians of {runs}. {hardware()}, DBOS {metadata.version('dbos')}.\n")
    print("| Store | In flight | sagafsm | DBOS | Bare loop | Times DBOS | Target |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    all_met = True
    with Postgres() as postgres:
        for (database, in_flight), target in TARGETS.items():
            rates = {contender: [] for contender in CONTENDERS}
            for _ in range(runs):  # In turns, so that a change in the machine's load hits all.
                for contender, sizes in CONTENDERS.items():
                    with (
                        sqlite_file()
                        if database == "SQLite"
                        else contextlib.nullcontext(postgres.new_database())
                    ) as store:
                        rate = alone(contender, store, sizes[in_flight > 1], in_flight)
                    rates[contender].append(rate)
            ours, dbos, bare = map(statistics.median, rates.values())
            all_met &= (met := ours / dbos >= target)
            print(
                f"| {database} | {in_flight} | {ours:,.0f} | {dbos:,.0f} | {bare:,.0f} "
                f"| {ours / dbos:.1f} | {target}: {'met' if met else 'MISSED'} |",
                flush=True,
            )
    sys.exit(0 if all_met else 1)


if __name__ == "__main__":
    main()
