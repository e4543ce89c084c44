"""The `--input` of the commands that run or explore a saga."""

from typing import Any

import click

from sagafsm.cli.json_input import json_value
from sagafsm.cli.targets import App

input_option = click.option(
    "--input",
    "source",
    metavar="FILE_OR_JSON",
    help="The saga's data; - reads standard input. Default: the app's `sample`.",
)


def input_of(app: App, source: str | None) -> Any:
    """The saga's data: from --input, or else the app's `sample`."""
    if source is not None:
        return json_value(source, "The input")
    if not hasattr(app.module, "sample"):
        raise click.UsageError("Give the saga's data with --input, or a `sample` in the app.")
    return app.module.sample
