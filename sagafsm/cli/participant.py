"""`sagafsm participant`: serves one participant's handlers to runners in other processes."""

import click

from sagafsm.cli import serving, targets
from sagafsm.errors import SagaError
from sagafsm.participant.service import CONCURRENCY, Service
from sagafsm.transports.schemes import server_for_url
from sagafsm.transports.serving import ServeOptions

_FILE = click.Path(exists=True, dir_okay=False)


@click.command("participant")
@click.argument("app")
@click.argument("name")
@click.option(
    "--transport",
    "url",
    envvar="SAGAFSM_TRANSPORT",
    required=True,
    metavar="URL",
    help="The broker (amqp://), or where to listen (http://). Default: $SAGAFSM_TRANSPORT.",
)
@click.option(
    "--command",
    "commands",
    multiple=True,
    metavar="NAME",
    help="Serve this command; repeat it for more. Default: those that APP's sagas send to NAME.",
)
@click.option(
    "--concurrency",
    type=click.IntRange(1),
    default=CONCURRENCY,
    show_default=True,
    help="The most handlers that run at once.",
)
@serving.drain_option
@click.option("--certfile", type=_FILE, help="For https://: the certificate chain, as PEM.")
@click.option("--keyfile", type=_FILE, help="For https://: its key, if that is in another file.")
@click.option("--no-auth", is_flag=True, help="Over HTTP, take commands without a password.")
@serving.log_level_option
def participant_command(
    app: str,
    name: str,
    url: str,
    commands: tuple[str, ...],
    concurrency: int,
    drain: float,
    certfile: str | None,
    keyfile: str | None,
    no_auth: bool,
    log_level: str,
) -> None:
    """Serve one participant's handlers until stopped.

    APP is a file or module with a `participants` or `handlers` mapping that has NAME.
    """
    serve = server_for_url(url, has_listening_options=bool(certfile or keyfile or no_auth))
    loaded = _without_sagas(app) if commands else targets.load_app(app)
    handlers, sagas = loaded.handlers_of(name), loaded.sagas
    serving.set_up_logging(log_level)

    service = Service(name, handlers, sagas, commands, concurrency)

    def say_ready() -> None:
        serving.log.info("Ready to serve %s: %s.", name, ", ".join(service.commands))

    options = ServeOptions(
        ready=say_ready, drain=drain, certfile=certfile, keyfile=keyfile, no_auth=no_auth
    )
    serving.until_stopped(serve(service, url, options))


def _without_sagas(target: str) -> targets.App:
    """Load an app's handlers alone. A service need not have the code of the sagas that call it."""
    apps = [app for module in targets.modules_of(target) if (app := targets.App(module, [])).served]
    if len(apps) != 1:
        raise SagaError(f"{target} must be one module with a `handlers` or `participants` mapping.")
    return apps[0]
