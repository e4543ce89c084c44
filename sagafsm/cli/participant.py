from collections.abc import Mapping

import click

from sagafsm.cli import serving
from sagafsm.cli.targets import App, load_app
from sagafsm.errors import SagaError
from sagafsm.participant.service import CONCURRENCY
from sagafsm.transports import Transport


@click.command("participant")
@click.argument("app")
@click.argument("name")
@click.option("--transport", "url", envvar="SAGAFSM_TRANSPORT", required=True, metavar="URL")
@click.option("--concurrency", type=click.IntRange(1), default=CONCURRENCY, show_default=True)
@serving.drain_option
@serving.log_level_option
def participant_command(
    app: str, name: str, url: str, concurrency: int, drain: float, log_level: str
) -> None:
    """Serve one participant's handlers until stopped."""
    from sagafsm.participant.rabbitmq import RabbitMQParticipant

    loaded = load_app(app)
    serving.set_up_logging(log_level)
    served = RabbitMQParticipant(
        name, _handlers(loaded, name), url, sagas=loaded.sagas, concurrency=concurrency, drain=drain
    )

    async def work() -> None:
        async with served:
            await served.ready()
            serving.log.info("Ready to serve %s: %s.", name, ", ".join(served.service.commands))
            await served.serve()

    serving.until_stopped(work())


def _handlers(app: App, name: str) -> object:
    """`handlers` is for an app whose `participants` are the URLs that its runner needs."""
    known: dict[str, object] = {}
    for attribute in ("participants", "handlers"):
        if isinstance(mapping := getattr(app.module, attribute, None), Mapping):
            known |= mapping
    if name not in known:
        listed = ", ".join(sorted(known)) or "none"
        raise SagaError(f"{app.module.__name__} has no participant '{name}'; it has {listed}.")
    if isinstance(known[name], str | Transport):
        raise SagaError(
            f"In {app.module.__name__}, '{name}' is a URL or a transport. Add the object that "
            f'serves it: handlers = {{"{name}": ...}}'
        )
    return known[name]
