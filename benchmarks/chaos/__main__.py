"""Takes orders through two runners and four participants while all of them are maltreated.

With --choreography there is no runner: each service is a peer, with a store of its own.
The seed fixes the orders and the blows. Which call a blow hits is up to the machine.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import click

from benchmarks.chaos.blows import KINDS, kinds_for
from benchmarks.chaos.run import FEWEST_SAGAS_FOR_A_BLOW, Result, run
from benchmarks.chaos.settings import Settings

_SAGAS_FOR_A_ROUND = 25_000
_FAULTS_SHOWN = 50


@click.command(help=__doc__)
@click.option("--sagas", type=click.IntRange(1), default=10_000, show_default=True)
@click.option(
    "--rounds",
    type=click.IntRange(1),
    help=f"How often each kind of blow is dealt. Default: once for {_SAGAS_FOR_A_ROUND:,} sagas.",
)
@click.option(
    "--blow",
    "chosen",
    type=click.Choice(list(KINDS)),
    metavar="KIND",
    multiple=True,
    help=f"Deal only this kind; repeat it for more. The kinds are {', '.join(KINDS)}.",
)
@click.option("--seed", type=int, default=1, show_default=True)
@click.option("--choreography", is_flag=True)
def main(
    sagas: int, rounds: int | None, chosen: tuple[str, ...], seed: int, choreography: bool
) -> None:
    possible = kinds_for(choreography=choreography)
    kinds, rounds = list(chosen) or possible, rounds or max(1, sagas // _SAGAS_FOR_A_ROUND)
    if not set(kinds) <= set(possible):
        raise click.UsageError("--choreography has no runner; hit a participant instead.")
    if sagas < (fewest := rounds * len(kinds) * FEWEST_SAGAS_FOR_A_BLOW):
        raise click.UsageError(f"So many blows need --sagas {fewest} or more.")
    if hasattr(os, "SCHED_BATCH"):
        # Every process inherits this. It saves a switch between processes for each message.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    folder, began = Path(tempfile.mkdtemp(prefix="sagafsm-chaos-")), time.monotonic()
    click.echo(f"The processes' logs are in {folder}.")

    def say(line: str) -> None:
        click.echo(f"{time.strftime('%X')} {line}")

    options = {"rounds": rounds, "seed": seed, "choreography": choreography, "say": say}
    result = run(sagas, kinds, folder, Settings(), **options)
    _print_blows(result, kinds)
    _print_verdict(result, sagas, time.monotonic() - began)
    sys.exit(bool(result.faults))


def _print_blows(result: Result, kinds: list[str]) -> None:
    row = "{:<20}{:>6}{:>18}{:>18}{:>15}".format
    click.echo()
    click.echo(row("Blow", "Dealt", "Fewest under way", "Longest recovery", "Longest delay"))
    for kind in kinds:
        blows = [blow for blow in result.blows if blow.kind == kind]
        recovery = f"{max(blow.recovery for blow in blows):.1f} s"
        delays = [blow.delay for blow in blows if blow.delay is not None]
        delay = f"{max(delays):.1f} s" if delays else "-"
        click.echo(row(kind, len(blows), min(blow.under_way for blow in blows), recovery, delay))


def _print_verdict(result: Result, sagas: int, seconds: float) -> None:
    verdict, transfers = result.judgement, result.transfers
    click.echo(
        f"\n{sagas:,} sagas in {seconds:,.0f} s: {len(verdict.complete):,} complete, "
        f"{len(verdict.undone):,} wholly undone ({len(verdict.refunded):,} of them refunded)\n"
        f"transfers beside them: {len(transfers.complete):,} complete, "
        f"{len(transfers.undone):,} undone\n"
        f"{result.stuck:,} sagas need an operator\n"
        f"faults: {len(result.faults):,}"
    )
    for fault in result.faults[:_FAULTS_SHOWN]:
        click.echo(f"  {fault}")


if __name__ == "__main__":
    main()
