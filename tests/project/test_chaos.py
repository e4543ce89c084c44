import asyncio
from decimal import Decimal

import psycopg
import pytest

from benchmarks import chaos, chaos_services
from benchmarks.chaos_judge import judge
from definitions.order import OrderSaga
from sagafsm import Runner
from sagafsm.participant.barrier import rules


@pytest.mark.timeout(600)
@pytest.mark.parametrize(("deploy", "blows"), [(chaos.orchestrated, 6), (chaos.choreographed, 4)])
def test_a_short_chaos_run(tmp_path, deploy, blows):
    result = chaos.run(240, seed=1, logs=tmp_path, deploy=deploy)
    verdict = result.judgement
    assert (verdict.faults, result.stuck) == ([], 0)
    assert len(verdict.complete) + len(verdict.undone) == 240
    assert len(verdict.complete) > len(verdict.undone) > len(verdict.refunded) > 0
    assert len(result.blows) == blows
    assert result.retries > 0


ORDERS = chaos_services.orders_for(80, seed=1)


class Repeating:
    """A network that delivers every call twice."""

    def __init__(self, service):
        self._service = service

    def __getattr__(self, name):
        handler = getattr(self._service, name)

        async def twice(order: chaos_services.Order, call):
            await handler(order, call)
            return await handler(order, call)

        return twice


async def run_orders(url):
    chaos_services.create_databases(url)
    services = chaos_services.handlers_for(url)
    participants = {name: Repeating(service) for name, service in services.items()}
    async with Runner([OrderSaga], participants, ":memory:", concurrency=4) as runner:
        await asyncio.gather(*(runner.run(OrderSaga, order, id) for id, order in ORDERS.items()))
    for service in services.values():
        await service.close()


async def test_a_pivot_that_is_refused_after_a_lost_reply_needs_no_operator(postgres_url):
    chaos_services.create_databases(postgres_url)
    services = chaos_services.handlers_for(postgres_url)
    orders = {"acid": chaos_services.Order("ACID", 1, Decimal(5))}

    async def ship(order: chaos_services.Order, call):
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


async def test_the_judge_fails_services_whose_barrier_is_broken(postgres_url, monkeypatch):
    monkeypatch.setattr(rules.Row, "needs_work", lambda self, call: True)
    await run_orders(postgres_url)
    verdict = judge(postgres_url, ORDERS)
    assert (verdict.complete, verdict.undone) == (set(), set())
    assert len(verdict.faults) > len(ORDERS)


async def test_the_judge_notices_any_one_wrong_row(postgres_url):
    await run_orders(postgres_url)
    verdict = judge(postgres_url, ORDERS)
    assert verdict.faults == []
    sold, refunded = min(verdict.complete), min(verdict.refunded)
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
        ("shipping", "parcels", "INSERT INTO parcels VALUES ('unheard-of')"),
    ):
        url = chaos_services.database_of(postgres_url, service)
        with psycopg.connect(url, autocommit=True) as db:
            db.execute(f"CREATE TEMPORARY TABLE sound AS TABLE {table}; {change}")
            assert judge(postgres_url, ORDERS).faults, change
            db.execute(f"DELETE FROM {table}; INSERT INTO {table} TABLE sound")
    assert judge(postgres_url, ORDERS).faults == []
