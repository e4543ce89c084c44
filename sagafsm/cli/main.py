"""The `sagafsm` command. Exit status: 0 fine, 1 errors or an unfinished saga, 2 wrong use."""

import importlib
from typing import Any

import click

from sagafsm.cli import terminal
from sagafsm.errors import DefinitionError, Refused, SagaError, StoreUnavailable

# Each command is imported when it is used, so that `check` does not pay for the runner.
_COMMANDS = {
    "new": "new",
    "check": "check",
    "render": "render",
    **dict.fromkeys(("explore", "explore-together"), "explore"),
    "run": "run",
    "worker": "worker",
    "participant": "participant",
    **dict.fromkeys(("peer", "observe"), "peer"),
    "list": "listing",
    "show": "show",
    **dict.fromkeys(("retry", "resolve", "abandon", "cancel", "signal", "purge"), "operate"),
    **dict.fromkeys(("pause", "resume"), "pausing"),
    "schema": "schema",
    "ui": "ui",
    "keygen": "keygen",
}


def exit_status(error: SagaError) -> int:
    return 1 if isinstance(error, DefinitionError | Refused | StoreUnavailable) else 2


class _Commands(click.Group):
    """Loads each command on demand, and turns a `SagaError` into a message and an exit status."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        terminal.escape_what_cannot_be_encoded()
        # On Windows, click would expand $, %, ~ and * in every argument, even in JSON and ids.
        options["windows_expand_args"] = False
        return super().main(*arguments, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"sagafsm.cli.{_COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name.replace('-', '_')}_command")
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SagaError as error:
            click.echo(terminal.printable_lines(f"Error: {error}"), err=True)
            ctx.exit(exit_status(error))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="sagafsm", prog_name="sagafsm")
def main() -> None:
    """Check, draw, run and operate sagas."""
