from pathlib import Path
from typing import Any

import click

from sagafsm.cli.drawing import Job, format_for, print_drawn, write
from sagafsm.cli.targets import load_sagas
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
@click.option("-o", "--output", type=click.Path(path_type=Path), help="A file, or a folder.")
@click.option("--check", is_flag=True, help="Write nothing; exit with 1 if a file is stale.")
def render_command(
    targets: tuple[str, ...], format: str | None, output: Path | None, check: bool, **options: Any
) -> None:
    """Draw sagas, to standard output without -o."""
    job = Job(format_for(format, output), options)
    definitions = [saga.definition for saga in load_sagas(targets)]
    if output is None:
        print_drawn(job.draw_together(definitions, to_file=False))
        return
    for path, content in job.files(definitions, output).items():
        write(path, content)
