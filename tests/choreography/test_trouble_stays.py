"""One queue, event or row that is in trouble holds up no other, and loses nothing."""

import asyncio
import contextlib
import json
from collections import Counter

import psycopg
import pytest

from sagafsm import Client, MemoryBus, Observer, Peer, SagaError
from sagafsm.choreography import events as wire
from sagafsm.choreography import outbox, roles
from sagafsm.choreography.inbox import Inbox
from sagafsm.storage.keyring import new_key
from sagafsm.stores import open_store
from sagafsm.stores.failures import StoreBusy
from sagafsm.transports.bus import Oversized
from tests.choreography.peers import (
    SECRET,
    Gated,
    Relay,
    Troubled,
    all_confirmed,
    running,
    soon,
    sql,
    type_of,
    until,
)
from tests.support.sagas import Data, Recorder

pytestmark = pytest.mark.usefixtures("hurried")


async def complete(peer, count, prefix=""):
    async with asyncio.timeout(20):
        runs = await asyncio.gather(
            *(peer.run(Relay, Data(), f"{prefix}{n}") for n in range(count))
        )
    assert {run.status for run in runs} == {"completed"}


async def refuse():
    raise SagaError("the queue is full")


async def hang():
    await asyncio.Event().wait()


TROUBLES = pytest.mark.parametrize(
    ("trouble", "warning"), [(refuse, "A queue refuses"), (hang, "slow to take")]
)


@TROUBLES
async def test_a_subscriber_in_trouble_holds_up_nothing_and_gets_its_events_later(
    tmp_path, caplog, monkeypatch, trouble, warning
):
    monkeypatch.setattr(outbox, "_EVENTS_AT_ONCE", 16)
    monkeypatch.setattr(outbox, "_MOST_TRIES", 64)
    taken, is_well = set(), asyncio.Event()

    async def subscriber(to, body):
        if to is None:
            taken.add(body) if is_well.is_set() else await trouble()

    bus = Troubled(after=subscriber)
    async with running(Relay, Recorder(), bus, tmp_path) as (p, _, _):
        await complete(p, 40)
        await soon(lambda: len(set(bus.heard)) == 7 * 40 and warning in caplog.text)
        is_well.set()
        await all_confirmed(tmp_path)
    assert taken == set(bus.heard)
    assert len(bus.heard) < 3 * len(taken)


@TROUBLES
async def test_one_peers_queue_in_trouble_holds_up_only_what_goes_there(
    tmp_path, caplog, trouble, warning
):
    async def before(to, body):
        if to == "r":
            await trouble()

    seen, bus = Recorder(), Troubled(before)
    async with running(Relay, seen, bus, tmp_path) as (p, q, _):
        await q.start(Relay, Data(), id="first")
        await soon(lambda: warning in caplog.text and "peer 'r'" in caplog.text)
        for n in range(10):  # These go from q to p, and back.
            await q.start(Relay, Data(), id=str(n))
        await soon(lambda: seen.names.count("b") == 11)
        bus.before = None
        await complete(p, 10)
        await all_confirmed(tmp_path)
    assert Counter(seen.names) == {"a": 11, "b": 11, "c": 11}


@pytest.mark.parametrize("error", [Oversized("over 9 bytes"), ValueError(SECRET)])
async def test_an_event_that_is_never_taken_blocks_no_other(tmp_path, caplog, error):
    async def before(to, body):
        if json.loads(body).get("subject") == "bad":
            raise error

    bus = Troubled(before)
    async with running(Relay, Recorder(), bus, tmp_path) as (p, _, _):
        await p.start(Relay, Data(), id="bad")
        await complete(p, 10)
        assert "peer 'q'" in caplog.text and SECRET not in caplog.text
        bus.before = None
        assert (await p.wait("bad", timeout=10)).status == "completed"


@pytest.mark.parametrize(
    ("body", "keys"),
    [
        ("substr(body, 1, 50)", []),
        ("substr(body, 1, 50)", [new_key()]),
        ("CAST(x'ff00' AS TEXT)", []),
        ("x'ff00'", []),
    ],
    ids=["cut", "encrypted", "not UTF-8", "blob"],
)
async def test_a_damaged_row_in_the_outbox_blocks_no_other(tmp_path, caplog, body, keys):
    bus, file = MemoryBus(), tmp_path / "p.db"
    async with (
        Peer([Relay], "p", Recorder(), bus, file, encryption_keys=keys) as p,
        running(Relay, Recorder(), bus, tmp_path, "qr"),
    ):
        sql(
            file,
            "CREATE TRIGGER damage AFTER INSERT ON sagafsm_outbox WHEN new.number < 4 BEGIN "
            f"UPDATE sagafsm_outbox SET body = {body} WHERE number = new.number; END",
        )
        await p.start(Relay, Data(), id="bad")
        await soon(lambda: "Event 1 in this peer's store is damaged" in caplog.text)
        await complete(p, 5)
        await soon(lambda: sql(file, "SELECT count(*) FROM sagafsm_kept_events") == [(3,)])


REFUSE_BAD = (
    "CREATE TRIGGER refuse BEFORE INSERT ON sagafsm_instances WHEN new.id = 'bad' "
    "BEGIN SELECT raise(ABORT, 'no'); END"
)


async def test_a_handover_that_the_store_refuses_is_one_dead_letter_and_arrives_later(tmp_path):
    seen, bus = Recorder(), Gated(lambda peer, body: type_of(body) == wire.HANDOVER)
    async with running(Relay, seen, bus, tmp_path) as (p, q, _):
        sql(tmp_path / "q.db", REFUSE_BAD)
        for id in ("0", "bad", "1"):
            await p.start(Relay, Data(), id=id)
        await soon(lambda: sum(b'"bad"' in body for _, body in bus.held) >= 2)
        bus.open()  # They arrive together, so they would share a commit.
        await complete(p, 2)
        (letter,) = await q.dead_letters()
        assert letter.reason.startswith("unstorable")
        sql(tmp_path / "q.db", "DROP TRIGGER refuse")
        assert (await p.wait("bad", timeout=10)).status == "completed"
    assert Counter(seen.names) == {"a": 3, "b": 3, "c": 3}


async def test_a_handover_that_is_damaged_on_its_way_is_sent_again(tmp_path):
    class Tearing(MemoryBus):
        is_first = True

        def put(self, mailbox, body):
            if self.is_first:
                self.is_first, body = False, body.replace(b"pages", b"gaps")
            super().put(mailbox, body)

    async with running(Relay, Recorder(), Tearing(), tmp_path) as (p, q, _):
        await complete(p, 1)
        assert len(await q.dead_letters()) == 1


async def test_a_handover_whose_id_is_locked_waits_alone(tmp_path, postgres_url, caplog):
    seen, bus = Recorder(), MemoryBus()
    async with (
        running(Relay, seen, bus, tmp_path, "pr") as (p, _),
        Peer([Relay], "q", seen, bus, postgres_url) as q,
    ):
        with Client(postgres_url) as client, psycopg.connect(postgres_url) as application:
            client.start(Relay, Data(), "locked", connection=application)
            await p.start(Relay, Data(), id="locked")
            await soon(lambda: "An event waits until it can be stored" in caplog.text)
            await complete(p, 3)
            application.rollback()
        assert (await p.wait("locked", timeout=10)).status == "completed"
        assert not await q.dead_letters()
    assert Counter(seen.names) == {"a": 4, "b": 4, "c": 4}


@pytest.mark.parametrize("together", [False, True])
async def test_the_last_copy_of_an_event_that_waits_is_acknowledged_only_once_stored(
    tmp_path, caplog, together
):
    """After a lost connection, the last copy is the only one that the bus still has."""
    bus, stored, is_locked = Gated(lambda peer, body: True), [], True
    async with running(Relay, Recorder(), bus, tmp_path, "p") as (p,):
        await p.start(Relay, Data())
        await soon(lambda: bus.held)
    body = bus.held[0][1]

    def apply(transaction, effects, event):
        if is_locked:
            raise StoreBusy("locked")
        stored.append(event)

    with contextlib.closing(open_store(tmp_path / "q.db")) as store:
        inbox = Inbox(roles.dedicate(store, "an observer"), apply, lambda: None)
        copies = [asyncio.create_task(inbox.receive(body))]
        if not together:
            await soon(lambda: "An event waits" in caplog.text)
        copies += [asyncio.create_task(inbox.receive(body)) for _ in range(2)]
        await soon(lambda: sum(each.done() for each in copies) >= 2)
        assert [each.done() for each in copies] == [True, True, False]
        is_locked = False
        await asyncio.wait_for(copies[-1], 10)
        await inbox.close()
    assert len(stored) == 1


@pytest.mark.parametrize(
    ("head", "reason"),
    [
        ("substr(head, 1, 20)", "Instance 'bad' is damaged"),
        ("'[]'", "Instance 'bad' is damaged"),
        ("CAST(x'ff00' AS TEXT)", "a text is not valid UTF-8"),
    ],
)
async def test_news_for_a_damaged_copy_is_explained_and_holds_up_no_other(tmp_path, head, reason):
    bus = Gated(lambda peer, body: peer == "q")
    async with running(Relay, Recorder(), bus, tmp_path) as (p, _, r):
        for id in ("0", "bad", "1"):
            await p.start(Relay, Data(), id=id)
        await soon(lambda: any(b'"bad"' in body for _, body in bus.held))
        sql(tmp_path / "p.db", f"UPDATE sagafsm_instances SET head = {head} WHERE id = 'bad'")
        bus.open()
        await complete(p, 2)
        await until(p.dead_letters)
        for letter in await p.dead_letters():
            assert reason in letter.reason
        assert (await r.wait("bad", timeout=10)).status == "completed"


async def test_a_damaged_journal_spoils_only_its_own_handover(tmp_path, caplog):
    async def damage(data, call):
        if call.saga_id == "bad":
            sql(tmp_path / "p.db", "UPDATE sagafsm_journal SET page = CAST(x'ff' AS TEXT)")

    async with running(Relay, Recorder(a=damage), MemoryBus(), tmp_path) as (p, q, _):
        await p.start(Relay, Data(), id="bad")
        await until(q.dead_letters)
        await complete(p, 3)
    assert "relay 'bad' has a damaged journal" in caplog.text


async def test_an_observer_goes_on_past_an_event_that_its_store_refuses(tmp_path, caplog):
    bus, file = MemoryBus(), tmp_path / "all.db"
    async with Observer([Relay], bus, file), running(Relay, Recorder(), bus, tmp_path) as peers:
        sql(file, REFUSE_BAD)
        await peers[0].run(Relay, Data(), id="bad")
        await complete(peers[0], 1)
        completed = "SELECT id FROM sagafsm_instances WHERE status = 'completed'"
        await soon(lambda: sql(file, completed) == [("0",)])
    assert "An event became a dead letter (unstorable)" in caplog.text
