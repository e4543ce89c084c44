"""`sagafsm render`: draws sagas to standard output, to files, or into Markdown pages."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from sagafsm.cli import markdown_blocks, markers, terminal
from sagafsm.cli.drawing import File, Job, format_for, print_drawn
from sagafsm.cli.leftovers import Leftover, files_for
from sagafsm.cli.output import say
from sagafsm.cli.targets import expanded, load_sagas
from sagafsm.errors import SagaError
from sagafsm.rendering import VIEWS


@click.command("render")
@click.argument("targets", nargs=-1, required=True, metavar="TARGET...")
@click.option(
    "-f",
    "--format",
    metavar="FORMAT",
    help="mermaid (the default), dot, svg, png, html, markdown or json.",
)
@click.option("--view", type=click.Choice(VIEWS), help="Default: states, or flow for a page.")
@click.option(
    "--fail",
    multiple=True,
    metavar="STEP[=HOW]",
    help="Show a run in which this fails: reject (the default), unavailable, error, timeout, "
    "or a reason from its otherwise=.",
)
@click.option("--take", multiple=True, metavar="TRANSITION", help="Show a run that goes this way.")
@click.option("--choreography", is_flag=True, help="In a sequence: services and an event bus.")
@click.option("-o", "--output", metavar="PATH", help="A file, or a folder for a file per saga.")
@click.option("--templates", metavar="FOLDER", help="Jinja2 templates that replace the built-in.")
@click.option("--check", is_flag=True, help="Write nothing, and exit with 1 if a file is stale.")
def render_command(
    targets: tuple[str, ...], format: str | None, output: str | None, check: bool, **options: Any
) -> None:
    """Draw sagas, to standard output without -o.

    TARGET is a file, a folder or a module, or one of these with :ClassName. A Markdown file as
    TARGET has its marked blocks rewritten:

    \b
        <!-- sagafsm render order.py --view flow -->
        <!-- /sagafsm -->
    """
    targets, output = tuple(expanded(targets)), output and os.path.expanduser(output)
    pages = [Path(target) for target in targets if target.lower().endswith(markers.SUFFIXES)]
    if pages:
        if len(pages) < len(targets) or format or output or any(options.values()):
            raise SagaError("A Markdown file takes only --check; the rest belongs in its markers.")
        _write_or_check(markdown_blocks.refreshed(pages, _parse_marker), check)
        return
    if check and not output:
        raise SagaError("--check compares files; name them with -o, or give a Markdown file.")
    job = Job(format_for(format, output), options)
    if output:
        _write_or_check(files_for(job, targets, output), check)
        return
    definitions = [saga.definition for saga in load_sagas(targets)]
    drawn = job.draw_together(definitions, to_file=False)
    if job.format == "json":
        drawn = terminal.printable_json(drawn.decode()).encode()
    print_drawn(drawn)


def _parse_marker(arguments: list[str]) -> dict[str, Any]:
    """A marker's arguments, which are those of the command itself."""
    return render_command.make_context("render", arguments, help_option_names=[]).params


def _write_or_check(found: list[File | Leftover], check: bool) -> None:
    """Write the files that are stale and remove those left over, or with `check` only name them.

    Everything is drawn beforehand, so a mistake in one saga leaves every file as it was.
    """
    files = [each for each in found if isinstance(each, File)]
    contents: dict[Path, bytes] = {}
    for file in files:
        first = contents.setdefault(file.path.absolute(), file.content)
        if not file.same(first, file.content):
            raise SagaError(f"Two markers write different things to {file.path}; change one -o.")
    stale = [file for file in files if file.is_stale()]
    for file in stale:
        if file.objection and not check:
            raise SagaError(file.objection)
    # Several markers may share a folder, and one may draw what another has left over.
    leftovers = {each.path.resolve(): each for each in found if isinstance(each, Leftover)}
    for file in files:
        leftovers.pop(file.path.resolve(), None)
    for file in stale:
        if not check:
            file.write()
        say(f"{'Stale:' if check else 'Wrote'} {click.format_filename(file.path)}")
    for leftover in leftovers.values():
        if not check:
            leftover.remove()
        name = click.format_filename(leftover.path)
        say(f"{'Stale:' if check else 'Removed'} {name}, whose saga is gone")
    if not stale and not leftovers:
        click.echo("Everything is up to date.")
    elif check:
        click.echo("Run the same command without --check, and commit the result.")
        sys.exit(1)
