"""Deals the blows one after another while orders flow, and gathers the faults.

A blow falls only once the one before it has been judged. Otherwise a kill or a restart could free
the very saga that an earlier blow has stalled.
"""

import contextlib
import random
from collections.abc import Callable, Sequence
from pathlib import Path

import attrs

from benchmarks.chaos.blows import Blow, some_of
from benchmarks.chaos.deployments import Deployment, deployed
from benchmarks.chaos.judge import Judgement, judge, judge_transfers
from benchmarks.chaos.orders import orders_for
from benchmarks.chaos.services import POISONED
from benchmarks.chaos.settings import Settings
from benchmarks.chaos.shop import Shop
from benchmarks.chaos.transfers import Teller

FEWEST_SAGAS_FOR_A_BLOW = 30


@attrs.frozen
class Result:
    judgement: Judgement
    transfers: Judgement
    blows: list[Blow]
    stuck: int
    """How many sagas wait for an operator. Each of them is among the faults too."""
    faults: list[str]
    """Those of the blows, the processes and the stores, and then those of the judgement."""


def run(
    sagas: int,
    kinds: Sequence[str],
    folder: Path,
    settings: Settings,
    *,
    rounds: int = 1,
    seed: int = 1,
    choreography: bool = False,
    say: Callable[[str], None] = print,
) -> Result:
    """Deal each of these kinds once in each round, in a random order. Logs go to `folder`."""
    orders, chance = orders_for(sagas, seed), random.Random(seed)
    plan = [(round, kind) for round in range(rounds) for kind in chance.sample(kinds, len(kinds))]
    settings = settings.fitted_to(sagas // len(plan))
    with deployed(folder, settings, choreography=choreography) as deployment:
        shop = Shop(orders, deployment.databases, deployment.clients.values(), deployment.tend)
        if not choreography:
            shop.teller = Teller(shop.clients[0], settings.transfers, seed)
        with contextlib.closing(shop):
            if not shop.wait(deployment.all_work, settings.patience):
                raise RuntimeError(f"The processes did not start; see {folder}.")
            blows = _deal_all(plan, deployment, shop, settings, seed, say)
            faults = _come_to_rest(deployment, shop, settings)
        judgement = judge(deployment.databases, orders)
        transfers = judge_transfers(deployment.databases, shop.teller.placed)
        faults += _disagreements(shop, [judgement, transfers])
        stuck = {each.id for client in shop.clients for each in client.find(status="stuck")}
    of_blows = [f"{blow}: {fault}" for blow in blows for fault in blow.faults]
    faults = of_blows + faults + judgement.faults + transfers.faults
    return Result(judgement, transfers, blows, len(stuck), faults)


def _deal_all(
    plan: list[tuple[int, str]],
    deployment: Deployment,
    shop: Shop,
    settings: Settings,
    seed: int,
    say: Callable[[str], None],
) -> list[Blow]:
    """The blows are spread evenly over the orders, and enough orders are kept back for each."""
    share = len(shop.orders) // len(plan)
    shop.keeps_under_way = under_way = settings.under_way
    blows = []
    for number, (round, kind) in enumerate(plan):
        chance = random.Random(f"{seed} {number}")
        most = len(shop.orders) - (len(plan) - number - 1) * (under_way + settings.crowd)
        shop.allowed = min(max(shop.placed, number * share) + under_way, most - settings.crowd)
        _wait_for_a_busy_moment(shop, chance, settings)
        blow = Blow(kind, deployment, shop, settings, chance, round)
        shop.allowed = most - settings.crowd
        blow.strike()
        shop.allowed = most
        blow.await_recovery()
        blows.append(blow)
        say(_progress(shop, blow))
    return blows


def _wait_for_a_busy_moment(shop: Shop, chance: random.Random, settings: Settings) -> None:
    """Place the allowed orders, and return while the last of them are at different steps."""
    goal = shop.keeps_under_way * chance.uniform(0.7, 0.95)
    _place_all_allowed(shop, settings)
    shop.wait(lambda: len(shop.under_way) <= goal, settings.recovery)


def _place_all_allowed(shop: Shop, settings: Settings) -> None:
    """It gives up only if no order at all can be placed for a long time."""
    while (placed := shop.placed) < shop.allowed:
        if not shop.wait(lambda: shop.placed > placed, settings.recovery):
            return


def _progress(shop: Shop, blow: Blow) -> str:
    line = f"{shop.placed:>7,} placed  {blow}: recovery {blow.recovery:.1f} s"
    if blow.delay is not None:
        line += f", delay {blow.delay:.1f} s"
    return "\n    FAULT: ".join([line, *blow.faults])


def _come_to_rest(deployment: Deployment, shop: Shop, settings: Settings) -> list[str]:
    """Finish the orders, and stop the processes. Gives the faults that this shows."""
    faults = []
    _place_all_allowed(shop, settings)
    shop.teller.stop()
    if stalled := shop.stalled(settings.recovery):
        faults.append(f"stalled after the last blow: {some_of(stalled)}")
    # A call that is still in a queue could yet have an effect.
    if not shop.wait(lambda: deployment.all_work() and not deployment.queued(), settings.recovery):
        faults.append("the queues did not empty")
    faults += [f"{name} did not stop on SIGTERM" for name in deployment.stop(settings.recovery)]
    return faults + [
        f"{process.name} ended by itself, with exit status {status}"
        for process in deployment.processes
        for status in process.exits
        if status != POISONED
    ]


def _disagreements(shop: Shop, judgements: list[Judgement]) -> list[str]:
    told = {id: "completed" for each in judgements for id in each.complete}
    told |= {id: "compensated" for each in judgements for id in each.undone}
    return [
        f"a store says that {each.id} is {each.status} ({each.stuck})"
        for client in shop.clients
        for each in client.find()
        if each.status != told.get(each.id)
    ]
