"""`sagafsm worker`: a runner for an app's sagas, until it is stopped."""

import click

from sagafsm.cli import serving
from sagafsm.cli.durations import duration
from sagafsm.cli.store_access import allow_plaintext_option, own_store, required_store_option
from sagafsm.cli.targets import load_app
from sagafsm.runtime.runner import Runner
from sagafsm.validation import runnable


@click.command("worker")
@click.argument("app")
@required_store_option
@allow_plaintext_option
@serving.concurrency_option
@serving.drain_option
@click.option(
    "--retain",
    type=duration,
    metavar="AGE",
    help="Purge completed and compensated instances at this age, such as 30d.",
)
@serving.log_level_option
def worker_command(
    app: str,
    store: str,
    allow_plaintext: bool,
    concurrency: int,
    drain: float,
    retain: float | None,
    log_level: str,
) -> None:
    """Run an app's sagas until stopped.

    APP is a file or module with sagas and a `participants` mapping. Its `on_event`, if it has
    one, is the listener.
    """
    loaded = load_app(app)
    serving.set_up_logging(log_level)
    participants = loaded.required_participants()
    listener = getattr(loaded.module, "on_event", None)
    names = ", ".join(
        f"{name} v{version}" for name, version in runnable(loaded.sagas, participants)
    )

    async def work() -> None:
        async with runner:
            serving.log.info("Ready to run %s.", names)
            await runner.serve()

    with own_store(store) as opened:
        runner = Runner(
            loaded.sagas,
            participants,
            opened,
            listener,
            concurrency=concurrency,
            drain=drain,
            retain=retain,
            allow_plaintext=allow_plaintext,
        )
        serving.until_stopped(work())
