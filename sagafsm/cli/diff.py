"""`sagafsm diff`: says what an edit does to sagas, in words and in a picture."""

import importlib
import sys
from pathlib import Path

import click

from sagafsm.cli.diff_sides import load_sides
from sagafsm.cli.drawing import print_drawn
from sagafsm.cli.output import say
from sagafsm.cli.own_files import write_drawing
from sagafsm.comparison.sagas import compare
from sagafsm.errors import SagaError

# Type checkers cannot see that the folder `renderers` is this package.
FORMATS = importlib.import_module("sagafsm.renderers.changes.formats").FORMATS
_BY_SUFFIX = {".txt": "text", ".md": "markdown", ".mmd": "mermaid", ".gv": "dot"}


@click.command("diff")
@click.argument("old")
@click.argument("new")
@click.option(
    "-f", "--format", type=click.Choice(list(FORMATS)), help="Default: text, or what -o ends with."
)
@click.option("-o", "--output", metavar="FILE", help="Write to this file, such as diff.svg.")
@click.option("--exit-code", is_flag=True, help="Exit with 1 if there is a change.")
def diff_command(
    old: str, new: str, format: str | None, output: str | None, exit_code: bool
) -> None:
    """Say what an edit does to sagas, the unsafe changes first.

    OLD and NEW are each a file, a folder or a module, or one of these with :ClassName, or released
    definitions: a file or folder from `render -f json`.
    """
    format = format or _format_of(Path(output) if output else None)
    comparison = compare(*load_sides(old, new))
    drawn = FORMATS[format](comparison)
    content = drawn.encode() if isinstance(drawn, str) else drawn
    if output:
        write_drawing(output, content, format)
        say(f"Wrote {click.format_filename(output)}")
    elif format == "text":
        click.echo(drawn, nl=False)
    else:
        print_drawn(content)
    sys.exit(1 if exit_code and comparison.sagas else 0)


def _format_of(path: Path | None) -> str:
    suffix = path.suffix.lower() if path else ".txt"
    if (format := _BY_SUFFIX.get(suffix, suffix[1:])) not in FORMATS:
        raise SagaError(f"The name {path} does not say which format; add -f FORMAT.")
    return format
