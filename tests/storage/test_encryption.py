"""An encrypted store holds nothing that users put in, and is safe from those who lack its key."""

import asyncio
import contextlib
import logging
import sqlite3

import psycopg
import pytest

from sagafsm import (
    AsyncClient,
    BlockingRunner,
    Client,
    DefinitionError,
    MemoryBus,
    Observer,
    Peer,
    Rejected,
    Saga,
    SagaError,
    State,
    StoreError,
    step,
)
from sagafsm.choreography import events, roles
from sagafsm.storage import key_check
from sagafsm.storage.keyed import keyed
from sagafsm.storage.keyring import VARIABLE
from sagafsm.stores import Store, open_store
from sagafsm.stores.channel import HasCommitChannel
from sagafsm.stores.editions import KeepsEditions
from sagafsm.stores.protocol import Effects, Outgoing
from sagafsm.stores.settings import KeepsSettings
from sagafsm.testing import StoreConformance
from tests.choreography.peers import Relay
from tests.support.secrets import KEY, MARKER, OTHER_KEY, Bank, Pay, Payment, paying, plant
from tests.telemetry.test_telemetry import points, spans  # noqa: F401

GOOD = Payment("good", MARKER)


@pytest.fixture(params=["sqlite", "postgres"])
def address(request, tmp_path):
    is_a_file = request.param == "sqlite"
    return str(tmp_path / "s.db") if is_a_file else request.getfixturevalue("postgres_url")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "s.db"


def contents(address):
    """A SQLite file's bytes with its log, or every row of a PostgreSQL database, in lower case."""
    if not str(address).startswith("postgres"):
        files = [f"{address}{suffix}" for suffix in ("", "-wal")]
        return b"".join(map(bytes_of, files)).lower()
    with psycopg.connect(address) as db:
        tables = db.execute("SELECT relid::regclass::text FROM pg_stat_user_tables").fetchall()
        found = [db.execute(f"SELECT * FROM {name}").fetchall() for (name,) in sorted(tables)]
    return repr(found).encode().lower()


def bytes_of(name):
    with contextlib.suppress(FileNotFoundError), open(name, "rb") as file:
        return file.read()
    return b""


def run_sql(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute(sql)


def own_store():
    """A user's store, which has the methods of `Store` and nothing else."""
    inner = open_store(":memory:")
    names = [name for name in vars(Store) if not name.startswith("_")]
    return type("Own", (), {name: staticmethod(getattr(inner, name)) for name in names})()


class TestAnEncryptedStore(StoreConformance):
    @pytest.fixture
    def store(self, address):
        with contextlib.closing(keyed(address, [KEY])) as store:
            yield store

    def test_keeps_references_if_it_says_so(self, store):
        """The wrapper turns a moved reply into an ordinary one, which a store itself must not."""
        super().test_keeps_references_if_it_says_so(store.inner)
        assert [each.kind for each in store.requests("id-a")] == ["reply"]


@pytest.mark.parametrize("keys", [[KEY], []], ids=["with a key", "without"])
async def test_a_marker_is_stored_only_without_a_key_and_is_never_told(
    address,
    keys,
    caplog,
    spans,  # noqa: F811
    points,  # noqa: F811
):
    caplog.set_level(logging.DEBUG, "sagafsm")
    async with paying(address, encryption_keys=keys, allow_plaintext=not keys) as runner:
        await plant(runner)
        assert (MARKER.encode() in contents(address)) == (not keys)
        told = [caplog.text, *(each.to_json() for each in spans()), repr(points())]
    assert (MARKER.encode() in contents(address)) == (not keys)
    assert "declined" in caplog.text and len(told) > 5 and MARKER not in "".join(told).lower()
    with Client(address, [Pay], encryption_keys=keys) as client:
        assert client.get("good").data == Payment("good", MARKER, MARKER, MARKER)
        assert client.get("slow").cause.details == MARKER
        assert all(MARKER in letter.body for letter in client.dead_letters())
        assert MARKER in client.show("broken").requests[0].reason.lower()


async def test_peers_and_an_observer_encrypt_with_keys_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setattr(events, "_PART_CHARACTERS", 100)

    async def refuse(data):
        raise Rejected("no", MARKER)

    handlers = dict.fromkeys(("a", "b", "undo_a", "undo_b"), lambda data: MARKER) | {"c": refuse}
    bus = MemoryBus()
    async with contextlib.AsyncExitStack() as stack:
        observer = Observer([Relay], bus, tmp_path / "o.db", encryption_keys=[KEY])
        await stack.enter_async_context(observer)
        peers = [
            await stack.enter_async_context(
                Peer([Relay], name, handlers, bus, tmp_path / f"{name}.db", encryption_keys=[key])
            )
            for name, key in zip("pqr", (KEY, OTHER_KEY, KEY), strict=True)
        ]
        instance = await peers[0].run(Relay, {"receipt": MARKER}, "x")
        assert (instance.status, instance.data.receipt) == ("compensated", MARKER)
        assert not any(MARKER.encode() in contents(tmp_path / f"{name}.db") for name in "opqr")
    with pytest.raises(StoreError, match="is encrypted"):
        Client(tmp_path / "o.db")


def test_a_peers_outbox_parts_and_notes_are_encrypted(address):
    event = Outgoing("saga", "kind", None, MARKER)
    with contextlib.closing(keyed(address, [KEY])) as store:
        peer = roles.dedicate(store, "peer 'p'")
        with peer.transaction() as transaction:
            transaction.write_effects(Effects(outgoing=[event]))
            transaction.add_part("u", 1, 0, MARKER)
            transaction.add_note("overheard", "u", MARKER)
        assert MARKER.encode() not in contents(address)
        assert list(peer.outbox(9).values()) == [event]
        assert peer.notes("overheard", "u") == [MARKER]
        with peer.transaction() as transaction:
            assert transaction.take_parts("u", 1) == [MARKER]


@pytest.mark.parametrize("keys", [[], [OTHER_KEY]], ids=["none", "wrong"])
async def test_a_store_refuses_to_open_without_its_key_and_stays_as_it_is(address, keys):
    with Client(address, encryption_keys=[KEY]) as client:
        client.start(Pay, GOOD, "x")
    before = contents(address)
    with pytest.raises(StoreError, match=f"is encrypted.*{VARIABLE}") as refusal:
        Client(address, encryption_keys=keys)
    assert KEY not in str(refusal.value) and OTHER_KEY not in str(refusal.value)
    with pytest.raises(StoreError, match="is encrypted"):
        await paying(address, encryption_keys=keys, allow_plaintext=True).__aenter__()
    assert contents(address) == before


@pytest.mark.parametrize(
    "keys", ["hunter2", [KEY, "hunter2"], f"{KEY},", [None], 7, b"\xff"], ids=range(6)
)
def test_a_malformed_key_is_refused_unshown_before_a_store_is_made(keys, path):
    with pytest.raises(SagaError, match=r"Key \d in encryption_keys= is not a key") as refusal:
        Client(path, encryption_keys=keys)
    assert "hunter2" not in str(refusal.value) and not path.exists()


async def test_plain_instances_go_on_under_a_key_from_the_environment(address, monkeypatch):
    async with paying(address, allow_plaintext=True) as runner:
        await runner.start(Pay, GOOD, "x")
    with Client(address, encryption_keys=[OTHER_KEY]) as reader:  # Reading binds to no key.
        assert reader.get("x").data["card"] == MARKER
    monkeypatch.setenv(VARIABLE, f" {KEY}, {OTHER_KEY}\r\n")
    async with paying(address) as runner:
        await runner.signal("x", "confirm", "ok")
        assert (await runner.wait("x")).data == Payment("good", MARKER, MARKER, "ok")


async def test_an_old_key_can_be_dropped_once_nothing_needs_it(address):
    async with paying(address, encryption_keys=[KEY, OTHER_KEY]) as runner:
        await runner.start(Pay, GOOD, "old")
    async with paying(address, encryption_keys=[OTHER_KEY, KEY]) as runner:
        await runner.start(Pay, GOOD, "new")
        await runner.signal("old", "confirm", "ok")
        await runner.wait("old")
        with pytest.raises(StoreError, match="is encrypted"):
            Client(address, encryption_keys=[OTHER_KEY])
        assert await runner.purge(0) == 1
    async with paying(address, encryption_keys=[OTHER_KEY]) as runner:
        await runner.signal("new", "confirm", "ok")
        assert (await runner.wait("new")).status == "completed"
    with pytest.raises(StoreError, match="is encrypted"):
        Client(address, encryption_keys=[KEY])


def test_of_two_keys_brought_to_a_new_store_only_one_writes(address):
    with (
        Client(address, encryption_keys=KEY) as one,
        Client(address, encryption_keys=OTHER_KEY) as other,
    ):
        one.start(Pay, GOOD, "x")
        with pytest.raises(StoreError, match="is encrypted"):
            other.start(Pay, GOOD, "y")
        assert [each.id for each in one.find()] == ["x"]


@pytest.mark.parametrize("seconds", [0, 3600], ids=["by the list of keys", "by a request"])
async def test_a_runner_without_the_key_stops_and_loses_no_signal(
    path, seconds, monkeypatch, caplog
):
    monkeypatch.setattr(key_check, "_SECONDS_BETWEEN_CHECKS", seconds)
    monkeypatch.setattr("sagafsm.runtime.loop.LAST_COMMIT_SECONDS", 0.05)
    async with paying(path, allow_plaintext=True, lease=0.5) as keyless:
        await keyless.start(Pay, GOOD, "x")
        while (await keyless.get("x")).state != "held":
            await asyncio.sleep(0.01)
        async with AsyncClient(path, encryption_keys=[KEY]) as client:
            await client.signal("x", "confirm", "ok")
        while "is encrypted" not in caplog.text:
            await asyncio.sleep(0.01)
        with pytest.raises(StoreError, match="is encrypted"):
            await keyless.signal("y", "confirm", "in the clear")
    async with paying(path, encryption_keys=[KEY], lease=0.5) as runner:
        assert (await runner.wait("x")).data.code == "ok"
        assert not await runner.dead_letters()


def test_a_start_in_the_callers_transaction_marks_the_store(address):
    connect = psycopg.connect if address.startswith("postgres") else sqlite3.connect
    with (
        Client(address, encryption_keys=[KEY]) as client,
        contextlib.closing(connect(address)) as db,
    ):
        db.execute("CREATE TABLE orders (id TEXT)")
        db.execute("INSERT INTO orders VALUES ('x')")
        client.start(Pay, GOOD, "x", connection=db)
        db.commit()
        assert "card" in client.store.setting("sensitive:pay")
    assert MARKER.encode() not in contents(address)
    with pytest.raises(StoreError, match="is encrypted"):
        Client(address)


async def test_text_from_another_instance_is_refused_and_holds_no_other_up(path):
    with Client(path, encryption_keys=[KEY]) as client:
        for id in "xy":
            client.start(Pay, GOOD, id)
            client.signal(id, "confirm", "ok")
    other = "SELECT input FROM sagafsm_instances WHERE id = 'y'"
    run_sql(path, f"UPDATE sagafsm_instances SET input = ({other}) WHERE id = 'x'")
    async with paying(path, encryption_keys=[KEY]) as runner:
        assert (await runner.wait("y")).status == "completed"
        with pytest.raises(StoreError, match="'x' is damaged: its stored text was changed"):
            await runner.get("x")


async def test_a_users_own_store_is_encrypted_too():
    store = own_store()
    async with paying(store, encryption_keys=[KEY]) as runner:
        await plant(runner)
    assert MARKER not in repr(store.load([row.uid for row in store.rows(["good", "broken"])]))
    with pytest.raises(StoreError, match="is encrypted"):
        Client(store)


@pytest.mark.parametrize("keys", [[KEY], []], ids=["with a key", "without"])
@pytest.mark.parametrize("ability", [HasCommitChannel, KeepsEditions, KeepsSettings])
def test_the_wrapper_has_the_abilities_of_its_store(address, ability, keys):
    with contextlib.closing(open_store(address)) as ours:
        for store in (ours, own_store()):
            assert isinstance(keyed(store, keys), ability) == isinstance(store, ability)


def test_a_sensitive_saga_is_not_stored_in_the_clear_unless_that_is_meant(path):
    refused = pytest.raises(DefinitionError, match=r"sensitive field pay\.card.*allow_plaintext")
    with refused, BlockingRunner([Pay], {"bank": Bank()}, path):
        pass
    with Client(path, [Pay]) as client:
        with refused:
            client.start(Pay, GOOD)
        assert not client.find()
    with BlockingRunner([Pay], {"bank": Bank()}, path, allow_plaintext=True) as runner:
        runner.start(Pay, GOOD)
    with Client(":memory:") as client:
        assert client.start(Pay, GOOD).data == GOOD


def test_peers_refuse_a_sensitive_saga_even_with_a_key(path):
    class Charge(Saga[Payment], name="charge"):
        new, paid = State(initial=True), State(final=True)
        charge = step(new.to(paid), at="bank", pivot=True)

    with pytest.raises(DefinitionError, match="peers pass all its data"):
        Peer([Charge], "bank", Bank(), MemoryBus(), path, encryption_keys=[KEY])
    Peer([Charge], "bank", Bank(), MemoryBus(), path, allow_plaintext=True)
