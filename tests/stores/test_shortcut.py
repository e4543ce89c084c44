"""PostgreSQL's commits from the event loop."""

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
        written = [not await shortcut.commit(runner, [change(number)]) for runner, number in tries]
        assert written == [True, False, False, True, False]
        assert store.commit("mine", [change(2)], Effects()) == set()

        own = shortcut._cursor.connection
        db.execute("SELECT pg_terminate_backend(%s, 10000)", [own.info.backend_pid])
        assert await shortcut.commit("mine", [change(3)]) == [change(3)]
        assert store.commit("mine", [change(3)], Effects()) == set()
        assert store.load(["u"])[0][1] == ["[1]", "[2]", "[3]"]


async def test_a_verdict_is_written_with_its_change_or_not_at_all(postgres_url):
    with (
        contextlib.closing(open_store(postgres_url)) as store,
        contextlib.closing(store.commit_channel().shortcut) as shortcut,
    ):
        assert not await shortcut.commit("mine", [change(1)])
        kept, other = (store.post(Post("x", "k", "1", 0, 0, keep=keep)) for keep in (True, False))

        async def judges(runner, revision, posted, **more):
            effects = Effects(verdicts=[(posted.number, "refused", "why")], **more)
            return not await shortcut.commit(runner, [replace(change(revision), effects=effects)])

        assert not await judges("other", 2, kept) and not await judges("other", 2, other)
        assert not await judges("mine", 2, kept, posts=[Post("y", "k", "1", 0, 0)])
        assert store.requests("x") == [kept, other]
        assert await judges("mine", 2, kept) and await judges("mine", 3, other)
        assert store.requests("x") == [replace(kept, verdict="refused", reason="why")]


async def test_of_a_group_only_the_unwritten_changes_go_to_the_store(postgres_url):
    def new(uid, id):
        return replace(change(1), row=replace(change(1).row, uid=uid, id=id))

    with (
        contextlib.closing(open_store(postgres_url)) as store,
        contextlib.closing(store.commit_channel()) as channel,
    ):
        assert await channel.shortcut.commit("mine", [change(1), new("v", "y")]) == []
        taken, stale = new("w", "x"), change(3)
        left = await channel.shortcut.commit("mine", [taken, new("z", "z"), stale])
        assert left == [taken, stale]
        again = [new("v", "y"), taken, change(2)]
        assert await channel.commit("mine", again, Effects()) == {"w"}
        pages = {row.uid: pages for row, pages in store.load(["u", "v", "w", "z"])}
        assert pages == {"u": ["[1]", "[2]"], "v": ["[1]"], "z": ["[1]"]}
