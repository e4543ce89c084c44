"""The SQLite store's file: opening it, migrating it, sharing it and waiting out its troubles."""

import asyncio
import contextlib
import os
import re
import resource
import shutil
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import PureWindowsPath

import pytest

from sagafsm import Client, Runner
from sagafsm.errors import StoreError, StoreUnavailable
from sagafsm.stores import open_store
from sagafsm.stores.protocol import Effects
from sagafsm.stores.sql import schema
from sagafsm.stores.sqlite import session as sqlite_session
from tests.support.helpers import ROOT, cli, eventually, read_until
from tests.support.sagas import Data, Recorder
from tests.support.store_worker import Abc, worker


@pytest.fixture
def path(tmp_path):
    return tmp_path / "sagas.db"


def query(path, sql):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(sql).fetchall()


def contents(folder):
    """The shared-memory file is only an index of the log, which any reader rebuilds."""
    return {f.name: f.read_bytes() for f in folder.iterdir() if not f.name.endswith("-shm")}


def test_it_writes_through_a_log_and_syncs_every_commit(path):
    with contextlib.closing(open_store(path)) as store:
        for _ in range(2):
            with store.writing() as session:
                assert session.run("PRAGMA synchronous") == [(2,)]
            store.close()  # The next connection is set up alike.
    assert query(path, "PRAGMA journal_mode") == [("wal",)]


@pytest.mark.parametrize("name", ["my sagas é.db", "100%41?#.db", "file:x.db", "a@b=c.db"])
def test_a_file_has_the_name_it_was_given(tmp_path, name):
    identities = set()
    for address in (tmp_path / name, f"sqlite:///{tmp_path / name}"):
        with contextlib.closing(open_store(address)) as store:
            identities.add(store.identity)
    assert (len(identities), os.listdir(tmp_path)) == (1, [name])


@pytest.mark.parametrize("made", ["by us", "through a link", "before"])
def test_a_new_store_is_its_owners_alone_and_an_old_one_keeps_its_mode(path, tmp_path, made):
    address, umask = path, os.umask(0)
    if made == "through a link":
        (address := tmp_path / "link").symlink_to(path)
    elif made == "before":
        path.touch(0o660)
    try:
        with Client(address) as client:
            client.start(Abc, Data())
            modes = [stat.S_IMODE(os.stat(f"{path}{end}").st_mode) for end in ("", "-wal", "-shm")]
    finally:
        os.umask(umask)
    assert modes == [0o660 if made == "before" else 0o600] * 3


@pytest.mark.parametrize("name", [r"\\server\share\s.db", r"\\?\C:\s.db", r"C:\my 100%\s.db"])
def test_a_windows_path_reaches_sqlite_as_it_is(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)  # Here the whole path is one file's name.
    sqlite3.connect(sqlite_session.uri_of(PureWindowsPath(name)), uri=True).close()
    assert os.listdir() == [name]


def test_an_old_sqlite_is_named_before_anything_is_made(path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StoreError, match=r"needs SQLite 3\.35 or later.* has 3\.34\.1"):
        open_store(path)
    assert not path.exists()


def test_no_statement_numbers_its_parameters():
    """Python 3.12.0 to 3.12.3 warn of `?1` with a tuple, and CI runs none of them."""
    sources = (ROOT / "sagafsm").rglob("*.py")
    assert [file.name for file in sources if re.search(r"[ (]\?\d", file.read_text())] == []


def test_many_may_create_it_at_once(tmp_path):
    def identity(path):
        with contextlib.closing(open_store(path)) as store:
            return store.identity

    with ThreadPoolExecutor(8) as threads:
        for turn in range(10):
            assert len(set(threads.map(identity, [tmp_path / f"{turn}.db"] * 8))) == 1


@pytest.mark.parametrize("left", ["closed", "crashed", "without a log"])
def test_a_newer_store_is_refused_and_untouched(path, tmp_path, left):
    open_store(path).close()
    folder = tmp_path / "newer"
    folder.mkdir()
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as db:
        if left == "without a log":
            db.execute("PRAGMA journal_mode = DELETE")
        db.execute("UPDATE sagafsm_meta SET version = version + 1")
        if left == "crashed":
            shutil.copy(path, folder)
            shutil.copy(f"{path}-wal", folder)
    if left != "crashed":
        shutil.copy(path, folder)
    before = contents(folder)
    with pytest.raises(StoreError, match="newer sagafsm.*Upgrade sagafsm"):
        open_store(folder / path.name)
    assert contents(folder) == before


@pytest.mark.parametrize("content", [b"id,amount\r\n" * 500, b"{}", b"\x00" * 4096])
def test_a_file_that_is_no_store_is_refused_and_untouched(path, content):
    path.write_bytes(content)
    with pytest.raises(StoreError, match="sagas.db is not a sagafsm store"):
        open_store(path)
    assert contents(path.parent) == {path.name: content}


def test_other_things_that_are_no_store(path, tmp_path):
    for address in (tmp_path, tmp_path / "no folder" / "sagas.db"):
        with pytest.raises(StoreError, match="cannot be opened; name a file in a folder"):
            open_store(address)
    with pytest.raises(StoreError, match="There is no store at"):
        open_store(path, create=False)
    assert not path.exists()

    open_store(path).close()
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(StoreError, match="cannot be used as a store.*malformed"):
        open_store(path)


def test_the_command_adds_tables_to_another_database_only_if_told_to(path, tmp_path):
    query(path, "CREATE TABLE instances (mine)")
    before = contents(tmp_path)
    with pytest.raises(StoreError, match="sagafsm schema --apply"):
        open_store(path, share=False)
    assert contents(tmp_path) == before
    cli("schema", "--apply", "--store", path, cwd=tmp_path)
    open_store(path, share=False).close()
    assert query(path, "SELECT mine FROM instances") == []


async def test_the_printed_schema_makes_a_store(path, tmp_path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(cli("schema", "--dialect", "sqlite", cwd=tmp_path).stdout)
    with contextlib.closing(open_store(path, create=False)) as store:
        async with Runner([Abc], {"p": Recorder()}, store) as runner:
            assert (await runner.run(Abc, Data())).status == "completed"
    assert cli("schema", "--from", schema.VERSION, cwd=tmp_path).stdout == ""


def test_a_disk_that_takes_no_more_loses_nothing(path, tmp_path):
    ids, gate = [f"s{number}" for number in range(20)], tmp_path / "gate"
    with Client(path) as client, worker(path, gate=gate) as process:
        for id in ids:
            client.start(Abc, Data(), id)
        said = "".join(read_until(process, "call b") for _ in ids)
        limits = resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        gate.touch()
        said += read_until(process, "Sagas wait until it is back")
        assert "call c" not in said
        assert {each.state for each in client.find()} == {"after_a"}

        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, limits)
        assert {client.wait(id, 60).status for id in ids} == {"completed"}
        process.kill()
        calls = [line for line in (said + process.stdout.read()).splitlines() if "call " in line]
    assert sorted(calls) == sorted(f"call {name} {id} 1" for name in "abc" for id in ids)
    assert query(path, "PRAGMA integrity_check") == [("ok",)]


@contextlib.contextmanager
def locked(store):
    with contextlib.closing(sqlite3.connect(store.name, timeout=30, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        yield


@contextlib.contextmanager
def full(store):
    with store.writing() as session:
        session.run("PRAGMA max_page_count = 1")  # That is, no more than it has.
    yield
    with store.writing() as session:
        session.run("PRAGMA max_page_count = 1000000")


@pytest.mark.parametrize("trouble", [locked, full])
async def test_work_waits_and_goes_on_when_trouble_clears(path, monkeypatch, caplog, trouble):
    monkeypatch.setattr(sqlite_session, "BUSY_SECONDS", 0.05)
    called, may_answer, large = asyncio.Event(), asyncio.Event(), "x" * 100_000

    async def b(data, call):
        called.set()
        await may_answer.wait()
        return large

    participant = Recorder(b=b)
    async with Runner([Abc], {"p": participant}, path) as runner:
        await runner.start(Abc, Data(), "first")
        await called.wait()
        with trouble(runner.client.store.inner):
            may_answer.set()
            await asyncio.to_thread(eventually, lambda: "Sagas wait until" in caplog.text)
            with pytest.raises(StoreUnavailable, match="locked|full"):
                runner.client.start(Abc, Data(receipt=large), "refused")
            starting = asyncio.create_task(runner.start(Abc, Data(), "second"))
            assert (await runner.get("first")).state == "after_a"
            assert (participant.names, starting.done()) == (["a", "b"], False)
        await starting
        for id in ("first", "second"):
            assert (await runner.wait(id, 60)).data.receipt == large
        assert {each.id for each in await runner.find()} == {"first", "second"}
    assert sorted(participant.names) == list("aabbcc")


def test_reading_does_not_switch_a_backup_to_a_log(path, tmp_path):
    open_store(path).close()
    query(path, f"VACUUM INTO '{tmp_path}/backup.db'")
    before = contents(tmp_path)
    open_store(tmp_path / "backup.db", read_only=True).close()
    assert contents(tmp_path) == before


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_store_opened_for_reading_is_never_written(path, kind, request):
    address = path if kind == "sqlite" else request.getfixturevalue("postgres_url")
    with pytest.raises(StoreError, match="no store|no sagafsm store"):
        open_store(address, read_only=True)
    with Client(address) as client:
        client.start(Abc, Data(), "x")
    with contextlib.closing(open_store(address, read_only=True)) as store:
        for write in (lambda: Client(store).cancel("x"), lambda: store.commit("r", [], Effects())):
            with pytest.raises(StoreError, match="for reading only"):
                write()
        assert Client(store).get("x").status == "running"


PRELOADED = """
import os, sys
from sagafsm import Client
from tests.support.sagas import Data
from tests.support.store_worker import Abc

client = Client(sys.argv[1])
client.start(Abc, Data(), "parent")
up, down = os.pipe(), os.pipe()
if os.fork():
    os.read(up[0], 1)
    client.close()
    os.write(down[1], b".")
    sys.exit(os.wait()[1] != 0)
client.start(Abc, Data(), "child-early")
os.write(up[1], b".")
os.read(down[0], 1)
client.start(Abc, Data(), "child-late")
os._exit(0)
"""


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_client_made_before_a_fork_loses_nothing(path, kind, request):
    store = path if kind == "sqlite" else request.getfixturevalue("postgres_url")
    subprocess.run([sys.executable, "-c", PRELOADED, store], cwd=ROOT, check=True, timeout=60)
    with Client(store) as client:
        assert {each.id for each in client.find()} == {"parent", "child-early", "child-late"}
