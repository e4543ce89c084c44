"""What the tests of a store in trouble share."""

import asyncio
import contextlib
import sqlite3

import psycopg
import pytest

from sagafsm.runtime import retry, returns, unwritten
from sagafsm.stores.postgres import server, silence
from sagafsm.stores.protocol import Row
from sagafsm.stores.sql import damage
from tests.support.helpers import eventually

ROW = Row("a", "a", "abc", 1, "running", "start", 0, 1.0, 1.0, "{}", "{}")


@pytest.fixture
def short_waits(monkeypatch):
    for module, name, seconds in [
        (silence, "ASK_AFTER_SECONDS", 0.15),
        (silence, "POOLED_SECONDS", 0.3),
        (server, "ORPHAN_SECONDS", 0.5),
        (retry, "_SECONDS_BETWEEN_LOOKS", 0.05),
        (returns, "_SET_ASIDE_SECONDS", 0.1),
        (unwritten, "PAUSE_SECONDS", 0.1),
        (damage, "PASSED_OVER_SECONDS", 0.2),
    ]:
        monkeypatch.setattr(module, name, seconds)


class Tables:
    """A store's tables, as an administrator reaches them. `{t}` stands for their prefix."""

    def __init__(self, address):
        self.address, self.is_sqlite = address, "://" not in str(address)

    def run(self, sql):
        if self.is_sqlite:
            db = sqlite3.connect(self.address, timeout=30, isolation_level=None)
        else:
            db = psycopg.connect(self.address, autocommit=True)
        with contextlib.closing(db):
            cursor = db.execute(sql.format(t="sagafsm_" if self.is_sqlite else "sagafsm."))
            return cursor.fetchall() if cursor.description else None

    @contextlib.contextmanager
    def refusing(self, table, event, condition):
        """A trigger refuses such writes. On PostgreSQL, its message quotes the whole row."""
        action = "BEGIN SELECT RAISE(ABORT, 'secret'); END"
        if not self.is_sqlite:
            action = "EXECUTE FUNCTION refuse()"
            self.run(
                "CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS "
                "$$ BEGIN RAISE check_violation "
                "USING MESSAGE = 'secret ' || coalesce(NEW, OLD)::text; END $$"
            )
        name, on = f"refuse_{table}", f"ON {{t}}{table}"
        self.run(
            f"CREATE TRIGGER {name} BEFORE {event} {on} FOR EACH ROW WHEN ({condition}) {action}"
        )
        yield
        self.run(f"DROP TRIGGER {name} {'' if self.is_sqlite else on}")


@pytest.fixture(params=["sqlite", "postgres"])
def tables(request, tmp_path):
    is_sqlite = request.param == "sqlite"
    return Tables(tmp_path / "sagas.db" if is_sqlite else request.getfixturevalue("postgres_url"))


async def logged(caplog, text):
    await asyncio.to_thread(eventually, lambda: text in caplog.text, 30)
