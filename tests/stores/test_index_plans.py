"""`find(where=)` reads little more than its answer, whether the value is rare or common."""

import attrs
import pytest

from sagafsm import Client, Saga, State
from sagafsm.stores.sqlite.session import SqliteSession
from tests.stores.test_plans import rows_read

ROWS = 40_000


@attrs.frozen
class Order:
    customer: str
    country: str


class Buy(Saga[Order], name="buy", index=["customer", "country"]):
    done = State(initial=True, final=True)


def fill(client, count):
    """Each customer has four orders. The older half are from one country, and a few are stuck."""
    client.start(Buy, Order("first", "nowhere"), "first")
    head = client.row("first").head
    numbers = (
        "WITH RECURSIVE numbers(n) AS "
        f"(SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count}) "
    )
    uid = "'u' || (10000000 + n)"
    with client.store.inner.writing() as session:
        session.run(
            f"{numbers} INSERT INTO {{t}}instances SELECT {uid}, 'id-' || n, 'buy', 1, "
            "CASE WHEN n <= 3 THEN 'stuck' ELSE 'completed' END, 'done', 1, n, n, NULL, NULL, ?, "
            "'{{}}', NULL FROM numbers",
            head,
        )
        values = {
            "customer": "'\"c-' || (n / 4) || '\"'",
            "country": f"CASE WHEN n <= {count // 2} THEN '\"de\"' ELSE '\"fr\"' END",
        }
        for field, value in values.items():
            session.run(
                f"{numbers} INSERT INTO {{t}}indexed_fields "
                f"SELECT {uid}, '{field}', 'buy', 1, {value} FROM numbers"
            )


SEARCHES = {
    "a rare value": ({"where": {"customer": "c-7"}}, 4),
    "no match": ({"where": {"country": "it"}, "limit": 50}, 0),
    "a common value": ({"where": {"country": "de"}, "limit": 50}, 50),
    "a later page": ({"where": {"country": "de"}, "limit": 50, "after": "id-900"}, 50),
    "a common state": ({"where": {"country": "de"}, "limit": 50, "state": "done"}, 50),
    "both values": ({"where": {"country": "de", "customer": "c-7"}, "limit": 50}, 4),
    "a rare status": ({"where": {"country": "de"}, "status": "stuck", "limit": 50}, 3),
    "a rare prefix": ({"where": {"country": "de"}, "id_prefix": "id-123", "limit": 50}, 50),
}


def test_sqlite_takes_few_steps(tmp_path, monkeypatch):
    plans, run, steps = [], SqliteSession.run, []

    def watched(session, sql, *values):
        plans.extend(step[3] for step in run(session, f"EXPLAIN QUERY PLAN {sql}", *values))
        session.connection.set_progress_handler(lambda: steps.append(1), 1000)
        return run(session, sql, *values)

    with Client(tmp_path / "sagas.db") as client:
        fill(client, ROWS)
        monkeypatch.setattr(SqliteSession, "run", watched)
        for name, (search, count) in SEARCHES.items():
            steps.clear()
            assert len(client.find(**search)) == count, name
            # Counting to choose between conditions takes a fixed number of steps.
            is_single = len(search["where"]) == 1 and not {"status", "id_prefix"} & set(search)
            assert len(steps) < (15 if is_single else 250), name
    assert any("COVERING INDEX sagafsm_by_field" in step for step in plans)
    scanned = {step.split()[1] for step in plans if step.startswith("SCAN")}
    assert not scanned & {
        "sagafsm_instances",
        "sagafsm_indexed_fields",
        "candidate",
        "own",
        "other",
    }


@pytest.mark.parametrize("has_statistics", [True, False])
def test_postgres_reads_few_rows(postgres_url, has_statistics):
    with Client(postgres_url) as client:
        store = client.store.inner
        with store.writing() as session:
            for table in ("instances", "indexed_fields"):
                session.run(f"ALTER TABLE {{t}}{table} SET (autovacuum_enabled = false)")
        fill(client, ROWS)
        if has_statistics:
            with store.writing() as session:
                session.run("ANALYZE")
        for name, (search, count) in SEARCHES.items():
            for _ in range(12):  # Enough for statements to be prepared, and their plans kept.
                client.find(**search)
            before = rows_read(store)
            assert len(client.find(**search)) == count, name
            is_single = len(search["where"]) == 1 and not {"status", "id_prefix"} & set(search)
            assert rows_read(store) - before < (500 if is_single else ROWS / 3), name
