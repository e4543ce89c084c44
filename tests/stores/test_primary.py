"""A PostgreSQL store uses only the primary, and only its clock."""

import contextlib
import shutil
import time

import pytest
from msgspec.structs import replace

from sagafsm.errors import StoreUnavailable
from sagafsm.stores import open_store
from sagafsm.stores.postgres import clock
from tests.stores.troubles import ROW, Tables
from tests.support.helpers import eventually
from tests.support.servers import Postgres


def port_of(store):
    with store.reading() as session:
        return session.run("SELECT inet_server_port()")[0][0]


def test_it_never_settles_on_a_standby_and_follows_a_failover():
    standby = Postgres()
    shutil.rmtree(standby.folder / "data")
    with Postgres() as primary:
        open_store(primary.url()).close()
        copy = [standby.bin / "pg_basebackup", "-d", primary.url(), "-D", "data", "-RNc", "fast"]
        assert standby.spawn(copy).wait() == 0
        url = primary.url().replace("@", f"@127.0.0.1:{standby.port},")
        with (
            standby,
            contextlib.closing(open_store(url)) as store,
            contextlib.closing(open_store(url, read_only=True)) as reader,
            contextlib.closing(open_store(standby.url(), read_only=True)) as of_the_standby,
        ):
            assert port_of(store) == port_of(reader) == primary.port
            store.create(ROW)
            eventually(lambda: of_the_standby.rows(["a"]))
            of_the_standby.news.watch("a", pytest.fail)
            of_the_standby.news._thread.join(60)
            assert not of_the_standby.news._thread.is_alive()  # It does not go on trying to listen.
            primary.stop()
            for _ in range(2):
                with pytest.raises(StoreUnavailable):
                    store.rows(["a"])
            Tables(standby.url()).run("SELECT pg_promote()")
            assert store.create(replace(ROW, uid="b", id="b")) is None
            assert len(store.rows(["a", "b"])) == 2


@pytest.mark.parametrize("step", [-3600, 3600])
async def test_a_step_of_the_hosts_clock_changes_nothing(postgres_url, monkeypatch, step):
    true_time = time.time
    with contextlib.closing(open_store(postgres_url)) as store:
        monkeypatch.setattr(time, "time", lambda: true_time() + step)
        assert store.now() == pytest.approx(true_time(), abs=60)


def test_a_client_asks_the_server_after_its_machine_has_stood_still(postgres_url, monkeypatch):
    steady = clock._steady
    with contextlib.closing(open_store(postgres_url)) as store:
        store._clock._offset -= 3600  # The server's clock has gone on, and the steady one has not.
        true_time = time.time
        assert store.now() == pytest.approx(true_time() - 3600, abs=60)
        monkeypatch.setattr(time, "time", lambda: true_time() + 3600)
        assert store.now() == pytest.approx(true_time(), abs=60)

        store._clock._offset -= 3600  # Drift is caught too, once the last answer is old.
        monkeypatch.setattr(clock, "_steady", lambda: steady() + 100)
        monkeypatch.setattr(time, "time", lambda: true_time() + 3700)
        assert store.now() == pytest.approx(true_time(), abs=60)
