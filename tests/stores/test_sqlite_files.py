"""What happens to a SQLite store's files while it is open: deletion, checkpoints and locks."""

import asyncio
import contextlib
import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from sagafsm import Client, Runner, SagaError
from sagafsm.errors import StoreError, StoreUnavailable
from sagafsm.stores import open_store
from sagafsm.stores.sql import timeouts
from sagafsm.stores.sqlite import session as sqlite_session
from tests.stores.troubles import ROW
from tests.support.sagas import Data, Recorder
from tests.support.store_worker import Abc


def replace_with_a_copy(path):
    shutil.copy(path, f"{path}.new")
    os.replace(f"{path}.new", path)


def empty_the_folder_and_start_anew(path):
    shutil.rmtree(path.parent)
    path.parent.mkdir()
    open_store(path).close()


@pytest.mark.parametrize(
    "blow",
    [os.remove, replace_with_a_copy, empty_the_folder_and_start_anew]
    + [lambda path, end=end: os.remove(f"{path}{end}") for end in ("-wal", "-shm")],
)
async def test_a_runner_whose_files_are_gone_stops_before_another_call(tmp_path, caplog, blow):
    path = tmp_path / "sagas.db"

    async def a(data, call):
        blow(path)

    participant = Recorder(a=a)
    with Client(path) as client:
        async with Runner([Abc], {"p": participant}, path) as runner:
            with pytest.raises(SagaError):
                await asyncio.wait_for(runner.run(Abc, Data()), 30)
            with pytest.raises(StoreError, match="deleted or replaced"):
                await runner.serve()
        for call in (client.find, lambda: client.start(Abc, Data())):
            with pytest.raises(StoreError, match="deleted or replaced"):
                call()
    assert participant.names == ["a"]
    assert "sagas.db was deleted or replaced while it was open" in caplog.text


def test_a_log_that_comes_and_goes_beside_a_backup_is_no_loss(tmp_path):
    path, backup = tmp_path / "sagas.db", tmp_path / "backup.db"
    with contextlib.closing(open_store(path)) as store, store.reading() as session:
        session.run("VACUUM INTO ?", str(backup))
    with contextlib.closing(open_store(backup, read_only=True)) as reader:
        with reader.reading():  # This connection has not read since the file got a log.
            writer = open_store(backup)
        writer.close()
        assert reader.rows(["a"]) == []


def test_a_link_that_is_pointed_elsewhere_changes_nothing(tmp_path):
    link = tmp_path / "current.db"
    link.symlink_to("old.db")
    with contextlib.closing(open_store(link)) as store:
        link.unlink()
        link.symlink_to("new.db")
        open_store(link).close()
        store.close()  # It connects again, as after a fork.
        store.create(ROW)
    with contextlib.closing(open_store(tmp_path / "old.db")) as store:
        assert store.rows(["a"]) == [ROW]


def add_a_megabyte(store, number):
    store.create(replace(ROW, uid=str(number), id=str(number), head="x" * 2**20))


def test_no_commit_can_overlap_a_checkpoint(tmp_path, monkeypatch):
    path, connect, could_write = tmp_path / "sagas.db", sqlite3.connect, []

    def try_to_write(statement):
        if "wal_checkpoint" in statement:
            with contextlib.closing(connect(path, timeout=0, isolation_level=None)) as other:
                could_write.append(False)
                other.execute("BEGIN IMMEDIATE")  # SQLite swallows what this callback raises.
                could_write[-1] = True

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(try_to_write)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    with contextlib.closing(open_store(path)) as store:
        for number in range(13):
            add_a_megabyte(store, number)
        with store.writing() as session:
            assert session.run("PRAGMA wal_autocheckpoint") == [(0,)]
        assert path.stat().st_size > 2 * sqlite_session.LOG_BYTES
    assert could_write == [False] * 3


def test_the_log_shrinks_after_a_long_reader(tmp_path):
    path, log = tmp_path / "sagas.db", tmp_path / "sagas.db-wal"
    with contextlib.closing(open_store(path)) as store:
        with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as reader:
            reader.execute("BEGIN").execute("SELECT * FROM sagafsm_meta").fetchall()
            for number in range(10):
                add_a_megabyte(store, number)
            assert log.stat().st_size > 2 * sqlite_session.LOG_BYTES
        add_a_megabyte(store, 10)
        assert log.stat().st_size == sqlite_session.LOG_BYTES


def test_threads_do_not_each_wait_for_a_lock_that_another_process_keeps(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_session, "BUSY_SECONDS", 0.4)
    monkeypatch.setattr(timeouts, "_TRIAL_SECONDS", 0.05)
    path, begun = tmp_path / "sagas.db", []
    with contextlib.closing(open_store(path)) as store, ThreadPoolExecutor(40) as threads:
        with store.writing() as session:
            session.connection.set_trace_callback(begun.append)
        with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            errors = [
                each.exception() for each in [threads.submit(store.create, ROW) for _ in range(40)]
            ]
        assert {(type(each), "locked" in str(each)) for each in errors} == {
            (StoreUnavailable, True)
        }
        assert begun.count("BEGIN IMMEDIATE") < 10
        assert store.create(ROW) is None
