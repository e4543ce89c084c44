"""`sagafsm participant`: serves one participant's handlers to runners in other processes."""

import asyncio
import contextlib
import time
from typing import Any

import click

from sagafsm.cli import serving, targets
from sagafsm.errors import SagaError
from sagafsm.messages import Command, Outcome
from sagafsm.participant.service import CONCURRENCY, Service
from sagafsm.runtime import resources
from sagafsm.runtime.health import Health
from sagafsm.runtime.lifetime import Lifetime
from sagafsm.runtime.stopping import log_end_of_drain
from sagafsm.telemetry import Meters
from sagafsm.transports.bus import trouble_of
from sagafsm.transports.schemes import server_for_url
from sagafsm.transports.serving import ServeOptions

_FILE = click.Path(exists=True, dir_okay=False)


@click.command("participant", cls=serving.ServingCommand)
@click.argument("app")
@click.argument("name")
@click.option(
    "--transport",
    "url",
    required=True,
    metavar="URL",
    help="The broker (amqp://), or where to listen (http://).",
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
    help=f"The most handlers that run at once. Default: that of NAME's Throttle, or {CONCURRENCY}.",
)
@serving.drain_option
@click.option("--certfile", type=_FILE, help="For https://: the certificate chain, as PEM.")
@click.option("--keyfile", type=_FILE, help="For https://: its key, if that is in another file.")
@click.option("--no-auth", is_flag=True, help="Over HTTP, take commands without a password.")
def participant_command(
    app: str,
    name: str,
    url: str,
    commands: tuple[str, ...],
    concurrency: int | None,
    drain: float,
    certfile: str | None,
    keyfile: str | None,
    no_auth: bool,
    process: serving.Process,
) -> None:
    """Serve one participant's handlers until stopped.

    APP is a file or module whose `participants` or `handlers` has NAME. Each is a mapping, or a
    function that gives or yields one.
    """
    serve = server_for_url(url, has_listening_options=bool(certfile or keyfile or no_auth))
    loaded = _without_sagas(app) if commands else targets.load_app(app)
    source = resources.only(name, loaded.handlers_of(name))
    process.app_is_loaded()
    names = [each for listed in commands for each in listed.split(",") if each]
    lifetime, watched = Lifetime("participant"), list[object]()
    is_ready, has_ended = asyncio.Event(), asyncio.Event()

    async def open_parts(stack: contextlib.AsyncExitStack) -> None:
        handlers = (await resources.enter_participants(stack, source))[name]
        service = _WatchedService(name, handlers, loaded.sagas, names, concurrency)

        def say_ready() -> None:
            is_ready.set()
            process.say_ready(f"to serve {name}: {', '.join(service.commands)}")

        def say_drained() -> None:
            if is_ready.is_set():
                log_end_of_drain(service.cut_off)

        options = ServeOptions(
            ready=say_ready,
            drain=drain,
            certfile=certfile,
            keyfile=keyfile,
            no_auth=no_auth,
            watch=watched.append,
        )
        server = asyncio.create_task(serve(service, url, options))
        server.add_done_callback(lambda _: has_ended.set())
        stack.callback(say_drained)
        stack.push_async_callback(service.cancel_running)
        stack.push_async_callback(_stop, server)

    async def work() -> None:
        await lifetime.begin(open_parts)
        try:
            await has_ended.wait()
        finally:
            await lifetime.end()

    def health() -> Health:
        starting = None if is_ready.is_set() else "The participant is starting."
        return lifetime.health([*map(trouble_of, watched), starting])

    process.serve(work(), health)


async def _stop(server: "asyncio.Task[None]") -> None:
    """Cancel a server, which then drains. It raises the error of one that has failed."""
    server.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await server


class _WatchedService(Service):
    """Measures its commands, and knows which of them are running."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._meters = Meters()
        self._running: set[asyncio.Task[Any]] = set()
        self.cut_off = 0
        """How many commands were cancelled, which is what the end of the drain does to them."""

    async def run(self, command: Command, *, redelivered: bool = False) -> Outcome:
        began, task = time.monotonic(), asyncio.current_task()
        assert task is not None
        self._running.add(task)
        try:
            outcome = await super().run(command, redelivered=redelivered)
        except asyncio.CancelledError:
            self.cut_off += 1
            raise
        finally:
            self._running.discard(task)
        if not self.refusal(command):  # Its name could be any text that a caller made up.
            self._meters.record_command(command, outcome.kind, time.monotonic() - began)
        return outcome

    async def cancel_running(self) -> None:
        """End the handlers that outlast the drain, because a pool would wait for them to close."""
        for task in self._running:
            task.cancel()
        if self._running:
            await asyncio.wait(self._running, timeout=1)


def _without_sagas(target: str) -> targets.App:
    """Load an app's handlers alone. A service need not have the code of the sagas that call it."""
    loaded = (targets.App(module, []) for module in targets.modules_of(target))
    apps = [app for app in loaded if app.has("handlers") or app.has("participants")]
    if len(apps) != 1:
        raise SagaError(f"{target} must be one module with a `handlers` or `participants` mapping.")
    return apps[0]
