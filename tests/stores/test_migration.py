"""A store that 0.1.0 wrote is read as it is, and moves to schema 2 with the first write."""

import contextlib
import functools
import sqlite3
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest

from sagafsm import ANYONE, Client, StoreError
from sagafsm.choreography.roles import dedicate
from sagafsm.client.purging import purge
from sagafsm.console import Console
from sagafsm.stores import open_store
from sagafsm.stores.editions import fingerprint_of
from sagafsm.stores.protocol import Outgoing, Query
from sagafsm.stores.sql import schema, upgrades
from tests.storage.test_stored import STORED, check_the_first_sagas
from tests.stored.write import Abc, Data
from tests.stores import release
from tests.support import helpers
from tests.support.helpers import ROOT
from tests.support.secrets import KEY, MARKER, Pay, Payment

cli = functools.partial(helpers.cli, cwd=ROOT)


class Place:
    """A database, as seen without sagafsm."""

    def __init__(self, address):
        self.address = str(address)
        self.is_sqlite = "://" not in self.address
        self.dialect = "sqlite" if self.is_sqlite else "postgresql"

    def connect(self):
        return contextlib.closing((sqlite3 if self.is_sqlite else psycopg).connect(self.address))

    def apply(self, script):
        with self.connect() as db, db:
            db.executescript(script) if self.is_sqlite else db.execute(script)

    def query(self, sql):
        with self.connect() as db, db:
            cursor = db.execute(sql.format(t="sagafsm_" if self.is_sqlite else "sagafsm."))
            return cursor.fetchall() if cursor.description else []

    def version(self):
        return self.query("SELECT version FROM {t}meta")[0][0]

    def structure(self):
        if self.is_sqlite:
            return self.query("SELECT name, sql FROM sqlite_master ORDER BY name")
        return [
            self.query(f"{select} = 'sagafsm' ORDER BY 1, 2")
            for select in (
                "SELECT table_name, ordinal_position, column_name, data_type, is_nullable, "
                "column_default, collation_name FROM information_schema.columns WHERE table_schema",
                "SELECT indexname, indexdef FROM pg_indexes WHERE schemaname",
            )
        ]

    def contents(self):
        tables = ["instances", "journal", "requests", "dead_letters", "definitions", "runners"]
        return {table: set(self.query(f"SELECT * FROM {{t}}{table}")) for table in tables}


@pytest.fixture(params=["sqlite", "postgres"])
def new_place(request, tmp_path):
    if request.param == "sqlite":
        return lambda: Place(tmp_path / f"{uuid.uuid4().hex}.db")
    return lambda: Place(request.getfixturevalue("postgres").new_database())


def as_released(place):
    dump = STORED / ("0.1.0.sql" if place.is_sqlite else "postgres/0.1.0.sql")
    place.apply(dump.read_text(encoding="utf-8"))
    if place.is_sqlite:
        place.query("PRAGMA journal_mode = WAL")
    return place


@pytest.fixture
def old(new_place):
    return as_released(new_place())


@pytest.fixture(scope="module")
def old_code(tmp_path_factory):
    return release.unpack(tmp_path_factory.mktemp("release"))


def migrate(place):
    with contextlib.closing(open_store(place.address)) as store:
        store.make_writable()


def all_that_is_read(client):
    store, found = client.store, client.find()
    return (
        found,
        [(client.history(each.id), store.requests(each.id)) for each in found],
        [client.show(each.id).instance for each in found],
        store.load([row.uid for row in store.find(Query(["stuck", "completed"]))]),
        (store.counts(), store.counts(live=True), store.runners(), client.dead_letters()),
        (store.definitions(), [(each.fingerprint, each.body) for each in store.editions()]),
        purge(store, 0, dry_run=True),
    )


@pytest.mark.parametrize("read_only", [True, False])
def test_reading_never_migrates_and_goes_on_when_another_does(old, read_only):
    before = old.contents()
    with contextlib.closing(open_store(old.address, read_only=read_only)) as store:
        for _ in range(3):  # That is enough for PostgreSQL's driver to prepare statements.
            read = all_that_is_read(Client(store))
        assert (store.setting("name"), old.version()) == (None, 1)
        with contextlib.closing(open_store(old.address)) as other:
            other.set_setting("name", "value")
        assert all_that_is_read(Client(store)) == read
        assert store.setting("name") == "value"
    assert (old.version(), old.contents()) == (2, before)


def test_reading_commands_leave_it_as_it_is(old):
    for command in (["list"], ["show", "stuck"]):
        assert "stuck" in cli(*command, "--store", old.address).stdout
    assert old.version() == 1


async def test_the_console_leaves_it_as_it_is_and_outlasts_a_migration(old):
    transport = httpx.ASGITransport(Console(old.address, authorize=ANYONE))
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as browser:
        for version in (1, 2):
            for page in ("/", "/instances", "/instance?id=stuck", "/dead-letters"):
                assert (await browser.get(page)).status_code == 200
            assert old.version() == version
            migrate(old)


def test_each_stored_definition_becomes_an_edition_that_was_live_until_then(old):
    with contextlib.closing(open_store(old.address)) as store:
        began = store.now()
        store.make_writable()
        editions = store.editions()
        assert {(e.saga, e.version): e.body for e in editions} == store.definitions() != {}
        for edition in editions:
            assert edition.fingerprint == fingerprint_of(edition.body)
            assert began - 0.1 < edition.live_until < store.now() + 0.1
        assert store.editions([editions[0].fingerprint])[0].body == ""
        store.add_edition(editions[0])
        assert store.editions() == editions
        store.renew_editions([editions[1].fingerprint], began + 99)
        assert store.editions()[1].live_until == began + 99


def test_every_way_to_a_store_gives_the_same_tables(new_place):
    def printed(*options):
        return cli("schema", "--dialect", opened.dialect, *options).stdout

    opened, from_sql = new_place(), new_place()
    upgraded_by_sql, applied = as_released(new_place()), as_released(new_place())
    migrate(opened)
    from_sql.apply(printed())
    upgraded_by_sql.apply(printed("--from", 1))
    assert "version 2" in cli("schema", "--apply", "--store", applied.address).stdout
    for place in (from_sql, upgraded_by_sql, applied):
        assert (place.version(), place.structure()) == (2, opened.structure())


def test_the_printed_upgrade_refuses_while_a_runner_has_a_lease(old):
    old.query("INSERT INTO {t}runners VALUES ('old', 9e12)")
    with pytest.raises((sqlite3.Error, psycopg.Error), match="stop every runner of sagafsm 0.1.0"):
        old.apply("BEGIN;" + cli("schema", "--dialect", old.dialect, "--from", 1).stdout)
    with pytest.raises(StoreError, match="0.1.0 has a lease for another"):
        migrate(old)
    assert old.version() == 1


KILLED = """
import os, sys
from sagafsm.console import Console
from sagafsm.stores import open_store
store = open_store(sys.argv[1])
every_statement = store.upgrade_statements
def until_killed(session, version):
    yield from every_statement(session, version)[: int(sys.argv[2])]
    os.kill(os.getpid(), 9)
store.upgrade_statements = until_killed
store.make_writable()
"""


async def test_a_process_that_is_killed_while_it_migrates_changes_nothing(old):
    before = old.structure(), old.contents()
    for statements in (7, 20, 1000):
        killed = subprocess.run(
            [sys.executable, "-c", KILLED, old.address, str(statements)], cwd=ROOT, check=False
        )
        assert killed.returncode == -9
        assert (old.version(), old.structure(), old.contents()) == (1, *before)
    await check_the_first_sagas(old.address)


def test_many_may_write_first_at_once(old):
    def start(number):
        with Client(old.address) as client:
            return client.start(Abc, Data(), f"id-{number}").status

    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(start, range(6))) == ["running"] * 6
    assert len(old.query("SELECT 1 FROM {t}editions")) == len(old.contents()["definitions"])


@pytest.mark.parametrize("holds_a_lock", [False, True])
@pytest.mark.parametrize("commits", [False, True])
def test_a_first_write_on_the_callers_connection(old, holds_a_lock, commits):
    old.query("CREATE TABLE orders (id TEXT)")
    with Client(old.address) as client, old.connect() as db:
        if not old.is_sqlite:
            db.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        db.execute("INSERT INTO orders VALUES ('mine')")
        if holds_a_lock:
            db.execute(f"SELECT 1 FROM sagafsm{'_' if old.is_sqlite else '.'}instances")
        client.start(Abc, Data(items=tuple(range(2000))), "mine", connection=db)
        client.start(Abc, Data(items=tuple(range(2000))), "mine", connection=db)
        client.signal("mine", "go", connection=db)
        version = old.version()
        db.commit() if commits else db.rollback()
        assert old.version() == version == (1 if old.is_sqlite or holds_a_lock else 2)
        client.start(Abc, Data(), "next")
        assert old.version() == 2
        mine = client.store.rows(["mine"]), client.store.requests("mine")
        assert [*map(len, mine), len(old.query("SELECT 1 FROM orders"))] == [commits] * 3
        assert all("1999" in row.input for row in mine[0])


@pytest.mark.parametrize("holds_a_lock", [False, True])
@pytest.mark.parametrize("write", ["encrypted start", "encrypted signal", "sensitive start"])
def test_schema_1_takes_nothing_encrypted_or_sensitive_from_the_caller(old, write, holds_a_lock):
    keys, before = [KEY] if "encrypted" in write else [], old.contents()
    with Client(old.address, encryption_keys=keys, allow_plaintext=True) as client:
        attempt = {
            "encrypted start": functools.partial(client.start, Abc, Data(), "x"),
            "encrypted signal": functools.partial(client.signal, "x", "go", MARKER),
            "sensitive start": functools.partial(client.start, Pay, Payment("s", MARKER), "x"),
        }[write]
        with old.connect() as db:
            if holds_a_lock:
                db.execute(f"DELETE FROM sagafsm{'_' if old.is_sqlite else '.'}instances WHERE 1=0")
                with pytest.raises(StoreError, match="sagafsm schema --apply"):
                    attempt(connection=db)
                db.commit()
                assert (old.version(), old.contents()) == (1, before)
            attempt(connection=db)
            db.commit()
    assert old.version() == 2
    if keys:
        with pytest.raises(StoreError, match="is encrypted"):
            Client(old.address)
    else:
        assert MARKER not in cli("show", "x", "--store", old.address).stdout


def test_a_peers_store_migrates_but_not_for_another_role(old):
    old.query("INSERT INTO {t}peer VALUES (1, 'an observer')")
    old.query("INSERT INTO {t}outbox (saga, kind, name, body) VALUES ('s', 'k', 'n', 'b')")
    old.query("INSERT INTO {t}received VALUES ('u', 7)")
    old.query("INSERT INTO {t}parts VALUES ('u', 8, 0, 'first')")
    with contextlib.closing(open_store(old.address)) as store:
        with pytest.raises(StoreError, match="belongs to an observer"):
            dedicate(store, "peer 'x'")
        assert old.version() == 1
        peer_store = dedicate(store, "an observer")
        with peer_store.transaction() as transaction:
            assert transaction.received_revision("u") == 7
            assert transaction.add_part("u", 8, 1, "second") == 2
            assert transaction.take_parts("u", 8) == ["first", "second"]
        assert list(peer_store.outbox(9).values()) == [Outgoing("s", "k", "n", "b")]
    assert old.version() == 2


def test_the_applications_role_keeps_its_rights(postgres_url):
    old, role = as_released(Place(postgres_url)), f"app_{uuid.uuid4().hex}"
    old.apply(
        f"CREATE ROLE {role} LOGIN; GRANT USAGE ON SCHEMA sagafsm TO {role}; "
        f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA sagafsm TO {role}"
    )
    with Client(f"{postgres_url}?options=-crole%3D{role}") as client:
        with pytest.raises(StoreError, match="Have its owner apply `sagafsm schema`"):
            client.start(Abc, Data(), "x")
        migrate(old)
        client.start(Abc, Data(items=tuple(range(2000))), "x")
        assert client.store.editions()
        assert purge(client.store, ids=["completed"]) == 1


def test_no_new_name_of_a_column_has_another_meaning():
    """Statements for schema 1 are made by replacing words, so each must name one column only.

    Newer tables do not count, because no statement for schema 1 can use them.
    """
    columns = " ".join(schema.SINCE_VERSION_1)
    for _, _, name in upgrades._RENAMED:
        assert sum(columns.count(f"{name} {kind}") for kind in ("TEXT", "INT", "BOOL", "{")) == 1


RUNNER = (
    "runner = BlockingRunner(SAGAS, {r.at: participant for s in SAGAS "
    "for r in s.definition.commands()}, address, lease=1.5).__enter__()"
)


def test_it_refuses_while_the_old_release_runs_and_outwaits_it_once_dead(new_place, old_code):
    place = new_place()
    with release.old_process(old_code, place.address) as process:
        process.do("participant = Recorder()", RUNNER, "runner.run(Abc, Data(), 'old')")
        with Client(place.address) as client, place.connect() as db:
            for connection in (None, db):
                with pytest.raises(StoreError, match="0.1.0 (is|may be) running.*Stop every"):
                    client.start(Abc, Data(), "new", connection=connection)
            process.do("runner.run(Abc, Data(), 'still works')")
            process.process.kill()
            process.process.wait()
            ((lease_ends,),) = place.query("SELECT expires FROM {t}runners")
            assert place.version() == 1
            assert client.start(Abc, Data(), "new").status == "running"
            assert client.store.now() > lease_ends - 0.05
            assert client.get("still works").status == "completed"


def test_a_secret_that_the_old_release_stored_under_an_alias_is_masked(tmp_path, old_code):
    address = tmp_path / "sagas.db"
    with release.old_process(old_code, address) as process:
        process.do(
            "import pydantic, types; from sagafsm import Saga, State, step",
            "card = pydantic.SecretStr, pydantic.Field(alias='cardNumber')",
            "Order = pydantic.create_model('Order', shop=(str, ...), card=card)",
            "new, done = State(initial=True), State(final=True)",
            "body = dict(new=new, done=done, work=step(new.to(done), at='p', undo=False))",
            "One = types.new_class('One', (Saga[Order],), {}, lambda space: space.update(body))",
            "runner = BlockingRunner([One], {'p': {'work': lambda data: None}}, address)",
            f"with runner: runner.run(One, Order(shop='Corner', cardNumber='{MARKER}'), 'x')",
        )
    shown = cli("show", "x", "--store", address).stdout
    assert "Corner" in shown and MARKER not in shown


EVERY_STATUS = [
    "import asyncio, threading, tests.stored.write as stored; asyncio.run(stored.write(address))",
    "from sagafsm import PENDING, Rejected; participant = Recorder()",
    "no, pending = stored.raising(Rejected('no')), lambda *_: stored.answer(PENDING)",
    RUNNER,
    "participant.behaviours = {'c': no}; runner.run(Abc, Data(), 'compensated')",
    "participant.behaviours = {'c': no, 'undo_b': no}",
    "runner.run(Abc, Data(), 'is stuck'); runner.run(Abc, Data(), 'abandoned')",
    "runner.abandon('abandoned', 'By hand.'); runner.wait('abandoned')",
    "participant.behaviours = {'c': no, 'undo_b': pending}",
    "runner.start(Abc, Data(items=tuple(range(2000))), 'compensating')",
    "while runner.get('compensating').status != 'compensating': pass",
    "runner.__exit__(None, None, None)",
    "client = Client(address); store = client.store; client.start(Abc, Data(), 'running')",
    "store.commit('', [], Effects(dead_letters=[DeadLetter(1.0, 'k', 'why', '1')]))",
]
OLD_WRITES = [
    "client.start(Abc, Data(), 'late')",
    "client.start(Abc, Data(), 'late', connection=db)",
    "client.signal('running', 'go')",
    "client.signal('running', 'go', connection=db)",
    "client.cancel('running')",
    "client.purge(0)",
    "client.purge(9e8, dead_letters=True)",
    "store.heartbeat('r', 10, reap=False)",
    "store.claim('r', [Room(('abc', 1), 10, 9e12)])",
    "store.release('r', [], 0.0)",
    "row.revision += 1; store.commit('r', [Change(row, False, '1')], Effects())",
    "store.commit('r', [], Effects(verdicts=[(1, 'refused', 'no')]))",
    "store.commit('r', [], Effects(dead_letters=[DeadLetter(1.0, 'k', 'why', '1')]))",
    "store.save_definition(('abc', 1), '{}')",
]


def test_every_status_survives_and_the_old_release_cannot_write_afterwards(new_place, old_code):
    place = new_place()
    connect = "sqlite3.connect(address, isolation_level=None)"
    if not place.is_sqlite:
        connect = "__import__('psycopg').connect(address, autocommit=True)"
    with release.old_process(old_code, place.address) as process, contextlib.ExitStack() as stack:
        process.do(*EVERY_STATUS, f"db = {connect}", "row = client.row('running')")
        process.do("for n in range(7): client.start(Abc, Data(), f'warm {n}', connection=db)")
        client = stack.enter_context(Client(place.address))
        read, before = all_that_is_read(client), place.contents()
        statuses = {"running", "compensating", "stuck", "completed", "compensated", "abandoned"}
        assert {each.status for each in client.find()} == statuses
        migrate(place)
        for write in OLD_WRITES:
            assert "column" in process.attempt(write), write
        assert "Upgrade sagafsm" in process.attempt("Client(address)")
        assert (all_that_is_read(client), place.contents()) == (read, before)
