"""PostgreSQL's commit of a lone change from the event loop."""

import contextlib

import psycopg
from msgspec.structs import replace

from sagafsm.stores import open_store
from sagafsm.stores.protocol import Change, Effects, Post, Row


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


async def test_a_verdict_is_written_with_its_change_or_not_at_all(postgres_url):
    with (
        contextlib.closing(open_store(postgres_url)) as store,
        contextlib.closing(store.commit_channel().shortcut) as shortcut,
    ):
        assert await shortcut.commit("mine", change(1))
        kept, other = (store.post(Post("x", "k", "1", 0, 0, keep=keep)) for keep in (True, False))

        async def judges(runner, revision, posted, **more):
            effects = Effects(verdicts=[(posted.number, "refused", "why")], **more)
            return await shortcut.commit(runner, replace(change(revision), effects=effects))

        assert not await judges("other", 2, kept) and not await judges("other", 2, other)
        assert not await judges("mine", 2, kept, posts=[Post("y", "k", "1", 0, 0)])
        assert store.requests("x") == [kept, other]
        assert await judges("mine", 2, kept) and await judges("mine", 3, other)
        assert store.requests("x") == [replace(kept, verdict="refused", reason="why")]
