"""What commands print: lines, tables, times and JSON."""

import sys
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import click
import msgspec

from sagafsm import limits
from sagafsm.cli import terminal

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def print_json(value: object) -> None:
    text = msgspec.json.format(msgspec.json.encode(value)).decode()
    click.echo(terminal.printable_json(text, sys.stdout.encoding))


def say(text: str = "", **style: Any) -> None:
    """Print a line that may hold outside text, which must not steer the terminal."""
    click.secho(limits.printable(text), **style)


def table(rows: Sequence[Sequence[object]], indent: str = "") -> None:
    """Print the rows with their columns lined up."""
    cells = [[limits.printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say(indent + "  ".join(map(str.ljust, row, widths)).rstrip())


def time_text(moment: datetime) -> str:
    """The time in UTC, because the first and the last `datetime` have no time in other zones."""
    return moment.replace(tzinfo=None).isoformat(" ", "seconds") + "Z"
