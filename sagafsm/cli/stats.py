"""`sagafsm stats`: how a saga has fared, as tables, JSON or a heat map."""

from collections import Counter
from pathlib import Path

import click

from sagafsm.cli.drawing import Job, format_for
from sagafsm.cli.durations import duration
from sagafsm.cli.output import json_option, print_json, say, table
from sagafsm.cli.own_files import write_drawing
from sagafsm.cli.store_access import client_of, store_option
from sagafsm.client.definitions import saved_definitions
from sagafsm.definition import Definition
from sagafsm.errors import SagaError
from sagafsm.heat import heat_marks
from sagafsm.views.stats import Stats, count_text, percent_text, seconds_text, title_text

_MOST_REASONS = 3
_PICTURES = (".svg", ".png", ".mmd", ".dot")


@click.command("stats")
@click.argument("saga")
@click.option("--since", type=duration, metavar="AGE", help="Only the last 15m, 24h or 30d.")
@click.option("--version", type=click.IntRange(1, 2**31 - 1), help="Only this version of it.")
@click.option("--exact", is_flag=True, help="Read every journal, however many there are.")
@click.option("-o", "--output", metavar="FILE", help="Draw a heat map, such as heat.svg.")
@store_option
@json_option
def stats_command(
    saga: str,
    since: float | None,
    version: int | None,
    exact: bool,
    output: str | None,
    store: str,
    as_json: bool,
) -> None:
    """Count a saga's outcomes, and its steps' failures and times. SAGA is its name."""
    if output is not None and Path(output).suffix.lower() not in _PICTURES:
        raise click.UsageError(
            f"-o takes a file that ends in one of {', '.join(_PICTURES)}. For figures, use --json."
        )
    with client_of(store, read_only=True) as client:
        stats = client.stats(saga, since, version=version, exact=exact)
        saved = saved_definitions(client.store, stats.saga) if output else []
    if output:
        _draw(saved, stats, output)
    if as_json:
        print_json(stats)
    else:
        _print_tables(stats)
    if output:
        say(f"Wrote {click.format_filename(output)}", err=as_json)


def _draw(saved: list[Definition], stats: Stats, output: str) -> None:
    definition = next((each for each in saved if stats.version in (None, each.version)), None)
    if definition is None:
        raise SagaError(
            f"The store has no definition of saga '{stats.saga}' to draw; start a runner with it."
        )
    job = Job(format_for(None, output), {"view": "flow", "marks": heat_marks(definition, stats)})
    write_drawing(output, job.draw(definition), job.format)


def _print_tables(stats: Stats) -> None:
    say(title_text(stats), bold=True)
    if not stats.outcomes:
        say("No instances.")
    else:
        say()
        table([("STATUS", "INSTANCES"), *((key, f"{n:,}") for key, n in stats.outcomes.items())])
    if stats.states:
        say()
        states = [(key, f"{n:,}", f"{stats.stuck[key]:,}") for key, n in stats.states.items()]
        table([("STATE", "HERE NOW", "STUCK"), *states])
    if stats.steps:
        say()
        header = "STEP", "CALLS", "ATTEMPTS", "FAILED", "P50", "P95", "WHY"
        table([header, *(_step_cells(stats, name) for name in stats.steps)])
    if stats.notes:
        say()
    for note in stats.notes:
        say(note)
    if stats.estimated:
        say("Add --exact to read them all.")


def _step_cells(stats: Stats, name: str) -> tuple[str, ...]:
    step, estimated = stats.steps[name], stats.estimated
    failed = count_text(step.failed, estimated)
    return (
        name,
        count_text(step.calls, estimated),
        count_text(step.attempts, estimated),
        f"{failed} ({percent_text(step.failure_rate)})" if step.failed else failed,
        seconds_text(step.p50),
        seconds_text(step.p95),
        _reasons(step.failures, estimated),
    )


def _reasons(failures: Counter[str], estimated: bool) -> str:
    commonest = failures.most_common(_MOST_REASONS)
    words = [f"{reason} {count_text(count, estimated)}" for reason, count in commonest]
    if others := len(failures) - len(commonest):
        words.append(f"{others:,} more (see --json)")
    return ", ".join(words)
