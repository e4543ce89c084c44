"""`sagafsm explore` and `explore-together`: run a search on a target, and print what it found."""

import shlex
import sys
import time
from collections.abc import Callable
from typing import Any, NoReturn

import click

from sagafsm.cli.json_input import json_value
from sagafsm.cli.output import json_option, print_json
from sagafsm.cli.saga_input import input_of, input_option
from sagafsm.cli.targets import App, load_apps
from sagafsm.cli.terminal import printable_lines
from sagafsm.errors import SagaError
from sagafsm.simulation.faults import EXPLORED
from sagafsm.testing.exploration import Explorer
from sagafsm.testing.races import RaceFinder
from sagafsm.testing.search import Inconclusive, Report, ScenarioFailed, Search

_SEARCH_OPTIONS = [
    click.option(
        "--without",
        multiple=True,
        type=click.Choice(list(EXPLORED)),
        metavar="FAULT",
        help="Leave one out.",
    ),
    click.option(
        "--result", "results", multiple=True, metavar="NAME=JSON", help="A signal's payload."
    ),
    click.option("--max-scenarios", type=click.IntRange(1), help="Stop after so many, and pass."),
    click.option(
        "--max-length",
        type=click.IntRange(1),
        help="Leave a scenario unchecked after so many calls and waits.",
    ),
    click.option("--replay", metavar="SCENARIO", help="Run only this one."),
    json_option,
]


def _search_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that both commands have, and that `_search_each` takes."""
    for option in reversed(_SEARCH_OPTIONS):
        command = option(command)
    return command


@click.command("explore")
@click.argument("target")
@input_option
@click.option("--world", default="World", show_default=True, help="The world's name in the module.")
@click.option("--faults", type=click.IntRange(0), default=2, show_default=True, help="At most.")
@click.option("--choreography", is_flag=True, help="Run as peers would, without a coordinator.")
@_search_options
def explore_command(
    target: str, source: str | None, world: str, choreography: bool, **options: Any
) -> None:
    """Try a saga's real handlers against every combination of faults.

    TARGET is a file, module or folder. Each module in it needs a saga, a world and a `sample`.
    """

    def search_of(app: App, **arguments: Any) -> Explorer:
        make_world, saga = _world_of(app, world, "instance"), app.only_saga()
        return Explorer(
            saga, input_of(app, source), make_world, choreography=choreography, **arguments
        )

    words = ["--input", source] if source else []
    if world != "World":
        words += ["--world", world]
    if choreography:
        words.append("--choreography")
    _search_each("explore", target, search_of, words, **options)


@click.command("explore-together")
@click.argument("target")
@click.option(
    "--input",
    "sources",
    multiple=True,
    metavar="FILE_OR_JSON",
    help="One instance's data; give it for each. Default: the module's `together`.",
)
@click.option("--world", help="The world's name in the module.  [default: SharedWorld, or World]")
@click.option("--faults", type=click.IntRange(0), default=0, show_default=True, help="At most.")
@click.option("--every-order", is_flag=True, help="Try every order beside faults too.")
@_search_options
def explore_together_command(
    target: str, sources: tuple[str, ...], world: str | None, every_order: bool, **options: Any
) -> None:
    """Find races: run several instances in every order that their calls can take.

    TARGET is a file, module or folder. Each module in it needs a world whose check takes a list of
    instances, and `together = [(saga, data), (saga, other_data)]`.
    """

    def search_of(app: App, **arguments: Any) -> RaceFinder:
        instances = [(app.only_saga(), input_of(app, source)) for source in sources]
        if not (instances or hasattr(app.module, "together")):
            raise SagaError(
                f"{app.module.__name__} has no `together`. Add together = [(saga, data), (saga, "
                "other_data)], or give each instance's data with --input."
            )
        usual = "SharedWorld" if hasattr(app.module, "SharedWorld") else "World"
        make_world = _world_of(app, world or usual, "instances")
        return RaceFinder(
            instances or app.module.together, make_world, every_order=every_order, **arguments
        )

    words = [word for source in sources for word in ("--input", source)]
    if world:
        words += ["--world", world]
    _search_each("explore-together", target, search_of, words, **options)


def _world_of(app: App, name: str, checked: str) -> Any:
    if not hasattr(app.module, name):
        raise SagaError(
            f"{app.module.__name__} has no `{name}`. Add a class with `participants` and "
            f"check({checked}), or name yours with --world."
        )
    return getattr(app.module, name)


def _search_each(
    command: str,
    target: str,
    search_of: Callable[..., Search[Any]],
    replay_words: list[str],
    *,
    results: tuple[str, ...],
    replay: str | None,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Search each app of the target. `replay_words` are the command's own options for a replay."""
    if not __debug__:
        raise SagaError("Python's -O removes the world's assertions; run without it.")
    given = {}
    for result in results:
        name, _, text = result.partition("=")
        given[name] = json_value(text, "The result")
        replay_words = [*replay_words, "--result", result]
    if max_length := arguments["max_length"]:
        replay_words = [*replay_words, "--max-length", str(max_length)]
    reports: list[Report] = []
    apps = load_apps(target)
    for app in apps:
        search = search_of(app, results=given, **arguments)
        try:
            reports.append(_searched(search, replay))
        except ScenarioFailed as failure:
            where = target if len(apps) == 1 else str(app.module.__file__)
            rerun = ["sagafsm", command, where, *replay_words, "--replay", failure.replay]
            _fail(failure.text(shlex.join(rerun)), {"saga": search.name, **vars(failure)}, as_json)
        except Inconclusive as failure:
            _fail(str(failure), {"saga": search.name, "problem": str(failure)}, as_json)
        if not as_json:
            click.echo(printable_lines(str(reports[-1])))
    if as_json:
        print_json(reports)


def _fail(text: str, facts: dict[str, object], as_json: bool) -> NoReturn:
    if as_json:
        print_json(facts)
    else:
        click.echo(printable_lines(text))
    sys.exit(1)


def _searched(search: Search[Any], replay: str | None) -> Report:
    with search:
        if replay is None:
            _search_with_progress(search)
        else:
            search.replay(replay)
    return search.report()


def _search_with_progress(search: Search[Any]) -> None:
    """Run every scenario. Progress rewrites one line on a terminal, and adds lines to a log."""
    on_terminal = sys.stderr.isatty()
    seconds_between_lines = 0.1 if on_terminal else 2
    last_shown = time.monotonic()
    try:
        for ran, (_, waiting) in enumerate(search.scenarios(), 1):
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
