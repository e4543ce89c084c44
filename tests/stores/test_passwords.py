"""A store's password appears in no message, whatever is wrong with its address."""

import asyncio
import logging
import traceback
import uuid
from urllib.parse import quote

import psycopg
import pytest

from sagafsm import Runner
from sagafsm.errors import StoreError
from sagafsm.stores import open_store
from sagafsm.support import urls
from tests.support.helpers import cli, eventually
from tests.support.sagas import Data, Recorder
from tests.support.store_worker import Abc

PASSWORDS = [
    f"Hunter{middle}Gather" for middle in ("", *"@/?#:% ,&=[]é'", "%ff", "?x=", "?a@", "%00")
]
SHAPES = [
    "postgresql://nobody:{password}@{server}/shop",
    "postgresql+asyncpg://nobody:{password}@{server}/shop?nonsense=1",
    "postgresql://{server}/shop?user=nobody&password={password}",
    "postgresql://nobody:{password}@[{server}/shop",
    "postgresql:/nobody:{password}@{server}/shop",
    " postgresql://nobody:{password}@{server}/shop",
    "mysql://nobody:{password}@{server}/shop",
    "jdbc:postgresql://{server}/shop;password={password}",
    "nobody:{password}@{server}/shop",
    "host=127.0.0.1 password={password}",
]


def is_secret_in(text):
    return "Hunter" in text or "Gather" in text


@pytest.mark.parametrize("shape", SHAPES)
def test_no_error_shows_a_password(shape, postgres, monkeypatch, tmp_path, caplog):
    connect = psycopg.connect

    def only_to_the_test_server(**options):
        assert (options["host"], options["port"]) == ("127.0.0.1", str(postgres.port))
        return connect(**options)

    monkeypatch.setattr(psycopg, "connect", only_to_the_test_server)
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.DEBUG)
    for password in (*PASSWORDS, *(quote(each, safe="") for each in PASSWORDS)):
        with pytest.raises(StoreError) as caught:
            open_store(shape.format(password=password, server=f"127.0.0.1:{postgres.port}"))
        assert not is_secret_in("".join(traceback.format_exception(caught.value)) + caplog.text)
    assert not list(tmp_path.iterdir())


def test_the_command_names_the_store_without_its_password(postgres, tmp_path):
    url = postgres.url("shop").replace("//postgres@", "//nobody:HunterGather@")
    said = cli("list", cwd=tmp_path, status=1, SAGAFSM_STORE=url).stderr
    assert f"postgresql://127.0.0.1:{postgres.port}/shop" in said
    assert not is_secret_in(said)


async def test_the_log_of_an_outage_shows_no_password(postgres_url, caplog):
    caplog.set_level(logging.DEBUG)
    role = f"app_{uuid.uuid4().hex}"
    with psycopg.connect(postgres_url, autocommit=True) as db:
        db.execute(f"CREATE ROLE {role} LOGIN SUPERUSER")
        url = postgres_url.replace("//postgres@", f"//{role}:Hunter%40Gather@")
        async with Runner([Abc], {"p": Recorder()}, url) as runner:
            db.execute(f"ALTER ROLE {role} NOLOGIN")
            db.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = %s", [role]
            )
            await asyncio.to_thread(eventually, lambda: "Sagas wait until" in caplog.text)
            db.execute(f"ALTER ROLE {role} LOGIN")
            assert (await runner.run(Abc, Data())).status == "completed"
    assert not is_secret_in(caplog.text)


def test_what_is_left_of_a_url_still_says_where_it_leads():
    assert urls.public("amqp://me:se/cr@et@broker:5672/v?heartbeat=5") == "amqp://broker:5672/v"
    assert urls.scrubbed("db refused 'se@cret'", "x://me:se%40cret@db") == "db refused '***'"
