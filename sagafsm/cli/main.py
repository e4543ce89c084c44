"""The `sagafsm` command. Exit status: 0 fine, 1 errors or an unfinished saga, 2 wrong use."""

import importlib
from typing import Any

import click

from sagafsm.cli import terminal
from sagafsm.errors import DefinitionError, Refused, SagaError, StoreUnavailable

# Each command's module, and its line in `--help`. A module is imported only when its command is
# used, so that neither `--help` nor `check` pays for the runner.
_COMMANDS = {
    "new": ("new", "Write a small saga, NAME.py, and its test."),
    "check": ("check", "Validate sagas, and an app's handlers with them."),
    "render": ("render", "Draw sagas."),
    "diff": ("diff", "Say what an edit does to sagas, the unsafe changes first."),
    "explore": ("explore", "Try a saga's real handlers against faults."),
    "explore-together": ("explore", "Find races between several instances."),
    "run": ("run", "Run one saga and show each step."),
    "worker": ("worker", "Run an app's sagas until stopped."),
    "participant": ("participant", "Serve one participant's handlers until stopped."),
    "peer": ("peer", "Run one participant's part, without a coordinator."),
    "observe": ("peer", "Record the peers' events in a store."),
    "list": ("listing", "List instances or dead letters, newest first."),
    "show": ("show", "Show an instance: its state, history and calls."),
    "stats": ("stats", "Count a saga's outcomes, failures and times."),
    "retry": ("operate", "Give stuck instances fresh attempts."),
    "resolve": ("operate", "Say what became of a call that is stuck."),
    "abandon": ("operate", "End a stuck instance as it stands."),
    "cancel": ("operate", "Unwind an instance that has not reached its pivot."),
    "signal": ("operate", "Send a signal to an instance."),
    "purge": ("operate", "Delete instances that have ended."),
    "pause": ("pausing", "Hold a participant's calls on all runners."),
    "resume": ("pausing", "Let the calls of a paused participant go out again."),
    "schema": ("schema", "Print the store's SQL, for your own migrations."),
    "ui": ("ui", "Serve a read-only web console over a store."),
    "keygen": ("keygen", "Print a new key for SAGAFSM_ENCRYPTION_KEYS."),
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

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module_name, _ = _COMMANDS[cmd_name]
        module = importlib.import_module(f"sagafsm.cli.{module_name}")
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
