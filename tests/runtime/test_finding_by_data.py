"""`index=` and `find(where=)`: what is indexed, when, and what a search then matches."""

import asyncio
import contextlib
import enum
import json
import sqlite3
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated
from uuid import UUID

import attrs
import psycopg
import pydantic
import pytest
from click.testing import CliRunner

from sagafsm import (
    BadData,
    BlockingRunner,
    Client,
    DefinitionError,
    MemoryBus,
    Observer,
    Peer,
    Saga,
    Sensitive,
    State,
    check,
    move,
    render,
    step,
    subsaga,
    wait,
)
from sagafsm.cli.main import main
from sagafsm.client.finding import Finder
from sagafsm.definition.serialization import from_json, to_json
from sagafsm.runtime import indexing
from sagafsm.storage import indexes
from sagafsm.storage.keyring import new_key
from sagafsm.stores import open_store
from sagafsm.stores.protocol import Indexed
from tests.console.browsing import ids_in, visiting
from tests.runtime.test_sharing import PlainStore
from tests.support.helpers import eventually


@attrs.frozen
class Order:
    customer: str
    receipt: str | None = None
    approver: str | None = None
    turn: int = 0


class Parcel(Saga[Order], name="parcel", index=["customer"]):
    done = State(initial=True, final=True)


class Buy(Saga[Order], name="buy", index=["customer", "receipt", "approver", "turn"]):
    new, paid, approved, counted = State(initial=True), State(), State(), State()
    done = State(final=True)

    charge = step(new.to(paid), at="pay", into="receipt", undo=False)
    approve = wait(paid.to(approved), into="approver")
    count = move(approved.to(counted), update=lambda order: attrs.evolve(order, turn=1))
    send = subsaga(counted.to(done), Parcel)


PAY = {"pay": {"charge": lambda order: f"r-{order['customer']}"}}


@pytest.fixture
def only_the_index(monkeypatch):
    """Reading the instances themselves would give the right answer too."""

    def refuse(*_):
        raise AssertionError("The index was not used.")

    return lambda: monkeypatch.setattr(Finder, "every", refuse)


def ids(client, **filters):
    return [each.id for each in client.find(**filters)]


def listed(store, *options, status=0):
    done = CliRunner().invoke(main, ["list", "--store", str(store), "--json", *options])
    assert done.exit_code == status, done.output
    return done.output if status else [each["id"] for each in json.loads(done.stdout)]


@pytest.mark.parametrize("is_encrypted", [False, True])
def test_a_value_is_found_as_soon_as_its_commit_is(any_store, is_encrypted, only_the_index):
    only_the_index()
    keys = {"encryption_keys": new_key() if is_encrypted else None}
    with BlockingRunner([Buy], PAY, any_store, **keys) as runner, Client(any_store, **keys) as bare:
        runner.start(Buy, Order("ann"), "a")
        assert ids(bare, where={"customer": "ann"}) == ["a"]
        eventually(lambda: bare.get("a").state == Buy.paid)
        assert ids(bare, where={"receipt": "r-ann", "approver": None}) == ["a"]
        assert ids(bare, where={"receipt": None}) == []
        runner.signal("a", Buy.approve, "bo")
        runner.wait("a")
        assert ids(bare, where={"approver": "bo", "turn": 1}) == ["a"]
        assert ids(bare, where={"turn": 0}) == []
        assert ids(bare, where={"customer": "ann"}) == ["a#send.2", "a"]
        assert ids(bare, where={"customer": "ann"}, saga="parcel") == ["a#send.2"]
        assert runner.purge(0) == 2
        with bare.store.inner.reading() as session:
            assert session.run("SELECT * FROM {t}indexed_fields") == []


def test_a_start_on_the_callers_connection_is_indexed_in_its_transaction(any_store, only_the_index):
    only_the_index()
    connect = psycopg.connect if isinstance(any_store, str) else sqlite3.connect
    with Client(any_store) as client, contextlib.closing(connect(any_store)) as own:
        client.start(Buy, Order("ann"), "undone", connection=own)
        own.rollback()
        client.start(Buy, Order("ann"), "kept", connection=own)
        own.commit()
    assert listed(any_store, "--where", "customer=ann") == ["kept"]


async def test_each_peer_indexes_the_data_that_reaches_it(tmp_path, only_the_index):
    class Relay(Saga[Order], name="relay", index=["receipt"]):
        a, b, c = State(initial=True), State(), State(final=True)
        charge = step(a.to(b), at="pay", into="receipt", undo=False)
        ship = step(b.to(c), at="post", undo=False)

    only_the_index()
    bus = MemoryBus()
    async with (
        Peer([Relay], "pay", PAY["pay"], bus, tmp_path / "pay.db") as pay,
        Peer([Relay], "post", {"ship": lambda order: None}, bus, tmp_path / "post.db") as post,
        Observer([Relay], bus, tmp_path / "seen.db"),
    ):
        await pay.run(Relay, Order("ann"), "a")
        for peer in pay, post:
            assert [each.id for each in await peer.find(where={"receipt": "r-ann"})] == ["a"]
        with Client(tmp_path / "seen.db") as seen:
            await asyncio.to_thread(eventually, seen.find)
    assert "observer's store" in listed(tmp_path / "seen.db", "--where", "receipt=r", status=2)


class Tier(enum.Enum):
    GOLD, TIN = "gold", "tin"


class Rank(enum.IntEnum):
    LOW, HIGH = 1, 2


KEY = UUID("0a1b2c3d-0000-4000-8000-00000000000f")


class Everything(pydantic.BaseModel):
    text: str = "other"
    number: int = 0
    amount: Decimal = Decimal(0)
    key: UUID | None = None
    tier: Tier = Tier.TIN
    rank: Rank = Rank.LOW
    day: date = date(2000, 1, 1)
    flag: bool = False
    note: str | None = "null"
    shop_id: str = pydantic.Field("", alias="shopId")


class Typed(Saga[Everything], name="typed", index=list(Everything.model_fields)):
    done = State(initial=True, final=True)


ONE = Everything(
    text="007",
    number=7,
    amount=Decimal("9.90"),
    key=KEY,
    tier=Tier.GOLD,
    rank=Rank.HIGH,
    day=date(2030, 5, 6),
    flag=True,
    note=None,
    shopId="é'%\0\"",
)
MATCHES = {
    "text": (["007"], [7, "7", "07"]),
    "number": ([7, "7", 7.0, Decimal("7.00")], [70, "seven", True, "1e999999999999"]),
    "amount": ([Decimal("9.9"), "9.900", 9.9, "99e-1"], ["9.9" + "0" * 40 + "1", 99]),
    "key": ([KEY, str(KEY).upper(), KEY.hex], [UUID(int=1)]),
    "tier": ([Tier.GOLD, "gold"], ["Gold"]),
    "rank": ([Rank.HIGH, 2, "2"], [3]),
    "day": ([date(2030, 5, 6), "2030-05-06"], [date(2030, 6, 5)]),
    "flag": ([True, "true", "True"], [1, None]),
    "note": ([None], ["None", ""]),
    "shop_id": (["é'%\0\""], ["é%"]),
}


def test_values_match_by_meaning_also_for_a_reader_without_the_class(any_store, only_the_index):
    only_the_index()
    with Client(any_store) as writer, Client(any_store) as bare:
        writer.start(Typed, ONE, "one")
        writer.start(Typed, Everything(), "other")
        for field, (same, different) in MATCHES.items():
            for value in same:
                assert ids(bare, where={field: value}) == ["one"], (field, value)
            for value in different:
                assert ids(bare, where={field: value}) == [], (field, value)
        for value in ([1], datetime(2030, 5, 6), float("nan"), "\ud800"):
            with pytest.raises(BadData, match="cannot look for that value of 'day'"):
                bare.find(where={"day": value})
    assert listed(any_store, "--where", "amount=9.9", "--where", "flag=true") == ["one"]
    assert listed(any_store, "--where", "note=null") == ["one"]
    assert listed(any_store, "--where", 'note="null"') == ["other"]


def test_filters_and_pages_combine(any_store):
    class Second(Saga[Order], name="parcel", version=2, index=["customer"]):
        sent = State(initial=True, final=True)

    with Client(any_store) as client:
        for n in range(12):
            client.start([Parcel, Second, Buy][n % 3], Order("ann" if n % 2 else "bo"), f"n{n}")
        ann = {"where": {"customer": "ann"}}
        assert ids(client, **ann, limit=4) == ["n11", "n9", "n7", "n5"]
        assert ids(client, **ann, limit=4, after="n5") == ["n3", "n1"]
        assert ids(client, **ann, saga=Parcel) == ["n9", "n7", "n3", "n1"]
        assert ids(client, **ann, saga="parcel", version=2) == ["n7", "n1"]
        assert ids(client, **ann, state=Buy.new, status="running") == ["n11", "n5"]
        assert ids(client, **ann, id_prefix="n1") == ["n11", "n1"]
        assert ids(client, **ann, status="stuck") == ids(client, **ann, older_than=3600) == []
        assert ids(client, state="sent", limit=3) == ["n10", "n7", "n4"]
    options = "--where", "customer=ann", "--state", "sent", "--version", "2"
    assert listed(any_store, *options) == ["n7", "n1"]
    with visiting(any_store) as web:
        page = web.get("/instances", params={"where": 'customer="bo", turn=0', "state": "new"})
        assert ids_in(page.text) == ["n8", "n2"]
        page = web.get("/instances", params={"where": "colour=red"})
        assert (page.status_code, "No saga indexes" in page.text) == (400, True)


def test_a_search_by_state_passes_over_the_completed_only_where_none_can_be(any_store, monkeypatch):
    class Short(Saga[Order], name="approval"):
        asked = State(initial=True, final=True)

    def asks_for_completed(client):
        asked, find = [], client.store.find
        with monkeypatch.context() as patch:
            patch.setattr(client.store, "find", lambda query: asked.append(query) or find(query))
            client.find(state="asked")
        return any("completed" in (query.statuses or ["completed"]) for query in asked)

    with Client(any_store) as client:
        with BlockingRunner([saga := release()], {}, any_store) as runner:
            for id in "ab":
                runner.start(saga, Order("ann"), id)
            runner.signal("a", "approve", "bo")
            assert [ids(client, state="asked") for _ in range(3)] == [["b"]] * 3
            assert ids(client, state="asked", status="completed") == []
            assert not asks_for_completed(client)
            runner.signal("b", "approve", "bo")
            runner.wait("b", 30)
        with BlockingRunner([Short], {}, any_store) as runner:
            runner.run(Short, Order("ann"), "c")
        assert ids(client, state="asked") == ["c"]

    # 0.1.0 kept only the latest definition, in which the state need not be final any more.
    with Client(any_store) as client:
        client.store.save_definition(("approval", 1), to_json(saga.definition))
        [first, _] = client.store.editions()
        monkeypatch.setattr(client.store, "editions", lambda known=(): [first])
        assert [ids(client, state="asked") for _ in range(3)] == [["c"]] * 3


def test_what_cannot_be_searched_is_an_error_that_names_the_fix(tmp_path):
    with BlockingRunner([Buy], PAY, tmp_path / "s.db") as runner:
        with pytest.raises(BadData, match=r"'parcel' does not index 'turn'.*add index=\['turn'\]"):
            runner.find(saga=Parcel, where={"turn": 0})
        with pytest.raises(BadData, match="no state 'payd'; did you mean 'paid'"):
            runner.find(saga="buy", state="payd")
        with pytest.raises(BadData, match="version="):
            runner.find(version="2")
    assert "No saga indexes 'x'" in listed(tmp_path / "s.db", "--where", "x=1", status=2)
    assert "FIELD=VALUE" in listed(tmp_path / "s.db", "--where", "customer", status=2)


def test_a_long_value_is_refused_at_the_start_but_stops_no_saga_later(any_store):
    long = "".join(chr(0x4E00 + n * 7 % 9000) for n in range(20_000))
    with BlockingRunner([Buy], {"pay": {"charge": lambda order: long}}, any_store) as runner:
        with pytest.raises(BadData, match="257 characters in the indexed field 'customer'"):
            runner.start(Buy, Order("x" * 257))
        runner.start(Buy, Order("x" * 256), "a")
        runner.signal("a", "approve", "bo")
        assert runner.wait("a").status == "completed"
        assert ids(runner, where={"receipt": long}) == ["a"]
        assert ids(runner, where={"receipt": long[:-1]}) == []


def release(data=Order, **settings):
    class Approval(Saga[data], name="approval", **settings):
        asked, done = State(initial=True), State(final=True)
        approve = wait(asked.to(done), into="approver")

    return Approval


def is_complete(runner, field, version=1):
    store = runner._client.store
    catalog = indexes.Catalog(store, indexes.Editions(store), ())
    return catalog.is_complete(("approval", version), field)


def test_an_index_that_a_release_adds_reaches_every_instance(
    any_store, only_the_index, monkeypatch
):
    @attrs.frozen
    class Wider(Order):
        region: str = "eu"

    monkeypatch.setattr(indexing, "ROWS_AT_ONCE", 2)
    old, new = release(), release(Wider, index=["approver", "region"])
    with BlockingRunner([old], {}, any_store) as runner:
        for id in "abcde":
            runner.start(old, Order("ann"), id)
        runner.signal("b", "approve", "bo")
    with Client(any_store) as client:  # No runner has the index yet.
        assert ids(client, saga=new, where={"approver": "bo"}) == ["b"]
    with BlockingRunner([new], {}, any_store) as runner, Client(any_store) as bare:
        assert ids(bare, where={"approver": "bo"}) == ["b"]
        eventually(lambda: is_complete(runner, "region"))
        only_the_index()
        assert ids(bare, where={"approver": "bo"}) == ["b"]
        assert ids(bare, where={"approver": None, "region": "eu"}) == list("edca")


def test_answers_stay_right_while_a_release_without_the_index_runs(postgres_url, only_the_index):
    old, new = release(), release(index=["approver"])
    with Client(postgres_url) as bare:
        with BlockingRunner([new], {}, postgres_url) as runner:
            runner.start(new, Order("ann"), "a")
        bare.store.inner.heartbeat("another", 60, reap=False)  # It keeps the new release live.
        with BlockingRunner([old], {}, postgres_url) as runner:
            runner.signal("a", "approve", "bo")
            assert ids(bare, where={"approver": "bo"}) == ["a"]
            assert ids(bare, where={"approver": None}) == []
        bare.store.inner.heartbeat("another", 0, reap=False)
        with BlockingRunner([new], {}, postgres_url) as runner:
            eventually(lambda: is_complete(runner, "approver"))
            only_the_index()
            assert ids(bare, where={"approver": "bo"}) == ["a"]
            assert ids(bare, where={"approver": None}) == []


def test_a_new_versions_index_reaches_the_version_before(tmp_path, only_the_index):
    store, first, second = tmp_path / "s.db", release(), release(version=2, index=["approver"])
    with BlockingRunner([first, second], {}, store) as runner:
        for id, saga in ("a", first), ("b", second):
            runner.start(saga, Order("ann"), id)
            runner.signal(id, "approve", "bo")
        assert ids(runner, where={"approver": "bo"}) == ["b", "a"]
    with BlockingRunner([second], {}, store) as runner:
        eventually(lambda: is_complete(runner, "approver"))
        only_the_index()
        assert ids(runner, where={"approver": "bo"}) == ["b", "a"]


def test_a_client_without_the_index_starts_instances_that_are_found(tmp_path):
    store, new = tmp_path / "s.db", release(version=2, index=["customer"])
    with Client(store) as client:
        client.start(release(), Order("ann"), "a")
        client.start(new, Order("ann"), "b")
    assert listed(store, "--where", "customer=ann") == ["b", "a"]
    with BlockingRunner([new], {}, store) as runner, Client(store) as client:
        eventually(lambda: is_complete(runner, "customer", version=2))
        client.start(release(version=2), Order("bo"), "c")
        assert eventually(lambda: ids(runner, where={"customer": "bo"})) == ["c"]


def test_the_values_of_an_index_that_a_release_removes_are_deleted(any_store):
    with BlockingRunner([saga := release(index=["customer", "turn"])], {}, any_store) as runner:
        runner.start(saga, Order("ann"), "a")
    with BlockingRunner([release(index=["turn"])], {}, any_store) as runner:
        store = runner._client.store
        eventually(lambda: len(indexes.recorded(store)) == 1)
        with store.inner.reading() as session:
            assert session.run("SELECT field FROM {t}indexed_fields") == [("turn",)]
        with pytest.raises(BadData, match="No saga indexes 'customer'"):
            runner.find(where={"customer": "ann"})


def test_filling_never_overwrites_a_later_value(any_store):
    with Client(any_store) as client:
        client.start(Parcel, Order("ann"), "a")
        stale = Indexed(client.row("a").uid, {"customer": '"bo"'})
        assert client.store.fill_index([(7, stale)]) == set()
        assert ids(client, where={"customer": "ann"}) == ["a"]


def test_a_store_without_indexes_refuses_the_saga_and_still_finds_by_state(tmp_path):
    with contextlib.closing(open_store(tmp_path / "s.db")) as inner:
        plain = PlainStore(inner)
        with pytest.raises(DefinitionError, match="cannot keep an index"):
            BlockingRunner([Parcel], {}, plain).__enter__()
        with pytest.raises(DefinitionError, match="cannot keep an index"):
            Client(plain).start(Parcel, Order("ann"))
        with BlockingRunner([saga := release()], {}, plain) as runner:
            for id in "ab":
                runner.start(saga, Order("ann"), id)
            runner.signal("b", "approve", "bo")
            assert ids(runner, state=saga.asked, limit=1) == ["a"]


class Awkward(pydantic.BaseModel):
    card: Annotated[str, Sensitive]
    token: pydantic.SecretStr
    weight: float
    at: datetime
    lines: list[str]
    order: Everything
    shop_id: str = pydantic.Field(alias="shopId")


@pytest.mark.parametrize(
    ("index", "words"),
    [
        (["card"], "is sensitive"),
        (["token"], "is sensitive"),
        *(([name], "has the type") for name in ("weight", "at", "lines", "order")),
        (["shopId"], "not a field of Awkward. Fix: add it, or use 'shop_id'"),
        ([f"f{n}" for n in range(17)], "keep at most 16"),
        ("card", "give a list of the names of fields"),
    ],
)
def test_check_refuses_what_cannot_be_indexed(index, words):
    class Bad(Saga[Awkward], index=index):
        done = State(initial=True, final=True)

    assert any(words in each.message and each.severity == "error" for each in check(Bad))


def test_the_index_is_drawn_and_kept_in_the_definitions_json():
    assert from_json(to_json(Parcel.definition)).index == ("customer",)
    assert '"index"' not in to_json(release().definition)
    assert all("index: customer" in render(Parcel, view=view) for view in ("states", "flow"))
