"""What a runner does all day must not read more of the store as the store grows."""

import contextlib
import re

import pytest
from msgspec.structs import replace

from sagafsm.stores import open_store
from sagafsm.stores.postgres import store as postgres
from sagafsm.stores.protocol import Change, Effects, Line, Post, Query, Room, Row, Standing, Ticket
from sagafsm.stores.sqlite.session import SqliteSession

ROWS = 60_000
FILL = [
    "INSERT INTO {t}instances SELECT 'u' || (1000000 + n), 'id-' || n, 'order', 1, CASE WHEN "
    "n = n / 1000 * 1000 THEN 'stuck' WHEN n = n / 3 * 3 THEN 'running' ELSE 'completed' END, "
    "'paid', 1, n, n, CASE WHEN n = n / 3 * 3 THEN 9000000000 + n END, NULL, '1', '1', NULL "
    "FROM numbers",
    "INSERT INTO {t}journal SELECT 'u' || (1000000 + n), 1, '{{}}' FROM numbers",
    "INSERT INTO {t}requests (instance, kind, sent, expires, is_kept, verdict, body) "
    "SELECT 'id-' || n, 'signal', 1, 2, TRUE, 'accepted', '1' FROM numbers",
    "INSERT INTO {t}dead_letters (set_aside_at, kind, reason, body) "
    "SELECT n, 'k', 'r', 'b' FROM numbers",
    # A backlog of another saga, with those that unwind at its very end, and a long line.
    "INSERT INTO {t}instances SELECT 'w' || (1000000 + n), 'late-' || n, 'late', 1, CASE WHEN "
    f"n > {ROWS // 3 - 100} THEN 'compensating' ELSE 'running' END, 'paid', 1, n, n, n, NULL, "
    f"'1', '1', NULL FROM numbers WHERE n <= {ROWS // 3}",
    "INSERT INTO {t}lines SELECT 'u' || (1000000 + n), 'order', 1, 'p', 'step', n FROM numbers "
    "WHERE n = n / 3 * 3 AND n > 100",
    # A long queue for one lock.
    "INSERT INTO {t}locks SELECT 'hot', 1000 + n, 'w' || (1000000 + n) FROM numbers "
    f"WHERE n <= {ROWS // 3}",
]
NUMBERS = (
    f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {ROWS}) "
)


def fill(store):
    with store.writing() as session:
        for statement in FILL:
            session.run(NUMBERS + statement)


def a_days_work(store, uid):
    now, rooms = store.now(), [Room(("order", 1), 256, store.now())]
    row = Row(uid, uid, "order", 1, "running", "placed", 0, now, now, "{}", "{}", due=1.0)
    store.heartbeat("r", 60, reap=True)
    store.claim("r", rooms)
    store.create(row)
    store.create(row)
    posted = [store.post(Post(uid, "signal", "1", now, now, "t")) for _ in range(2)]
    store.post(Post("early", "signal", "1", now, now + 3600))
    store.post(Post("expired", "signal", "1", now, 0))
    assert [claim.uid for claim in store.claim("r", rooms)[0]] == [uid]
    effects = Effects(verdicts=[(posted[0].number, "accepted", None)])
    change = Change(replace(row, revision=1, due=None), False, "1", effects)
    for _ in range(2):
        assert not store.commit("r", [change], Effects())
    line = Line("order", 1, "p", "step")
    store.commit("r", [], Effects(lines=[Standing(uid, {line: 0.0})]))
    assert store.lines() == [line]
    assert store.claim_from_lines("r", [(line, 16)])[0][0][1].uid == uid
    store.claim("r", [Room(("late", 1), 16, now)])
    for keys in (("hot",), ()):
        store.commit("r", [], Effects(tickets=[Ticket(uid, keys, "granted", "1")]))
        store.claim("r", [])
        store.ahead_of(uid)
    store.release("r", ["other"], now)
    store.load([uid])
    store.ids([uid])
    store.rows([uid], ["completed"])
    store.requests(uid)
    store.dead_letters(50)


def searches(store):
    store.find(Query(limit=50))
    store.find(Query(["stuck"], limit=50))
    store.find(Query(["completed"], "order", limit=50, after="id-30000"))
    store.find(Query(id_prefix="id-1234", limit=50))


def test_sqlite_uses_its_indexes(tmp_path, monkeypatch):
    plans, run = {}, SqliteSession.run

    def explaining(session, sql, *values):
        plans[sql] = [step[3] for step in run(session, f"EXPLAIN QUERY PLAN {sql}", *values)]
        return run(session, sql, *values)

    with contextlib.closing(open_store(tmp_path / "sagas.db")) as store:
        fill(store)
        monkeypatch.setattr(SqliteSession, "run", explaining)
        a_days_work(store, "v1")
        searches(store)
        store.counts(live=True)
        assert store.purge(100.0, None) == 67
    scans = {
        (sql, step)
        for sql, steps in plans.items()
        for step in steps
        if re.match(
            r"SCAN (sagafsm_(instances|journal|requests|dead|lines|locks)|member|line|own)", step
        )
        and not re.search(r"INDEX sagafsm_(live|owned)", step)  # Those hold no ended instance.
        and "WHERE 1 = 1 ORDER BY uid DESC LIMIT" not in sql
    }
    assert len(plans) > 25
    assert not scans
    [of_unwinding] = [steps for sql, steps in plans.items() if "status = 'compensating'" in sql]
    [of_a_line] = [steps for sql, steps in plans.items() if "ORDER BY since" in sql]
    assert "INDEX sagafsm_due_to_unwind" in of_unwinding[0]
    assert "INDEX sagafsm_in_line" in of_a_line[0]
    assert not any("TEMP B-TREE" in step for step in of_unwinding + of_a_line)


def rows_read(store):
    """By both of the store's connections, from its tables and through its indexes."""
    for side in (store.writing, store.reading):
        with side() as session:
            session.run("SELECT pg_stat_force_next_flush()")
    with store.reading() as session:
        return session.run(
            "SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_user_tables"
        )[0][0]


@pytest.mark.parametrize("statistics", ["fresh", "none", "from when it was empty"])
def test_postgres_reads_few_rows(postgres_url, statistics):
    with contextlib.closing(postgres.PostgresStore(postgres_url)) as store:
        with store.writing() as session:
            for table in ("instances", "journal", "requests", "dead_letters", "lines", "locks"):
                session.run(f"ALTER TABLE {{t}}{table} SET (autovacuum_enabled = false)")
            if statistics == "from when it was empty":
                session.run("ANALYZE")
        for turn in range(12):  # Enough for statements to be prepared, and their plans kept.
            a_days_work(store, f"a{turn}")
        fill(store)
        if statistics == "fresh":
            with store.writing() as session:
                session.run("ANALYZE")
        start = rows_read(store)
        a_days_work(store, "v1")
        if statistics == "fresh":  # A search may well depend on them.
            searches(store)
        worked = rows_read(store)
        assert store.purge(100.0, None) == 67
        assert 0 < worked - start < ROWS / 10
        assert rows_read(store) - worked < ROWS * 1.6


def test_sqlite_lists_the_lines_without_walking_them(tmp_path):
    with contextlib.closing(open_store(tmp_path / "sagas.db")) as store:
        fill(store)
        steps = []
        with store.reading() as session:
            session.connection.set_progress_handler(lambda: steps.append(1), 1)
        assert len(store.lines()) == 1
    assert len(steps) < 1000


def test_an_idle_claim_on_sqlite_takes_few_steps_even_with_statistics(tmp_path):
    with contextlib.closing(open_store(tmp_path / "sagas.db")) as store:
        fill(store)
        hundreds_of_steps = []
        with store.reading() as session:
            session.run("ANALYZE")
            session.connection.set_progress_handler(lambda: hundreds_of_steps.append(1), 100)
        assert store.claim("r", [Room(("order", 1), 256, store.now())]) == ([], [])
        assert 0 < len(hundreds_of_steps) < 100
