import click

from sagafsm.cli import serving, targets
from sagafsm.errors import DefinitionError, SagaError
from sagafsm.participant.authorization import ANYONE
from sagafsm.participant.service import CONCURRENCY, Service
from sagafsm.transports.drivers import split_url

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
    try:
        is_http = split_url(url, ("amqp", "amqps", "http", "https")).scheme.startswith("http")
    except DefinitionError as error:
        raise SagaError(str(error)) from None  # Wrong use, not a fault in the app.
    if not is_http and (certfile or keyfile or no_auth):
        raise SagaError(
            "--certfile, --keyfile and --no-auth are for HTTP. For a broker, put ?cafile=, "
            "certfile= and keyfile= in its amqps:// URL."
        )
    loaded = _without_sagas(app) if commands else targets.load_app(app)
    handlers, sagas = loaded.handlers_of(name), loaded.sagas
    serving.set_up_logging(log_level)

    def say_ready(service: Service) -> None:
        serving.log.info("Ready to serve %s: %s.", name, ", ".join(service.commands))

    async def over_http() -> None:
        from sagafsm.participant.asgi import HTTPParticipant
        from sagafsm.participant.http_server import serve_http

        served = HTTPParticipant(
            name,
            handlers,
            authorize=ANYONE,  # `serve_http` asks for the password.
            sagas=sagas,
            commands=commands,
            concurrency=concurrency,
        )
        await serve_http(
            served,
            url,
            drain=drain,
            ready=lambda: say_ready(served.service),
            certfile=certfile,
            keyfile=keyfile,
            no_auth=no_auth,
        )

    async def over_rabbitmq() -> None:
        from sagafsm.participant.rabbitmq import RabbitMQParticipant

        served = RabbitMQParticipant(
            name,
            handlers,
            url,
            sagas=sagas,
            commands=commands,
            concurrency=concurrency,
            drain=drain,
        )
        async with served:
            await served.ready()
            say_ready(served.service)
            await served.serve()

    serving.until_stopped(over_http() if is_http else over_rabbitmq())


def _without_sagas(target: str) -> targets.App:
    """A service need not have the code of the sagas that call it."""
    apps = [app for module in targets.modules_of(target) if (app := targets.App(module, [])).served]
    if len(apps) != 1:
        raise SagaError(f"{target} must be one module with a `handlers` or `participants` mapping.")
    return apps[0]
