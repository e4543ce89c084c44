"""PostgreSQL's commit of a lone change from the event loop."""

import contextlib

import psycopg

from sagafsm.stores import open_store
from sagafsm.stores.protocol import Change, Effects, Row


def change(revision):
    row = Row("u", "x", "saga", 1, "running", "a", revision, 0.0, 0.0, "[]", "{}", owner="mine")
    return Change(row, revision == 1, f"[{revision}]")


async def test_it_is_fenced_and_leaves_failures_to_the_store(postgres_url):
    with (
        psycopg.connect(postgres_url, autocommit=True) as db,
        contextlib.closing(open_store(postgres_url)) as store,
        contextlib.closing(store.commit_channel().shortcut) as shortcut,
    ):
        tries = [("mine", 1), ("other", 2), ("mine", 3), ("mine", 2), ("mine", 2)]
        written = [await shortcut.commit(runner, change(number)) for runner, number in tries]
        assert written == [True, False, False, True, False]
        assert store.commit("mine", [change(2)], Effects()) == set()

        own = shortcut._cursor.connection
        db.execute("SELECT pg_terminate_backend(%s, 10000)", [own.info.backend_pid])
        assert not await shortcut.commit("mine", change(3))
        assert store.commit("mine", [change(3)], Effects()) == set()
        assert store.load(["u"])[0][1] == ["[1]", "[2]", "[3]"]
