"""What the long-running commands share: logging, and stopping on SIGTERM or Ctrl-C."""

import asyncio
import logging
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

import click

from sagafsm.cli import terminal
from sagafsm.cli.durations import waiting_time

T = TypeVar("T")
log = logging.getLogger("sagafsm.cli")

log_level_option = click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    default="info",
    show_default=True,
)
concurrency_option = click.option(
    "--concurrency",
    type=click.IntRange(1),
    default=256,
    show_default=True,
    help="The most calls in flight for each saga.",
)
drain_option = click.option(
    "--drain",
    type=waiting_time,
    default="5s",
    show_default=True,
    help="How long calls in flight get to finish on SIGTERM or Ctrl-C.",
)


def set_up_logging(level: str) -> None:
    """Log to standard error. Only sagafsm gets the level: drivers would log secrets at debug."""
    terminal.log_to_stderr("%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("sagafsm").setLevel(level.upper())


def until_stopped(work: Coroutine[Any, Any, T]) -> T | None:
    """Run `work`. A first signal cancels it, so that it drains; a second cuts that short."""

    async def main() -> T | None:
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(work)

        def stop() -> None:
            log.info("Stopping once the calls in flight are done. Signal again to stop now.")
            task.cancel()

        stops = signal.SIGINT, signal.SIGTERM
        before = [signal.signal(each, lambda *_: loop.call_soon_threadsafe(stop)) for each in stops]
        try:
            await asyncio.wait([task])
        finally:
            for each, handler in zip(stops, before, strict=True):
                signal.signal(each, handler)
        return None if task.cancelled() else task.result()

    return asyncio.run(main())
