"""The chaos run in short, and proof that each of its checks can fail."""

import asyncio
import contextlib
import random
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import attrs
import pytest

from benchmarks.chaos.blows import Blow
from benchmarks.chaos.deployments import Deployment
from benchmarks.chaos.judge import judge, judge_transfers
from benchmarks.chaos.orders import OPTIONAL, Order, OrderSaga, is_sound, orders_for
from benchmarks.chaos.run import FEWEST_SAGAS_FOR_A_BLOW, run
from benchmarks.chaos.services import connect, create_databases, handlers_for, hang_marker
from benchmarks.chaos.settings import Settings
from benchmarks.chaos.shop import Shop
from benchmarks.chaos.transfers import TransferSaga, transfer_for
from sagafsm import Client, Rejected, Runner
from sagafsm.participant.barrier import rules

# Each wait ends as soon as its orders do, so the bounds are wide enough for a loaded machine.
# `promptly` is still below the timeout, which would free the places that a sick participant holds.
SHORT = Settings(lease=2, heartbeat=1, timeout=60, promptly=45, sickness=(1, 1), outage=(0, 0.5))
QUIET_TROUBLES = [
    "silence-store",
    "silence-broker",
    "hang-participant",
    "poison-participant",
    "fill-queue",
    "pause-participant",
]
KINDS = {
    "runners": [*QUIET_TROUBLES, "kill-runner", "freeze-runner", "restart-broker"],
    "peers": [*QUIET_TROUBLES, "several-at-once"],
}


@pytest.fixture(scope="module")
def short_runs(tmp_path_factory):
    """They mostly wait, so they run side by side."""
    with ThreadPoolExecutor() as threads:
        yield {
            style: threads.submit(
                run,
                FEWEST_SAGAS_FOR_A_BLOW * len(kinds),
                kinds,
                tmp_path_factory.mktemp(style),
                SHORT,
                choreography=style == "peers",
            )
            for style, kinds in KINDS.items()
        }


@pytest.mark.timeout(600)
@pytest.mark.parametrize("style", KINDS)
def test_a_short_chaos_run(short_runs, style):
    result = short_runs[style].result()
    verdict, kinds = result.judgement, KINDS[style]
    assert (result.faults, result.stuck) == ([], 0)
    assert len(verdict.complete) + len(verdict.undone) == FEWEST_SAGAS_FOR_A_BLOW * len(kinds)
    assert len(verdict.complete) > len(verdict.undone) > len(verdict.refunded) > 0
    assert sorted(blow.kind for blow in result.blows) == sorted(kinds)
    assert bool(result.transfers.complete and result.transfers.refunded) == (style == "runners")


ORDERS = orders_for(80, seed=1)


class Wrapped:
    """A service whose handlers go through `around(name, work, call)`."""

    def __init__(self, service, around):
        self._service, self._around = service, around

    def __getattr__(self, name):
        handler = getattr(self._service, name)

        async def wrapped(order: Order, call):
            return await self._around(name, lambda: handler(order, call), call)

        return wrapped


async def twice(name, work, call):
    """A network that delivers every call twice."""
    await work()
    return await work()


async def run_orders(url, folder):
    create_databases(url)
    services = handlers_for(url, folder)
    participants = {name: Wrapped(service, twice) for name, service in services.items()}
    async with Runner([OrderSaga], participants, ":memory:", concurrency=4) as runner:
        await asyncio.gather(*(runner.run(OrderSaga, order, id) for id, order in ORDERS.items()))
    for service in services.values():
        await service.close()


async def test_a_pivot_that_is_refused_after_a_lost_reply_needs_no_operator(postgres_url, tmp_path):
    create_databases(postgres_url)
    services = handlers_for(postgres_url, tmp_path)
    orders = {"acid": Order("ACID", 1, Decimal(5))}

    async def ship(order: Order, call):
        try:
            await services["shipping"].ship(order, call)
        finally:
            if call.attempt == 1:
                raise ConnectionError

    async with Runner([OrderSaga], services | {"shipping": {"ship": ship}}, ":memory:") as runner:
        assert (await runner.run(OrderSaga, orders["acid"], "acid")).status == "compensated"
        assert "doubt" in [event.kind for event in await runner.history("acid")]
    for service in services.values():
        await service.close()
    verdict = judge(postgres_url, orders)
    assert (verdict.faults, verdict.refunded) == ([], {"acid"})


async def test_the_judge_fails_services_whose_barrier_is_broken(
    postgres_url, tmp_path, monkeypatch
):
    monkeypatch.setattr(rules.Row, "needs_work", lambda self, call: True)
    await run_orders(postgres_url, tmp_path)
    verdict = judge(postgres_url, ORDERS)
    assert (verdict.complete, verdict.undone) == (set(), set())
    assert len(verdict.faults) > len(ORDERS)


async def test_the_judge_notices_any_one_wrong_row(postgres_url, tmp_path):
    await run_orders(postgres_url, tmp_path)
    verdict = judge(postgres_url, ORDERS)
    assert verdict.faults == []
    sold = min(id for id in verdict.complete if ORDERS[id].skips is None)
    picked_up = min(id for id in verdict.complete if ORDERS[id].skips == "shipping")
    refunded = min(verdict.refunded)
    lost = judge(postgres_url, ORDERS | {"lost": ORDERS[sold]})
    assert lost.faults == ["lost is neither complete nor wholly undone: [[], [], [], []]"]

    for service, table, change in (
        ("orders", "changes", f"DELETE FROM changes WHERE id = '{sold}' AND change = 'completed'"),
        ("orders", "closed", f"INSERT INTO closed VALUES ('{sold}')"),
        ("inventory", "moves", f"INSERT INTO moves SELECT * FROM moves WHERE id = '{sold}'"),
        ("inventory", "stock", "UPDATE stock SET units = units + 1 WHERE sku = 'A1'"),
        ("payments", "ledger", f"DELETE FROM ledger WHERE id = '{refunded}' AND amount < 0"),
        ("payments", "accounts", "UPDATE accounts SET balance = 0.01 WHERE name = 'seller-ACID'"),
        ("shipping", "parcels", f"DELETE FROM parcels WHERE id = '{sold}'"),
        ("shipping", "parcels", f"INSERT INTO parcels VALUES ('{refunded}')"),
        ("shipping", "parcels", f"INSERT INTO parcels VALUES ('{picked_up}')"),
        ("shipping", "parcels", "INSERT INTO parcels VALUES ('unheard-of')"),
    ):
        with connect(postgres_url, service) as db:
            db.execute(f"CREATE TEMPORARY TABLE sound AS TABLE {table}; {change}")
            assert judge(postgres_url, ORDERS).faults, change
            db.execute(f"DELETE FROM {table}; INSERT INTO {table} TABLE sound")
    assert judge(postgres_url, ORDERS).faults == []


@pytest.mark.parametrize("has_lock", [True, False])
async def test_transfers_lose_money_without_their_lock(postgres_url, tmp_path, has_lock):
    create_databases(postgres_url)
    payments = handlers_for(postgres_url, tmp_path)["payments"]
    saga = TransferSaga.definition if has_lock else attrs.evolve(TransferSaga.definition, lock=None)
    transfers = {f"transfer-{number}": transfer_for(number, seed=1) for number in range(10)}
    async with Runner([saga], {"payments": payments}, ":memory:") as runner:
        await asyncio.gather(*(runner.run(saga, each, id) for id, each in transfers.items()))
    await payments.close()
    faults = judge_transfers(postgres_url, transfers).faults
    if has_lock:
        assert faults == []
        overtaken = judge_transfers(postgres_url, dict(reversed(transfers.items()))).faults
        assert "after a transfer that started later" in overtaken[0]
    else:
        assert any("but the complete transfers leave" in fault for fault in faults)


async def as_it_is(name, work, call):
    return await work()


@pytest.fixture
def hang(postgres_url, tmp_path):
    """Lets a participant hang, under a runner in this process. Gives the blow, once judged."""
    create_databases(postgres_url)
    store = str(tmp_path / "sagas.db")
    deployment = Deployment(tmp_path, None, None, postgres_url, proxies={})

    def deal(expects_left, limits):
        with (
            Client(store) as client,
            contextlib.closing(Shop(dict(ORDERS), postgres_url, [client])) as shop,
        ):
            settings = attrs.evolve(SHORT, crowd=20, sickness=(0.1, 0.1), **limits)
            blow = Blow("hang-participant", deployment, shop, settings, random.Random(1))
            blow.strike()
            # A short limit on the recovery must not catch orders that are merely slow.
            assert shop.wait(lambda: shop.moving().keys() == expects_left, 60)
            blow.await_recovery()
            return blow

    async def hang(around=as_it_is, *, leaves=(), **limits):
        services = handlers_for(postgres_url, tmp_path)
        participants = {name: Wrapped(service, around) for name, service in services.items()}
        async with Runner([OrderSaga], participants, store, drain=0):
            blow = await asyncio.to_thread(deal, set(leaves), limits)
        for service in services.values():
            await service.close()
        return blow

    return hang


async def test_a_blow_that_stays_where_it_is_and_passes_has_no_fault(hang):
    blow = await hang()
    assert blow.faults == []
    assert blow.delay > 0


@pytest.mark.parametrize("has_its_effect", [False, True])
async def test_one_stalled_saga_among_flowing_ones_is_a_fault(hang, has_its_effect):
    """With the last effect in the services' tables, only the store shows the stall."""
    assert is_sound("order-3", ORDERS["order-3"]) and ORDERS["order-3"].skips != "inventory"

    async def around(name, work, call):
        if (name, call.saga_id) != ("complete_order", "order-3"):
            return await work()
        if has_its_effect:
            await work()
        return await asyncio.Event().wait()

    blow = await hang(around, leaves=["order-3"], recovery=0.5)
    assert (blow.victim, blow.faults) == ("inventory", ["stalled for 0.5 s after it: order-3"])


async def test_trouble_that_delays_other_participants_is_a_fault(hang, tmp_path):
    async def around(name, work, call):
        while any(hang_marker(tmp_path, service).exists() for service in OPTIONAL):
            await asyncio.sleep(0.05)
        return await work()

    [fault] = (await hang(around, promptly=0.5)).faults
    assert fault.startswith("it spread to orders that do not need it: order-")


async def test_trouble_that_undoes_other_orders_is_a_fault(hang):
    async def around(name, work, call):
        if name == "charge_card":
            raise Rejected("overloaded")
        return await work()

    [fault] = (await hang(around)).faults
    assert fault.startswith("sound orders were undone: order-")
