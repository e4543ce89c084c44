"""A row that is damaged, or a write that the store refuses, troubles only its own instance."""

import asyncio
import contextlib
import logging
import sqlite3

import pytest
from msgspec.structs import replace

from sagafsm import Client, Rejected, Runner
from sagafsm.errors import StoreError, StoreUnavailable
from sagafsm.runtime.retry import StoreRetry
from sagafsm.stores import open_store
from sagafsm.stores.protocol import Change, DeadLetter, Effects, Line, Post, Query, Room, Standing
from tests.stores.troubles import ROW, Tables, logged
from tests.support.sagas import Data, Recorder
from tests.support.store_worker import Abc

pytestmark = pytest.mark.usefixtures("short_waits")
ROOMS = [Room(("abc", 1), 1, 9e9)]


def names_for(participant, id):
    calls = participant.calls.items()
    return sorted(name for name, each in calls for call in each if call.saga_id == id)


async def test_a_refused_change_waits_alone_and_repeats_no_call(tables, caplog):
    participant = Recorder()
    async with Runner([Abc], {"p": participant}, tables.address) as runner:
        with tables.refusing("instances", "UPDATE", "NEW.id = 'bad' AND NEW.state = 'after_b'"):
            bad = asyncio.create_task(runner.run(Abc, Data(receipt="secret"), "bad"))
            good = await asyncio.gather(*(runner.run(Abc, Data()) for _ in range(20)))
            assert {each.status for each in good} == {"completed"}
            await logged(caplog, "abc 'bad' waits, because its next change cannot be stored")
            assert (await runner.run(Abc, Data())).status == "completed"
            assert (runner.store_loop.trouble, bad.done()) == (None, False)
            assert tables.run("SELECT instance, kind FROM {t}requests") == [("bad", "reply")]
        assert (await bad).status == "completed"
    assert names_for(participant, "bad") == ["a", "b", "c"]
    assert "secret" not in caplog.text
    assert "until it is back" not in caplog.text


async def test_a_rejection_outlives_a_refused_change(tables, caplog):
    async def b(data, call):
        raise Rejected("no")

    participant = Recorder(b=b)
    async with Runner([Abc], {"p": participant}, tables.address) as runner:
        with tables.refusing("instances", "UPDATE", "NEW.status = 'compensating'"):
            await runner.start(Abc, Data(), "bad")
            await logged(caplog, "'bad' waits")
        assert (await runner.wait("bad", 30)).status == "compensated"
    assert participant.names == ["a", "b", "undo_a"]


async def test_an_answer_that_no_table_takes_waits_in_memory(tables, caplog):
    async def b(data, call):
        return "poison"

    participant = Recorder(b=b)
    async with Runner([Abc], {"p": participant}, tables.address) as runner:
        with (
            tables.refusing("journal", "INSERT", "NEW.page LIKE '%poison%'"),
            tables.refusing("requests", "INSERT", "NEW.body LIKE '%poison%'"),
        ):
            await runner.start(Abc, Data(), "bad")
            await logged(caplog, "cannot be stored, and waits in memory")
            await asyncio.sleep(0.6)  # It is claimed again a few times.
            assert participant.names == ["a", "b"]
        done = await runner.wait("bad", 30)
    assert (done.status, done.data.receipt, participant.names) == ("completed", "poison", [*"abc"])
    assert "poison" not in caplog.text


async def test_a_refused_start_raises_and_calls_nobody(tables):
    participant = Recorder()
    async with Runner([Abc], {"p": participant}, tables.address) as runner:
        with tables.refusing("instances", "INSERT", "NEW.id = 'bad'"):
            runs = [runner.run(Abc, Data(receipt="secret"), id) for id in ("x", "bad", "y")]
            x, error, y = await asyncio.gather(*runs, return_exceptions=True)
            with pytest.raises(StoreError) as of_a_client:
                runner.client.start(Abc, Data(receipt="secret"), "bad")
    assert (x.status, y.status, names_for(participant, "bad")) == ("completed", "completed", [])
    assert (type(error), of_a_client.type) == (StoreError, StoreError)
    assert "'bad' was not started" in str(error)
    assert "secret" not in f"{error} {of_a_client.value}"


async def test_refused_dead_letters_wait_and_hold_up_nothing(tables, caplog):
    async with Runner([Abc], {"p": Recorder()}, tables.address) as runner:
        save = runner.store_loop.committer.save_dead_letter
        with tables.refusing("dead_letters", "INSERT", "NEW.body LIKE '%bad%'"):
            bad = asyncio.create_task(save(DeadLetter(1.0, "message", "why", "bad")))
            await save(DeadLetter(1.0, "message", "why", "good"))
            for payload in ("bad", "good"):
                await runner.signal(f"no-{payload}", "unheard_of", payload, ttl=0)
            await logged(caplog, "A request for 'no-bad' has to wait")
            await runner.store_loop.committer.save_dead_letter(DeadLetter(1.0, "k", "why", "good"))
            await asyncio.to_thread(runner.client.start, Abc, Data(), "x")
            assert (await runner.wait("x", 30)).status == "completed"
            assert (len(await runner.dead_letters()), bad.done()) == (3, False)
        await bad
        while len(await runner.dead_letters()) < 5:
            await asyncio.sleep(0.02)


def test_a_row_that_takes_no_update_is_passed_over(tables, caplog):
    line = Line("abc", 1, "p", "step")
    with contextlib.closing(open_store(tables.address)) as store:

        def add(uid, since=None, **fields):
            effects = since and Effects(lines=[Standing(uid, {line: since})])
            change = Change(replace(ROW, uid=uid, id=uid, **fields), True, "", effects)
            store.commit("r", [change], Effects())

        for number, kind in enumerate(("bad", "good"), 1):
            add(f"{kind}-due", due=number)
            add(f"{kind}-own", owner="r")
            add(f"{kind}-lost", owner="dead")
            add(f"{kind}-in-line", since=number)
            add(f"{kind}-resting")
        store.post(Post("bad-resting", "signal", "1", 0, 9e9))
        with tables.refusing("instances", "UPDATE", "NEW.id LIKE 'bad%'"):
            claims = [each.id for _ in range(2) for each in store.claim("r", ROOMS)[0]]
            assert claims == ["good-due"]
            from_line = [
                each for _ in range(2) for each in store.claim_from_lines("r", [(line, 1)])[0]
            ]
            assert [each.id for _, each in from_line] == ["good-in-line"]
            assert store.heartbeat("r", 60, reap=True) == 1
            store.release("r", [], 1.0)
        assert {row.id for row in store.find(Query()) if row.owner} == {"bad-own", "bad-lost"}
        assert store.lines() == [line]
    for kind in ("due", "own", "lost", "in-line", "resting"):
        assert f"'bad-{kind}'" in caplog.text


def test_a_purge_goes_past_a_row_that_cannot_be_deleted(tables, caplog):
    with contextlib.closing(open_store(tables.address)) as store:
        for id in ("a", "bad", "c"):
            store.create(replace(ROW, uid=id, id=id, status="completed"))
        with tables.refusing("instances", "DELETE", "OLD.id = 'bad'"):
            assert store.purge(store.now(), None) == 2
    assert "'bad' cannot be purged" in caplog.text


async def test_a_store_that_takes_nothing_is_waited_for_and_not_called_an_outage(
    postgres_url, caplog
):
    tables, may_answer = Tables(postgres_url), asyncio.Event()
    participant = Recorder(a=lambda data, call: may_answer.wait())
    async with Runner([Abc], {"p": participant}, postgres_url) as runner:
        await runner.start(Abc, Data(), "x")
        tables.run("ALTER TABLE {t}journal RENAME TO elsewhere")
        may_answer.set()
        await logged(caplog, "does not exist. Sagas wait until that is mended")
        assert "does not exist" in runner.store_loop.trouble
        tables.run("ALTER TABLE {t}elsewhere RENAME TO journal")
        assert (await runner.wait("x", 30)).status == "completed"
    assert participant.names == ["a", "b", "c"]
    assert "'x'" not in caplog.text


def test_a_value_that_the_server_cannot_read_is_not_quoted(postgres_url):
    with contextlib.closing(open_store(postgres_url)) as store:
        for row in (replace(ROW, revision="secret"), replace(ROW, head="secret\ud800")):
            with pytest.raises(StoreError) as raised:
                store.create(row)
            assert (raised.type, "secret" in str(raised.value)) == (StoreError, False)
        assert store.create(ROW) is None


def test_a_plan_that_a_session_has_kept_makes_no_row_seem_damaged(postgres_url):
    with contextlib.closing(open_store(postgres_url)) as store:
        store.create(ROW)
        assert [store.rows(["a"]) for _ in range(8)] == [[ROW]] * 8
        Tables(postgres_url).run("ALTER TABLE {t}instances ALTER head TYPE varchar")
        assert store.rows(["a"]) == [ROW]


def test_text_that_is_not_utf8_hides_no_other_row(tmp_path):
    tables = Tables(tmp_path / "sagas.db")
    with contextlib.closing(open_store(tables.address)) as store:
        for id in "ab":
            store.create(replace(ROW, uid=id, id=id, due=1.0))
            store.post(Post(id, "signal", "1", 0, 9e9))
        damaged = "'secret' || CAST(x'ff' AS TEXT)"
        tables.run(f"UPDATE {{t}}instances SET input = {damaged} WHERE id = 'a'")
        tables.run(f"UPDATE {{t}}requests SET body = {damaged} WHERE instance = 'a'")
        with pytest.raises(StoreError, match=r"failed: a text is not valid UTF-8\.$") as raised:
            store.load(["a"])
        assert raised.type is StoreError
        for rows in (store.find(Query()), store.find(Query(limit=2)), store.rows(["a", "b"])):
            assert {row.id: row.head for row in rows} == {"a": "", "b": "{}"}
        claims, requests = store.claim("r", [Room(("abc", 1), 9, 9e9)])
        assert (len(claims), [each.body for each in requests]) == (2, ["", "1"])


async def test_a_corrupt_page_stops_only_its_instance(tmp_path, caplog):
    path = tmp_path / "sagas.db"
    with Client(path) as client:
        for id in ("before", "bad", "after"):
            client.start(Abc, Data(), id)
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE sagafsm_instances SET data = ? WHERE id = 'bad'", ["§" * 20_000])
    content = bytearray(path.read_bytes())
    page = content.index("§".encode() * 2040) // 4096 * 4096
    content[page : page + 4] = b"\x7f\xff\xff\xff"  # This is the number of the value's next page.
    path.write_bytes(content)
    async with Runner([Abc], {"p": Recorder()}, path) as runner:
        for id in ("before", "after"):
            assert (await runner.wait(id, 30)).status == "completed"
        await logged(caplog, "'bad'")
    assert "until it is back" not in caplog.text


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (StoreUnavailable("Down."), "Down. Sagas wait until it is back."),
        (MemoryError("secret"), "This process is out of memory. Sagas wait until that is mended."),
        (KeyError("secret"), "This process raised KeyError. Sagas wait until that is mended."),
    ],
)
async def test_only_an_outage_is_called_one(error, said, caplog):
    retry, troubles = StoreRetry(), []

    async def operation():
        troubles.append(retry.trouble)
        if len(troubles) == 1:
            raise error

    await retry.run(operation)
    assert [*troubles, retry.trouble] == [None, said.partition(" Sagas")[0], None]
    errors = [each.getMessage() for each in caplog.records if each.levelno == logging.ERROR]
    assert [each.partition("\n")[0] for each in errors] == [said]
    assert "secret" not in errors[0].replace('KeyError("secret")', "")


def test_a_damaged_due_time_keeps_no_other_instance_from_being_claimed(tables):
    """On both databases it sorts after infinity."""
    with contextlib.closing(open_store(tables.address)) as store:
        for saga in ("aaa", "abc"):
            store.create(replace(ROW, uid=saga, id=saga, saga=saga, due=1.0))
        due = "2027-01-01" if tables.is_sqlite else "NaN"
        tables.run(f"UPDATE {{t}}instances SET due = '{due}' WHERE id = 'aaa'")
        assert [claim.id for claim in store.claim("r", ROOMS)[0]] == ["abc"]


def test_a_sagas_name_that_is_not_utf8_keeps_no_other_instance_from_being_claimed(tmp_path):
    tables = Tables(tmp_path / "sagas.db")
    with contextlib.closing(open_store(tables.address)) as store:
        for id in "ab":
            store.create(replace(ROW, uid=id, id=id, due=1.0))
        tables.run("UPDATE {t}instances SET saga = CAST(x'61ff' AS TEXT) WHERE id = 'a'")
        assert [claim.id for claim in store.claim("r", ROOMS)[0]] == ["b"]
