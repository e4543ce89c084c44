"""PostgreSQL's settings: the user's are honoured, and ours reach nobody else."""

import contextlib
import socket

import psycopg
import pytest

from sagafsm import Runner, StoreUnavailable
from sagafsm.stores import open_store
from tests.support.sagas import Data, Recorder
from tests.support.servers import PgBouncer
from tests.support.store_worker import Abc

# A deferred trigger runs as its transaction commits, so it sees the setting that counts.
# A claim changes only an instance's owner, and nothing is sent before a later commit is on disk.
WATCH_COMMITS = """
CREATE TABLE commits (written text, setting text);
CREATE FUNCTION watch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO commits VALUES (
        CASE WHEN to_jsonb(old) ->> 'owned_by' IS NULL AND to_jsonb(new) ->> 'owned_by' IS NOT NULL
            AND to_jsonb(old) - 'owned_by' - 'due' = to_jsonb(new) - 'owned_by' - 'due'
        THEN 'claim' ELSE TG_TABLE_NAME END,
        current_setting('synchronous_commit'));
    RETURN NULL;
END $$;
"""
WATCHED = {"instances", "journal", "requests", "runners", "definitions"}


def settings_of(url):
    with contextlib.closing(open_store(url)) as store, store.reading() as session:
        ((name,),) = session.run("SHOW application_name")
        return session.connection.info.get_parameters() | {"application_name": name}


@pytest.mark.parametrize("place", ["nowhere", "url", "variables", "PGSERVICE", "service="])
def test_the_users_settings_come_before_our_defaults(postgres_url, tmp_path, monkeypatch, place):
    url = postgres_url
    wanted = {"application_name": "billing", "connect_timeout": "9", "keepalives_idle": "77"}
    lines = [f"{name}={value}" for name, value in wanted.items()]
    (tmp_path / "services").write_text("\n".join(["[shop]", *lines, ""]))
    monkeypatch.setenv("PGSERVICEFILE", str(tmp_path / "services"))
    if place == "nowhere":
        wanted = {"application_name": "sagafsm", "connect_timeout": "5", "keepalives_idle": "5"}
    elif place == "url":
        monkeypatch.setenv("PGAPPNAME", "outranked")
        url += "?" + "&".join(lines)
    elif place == "variables":
        monkeypatch.setenv("PGAPPNAME", "billing")
        monkeypatch.setenv("PGCONNECT_TIMEOUT", "9")
        wanted["keepalives_idle"] = "5"  # It has no variable.
    elif place == "PGSERVICE":
        monkeypatch.setenv("PGSERVICE", "shop")
    else:
        url += "?service=shop"
    found = settings_of(url)
    assert {name: found[name] for name in wanted} == wanted


def test_reading_the_settings_opens_no_connection(monkeypatch):
    def refuse(**options):
        raise psycopg.OperationalError("refused")

    monkeypatch.setattr(psycopg.Connection, "connect", refuse)
    with socket.create_server(("127.0.0.1", 0)) as server:
        with pytest.raises(StoreUnavailable):
            open_store(f"postgresql://127.0.0.1:{server.getsockname()[1]}/shop")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def session_state(url):
    with psycopg.connect(url, autocommit=True, prepare_threshold=None) as db:
        return db.execute(
            "SELECT name, setting FROM pg_settings WHERE name NOT LIKE 'plpgsql.%' "
            "UNION SELECT name, statement FROM pg_prepared_statements "
            "UNION SELECT locktype, mode FROM pg_locks "
            "WHERE locktype = 'advisory' AND pid = pg_backend_pid() ORDER BY 1"
        ).fetchall()


@pytest.mark.parametrize("pooled", [False, True], ids=["direct", "behind PgBouncer"])
@pytest.mark.parametrize(("default", "ours"), [("off", "on"), ("remote_apply", "remote_apply")])
async def test_our_commits_are_synchronous_and_no_setting_leaks(
    postgres, postgres_url, pooled, default, ours
):
    with contextlib.ExitStack() as stack:
        db = stack.enter_context(psycopg.connect(postgres_url, autocommit=True))
        db.execute(f"ALTER DATABASE {db.info.dbname} SET synchronous_commit = {default}")
        url = postgres_url
        if pooled:
            url = stack.enter_context(PgBouncer(postgres)).in_front_of(url)
        before = session_state(url)
        open_store(url).close()
        db.execute(WATCH_COMMITS)
        for table in WATCHED:
            db.execute(
                f"CREATE CONSTRAINT TRIGGER watch AFTER INSERT OR UPDATE ON sagafsm.{table} "
                "INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION watch()"
            )
        async with Runner([Abc], {"p": Recorder()}, url) as runner:
            for id in "abcdefg":  # Enough for the driver to want to prepare statements.
                assert (await runner.run(Abc, Data(), id)).status == "completed"
            await runner.signal("a", "unheard_of")
            assert session_state(url) == before
        others = db.execute("SELECT * FROM commits WHERE written <> 'claim'")
        assert set(others) == {(table, ours) for table in WATCHED}
