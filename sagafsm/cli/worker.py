"""`sagafsm worker`: a runner for an app's sagas, until it is stopped."""

import click

from sagafsm.cli import serving
from sagafsm.cli.durations import duration
from sagafsm.cli.store_access import allow_plaintext_option, own_store, required_store_option
from sagafsm.cli.targets import load_app
from sagafsm.runtime.runner import Runner
from sagafsm.validation import runnable


@click.command("worker", cls=serving.ServingCommand)
@click.argument("app")
@required_store_option
@allow_plaintext_option
@serving.concurrency_option
@serving.drain_option
@serving.lease_option
@click.option(
    "--retain",
    type=duration,
    metavar="AGE",
    help="Purge completed and compensated instances at this age, such as 30d.",
)
def worker_command(
    app: str,
    store: str,
    allow_plaintext: bool,
    concurrency: int,
    drain: float,
    lease: float,
    retain: float | None,
    process: serving.Process,
) -> None:
    """Run an app's sagas until stopped.

    APP is a file or module with sagas and `participants`: a mapping, or a function that gives or
    yields one. Its `on_event`, if it has one, is the listener.
    """
    loaded = load_app(app)
    process.app_is_loaded()
    participants = loaded.required_participants()
    listener = getattr(loaded.module, "on_event", None)
    sagas = runnable(loaded.sagas, loaded.participants)
    names = ", ".join(f"{name} v{version}" for name, version in sagas)

    async def work() -> None:
        async with runner:
            process.say_ready(f"to run {names}")
            await runner.serve()

    with own_store(store) as opened:
        runner = Runner(
            loaded.sagas,
            participants,
            opened,
            listener,
            concurrency=concurrency,
            drain=drain,
            lease=lease,
            retain=retain,
            allow_plaintext=allow_plaintext,
        )
        process.serve(work(), runner.health)
