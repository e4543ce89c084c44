"""`sagafsm peer` and `sagafsm observe`: the processes of a saga without a coordinator."""

import asyncio

import click

from sagafsm.choreography.observer import Observer
from sagafsm.choreography.peer import Peer
from sagafsm.cli import serving
from sagafsm.cli.store_access import allow_plaintext_option, own_store, required_store_option
from sagafsm.cli.targets import expanded, load_app, load_sagas
from sagafsm.core.handover import peers

bus_option = click.option("--bus", required=True, metavar="URL", help="The broker (amqp://).")


@click.command("peer", cls=serving.ServingCommand)
@click.argument("app")
@click.argument("name")
@bus_option
@required_store_option
@allow_plaintext_option
@serving.concurrency_option
@serving.drain_option
@serving.lease_option
def peer_command(
    app: str,
    name: str,
    bus: str,
    store: str,
    allow_plaintext: bool,
    concurrency: int,
    drain: float,
    lease: float,
    process: serving.Process,
) -> None:
    """Run one participant's part in an app's sagas, without a coordinator.

    Each peer needs a store of its own.
    """
    loaded = load_app(app)
    process.app_is_loaded()
    handlers = loaded.handlers_of(name)
    # All versions of each saga, also those without a step here: they decide where ids are claimed.
    names = {saga.definition.name for saga in loaded.sagas if name in peers(saga.definition)}
    sagas = [saga for saga in loaded.sagas if saga.definition.name in names] or loaded.sagas
    listener = getattr(loaded.module, "on_event", None)

    async def work() -> None:
        async with peer:
            process.say_ready(f"as peer {name}")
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
            lease=lease,
            allow_plaintext=allow_plaintext,
        )
        process.serve(work(), peer.health)


@click.command("observe", cls=serving.ServingCommand)
@click.argument("targets", nargs=-1, required=True, metavar="TARGET...")
@bus_option
@required_store_option
def observe_command(
    targets: tuple[str, ...], bus: str, store: str, process: serving.Process
) -> None:
    """Record the peers' events in a store, for list, show and ui."""
    sagas = load_sagas(expanded(targets))
    process.app_is_loaded()

    async def work() -> None:
        async with observer:
            process.say_ready("to observe")
            await asyncio.Event().wait()

    with own_store(store) as opened:
        observer = Observer(sagas, bus, opened)
        process.serve(work(), observer.health)
