"""What one unit of work costs, at a usual size and at ten times that.

It compares processor time, which other work on the machine disturbs little. On PostgreSQL that
leaves out the server's, so read the elapsed times there too.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import click

from benchmarks import features
from benchmarks.harness import Servers, alone, chosen, hardware, print_table

MOST_GROWTH = 1.5
"""A larger store has deeper trees and a colder cache, so a unit may cost a little more."""


class Row(NamedTuple):
    unit: str
    size: int
    measure: Callable[..., Any]
    """Takes a store and a size, asserts its work, and gives the `Cost` of one unit."""


ROWS = {
    "lock-queue": Row("an instance queued on one key", 300, partial(features.locks, keys=1)),
    "lock-own": Row("an instance with its own key", 1000, features.locks),
    "index": Row("a saga that changes an indexed field", 1000, features.indexing),
    "find": Row("a find(where=) among so many", 1000, features.finding),
    "webhooks": Row("a reply(ref=), with so many pending", 500, features.webhooks),
    "throttle": Row("a saga queued at a throttle", 500, features.throttled),
    "encryption": Row("an encrypted saga", 1000, features.encrypted),
    "checkpoints": Row("a turn with a checkpoint", 300, partial(features.shape, "checkpoint loop")),
    "loop": Row("a turn of a loop", 500, partial(features.shape, "loop")),
    "timer-loop": Row("a turn that rests on a timer", 300, partial(features.shape, "timer loop")),
    "many-loops": Row("a turn of one of 100 such loops", 30, features.many_loops),
    "retries": Row("an attempt of one step", 200, partial(features.shape, "retries")),
    "each": Row("an item of an each", 2000, partial(features.shape, "each")),
    "each-saturated": Row("an item of one of 40 at once", 100, features.saturated_batches),
    "children": Row("a child", 500, partial(features.shape, "children")),
    "explore-together": Row("a call in about so many scenarios", 300, features.exploring),
    "stats": Row("an instance in exact stats", 1000, features.stats),
    "diff": Row("a step of a saga that is compared", 45, features.comparing),
}
HEADER = ["Row", "One unit", "Size", "CPU", "At ten times", "Growth", "Elapsed", "At ten times", ""]


@click.command(help=__doc__, epilog=f"Rows: {', '.join(ROWS)}.")
@click.argument("rows", nargs=-1)
@click.option("--postgres", is_flag=True, help="Measure on PostgreSQL, and not on SQLite.")
def main(rows, postgres):
    database, lines, all_flat = "PostgreSQL" if postgres else "SQLite", [], True
    with Servers() as servers:
        for name in chosen(rows, ROWS):
            row, costs = ROWS[name], []
            for size in (row.size, 10 * row.size):
                with servers.new_store(database) as store:
                    costs.append(alone(row.measure, store, size))
            usual, large = costs
            growth = large.cpu / usual.cpu
            all_flat &= (is_flat := growth <= MOST_GROWTH)
            cpu, elapsed = _ms(usual.cpu, large.cpu), _ms(usual.seconds, large.seconds)
            figures = [f"{row.size:,}", *cpu, f"{growth:.2f}", *elapsed]
            click.echo(f"{name}: {cpu[0]}, then {cpu[1]}", err=True)
            lines.append([name, row.unit, *figures, "flat" if is_flat else "GROWS"])
    print(f"On {database}. {hardware()}.\n")
    print_table(HEADER, lines, text_columns={0, 1, 8})
    sys.exit(0 if all_flat else 1)


def _ms(*seconds):
    return [f"{each * 1000:.3f} ms" for each in seconds]


if __name__ == "__main__":
    main()
