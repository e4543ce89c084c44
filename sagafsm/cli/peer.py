"""`sagafsm peer` and `sagafsm observe`: the processes of a saga without a coordinator."""

import asyncio

import click

from sagafsm.choreography.observer import Observer
from sagafsm.choreography.peer import Peer
from sagafsm.cli import serving
from sagafsm.cli.store_access import allow_plaintext_option, own_store, required_store_option
from sagafsm.cli.targets import expanded, load_app, load_sagas
from sagafsm.core.handover import peers

bus_option = click.option(
    "--bus", required=True, envvar="SAGAFSM_BUS", metavar="URL", help="amqp://..., or $SAGAFSM_BUS."
)


@click.command("peer")
@click.argument("app")
@click.argument("name")
@bus_option
@required_store_option
@allow_plaintext_option
@serving.concurrency_option
@serving.drain_option
@serving.log_level_option
def peer_command(
    app: str,
    name: str,
    bus: str,
    store: str,
    allow_plaintext: bool,
    concurrency: int,
    drain: float,
    log_level: str,
) -> None:
    """Run one participant's part in an app's sagas, without a coordinator.

    Each peer needs a store of its own.
    """
    loaded = load_app(app)
    serving.set_up_logging(log_level)
    handlers = loaded.handlers_of(name)
    # All versions of each saga, also those without a step here: they decide where ids are claimed.
    names = {saga.definition.name for saga in loaded.sagas if name in peers(saga.definition)}
    sagas = [saga for saga in loaded.sagas if saga.definition.name in names] or loaded.sagas
    listener = getattr(loaded.module, "on_event", None)

    async def work() -> None:
        async with peer:
            serving.log.info("Ready as peer %s.", name)
            await peer.serve()

    with own_store(store) as opened:
        peer = Peer(
            sagas,
            name,
            handlers,
            bus,
            opened,
            listener,
            concurrency=concurrency,
            drain=drain,
            allow_plaintext=allow_plaintext,
        )
        serving.until_stopped(work())


@click.command("observe")
@click.argument("targets", nargs=-1, required=True, metavar="TARGET...")
@bus_option
@required_store_option
@serving.log_level_option
def observe_command(targets: tuple[str, ...], bus: str, store: str, log_level: str) -> None:
    """Record the peers' events in a store, for list, show and ui."""
    sagas = load_sagas(expanded(targets))
    serving.set_up_logging(log_level)

    async def work() -> None:
        async with Observer(sagas, bus, opened):
            serving.log.info("Ready to observe.")
            await asyncio.Event().wait()

    with own_store(store) as opened:
        serving.until_stopped(work())
