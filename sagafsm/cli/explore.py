"""`sagafsm explore`: runs `explore` on each saga of a target, and prints what it found."""

import shlex
import sys
import time

import click

from sagafsm.cli.json_input import json_value
from sagafsm.cli.output import json_option, print_json
from sagafsm.cli.run import input_of, input_option
from sagafsm.cli.targets import load_apps
from sagafsm.cli.terminal import printable_lines
from sagafsm.errors import SagaError
from sagafsm.simulation.faults import EXPLORED
from sagafsm.testing.exploration import Explorer, Inconclusive, Report, ScenarioFailed


@click.command("explore")
@click.argument("target")
@input_option
@click.option("--world", default="World", show_default=True, help="The world's name in the module.")
@click.option("--faults", type=click.IntRange(0), default=2, show_default=True, help="At most.")
@click.option(
    "--without",
    multiple=True,
    type=click.Choice(list(EXPLORED)),
    metavar="FAULT",
    help="Leave one out.",
)
@click.option("--result", "results", multiple=True, metavar="NAME=JSON", help="A signal's payload.")
@click.option("--choreography", is_flag=True, help="Run as peers would, without a coordinator.")
@click.option("--max-scenarios", type=click.IntRange(1), help="Stop after so many, and pass.")
@click.option(
    "--max-length",
    type=click.IntRange(1),
    help="Leave a scenario unchecked after so many calls and waits.",
)
@click.option("--replay", metavar="SCENARIO", help="Run only this one.")
@json_option
def explore_command(
    target: str,
    source: str | None,
    world: str,
    faults: int,
    without: tuple[str, ...],
    results: tuple[str, ...],
    choreography: bool,
    max_scenarios: int | None,
    max_length: int | None,
    replay: str | None,
    as_json: bool,
) -> None:
    """Try a saga's real handlers against every combination of faults.

    TARGET is a file, module or folder. Each module in it needs a saga, a world and a `sample`.
    """
    if not __debug__:
        raise SagaError("Python's -O removes the world's assertions; run without it.")
    given = {}
    for result in results:
        name, _, text = result.partition("=")
        given[name] = json_value(text, "The result")
    reports: list[Report] = []
    apps = load_apps(target)
    for app in apps:
        if not hasattr(app.module, world):
            raise SagaError(
                f"{app.module.__name__} has no `{world}`. Add a class with `participants` and "
                "check(instance), or name yours with --world."
            )
        saga = app.only_saga()
        explorer = Explorer(
            saga,
            input_of(app, source),
            getattr(app.module, world),
            faults=faults,
            without=without,
            results=given,
            choreography=choreography,
            max_scenarios=max_scenarios,
            max_length=max_length,
        )
        try:
            reports.append(_explored(explorer, replay))
        except ScenarioFailed as failure:
            words = [target if len(apps) == 1 else str(app.module.__file__)]
            if source:
                words += ["--input", source]
            if world != "World":
                words += ["--world", world]
            if choreography:
                words.append("--choreography")
            for result in results:
                words += ["--result", result]
            if max_length:
                words += ["--max-length", str(max_length)]
            rerun = shlex.join(["sagafsm", "explore", *words, "--replay", failure.replay])
            if as_json:
                print_json({"saga": saga.definition.name, **vars(failure)})
            else:
                click.echo(printable_lines(failure.text(rerun)))
            sys.exit(1)
        except Inconclusive as failure:
            if as_json:
                print_json({"saga": saga.definition.name, "problem": str(failure)})
            else:
                click.echo(printable_lines(str(failure)))
            sys.exit(1)
        if not as_json:
            click.echo(printable_lines(str(reports[-1])))
    if as_json:
        print_json(reports)


def _explored(explorer: Explorer, replay: str | None) -> Report:
    with explorer:
        if replay is None:
            _search_with_progress(explorer)
        else:
            explorer.replay(replay)
    return explorer.report()


def _search_with_progress(explorer: Explorer) -> None:
    """Run every scenario. Progress rewrites one line on a terminal, and adds lines to a log."""
    on_terminal = sys.stderr.isatty()
    seconds_between_lines = 0.1 if on_terminal else 2
    last_shown = time.monotonic()
    try:
        for ran, (_, waiting) in enumerate(explorer.scenarios(), 1):
            if time.monotonic() - last_shown > seconds_between_lines:
                last_shown = time.monotonic()
                line = f"{ran:,} scenarios run, {waiting:,} waiting"
                if on_terminal:
                    _rewrite_line(line)
                else:
                    click.echo(line, err=True)
    finally:
        if on_terminal:
            _rewrite_line("")


def _rewrite_line(text: str) -> None:
    erase_the_rest = "\x1b[K"
    click.echo(f"\r{text}{erase_the_rest}", nl=False, err=True)
