import shlex
import sys
import time

import click

from sagafsm.cli.common import json_option, json_value, print_json
from sagafsm.cli.run import input_of, input_option
from sagafsm.cli.targets import load_apps
from sagafsm.cli.terminal import printable_lines
from sagafsm.errors import SagaError
from sagafsm.testing.choices import FAULTS
from sagafsm.testing.exploration import Explorer, Inconclusive, Report, ScenarioFailed


@click.command("explore")
@click.argument("target")
@input_option
@click.option("--world", default="World", show_default=True, help="The world's name in the module.")
@click.option("--faults", type=click.IntRange(0), default=2, show_default=True, help="At most.")
@click.option(
    "--without",
    multiple=True,
    type=click.Choice(list(FAULTS)),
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
    given = {
        name: json_value(text, "The result")
        for name, _, text in (r.partition("=") for r in results)
    }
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
            words += ["--input", source] if source else []
            words += ["--world", world] * (world != "World") + ["--choreography"] * choreography
            words += [word for result in results for word in ("--result", result)]
            words += ["--max-length", str(max_length)] if max_length else []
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
    """On a terminal the progress rewrites one line. In a log it adds one now and then."""
    on_terminal, shown = sys.stderr.isatty(), time.monotonic()
    try:
        with explorer:
            if replay is not None:
                explorer.replay(replay)
            for ran, (_, waiting) in enumerate(explorer.scenarios() if replay is None else (), 1):
                if time.monotonic() - shown > (0.1 if on_terminal else 2):
                    shown, line = time.monotonic(), f"{ran:,} scenarios run, {waiting:,} waiting"
                    click.echo(
                        f"\r{line}\x1b[K" if on_terminal else line, nl=not on_terminal, err=True
                    )
    finally:
        if on_terminal:
            click.echo("\r\x1b[K", nl=False, err=True)
    return explorer.report()
