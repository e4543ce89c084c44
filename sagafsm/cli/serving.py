"""What the commands that serve share: variables, the log, probes, and stopping on a signal."""

import asyncio
import contextlib
import logging
import os
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, TypeVar

import click

from sagafsm.cli import probes
from sagafsm.cli.durations import waiting_time
from sagafsm.cli.logs import Log
from sagafsm.cli.main import exit_status
from sagafsm.errors import SagaError
from sagafsm.messages import frames_of
from sagafsm.runtime.health import Health
from sagafsm.runtime.stopping import StopRequests

T = TypeVar("T")
log = logging.getLogger("sagafsm.cli")

SLOW_START_SECONDS = 30.0
"""The time between warnings that a command has not started yet."""

concurrency_option = click.option(
    "--concurrency",
    type=click.IntRange(1),
    default=256,
    show_default=True,
    help="The most calls in flight for each saga.",
)
lease_option = click.option(
    "--lease",
    type=waiting_time,
    default="10s",
    show_default=True,
    metavar="TIME",
    help="How long after this process has died others take over its sagas.",
)
drain_option = click.option(
    "--drain",
    type=waiting_time,
    default="5s",
    show_default=True,
    metavar="TIME",
    help="How long calls in flight get to finish on SIGTERM or Ctrl-C.",
)


class Process:
    """A command's hold on the log and the probes of its process."""

    def __init__(self, own_log: Log) -> None:
        self._log = own_log
        self.health: Callable[[], Health] = lambda: Health(True, False, ("It is starting.",))
        self.probes_url: str | None = None
        self._start_is_over = threading.Event()

    @contextlib.contextmanager
    def watching_the_start(self) -> Iterator[None]:
        """Warn until it is ready. A thread does that, because the app may block the event loop."""
        threading.Thread(
            target=self._warn_while_starting, name="sagafsm-start", daemon=True
        ).start()
        try:
            yield
        finally:
            self._start_is_over.set()

    def _warn_while_starting(self) -> None:
        began = time.monotonic()
        while not self._start_is_over.wait(SLOW_START_SECONDS):
            log.warning(
                "It is not ready after %.0f s. %s See whether the app's import, its "
                "participants(), the store or a broker waits for something.",
                time.monotonic() - began,
                " ".join(self.health().reasons),
            )

    def app_is_loaded(self) -> None:
        self._log.set_up()
        if self.probes_url:
            log.info("Probes and metrics are at %s.", self.probes_url)

    def say_ready(self, what: str) -> None:
        self._start_is_over.set()
        self._log.set_up()  # The app's resources may have added handlers.
        log.info("Ready %s.", what)

    def serve(self, work: Coroutine[Any, Any, None], health: Callable[[], Health]) -> None:
        self.health = health
        until_stopped(work)


class ServingCommand(click.Command):
    """A command that runs until it is stopped. Its function gets a `Process` as `process`."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.params += [
            click.Option(
                ["--listen"],
                type=probes.address,
                metavar="HOST:PORT",
                help="Answer /healthz, /readyz and /metrics here.",
            ),
            click.Option(
                ["--log-level"],
                type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
                default="info",
                show_default=True,
            ),
            click.Option(
                ["--log-format"],
                type=click.Choice(["text", "json"], case_sensitive=False),
                default="text",
                show_default=True,
            ),
        ]
        # A variable is named after its option. None may be SAGAFSM_PORT, SAGAFSM_SERVICE_HOST or
        # the like, which Kubernetes sets by itself beside a service named sagafsm.
        self._variables = []
        for option in self.params:
            if isinstance(option, click.Option):
                option.envvar = "SAGAFSM" + option.opts[0][1:].replace("-", "_").upper()
                option.show_envvar = True
                self._variables.append(option.envvar)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for name in os.environ.keys() & self._variables:
            # A secret that was made from a file ends with a newline. An empty one counts as unset.
            os.environ[name] = os.environ[name].strip()
        try:
            return super().parse_args(ctx, list(args))
        except click.UsageError as error:
            lenient = click.Context(self, resilient_parsing=True, ignore_unknown_options=True)
            super().parse_args(lenient, list(args))
            if lenient.params.get("log_format") != "json":
                raise
            Log(format="json").set_up()
            log.critical("%s", error.format_message())
            ctx.exit(error.exit_code)

    def invoke(self, ctx: click.Context) -> Any:
        own_log = Log(ctx.params.pop("log_level"), ctx.params.pop("log_format"))
        process = ctx.params["process"] = Process(own_log)
        try:
            # The probes answer before the app is imported, which can take a while.
            if at := ctx.params.pop("listen"):
                process.probes_url = probes.listen(at, lambda: process.health())
            with process.watching_the_start():
                return super().invoke(ctx)
        except SagaError as error:
            if not own_log.is_json:
                raise
            message, status = str(error), exit_status(error)
        except Exception as error:  # Its message could quote a payload.
            message, status = f"It has stopped: {type(error).__name__}\n{frames_of(error)}", 1
        own_log.set_up()
        log.critical("%s", message)
        raise click.exceptions.Exit(status)


def until_stopped(work: Coroutine[Any, Any, T]) -> T | None:
    """Run `work`. A first signal cancels it, so that it drains; a second cuts that short."""
    stops = StopRequests(when_blocked=_exit_at_once)
    with asyncio.Runner() as runner, stops.from_signals():
        loop = runner.get_loop()
        task = loop.create_task(_stoppable(work, stops))
        while True:
            try:
                return loop.run_until_complete(task)
            except SystemExit as error:
                # asyncio lets this out of any task, and also gives it to those who await that task.
                if task.done() and task.exception() is error:
                    raise
                log.error("A task called sys.exit, which ends it alone.\n%s", frames_of(error))


def _exit_at_once() -> None:
    """Nothing can drain on a blocked event loop. To end without that is as safe as a crash."""
    try:
        log.critical("It stops without a drain, because sync code blocks its event loop.")
    finally:
        os._exit(1)


async def _stoppable(work: Coroutine[Any, Any, T], stops: StopRequests) -> T | None:
    try:
        return await stops.cancelling(work)
    except asyncio.CancelledError:
        raise SagaError("It has stopped, because other code cancelled its task.") from None
